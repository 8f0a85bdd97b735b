//! One operation on numbers of any type.

use super::number::Number;
use crate::number::double::DoubleRounding;
use crate::number::{Flags, Format, Op, reference};

/// Asks the reference.
#[cold]
#[inline(never)]
pub fn slowly<N: Number>(op: Op, operands: [&N; 3], format: &Format, random: u32) -> (N, Flags) {
    let (value, flags) = reference::apply(op, operands.map(N::to_value).each_ref(), format, random);
    (N::from_value(&value), flags)
}

/// In doubles if the operands are doubles and that settles the result, and else by the reference.
#[inline(always)]
pub fn in_doubles<N: Number>(grid: &DoubleRounding, op: Op, operands @ [a, b, c]: [&N; 3], random: u32) -> (N, Flags) {
    if let (Some(a), Some(b), Some(c)) = (a.as_double(), b.as_double(), c.as_double())
        && let Some((result, flags)) = grid.apply(op, [a, b, c], random)
    {
        return (N::from_double(result), flags);
    }
    slowly(op, operands, &grid.format, random)
}
