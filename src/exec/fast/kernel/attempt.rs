//! A matrix product in a float that rounds to nearest even, tried as if nothing overflowed.
//!
//! A number is rounded by adding and subtracting a *magic* number, whose last place is the format's. The terms are
//! scaled up, so that this addition overflows the carrier once a product or a sum reaches the format's top binade.
//! It does so for either sign, since the carrier has two bits to spare.
//! That leaves a total that is not finite, and the product is then made again with care.

use super::Carrier;
use super::carrier::error_of_sum;
use super::rounder::NearestFloat;
use super::shortcut::Accumulate;
use crate::number::double::power_of_two;

/// With `ODD`, the carrier's own products and sums could round wrongly.
#[derive(Clone, Copy)]
pub struct Attempt<T, const ODD: bool> {
    /// The power of two that scales the terms, and its reciprocal.
    /// For a range that `--headroom` has cut short it may be infinite, and then every attempt fails.
    up: T,
    down: T,
    /// Scaled up.
    least_normal: T,
    /// From a binade to its magic number.
    to_magic: T,
}

impl<T: Carrier, const ODD: bool> Attempt<T, ODD> {
    pub fn new(rounder: NearestFloat<T>) -> Self {
        let top_of_carrier = T::narrow(power_of_two(T::ENVELOPE.top as i32 - 1));
        // The magic number of the top binade then lies just past the carrier's range. To double first would overflow.
        let up = top_of_carrier / rounder.scale.binade() * T::narrow(2.0) / rounder.limit.binade();
        Self { up, down: T::narrow(1.0) / up, least_normal: rounder.least_normal * up, to_magic: rounder.scale }
    }
}

impl<T: Carrier, const ODD: bool> Accumulate<T> for Attempt<T, ODD> {
    const CAN_FAIL: bool = true;

    /// One rounding, of the exact product.
    #[inline(always)]
    fn first(self, a: T, b: T) -> T {
        let a = a * self.up;
        let magic = (a * b).binade_from(self.least_normal) * self.to_magic;
        a.mul_add(b, magic) - magic
    }

    /// A sum below the normal range is exact and short, so it passes unchanged.
    #[inline(always)]
    fn next(self, total: T, a: T, b: T) -> T {
        let term = self.first(a, b);
        let sum = total + term;
        let without_magic = |x: T| (-sum.binade()).mul_add(self.to_magic, x);
        let with_magic = sum.binade().mul_add(self.to_magic, sum);
        if !ODD {
            return without_magic(with_magic);
        }
        // This moves the result only if the carrier's sum was a false tie. Beside a tie, what is left is exact.
        let left = (sum - without_magic(with_magic)) + error_of_sum(total, term, sum);
        without_magic(with_magic + left)
    }

    #[inline(always)]
    fn last(self, total: T) -> T {
        total * self.down
    }
}
