//! Fixed-point formats too wide for a double, carried exactly in one wide type.

use fixed::types::I64F64;
use rug::Integer;

use super::double::{Pair, power_of_two};
use super::{Envelope, Family, Flags, Format, Op, Overflow, Real, Value, random};

/// What the carrier takes. The two spare bits let a sum and its rounding stay in range.
pub const CARRIED: Envelope = Envelope::grid(-64, 61);

/// Stands for NaN, which arises only with [`Flags::INVALID`].
pub const NAN: I64F64 = I64F64::MIN;

pub fn to_value(x: I64F64) -> Value {
    let double = x.to_num::<f64>();
    match x {
        _ if x == NAN => Value::NAN,
        _ if I64F64::checked_from_num(double) == Some(x) => Value::Double(double),
        _ => Real::new(x.to_bits(), -64).into(),
    }
}

/// Where the whole part of a carrier is among its two words. The compiler makes vectors of those, but not of 128 bits.
const WHOLE: usize = cfg!(target_endian = "little") as usize;

/// Each number as a pair of doubles, or from 2^42 on as NaN. Tells whether any low part is not 0, and whether any is NaN.
#[inline(always)]
pub fn to_pairs(numbers: &[I64F64], highs: &mut [f64], lows: &mut [f64]) -> (bool, bool) {
    let (mut any_low, mut any_nan) = (0, 0);
    for ((high, low), words) in highs.iter_mut().zip(lows).zip(bytemuck::cast_slice::<_, [u64; 2]>(numbers)) {
        let (whole, fraction) = (words[WHOLE] as i64, words[1 - WHOLE]);
        let (leading, rest) = (whole << 11 | (fraction >> 53) as i64, (fraction << 11 >> 11) as i64);
        let pair = Pair::sum(leading as f64 * power_of_two(-11), rest as f64 * power_of_two(-64));
        let fits = whole.unsigned_abs() < 1 << 42;
        (*high, *low) = if fits { (pair.high, pair.low) } else { (f64::NAN, 0.0) };
        (any_low, any_nan) = (any_low | u64::from(*low != 0.0), any_nan | u64::from(!fits));
    }
    (any_low != 0, any_nan != 0)
}

/// Each double must be NaN, or within [`CARRIED`].
#[inline(always)]
pub fn from_doubles(doubles: &[f64], numbers: &mut [I64F64]) {
    for (words, double) in bytemuck::cast_slice_mut::<_, [u64; 2]>(numbers).iter_mut().zip(doubles) {
        (words[WHOLE], words[1 - WHOLE]) = words_of(*double);
    }
}

/// Likewise for each `high + low`. The low part of NaN is 0.
#[inline(always)]
pub fn from_pairs(highs: &[f64], lows: &[f64], numbers: &mut [I64F64]) {
    for (words, (high, low)) in bytemuck::cast_slice_mut::<_, [u64; 2]>(numbers).iter_mut().zip(highs.iter().zip(lows))
    {
        let (high, low) = (words_of(*high), words_of(*low));
        let fraction = high.1.wrapping_add(low.1);
        words[WHOLE] = high.0.wrapping_add(low.0).wrapping_add(u64::from(fraction < low.1));
        words[1 - WHOLE] = fraction;
    }
}

/// The whole part and the fraction.
#[inline(always)]
fn words_of(double: f64) -> (u64, u64) {
    let (binade, significand) = ((double.to_bits() >> 52 & 0x7ff).wrapping_sub(1023), double.to_bits() << 11 | 1 << 63);
    // A shift that would be negative wraps to a large one, and gives 0.
    let down = |places: u64| if places < 64 { significand >> places } else { 0 };
    let up = |places: u64| if places < 64 { significand << places } else { 0 };
    let (whole, fraction) = (down(63u64.wrapping_sub(binade)), up(binade.wrapping_add(1)) | down(!binade));
    let whole = if double < 0.0 { (!whole).wrapping_add(u64::from(fraction == 0)) } else { whole };
    let fraction = if double < 0.0 { fraction.wrapping_neg() } else { fraction };
    (if double.is_nan() { 1 << 63 } else { whole }, if double.is_nan() { 0 } else { fraction })
}

/// The carrier of a value within [`CARRIED`].
pub fn from_value(value: &Value) -> I64F64 {
    match value {
        Value::Double(double) => I64F64::checked_from_num(*double).unwrap_or(NAN),
        Value::Long(real) => I64F64::from_bits(Integer::from(real.in_units(-64).numer()).to_i128_wrapping()),
    }
}

/// A fixed-point format within [`CARRIED`], or no rounding at all.
#[derive(Clone, Debug)]
pub struct FixedRounding {
    format: Format,
    /// How many of the carrier's low bits the format lacks.
    dropped: u32,
    range: std::ops::RangeInclusive<I64F64>,
}

impl FixedRounding {
    pub fn new(format: &Format) -> Option<Self> {
        let end = |negative| format.end(negative).map(|end| from_value(&end));
        match format.family {
            Family::Fixed(fixed) if Envelope::of(format).within(&CARRIED) => {
                Some(Self { format: *format, dropped: (fixed.unit + 64) as u32, range: end(true)?..=end(false)? })
            }
            Family::Exact | Family::Unrounded { minus_zero: false } => {
                Some(Self { format: *format, dropped: 0, range: -I64F64::MAX..=I64F64::MAX })
            }
            _ => None,
        }
    }

    /// Applies `op`, unless its result needs more than the carrier has.
    #[inline]
    pub fn apply(&self, op: Op, [a, b, c]: [I64F64; 3], random: u32) -> Option<(I64F64, Flags)> {
        if a == NAN || b == NAN || c == NAN {
            return None;
        }
        let (floor, inexact) = match op {
            Op::Copy => (a, false),
            Op::Neg => (-a, false),
            Op::Abs => (a.abs(), false),
            Op::Floor => (a.floor(), false),
            Op::Ceil => (a.ceil(), false),
            Op::Trunc => (a.round_to_zero(), false),
            Op::Round => (a.round_ties_even(), false),
            Op::Sign => (a.signum(), false),
            Op::Mod => {
                let above_zero = a.checked_rem_euclid(b)?;
                (if b < 0 && above_zero != 0 { above_zero + b } else { above_zero }, false)
            }
            Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => {
                (op.holds_for(a.partial_cmp(&b)).into(), false)
            }
            Op::Relu => (a.max(I64F64::ZERO), false),
            Op::Satlin => (a.clamp(I64F64::ZERO, I64F64::ONE), false),
            Op::Min => (a.min(b), false),
            Op::Max => (a.max(b), false),
            Op::Add => (a + b, false),
            Op::Sub => (a - b, false),
            Op::Mul | Op::Fma => {
                let addend = if op == Op::Fma { c } else { I64F64::ZERO };
                (a.checked_mul(b)?.checked_add(addend)?, a.trailing_zeros() + b.trailing_zeros() < 64)
            }
            Op::Div | Op::Pow | Op::Atan2 | Op::Function(_) => return None,
        };
        // Setting the last bit rounds to odd, which keeps every later rounding right if it is coarser.
        let needed = if self.format.is_stochastic() { random::BITS + 1 } else { 2 };
        if inexact && self.dropped < needed {
            return None;
        }
        self.round(floor.to_bits() | i128::from(inexact), random)
    }

    #[inline]
    fn round(&self, bits: i128, random: u32) -> Option<(I64F64, Flags)> {
        let (negative, magnitude) = (bits < 0, bits.checked_abs()?);
        let (mut units, fraction) = (magnitude >> self.dropped, magnitude & ((1 << self.dropped) - 1));
        if fraction != 0 {
            let pivot =
                if self.format.is_stochastic() { (1 << random::BITS) - random } else { 1 << (random::BITS - 1) };
            let side = match self.dropped.checked_sub(random::BITS) {
                Some(shift) => fraction.cmp(&(i128::from(pivot) << shift)),
                None => (fraction << (random::BITS - self.dropped)).cmp(&pivot.into()),
            };
            units += i128::from(self.format.rounding.goes_outward(negative, units & 1 == 1, side));
        }
        let magnitude = units.checked_mul(1 << self.dropped)?;
        let rounded = I64F64::from_bits(if negative { -magnitude } else { magnitude });
        if self.range.contains(&rounded) {
            return Some((rounded, Flags::empty()));
        }
        let (low, high) = (*self.range.start(), *self.range.end());
        let result = match self.format.overflow {
            Overflow::Zero => I64F64::ZERO,
            Overflow::Wrap => {
                let mask = (high - low).to_bits();
                low + I64F64::from_bits(rounded.wrapping_sub(low).to_bits() & mask)
            }
            _ => rounded.clamp(low, high),
        };
        Some((result, Flags::OVERFLOW))
    }
}
