//! The reference's correctly rounded functions.
//!
//! Apart from a few exact cases their values are irrational, so MPFR's directed roundings put each
//! strictly between two bounds. Precision rises until the numbers just inside both bounds round
//! alike. Looking just inside is what ends the loop for `tanh(1e300)`, whose upper bound is always 1.

use rug::float::{Constant, Round};
use rug::ops::{AddAssignRound, MulAssignRound, SubAssignRound};
use rug::{Float, Rational};

use super::round::{TOO_LARGE, nudged};
use super::{Flags, Format, Function, MAX_EXACT_BITS, Overflow, Real, Value};

/// From 2 to this power on, `exp` is taken apart, since it may leave MPFR's exponent range.
const HUGE: i64 = 24;

pub fn apply(function: Function, argument: &Value, format: &Format, random: u32) -> (Value, Flags) {
    if let Some(value) = exact_case(function, argument) {
        return format.round(&value, random);
    }
    let x = argument.real().expect("an argument that is not finite is an exact case");
    if function == Function::Exp && format.overflow == Overflow::Wrap && !x.is_negative() && x.binade() >= HUGE - 1 {
        return TOO_LARGE;
    }
    let mut precision = format.significand().unwrap_or(0) + 64;
    while i64::from(precision) <= MAX_EXACT_BITS {
        let [low, high] = [Round::Down, Round::Up].map(|round| bound(function, &x, precision, round));
        if let Some(result) = common_rounding(&low, &high, format, random) {
            return result;
        }
        precision *= 2;
    }
    TOO_LARGE
}

/// The result, where it is rational or not finite.
fn exact_case(function: Function, argument: &Value) -> Option<Value> {
    let x = argument.kind();
    if x.is_nan() {
        return Some(Value::NAN);
    }
    let result = match function {
        Function::Sqrt if x < 0.0 => Some(f64::NAN),
        Function::Sqrt if x == 0.0 || x.is_infinite() => Some(x),
        Function::Sqrt => return exact_root(argument.real()?.as_ref()),
        Function::Log if *argument == Value::ONE => Some(0.0),
        Function::Log => (x <= 0.0 || x.is_infinite()).then(|| x.ln()),
        Function::Exp => (x == 0.0 || x.is_infinite()).then(|| x.exp()),
        Function::Sigmoid => (x == 0.0 || x.is_infinite()).then(|| 0.5 + x.clamp(-0.5, 0.5)),
        Function::Tanh => (x == 0.0 || x.is_infinite()).then(|| x.clamp(-1.0, 1.0)),
        Function::Softplus => x.is_infinite().then(|| x.max(0.0)),
    };
    result.map(Value::Double)
}

fn exact_root(x: &Real) -> Option<Value> {
    let (above, below) = (x.ratio().numer(), x.ratio().denom());
    (x.exp() % 2 == 0 && above.is_perfect_square() && below.is_perfect_square())
        .then(|| Real::new(Rational::from((above.clone().sqrt(), below.clone().sqrt())), x.exp() / 2).into())
}

/// What every number strictly between `low` and `high` rounds to, if they agree.
fn common_rounding(low: &Real, high: &Real, format: &Format, random: u32) -> Option<(Value, Flags)> {
    if low.is_zero() || high.is_zero() {
        return None;
    }
    // Two far-apart numbers can wrap to the same value.
    if format.overflow == Overflow::Wrap && high.add(&low.neg())?.binade() >= format.unit(0)? {
        return None;
    }
    let below = format.round_real(&nudged(low, false, format)?, random);
    let above = format.round_real(&nudged(high, true, format)?, random);
    (below.0.identical(&above.0) && below.1 == above.1).then_some(below)
}

/// A lower (`Round::Down`) or upper bound of `function(x)`. Every function here is increasing.
fn bound(function: Function, x: &Real, precision: u32, round: Round) -> Real {
    let binade = if x.is_zero() { 0 } else { x.binade() };
    let inward = if x.is_negative() { Round::Up } else { Round::Down };
    // `near`, or a little less in magnitude.
    let just_inside = |near: Real, inward: Round| {
        if round == inward {
            near.mul(&Real::new((Rational::from(1) << precision) - 1, -i64::from(precision)))
        } else {
            near
        }
    };
    match function {
        Function::Exp if binade >= HUGE => return huge_exp(x, precision, round),
        // Both are below exp(x) by a relative exp(x) at most, which is less than 2^-precision.
        Function::Sigmoid | Function::Softplus if binade >= HUGE && x.is_negative() => {
            return just_inside(huge_exp(x, precision, round), Round::Down);
        }
        Function::Tanh if binade < -i64::from(precision) => return just_inside(x.clone(), inward),
        // The bound of softplus(x) is just above x, and so may be above MPFR's range.
        Function::Softplus if binade >= HUGE && round == Round::Up => {
            return x.mul(&Real::new((Rational::from(1) << precision) + 1, -i64::from(precision)));
        }
        Function::Softplus if binade >= HUGE => return x.clone(),
        Function::Sqrt | Function::Exp | Function::Log | Function::Sigmoid | Function::Tanh | Function::Softplus => {}
    }
    // Outside this range the bounded functions no longer change at this precision, and `x` may not fit MPFR.
    let clamped = match function {
        Function::Sqrt | Function::Log => None,
        Function::Exp | Function::Sigmoid | Function::Tanh | Function::Softplus => {
            Some(binade.clamp(-2 * MAX_EXACT_BITS, HUGE + 2)).filter(|&clamped| clamped != binade)
        }
    };
    let x = clamped.map_or_else(|| x.clone(), |exp| Real::new(if x.is_negative() { -1 } else { 1 }, exp));
    let mut y = x.to_float(precision, round);
    match function {
        Function::Sqrt => y.sqrt_round(round),
        Function::Exp => y.exp_round(round),
        Function::Log => y.ln_round(round),
        Function::Tanh => y.tanh_round(round),
        Function::Sigmoid => {
            y = -y;
            y.exp_round(round.reverse());
            y.add_assign_round(1, round.reverse());
            y.recip_round(round)
        }
        Function::Softplus => {
            // softplus(x) = max(x, 0) + log(1 + exp(-|x|))
            let linear = y.clone().max(&Float::new(2));
            y = -y.abs();
            y.exp_round(round);
            y.ln_1p_round(round);
            y.add_assign_round(linear, round)
        }
    };
    Real::from_float(&y).expect("the bound of a function of a clamped argument is finite")
}

/// A bound of `exp(x)` as `exp(x - k log 2) * 2^k`.
fn huge_exp(x: &Real, precision: u32, round: Round) -> Real {
    // Beyond 2^32 the result is far outside every format, so its exact size cannot matter.
    let x = if x.binade() > 32 { Real::new(if x.is_negative() { -1 } else { 1 }, 32) } else { x.clone() };
    let mut y = x.to_float(precision + 40, round);
    let k = (y.to_f64() / std::f64::consts::LN_2) as i64;
    let mut shift =
        Float::with_val_round(precision + 40, Constant::Log2, if k < 0 { round } else { round.reverse() }).0;
    shift.mul_assign_round(k, round.reverse());
    y.sub_assign_round(shift, round);
    y.exp_round(round);
    Real::from_float(&y).expect("the exponential of a small number is finite").mul(&Real::new(1, k))
}
