//! Equation text, to a graph whose names are resolved and whose shapes agree.

mod admit;
mod call;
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
mod tensors;
mod token;
mod window;

pub use call::Callee;
pub use check::{MAX_WEIGHTS, check};
pub use infer::Scope;
pub use nodes::{Assignment, Graph, HALT, INPUT, Input, NodeId, READOUT, Source, Start};
pub use parse::{parse_cell, parse_expression};
pub use rename::rename;
pub use rule::next_shape;
pub use shape::{MAX_AXES, Shape, Stretch, broadcast, from_either_end, positions, strides};
pub use syntax::{Cell, Equation, Expr, Term};
pub use tensors::MAX_ELEMENTS;
pub use token::is_name;
pub use window::Window;
