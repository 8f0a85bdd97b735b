//! Numbers of any size, in the reference's own type.

use super::meaning::Domain;
use super::number::Number;
use super::operation::in_doubles;
use crate::number::{Flags, Format, Op, Value, double, reference, softfloat};
use crate::tape::Tape;

pub fn formats(tape: &Tape) -> impl Iterator<Item = &Format> {
    tape.instructions.iter().map(|instruction| &instruction.format)
}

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

impl Domain for Unbounded {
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

    #[inline]
    fn settle(&self, number: &Value) -> Value {
        number.to_value()
    }

    #[inline(always)]
    fn was_conditional(&self) -> bool {
        false
    }
}
