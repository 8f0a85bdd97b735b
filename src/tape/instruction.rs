//! One step of a cell at a precision: instructions over a flat array of registers.

use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Place;
use crate::graph::Shape;
use crate::number::{Envelope, Format, Function, Matrix, Op, Scaled, Storage, Value};

/// Neighbouring registers that hold a value.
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
}

/// Registers, and what they can hold.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub span: Span,
    pub envelope: Envelope,
    /// How many neighbouring elements of a result meet each register: a whole row, if this runs down each column.
    pub repeat: usize,
}

impl Operand {
    pub fn new(span: Span, envelope: Envelope) -> Self {
        Self { span, envelope, repeat: 1 }
    }

    /// The register that an element of a result meets. An operand that is too short starts over.
    #[inline]
    pub fn at(&self, element: usize) -> usize {
        let Span { start, len } = self.span;
        if len == 1 {
            start
        } else if self.repeat == 1 && element < len {
            start + element
        } else {
            start + element / self.repeat % len
        }
    }
}

/// The runs of elements that a fold combines: all of them, each row, or each column.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    pub terms: usize,
    /// From the start of one line to that of the next, and from one term to the next.
    line_step: usize,
    term_step: usize,
}

impl Lines {
    pub fn of(shape: Shape, axis: Option<usize>) -> Self {
        match axis {
            None => Self { terms: shape.len(), line_step: 0, term_step: 1 },
            Some(0) => Self { terms: shape.rows(), line_step: 1, term_step: shape.columns() },
            Some(_) => Self { terms: shape.columns(), line_step: shape.columns(), term_step: 1 },
        }
    }

    #[inline]
    pub fn registers(self, operand: &Operand, line: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let start = operand.span.start;
        (0..self.terms).map(move |term| start + self.place(line, term))
    }

    /// Among the elements of the operand.
    #[inline]
    pub fn place(self, line: usize, term: usize) -> usize {
        line * self.line_step + term * self.term_step
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    /// An operation on each element. A function of one argument has it twice.
    Map(Op, [Operand; 2]),
    Fma([Operand; 3]),
    /// Each product and each sum rounds; under `fma`, each product after the first rounds with its sum.
    MatVec {
        matrix: usize,
        vector: Operand,
        fma: bool,
    },
    /// Likewise, of a left operand of `terms` columns and a right one of `columns`.
    Product {
        operands: [Operand; 2],
        terms: usize,
        columns: usize,
        fma: bool,
    },
    /// Combines two or more elements in ascending order, rounding each time.
    Fold(Op, Operand, Lines),
    /// Copies a register of one of `parts` to each element.
    Move {
        parts: Vec<Operand>,
        registers: Vec<u32>,
    },
    /// Copies the second where the first is not 0, and the third where it is.
    Select([Operand; 3]),
    /// Copies the element of the first that each of the second names.
    Lookup([Operand; 2]),
    /// Brings numbers of fp32 into a scaled format.
    Scale {
        operand: Operand,
        scaled: Scaled,
        columns: usize,
    },
}

impl Action {
    pub fn operands(&self) -> &[Operand] {
        match self {
            Self::Map(_, operands) | Self::Product { operands, .. } | Self::Lookup(operands) => operands,
            Self::Fma(operands) | Self::Select(operands) => operands,
            Self::Move { parts, .. } => parts,
            Self::MatVec { vector: operand, .. } | Self::Fold(_, operand, _) | Self::Scale { operand, .. } => {
                std::slice::from_ref(operand)
            }
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Operand] {
        match self {
            Self::Map(_, operands) | Self::Product { operands, .. } | Self::Lookup(operands) => operands,
            Self::Fma(operands) | Self::Select(operands) => operands,
            Self::Move { parts, .. } => parts,
            Self::MatVec { vector: operand, .. } | Self::Fold(_, operand, _) | Self::Scale { operand, .. } => {
                std::slice::from_mut(operand)
            }
        }
    }

    /// Whether it only copies numbers, so that its format means nothing.
    pub fn only_moves(&self) -> bool {
        matches!(self, Self::Move { .. } | Self::Select(_) | Self::Lookup(_))
    }

    /// The registers of the factors of each term in an element of a [`Self::Product`].
    #[inline]
    pub fn factors(
        [a, b]: &[Operand; 2],
        terms: usize,
        columns: usize,
        element: usize,
    ) -> impl Iterator<Item = [usize; 2]> + Clone + use<> {
        let row = a.span.start + element / columns * terms;
        let column = b.span.start + element % columns;
        (0..terms).map(move |term| [row + term, column + term * columns])
    }
}

/// The element of a table of `len` that an index names, if it is whole and within range.
pub fn table_position(index: f64, len: usize) -> Option<usize> {
    (index >= 0.0 && index < len as f64 && index.fract() == 0.0).then_some(index as usize)
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub action: Action,
    /// The format of every rounding in the action.
    pub format: Format,
    /// Registers that nothing else writes, above all those that the action reads.
    pub result: Operand,
    pub shape: Shape,
    /// Names the operation to the random bits. It depends on the equations alone.
    pub stream: u64,
    /// Whether a result can be one that the format can neither hold nor saturate.
    pub can_be_invalid: bool,
    /// Whether it lies in a branch of `where`, so that what happens in it counts only if its result is taken.
    pub is_guarded: bool,
    /// The position of its run among those of the tape.
    pub run: usize,
    /// The variable that the equation assigns, and whether that is a state.
    pub variable: String,
    pub feeds_state: bool,
    pub place: Place,
}

impl Instruction {
    #[inline]
    pub fn operands(&self) -> &[Operand] {
        self.action.operands()
    }

    /// About how many scalar operations it takes.
    #[inline]
    pub fn cost(&self) -> usize {
        let each = match &self.action {
            Action::Map(op, _) if op.is_irrational() || *op == Op::Pow => 10,
            Action::Map(..) | Action::Fma(_) | Action::Move { .. } | Action::Select(_) | Action::Lookup(_) => 1,
            Action::Scale { .. } => 4,
            Action::MatVec { vector, .. } => 2 * vector.span.len,
            Action::Product { terms, .. } => 2 * terms,
            Action::Fold(_, _, lines) => 2 * lines.terms,
        };
        each * self.result.span.len
    }
}

/// Where a variable's value is once a step is over.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub shape: Shape,
    /// fp32, if it is scaled.
    pub format: Format,
    pub is_scaled: bool,
    /// Whether it is among the states only so that the readout can name it.
    pub is_carried: bool,
}

impl Variable {
    pub fn new(name: &str, span: Span, shape: Shape, storage: Storage) -> Self {
        let is_scaled = matches!(storage, Storage::Scaled(_));
        Self { name: name.to_owned(), span, shape, format: storage.format(), is_scaled, is_carried: false }
    }

    pub(super) fn operand(&self) -> Operand {
        Operand::new(self.span, Envelope::of(&self.format))
    }

    /// `S[3, 17]`, `c[3]`, or `s` for a scalar.
    pub fn element_name(&self, element: usize) -> String {
        format!("{}{}", self.name, self.shape.subscript(element))
    }
}

/// How a model goes on after its input: it reads `symbol` until every element of `span` is above 0.
#[derive(Clone, Copy, Debug)]
pub struct Halt {
    pub span: Span,
    pub symbol: usize,
    pub max_extra_steps: u64,
}

/// An operation whose result leaps at some values of its operands, which keep their registers until the next step.
///
/// The condition of `where` counts as a `sign`, and the index of a table as a `floor`.
#[derive(Clone, Copy, Debug)]
pub struct Jump {
    pub op: Op,
    pub operands: [Operand; 2],
    /// Of its result.
    pub len: usize,
    pub is_in_readout: bool,
}

/// Where the tape keeps one use of a weight or param.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Registers(Span),
    Matrix(usize),
    /// Some columns of a matrix in which `+bias` has joined two weights.
    Columns {
        matrix: usize,
        first: usize,
        count: usize,
    },
}

/// The cell at one precision. A tape holds several when they are to be compared step by step.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub states: Vec<Variable>,
    /// The other variables, which have no value before the first step.
    pub locals: Vec<Variable>,
    /// The samples of a signal, as this run has rounded them: one variable for each input.
    pub samples: Vec<Variable>,
    pub readout: Option<Variable>,
    pub halt: Option<Halt>,
    /// Each is named by its text, and has a value once the readout has run after a step. A reference has none.
    pub assertions: Vec<Variable>,
    /// Of assertions that cannot be worked out exactly, each with that of a shadow.
    pub assertion_jumps: Vec<[Jump; 2]>,
    /// Only those of a reference are listed.
    pub jumps: Vec<Jump>,
    pub weights: Vec<(String, Slot, Shape)>,
    /// The registers of what `scale` has found.
    pub scales: Vec<usize>,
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

    /// The input that a column of the signal belongs to, and which of its elements that is.
    pub fn sample(&self, column: usize) -> Option<(&Variable, usize)> {
        let register = self.samples.first()?.span.start + column;
        let input = self.samples.iter().find(|input| input.span.range().contains(&register))?;
        Some((input, register - input.span.start))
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
    /// How many there are.
    pub registers: usize,
    /// Start values, literals and the weights that are no matrix of a product, in the order of their registers. A lone
    /// number fills its span.
    pub constants: Vec<(Span, Arc<Matrix>)>,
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
    /// Each register before the first step. One that holds no constant is 0.
    pub fn start<N: Clone>(&self, number: impl Fn(&Value) -> N) -> Vec<N> {
        let mut registers = vec![number(&Value::ZERO); self.registers];
        for (span, values) in &self.constants {
            match values.len() {
                1 => registers[span.range()].fill(number(&values.get(0))),
                _ => span.range().zip(values.values()).for_each(|(at, value)| registers[at] = number(&value)),
            }
        }
        registers
    }

    /// The registers that no instruction writes: the same ones in the same order, at any precision.
    pub fn fixed_registers(&self) -> impl Iterator<Item = usize> {
        let mut results = self.instructions.iter().map(|instruction| instruction.result.span).peekable();
        (0..self.registers).filter(move |register| {
            results.next_if(|span| span.range().end <= *register);
            results.peek().is_none_or(|span| *register < span.start)
        })
    }

    /// [`Self::start`], with the constants of the same equations at another precision. It keeps its own scales.
    pub fn start_as_in(&self, other: &Self) -> Vec<Value> {
        let (mut start, others) = (self.start(Value::clone), other.start(Value::clone));
        for (own, twin) in self.fixed_registers().zip(other.fixed_registers()) {
            if self.runs[0].scales.binary_search(&own).is_err() {
                start[own] = others[twin].clone();
            }
        }
        start
    }

    /// About how many scalar operations a step and a readout take.
    pub fn cost(&self) -> u64 {
        self.instructions.iter().map(Instruction::cost).sum::<usize>() as u64 + 1
    }

    pub fn is_stochastic(&self) -> bool {
        self.instructions.iter().any(|instruction| instruction.format.is_stochastic())
    }

    /// Whether the sign of a zero can change anything but the sign of another zero. It can at a pole.
    pub fn sees_sign_of_zero(&self) -> bool {
        self.instructions.iter().any(|instruction| match instruction.action {
            Action::Map(Op::Div, [_, at]) | Action::Map(Op::Pow | Op::Function(Function::Rsqrt), [at, _]) => {
                at.envelope.minus_zero
            }
            Action::Map(Op::Atan2, [a, b]) => a.envelope.minus_zero || b.envelope.minus_zero,
            _ => false,
        })
    }
}
