//! The reference's `a ** b`.
//!
//! A result that is rational and short is computed exactly. Any other is not a point at which rounding changes, so
//! bounds of `exp(b * log(a))` settle it.

use rug::float::Round;
use rug::ops::Pow;
use rug::{Integer, Rational};

use super::functions::{FAR, bound, settle};
use super::round::TOO_LARGE;
use super::{Flags, Format, Function, MAX_EXACT_BITS, Overflow, Real, Value};

/// The most bits that a result may have above its last place, in a format that wraps and so needs them all.
const MOST_WRAPPED_BITS: i64 = 1 << 16;

pub fn apply(a: &Value, b: &Value, format: &Format, random: u32) -> (Value, Flags) {
    let is_odd = b.real().is_some_and(|b| b.is_whole() && !b.is_zero() && b.exp() == 0);
    let negative = a.is_negative() && is_odd;
    if let Some(magnitude) = special_case(a, b) {
        return format.round(&Value::Double(if negative { -magnitude } else { magnitude }), random);
    }
    let (Some(base), Some(exponent)) = (a.real(), b.real()) else {
        unreachable!("an operand that is not finite is a special case");
    };
    let base = base.abs();
    let signed = |magnitude: Real| if negative { magnitude.neg() } else { magnitude };
    let wraps = format.overflow == Overflow::Wrap;

    // Rounding changes only at numbers with fewer bits than this.
    let most_bits = match format.significand() {
        Some(bits) => i64::from(bits) + 64 + if wraps { MOST_WRAPPED_BITS } else { 0 },
        None => MAX_EXACT_BITS,
    };
    let root = rational_root(&base, &exponent);
    if let Some(exact) = root.as_ref().and_then(|root| whole_power(root, &exponent, most_bits)) {
        return format.round_real(&signed(exact), random);
    }
    let Some(unit) = format.unit(0) else {
        return if root.is_some() { TOO_LARGE } else { (Value::NAN, Flags::INVALID) };
    };
    settle(format, random, |precision| {
        let [low, high] = [Round::Down, Round::Up].map(|round| power_bound(&base, &exponent, precision, round));
        let (low, high) = (low?, high?);
        if wraps && low.binade() - unit > MOST_WRAPPED_BITS {
            return None;
        }
        Some(if negative { [high.neg(), low.neg()] } else { [low, high] })
    })
}

/// The magnitude of the result, where IEEE 754 lists it for `pow`.
fn special_case(a: &Value, b: &Value) -> Option<f64> {
    let infinite_if = |grows: bool| Some(if grows { f64::INFINITY } else { 0.0 });
    let is_fractional = b.real().is_some_and(|b| !b.is_whole());
    if b.is_zero() || *a == Value::ONE {
        Some(1.0)
    } else if a.is_nan() || b.is_nan() {
        Some(f64::NAN)
    } else if a.is_zero() || !a.is_finite() {
        infinite_if(a.is_zero() == b.is_negative())
    } else if a.is_negative() && is_fractional {
        Some(f64::NAN)
    } else if a.abs() == Value::ONE {
        Some(1.0)
    } else if !b.is_finite() {
        infinite_if((a.abs() < Value::ONE) == b.is_negative())
    } else {
        None
    }
}

/// The root of `base` by the denominator of `exponent`, if it is rational. The base is positive, and not 1.
fn rational_root(base: &Real, exponent: &Real) -> Option<Real> {
    // No base that fits in memory has a root of so high a degree.
    let twos = u32::try_from(-exponent.exp().min(0)).ok().filter(|&twos| twos < 62)?;
    let degree = Integer::from(exponent.ratio().denom() << twos).to_i64()?;
    let root = |whole: &Integer| {
        if *whole == 1 || degree == 1 {
            return Some(whole.clone());
        }
        let degree = u32::try_from(degree).ok().filter(|&degree| degree < whole.significant_bits())?;
        let (root, rest) = whole.clone().root_rem(Integer::new(), degree);
        rest.is_zero().then_some(root)
    };
    if base.exp() % degree != 0 {
        return None;
    }
    Some(Real::new((root(base.ratio().numer())?, root(base.ratio().denom())?), base.exp() / degree))
}

/// `root` to the power of the numerator of `exponent`, unless that surely takes more than `most_bits`.
fn whole_power(root: &Real, exponent: &Real, most_bits: i64) -> Option<Real> {
    let numerator = Integer::from(exponent.ratio().numer() << exponent.exp().clamp(0, 64) as u32);
    let times = numerator.to_i64().unwrap_or(if exponent.is_negative() { -FAR } else { FAR }).clamp(-FAR, FAR);
    let exp = root.exp().saturating_mul(times).clamp(-FAR, FAR);
    if *root.ratio() == 1 {
        return Some(Real::new(1, exp));
    }
    let bits = root.ratio().numer().significant_bits() + root.ratio().denom().significant_bits() - 2;
    (times.abs().saturating_mul(bits.into()) <= most_bits)
        .then(|| Real::new(Rational::from(root.ratio().pow(times as i32)), exp))
}

/// A lower (`Round::Down`) or upper bound of the power of a positive base.
fn power_bound(base: &Real, exponent: &Real, precision: u32, round: Round) -> Option<Real> {
    let toward = if exponent.is_negative() { round.reverse() } else { round };
    // Near 1, only the distance from 1 has enough bits for the logarithm.
    let log = if matches!(base.binade(), -1 | 0) {
        bound(Function::Log1p, &base.add(&Real::new(-1, 0))?, precision, toward)
    } else {
        bound(Function::Log, base, precision, toward)
    };
    bound(Function::Exp, &log?.mul(exponent), precision, round)
}
