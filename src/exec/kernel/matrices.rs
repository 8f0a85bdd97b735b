//! The kernels of values that are matrices: broadcasting, and products in which neither side is packed weights.

use super::carrier::Carrier;
use super::dot::{Dots, FEW_ROWS};
use super::method::Method;
use super::simd::{Isa, LANES};
use crate::cell::{Operand, Shape};

/// How many numbers go through all the passes of a map before the next do, so that they stay in the nearest cache.
const PIECE: usize = 1024;

/// Whether a result of `len` numbers is small, and each operand is as long or has one number in each lane.
#[inline(always)]
pub fn is_one_piece([a, b]: [&Operand; 2], len: usize, lanes: usize) -> bool {
    let is_plain = |operand: &Operand| operand.span.len == 1 || operand.span.len * lanes == len;
    len <= PIECE && is_plain(a) && is_plain(b)
}

/// Shows `map` the operands and the result piece by piece. In each, an operand is as long as the result, or one
/// number in each lane.
#[inline(never)]
pub fn in_pieces<T>(
    operands: &[Operand; 2],
    shape: Shape,
    (registers, result, lanes): (&[T], &mut [T], usize),
    mut map: impl FnMut([&[T]; 2], &mut [T]),
) {
    let is_plain = |operand: &Operand| operand.span.len == 1 || operand.span.len == shape.len();
    let elements = if operands.iter().all(is_plain) { PIECE / lanes } else { shape.columns() };
    // How far each operand moves from piece to piece. A vector that runs along each row stays where it is.
    let [a, b] = operands.each_ref().map(|operand| match operand.span.len {
        1 => 0,
        len if len == shape.len() => elements,
        _ => usize::from(operand.repeat > 1),
    });
    for (piece, result) in result.chunks_mut(elements * lanes).enumerate() {
        let part = |operand: &Operand, stride: usize| {
            let is_single = operand.span.len == 1 || operand.repeat > 1;
            let start = operand.span.start + piece * stride;
            &registers[start * lanes..][..if is_single { lanes } else { result.len() }]
        };
        map([part(&operands[0], a), part(&operands[1], b)], result);
    }
}

/// `left @ right` for one word, where `right` has `terms` rows.
pub fn product<T: Carrier>(isa: Isa, method: &Method<T>, [left, right]: [&[T]; 2], terms: usize, result: &mut [T]) {
    let columns = right.len() / terms;
    T::with_scratch(terms * columns.max(FEW_ROWS) + LANES, |scratch| {
        if columns == 1 {
            // Each sum runs along a row, in order. So the rows go side by side, which takes their transpose.
            // So few keep it in the nearest cache.
            for (rows, result) in left.chunks(FEW_ROWS * terms).zip(result.chunks_mut(FEW_ROWS)) {
                T::transpose(isa, rows, terms, scratch);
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
