//! A cell whose names are resolved and whose shapes agree. It knows no format and no weight's value.

use std::ops::Range;

use super::shape::Shape;
use super::syntax::Expr;
use crate::base::error::Place;
use crate::number::{Op, Value};

/// The name of the input, and that of the readout's variable.
pub const INPUT: &str = "x";
pub const READOUT: &str = "y";
/// The variable of the halting expression.
pub const HALT: &str = "halt";

pub type NodeId = usize;

#[derive(Clone, Debug)]
pub enum Source {
    Input,
    /// A state as the step begins; in the readout, as it was last stored.
    State(usize),
    /// A weight or param that is a scalar or a vector.
    Constant(String),
    Literal {
        value: Value,
        exact: bool,
    },
    Slice(NodeId, usize),
    /// An operation on each element. A function of one argument has it twice.
    Map(Op, [NodeId; 2]),
    MatVec(String, NodeId),
    /// `sum`, `min` or `max` of a vector's elements.
    Fold(Op, NodeId),
    /// The rounding that ends an equation.
    Assign(NodeId),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub source: Source,
    pub shape: Shape,
    pub place: Place,
}

/// An equation: a run of nodes whose last is its assignment.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub variable: String,
    pub nodes: Range<NodeId>,
}

#[derive(Clone, Debug)]
pub enum Start {
    Zero,
    Weight(String),
    Formula(Expr),
}

#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    pub shape: Shape,
    pub start: Start,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Graph {
    /// The width of the input.
    pub inputs: usize,
    /// Whether the input is a signal's samples, which round to the format of `x`, and not one-hot.
    pub reads_samples: bool,
    pub states: Vec<State>,
    pub nodes: Vec<Node>,
    pub equations: Vec<Assignment>,
    pub readout: Option<Assignment>,
    /// The halting expression, and the most steps that may follow the input.
    pub halt: Option<(Assignment, u64)>,
}

impl Graph {
    /// The names that `+NAME=F` and `--watch` can refer to.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let assigned = self.all_equations().map(|equation| equation.variable.as_str());
        self.states.iter().map(|state| state.name.as_str()).chain(assigned).chain(self.reads_samples.then_some(INPUT))
    }

    /// The equations of a step, then those that read its result.
    pub fn all_equations(&self) -> impl Iterator<Item = &Assignment> {
        self.equations.iter().chain(&self.readout).chain(self.halt.as_ref().map(|halt| &halt.0))
    }

    /// How many elements the readout has.
    pub fn outputs(&self) -> Option<usize> {
        self.readout.as_ref().map(|readout| self.nodes[readout.nodes.end - 1].shape.len())
    }

    /// The weights and params that a run reads, some more than once.
    pub fn constants(&self) -> impl Iterator<Item = &str> {
        let starts = self.states.iter().filter_map(|state| match &state.start {
            Start::Weight(name) => Some(name.as_str()),
            _ => None,
        });
        starts.chain(self.nodes.iter().filter_map(|node| match &node.source {
            Source::Constant(name) | Source::MatVec(name, _) => Some(name.as_str()),
            _ => None,
        }))
    }
}
