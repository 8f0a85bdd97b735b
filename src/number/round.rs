//! The reference's one rounding routine.

use rug::{Integer, Rational};

use super::{
    Family, Fixed, Flags, Format, MAX_EXACT_BITS, Overflow, Real, Rounding, Specials, StandIn, Value, random, shake,
};

/// A magnitude this many binades below the unit rounds as any smaller one does, in every mode.
const NEGLIGIBLE: i64 = random::BITS as i64 + 2;

pub const TOO_LARGE: (Value, Flags) = (Value::NAN, Flags::TOO_LARGE);

impl Format {
    /// Rounds `value` once. `random` is used only under `sr`.
    pub fn round(&self, value: &Value, random: u32) -> (Value, Flags) {
        if self.stand_in == Some(StandIn::ShakenDouble) && value.as_double().is_none() {
            return (Value::Double(shake::constant(value, value.approximate())), Flags::empty());
        }
        match value.real() {
            Some(real) if real.is_zero() => self.zero(value.is_negative()),
            Some(real) => self.round_real(&real, random),
            None if value.is_nan() && self.has_nan() => (Value::NAN, Flags::empty()),
            None if value.is_nan() => (Value::NAN, Flags::INVALID),
            None => self.infinity(value.is_negative()),
        }
    }

    pub(super) fn round_real(&self, real: &Real, random: u32) -> (Value, Flags) {
        if real.is_zero() {
            return self.zero(false);
        }
        let (binade, negative) = (real.binade(), real.is_negative());
        if negative && !self.has_zero() {
            return self.infinity(true);
        }
        let Some(unit) = self.unit(binade) else {
            return if real.size() > MAX_EXACT_BITS { TOO_LARGE } else { (real.clone().into(), Flags::empty()) };
        };
        if self.surely_overflows(binade) {
            return (self.beyond(negative), Flags::OVERFLOW);
        }
        if binade - unit > MAX_EXACT_BITS {
            return TOO_LARGE;
        }

        let magnitude =
            if binade < unit - NEGLIGIBLE { Rational::from(1) >> NEGLIGIBLE as u32 } else { real.in_units(unit).abs() };
        let (fraction, mut units) = magnitude.fract_floor(Integer::new());
        let pivot = match self.rounding {
            Rounding::Stochastic => Rational::from((1 << random::BITS) - random) >> random::BITS,
            _ => Rational::from((1, 2)),
        };
        if !fraction.is_zero() && self.rounding.goes_outward(negative, units.is_odd(), fraction.cmp(&pivot)) {
            units += 1;
        }
        self.fit(if negative { -units } else { units }, unit, negative)
    }

    /// Brings a rounded number of units into range.
    fn fit(&self, units: Integer, unit: i64, negative: bool) -> (Value, Flags) {
        if units.is_zero() {
            // Without a zero, what underflows stays at the least value.
            let least = if self.has_zero() { None } else { self.end(true) };
            return least.map_or_else(|| self.zero(negative), |least| (least, Flags::empty()));
        }
        let binade = unit + i64::from(units.significant_bits()) - 1;
        match self.family {
            Family::Float(float) if self.flush && binade < float.min_exp => {
                return self.zero(negative);
            }
            Family::Fixed(Fixed { width, signed, .. }) if self.overflow == Overflow::Wrap => {
                let kept = if signed { units.clone().keep_signed_bits(width) } else { units.clone().keep_bits(width) };
                let flags = if kept == units { Flags::empty() } else { Flags::OVERFLOW };
                return (Real::new(kept, unit).into(), flags);
            }
            _ => {}
        }
        let value = Value::from(Real::new(units, unit));
        if self.end(negative).is_some_and(|end| value.abs() > end.abs()) {
            return (self.beyond(negative), Flags::OVERFLOW);
        }
        (value, Flags::empty())
    }

    /// Whether every magnitude in this binade and the one below gives [`Self::beyond`].
    fn surely_overflows(&self, binade: i64) -> bool {
        self.overflow != Overflow::Wrap && self.top().is_some_and(|top| binade > top + 1)
    }

    /// An exponent such that `real + small` rounds alike for all `small` of one sign below 2 to that power.
    pub(super) fn negligible_beside(&self, real: &Real) -> Option<i64> {
        let binade = real.binade();
        if self.surely_overflows(binade - 1) {
            return Some(binade - 1);
        }
        // Results change only at multiples of 2^(unit - NEGLIGIBLE). `real` is one of them, or is
        // at least this far from each.
        let finest = self.unit(binade - 1)?.min(self.unit(binade)?) - NEGLIGIBLE;
        Some(finest.min(real.exp()) - i64::from(real.ratio().denom().significant_bits()))
    }

    fn zero(&self, negative: bool) -> (Value, Flags) {
        if !self.has_zero() {
            return self.infinity(true);
        }
        (Value::zero(negative && self.has_minus_zero()), Flags::empty())
    }

    /// The result of a finite overflow, unless it wraps.
    pub(super) fn beyond(&self, negative: bool) -> Value {
        let inward = !self.rounding.goes_outward(negative, false, std::cmp::Ordering::Greater);
        match self.end(negative) {
            Some(end) if inward && self.overflow == Overflow::Escape => end,
            _ => self.infinity(negative).0,
        }
    }

    fn infinity(&self, negative: bool) -> (Value, Flags) {
        let infinity = Value::Double(if negative { f64::NEG_INFINITY } else { f64::INFINITY });
        match (self.overflow, self.family) {
            (Overflow::Wrap, _) | (_, Family::Exact) => (Value::NAN, Flags::INVALID),
            (Overflow::Escape, Family::Float(float)) if float.specials != Specials::Ieee => {
                (Value::NAN, Flags::OVERFLOW)
            }
            (Overflow::Escape, _) => (infinity, Flags::empty()),
            (Overflow::Zero, _) => (Value::ZERO, Flags::OVERFLOW),
            (Overflow::Saturate | Overflow::Symmetric, _) => (self.end(negative).unwrap_or(infinity), Flags::OVERFLOW),
        }
    }
}

/// A number that `format` rounds as it does those just below or just above `real`.
pub(super) fn nudged(real: &Real, downward: bool, format: &Format) -> Option<Real> {
    real.add(&Real::new(if downward { -1 } else { 1 }, format.negligible_beside(real)? - 1))
}
