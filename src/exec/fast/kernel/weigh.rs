//! The kernel of weights times values that lie anywhere among the rows of a block. So a convolution needs no copy of its patches.

use std::sync::Arc;

use super::carrier::Carrier;
use super::dot::Dots;
use super::loops::shaken_result;
use super::product::Product;
use super::rounder::Rounder;
use super::shortcut::Accumulate;
use super::simd::{Isa, LANES, ROWS_AT_ONCE};
use crate::base::aligned::Buffer;
use crate::number::double::DoubleRounding;
use crate::number::{BLOCK, Entries, Envelope, Format, Matrix, Op, StandIn};
use crate::tape::{Action, Instruction};

/// The vectors that a matrix multiplies. A place is the position of [`LANES`] neighbouring numbers.
pub struct Columns {
    /// That of each term of each vector in turn.
    pub places: Vec<u32>,
    /// That of the first result, and the distances to those of the next row of the matrix and of the next vector.
    pub first: usize,
    pub strides: [usize; 2],
}

/// Takes all the registers.
pub type Weigher<T> = Box<dyn Fn(&Columns, &mut [T]) + Send + Sync>;

#[derive(Clone, Copy)]
struct Shaken;

impl<T: Carrier> Accumulate<T> for Shaken {
    #[inline(always)]
    fn first(self, a: T, b: T) -> T {
        shaken_result(Op::Mul, a, b, a * b)
    }

    #[inline(always)]
    fn next(self, total: T, a: T, b: T) -> T {
        let term = self.first(a, b);
        shaken_result(Op::Add, total, term, total + term)
    }
}

pub fn weigher<T: Carrier>(
    isa: Isa,
    instruction: &Instruction,
    matrix: &Arc<Matrix>,
    values: Envelope,
    grid: &DoubleRounding,
) -> Option<Weigher<T>> {
    let (Action::MatVec { fma, .. } | Action::Product { fma, .. }) = instruction.action else { return None };
    let (format, matrix) = (instruction.format, matrix.clone());
    let shape @ [_, terms] = [matrix.rows, matrix.columns];
    if format == Format::standing_in(StandIn::ShakenDouble) && !fma {
        let weights: Vec<T> = matrix.values().map(|weight| T::from_value(&weight)).collect();
        return Some(gathering(shape, move |vector: &[T], result| {
            let dots = Dots { terms, scalars: (&weights, terms), vectors: (vector, 0), stride: LANES };
            dots.by::<false>(isa, Shaken, result);
        }));
    }
    if format.stand_in.is_some() || format.is_stochastic() || instruction.can_be_invalid {
        return None;
    }
    let product = Product::<T>::new(&matrix, values, instruction.result.envelope, fma, grid)?;
    // What a sum starts from, so that a total of 0 gets its sign.
    let zero = match product.method.rounder {
        Rounder::Keep(_) if !product.method.fma && isa.weighs() => -T::ZERO,
        Rounder::Exact(_) if !product.method.fma && isa.weighs() => T::ZERO,
        _ => return Some(gathering(shape, move |vector: &[T], result| product.run(isa, vector, result, LANES))),
    };
    Some(Box::new(move |columns, registers| match &matrix.entries {
        Entries::Singles(weights) => plainly(isa, (&matrix, weights), zero, columns, registers),
        Entries::Doubles(weights) => plainly(isa, (&matrix, weights), zero, columns, registers),
        Entries::Decimals(_) | Entries::Values(_) => unreachable!("weights that fit a carrier are machine numbers"),
    }))
}

impl Columns {
    #[inline(always)]
    fn put<T: Copy>(&self, results: &[[T; LANES]], [first_row, column]: [usize; 2], registers: &mut [T]) {
        for (result, row) in results.iter().zip(first_row..) {
            registers[self.first + row * self.strides[0] + column * self.strides[1]..][..LANES].copy_from_slice(result);
        }
    }
}

/// In the carrier's own arithmetic, a few rows at a time.
fn plainly<T: Carrier, W: Copy + Into<f64>>(
    isa: Isa,
    (matrix, weights): (&Matrix, &[W]),
    zero: T,
    columns: &Columns,
    registers: &mut [T],
) {
    let Buffer(results) = &mut Buffer([[T::ZERO; LANES]; ROWS_AT_ONCE]);
    isa.run(
        #[inline(always)]
        || {
            for (column, places) in columns.places.chunks(matrix.columns).enumerate() {
                for row in (0..matrix.rows).step_by(ROWS_AT_ONCE) {
                    let stride = BLOCK.min(matrix.rows - (row - row % BLOCK));
                    let results = &mut results[..ROWS_AT_ONCE.min(matrix.rows - row)];
                    isa.weigh((&weights[matrix.place(row, 0)..], stride), (places, registers), zero, results);
                    columns.put(results, [row, column], registers);
                }
            }
        },
    );
}

/// Copies each vector together, for a kernel of words side by side.
fn gathering<T: Carrier>(
    [rows, terms]: [usize; 2],
    run: impl Fn(&[T], &mut [T]) + Send + Sync + 'static,
) -> Weigher<T> {
    Box::new(move |columns, registers| {
        T::with_scratch((terms + rows) * LANES, |scratch| {
            let (vector, results) = scratch[..(terms + rows) * LANES].split_at_mut(terms * LANES);
            for (column, places) in columns.places.chunks(terms).enumerate() {
                for (term, place) in vector.as_chunks_mut::<LANES>().0.iter_mut().zip(places) {
                    term.copy_from_slice(&registers[*place as usize..][..LANES]);
                }
                run(vector, results);
                columns.put(results.as_chunks().0, [0, column], registers);
            }
        });
    })
}
