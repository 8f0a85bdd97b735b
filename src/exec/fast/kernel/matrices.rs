//! The kernels of products in which neither side is packed weights.

use super::carrier::Carrier;
use super::dot::{Dots, FEW_ROWS};
use super::method::Method;
use super::rounder::Rounder;
use super::simd::{Isa, LANES, one_turn_at_a_time};

/// How many columns of an outer product are made at a time.
const PIECE: usize = 64;

/// `addend + outer(column, row)`, where the product and the sum each round as the carrier does.
pub fn add_outer<T: Carrier>(isa: Isa, addend: &[T], [column, row]: [&[T]; 2], result: &mut [T]) {
    isa.run(
        #[inline(always)]
        move || {
            let (pieces, rest) = row.as_chunks::<PIECE>();
            for (position, piece) in pieces.iter().enumerate() {
                // A copy stays in the processor's registers, all the way down.
                add_multiples(addend, [column, &{ *piece }], (position * PIECE, row.len()), result);
            }
            if !rest.is_empty() {
                add_multiples(addend, [column, rest], (row.len() - rest.len(), row.len()), result);
            }
        },
    );
}

/// For the piece of each row of `columns` numbers that starts at `first`.
#[inline(always)]
fn add_multiples<T: Carrier>(
    addend: &[T],
    [column, piece]: [&[T]; 2],
    (first, columns): (usize, usize),
    result: &mut [T],
) {
    for (row, &factor) in column.iter().enumerate() {
        let part = row * columns + first..row * columns + first + piece.len();
        add_multiple(&addend[part.clone()], factor, piece, &mut result[part]);
        one_turn_at_a_time();
    }
}

#[inline(always)]
fn add_multiple<T: Carrier>(addend: &[T], factor: T, row: &[T], result: &mut [T]) {
    for ((result, addend), other) in result.iter_mut().zip(addend).zip(row) {
        *result = *addend + factor * *other;
    }
}

/// `left @ right` for one word, where `right` has `terms` rows.
pub fn product<T: Carrier>(isa: Isa, method: &Method<T>, [left, right]: [&[T]; 2], terms: usize, result: &mut [T]) {
    let columns = right.len() / terms;
    let is_own = matches!(method.rounder, Rounder::Keep(_)) && !method.fma;
    let done = if is_own && columns == 1 { isa.product(left, None, right, result) } else { 0 };
    let (left, result) = (&left[done * terms..], &mut result[done..]);
    if result.is_empty() {
        return;
    }
    T::with_scratch(terms * columns.max(FEW_ROWS) + LANES, |scratch| {
        if columns == 1 {
            // Each sum runs along a row, in order. So the rows go side by side, which takes their transpose.
            // So few keep it in the nearest cache.
            for (rows, result) in left.chunks(FEW_ROWS * terms).zip(result.chunks_mut(FEW_ROWS)) {
                isa.transpose(rows, terms, scratch);
                let dots = Dots { terms, scalars: (right, 0), vectors: (scratch, 0), stride: result.len() };
                dots.run(isa, method, None, right, result);
            }
            return;
        }
        // A kernel reads whole vectors, past the end of the last row.
        scratch[..right.len()].copy_from_slice(right);
        for (row, result) in left.chunks(terms).zip(result.chunks_mut(columns)) {
            let dots = Dots { terms, scalars: (row, 0), vectors: (scratch, LANES), stride: columns };
            dots.run(isa, method, None, row, result);
        }
    });
}
