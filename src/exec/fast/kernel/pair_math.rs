//! Operations on one pair of doubles at a time, without branches.
//!
//! A NaN is a true result. An infinity may stand for one that pairs cannot give.

use super::carrier::{Carrier, add};
use super::estimate::estimate;
use crate::number::double::{Pair, power_of_two};

/// Between 2^-`REACH` and 2^`REACH`, no scaling by a unit can overflow or underflow.
pub const REACH: i64 = 400;
pub const LEAST: f64 = power_of_two(-REACH as i32);
pub const LARGEST: f64 = power_of_two(REACH as i32);

/// Stands for a result that pairs cannot give, since a rounder doubts every infinity.
pub const UNKNOWN: f64 = f64::INFINITY;

/// A result, and a bound on its error.
pub type Near = (Pair, f64);

/// `cancel_sign` is -1 where `x - x` is -0, and otherwise 1.
#[inline(always)]
pub fn sum(a: f64, b: f64, cancel_sign: f64) -> Pair {
    Pair { high: add::<f64, false>(a, b, Some(cancel_sign)), low: Pair::sum(a, b).low }
}

#[inline(always)]
pub fn product(a: f64, b: f64) -> Pair {
    let Pair { high, low } = Pair::product(a, b);
    let has_underflowed = (high.abs() < LEAST) & (a != 0.0) & (b != 0.0);
    Pair { high: if has_underflowed { UNKNOWN } else { high }, low }
}

#[inline(always)]
pub fn sum_of_pairs(a: Pair, b: Pair, cancel_sign: f64) -> Near {
    let (leading, lows) = (sum(a.high, b.high, cancel_sign), Pair::sum(a.low, b.low));
    let rest = Pair::sum(leading.low, lows.high);
    let total = sum(leading.high, rest.high, cancel_sign);
    // A zero keeps its sign, and a sum that is not finite has no low part.
    let keeps_leading = (rest.high == 0.0) | !leading.high.is_finite();
    // Only these two parts are dropped. The factor covers the rounding of their sum.
    (choose(keeps_leading, leading.high.into(), total), 2.0 * (lows.low.abs() + rest.low.abs()))
}

/// It is unknown unless one factor is a double.
#[inline(always)]
pub fn product_of_pairs(a: Pair, b: Pair) -> Near {
    let leading = product(a.high, b.high);
    let rest = product(if a.low == 0.0 { a.high } else { b.high }, if a.low == 0.0 { b.low } else { a.low });
    let (total, error) = sum_of_pairs(leading, rest, 1.0);
    let total = choose((rest.high == 0.0) | !leading.high.is_finite(), leading, total);
    (choose((a.low != 0.0) & (b.low != 0.0), UNKNOWN.into(), total), error)
}

/// `product + addend`.
#[inline(always)]
pub fn fused((product, error): Near, addend: Pair, cancel_sign: f64) -> Near {
    let (total, more) = sum_of_pairs(product, addend, cancel_sign);
    (choose(product.high.abs() > LARGEST, UNKNOWN.into(), total), error + more)
}

/// As [`Pair::div`], and within its bound, but the high part stays the quotient of the high parts.
#[inline(always)]
pub fn quotient(a: Pair, b: Pair) -> Near {
    let high = a.high / b.high;
    let low = ((-high).mul_add(b.high, a.high) + (a.low - high * b.low)) / b.high;
    let is_lost = (a.high != 0.0) & !high.is_nan() & ((a.high.abs() < LEAST) | (high.abs() < LEAST));
    let are_doubles = (a.low == 0.0) & (b.low == 0.0);
    let error = if are_doubles { low.abs() * f64::EPSILON } else { high.abs() * power_of_two(-100) };
    (Pair { high: if is_lost { UNKNOWN } else { high }, low }, error)
}

#[inline(always)]
pub fn root(a: f64) -> Near {
    let high = a.sqrt();
    let low = if a == 0.0 { 0.0 } else { (-high).mul_add(high, a) / (2.0 * high) };
    (Pair { high, low }, low.abs() * f64::EPSILON)
}

/// As [`estimate`], and within the same bound. The result at an infinity is exact, and so rounds otherwise than those near it.
#[inline(always)]
pub fn squashed<const TANH: bool>(x: Pair, almost_one: f64) -> f64 {
    let y = estimate::<TANH>(x.high);
    // The low part moves `tanh` by less than a last place. It is this large only where the estimate is flat.
    let y = if TANH { y } else { (x.low.limit(-power_of_two(-40), power_of_two(-40)) * (1.0 - y)).mul_add(y, y) };
    if x.high.is_infinite() { UNKNOWN } else { y.limit(-almost_one, almost_one) }
}

#[inline(always)]
fn choose(is_first: bool, first: Pair, second: Pair) -> Pair {
    Pair { high: if is_first { first.high } else { second.high }, low: if is_first { first.low } else { second.low } }
}
