//! What the terms and partial sums of `W @ v` come to in plain doubles.

use super::kernel::Isa;
use crate::number::{BLOCK, Entries, Extremes, Matrix, Value};

/// So few rows keep all their figures in the processor's registers.
const ROWS: usize = 16;

const _: () = assert!(BLOCK.is_multiple_of(ROWS), "a column is read within one block");

/// Of one row.
#[derive(Clone, Copy)]
pub struct PartialSums {
    pub total: f64,
    /// The sum of the terms' magnitudes.
    pub size: f64,
    pub sums: Extremes,
    pub terms: Extremes,
}

impl PartialSums {
    /// Of each row in turn.
    pub fn of<'a>(matrix: &'a Matrix, vector: &'a [f64]) -> impl Iterator<Item = Self> + 'a {
        (0..matrix.rows).step_by(ROWS).flat_map(|first| Self::from_row(matrix, vector, first)).take(matrix.rows)
    }

    fn from_row(matrix: &Matrix, vector: &[f64], first: usize) -> [Self; ROWS] {
        let mut figures = [[0.0; ROWS]; 6];
        Isa::best().run(
            #[inline(always)]
            || figures = add_up(matrix, vector, first),
        );
        std::array::from_fn(|row| {
            let [total, size, low, high, least, greatest] = figures.each_ref().map(|figure| figure[row]);
            Self { total, size, sums: Extremes { low, high }, terms: Extremes { low: least, high: greatest } }
        })
    }
}

#[inline(always)]
fn add_up(matrix: &Matrix, vector: &[f64], first: usize) -> [[f64; ROWS]; 6] {
    let start = |column| matrix.place(first, column);
    // Each kind has a loop of its own. What is read past the last row is never used.
    match &matrix.entries {
        Entries::Singles(all) => add_columns(
            vector,
            #[inline(always)]
            |column| whole(&all[start(column)..]).map(f64::from),
        ),
        Entries::Doubles(all) | Entries::Decimals(all) => add_columns(
            vector,
            #[inline(always)]
            |column| whole(&all[start(column)..]),
        ),
        Entries::Values(all) => add_columns(vector, |column| {
            std::array::from_fn(|row| all.get(start(column) + row).map_or(0.0, Value::approximate))
        }),
    }
}

#[inline(always)]
fn whole<T: Copy>(entries: &[T]) -> [T; ROWS] {
    *entries.first_chunk().expect("zeros follow the last entry")
}

#[inline(always)]
fn add_columns(vector: &[f64], weights: impl Fn(usize) -> [f64; ROWS]) -> [[f64; ROWS]; 6] {
    let [mut totals, mut sizes] = [[0.0; ROWS]; 2];
    let [mut lows, mut least_terms] = [[f64::INFINITY; ROWS]; 2];
    let [mut highs, mut greatest_terms] = [[f64::NEG_INFINITY; ROWS]; 2];
    for (column, factor) in vector.iter().enumerate() {
        let weights = weights(column);
        for row in 0..ROWS {
            let term = weights[row] * factor;
            let total = totals[row] + term;
            (totals[row], sizes[row]) = (total, sizes[row] + term.abs());
            let sums = Extremes { low: lows[row], high: highs[row] }.with(total);
            (lows[row], highs[row]) = (sums.low, sums.high);
            let terms = Extremes { low: least_terms[row], high: greatest_terms[row] }.with(term);
            (least_terms[row], greatest_terms[row]) = (terms.low, terms.high);
        }
    }
    [totals, sizes, lows, highs, least_terms, greatest_terms]
}
