//! The values that a model takes for an input or a param.

use std::fmt;

use crate::number::Value;

/// From `low` to `high`, both included. Either may be infinite, and `low` is less.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    pub name: String,
    pub low: Value,
    pub high: Value,
}

/// A range, and the positions among a step's samples that it is for.
pub type Bound = (Range, std::ops::Range<usize>);

impl Range {
    pub fn contains(&self, value: &Value) -> bool {
        self.low <= *value && *value <= self.high
    }

    /// What mirrors a sample of noise at the ends until it lies between them. At an end of 0 that only changes its sign.
    pub fn folding(&self) -> impl Fn(f64) -> f64 {
        let (low, high) = (self.low.approximate(), self.high.approximate());
        move |sample| {
            if (low..=high).contains(&sample) {
                return sample;
            }
            let period = 2.0 * (high - low);
            let past = if sample < low { low - sample } else { sample - high } % period;
            let inward = past.min(period - past);
            if sample < low { low + inward } else { high - inward }.clamp(low, high)
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, low, high } = self;
        match (low.is_finite(), high.is_finite()) {
            (true, true) => write!(f, "`{name}` from {low} to {high}"),
            (true, false) => write!(f, "no `{name}` below {low}"),
            (false, _) => write!(f, "no `{name}` above {high}"),
        }
    }
}
