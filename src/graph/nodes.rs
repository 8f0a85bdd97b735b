//! A cell whose names are resolved and whose shapes agree. It knows no format and no weight's value.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::shape::Shape;
use super::syntax::Expr;
use crate::base::error::Place;
use crate::number::{Family, Op, Part, Precision, Value};

/// The name of the input, and that of the readout's variable.
pub const INPUT: &str = "x";
pub const READOUT: &str = "y";
/// The variable of the halting expression.
pub const HALT: &str = "halt";

pub type NodeId = usize;

/// `x`, or one of the named inputs.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub shape: Shape,
}

impl Input {
    /// An input of width 1 is a scalar.
    pub fn new(name: &str, width: usize) -> Self {
        Self { name: name.to_owned(), shape: if width > 1 { Shape::Vector(width) } else { Shape::Scalar } }
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    Input(usize),
    /// A state as the step begins; in the readout, as it was last stored.
    State(usize),
    /// In the readout, one of [`Graph::carried`].
    Carried(usize),
    /// A weight or param.
    Constant(String),
    Literal {
        value: Value,
        exact: bool,
    },
    /// The step of a variable's format, or else this node.
    Scale(String, NodeId),
    /// Neighbouring elements of a node, from this one on.
    View(NodeId, usize),
    /// For each element, its position among those of `parts`, taken one after another.
    Move {
        parts: Vec<NodeId>,
        positions: Vec<u32>,
    },
    /// An operation on each element. A function of one argument has it twice.
    Map(Op, [NodeId; 2]),
    Fma([NodeId; 3]),
    /// `where`: the condition, and the two branches.
    Select([NodeId; 3]),
    /// A table, and the indices.
    Lookup([NodeId; 2]),
    /// A matrix of weights times a vector.
    MatVec(String, NodeId),
    /// Any other `@`.
    Product([NodeId; 2]),
    /// `sum`, `min` or `max`, of all elements or along an axis of a matrix.
    Fold(Op, NodeId, Option<usize>),
    /// The rounding that ends an equation.
    Assign(NodeId),
}

impl Source {
    /// The nodes that it reads.
    pub fn operands(&self) -> &[NodeId] {
        match self {
            Self::Input(_) | Self::State(_) | Self::Carried(_) | Self::Constant(_) | Self::Literal { .. } => &[],
            Self::Scale(_, node)
            | Self::View(node, _)
            | Self::MatVec(_, node)
            | Self::Fold(_, node, _)
            | Self::Assign(node) => std::slice::from_ref(node),
            Self::Move { parts, .. } => parts,
            Self::Map(_, nodes) | Self::Lookup(nodes) | Self::Product(nodes) => nodes,
            Self::Fma(nodes) | Self::Select(nodes) => nodes,
        }
    }

    /// Whether it is an operation, and so has random bits of its own under `sr`.
    pub fn rounds(&self) -> bool {
        match self {
            Self::Map(..) | Self::Fma(_) | Self::MatVec(..) | Self::Product(_) | Self::Fold(..) | Self::Assign(_) => {
                true
            }
            Self::Input(_) | Self::State(_) | Self::Carried(_) | Self::Constant(_) | Self::Literal { .. } => false,
            Self::Scale(..) | Self::View(..) | Self::Move { .. } | Self::Select(_) | Self::Lookup(_) => false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub source: Source,
    pub shape: Shape,
    /// Whether it lies in a branch of `where`.
    pub is_guarded: bool,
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
    /// The width of all the inputs together.
    pub inputs: usize,
    pub named_inputs: Vec<Input>,
    /// Whether the input is a signal's samples, which round to the format of `x`, and not one-hot.
    pub reads_samples: bool,
    pub states: Vec<State>,
    pub nodes: Vec<Node>,
    pub equations: Vec<Assignment>,
    pub readout: Option<Assignment>,
    /// The halting expression, and the most steps that may follow the input.
    pub halt: Option<(Assignment, u64)>,
    /// What `--assert` asks after each step. Each has its text in place of a variable.
    pub assertions: Vec<Assignment>,
    /// The variables other than states that the readout names, each with the node of its last value in a step.
    /// They are kept as states are, so that a readout depends on the state alone.
    pub carried: Vec<(String, NodeId)>,
    /// The sums that add its bias to a product of a convolution.
    pub biased_convolutions: Vec<NodeId>,
    /// What the reference runs, if that is not this.
    pub reference: Option<Box<Graph>>,
}

impl Graph {
    /// The names that `+NAME=F` and `--watch` can refer to.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let assigned = self.all_equations().map(|equation| equation.variable.as_str());
        self.states.iter().map(|state| state.name.as_str()).chain(assigned).chain(self.sample_names())
    }

    /// The shape of a variable's last value.
    pub fn shape_of(&self, name: &str) -> Option<Shape> {
        let assigned = self.all_equations().filter(|equation| equation.variable == name).last();
        let assigned = assigned.map(|equation| self.nodes[equation.nodes.end - 1].shape);
        let state = self.states.iter().find(|state| state.name == name).map(|state| state.shape);
        assigned
            .or(state)
            .or_else(|| self.named_inputs.iter().find(|input| input.name == name).map(|input| input.shape))
    }

    /// What the model puts out: `y`, or else each variable that is no state and that nothing reads, or else its states.
    pub fn results(&self) -> Vec<&str> {
        let compared =
            |name: &&str| self.reference.as_ref().is_none_or(|other| other.shape_of(name) == self.shape_of(name));
        if self.shape_of(READOUT).is_some() && compared(&READOUT) {
            return vec![READOUT];
        }
        let of_step = self.equations.iter().flat_map(|equation| &self.nodes[equation.nodes.clone()]);
        let read: FxHashSet<NodeId> = of_step.flat_map(|node| node.source.operands()).copied().collect();
        let last = self.equations.iter().rev().unique_by(|equation| &equation.variable);
        let unread = last.filter(|equation| !read.contains(&(equation.nodes.end - 1)));
        let states = self.states.iter().map(|state| state.name.as_str());
        let is_state: FxHashSet<&str> = states.clone().collect();
        let names = unread.map(|equation| equation.variable.as_str()).filter(|name| !is_state.contains(name));
        match names.filter(compared).collect_vec() {
            names if names.is_empty() => states.collect(),
            names => names.into_iter().rev().collect(),
        }
    }

    /// About how many scalar operations a step takes.
    pub fn operations(&self) -> usize {
        self.nodes
            .iter()
            .filter(|node| node.source.rounds())
            .map(|node| node.shape.len() * (1 + self.terms(node)))
            .sum()
    }

    /// How many products each element of a node adds up.
    pub(super) fn terms(&self, node: &Node) -> usize {
        match node.source {
            Source::MatVec(_, vector) => self.nodes[vector].shape.len(),
            Source::Product([left, _]) => self.nodes[left].shape.columns(),
            _ => 0,
        }
    }

    /// Whether any result can leap when an operand moves by a hair.
    pub fn has_jumps(&self) -> bool {
        self.nodes.iter().any(|node| match node.source {
            Source::Map(op, _) => op.jumps(),
            Source::Select(_) | Source::Lookup(_) => true,
            _ => false,
        })
    }

    /// The variables whose values go straight into a table. A runtime's table of a function is written as that function
    /// of a variable that the model pins in fixed point.
    pub fn table_indices(&self, precision: &Precision) -> FxHashSet<&str> {
        let assigned: FxHashMap<NodeId, &str> =
            self.all_equations().map(|equation| (equation.nodes.end - 1, equation.variable.as_str())).collect();
        let is_pinned = |name: &&str| {
            precision.is_pinned(Part::Variable, name) && matches!(precision.format_of(name).family, Family::Fixed(_))
        };
        let index = |node: &Node| match node.source {
            Source::Lookup([_, index]) => assigned.get(&index).copied(),
            Source::Map(Op::Function(_), [argument, _]) => assigned.get(&argument).copied().filter(is_pinned),
            _ => None,
        };
        self.nodes.iter().filter_map(index).collect()
    }

    /// The same without a readout, and so with nothing kept for one.
    pub fn without_readout(&self) -> Self {
        Self { carried: Vec::new(), assertions: Vec::new(), readout: None, halt: None, ..self.clone() }
    }

    /// The inputs, if they are a signal's samples.
    pub fn sample_names(&self) -> impl Iterator<Item = &str> {
        self.named_inputs.iter().filter(|_| self.reads_samples).map(|input| input.name.as_str())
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
        let of_reference: Vec<&str> = self.reference.iter().flat_map(|reference| reference.constants()).collect();
        starts.chain(self.operand_constants()).chain(of_reference)
    }

    /// The weights and params that these equations name, which are those that round to the format of weights.
    pub fn operand_constants(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| match &node.source {
            Source::Constant(name) | Source::MatVec(name, _) => Some(name.as_str()),
            _ => None,
        })
    }
}
