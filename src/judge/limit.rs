//! The largest error that an element may have.

use super::reference::DOUBT;
use crate::number::Value;

/// Doubles settle a comparison if its sides differ by this share of all that went into them.
const ROUGHNESS: f64 = 1e-14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closeness {
    Within,
    Beyond,
    /// It depends on where the true value lies, near the reference.
    Unsure,
    /// The answer takes a number too large to compute.
    TooLarge,
}

/// `distance`, plus `share` of some basis, such as a peak.
#[derive(Clone, Debug)]
pub struct Limit {
    pub share: Value,
    pub distance: Value,
    rough_share: f64,
    rough_distance: f64,
}

impl Limit {
    pub fn new(share: Value, distance: Value) -> Self {
        Self { rough_share: share.approximate(), rough_distance: distance.approximate(), share, distance }
    }

    #[inline(always)]
    pub fn has_share(&self) -> bool {
        self.rough_share != 0.0 || !self.share.is_zero()
    }

    #[inline(always)]
    pub fn roughly(&self, basis: f64) -> f64 {
        self.rough_share * basis + self.rough_distance
    }

    /// Whether an error that has been rounded to a double is within it by more than that could matter.
    #[inline(always)]
    pub fn clears(&self, error: f64, basis: f64) -> bool {
        let limit = self.roughly(basis);
        error + 1e-300 < limit * (1.0 - ROUGHNESS) && limit.is_finite()
    }

    /// For an error and its doubt that are taken as they are.
    pub fn allows(&self, error: f64, doubt: f64, basis: &Value) -> Closeness {
        if self.clears(error + doubt, basis.approximate()) {
            return Closeness::Within;
        }
        self.admits([&Value::Double(error), &Value::ZERO, &Value::Double(doubt / DOUBT)], basis)
    }

    /// For the values of the run, the reference and its shadow. The last two are finite, and `basis` is not negative.
    #[inline]
    pub fn admits(&self, values: [&Value; 3], basis: &Value) -> Closeness {
        let [own, reference, shadow] = values.map(Value::approximate);
        let (error, doubt) = ((own - reference).abs(), DOUBT * (shadow - reference).abs());
        let limit = self.roughly(basis.approximate());
        // It is not finite if any input is not.
        let slack = (own.abs() + reference.abs() + shadow.abs() + limit) * ROUGHNESS + 1e-290;
        if error + doubt + slack < limit {
            Closeness::Within
        } else if error - doubt - slack > limit {
            Closeness::Beyond
        } else {
            self.admits_exactly(values, basis).unwrap_or(Closeness::TooLarge)
        }
    }

    #[inline(never)]
    fn admits_exactly(&self, [own, reference, shadow]: [&Value; 3], basis: &Value) -> Option<Closeness> {
        let is_zero = self.share.is_zero() && self.distance.is_zero();
        if !own.is_finite() || (shadow == reference && (own == reference || is_zero)) {
            return Some(if own == reference { Closeness::Within } else { Closeness::Beyond });
        }
        let from_reference = |value: &Value| Some(value.real()?.add(&reference.real()?.neg())?.abs());
        let (error, doubt) = (from_reference(own)?, from_reference(shadow)?.mul(Value::Double(DOUBT).real()?.as_ref()));
        let limit = basis.real()?.mul(self.share.real()?.as_ref()).add(self.distance.real()?.as_ref())?;
        Some(if error.add(&doubt)? <= limit {
            Closeness::Within
        } else if error.add(&doubt.neg())? > limit {
            Closeness::Beyond
        } else {
            Closeness::Unsure
        })
    }
}
