//! Equation text, to a graph whose names are resolved and whose shapes agree.

mod admit;
mod check;
mod formula;
mod infer;
mod moves;
mod nodes;
mod parse;
mod rename;
mod rule;
mod shape;
mod syntax;
mod token;

pub use check::{MAX_ELEMENTS, MAX_WEIGHTS, check};
pub use infer::Scope;
pub use nodes::{Assignment, Graph, HALT, INPUT, Input, NodeId, READOUT, Source, Start};
pub use parse::{parse_cell, parse_expression};
pub use rename::rename;
pub use rule::{Callee, next_shape};
pub use shape::Shape;
pub use syntax::{Cell, Equation, Expr, Term};
pub use token::is_name;
