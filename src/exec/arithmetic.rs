//! The ways to carry out an instruction's operations. All give the same bits.

use fixed::types::I64F64;

use super::Number;
use super::cruise::Cruise;
use super::kernel::{Call, Carrier, Fallbacks, Isa, Kernels, LANES, Outcome};
use super::operation::in_doubles;
use super::schedule::Schedule;
use crate::number::random::Stream;
use crate::number::{Family, Flags, Format, Op, Value, double, fixed_point, reference, softfloat};
use crate::tape::{Span, Tape};

/// An arithmetic for one tape. `site` is the position of an instruction in that tape.
pub trait Arithmetic {
    type Number: Number;

    /// Whether one operation can take so long that the clock must be read at every step.
    const SLOW: bool = false;

    /// Below this many operations a kernel is not worth its start.
    const KERNEL_FROM: usize = 4;

    /// One operation, rounded to the instruction's format.
    fn apply(&self, site: usize, op: Op, operands: [&Self::Number; 3], random: u32) -> (Self::Number, Flags);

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

    /// The value of a number on which a choice depends, such as the condition of `where`.
    #[inline]
    fn settle(&self, number: &Self::Number) -> Value {
        number.to_value()
    }

    fn cruise(&self) -> Option<&Cruise> {
        None
    }

    /// Whether a result since the last call holds only on a condition, which its instruction must state each time.
    #[inline(always)]
    fn was_conditional(&self) -> bool {
        false
    }
}

pub(super) fn formats(tape: &Tape) -> impl Iterator<Item = &Format> {
    tape.instructions.iter().map(|instruction| &instruction.format)
}

/// Kernels for a tape that does not fit doubles, if nearly all its values will be doubles or pairs of them all the same.
pub(super) fn kernels_in_doubles(tape: &Tape, grids: &[double::DoubleRounding], isa: Isa) -> Option<Fallbacks> {
    /// Leaves a double room for the integer bits of a usual value.
    const MOST_FRACTION_BITS: i64 = 40;
    let is_short = |format: &Format| match format.family {
        Family::Float(float) => float.precision <= 53,
        Family::Fixed(fixed) => fixed.unit >= -MOST_FRACTION_BITS,
        Family::Exact | Family::Unrounded { .. } => true,
    };
    // A state that is never rounded keeps growing.
    let mut states = tape.runs.iter().flat_map(|run| &run.states);
    let suits = formats(tape).all(is_short) && states.all(|state| state.format.width().is_some());
    suits.then(|| Fallbacks::plan(tape, grids, isa))
}

/// Numbers of any size, in the reference's own type.
pub enum Unbounded {
    Reference(Vec<Format>),
    SoftFloat(Vec<Format>),
    /// In doubles for as long as the operands are doubles.
    Doubles(Vec<double::DoubleRounding>),
}

impl Unbounded {
    pub fn reference(tape: &Tape) -> Self {
        Self::Reference(formats(tape).copied().collect())
    }

    pub fn softfloat(tape: &Tape) -> Self {
        Self::SoftFloat(formats(tape).copied().collect())
    }

    pub fn doubles<'f>(formats: impl Iterator<Item = &'f Format>) -> Self {
        Self::Doubles(double::DoubleRounding::for_each(formats))
    }
}

impl Arithmetic for Unbounded {
    type Number = Value;

    const SLOW: bool = true;

    #[inline]
    fn apply(&self, site: usize, op: Op, operands: [&Value; 3], random: u32) -> (Value, Flags) {
        let (format, shortcut) = match self {
            Self::Reference(formats) => (&formats[site], None),
            Self::SoftFloat(formats) => (&formats[site], softfloat::apply(op, operands, &formats[site])),
            Self::Doubles(grids) => return in_doubles(&grids[site], op, operands, random),
        };
        shortcut.unwrap_or_else(|| reference::apply(op, operands, format, random))
    }
}

/// Fixed point too wide for a double.
pub struct WideFixed {
    roundings: Vec<(Option<fixed_point::FixedRounding>, double::DoubleRounding)>,
    kernels: Option<Fallbacks>,
}

impl WideFixed {
    pub fn new(tape: &Tape, isa: Isa) -> Self {
        let grids = double::DoubleRounding::for_each(formats(tape));
        let kernels = kernels_in_doubles(tape, &grids, isa);
        Self { roundings: formats(tape).map(fixed_point::FixedRounding::new).zip(grids).collect(), kernels }
    }
}

impl Arithmetic for WideFixed {
    type Number = I64F64;

    #[inline]
    fn apply(&self, site: usize, op: Op, operands: [&I64F64; 3], random: u32) -> (I64F64, Flags) {
        let (fixed, doubles) = &self.roundings[site];
        let in_fixed = fixed.as_ref().and_then(|grid| grid.apply(op, operands.map(|operand| *operand), random));
        in_fixed.unwrap_or_else(|| in_doubles(doubles, op, operands, random))
    }

    fn lanes(&self) -> usize {
        self.kernels.as_ref().map_or(1, |kernels| kernels.lanes)
    }

    fn kernel(&self, site: usize, call: Call<'_, I64F64>) -> Option<Outcome> {
        self.kernels.as_ref()?.run(site, call)
    }
}

/// Formats that fit `f32` or `f64`.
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

impl<T: Carrier> Arithmetic for Native<T> {
    type Number = T;

    #[inline(always)]
    fn apply(&self, site: usize, op: Op, operands: [&T; 3], random: u32) -> (T, Flags) {
        in_doubles(&self.grids[site], op, operands, random)
    }

    fn lanes(&self) -> usize {
        LANES
    }

    #[inline]
    fn kernel(&self, site: usize, mut call: Call<'_, T>) -> Option<Outcome> {
        let quick = self.kernels.run(site, &mut call, |op, x| self.apply(site, op, [&x; 3], 0).0);
        quick.or_else(|| self.fallbacks.run(site, call))
    }

    fn schedule(&self, tape: &Tape, watched: &[Span]) -> Option<Schedule<T>> {
        Schedule::new(
            tape,
            watched,
            Format::of(T::FAMILY),
            |site| self.kernels.runs_rows(site),
            |sites| self.kernels.turns(tape, &self.grids, sites),
        )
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
