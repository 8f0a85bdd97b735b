//! The largest error that an element may have.

use crate::exec::Number;
use crate::number::Value;

/// `distance`, plus `share` of a peak.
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

    /// `None` if the answer takes a number too large to compute.
    #[inline]
    pub fn admits<N: Number>(&self, value: &N, reference: &N, peak: Option<&N>) -> Option<bool> {
        let rough_peak = peak.map_or(0.0, |peak| peak.approximate().abs());
        self.estimate(value.approximate(), reference.approximate(), rough_peak).or_else(|| {
            self.admits_exactly(&value.to_value(), &reference.to_value(), &peak.map_or(Value::ZERO, N::to_value))
        })
    }

    /// `None` if doubles leave a doubt.
    #[inline]
    pub fn estimate(&self, a: f64, b: f64, peak: f64) -> Option<bool> {
        let (error, limit) = ((a - b).abs(), self.rough_share * peak + self.rough_distance);
        // Far more than the error of either side. It is not finite if any input is not.
        let doubt = (a.abs() + b.abs() + limit) * 1e-14 + (1.0 + peak + self.rough_share) * 1e-300;
        ((error - limit).abs() > doubt).then_some(error < limit)
    }

    #[inline(never)]
    fn admits_exactly(&self, value: &Value, reference: &Value, peak: &Value) -> Option<bool> {
        let is_zero = self.share.is_zero() && self.distance.is_zero();
        if value == reference || !value.is_finite() || !reference.is_finite() || is_zero {
            return Some(value == reference);
        }
        let limit = peak.abs().real()?.mul(self.share.real()?.as_ref()).add(self.distance.real()?.as_ref())?;
        let error = value.real()?.add(&reference.real()?.neg())?;
        Some(Value::from(error).abs() <= limit.into())
    }
}
