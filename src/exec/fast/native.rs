//! Formats that fit `f32` or `f64`.

use std::sync::Arc;

use super::accelerator::Accelerator;
use super::cruise::Cruise;
use super::kernel::{Call, Carrier, Fallbacks, Kernels, LANES, Outcome, Weigher};
use super::schedule::Schedule;
use crate::exec::domain::{Domain, formats, in_doubles};
use crate::number::random::Stream;
use crate::number::{Envelope, Flags, Format, Matrix, Op, Value, double};
use crate::tape::{Instruction, Span, Tape};

pub struct Native<T> {
    grids: Vec<double::DoubleRounding>,
    kernels: Kernels<T>,
    fallbacks: Fallbacks,
    cruise: Option<Cruise>,
}

impl<T: Carrier> Native<T> {
    pub fn new(tape: &Tape, grids: Vec<double::DoubleRounding>, kernels: Kernels<T>, fallbacks: Fallbacks) -> Self {
        Self { cruise: Cruise::new(tape, &grids), grids, kernels, fallbacks }
    }
}

impl<T: Carrier> Domain for Native<T> {
    type Number = T;

    const SLOW: bool = false;

    #[inline(always)]
    fn apply(&self, site: usize, op: Op, operands: [&T; 3], random: u32) -> (T, Flags) {
        in_doubles(&self.grids[site], op, operands, random)
    }

    #[inline]
    fn settle(&self, number: &T) -> Value {
        number.to_value()
    }

    #[inline(always)]
    fn was_conditional(&self) -> bool {
        false
    }
}

impl<T: Carrier> Accelerator for Native<T> {
    fn lanes(&self) -> usize {
        LANES
    }

    #[inline]
    fn kernel(&self, site: usize, mut call: Call<'_, T>) -> Option<Outcome> {
        let quick = self.kernels.run(site, &mut call, |op, x| self.apply(site, op, [&x; 3], 0).0);
        quick.or_else(|| self.fallbacks.run(site, call))
    }

    fn schedule(&self, tape: &Tape, watched: &[Span]) -> Option<Schedule<T>> {
        Some(Schedule::new(
            tape,
            watched,
            Format::of(T::FAMILY),
            |site| self.kernels.runs_rows(site),
            |sites| self.kernels.turns(tape, &self.grids, sites),
        ))
    }

    const TAKES_BLOCKS: bool = true;

    fn for_part(&self, tape: &Tape) -> Self {
        let (grids, isa) = (double::DoubleRounding::for_each(formats(tape)), self.kernels.isa);
        let (kernels, fallbacks) = (Kernels::plan(tape, &grids, isa), Fallbacks::plan(tape, &grids, isa));
        Self { cruise: None, grids, kernels, fallbacks }
    }

    fn weigher(&self, product: &Instruction, matrix: &Arc<Matrix>, values: Envelope) -> Option<Weigher<T>> {
        self.kernels.weigher(product, matrix, values, self.grids.iter().find(|grid| grid.format == product.format)?)
    }

    #[inline]
    fn run_rows(&self, site: usize, operands: [&[T]; 2], streams: &[Stream], result: &mut [T]) {
        self.kernels.run_rows(site, operands, streams, result);
    }

    #[inline]
    fn add_outer(&self, addend: &[T], factors: [&[T]; 2], result: &mut [T]) {
        self.kernels.add_outer(addend, factors, result);
    }

    #[inline]
    fn decay_and_multiply(&self, decay: &T, operands: [&[T]; 2], results: [&mut [T]; 2]) -> bool {
        self.kernels.decay_and_multiply(*decay, operands, results)
    }

    #[inline]
    fn store(&self, old: &mut [T], new: &[T]) -> bool {
        match (old, new) {
            ([old], [new]) => !std::mem::replace(old, *new).identical(new),
            (old, new) => self.kernels.store(old, new),
        }
    }

    fn cruise(&self) -> Option<&Cruise> {
        self.cruise.as_ref()
    }
}
