//! The reference's correctly rounded functions.
//!
//! Apart from a few exact cases their values are irrational, so MPFR's directed roundings put each
//! strictly between two bounds. Precision rises until the numbers just inside both bounds round
//! alike. Looking just inside is what ends the loop for `tanh(1e300)`, whose upper bound is always 1.

use std::cmp::Ordering;

use rug::float::{Constant, Round};
use rug::ops::{AddAssignRound, MulAssignRound, NegAssign, SubAssignRound};
use rug::{Float, Rational};

use super::round::{TOO_LARGE, nudged};
use super::{Flags, Format, Function, MAX_EXACT_BITS, Overflow, Real, Value};

/// From 2 to this power on, `exp` is taken apart, since it may leave MPFR's exponent range.
const HUGE: i64 = 24;

/// 2 to this power is as far outside every format as any higher one.
pub(super) const FAR: i64 = 1 << 40;

/// `sin`, `cos` and `tan` need as many bits of pi as their argument has above the point, so they stop at this binade.
pub const MAX_ANGLE_BINADE: i64 = 1 << 16;

pub fn apply(function: Function, argument: &Value, format: &Format, random: u32) -> (Value, Flags) {
    if let Some(value) = exact_case(function, argument) {
        return format.round(&value, random);
    }
    if !argument.is_finite() {
        assert_eq!(function, Function::Atan, "any other function has an exact limit");
        return angle(argument, &Value::ONE, format, random);
    }
    let x = argument.real().expect("it is finite");
    if function.is_exponential() && format.overflow == Overflow::Wrap && !x.is_negative() && x.binade() >= HUGE - 1 {
        return TOO_LARGE;
    }
    settle(format, random, |precision| {
        Some([bound(function, &x, precision, Round::Down)?, bound(function, &x, precision, Round::Up)?])
    })
}

/// `atan2(a, b)`, with the special cases of IEEE 754.
pub fn angle(a: &Value, b: &Value, format: &Format, random: u32) -> (Value, Flags) {
    if a.is_nan() || b.is_nan() {
        return format.round(&Value::NAN, random);
    }
    let slope = match (a.real(), b.real()) {
        (None, None) => Real::new(1, 0),
        (Some(_), None) => Real::new(0, 0),
        (Some(rise), _) if rise.is_zero() => Real::new(0, 0),
        (Some(rise), Some(run)) if !run.is_zero() => rise.div(&run).abs(),
        // The bounds of so steep a slope hold pi / 2 as well.
        _ => Real::new(1, FAR),
    };
    if slope.is_zero() && !b.is_negative() {
        return format.round(&Value::zero(a.is_negative()), random);
    }
    let magnitude = |precision, round: Round| {
        if !b.is_negative() {
            return bound(Function::Atan, &slope, precision, round);
        }
        let acute = bound(Function::Atan, &slope, precision, round.reverse())?;
        // Any smaller angle lies between 0 and this one, and may be too far from pi to be subtracted.
        let least = Real::new(1, -i64::from(precision));
        let acute = match round {
            _ if acute >= least => acute,
            Round::Down => least,
            _ => Real::new(0, 0),
        };
        pi(precision, round).add(&acute.neg())
    };
    settle(format, random, |precision| {
        let (low, high) = (magnitude(precision, Round::Down)?, magnitude(precision, Round::Up)?);
        Some(if a.is_negative() { [high.neg(), low.neg()] } else { [low, high] })
    })
}

/// Rounds a number that is strictly between its `bounds` at each precision. Without bounds it is too large.
pub(super) fn settle(format: &Format, random: u32, bounds: impl Fn(u32) -> Option<[Real; 2]>) -> (Value, Flags) {
    let mut precision = format.significand().unwrap_or(0) + 64;
    while i64::from(precision) <= MAX_EXACT_BITS
        && let Some([low, high]) = bounds(precision)
    {
        if let Some(result) = common_rounding(&low, &high, format, random) {
            return result;
        }
        precision *= 2;
    }
    TOO_LARGE
}

/// The result, where it is rational or not finite.
pub(super) fn exact_case(function: Function, argument: &Value) -> Option<Value> {
    let x = argument.kind();
    if x.is_nan() {
        return Some(Value::NAN);
    }
    let result = match function {
        Function::Sqrt if x < 0.0 => Some(f64::NAN),
        Function::Sqrt if x == 0.0 || x.is_infinite() => Some(x),
        Function::Sqrt => return exact_root(argument.real()?.as_ref()),
        Function::Rsqrt if x <= 0.0 || x.is_infinite() => Some(1.0 / x.sqrt()),
        Function::Rsqrt => return exact_root(&Real::new(1, 0).div(argument.real()?.as_ref())),
        Function::Log | Function::Acos if *argument == Value::ONE => Some(0.0),
        Function::Log2 if let Some(power) = argument.real().filter(|real| *real.ratio() == 1) => {
            Some(power.exp() as f64)
        }
        Function::Log | Function::Log2 => (x <= 0.0 || x.is_infinite()).then(|| x.ln()),
        Function::Exp2 if argument.real().is_some_and(|real| real.is_whole()) => {
            return Some(Real::new(1, (argument.approximate() as i64).clamp(-FAR, FAR)).into());
        }
        Function::Exp | Function::Exp2 => (x == 0.0 || x.is_infinite()).then(|| x.exp()),
        Function::Sigmoid => (x == 0.0 || x.is_infinite()).then(|| 0.5 + x.clamp(-0.5, 0.5)),
        Function::Tanh | Function::Erf => (x == 0.0 || x.is_infinite()).then(|| x.clamp(-1.0, 1.0)),
        Function::Softplus => x.is_infinite().then(|| x.max(0.0)),
        Function::Sin | Function::Cos | Function::Tan if x.is_infinite() => Some(f64::NAN),
        Function::Asin | Function::Acos if argument.abs() > Value::ONE => Some(f64::NAN),
        Function::Acos => None,
        Function::Sin | Function::Tan | Function::Atan | Function::Asin => (x == 0.0).then_some(x),
        Function::Cos => (x == 0.0).then_some(1.0),
        Function::Silu if x == f64::NEG_INFINITY => Some(-0.0),
        Function::Expm1 if x == f64::NEG_INFINITY => Some(-1.0),
        Function::Log1p if *argument == Value::Double(-1.0) => Some(f64::NEG_INFINITY),
        Function::Log1p if *argument < Value::Double(-1.0) => Some(f64::NAN),
        Function::Silu | Function::Expm1 | Function::Log1p => (x == 0.0 || x.is_infinite()).then_some(x),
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

/// A lower (`Round::Down`) or upper bound of `function(x)`, or `None` if `x` is too large for it.
pub(super) fn bound(function: Function, x: &Real, precision: u32, round: Round) -> Option<Real> {
    let binade = if x.is_zero() { 0 } else { x.binade() };
    let is_tiny = binade < -i64::from(precision);
    let is_huge = binade >= HUGE;
    // The bound of a number that lies on one side of `near`, by less than a relative 2^-precision.
    let beside = |near: Real, side: Round| {
        if round != side {
            return near;
        }
        let step = if (side == Round::Up) == near.is_negative() { -1 } else { 1 };
        near.mul(&Real::new((Rational::from(1) << precision) + step, -i64::from(precision)))
    };
    let inward = if x.is_negative() { Round::Up } else { Round::Down };
    // The bound that is needed of a positive factor of `x`.
    let of_factor = if x.is_negative() { round.reverse() } else { round };
    // Outside this range the bounded functions no longer change at this precision, and `x` may not fit MPFR.
    let clamped = |round| match binade.clamp(-2 * MAX_EXACT_BITS, HUGE + 2) {
        exp if exp == binade => x.to_float(precision, round),
        exp => Real::new(if x.is_negative() { -1 } else { 1 }, exp).to_float(precision, round),
    };
    let rounded = |mut y: Float, apply: fn(&mut Float, Round) -> Ordering| {
        apply(&mut y, round);
        Real::from_float(&y)
    };
    match function {
        Function::Sqrt => rounded(x.to_float(precision, round), Float::sqrt_round),
        Function::Rsqrt => rounded(x.to_float(precision, round.reverse()), Float::recip_sqrt_round),
        Function::Log => rounded(x.to_float(precision, round), Float::ln_round),
        Function::Log2 => rounded(x.to_float(precision, round), Float::log2_round),
        Function::Log1p if is_tiny => Some(beside(x.clone(), Round::Down)),
        // Rounded first, an argument near -1 could reach it.
        Function::Log1p if binade == -1 => bound(Function::Log, &x.add(&Real::new(1, 0))?, precision, round),
        Function::Log1p => rounded(x.to_float(precision, round), Float::ln_1p_round),
        Function::Exp if is_huge => Some(huge_exp(x, precision, round)),
        Function::Exp => rounded(clamped(round), Float::exp_round),
        Function::Exp2 => {
            let log = Float::with_val_round(precision, Constant::Log2, of_factor).0;
            bound(Function::Exp, &x.mul(&Real::from_float(&log)?), precision, round)
        }
        Function::Expm1 if is_tiny => Some(beside(x.clone(), Round::Up)),
        Function::Expm1 if is_huge && !x.is_negative() => Some(beside(huge_exp(x, precision, round), Round::Down)),
        Function::Expm1 => rounded(clamped(round), Float::exp_m1_round),
        Function::Tanh | Function::Sin | Function::Atan if is_tiny => Some(beside(x.clone(), inward)),
        Function::Tan | Function::Asin if is_tiny => Some(beside(x.clone(), inward.reverse())),
        // The slope at 0 is 2 / sqrt(pi).
        Function::Erf if is_tiny => {
            let slope = bound(Function::Rsqrt, &pi(precision, of_factor.reverse()), precision, of_factor)?;
            Some(beside(x.mul(&slope).mul(&Real::new(2, 0)), inward))
        }
        Function::Erf => rounded(clamped(round), Float::erf_round),
        Function::Atan if binade > i64::from(precision) => {
            let half = Real::new(if x.is_negative() { -1 } else { 1 }, -1);
            Some(beside(half.mul(&pi(precision, of_factor)), inward))
        }
        Function::Atan => rounded(x.to_float(precision, round), Float::atan_round),
        Function::Asin => rounded(x.to_float(precision, round), Float::asin_round),
        Function::Acos => rounded(clamped(round.reverse()), Float::acos_round),
        Function::Tanh => rounded(clamped(round), Float::tanh_round),
        Function::Cos if is_tiny => Some(beside(Real::new(1, 0), Round::Down)),
        Function::Sin | Function::Cos | Function::Tan if binade >= MAX_ANGLE_BINADE => None,
        Function::Tan => tangent(x, precision, round),
        Function::Sin | Function::Cos => wave(function == Function::Sin, x, precision, round),
        // Both are below exp(x) by a relative exp(x) at most, which is less than 2^-precision.
        Function::Sigmoid | Function::Softplus if is_huge && x.is_negative() => {
            Some(beside(huge_exp(x, precision, round), Round::Down))
        }
        Function::Sigmoid => rounded(clamped(round), sigmoid),
        Function::Softplus if is_huge => Some(beside(x.clone(), Round::Up)),
        Function::Softplus => rounded(clamped(round), softplus),
        Function::Silu if is_huge && !x.is_negative() => Some(beside(x.clone(), Round::Down)),
        // Both factors must come from the argument at which `huge_exp` stops.
        Function::Silu if binade > 32 => bound(function, &Real::new(-1, 32), precision, round),
        // The first factor is exact, so it does not matter that the product is not monotonic.
        Function::Silu => Some(x.mul(&bound(Function::Sigmoid, x, precision, of_factor)?)),
    }
}

fn pi(precision: u32, round: Round) -> Real {
    Real::from_float(&Float::with_val_round(precision, Constant::Pi, round).0).expect("pi is finite")
}

fn sigmoid(y: &mut Float, round: Round) -> Ordering {
    y.neg_assign();
    y.exp_round(round.reverse());
    y.add_assign_round(1, round.reverse());
    y.recip_round(round)
}

/// As `max(y, 0) + log(1 + exp(-|y|))`.
fn softplus(y: &mut Float, round: Round) -> Ordering {
    let linear = y.clone().max(&Float::new(2));
    y.abs_mut();
    y.neg_assign();
    y.exp_round(round);
    y.ln_1p_round(round);
    y.add_assign_round(linear, round)
}

/// A bound of `sin(x)` or `cos(x)`. Neither is monotonic, but neither moves further than its argument does.
fn wave(is_sine: bool, x: &Real, precision: u32, round: Round) -> Option<Real> {
    let bits = i64::from(precision) + x.binade().max(0);
    let angle = x.to_float(bits as u32, Round::Nearest);
    let near = if is_sine {
        Float::with_val_round(precision, angle.sin_ref(), round)
    } else {
        Float::with_val_round(precision, angle.cos_ref(), round)
    };
    let slack = Real::new(if round == Round::Down { -1 } else { 1 }, x.binade() - bits);
    Some(Real::from_float(&near.0)?.add(&slack)?.clamp(Real::new(-1, 0), Real::new(1, 0)))
}

/// A bound of `tan(x)`. It rises between its poles, so the ends of a short interval are in order unless it holds one.
fn tangent(x: &Real, precision: u32, round: Round) -> Option<Real> {
    let mut bits = precision + x.binade().max(0) as u32;
    while i64::from(bits) <= MAX_EXACT_BITS {
        let [low, high] = [Round::Down, Round::Up]
            .map(|side| Float::with_val_round(precision, x.to_float(bits, side).tan_ref(), side).0);
        if low < high {
            return Real::from_float(if round == Round::Down { &low } else { &high });
        }
        bits *= 2;
    }
    None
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
