//! Rounds a pair of doubles to a format.

use super::{Pair, power_of_two};
use crate::number::{Envelope, Family, Flags, Format, Overflow, Rounding, Value, random};

/// A format, as far as doubles can see it.
#[derive(Clone, Debug)]
pub struct DoubleRounding {
    pub format: Format,
    /// Significant bits; endless in fixed point.
    pub(super) precision: i32,
    /// The exponent of the finest spacing.
    pub(super) least_unit: i32,
    /// A smaller magnitude is flushed to zero.
    pub flush_below: f64,
    /// For each sign, plus first: the largest magnitude that is surely in range.
    pub ends: [f64; 2],
    /// For each sign: the result of a finite overflow, where `ends` is the true end and nothing wraps.
    pub beyond: Option<[f64; 2]>,
    /// The results of plus infinity, minus infinity and NaN.
    pub specials: [Option<(f64, Flags)>; 3],
    /// The result of -0.
    pub minus_zero: f64,
    has_zero: bool,
    /// The magnitudes for which [`Self::round_nearest_double`] can answer, and the bits it drops.
    quick: std::ops::Range<f64>,
    dropped: u64,
    /// The magnitude below which [`Self::round_double`] needs only `magic`.
    by_least_unit: f64,
    magic: f64,
}

const ENDLESS: i64 = 1 << 24;

impl DoubleRounding {
    pub fn new(format: &Format) -> Self {
        let envelope = Envelope::of(format);
        let fits = envelope.within(&Envelope::F64);
        let power = |exp: i64| if exp < -1022 { 0.0 } else { power_of_two(exp.min(1023) as i32) };
        let end = |negative: bool| match format.end(negative).and_then(|end| end.as_double()) {
            Some(end) => end.abs(),
            None => power(envelope.top - 1),
        };
        let ends = [end(false), end(true)];
        let beyond = || Some([format.beyond(false).as_double()?, format.beyond(true).as_double()?]);
        let special = |x: f64| {
            let (value, flags) = format.round(&Value::Double(x), 0);
            Some((value.as_double()?, flags))
        };
        let (precision, min_exp) = match format.family {
            Family::Float(float) => (i64::from(float.precision), float.min_exp),
            _ => (ENDLESS, -ENDLESS),
        };
        let is_plain = format.has_zero() && format.stand_in.is_none();
        let quick = format.rounding == Rounding::NearestEven && precision <= 53 && is_plain;
        let has_least_unit = format.rounding == Rounding::NearestEven && format.has_zero() && !format.flush;
        let by_least_unit = match format.family {
            _ if !has_least_unit || envelope.unit.abs() > 900 => 0.0,
            Family::Float(_) => power(min_exp),
            _ => ends[0].min(ends[1]),
        };
        Self {
            by_least_unit: by_least_unit.min(power(envelope.unit + 50)),
            magic: 1.5 * power(envelope.unit + 52),
            format: *format,
            precision: precision as i32,
            least_unit: envelope.unit.max(-ENDLESS) as i32,
            flush_below: if format.flush { power(min_exp) } else { 0.0 },
            ends,
            beyond: beyond().filter(|_| fits && format.overflow != Overflow::Wrap),
            specials: [f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(special),
            minus_zero: if format.has_minus_zero() { -0.0 } else { 0.0 },
            has_zero: format.has_zero(),
            quick: if quick { power(min_exp.max(-1021))..ends[0] } else { 0.0..0.0 },
            dropped: if quick { (1 << (53 - precision)) - 1 } else { 0 },
        }
    }

    /// The grid of each format. Making one takes a few reference operations, so equal ones are made once.
    pub fn for_each<'a>(formats: impl Iterator<Item = &'a Format>) -> Vec<Self> {
        let mut made = rustc_hash::FxHashMap::default();
        formats.map(|format| made.entry(format).or_insert_with(|| Self::new(format)).clone()).collect()
    }

    #[inline(always)]
    pub(super) fn rounding(&self) -> Rounding {
        self.format.rounding
    }

    /// The common case: to nearest, in a float's normal range, given the double nearest the true result.
    ///
    /// That double is on the same side of every midpoint as the true result, unless it is a midpoint.
    #[inline(always)]
    pub(super) fn round_nearest_double(&self, nearest: f64) -> Option<f64> {
        let half = self.dropped - (self.dropped >> 1);
        let is_midpoint = self.dropped != 0 && nearest.to_bits() & self.dropped == half;
        (self.quick.contains(&nearest.abs()) && !is_midpoint)
            .then(|| f64::from_bits((nearest.to_bits() + half) & !self.dropped))
    }

    /// Rounds any weight or sample, in doubles where it can.
    #[inline]
    pub fn round_constant(&self, value: &Value) -> (Value, Flags) {
        match value.as_double().and_then(|double| self.round_double(double)) {
            Some((rounded, flags)) => (Value::Double(rounded), flags),
            None => self.format.round(value, 0),
        }
    }

    /// The same for a double.
    #[inline(always)]
    pub fn round_double(&self, double: f64) -> Option<(f64, Flags)> {
        // Adding this number rounds to the least unit, to nearest even.
        let rounded = ((double + self.magic) - self.magic).copysign(double) + self.minus_zero;
        if double.abs() < self.by_least_unit {
            return Some((rounded, Flags::empty()));
        }
        self.round_nearest_double(double)
            .map(|rounded| (rounded, Flags::empty()))
            .or_else(|| self.round_exact(double, 0))
    }

    /// Rounds a true result that is a double.
    #[inline]
    pub fn round_exact(&self, x: f64, random: u32) -> Option<(f64, Flags)> {
        if x == 0.0 {
            self.has_zero.then_some((if x.is_sign_negative() { self.minus_zero } else { x }, Flags::empty()))
        } else if x.is_finite() {
            self.round(Pair::from(x), random)
        } else {
            self.specials[if x.is_nan() { 2 } else { usize::from(x < 0.0) }]
        }
    }

    /// Rounds a true result that is not zero.
    #[inline]
    pub(super) fn round(&self, x: Pair, random: u32) -> Option<(f64, Flags)> {
        self.fit(self.snap(x, random)?)
    }

    /// Rounds a true result that is within `error` of `x`, if all such numbers round alike.
    #[inline]
    pub(super) fn round_within(&self, x: Pair, error: f64, random: u32) -> Option<(f64, Flags)> {
        // The second term covers the rounding of `x.low + error`.
        let error = error + x.low.abs() * f64::EPSILON;
        let [below, above] = [x.low - error, x.low + error].map(|low| self.round_nearest_double(x.high + low));
        if below.is_some() && below == above {
            return below.map(|rounded| (rounded, Flags::empty()));
        }
        let below = self.snap(Pair::sum(x.high, x.low - error), random)?;
        let above = self.snap(Pair::sum(x.high, x.low + error), random)?;
        (below.to_bits() == above.to_bits()).then(|| self.fit(below))?
    }

    /// The neighbour of `x` that the mode chooses, on a grid with no largest value.
    #[inline(always)]
    fn snap(&self, x: Pair, random: u32) -> Option<f64> {
        if !x.high.is_normal() || !x.low.is_finite() {
            return None;
        }
        let negative = x.high < 0.0;
        let Pair { high, low } = if negative { x.scale(-1.0) } else { x };
        let just_below_power = low < 0.0 && high.to_bits() << 12 == 0;
        let binade = (high.to_bits() >> 52) as i32 - 1023 - i32::from(just_below_power);
        let unit = (binade - self.precision + 1).max(self.least_unit);
        if unit < binade - 52 {
            return (low == 0.0).then_some(x.high);
        }
        if !(-1022..=1022).contains(&unit) {
            return None;
        }

        // In units. Scaling is exact unless it underflows, and then only the sign matters.
        let scale = power_of_two(-unit);
        let units = (high * scale).max(power_of_two(-60));
        let rest = if low == 0.0 || binade - unit < -60 {
            0.0
        } else {
            (low.abs() * scale).max(f64::MIN_POSITIVE).copysign(low)
        };
        let mut whole = units as i64;
        let mut fraction = units - whole as f64;
        if fraction == 0.0 && rest < 0.0 {
            (whole, fraction) = (whole - 1, 1.0);
        }
        if fraction != 0.0 || rest != 0.0 {
            let stochastic = self.format.is_stochastic();
            let pivot = if stochastic { 1.0 - f64::from(random) * power_of_two(-(random::BITS as i32)) } else { 0.5 };
            // The first difference is exact whenever it is small enough for `rest` to matter.
            let side = ((fraction - pivot) + rest).partial_cmp(&0.0)?;
            whole += i64::from(self.rounding().goes_outward(negative, whole & 1 == 1, side));
        }
        Some((whole as f64 * power_of_two(unit)).copysign(x.high))
    }

    /// Brings a number on the grid into range.
    #[inline(always)]
    fn fit(&self, x: f64) -> Option<(f64, Flags)> {
        if !self.has_zero && x < self.ends[1] {
            return None;
        }
        let side = usize::from(x.is_sign_negative());
        if x.abs() > self.ends[side] {
            let result = self.beyond.map_or_else(|| self.wrap(x), |beyond| Some(beyond[side]))?;
            return Some((result, Flags::OVERFLOW));
        }
        let zero = x == 0.0 || x.abs() < self.flush_below;
        Some((if zero { [0.0, self.minus_zero][side] } else { x }, Flags::empty()))
    }

    fn wrap(&self, x: f64) -> Option<f64> {
        let (Family::Fixed(fixed), Overflow::Wrap) = (self.format.family, self.format.overflow) else {
            return None;
        };
        if fixed.width > 53 || self.least_unit.abs() > 900 {
            return None;
        }
        let units = x * power_of_two(-self.least_unit);
        if units.abs() >= power_of_two(126) {
            return None;
        }
        let spare = 128 - fixed.width;
        let top_aligned = (units as i128) << spare;
        let kept = if fixed.signed { (top_aligned >> spare) as i64 } else { (top_aligned as u128 >> spare) as i64 };
        Some(kept as f64 * power_of_two(self.least_unit))
    }
}
