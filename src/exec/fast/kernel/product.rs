//! The kernel of `W @ v`: lays the weights out for many words or for one.

use std::sync::{Arc, OnceLock};

use super::dot::{Careful, Dots};
use super::method::Method;
use super::rounder::{Round, Rounder};
use super::shortcut::Shortcut;
use super::{Carrier, Isa, LANES};
use crate::base::aligned::Aligned;
use crate::number::double::DoubleRounding;
use crate::number::{BLOCK, Entries, Envelope, Matrix};

/// A matrix of up to this many weights is kept a second time, if they are not in the carrier's type.
const MOST_COPIED: usize = 1 << 17;

const _: () = assert!(BLOCK == LANES, "a block of rows fills the lanes");

pub struct Product<T> {
    matrix: Arc<Matrix>,
    vector: Envelope,
    grid: DoubleRounding,
    pub method: Method<T>,
    // Each of these is made when it is first needed, since most tapes are planned for two carriers and run on one.
    shortcut: OnceLock<Option<Shortcut<T>>>,
    by_row: OnceLock<Vec<T>>,
    by_block: OnceLock<Aligned<T>>,
}

/// Has `run` fill `result` from weights that are kept in `blocks` of rows.
fn for_one_word<T, W>(vector: &[T], blocks: &[W], result: &mut [T], run: impl Fn(Dots<'_, T, W>, &mut [T])) {
    let terms = vector.len();
    // Only the last block can have fewer rows, and its columns are closer together.
    let (full, last) = result.split_at_mut(result.len() - result.len() % BLOCK);
    let last_block = &blocks[full.len() * terms..];
    for (blocks, stride, result) in [(blocks, BLOCK, full), (last_block, last.len(), last)] {
        if !result.is_empty() {
            run(Dots { terms, scalars: (vector, 0), vectors: (blocks, terms * BLOCK), stride }, result);
        }
    }
}

/// In the carrier's own arithmetic, on the weights as they are kept.
fn plainly<T: Carrier>(isa: Isa, round: impl Round<T>, vector: &[T], blocks: &[f32], result: &mut [T]) {
    for_one_word(vector, blocks, result, |dots, result| {
        dots.by::<false>(isa, Careful::<_, false, false>(round), result);
    });
}

impl<T: Carrier> Product<T> {
    pub fn new(
        matrix: &Arc<Matrix>,
        vector: Envelope,
        total: Envelope,
        fma: bool,
        grid: &DoubleRounding,
    ) -> Option<Self> {
        let method = Method::for_dot(matrix.envelope, vector, total, fma, grid)?;
        let shortcut = if fma { OnceLock::from(None) } else { OnceLock::new() };
        let (by_row, by_block) = (OnceLock::new(), OnceLock::new());
        Some(Self { matrix: matrix.clone(), vector, grid: grid.clone(), method, shortcut, by_row, by_block })
    }

    pub fn run(&self, isa: Isa, vector: &[T], result: &mut [T], lanes: usize) {
        let Self { matrix, method, .. } = self;
        let terms = matrix.columns;
        let shortcut = self.shortcut.get_or_init(|| Shortcut::new(matrix, self.vector, &self.grid)).as_ref();
        if lanes == LANES {
            let by_row = self.by_row.get_or_init(|| matrix.values().map(|value| T::from_value(&value)).collect());
            let dots = Dots { terms, scalars: (by_row, terms), vectors: (vector, 0), stride: LANES };
            return dots.run(isa, method, shortcut, vector, result);
        }
        if let Entries::Singles(blocks) = &matrix.entries
            && !method.fma
        {
            match method.rounder {
                Rounder::Keep(round) => return plainly(isa, round, vector, blocks, result),
                Rounder::Exact(round) => return plainly(isa, round, vector, blocks, result),
                _ => {}
            }
        }
        let run = |blocks: &[T], result: &mut [T]| {
            for_one_word(vector, blocks, result, |dots, result| dots.run(isa, method, shortcut, vector, result));
        };
        if let Some(blocks) = T::entries(&matrix.entries) {
            return run(blocks, result);
        }
        if matrix.len() <= MOST_COPIED {
            if let Some(blocks) = T::entries(matrix.as_doubles()) {
                return run(blocks, result);
            }
            return run(self.by_block.get_or_init(|| self.converted(0, matrix.len())), result);
        }
        for (block, result) in result.chunks_mut(BLOCK).enumerate() {
            run(&self.converted(block * BLOCK * terms, result.len() * terms), result);
        }
    }

    /// `len` of the kept weights from `start` on, and a block's worth after them, in the carrier.
    fn converted(&self, start: usize, len: usize) -> Aligned<T> {
        let part = start..start + len + BLOCK;
        match &self.matrix.entries {
            Entries::Singles(all) => {
                Aligned::collect(part.len(), T::ZERO, all[part].iter().map(|w| T::narrow((*w).into())))
            }
            Entries::Doubles(all) => Aligned::collect(part.len(), T::ZERO, all[part].iter().map(|w| T::narrow(*w))),
            Entries::Decimals(_) | Entries::Values(_) => {
                unreachable!("rounded weights that fit a carrier are machine numbers")
            }
        }
    }
}
