//! Moves an inexact result by far more than its rounding error.
//!
//! A run that is shaken so lies further from the true values than a plain one does, and in another direction. The gap
//! between the two is thus a generous estimate of the plain run's error. An exact result is left alone, so that whole
//! numbers still count, tie and repeat. A move depends on the operands alone, so equal expressions stay equal.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::op::{Function, Op, remainder_terms};
use super::real::Real;
use super::value::Value;

/// A shaken double is in the middle of a cell of this many last places.
const CELL: u64 = 1 << 8;
/// Outside these magnitudes a double may have underflowed or overflowed.
const TINY: f64 = f64::from_bits((1023 - 900) << 52);
const HUGE: f64 = f64::from_bits((1023 + 1020) << 52);
/// A longer number is moved by about 2 to this power of its last places.
const LONG_MOVE: i64 = 32;

/// `nearest` is the result of `op` in fp64.
#[inline(always)]
pub fn double(op: Op, [a, b, c]: [f64; 3], nearest: f64) -> f64 {
    let is_settled = !(a.is_finite() & b.is_finite() & c.is_finite()) | nearest.is_nan();
    // Coarser cells settle into fixed points as any format does. But they show nothing of a term that has been swallowed
    // whole, as in `1 + 1e-17`, or of a function that has gone flat. Those move by a number of cells that the operands draw.
    let is_blind =
        (nearest.abs() == a.abs()) | (nearest.abs() == b.abs()) | nearest.to_bits().is_multiple_of(16 * CELL);
    let cells = if is_blind { draw(a.to_bits() ^ b.to_bits().rotate_left(29)) } else { 0 };
    if is_settled | is_exact(op, [a, b, c], nearest) { nearest } else { moved(nearest, cells) }
}

/// For a literal, weight or sample that is no double.
pub fn constant(value: &Value, nearest: f64) -> f64 {
    moved(nearest, draw(hash(value)))
}

/// `rounded` is an inexact result in `bits` bits. What comes back is yet to be rounded to as many.
pub fn long(rounded: &Value, operands: [&Value; 3], bits: u32) -> Value {
    let Some(real) = rounded.real() else { return rounded.clone() };
    let code = FxBuildHasher.hash_one(operands.map(hash));
    let size = (code >> 48) as i32 | 1 << 16;
    let share = Real::new(if code >> 47 & 1 == 0 { size } else { -size }, LONG_MOVE - 16 - i64::from(bits));
    real.add(&real.mul(&share)).expect("the terms are no further apart than a format is wide").into()
}

/// Whether a function has a rational value here. Roots have more such places.
#[inline(always)]
pub fn is_rational_at(function: Function, a: f64) -> bool {
    match function {
        Function::Log => a == 1.0,
        Function::Softplus => false,
        Function::Sqrt | Function::Rsqrt | Function::Exp | Function::Expm1 | Function::Log1p => a == 0.0,
        Function::Sigmoid | Function::Tanh | Function::Silu | Function::Sin | Function::Cos => a == 0.0,
    }
}

/// For finite operands. It may say no of a result that is exact, which costs only time.
#[inline(always)]
fn is_exact(op: Op, [a, b, c]: [f64; 3], nearest: f64) -> bool {
    let is_sum = |a: f64, b: f64| (nearest - a == b) & (nearest - b == a);
    let is_product = |a: f64, b: f64, product: f64| {
        (a == 0.0) | (b == 0.0) | ((product.abs() >= TINY) & (a.mul_add(b, -product) == 0.0))
    };
    let is_short = |x: f64| x.to_bits().is_multiple_of(1 << 27) & (TINY..HUGE).contains(&x.abs());
    match op {
        Op::Add => is_sum(a, b),
        Op::Sub => is_sum(a, -b),
        Op::Mul => is_product(a, b, nearest),
        Op::Div => (a == 0.0) | ((nearest != 0.0) & is_product(nearest, b, a)),
        Op::Fma => is_product(a, b, a * b) & is_sum(a * b, c),
        Op::Mod => {
            let [first, second] = remainder_terms(a, b);
            is_sum(first, second)
        }
        Op::Pow => (a == 0.0) | (b == 0.0) | (b == 1.0) | (is_short(a) & is_short(nearest) & (b.fract() == 0.0)),
        Op::Function(Function::Sqrt) => is_product(nearest, nearest, a),
        Op::Function(Function::Rsqrt) => is_short(nearest) && is_product(nearest * nearest, a, 1.0),
        Op::Function(function) => is_rational_at(function, a),
        Op::Copy | Op::Neg | Op::Abs | Op::Sign | Op::Relu | Op::Satlin | Op::Min | Op::Max => true,
        Op::Floor | Op::Ceil | Op::Trunc | Op::Round => true,
        Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => true,
    }
}

/// To the middle of its cell, unless it is there already, and then so many cells outward.
#[inline(always)]
fn moved(nearest: f64, cells: u64) -> f64 {
    let bits = nearest.abs().to_bits().clamp(TINY.to_bits(), HUGE.to_bits());
    let place = if bits % CELL == CELL / 2 { 3 * CELL / 4 } else { CELL / 2 };
    f64::from_bits((bits / CELL + cells) * CELL + place).copysign(nearest)
}

/// From 1 to 16. It uses only shifts, which every instruction set has for whole vectors.
#[inline(always)]
fn draw(bits: u64) -> u64 {
    let folded = bits ^ bits >> 32;
    let folded = folded ^ folded >> 16;
    let folded = folded ^ folded >> 8;
    1 + (folded ^ folded >> 4) % 16
}

fn hash(value: &Value) -> u64 {
    match value {
        Value::Double(double) => double.to_bits(),
        Value::Long(real) => FxBuildHasher.hash_one(real),
    }
}
