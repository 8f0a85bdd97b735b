//! Runs the short instructions of one word that follow each other in one format, in a single loop.
//!
//! On a vector or two, starting a kernel takes far longer than its work. Here that is done once for all of them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::carrier::{Carrier, add, has_nan, mul};
use super::dot::{Careful, sign_zeros};
use super::loops::shaken_result;
use super::rounder::{Round, Rounder, with_rounder};
use super::shortcut::{Accumulate, Shortcut, Way};
use super::simd::{Isa, one_turn_at_a_time};
use super::table::Table;
use crate::number::{Matrix, Op};
use crate::tape::Span;

const WIDTH: usize = 8;
/// The lengths that a result in a chain may have, besides 1, and the most weights of a product.
pub const LENGTHS: RangeInclusive<usize> = WIDTH..=64;
pub const MOST_WEIGHTS: usize = 512;

/// Takes all the registers.
pub type Chain<T> = Box<dyn Fn(&mut [T]) + Send + Sync>;

/// One instruction.
pub struct Link<T> {
    pub work: Work<T>,
    /// An operand of one element serves them all.
    pub operands: [Span; 2],
    pub result: Span,
    /// Whether the carrier's result must be rounded to odd.
    pub odd: bool,
}

#[repr(u8)]
pub enum Work<T> {
    Add,
    Sub,
    Mul,
    Copy,
    ShakenAdd,
    ShakenSub,
    ShakenMul,
    /// With what gives a result that the table lacks.
    Lookup(Arc<Table>, Box<dyn Fn(T) -> T + Send + Sync>),
    MatVec(Weights<T>),
}

impl<T> Work<T> {
    pub fn of(op: Op) -> Option<Self> {
        [(Op::Add, Self::Add), (Op::Sub, Self::Sub), (Op::Mul, Self::Mul), (Op::Copy, Self::Copy)]
            .into_iter()
            .find_map(|(own, work)| (own == op).then_some(work))
    }

    pub fn shaken(op: Op) -> Option<Self> {
        [(Op::Add, Self::ShakenAdd), (Op::Sub, Self::ShakenSub), (Op::Mul, Self::ShakenMul)]
            .into_iter()
            .find_map(|(own, work)| (own == op).then_some(work))
    }
}

pub struct Weights<T> {
    /// For each vector of the result in turn, those of each term.
    columns: Vec<[T; WIDTH]>,
    shortcut: Option<Shortcut<T>>,
}

impl<T: Carrier> Weights<T> {
    pub fn new(matrix: &Matrix, shortcut: Option<Shortcut<T>>) -> Self {
        let weight =
            |row: usize, term: usize| T::from_value(&matrix.get(row.min(matrix.rows - 1) * matrix.columns + term));
        let column = |(first, term): (usize, usize)| std::array::from_fn(|lane| weight(first + lane, term));
        // The last vector may overlap the one before.
        let starts = (0..matrix.rows).step_by(WIDTH).map(|first| first.min(matrix.rows.saturating_sub(WIDTH)));
        // A lone term is rounded as quickly without a look at it.
        let shortcut = shortcut.filter(|_| matrix.columns > 1);
        Self { columns: itertools::iproduct!(starts, 0..matrix.columns).map(column).collect(), shortcut }
    }
}

pub fn chain<T: Carrier>(isa: Isa, rounder: Rounder<T>, links: Vec<Link<T>>) -> Chain<T> {
    with_rounder!(rounder, round => Box::new(move |registers| {
        let (links, round) = (links.as_slice(), &round);
        isa.run(#[inline(always)] move || run(*round, links, registers));
    }))
}

#[inline(always)]
fn run<T: Carrier, R: Round<T>>(round: R, links: &[Link<T>], registers: &mut [T]) {
    let cancel_sign = round.cancel_sign();
    for link in links {
        macro_rules! each {
            (|$a:pat_param, $b:pat_param| $value:expr) => {
                each(
                    link,
                    registers,
                    #[inline(always)]
                    |mut a, b| {
                        for lane in 0..WIDTH {
                            let ($a, $b) = (a[lane], b[lane]);
                            a[lane] = $value;
                        }
                        a
                    },
                )
            };
        }
        match (&link.work, link.odd) {
            (Work::Add, false) => each!(|a, b| round.round(add::<T, false>(a, b, cancel_sign))),
            (Work::Sub, false) => each!(|a, b| round.round(add::<T, false>(a, -b, cancel_sign))),
            (Work::Mul, false) => each!(|a, b| round.round(mul::<T, false>(a, b))),
            (Work::Add, true) => each!(|a, b| round.round(add::<T, true>(a, b, cancel_sign))),
            (Work::Sub, true) => each!(|a, b| round.round(add::<T, true>(a, -b, cancel_sign))),
            (Work::Mul, true) => each!(|a, b| round.product::<true>(a, b)),
            (Work::Copy, _) => each!(|a, _| round.round(a)),
            (Work::ShakenAdd, _) => each!(|a, b| shaken_result(Op::Add, a, b, a + b)),
            (Work::ShakenSub, _) => each!(|a, b| shaken_result(Op::Sub, a, b, a - b)),
            (Work::ShakenMul, _) => each!(|a, b| shaken_result(Op::Mul, a, b, a * b)),
            (Work::Lookup(table, function), _) => {
                let reader = table.reader();
                each(
                    link,
                    registers,
                    #[inline(always)]
                    |a, _| reader.read(a),
                );
                let (operands, results) = registers.split_at_mut(link.result.start);
                let results = &mut results[..link.result.len];
                if <&[T; WIDTH]>::try_from(&*results).map_or_else(|_| has_nan(results), |vector| has_nan(vector)) {
                    table.fill(&operands[link.operands[0].range()], results, function);
                }
            }
            (Work::MatVec(weights), odd) => {
                let vector = &registers[link.operands[0].range()];
                match weights.shortcut.as_ref().and_then(
                    #[inline(always)]
                    |shortcut| shortcut.way_for(extremes(vector)),
                ) {
                    Some(Way::Normal(way)) => product::<T, true, _>(way, link, weights, registers),
                    Some(Way::Subnormal(way)) => product::<T, true, _>(way, link, weights, registers),
                    _ if odd => product::<T, false, _>(Careful::<R, true, false>(round), link, weights, registers),
                    _ => product::<T, false, _>(Careful::<R, false, false>(round), link, weights, registers),
                }
            }
        }
    }
}

#[inline(always)]
fn each<T: Carrier>(link: &Link<T>, registers: &mut [T], op: impl Fn([T; WIDTH], [T; WIDTH]) -> [T; WIDTH]) {
    let ([a, b], Span { start, len }) = (link.operands, link.result);
    if len == 1 {
        registers[start] = op([registers[a.start]; WIDTH], [registers[b.start]; WIDTH])[0];
        return;
    }
    let mut first = 0;
    loop {
        let result = op(load(registers, a, first), load(registers, b, first));
        *vector_at(registers, start + first) = result;
        if first + WIDTH == len {
            return;
        }
        first = (first + WIDTH).min(len - WIDTH);
        one_turn_at_a_time();
    }
}

#[inline(always)]
fn vector_at<T>(registers: &mut [T], start: usize) -> &mut [T; WIDTH] {
    (&mut registers[start..start + WIDTH]).try_into().expect("it is that long")
}

#[inline(always)]
fn load<T: Carrier>(registers: &mut [T], span: Span, first: usize) -> [T; WIDTH] {
    if span.len == 1 { [registers[span.start]; WIDTH] } else { *vector_at(registers, span.start + first) }
}

#[inline(always)]
fn extremes<T: Carrier>(numbers: &[T]) -> [T; 2] {
    match <&[T; WIDTH]>::try_from(numbers) {
        Ok(vector) => T::extremes(vector),
        Err(_) => T::extremes(numbers),
    }
}

/// With `SIGNS`, `way` may give +0 for every zero, and the signs are put right afterwards.
#[inline(always)]
fn product<T: Carrier, const SIGNS: bool, A: Accumulate<T>>(
    way: A,
    link: &Link<T>,
    weights: &Weights<T>,
    registers: &mut [T],
) {
    const { assert!(!A::CAN_FAIL, "a chain makes each product once") };
    let (operands, results) = registers.split_at_mut(link.result.start);
    let (vector, len) = (&operands[link.operands[0].range()], link.result.len);
    let (mut first, mut rest) = (0, weights.columns.as_slice());
    while let Some((columns, later)) = rest.split_at_checked(vector.len()) {
        let mut totals = columns[0];
        for total in &mut totals {
            *total = way.first(vector[0], *total);
        }
        for term in 1..vector.len() {
            for lane in 0..WIDTH {
                totals[lane] = way.next(totals[lane], vector[term], columns[term][lane]);
            }
            one_turn_at_a_time();
        }
        if len == 1 {
            results[0] = totals[0];
        } else {
            *vector_at(results, first) = totals;
        }
        if SIGNS && totals.iter().fold(false, |any, total| any | (*total == T::ZERO)) {
            put_signs(vector, columns, &mut results[first..first + len.min(WIDTH)]);
        }
        (first, rest) = ((first + WIDTH).min(len.saturating_sub(WIDTH)), later);
    }
}

#[inline(never)]
fn put_signs<T: Carrier>(vector: &[T], columns: &[[T; WIDTH]], totals: &mut [T]) {
    sign_zeros(vector.iter().zip(columns), totals);
}
