//! Equation text, to a checked graph, to a flat tape in which every rounding is explicit.

mod check;
mod formula;
mod graph;
mod hls;
mod infer;
mod lower;
mod parse;
mod shape;
pub mod slope;
mod syntax;
mod tape;
mod token;

pub use check::{MAX_ELEMENTS, MAX_WEIGHTS, check};
pub use graph::{Graph, HALT, INPUT, READOUT, Source};
pub use infer::Scope;
pub use lower::{Constants, lower};
pub use parse::{parse_cell, parse_expression};
pub use shape::{Shape, next_shape};
pub use syntax::{Cell, Expr, Term};
pub use tape::{Action, Halt, Instruction, Run, Slot, Span, Tape, Variable};
pub use token::is_name;
