//! The ways to carry out an instruction's operations. All give the same bits.

use fixed::types::I64F64;

use super::Number;
use super::cruise::Cruise;
use super::kernel::{Carrier, Kernels, LANES};
use crate::cell::Tape;
use crate::number::{Flags, Format, Op, Value, double, fixed_point, reference, softfloat};

/// An arithmetic for one tape. `site` is the position of an instruction in that tape.
pub trait Arithmetic {
    type Number: Number;

    /// How many words a machine should run side by side.
    const LANES: usize = 1;

    /// Whether one operation can take so long that the clock must be read at every step.
    const SLOW: bool = false;

    /// Below this many operations a kernel is not worth its start.
    const KERNEL_FROM: usize = 4;

    /// One operation, rounded to the instruction's format.
    fn apply(&self, site: usize, op: Op, operands: [&Self::Number; 3], random: u32) -> (Self::Number, Flags);

    /// Runs the whole instruction at once, if there is a kernel for it, and tells whether the result may have
    /// changed. A kernel reports no overflow.
    fn kernel(
        &self,
        _site: usize,
        _registers: &[Self::Number],
        _result: &mut [Self::Number],
        _lanes: usize,
    ) -> Option<bool> {
        None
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

/// Asks the reference.
#[cold]
#[inline(never)]
pub(super) fn slowly<N: Number>(op: Op, operands: [&N; 3], format: &Format, random: u32) -> (N, Flags) {
    let (value, flags) = reference::apply(op, operands.map(N::to_value).each_ref(), format, random);
    (N::from_value(&value), flags)
}

/// Numbers of any size, in the reference's own type.
pub enum Unbounded {
    Reference(Vec<Format>),
    SoftFloat(Vec<Format>),
    /// In doubles for as long as the operands are doubles, as they mostly are in `mpfr12`.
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
            Self::Doubles(grids) => {
                if let [Value::Double(a), Value::Double(b), Value::Double(c)] = operands
                    && let Some((result, flags)) = grids[site].apply(op, [*a, *b, *c], random)
                {
                    return (Value::Double(result), flags);
                }
                (&grids[site].format, None)
            }
        };
        shortcut.unwrap_or_else(|| reference::apply(op, operands, format, random))
    }
}

/// Fixed point too wide for a double.
pub struct WideFixed(Vec<(Option<fixed_point::FixedRounding>, double::DoubleRounding)>);

impl WideFixed {
    pub fn new(tape: &Tape) -> Self {
        Self(
            formats(tape)
                .map(fixed_point::FixedRounding::new)
                .zip(double::DoubleRounding::for_each(formats(tape)))
                .collect(),
        )
    }
}

impl Arithmetic for WideFixed {
    type Number = I64F64;

    #[inline]
    fn apply(&self, site: usize, op: Op, operands: [&I64F64; 3], random: u32) -> (I64F64, Flags) {
        let (fixed, doubles) = &self.0[site];
        let in_doubles = || {
            let [a, b, c] = operands.map(Number::as_double);
            let (result, flags) = doubles.apply(op, [a?, b?, c?], random)?;
            Some((fixed_point::from_value(&Value::Double(result)), flags))
        };
        let in_fixed = fixed.as_ref().and_then(|grid| grid.apply(op, operands.map(|operand| *operand), random));
        in_fixed.or_else(in_doubles).unwrap_or_else(|| slowly(op, operands, &doubles.format, random))
    }
}

/// Formats that fit `f32` or `f64`.
pub struct Native<T> {
    grids: Vec<double::DoubleRounding>,
    kernels: Kernels<T>,
    cruise: Option<Cruise>,
}

impl<T: Carrier> Native<T> {
    pub fn new(tape: &Tape, grids: Vec<double::DoubleRounding>, kernels: Kernels<T>) -> Self {
        Self { cruise: Cruise::new(tape, &grids), grids, kernels }
    }
}

impl<T: Carrier> Arithmetic for Native<T> {
    type Number = T;

    const LANES: usize = LANES;

    #[inline(always)]
    fn apply(&self, site: usize, op: Op, [a, b, c]: [&T; 3], random: u32) -> (T, Flags) {
        let grid = &self.grids[site];
        match grid.apply(op, [a.widen(), b.widen(), c.widen()], random) {
            Some((result, flags)) => (T::narrow(result), flags),
            None => slowly(op, [a, b, c], &grid.format, random),
        }
    }

    #[inline]
    fn kernel(&self, site: usize, registers: &[T], result: &mut [T], lanes: usize) -> Option<bool> {
        self.kernels.run(site, registers, result, lanes, |op, x| self.apply(site, op, [&x; 3], 0).0).then_some(true)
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
