//! Equation text, to a checked graph, to a flat tape in which every rounding is explicit.

mod admit;
mod bias;
mod check;
mod constants;
mod emit;
mod formula;
mod graph;
mod hls;
mod idle;
mod infer;
mod lower;
mod moves;
mod parse;
mod rename;
mod rule;
mod shape;
pub mod slope;
mod syntax;
mod tape;
mod token;

pub use check::{MAX_ELEMENTS, MAX_WEIGHTS, check};
pub use constants::Constants;
pub use graph::{Graph, HALT, INPUT, Input, READOUT, Source};
pub use idle::refuse_idle_options;
pub use infer::Scope;
pub use lower::lower;
pub use parse::{parse_cell, parse_expression};
pub use rename::rename;
pub use rule::{Callee, next_shape};
pub use shape::Shape;
pub use syntax::{Cell, Equation, Expr, Term};
pub use tape::{Action, Halt, Instruction, Jump, Operand, Run, Slot, Span, Tape, Variable, table_position};
pub use token::is_name;
