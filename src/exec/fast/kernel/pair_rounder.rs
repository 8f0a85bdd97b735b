//! Rounds pairs of doubles to any format without branches, as [`DoubleRounding`] does one at a time.

use std::cmp::Ordering;

use super::carrier::Carrier;
use super::pair_math::{LARGEST, LEAST, REACH};
use super::simd::LANES;
use super::squash::almost_one;
use crate::base::aligned::Buffer;
use crate::number::double::{DoubleRounding, Pair, power_of_two};
use crate::number::{Envelope, Family, Overflow, Rounding, random};

const LEAST_LOW: f64 = power_of_two(-600);

pub type Block = Buffer<f64, LANES>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Unrounded,
    Stochastic,
    NearestEven,
    Other,
}

/// Evaluates `$body` with the rounder's mode as a constant, so that each gets its own loop.
macro_rules! with_mode {
    ($rounder:expr, $mode:ident => $body:expr) => {
        with_mode!($rounder, $mode => $body, Unrounded, Stochastic, NearestEven, Other)
    };
    ($rounder:expr, $mode:ident => $body:expr, $($each:ident),+) => {
        match $rounder.mode {
            $(Mode::$each => {
                const $mode: Mode = Mode::$each;
                $body
            })+
        }
    };
}
pub(super) use with_mode;

/// What [`PairRounder::round_usual`] has met.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The bits of the extreme magnitudes: one less than the least that is not 0, and the largest.
    below_least: u64,
    largest: u64,
    /// Not 0 if the side of some low part was not enough to go by.
    doubts: u64,
}

impl Sizes {
    pub const NONE: Self = Self { below_least: u64::MAX, largest: 0, doubts: 0 };

    /// Whether none is infinite, very large or very small, or in doubt.
    pub fn are_usual(self) -> bool {
        self.below_least >= LEAST.to_bits() && self.largest <= LARGEST.to_bits() && self.doubts == 0
    }
}

/// Rounds stochastically: adds the draw to the low bits of a double, and then clears them. A carry rounds away from zero.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// How many bits of a double the format lacks.
    dropped: u32,
    least_normal: f64,
}

impl Encoding {
    /// As [`PairRounder::round_usual`], but it is right only if it then [suits](Self::suits) `sizes` too.
    #[inline(always)]
    pub fn round<const LOWS: bool>(self, number: Pair, draw: u32, sizes: &mut Sizes) -> f64 {
        let x = if LOWS { number.high.with_sticky(number.low) } else { number.high };
        sizes.largest = sizes.largest.max(x.abs().to_bits());
        sizes.below_least = sizes.below_least.min(x.abs().to_bits().wrapping_sub(1));
        let moved = x.to_bits().wrapping_add(u64::from(draw) << (64 - random::BITS) >> (64 - self.dropped));
        let mask = (1 << self.dropped) - 1;
        if LOWS {
            // The low part, and the draw's bits below the last place, can matter only right beside a carry.
            sizes.doubts |= u64::from((number.low != 0.0) & (moved.wrapping_add(1) & mask <= 1));
        }
        f64::from_bits(moved & !mask)
    }

    /// Whether no number was subnormal in the format.
    pub fn suits(self, sizes: Sizes) -> bool {
        sizes.below_least >= self.least_normal.to_bits() - 1
    }
}

/// Arrays have an entry for each sign, plus first.
#[derive(Clone, Copy)]
pub struct PairRounder {
    /// From a binade to its unit, which is never below `least_unit`.
    to_unit: f64,
    least_unit: f64,
    /// The fraction of a unit above which a magnitude goes outward.
    pivot: [f64; 2],
    /// 1 if it does at that very fraction, and otherwise 0.
    at_pivot: [f64; 2],
    pub mode: Mode,
    /// Under `sr`, for a float that keeps the sign of a zero, and leaves a double room for a sticky bit.
    pub encoding: Option<Encoding>,
    /// The largest estimate of `sigmoid` or `tanh` that is worth telling apart.
    pub almost_one: f64,
    flush_below: f64,
    ends: [f64; 2],
    beyond: [f64; 2],
    /// The width of the range and its reciprocal, or zeros unless overflow wraps.
    wrap: [f64; 2],
    /// An overflow from this magnitude on is in doubt.
    known_below: f64,
    /// Added to every result: 0 turns -0 into 0, and -0 changes nothing.
    zero: f64,
    /// -1 where `x - x` is -0, and otherwise 1.
    pub cancel_sign: f64,
}

impl PairRounder {
    pub fn new(grid: &DoubleRounding) -> Option<Self> {
        let (format, target) = (&grid.format, Envelope::of(&grid.format));
        let is_fixed = matches!(format.family, Family::Fixed(_));
        if !format.has_zero() || target.unit > REACH || (is_fixed && target.unit < -REACH) {
            return None;
        }
        let power = |exp: i64| power_of_two(exp as i32);
        let goes = |minus: bool, fraction: Ordering| format.rounding.goes_outward(minus, false, fraction);
        let pivot = |minus: bool| match (goes(minus, Ordering::Less), goes(minus, Ordering::Greater)) {
            (true, _) => 0.0,
            (_, true) => 0.5,
            _ => 2.0,
        };
        let at_pivot = |minus: bool| f64::from(pivot(minus) == 0.5 && goes(minus, Ordering::Equal));
        let (wrap, known_below) = match format.width() {
            Some(width @ ..=51) if format.overflow == Overflow::Wrap => {
                let top = target.unit + i64::from(width);
                ([power(top), power(-top)], power(target.unit + 51))
            }
            _ => ([0.0; 2], if grid.beyond.is_some() { f64::INFINITY } else { 0.0 }),
        };
        Some(Self {
            // Any unit far below a double's last place serves alike.
            to_unit: if is_fixed { 0.0 } else { power(1 - target.bits.min(100)) },
            least_unit: power(target.unit.max(-REACH - 100)),
            pivot: [false, true].map(pivot),
            at_pivot: [false, true].map(at_pivot),
            mode: match format.rounding {
                _ if format.width().is_none() => Mode::Unrounded,
                Rounding::Stochastic => Mode::Stochastic,
                Rounding::NearestEven => Mode::NearestEven,
                _ => Mode::Other,
            },
            encoding: match format.family {
                Family::Float(float) if format.is_stochastic() && format.has_minus_zero() && float.precision <= 50 => {
                    Some(Encoding {
                        dropped: 53 - float.precision,
                        least_normal: power(float.min_exp.clamp(-REACH, REACH)),
                    })
                }
                _ => None,
            },
            almost_one: if format.is_stochastic() { 1.0 } else { almost_one(format) },
            flush_below: grid.flush_below,
            ends: grid.ends,
            beyond: grid.beyond.unwrap_or_default(),
            wrap,
            known_below,
            zero: grid.minus_zero,
            cancel_sign: if format.rounding == Rounding::Down { -1.0 } else { 1.0 },
        })
    }

    /// Gives the neighbour of each `high + low` that the mode chooses, on a grid with no largest value. One that is
    /// infinite, or very large or small, is in doubt and becomes NaN. Tells whether any is.
    ///
    /// It takes two loops, since the processor overlaps the turns of one only if they are short.
    #[inline(always)]
    pub fn snap(self, high: &Block, low: &Block, random_pivots: &Block, len: usize, result: &mut Block) -> bool {
        let (mut all_units, mut rests) = (Buffer([0.0; LANES]), Buffer([0.0; LANES]));
        let mut doubts = 0;
        for lane in 0..len.min(LANES) {
            let (high, low) = (high.0[lane], low.0[lane]);
            let (size, rest) = (high.abs(), high.by_sign([low, -low]));
            // What is just below a power of two is in the binade below.
            let binade = f64::from_bits(size.to_bits().wrapping_sub(u64::from(rest < 0.0))).binade();
            let unit = binade * self.to_unit;
            let unit = if unit > self.least_unit { unit } else { self.least_unit };
            let per_unit = reciprocal(unit);
            let low_is_safe = (low == 0.0) | ((low.abs() >= LEAST_LOW) & (binade <= unit * power_of_two(52)));
            let high_is_safe = (size == 0.0) | (LEAST..=LARGEST).contains(&size);
            let is_safe = low_is_safe & high_is_safe;
            doubts |= u64::from(!is_safe & !high.is_nan());
            result.0[lane] = if is_safe { unit.copysign(high) } else { f64::NAN };
            (all_units.0[lane], rests.0[lane]) = (size * per_unit, rest * per_unit);
        }
        for lane in 0..len.min(LANES) {
            let (unit, units, rest) = (result.0[lane], all_units.0[lane], rests.0[lane]);
            let whole = if (units.floor() == units) & (rest < 0.0) { units - 1.0 } else { units.floor() };
            let pivot = if self.mode == Mode::Stochastic { random_pivots.0[lane] } else { unit.by_sign(self.pivot) };
            // The first difference is exact whenever it is small enough for `rest` to matter.
            let excess = ((units - whole) - pivot) + rest;
            let on_tie = if self.mode == Mode::NearestEven {
                whole - 2.0 * (whole * 0.5).floor()
            } else {
                unit.by_sign(self.at_pivot)
            };
            let step = if excess == 0.0 { on_tie } else { 0.0 };
            let step = if excess > 0.0 { 1.0 } else { step };
            result.0[lane] = (whole + step).mul_add(unit, self.zero);
        }
        doubts != 0
    }

    /// As [`Self::snap`] for one number, which spares much. It is right only if `sizes` then [are usual](Sizes::are_usual).
    ///
    /// `mode` is the rounder's own, as a constant. Without `LOWS` the number must be a double, and NaN is not usual.
    #[inline(always)]
    pub fn round_usual<const LOWS: bool>(self, mode: Mode, number: Pair, random_pivot: f64, sizes: &mut Sizes) -> f64 {
        let x = if LOWS { number.high.with_sticky(number.low) } else { number.high };
        let size = x.abs();
        sizes.largest = sizes.largest.max(if LOWS { size.max(0.0) } else { size }.to_bits());
        if mode == Mode::Unrounded {
            return x + self.zero;
        }
        sizes.below_least = sizes.below_least.min(size.to_bits().wrapping_sub(1));
        let unit = size.binade() * self.to_unit;
        let unit = if unit > self.least_unit { unit } else { self.least_unit };
        let units = size * reciprocal(unit);
        let (whole, fraction) = (units.floor(), units - units.floor());
        if LOWS {
            // The sticky bit needs two bits of room, and may put a number on the wrong side of a pivot that is finer.
            let is_near_pivot = (mode == Mode::Stochastic) & ((fraction - random_pivot).abs() <= units * f64::EPSILON);
            // It also makes a NaN of an infinity.
            let is_unclear = (units >= power_of_two(51)) | is_near_pivot | (number.high.abs() > LARGEST);
            sizes.doubts |= u64::from((number.low != 0.0) & is_unclear);
        }
        let rounded = match mode {
            Mode::Stochastic => {
                if fraction >= random_pivot {
                    whole + 1.0
                } else {
                    whole
                }
            }
            Mode::Other => {
                let pivot = x.by_sign(self.pivot);
                let step = if fraction == pivot { x.by_sign(self.at_pivot) } else { 0.0 };
                whole + if fraction > pivot { 1.0 } else { step }
            }
            Mode::NearestEven | Mode::Unrounded => units.round_ties_even(),
        };
        rounded.mul_add(unit.copysign(x), self.zero)
    }

    /// Whether they are usual, and none of them needs [`Self::fit`].
    pub fn is_within(&self, sizes: Sizes) -> bool {
        let end = self.ends[0].min(self.ends[1]);
        sizes.are_usual() && sizes.below_least >= self.flush_below.to_bits() && sizes.largest <= end.to_bits()
    }

    /// For a format that rounds nothing: a pair is settled if it has no error. Tells whether any is in doubt, and
    /// whether any is no double.
    #[inline(always)]
    pub fn keep(
        self,
        [highs, lows, errors]: [&Block; 3],
        len: usize,
        high: &mut Block,
        low: &mut Block,
    ) -> (bool, bool) {
        let (mut doubts, mut any_low) = (0, 0);
        for lane in 0..len.min(LANES) {
            let is_exact = (errors.0[lane] == 0.0) & (highs.0[lane].abs() <= LARGEST);
            high.0[lane] = if is_exact { highs.0[lane] + self.zero } else { f64::NAN };
            low.0[lane] = if is_exact { lows.0[lane] } else { 0.0 };
            // `max` passes over NaN, and so leaves 0 only for that.
            doubts |= if is_exact { 0.0 } else { (highs.0[lane].abs() + 1.0).max(0.0) }.to_bits();
            any_low |= low.0[lane].abs().to_bits();
        }
        (doubts != 0, any_low != 0)
    }

    /// Brings numbers on the grid into range. One that is in doubt becomes NaN. Tells whether any is.
    #[inline(always)]
    pub fn fit(self, numbers: &mut Block, len: usize) -> bool {
        let mut doubts = 0;
        for number in &mut numbers.0[..len.min(LANES)] {
            *number = self.fitted(*number, &mut doubts);
        }
        doubts != 0
    }

    /// The same for one number. A doubt leaves `doubts` other than 0.
    #[inline(always)]
    pub fn fitted(self, x: f64, doubts: &mut u64) -> f64 {
        let [width, per_width] = self.wrap;
        let wrapped = x - ((x + self.ends[1]) * per_width).floor() * width;
        let beyond = if width > 0.0 { wrapped } else { x.by_sign(self.beyond) };
        let within = if x.abs() < self.flush_below { 0f64.copysign(x) + self.zero } else { x };
        let overflows = x.abs() > x.by_sign(self.ends);
        let in_doubt = overflows & (x.abs() >= self.known_below);
        *doubts |= u64::from(in_doubt);
        let fitted = if overflows { beyond } else { within };
        if in_doubt { f64::NAN } else { fitted }
    }
}

/// Of a normal power of two.
#[inline(always)]
pub fn reciprocal(power: f64) -> f64 {
    f64::from_bits((2046u64 << 52).wrapping_sub(power.to_bits()))
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::number::{Op, Value, reference, samples};

    /// Each draw is within three last places of the one that just makes a carry.
    #[test]
    fn an_encoding_rounds_as_the_reference_beside_a_carry_or_is_in_doubt() {
        let (mut rng, mut settled) = (samples::rng(0), 0);
        for _ in 0..20_000 {
            let format = samples::format(&format!("e9m{}:sr", rng.random_range(1..=49)));
            let encoding = PairRounder::new(&DoubleRounding::new(&format)).unwrap().encoding.unwrap();
            let high = *[1.0, -2.0, rng.random_range(-4.0..4.0), rng.random_range(-4.0..4.0)].choose(&mut rng).unwrap();
            let number = Pair::sum(high, rng.random_range(-1.0..1.0) * [0.0, 1e-16, 1e-30][rng.random_range(0..3)]);
            let fraction = (number.high.to_bits() << (64 - encoding.dropped) >> (64 - random::BITS)) as u32;
            let last_place = 1 << random::BITS.saturating_sub(encoding.dropped);
            let offset = rng.random_range(-3 * last_place..=3 * last_place);
            let draw = fraction.wrapping_neg().wrapping_add_signed(offset) % (1 << random::BITS);
            let mut sizes = Sizes::NONE;
            let got = encoding.round::<true>(number, draw, &mut sizes);
            if sizes.are_usual() {
                let [high, low] = [number.high, number.low].map(Value::Double);
                let want = reference::apply(Op::Add, [&high, &low, &low], &format, draw).0;
                assert!(want.identical(&Value::Double(got)), "{high:?} + {low:?} in {format:?} with {draw}");
                settled += 1;
            }
        }
        assert!(settled > 10_000);
    }
}
