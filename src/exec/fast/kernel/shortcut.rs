//! Cheaper roundings for a matrix product, once a look at the vector has shown that nothing can overflow.

use super::carrier::add;
use super::rounder::{Rounder, Truncate};
use super::{Carrier, Isa};
use crate::number::double::{DoubleRounding, power_of_two};
use crate::number::{Envelope, Family, Matrix, Op, Rounding};

/// How one term joins a total.
pub trait Accumulate<T>: Copy {
    /// Whether a result that is not finite says nothing of the true one.
    const CAN_FAIL: bool = false;

    fn first(self, a: T, b: T) -> T;
    fn next(self, total: T, a: T, b: T) -> T;

    /// The result, from the total of all the terms.
    #[inline(always)]
    fn last(self, total: T) -> T {
        total
    }
}

pub struct Shortcut<T> {
    /// With no element above this, no product or sum comes near the end of the range.
    ceiling: T,
    /// With no element but zeros below this, no product is subnormal.
    floor: T,
    above_floor: Way<T>,
    below_floor: Option<Way<T>>,
}

#[derive(Clone, Copy)]
pub enum Way<T> {
    Normal(Split<T>),
    Subnormal(Magic<T>),
    Truncate(Truncate<T>),
}

/// To nearest even, as `x * k - (x * k - x)`, where `k` is 2 to the power of the bits to drop.
///
/// The inner difference rounds `x` at the format's last place. It falls into the binade below only if `x` is
/// within `1 / k` of a power of two, and with more bits dropped than kept, the finer grid there gives that
/// power too. A sum below the normal range is exact and short, so it passes unchanged.
#[derive(Clone, Copy)]
pub struct Split<T> {
    k: T,
}

impl<T: Carrier> Split<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        let scaled = x * self.k;
        scaled - (scaled - x)
    }

    /// The same value from the processor's multipliers, for where its adders are the busier.
    #[inline(always)]
    fn round_by_products(self, x: T) -> T {
        x.mul_add(self.k, x * (T::narrow(1.0) - self.k))
    }
}

impl<T: Carrier> Accumulate<T> for Split<T> {
    #[inline(always)]
    fn first(self, a: T, b: T) -> T {
        self.round_by_products(a * b)
    }

    #[inline(always)]
    fn next(self, total: T, a: T, b: T) -> T {
        self.round(total + self.first(a, b))
    }
}

/// As [`Split`], but a product is rounded by adding and subtracting a number whose last place is the format's.
#[derive(Clone, Copy)]
pub struct Magic<T> {
    split: Split<T>,
    least_normal: T,
    scale: T,
}

impl<T: Carrier> Accumulate<T> for Magic<T> {
    #[inline(always)]
    fn first(self, a: T, b: T) -> T {
        let product = a * b;
        let binade = product.binade_from(self.least_normal);
        (-binade).mul_add(self.scale, binade.mul_add(self.scale, product))
    }

    #[inline(always)]
    fn next(self, total: T, a: T, b: T) -> T {
        self.split.round(total + self.first(a, b))
    }
}

impl<T: Carrier> Accumulate<T> for Truncate<T> {
    #[inline(always)]
    fn first(self, a: T, b: T) -> T {
        self.in_range(a * b)
    }

    #[inline(always)]
    fn next(self, total: T, a: T, b: T) -> T {
        self.on_grid(add::<T, true>(total, self.first(a, b), None))
    }
}

impl<T: Carrier> Shortcut<T> {
    /// For `matrix` times a vector within `vector`, each product and sum rounded to `grid`.
    pub fn new(matrix: &Matrix, vector: Envelope, grid: &DoubleRounding) -> Option<Self> {
        let weights = matrix.envelope;
        let (format, carrier) = (&grid.format, T::ENVELOPE);
        let Family::Float(float) = format.family else { return None };
        let (bits, power) = (i64::from(float.precision), |exp: i64| power_of_two(exp.clamp(-1022, 1023) as i32));
        let dropped = carrier.bits - bits;
        // Products must be exact, and the second rounding of a sum harmless (Figueroa, 1995).
        let is_narrow = Envelope::of_result(Op::Mul, weights, vector).bits <= carrier.bits && dropped >= bits + 2;
        if !is_narrow || !format.has_minus_zero() || weights.not_finite {
            return None;
        }
        let (sums, least) = matrix.norms();
        let heaviest = sums.iter().copied().fold(1.0, f64::max);
        let lightest = least.min(1.0);
        // A rounding at most doubles a product, or what a sum adds to its total. The rest is margin.
        let ceiling = grid.ends[0].min(power(carrier.top - dropped - 1)) / heaviest / 8.0;
        let exact_from = carrier.unit + 2 * carrier.bits;
        // Nor is any sum to be flushed, if each product is a multiple of the least normal number.
        let floor = power((float.min_exp + if format.flush { bits } else { 0 }).max(exact_from)) / lightest * 2.0;

        let split = Split { k: T::narrow(power(dropped)) };
        let (least_normal, scale) = (T::narrow(power(float.min_exp)), T::narrow(1.5 * power(dropped)));
        let magic = (float.least_unit() >= exact_from && !format.flush).then_some(Way::Subnormal(Magic {
            split,
            least_normal,
            scale,
        }));
        let (above_floor, below_floor) = match format.rounding {
            Rounding::NearestEven => (Way::Normal(split), magic),
            _ => match Rounder::new(grid, &Envelope::ZERO)? {
                Rounder::Truncate(way) => (Way::Truncate(way), magic.and(Some(Way::Truncate(way)))),
                _ => return None,
            },
        };
        Some(Self { ceiling: T::narrow(ceiling), floor: T::narrow(floor), above_floor, below_floor })
    }

    pub fn way(&self, isa: Isa, vector: &[T]) -> Option<Way<T>> {
        let mut extremes = [T::ZERO; 2];
        isa.run(
            #[inline(always)]
            || extremes = T::extremes(vector),
        );
        self.way_for(extremes)
    }

    /// Given the [`Carrier::extremes`] of the vector.
    #[inline(always)]
    pub fn way_for(&self, [least, largest]: [T; 2]) -> Option<Way<T>> {
        let way = if least == T::ZERO || least >= self.floor { Some(self.above_floor) } else { self.below_floor };
        way.filter(|_| largest < self.ceiling)
    }
}

#[test]
fn a_split_rounds_every_significand_to_nearest_even() {
    for dropped in 13..=22 {
        let split = Split { k: (1 << dropped) as f32 };
        let agrees = |x: f32| [split.round(x), split.first(x, 1.0)] == [x.round_encoding(dropped); 2];
        assert!((1f32.to_bits()..2f32.to_bits()).map(f32::from_bits).all(|x| agrees(x) && agrees(-x)), "{dropped}");
    }
}
