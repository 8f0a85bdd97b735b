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
/// The cell of a longer number has 2 to this power of its last places.
const LONG_CELL: u32 = 24;

/// `nearest` is the result of `op` in fp64.
#[inline(always)]
pub fn double(op: Op, [a, b, c]: [f64; 3], nearest: f64) -> f64 {
    let is_special = !(a.is_finite() & b.is_finite() & c.is_finite()) | nearest.is_nan();
    // Coarser cells settle into fixed points as any format does. But they show nothing of a term that has been swallowed
    // whole, as in `1 + 1e-17`, or of a function that has gone flat. Those move by a distance that the operation draws.
    let is_blind =
        (nearest.abs() == a.abs()) | (nearest.abs() == b.abs()) | nearest.to_bits().is_multiple_of(16 * CELL);
    let further = mask(is_blind) & draw(a.to_bits() ^ b.to_bits().rotate_left(29) ^ FxBuildHasher.hash_one(op));
    let stays = mask(is_special | is_exact(op, [a, b, c], nearest));
    f64::from_bits(stays & nearest.to_bits() | !stays & moved(nearest, further).to_bits())
}

/// All ones or all zeros. With an `if`, the kernels are not compiled to vectors.
#[inline(always)]
fn mask(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

/// For a literal, weight or sample that is no double.
pub fn constant(value: &Value, nearest: f64) -> f64 {
    moved(nearest, draw(hash(value)))
}

/// `rounded` is an inexact result in `bits` bits. As a double does, it goes to a place in its cell, or if it is blind, in
/// one that the operands draw. That place is odd, so that what is made of it is inexact too, and can settle.
pub fn long(op: Op, operands: [&Value; 3], rounded: &Value, bits: u32) -> Value {
    let Some(real) = rounded.real().filter(|real| !real.is_zero()) else { return rounded.clone() };
    let unit = real.binade() + 1 - i64::from(bits);
    let is_blind =
        real.exp() >= unit + i64::from(LONG_CELL) || operands.iter().any(|operand| operand.abs() == rounded.abs());
    let cells = if is_blind { 1 + (FxBuildHasher.hash_one((op, operands.map(hash))) >> 40) } else { 0 };
    let cell = (real.abs().in_units(unit).into_numer_denom().0 >> LONG_CELL) + cells;
    let moved = Real::new((cell << LONG_CELL) + (1u32 << (LONG_CELL - 1) | 1), unit);
    if real.is_negative() { moved.neg() } else { moved }.into()
}

/// Whether a function has a value here that a double holds exactly. Roots have more such places.
#[inline(always)]
pub fn is_rational_at(function: Function, a: f64) -> bool {
    match function {
        Function::Log | Function::Acos => a == 1.0,
        Function::Log2 => a.is_normal() && a > 0.0 && a.to_bits() << 12 == 0,
        Function::Exp2 => a.fract() == 0.0 && (-1074.0..1024.0).contains(&a),
        Function::Erf | Function::Tan | Function::Atan | Function::Asin => a == 0.0,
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
        Op::Atan2 => (a == 0.0) & b.is_sign_positive(),
        Op::Function(Function::Sqrt) => is_product(nearest, nearest, a),
        Op::Function(Function::Rsqrt) => is_short(nearest) && is_product(nearest * nearest, a, 1.0),
        Op::Function(function) => is_rational_at(function, a),
        Op::Copy | Op::Neg | Op::Abs | Op::Sign | Op::Relu | Op::Satlin | Op::Min | Op::Max => true,
        Op::Floor | Op::Ceil | Op::Trunc | Op::Round => true,
        Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => true,
    }
}

/// To the middle of its cell, unless it is there already, and then `further` last places outward.
#[inline(always)]
fn moved(nearest: f64, further: u64) -> f64 {
    let size = if nearest.abs() > TINY { nearest.abs() } else { TINY };
    let bits = if size < HUGE { size } else { HUGE }.to_bits();
    let place = CELL / 2 + (mask(bits % CELL == CELL / 2) & (CELL / 4));
    f64::from_bits(bits / CELL * CELL + place + further).copysign(nearest)
}

/// One of 2^14 distances, each of a cell or more. It uses only shifts, which every instruction set has for whole vectors.
#[inline(always)]
fn draw(bits: u64) -> u64 {
    let folded = bits ^ bits >> 32;
    let folded = folded ^ folded >> 16;
    CELL + (folded ^ (folded >> 14) & 3) % (1 << 14)
}

fn hash(value: &Value) -> u64 {
    match value {
        Value::Double(double) => double.to_bits(),
        Value::Long(real) => FxBuildHasher.hash_one(real),
    }
}
