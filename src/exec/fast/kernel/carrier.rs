//! The machine floats that carry narrower formats.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::simd::Tiled;
use crate::base::aligned::Aligned;
use crate::exec::domain::Number;
use crate::number::{Entries, Envelope, Family, Float};

pub trait Carrier:
    Number
    + Tiled
    + 'static
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ENVELOPE: Envelope;
    const FAMILY: Family;
    const ZERO: Self;

    /// The carrier of a double that it can hold.
    fn narrow(x: f64) -> Self;
    fn widen(self) -> f64;
    /// The same slices, if the carrier is `f32`.
    fn as_singles<'a>(operands: [&'a [Self]; 2], result: &'a mut [Self]) -> Option<([&'a [f32]; 2], &'a mut [f32])>;
    /// And if it is `f64`.
    fn as_doubles<'a>(operands: &'a [Self], result: &'a mut [Self]) -> Option<(&'a [f64], &'a mut [f64])>;
    /// The weights as they are kept, if that is in this type.
    fn entries(entries: &Entries) -> Option<&[Self]>;
    /// Lends `work` at least `len` numbers that this thread keeps for the purpose.
    fn with_scratch(len: usize, work: impl FnOnce(&mut [Self]));

    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn is_nan(self) -> bool;
    fn is_minus(self) -> bool;

    /// The first of `pair` if the sign is plus, and else the second. An `if` would become a load that no vector can make.
    fn by_sign(self, pair: [Self; 2]) -> Self;

    /// The power of two that starts this number's binade: 0 for a subnormal, infinity if not finite.
    fn binade(self) -> Self;

    /// The same, but at least `least`. Integers are compared, which leaves the floating-point units free.
    fn binade_from(self, least: Self) -> Self;

    /// `self + error` rounded to odd, where `self` is that sum rounded to nearest. The odd last bit
    /// keeps any later rounding right, if it is to at least two bits fewer.
    fn with_sticky(self, error: Self) -> Self;

    /// Rounds off the low `dropped` bits of the encoding, to nearest even.
    fn round_encoding(self, dropped: u32) -> Self;

    /// Clears the low `dropped` bits of the encoding.
    fn truncate_encoding(self, dropped: u32) -> Self;

    /// The least magnitude that is not 0, or else 0; and the largest, or NaN if there is one.
    fn extremes(numbers: &[Self]) -> [Self; 2];

    /// The encoding of the magnitude without its low `dropped` bits, which must leave at most 32.
    fn leading_bits(self, dropped: u32) -> u32;

    /// `self` limited to `low..=high`. NaN passes.
    #[inline(always)]
    fn limit(self, low: Self, high: Self) -> Self {
        let raised = if low > self { low } else { self };
        if high < raised { high } else { raised }
    }
}

macro_rules! carrier {
    ($float:ty, $bits:ty, $envelope:expr, $family:expr, $as_singles:expr, $as_doubles:expr, $entries:ident) => {
        impl Carrier for $float {
            const ENVELOPE: Envelope = $envelope;
            const FAMILY: Family = Family::Float($family);
            const ZERO: Self = 0.0;

            #[inline(always)]
            fn narrow(x: f64) -> Self {
                x as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn abs(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn as_singles<'a>(
                operands: [&'a [Self]; 2],
                result: &'a mut [Self],
            ) -> Option<([&'a [f32]; 2], &'a mut [f32])> {
                $as_singles((operands, result))
            }

            #[inline(always)]
            fn as_doubles<'a>(operands: &'a [Self], result: &'a mut [Self]) -> Option<(&'a [f64], &'a mut [f64])> {
                $as_doubles((operands, result))
            }

            #[inline(always)]
            fn entries(entries: &Entries) -> Option<&[Self]> {
                if let Entries::$entries(numbers) = entries { Some(numbers) } else { None }
            }

            fn with_scratch(len: usize, work: impl FnOnce(&mut [Self])) {
                thread_local!(static SCRATCH: RefCell<Aligned<$float>> = RefCell::new(Aligned::new(Vec::new())));
                SCRATCH.with_borrow_mut(|scratch| {
                    if scratch.len() < len {
                        *scratch = Aligned::new(vec![0.0; len]);
                    }
                    work(scratch);
                });
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn trunc(self) -> Self {
                self.trunc()
            }

            #[inline(always)]
            fn floor(self) -> Self {
                self.floor()
            }

            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                self.copysign(sign)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            #[inline(always)]
            fn is_minus(self) -> bool {
                self.is_sign_negative()
            }

            #[inline(always)]
            fn by_sign(self, [plus, minus]: [Self; 2]) -> Self {
                let mask = (self.to_bits().cast_signed() >> (<$bits>::BITS - 1)).cast_unsigned();
                Self::from_bits(plus.to_bits() ^ ((plus.to_bits() ^ minus.to_bits()) & mask))
            }

            #[inline(always)]
            fn binade(self) -> Self {
                Self::from_bits(self.to_bits() & Self::INFINITY.to_bits())
            }

            #[inline(always)]
            fn binade_from(self, least: Self) -> Self {
                Self::from_bits(self.binade().to_bits().cast_signed().max(least.to_bits().cast_signed()).cast_unsigned())
            }

            #[inline(always)]
            fn with_sticky(self, error: Self) -> Self {
                let inward = (self.to_bits() ^ error.to_bits()) >> (<$bits>::BITS - 1);
                // The error beside an infinity is NaN, which fails this test too.
                if error.abs() > 0.0 { Self::from_bits(self.to_bits().wrapping_sub(inward) | 1) } else { self }
            }

            #[inline(always)]
            fn round_encoding(self, dropped: u32) -> Self {
                let (bits, mask) = (self.to_bits(), <$bits>::wrapping_shl(1, dropped).wrapping_sub(1));
                Self::from_bits(bits.wrapping_add(mask >> 1).wrapping_add(bits.wrapping_shr(dropped) & 1) & !mask)
            }

            #[inline(always)]
            fn truncate_encoding(self, dropped: u32) -> Self {
                Self::from_bits(self.to_bits() & <$bits>::MAX.wrapping_shl(dropped))
            }

            #[inline(always)]
            fn extremes(numbers: &[Self]) -> [Self; 2] {
                let (mut least, mut largest) = (<$bits>::MAX, 0);
                for number in numbers {
                    let bits = number.abs().to_bits();
                    (least, largest) = (least.min(bits.wrapping_sub(1)), largest.max(bits));
                }
                [least.wrapping_add(1), largest].map(Self::from_bits)
            }

            #[inline(always)]
            fn leading_bits(self, dropped: u32) -> u32 {
                self.abs().to_bits().wrapping_shr(dropped) as u32
            }
        }
    };
}

carrier!(f32, u32, Envelope::F32, Float::ieee(8, 23), Some, |_| None, Singles);
carrier!(f64, u64, Envelope::F64, Float::ieee(11, 52), |_| None, Some, Doubles);

/// With `ODD`, the sum is rounded to odd. `cancel_sign` is -1 where `x - x` is -0.
#[inline(always)]
pub fn add<T: Carrier, const ODD: bool>(a: T, b: T, cancel_sign: Option<T>) -> T {
    // Negating twice turns the hardware's `x - x = 0` into -0, and changes nothing else.
    let sum = cancel_sign.map_or(a + b, |sign| sign * (sign * a + sign * b));
    if ODD { sum.with_sticky(error_of_sum(a, b, sum)) } else { sum }
}

/// What `sum`, the carrier's `a + b`, lacks of the true one (Knuth's TwoSum).
#[inline(always)]
pub fn error_of_sum<T: Carrier>(a: T, b: T, sum: T) -> T {
    let from_b = sum - a;
    (a - (sum - from_b)) + (b - from_b)
}

/// With `ODD`, the product is rounded to odd.
#[inline(always)]
pub fn mul<T: Carrier, const ODD: bool>(a: T, b: T) -> T {
    let product = a * b;
    if ODD { product.with_sticky(a.mul_add(b, -product)) } else { product }
}

#[inline(always)]
pub fn has_nan<T: Carrier>(numbers: &[T]) -> bool {
    numbers.iter().fold(false, |any, number| any | number.is_nan())
}

#[inline(always)]
pub fn all_finite<T: Carrier>(numbers: &[T]) -> bool {
    numbers.iter().fold(true, |all, number| all & (number.abs() < T::narrow(f64::INFINITY)))
}
