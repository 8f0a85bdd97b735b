//! What the numbers of a run mean.

use super::number::Number;
use crate::number::{Flags, Op, Value};

/// The operations of one tape, on numbers of one type. `site` is the position of an instruction in that tape.
///
/// Nothing here has a default: one that is right for floats would be unsound for numbers that stand for many values.
pub trait Domain {
    type Number: Number;

    /// Whether one operation can take so long that the clock must be read at every step.
    const SLOW: bool;

    /// One operation, rounded to the instruction's format.
    fn apply(&self, site: usize, op: Op, operands: [&Self::Number; 3], random: u32) -> (Self::Number, Flags);

    /// The value of a number on which a choice depends, such as the condition of `where`.
    fn settle(&self, number: &Self::Number) -> Value;

    /// Whether a result since the last call holds only on a condition, which its instruction must state each time.
    fn was_conditional(&self) -> bool;
}
