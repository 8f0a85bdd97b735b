//! Operations on each element.

use std::ops::Range;

use super::carrier::{Carrier, add, mul};
use super::method::Method;
use super::rounder::{Keep, Round, Rounder, with_rounder};
use super::simd::{Isa, one_turn_at_a_time};
use crate::number::{Function, Op, shake};

/// An operand, as the rows of a result meet it.
#[derive(Clone, Copy)]
pub struct Spread<'a, T> {
    pub numbers: &'a [T],
    /// From its numbers for one row to those for the next.
    pub per_row: usize,
    /// Whether one number serves a whole row.
    pub is_repeated: bool,
}

impl<'a, T> Spread<'a, T> {
    /// For a result of one row.
    pub fn whole(numbers: &'a [T]) -> Self {
        Self { numbers, per_row: 0, is_repeated: false }
    }
}

/// Takes two operands and the length of a row, and fills a result. All its choices have been made.
pub type Map<T> = Box<dyn Fn(&[Spread<'_, T>; 2], usize, &mut [T]) + Send + Sync>;

macro_rules! each {
    ($isa:ident, $T:ty, |$a:pat_param, $b:pat_param| $value:expr) => {
        boxed(
            $isa,
            #[inline(always)]
            move |$a: $T, $b: $T| $value,
        )
    };
}

fn boxed<T: Carrier>(isa: Isa, op: impl Fn(T, T) -> T + Copy + Send + Sync + 'static) -> Map<T> {
    Box::new(move |operands, columns, result| {
        let op = &op;
        isa.run(
            #[inline(always)]
            move || rows(operands, columns, result, *op),
        );
    })
}

/// `result[i] = op(a[i], b[i])`, rounded.
pub fn map<T: Carrier>(isa: Isa, op: Op, method: &Method<T>) -> Map<T> {
    let map = in_one_pass(isa, op, method).unwrap_or_else(|| in_two_passes(isa, op, method));
    if !method.is_half {
        return map;
    }
    Box::new(move |operands @ [a, b], columns, result| {
        let is_one_row = columns == result.len() && !a.is_repeated && !b.is_repeated;
        let singles = T::as_singles([a.numbers, b.numbers], result).filter(|_| is_one_row);
        if !singles.is_some_and(|(operands, result)| isa.in_half(op, operands, result)) {
            map(operands, columns, result);
        }
    })
}

/// The same in [shaken](shake) doubles.
pub fn shaken<T: Carrier>(isa: Isa, op: Op) -> Option<Map<T>> {
    Some(match op {
        Op::Add => each!(isa, T, |a, b| shaken_result(Op::Add, a, b, a + b)),
        Op::Sub => each!(isa, T, |a, b| shaken_result(Op::Sub, a, b, a - b)),
        Op::Mul => each!(isa, T, |a, b| shaken_result(Op::Mul, a, b, a * b)),
        Op::Div => each!(isa, T, |a, b| shaken_result(Op::Div, a, b, a / b)),
        Op::Function(Function::Sqrt) => {
            each!(isa, T, |a, b| shaken_result(Op::Function(Function::Sqrt), a, b, a.sqrt()))
        }
        _ => return None,
    })
}

/// Shakes the results of `sigmoid` or `tanh`.
pub fn shake_squashes<T: Carrier>(isa: Isa, op: Op, operands: &[T], results: &mut [T]) {
    #[inline(always)]
    fn each<T: Carrier>(function: Function, operands: &[T], results: &mut [T]) {
        for (y, x) in results.iter_mut().zip(operands) {
            *y = shaken_result(Op::Function(function), *x, *x, *y);
        }
    }
    isa.run(
        #[inline(always)]
        || match op {
            Op::Function(Function::Tanh) => each(Function::Tanh, operands, results),
            _ => each(Function::Sigmoid, operands, results),
        },
    );
}

#[inline(always)]
pub fn shaken_result<T: Carrier>(op: Op, a: T, b: T, nearest: T) -> T {
    T::narrow(shake::double(op, [a.widen(), b.widen(), b.widen()], nearest.widen()))
}

/// For the commonest operations, where the rounder is short.
fn in_one_pass<T: Carrier>(isa: Isa, op: Op, method: &Method<T>) -> Option<Map<T>> {
    fn with<T: Carrier>(isa: Isa, op: Op, round: impl Round<T>) -> Option<Map<T>> {
        Some(match op {
            Op::Add => each!(isa, T, |a, b| round.round(a + b)),
            Op::Sub => each!(isa, T, |a, b| round.round(a - b)),
            Op::Mul => each!(isa, T, |a, b| round.round(a * b)),
            Op::Copy => each!(isa, T, |a, _| round.round(a)),
            _ => return None,
        })
    }
    match method.rounder {
        Rounder::Fixed(round) if op == Op::Mul => Some(each!(isa, T, |a, b| round.product::<true>(a, b))),
        _ if method.odd => None,
        Rounder::Fixed(round) if op != Op::Div => Some(rounded(isa, op, round)),
        Rounder::Keep(_) => Some(unrounded(isa, op)),
        Rounder::Single(round) => with(isa, op, round),
        Rounder::Encoding(round) => with(isa, op, round),
        Rounder::Float(round) => with(isa, op, round),
        Rounder::Exact(round) => with(isa, op, round),
        Rounder::OwnFlushed(round) => with(isa, op, round),
        Rounder::EncodingFlushed(round) => with(isa, op, round),
        Rounder::FloatFlushed(round) => with(isa, op, round),
        Rounder::Saturating(round) => with(isa, op, round),
        Rounder::Mirrored(round) => with(isa, op, round),
        Rounder::Wrapping(round) => with(isa, op, round),
        _ => None,
    }
}

fn in_two_passes<T: Carrier>(isa: Isa, op: Op, method: &Method<T>) -> Map<T> {
    let cancel_sign = with_rounder!(method.rounder, round => round.cancel_sign()).unwrap_or(T::narrow(1.0));
    let compute = match (op, method.odd) {
        (Op::Add, true) => each!(isa, T, |a, b| add::<T, true>(a, b, Some(cancel_sign))),
        (Op::Sub, true) => each!(isa, T, |a, b| add::<T, true>(a, -b, Some(cancel_sign))),
        (Op::Mul, true) => each!(isa, T, |a, b| mul::<T, true>(a, b)),
        (Op::Add, false) if cancel_sign.is_minus() => each!(isa, T, |a, b| -(-a - b)),
        (Op::Sub, false) if cancel_sign.is_minus() => each!(isa, T, |a, b| -(b - a)),
        _ => unrounded(isa, op),
    };
    let rounder = method.rounder;
    Box::new(move |operands, columns, result| {
        compute(operands, columns, result);
        with_rounder!(rounder, round => isa.run(#[inline(always)] move || round_all(round, result)));
    })
}

#[inline(always)]
fn round_all<T: Carrier>(round: impl Round<T>, numbers: &mut [T]) {
    for number in numbers {
        *number = round.round(*number);
    }
}

/// In the carrier's own arithmetic.
pub fn unrounded<T: Carrier>(isa: Isa, op: Op) -> Map<T> {
    rounded(isa, op, Keep)
}

/// Any operation. Each rounder that comes here adds as many loops to the program.
fn rounded<T: Carrier>(isa: Isa, op: Op, round: impl Round<T>) -> Map<T> {
    macro_rules! map {
        (|$a:pat_param, $b:pat_param| $value:expr) => {
            each!(isa, T, |$a, $b| round.round($value))
        };
    }
    match op {
        Op::Add => map!(|a, b| a + b),
        Op::Sub => map!(|a, b| a - b),
        Op::Mul => map!(|a, b| a * b),
        Op::Copy => map!(|a, _| a),
        Op::Div => map!(|a, b| a / b),
        Op::Function(Function::Sqrt) => map!(|a, _| a.sqrt()),
        Op::Min => map!(|a, b| -max(-a, -b)),
        Op::Max => map!(|a, b| max(a, b)),
        Op::Neg => map!(|a, _| -a),
        Op::Abs => map!(|a, _| a.abs()),
        Op::Floor => map!(|a, _| a.floor()),
        Op::Relu => map!(|a, _| max(a, T::ZERO)),
        Op::Satlin => map!(|a, _| max(a, T::ZERO).limit(T::ZERO, T::narrow(1.0))),
        Op::Ceil => map!(|a, _| -(-a).floor()),
        Op::Trunc => map!(|a, _| a.trunc()),
        Op::Round => map!(|a, _| T::narrow(a.widen().round_ties_even())),
        Op::Sign => map!(|a, _| if a.is_nan() { a } else { truth::<T>(a > T::ZERO) - truth(a < T::ZERO) }),
        Op::Less => map!(|a, b| truth(a < b)),
        Op::LessEqual => map!(|a, b| truth(a <= b)),
        Op::Greater => map!(|a, b| truth(a > b)),
        Op::GreaterEqual => map!(|a, b| truth(a >= b)),
        Op::Equal => map!(|a, b| truth(a == b)),
        Op::NotEqual => map!(|a, b| truth(a != b)),
        Op::Fma | Op::Mod | Op::Pow | Op::Atan2 | Op::Function(_) => unreachable!("{op:?} has no method"),
    }
}

/// The larger, with -0 below +0 and NaN passed on.
#[inline(always)]
fn max<T: Carrier>(a: T, b: T) -> T {
    if a.is_nan() | (a > b) | ((a == b) & b.is_minus()) { a } else { b }
}

#[inline(always)]
fn truth<T: Carrier>(holds: bool) -> T {
    if holds { T::narrow(1.0) } else { T::ZERO }
}

#[inline(always)]
fn rows<T: Carrier>([a, b]: &[Spread<'_, T>; 2], columns: usize, result: &mut [T], op: impl Fn(T, T) -> T + Copy) {
    for (row, result) in result.chunks_mut(columns).enumerate() {
        let (x, y) = (&a.numbers[row * a.per_row..], &b.numbers[row * b.per_row..]);
        match (a.is_repeated, b.is_repeated) {
            (false, false) => row_of(x, y, result, op),
            (true, false) => row_of(Repeated(x[0]), y, result, op),
            (false, true) => row_of(x, Repeated(y[0]), result, op),
            (true, true) => result.fill(op(x[0], y[0])),
        }
    }
}

/// What one row of a result reads of an operand.
trait Row<T>: Copy {
    fn cut(self, range: Range<usize>) -> Self;
    fn vector<const WIDTH: usize>(self, position: usize) -> [T; WIDTH];
}

#[derive(Clone, Copy)]
struct Repeated<T>(T);

impl<T: Copy> Row<T> for Repeated<T> {
    #[inline(always)]
    fn cut(self, _: Range<usize>) -> Self {
        self
    }

    #[inline(always)]
    fn vector<const WIDTH: usize>(self, _: usize) -> [T; WIDTH] {
        [self.0; WIDTH]
    }
}

impl<T: Copy> Row<T> for &[T] {
    #[inline(always)]
    fn cut(self, range: Range<usize>) -> Self {
        &self[range]
    }

    #[inline(always)]
    fn vector<const WIDTH: usize>(self, position: usize) -> [T; WIDTH] {
        self.as_chunks().0[position]
    }
}

/// In vectors of fixed widths, since the compiler's own loops are slow to start, and leave a scalar tail.
#[inline(always)]
fn row_of<T: Carrier>(a: impl Row<T>, b: impl Row<T>, result: &mut [T], op: impl Fn(T, T) -> T + Copy) {
    let len = result.len();
    let done = len - len % 32;
    vectors::<T, 32>(a.cut(0..len), b.cut(0..len), result, op);
    if done == len {
        return;
    }
    if len < 8 {
        return vectors::<T, 1>(a.cut(0..len), b.cut(0..len), result, op);
    }
    for start in (done..len).step_by(8) {
        // The last may overlap the one before.
        let part = start.min(len - 8)..start.min(len - 8) + 8;
        vectors::<T, 8>(a.cut(part.clone()), b.cut(part.clone()), &mut result[part], op);
    }
}

#[inline(always)]
fn vectors<T: Carrier, const WIDTH: usize>(a: impl Row<T>, b: impl Row<T>, result: &mut [T], op: impl Fn(T, T) -> T) {
    let result = result.as_chunks_mut::<WIDTH>().0;
    #[expect(clippy::needless_range_loop, reason = "in this form the compiler drops every check of bounds")]
    for position in 0..result.len() {
        let (mut a, b) = (a.vector::<WIDTH>(position), b.vector::<WIDTH>(position));
        for lane in 0..WIDTH {
            a[lane] = op(a[lane], b[lane]);
        }
        result[position] = a;
        one_turn_at_a_time();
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
