//! The kernels of a fold and of `where`.

use super::call::Call;
use super::carrier::Carrier;
use super::loops::{Map, Spread};
use super::simd::{Isa, LANES};
use crate::tape::{Lines, Operand};

/// Has `map` join one term after another to the totals of all the lines at once.
pub fn fold<T: Carrier>(map: &Map<T>, lines: Lines, numbers: &[T], lanes: usize, result: &mut [T]) {
    let len = result.len();
    let take = |term: usize, slots: &mut [T]| match lanes {
        1 => slots.iter_mut().enumerate().for_each(|(line, slot)| *slot = numbers[lines.place(line, term)]),
        _ => (slots.as_chunks_mut::<LANES>().0.iter_mut().enumerate())
            .for_each(|(line, slots)| slots.copy_from_slice(&numbers[lines.place(line, term) * LANES..][..LANES])),
    };
    T::with_scratch(2 * len, |scratch| {
        let (terms, other) = scratch[..2 * len].split_at_mut(len);
        // The two take turns, so that the last total lands in the result.
        let (mut total, mut next) = if lines.terms % 2 == 1 { (result, other) } else { (other, result) };
        take(0, total);
        for term in 1..lines.terms {
            take(term, terms);
            map(&[Spread::whole(total), Spread::whole(terms)], len, next);
            std::mem::swap(&mut total, &mut next);
        }
    });
}

pub fn select<T: Carrier>(isa: Isa, operands: &[Operand; 3], call: &mut Call<'_, T>) {
    let (numbers, lanes) = (operands.map(|operand| call.numbers(operand.span)), call.lanes);
    isa.run(
        #[inline(always)]
        || {
            for (element, slots) in call.result.chunks_mut(lanes).enumerate() {
                let of =
                    |at: usize| &numbers[at][(operands[at].at(element) - operands[at].span.start) * lanes..][..lanes];
                for (((slot, condition), a), b) in slots.iter_mut().zip(of(0)).zip(of(1)).zip(of(2)) {
                    let (a, b) = (*a, *b);
                    *slot = if *condition == T::ZERO { b } else { a };
                }
            }
        },
    );
}
