//! Operations on each element.

use super::carrier::{add, mul};
use super::method::Method;
use super::rounder::{Round, Rounder, Single, with_rounder};
use super::{Carrier, Isa, LANES};
use crate::number::Op;

/// The larger, with -0 below +0 and NaN passed on.
#[inline(always)]
fn max<T: Carrier>(a: T, b: T) -> T {
    if a.is_nan() | (a > b) | ((a == b) & b.is_minus()) { a } else { b }
}

#[inline(always)]
fn truth<T: Carrier>(holds: bool) -> T {
    if holds { T::narrow(1.0) } else { T::ZERO }
}

/// `result[i] = op(a[i], b[i])`, rounded. An operand shorter than the result is a scalar in each lane.
pub fn map<T: Carrier>(isa: Isa, op: Op, method: &Method<T>, operands: [&[T]; 2], result: &mut [T]) {
    if method.is_half
        && T::as_singles(operands, result).is_some_and(|(operands, result)| isa.in_half(op, operands, result))
    {
        return;
    }
    let cancel_sign = Some(with_rounder!(method.rounder, round => round.cancel_sign()).unwrap_or(T::narrow(1.0)));
    let plain_zero = cancel_sign == Some(T::narrow(1.0));
    macro_rules! each {
        (|$a:pat_param, $b:pat_param| $value:expr) => {{
            let result = &mut *result;
            isa.run(
                #[inline(always)]
                move || {
                    zip(
                        operands,
                        result,
                        #[inline(always)]
                        move |$a: T, $b: T| $value,
                    )
                },
            )
        }};
    }
    // Rounding to fp32 costs less than a second pass would.
    match (op, method.odd, method.rounder) {
        (Op::Add, false, Rounder::Single(_)) => return each!(|a, b| Single.round(a + b)),
        (Op::Mul, false, Rounder::Single(_)) => return each!(|a, b| Single.round(a * b)),
        _ => {}
    }
    match (op, method.odd) {
        (Op::Add, false) if plain_zero => each!(|a, b| a + b),
        (Op::Add, false) => each!(|a, b| add::<T, false>(a, b, cancel_sign)),
        (Op::Add, true) => each!(|a, b| add::<T, true>(a, b, cancel_sign)),
        (Op::Sub, false) => each!(|a, b| add::<T, false>(a, -b, cancel_sign)),
        (Op::Sub, true) => each!(|a, b| add::<T, true>(a, -b, cancel_sign)),
        (Op::Mul, false) => each!(|a, b| mul::<T, false>(a, b)),
        (Op::Mul, true) => each!(|a, b| mul::<T, true>(a, b)),
        (Op::Div, _) => each!(|a, b| a / b),
        (Op::Min, _) => each!(|a, b| -max(-a, -b)),
        (Op::Max, _) => each!(|a, b| max(a, b)),
        (Op::Copy, _) => each!(|a, _| a),
        (Op::Neg, _) => each!(|a, _| -a),
        (Op::Abs, _) => each!(|a, _| a.abs()),
        (Op::Floor, _) => each!(|a, _| a.floor()),
        (Op::Relu, _) => each!(|a, _| max(a, T::ZERO)),
        (Op::Satlin, _) => each!(|a, _| max(a, T::ZERO).limit(T::ZERO, T::narrow(1.0))),
        (Op::Ceil, _) => each!(|a, _| -(-a).floor()),
        (Op::Trunc, _) => each!(|a, _| a.trunc()),
        (Op::Round, _) => each!(|a, _| T::narrow(a.widen().round_ties_even())),
        (Op::Sign, _) => each!(|a, _| if a.is_nan() { a } else { truth::<T>(a > T::ZERO) - truth(a < T::ZERO) }),
        (Op::Less, _) => each!(|a, b| truth(a < b)),
        (Op::LessEqual, _) => each!(|a, b| truth(a <= b)),
        (Op::Greater, _) => each!(|a, b| truth(a > b)),
        (Op::GreaterEqual, _) => each!(|a, b| truth(a >= b)),
        (Op::Equal, _) => each!(|a, b| truth(a == b)),
        (Op::NotEqual, _) => each!(|a, b| truth(a != b)),
        (Op::Fma | Op::Mod | Op::Pow | Op::Function(_), _) => unreachable!("{op:?} has no method"),
    }
    round(isa, method.rounder, result);
}

fn round<T: Carrier>(isa: Isa, rounder: Rounder<T>, numbers: &mut [T]) {
    if !matches!(rounder, Rounder::Keep(_)) {
        with_rounder!(rounder, round => isa.run(#[inline(always)] move || numbers.iter_mut().for_each(|x| *x = round.round(*x))));
    }
}

#[inline(always)]
fn zip<T: Carrier>([a, b]: [&[T]; 2], result: &mut [T], op: impl Fn(T, T) -> T) {
    let len = result.len();
    if a.len() == len && b.len() == len {
        return result.iter_mut().zip(a).zip(b).for_each(|((result, a), b)| *result = op(*a, *b));
    }
    match (a, b) {
        (&[a], b) if b.len() == len => return result.iter_mut().zip(b).for_each(|(result, b)| *result = op(a, *b)),
        (a, &[b]) if a.len() == len => return result.iter_mut().zip(a).for_each(|(result, a)| *result = op(*a, b)),
        _ => {}
    }
    let mut repeated = [[T::ZERO; LANES]; 2];
    for (operand, lanes) in [a, b].into_iter().zip(&mut repeated).filter(|operand| operand.0.len() < len) {
        if let [scalar] = operand { lanes.fill(*scalar) } else { lanes.copy_from_slice(operand) }
    }
    for (block, result) in result.chunks_mut(LANES).enumerate() {
        let a = if a.len() < len { &repeated[0] } else { &a[block * LANES..] };
        let b = if b.len() < len { &repeated[1] } else { &b[block * LANES..] };
        for ((result, a), b) in result.iter_mut().zip(a).zip(b) {
            *result = op(*a, *b);
        }
    }
}

/// Copies `new` over `old`, and tells whether any bit changed.
pub fn store<T: Carrier>(isa: Isa, old: &mut [T], new: &[T]) -> bool {
    let mut changed = false;
    isa.run(
        #[inline(always)]
        || {
            changed = old
                .iter_mut()
                .zip(new)
                .fold(false, |changed, (old, new)| changed | !std::mem::replace(old, *new).identical(new))
        },
    );
    changed
}
