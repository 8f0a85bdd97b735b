//! A graph and a precision, lowered to a flat tape in which every rounding is explicit.

mod bias;
mod constants;
mod doubles;
mod emit;
mod hls;
mod idle;
mod instruction;
mod lower;
pub mod slope;

pub use constants::Constants;
pub use doubles::Doubles;
pub use idle::refuse_idle_options;
pub use instruction::{
    Action, Halt, Instruction, Jump, Lines, Operand, Run, Slot, Span, Tape, Variable, table_position,
};
pub use lower::lower;
