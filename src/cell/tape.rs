//! One step of a cell at a precision: instructions over a flat array of registers.

use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Place;
use crate::number::{Envelope, Format, Matrix, Op, Value};

/// Neighbouring registers that hold a vector, or one that holds a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub len: usize,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// The register of an element. A scalar stands for every element.
    #[inline]
    pub fn broadcast(self, element: usize) -> usize {
        if self.len == 1 { self.start } else { self.start + element }
    }
}

/// Registers, and what they can hold.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub span: Span,
    pub envelope: Envelope,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// An operation on each element. A function of one argument has it twice.
    Map(Op, [Operand; 2]),
    /// Each product and each sum rounds; under `fma`, each product after the first rounds with its sum.
    MatVec { matrix: usize, vector: Operand, fma: bool },
    /// Combines two or more elements in ascending order, rounding each time.
    Fold(Op, Operand),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub action: Action,
    /// The format of every rounding in the action.
    pub format: Format,
    /// Registers that nothing else writes, above all those that the action reads.
    pub result: Operand,
    /// Names the operation to the random bits. It depends on the equations alone.
    pub stream: u64,
    /// Whether a result can be one that the format can neither hold nor saturate.
    pub can_be_invalid: bool,
    /// The position of its run among those of the tape.
    pub run: usize,
    /// The variable that the equation assigns, and whether that is a state.
    pub variable: String,
    pub feeds_state: bool,
    pub place: Place,
}

impl Instruction {
    pub fn operands(&self) -> &[Operand] {
        match &self.action {
            Action::Map(_, operands) => operands,
            Action::MatVec { vector, .. } | Action::Fold(_, vector) => std::slice::from_ref(vector),
        }
    }
}

/// Where a variable's value is once a step is over.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub format: Format,
    pub is_vector: bool,
}

impl Variable {
    /// `c[3]`, or `s` for a scalar.
    pub fn element_name(&self, element: usize) -> String {
        if self.is_vector { format!("{}[{element}]", self.name) } else { self.name.clone() }
    }
}

/// How a model goes on after its input: it reads `symbol` until every element of `span` is above 0.
#[derive(Clone, Copy, Debug)]
pub struct Halt {
    pub span: Span,
    pub symbol: usize,
    pub max_extra_steps: u64,
}

/// Where the tape keeps one use of a weight or param.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Registers(Span),
    Matrix(usize),
}

/// The cell at one precision. A tape holds several when they are to be compared step by step.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub states: Vec<Variable>,
    /// The other variables, which have no value before the first step.
    pub locals: Vec<Variable>,
    /// The samples of a signal, as this run has rounded them.
    pub samples: Option<Variable>,
    pub readout: Option<Variable>,
    pub halt: Option<Halt>,
    pub weights: Vec<(String, Slot)>,
    /// The weights and params that overflowed their format.
    pub overflowed_weights: Vec<String>,
    /// The literals and start values that overflowed their format.
    pub overflowed_literals: Vec<Place>,
}

impl Run {
    /// The name of the state element in `register`.
    pub fn state_name(&self, register: usize) -> String {
        let state = self.states.iter().find(|state| state.span.range().contains(&register));
        state.map(|state| state.element_name(register - state.span.start)).unwrap_or_default()
    }

    /// Whether a variable has a value before the first step, as a state and the readout do.
    pub fn has_start_value(&self, variable: &Variable) -> bool {
        self.locals.iter().chain(&self.samples).all(|local| local.span != variable.span)
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.readout
            .iter()
            .chain(&self.states)
            .chain(&self.locals)
            .chain(&self.samples)
            .find(|variable| variable.name == name)
    }
}

#[derive(Clone, Debug)]
pub struct Tape {
    /// Each register before the first step.
    pub registers: Vec<Value>,
    /// The states of all runs, which come first.
    pub state: Span,
    /// The one-hot symbol, or the samples of each run in turn.
    pub input: Span,
    /// Rounded weights.
    pub matrices: Vec<Arc<Matrix>>,
    /// The instructions of a step, then from `readout_from` those of the readout.
    pub instructions: Vec<Instruction>,
    pub readout_from: usize,
    /// The copies that end a step: from the registers of a new state to those of the old.
    pub stores: Vec<(Span, Span)>,
    /// What any register or matrix can hold.
    pub envelope: Envelope,
    pub runs: Vec<Run>,
}

impl Tape {
    /// About how many scalar operations a step and a readout take.
    pub fn cost(&self) -> u64 {
        let cost = |instruction: &Instruction| match instruction.action {
            Action::Map(op, _) => instruction.result.span.len * if op.is_irrational() { 10 } else { 1 },
            Action::MatVec { vector, .. } | Action::Fold(_, vector) => {
                2 * instruction.result.span.len * vector.span.len
            }
        };
        self.instructions.iter().map(cost).sum::<usize>() as u64 + 1
    }

    pub fn is_stochastic(&self) -> bool {
        self.instructions.iter().any(|instruction| instruction.format.is_stochastic())
    }

    /// Whether the sign of a zero can change anything but the sign of another zero. Only a divisor's can.
    pub fn sees_sign_of_zero(&self) -> bool {
        self.instructions
            .iter()
            .any(|instruction| matches!(instruction.action, Action::Map(Op::Div, [_, by]) if by.envelope.minus_zero))
    }
}
