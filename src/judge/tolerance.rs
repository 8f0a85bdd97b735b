//! How far a run may be from its reference.

use std::fmt;
use std::str::FromStr;

use super::errors::Spread;
use super::limit::Limit;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::number::{Op, Value, literal, reference};

const MOST_DECIBELS: f64 = 1000.0;

/// How far a value may be from the reference: a distance such as `0.01`, a share such as `1%`, `1%recent`, `1%each`,
/// `1%+0.001` or `1%peak`, or a signal-to-noise ratio such as `40dB`. The default is `1%recent`.
#[derive(Clone, Debug)]
pub struct Tolerance {
    text: String,
    pub(crate) bound: Bound,
}

#[derive(Clone, Debug)]
pub enum Bound {
    /// On each error, at its step.
    Step { limit: Limit, basis: Basis },
    /// On the largest error of the whole run: a share of its peak.
    Peak(Limit),
    /// On the sum of the squared errors of the whole run: the reference's squares must be `ratio` times as much.
    Squares { ratio: f64, decibels: f64 },
}

/// What a share is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The largest magnitude that the variable has had in the reference.
    PeakSoFar,
    /// That too, and for an error that lasts, its present level.
    Recent,
    /// The element's own reference.
    Element,
}

impl Tolerance {
    pub(crate) fn none() -> Self {
        "0".parse().expect("it is a distance")
    }

    /// Whether it judges a run as a whole, so that a run may hold though a shorter one fails.
    pub(crate) fn is_of_whole_run(&self) -> bool {
        !matches!(self.bound, Bound::Step { .. })
    }

    /// Whether it is such as `1%peak`.
    pub(crate) fn is_of_final_peak(&self) -> bool {
        matches!(self.bound, Bound::Peak(_))
    }

    /// Under `agree`, the share of all steps that may differ. `None` unless it is a plain share, or 0.
    pub(crate) fn share_of_steps(&self) -> Option<&Limit> {
        match &self.bound {
            Bound::Step { limit, basis: Basis::PeakSoFar } if limit.distance.is_zero() => Some(limit),
            _ => None,
        }
    }

    /// `None` unless it is a plain distance.
    pub(crate) fn distance(&self) -> Option<&Value> {
        match &self.bound {
            Bound::Step { limit, .. } if !limit.has_share() => Some(&limit.distance),
            _ => None,
        }
    }

    pub(crate) fn is_distance(&self) -> bool {
        self.distance().is_some()
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.share_of_steps().is_some_and(|limit| !limit.has_share())
    }

    /// Whether each element has its own limit.
    pub(crate) fn is_of_each_element(&self) -> bool {
        matches!(self.bound, Bound::Step { basis: Basis::Element, .. })
    }

    /// About the error that it allows, from the magnitudes of the reference: at present, so far, and in the whole run.
    pub(crate) fn roughly(&self, present: Spread, so_far: Spread, whole: Spread) -> f64 {
        let ([_, level], [peak, rms], [final_peak, _]) = (present.summary(), so_far.summary(), whole.summary());
        match &self.bound {
            Bound::Step { limit, basis: Basis::Element } => limit.roughly(level),
            Bound::Step { limit, .. } => limit.roughly(peak),
            Bound::Peak(limit) => limit.roughly(final_peak),
            Bound::Squares { ratio, .. } => rms / ratio.sqrt(),
        }
    }

    pub(crate) fn decibels(&self) -> Option<f64> {
        if let Bound::Squares { decibels, .. } = self.bound { Some(decibels) } else { None }
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        "1%recent".parse().expect("it is a share")
    }
}

fn amount(text: &str) -> Option<Value> {
    literal::parse(text).ok().filter(|number| number.is_finite() && *number >= Value::ZERO)
}

fn bound(text: &str) -> Option<Bound> {
    if let Some(distance) = amount(text) {
        return Some(Bound::Step { limit: Limit::new(Value::ZERO, distance), basis: Basis::PeakSoFar });
    }
    if let Some(decibels) = text.to_lowercase().strip_suffix("db") {
        let decibels = decibels.trim().parse().ok().filter(|decibels: &f64| decibels.abs() <= MOST_DECIBELS)?;
        // MPFR gives every machine the same bits.
        let ratio = (rug::Float::with_val(128, decibels) / 10u8).exp10().to_f64();
        return Some(Bound::Squares { ratio, decibels });
    }
    let (percent, rest) = text.split_once('%')?;
    let share = reference::unrounded(Op::Div, &amount(percent)?, &Value::Double(100.0))?;
    let (of, distance) = match rest.split_once('+') {
        Some((of, distance)) => (of, amount(distance.trim())?),
        None => (rest, Value::ZERO),
    };
    let basis = match of.trim() {
        "" => Basis::PeakSoFar,
        "recent" => Basis::Recent,
        "each" => Basis::Element,
        "peak" if !rest.contains('+') => return Some(Bound::Peak(Limit::new(share, distance))),
        _ => return None,
    };
    Some(Bound::Step { limit: Limit::new(share, distance), basis })
}

impl FromStr for Tolerance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some(bound) = bound(text.trim()) else {
            bail!(
                "`{}` is not a tolerance; give a distance such as `0.01`, a share such as `1%`, `1%recent`, `1%each`, \
                 `1%+0.001` or `1%peak`, \
                 or a ratio such as `40dB`, of at most {MOST_DECIBELS} dB",
                shorten(text, 40)
            );
        };
        Ok(Self { text: text.split_whitespace().collect(), bound })
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
