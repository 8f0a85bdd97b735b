//! The definition of every operation: the true result, rounded once.

use super::round::{TOO_LARGE, nudged};
use super::{Family, Flags, Float, Format, Function, Op, Real, Rounding, StandIn, Value, functions, op, power, shake};

/// Applies `op` to as many of `operands` as it takes. `random` is used only under `sr`.
pub fn apply(op: Op, operands: [&Value; 3], format: &Format, random: u32) -> (Value, Flags) {
    match format.stand_in {
        Some(StandIn::ShakenDouble) => return in_shaken_doubles(op, operands),
        Some(StandIn::Rational { bits, is_shaken }) => return in_rationals(op, operands, bits, is_shaken),
        None => {}
    }
    let [a, b, c] = operands;
    let result = match op {
        Op::Copy => a.clone(),
        Op::Neg => a.neg(),
        Op::Abs => a.abs(),
        Op::Floor => whole(a, Real::floor),
        Op::Ceil => whole(a, Real::ceil),
        Op::Trunc => whole(a, Real::trunc),
        Op::Round => whole(a, Real::round),
        Op::Sign => Value::Double(op::sign(a.kind())),
        Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => {
            Value::Double(op.holds_for(a.partial_cmp(b)).into())
        }
        Op::Relu => max(a, &Value::ZERO),
        Op::Satlin => min(&max(a, &Value::ZERO), &Value::ONE),
        Op::Min => min(a, b),
        Op::Max => max(a, b),
        Op::Mul => product(a, b),
        Op::Div => nonzero(a, b, Real::div).unwrap_or(Value::Double(a.kind() / b.kind())),
        Op::Add => return sum(a, b, format, random),
        Op::Sub => return sum(a, &b.neg(), format, random),
        Op::Fma => return sum(&product(a, b), c, format, random),
        Op::Mod => return remainder(a, b, format, random),
        Op::Pow => return power::apply(a, b, format, random),
        Op::Atan2 => return functions::angle(a, b, format, random),
        Op::Function(function) => return functions::apply(function, a, format, random),
    };
    format.round(&result, random)
}

/// The unrounded result of `op`, or `None` if it is too large to hold.
pub fn unrounded(op: Op, a: &Value, b: &Value) -> Option<Value> {
    let (value, flags) = apply(op, [a, b, b], &Format::UNROUNDED, 0);
    flags.is_empty().then_some(value)
}

fn in_shaken_doubles(op: Op, operands: [&Value; 3]) -> (Value, Flags) {
    let (nearest, flags) = apply(op, operands, &Format::FP64, 0);
    (Value::Double(shake::double(op, operands.map(Value::approximate), nearest.approximate())), flags - Flags::OVERFLOW)
}

fn in_rationals(op: Op, operands: [&Value; 3], bits: u32, is_shaken: bool) -> (Value, Flags) {
    if let Some(exact) = short_result(op, operands, bits.into()) {
        return (exact, Flags::empty());
    }
    let format = Format::of(Family::Float(Float::mpfr(bits)));
    let (rounded, flags) = apply(op, operands, &format, 0);
    (if is_shaken { format.round(&shake::long(op, operands, &rounded, bits), 0).0 } else { rounded }, flags)
}

/// The true result, if it is a rational that is quick to find: one of up to `most` bits, or no longer than an operand.
fn short_result(op: Op, operands @ [a, b, c]: [&Value; 3], most: i64) -> Option<Value> {
    let exactly = |op, operands| Some(apply(op, operands, &Format::UNROUNDED, 0)).filter(|result| result.1.is_empty());
    let length = |value: &Value| value.real().map_or(0, |real| real.size() - real.exp().abs());
    let last_place = |value: &Value| value.real().filter(|real| !real.is_zero()).map(|real| real.exp());
    let (result, _) = match op {
        Op::Function(Function::Sqrt) => return short_result(Op::Pow, [a, &Value::Double(0.5), c], most),
        Op::Function(Function::Rsqrt) => return short_result(Op::Pow, [a, &Value::Double(-0.5), c], most),
        // Their exact results need not be doubles.
        Op::Function(function @ (Function::Exp2 | Function::Log2)) => {
            functions::exact_case(function, a)?;
            exactly(op, operands)?
        }
        Op::Atan2 => return (a.is_zero() && !b.is_negative() && !b.is_nan()).then(|| a.clone()),
        Op::Function(function) => {
            let is_rational = a.as_double().is_some_and(|a| shake::is_rational_at(function, a));
            return is_rational.then(|| apply(op, operands, &Format::FP64, 0).0);
        }
        Op::Fma => return short_result(Op::Add, [&product(a, b), c, c], most),
        Op::Add | Op::Sub if last_place(a).zip(last_place(b)).is_some_and(|(a, b)| (a - b).abs() > most) => {
            return None;
        }
        Op::Pow if length(a) as f64 * b.approximate().abs() > most as f64 => return None,
        _ => exactly(op, operands)?,
    };
    (length(&result) <= most.max(length(a)).max(length(b))).then_some(result)
}

/// `op` of two finite operands that are not zero. For any others, their kinds decide the result.
fn nonzero(a: &Value, b: &Value, op: fn(&Real, &Real) -> Real) -> Option<Value> {
    let (a, b) = (a.real()?, b.real()?);
    (!a.is_zero() && !b.is_zero()).then(|| op(&a, &b).into())
}

/// A whole number near `a`. A zero has the sign of `a`.
fn whole(a: &Value, near: fn(&Real) -> Real) -> Value {
    match a.real().map(|a| near(&a)) {
        Some(whole) if whole.is_zero() => Value::zero(a.is_negative()),
        Some(whole) => whole.into(),
        None => a.clone(),
    }
}

/// `a - b * floor(a / b)`. A zero has the sign of `b`.
fn remainder(a: &Value, b: &Value, format: &Format, random: u32) -> (Value, Flags) {
    let result = match (a.real(), b.real()) {
        _ if !a.is_finite() || b.is_nan() || b.is_zero() => Value::NAN,
        (Some(x), Some(y)) if a.abs() >= b.abs() => x.remainder(&y).into(),
        _ if a.is_zero() || a.is_negative() == b.is_negative() => a.clone(),
        _ => return sum(a, b, format, random),
    };
    format.round(&if result.is_zero() { Value::zero(b.is_negative()) } else { result }, random)
}

fn product(a: &Value, b: &Value) -> Value {
    nonzero(a, b, Real::mul).unwrap_or(Value::Double(a.kind() * b.kind()))
}

fn min(a: &Value, b: &Value) -> Value {
    max(&a.neg(), &b.neg()).neg()
}

fn max(a: &Value, b: &Value) -> Value {
    if a.is_nan() || a > b || (a == b && b.is_negative()) { a.clone() } else { b.clone() }
}

fn sum(a: &Value, b: &Value, format: &Format, random: u32) -> (Value, Flags) {
    let (Some(x), Some(y)) = (a.real(), b.real()) else {
        return format.round(&Value::Double(a.kind() + b.kind()), random);
    };
    let Some(total) = sum_for(&x, &y, format) else {
        return TOO_LARGE;
    };
    if total.is_zero() {
        let negative =
            if a.is_negative() == b.is_negative() { a.is_negative() } else { format.rounding == Rounding::Down };
        return format.round(&Value::zero(negative), random);
    }
    format.round_real(&total, random)
}

/// `x + y`, or where one term is far too small to be seen, a shorter number that `format` rounds alike.
fn sum_for(x: &Real, y: &Real, format: &Format) -> Option<Real> {
    if x.is_zero() || y.is_zero() {
        return x.add(y);
    }
    let (large, small) = if x.binade() >= y.binade() { (x, y) } else { (y, x) };
    match format.negligible_beside(large) {
        Some(bound) if small.binade() < bound => nudged(large, small.is_negative(), format),
        _ => large.add(small),
    }
}
