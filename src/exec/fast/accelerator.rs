//! The shortcuts that a domain may offer the walker.

use std::sync::Arc;

use super::cruise::Cruise;
use super::kernel::{Call, Outcome, Weigher};
use super::schedule::Schedule;
use crate::exec::domain::{Domain, Number, Symbolic, Unbounded};
use crate::number::random::Stream;
use crate::number::{Envelope, Matrix};
use crate::tape::{Instruction, Span, Tape};

/// What a machine runs on: a domain, with its shortcuts.
pub trait Arithmetic: Domain + Accelerator {}

impl<A: Accelerator> Arithmetic for A {}

/// Each shortcut gives the bits that [`Domain::apply`] would. The defaults take none, which is right for any domain.
pub trait Accelerator: Domain + Sized {
    /// Below this many operations a kernel is not worth its start.
    const KERNEL_FROM: usize = 4;

    /// How many words a machine should run side by side.
    fn lanes(&self) -> usize {
        1
    }

    /// Runs the whole instruction at once, if there is a kernel for it. A kernel reports no overflow.
    fn kernel(&self, _site: usize, _call: Call<'_, Self::Number>) -> Option<Outcome> {
        None
    }

    /// For a step of one recording, if it gains by one.
    fn schedule(&self, _tape: &Tape, _watched: &[Span]) -> Option<Schedule<Self::Number>> {
        None
    }

    /// Whether one recording can run a block of steps at a time. Only then are the next two asked for.
    const TAKES_BLOCKS: bool = false;

    /// The same arithmetic, for a tape that is made of some instructions of its own.
    fn for_part(&self, _tape: &Tape) -> Self {
        unreachable!("only a block has parts")
    }

    /// The kernel of a product in a block, one side of which is `matrix`, and the other within `values`.
    fn weigher(
        &self,
        _product: &Instruction,
        _matrix: &Arc<Matrix>,
        _values: Envelope,
    ) -> Option<Weigher<Self::Number>> {
        None
    }

    /// Runs one pass of a strip of its schedule.
    fn run_rows(
        &self,
        _site: usize,
        _operands: [&[Self::Number]; 2],
        _streams: &[Stream],
        _result: &mut [Self::Number],
    ) {
        unreachable!("only a schedule has strips")
    }

    /// Likewise, for a pass that adds an outer product.
    fn add_outer(&self, _addend: &[Self::Number], _factors: [&[Self::Number]; 2], _result: &mut [Self::Number]) {
        unreachable!("only a schedule has strips")
    }

    /// Likewise, for a pass that multiplies its rows by one number, and the next, which multiplies those by a vector.
    /// Tells whether it did. If not, it has at most begun on their results.
    fn decay_and_multiply(
        &self,
        _decay: &Self::Number,
        _operands: [&[Self::Number]; 2],
        _results: [&mut [Self::Number]; 2],
    ) -> bool {
        false
    }

    /// Copies `new` over `old`, and tells whether that changed anything.
    #[inline]
    fn store(&self, old: &mut [Self::Number], new: &[Self::Number]) -> bool {
        let differing = old.iter_mut().zip(new).filter(|(old, new)| !old.identical(new));
        differing.map(|(old, new)| old.clone_from(new)).count() > 0
    }

    fn cruise(&self) -> Option<&Cruise> {
        None
    }
}

impl Accelerator for Unbounded {}

impl Accelerator for Symbolic {}
