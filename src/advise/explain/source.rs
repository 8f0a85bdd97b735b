//! The places where error enters a run: its constants, and each operation.

use std::sync::Arc;

use itertools::Itertools;

use crate::advise::part::Part;
use crate::cell::{Action, Instruction, Slot, Tape};
use crate::number::{Family, Flags, Float, Format, Matrix, Op, Precision, Value, reference};
use crate::search::walk::difference;

/// One rounding, with its numbers.
#[derive(Clone)]
pub struct Rounded {
    pub origin: Origin,
    /// The true value, as near as matters, and what became of it.
    pub truth: Value,
    pub result: Value,
    pub format: Format,
}

#[derive(Clone)]
pub enum Origin {
    Operation {
        expression: String,
        /// The variable whose equation it is in, and which element of a longer result this is.
        variable: String,
        element: Option<usize>,
        /// `None` for `W @ v` and `sum(v)`, which round many times.
        applied: Option<(Op, [Value; 2])>,
    },
    Store(String),
    Weight(String),
    Sample(String),
    Literal,
    Start(String),
}

impl Rounded {
    pub fn overflows(&self) -> bool {
        self.truth.is_finite() && self.format.for_constants().round(&self.truth, 0).1.contains(Flags::OVERFLOW)
    }
}

/// Where a tape keeps a constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    Register(usize),
    Matrix(usize, usize),
}

/// The model's tape alone, and what its constants should have been.
pub struct Sources<'a> {
    pub tape: Tape,
    precision: &'a Precision,
    /// The tape's registers and matrices, with the reference's constants in place of its own.
    pub registers: Vec<Value>,
    pub matrices: Vec<Arc<Matrix>>,
    /// A format in which an operation's error is nothing beside the model's.
    wide: Format,
    /// Whether doubles will do for that in `W @ v`, which is most of the work in a large model.
    is_narrow: bool,
}

/// The registers that no instruction writes: the same ones in the same order, at any precision.
fn fixed_registers(tape: &Tape) -> impl Iterator<Item = usize> {
    let mut results = tape.instructions.iter().map(|instruction| instruction.result.span).peekable();
    (0..tape.registers.len()).filter(move |register| {
        results.next_if(|span| span.range().end <= *register);
        results.peek().is_none_or(|span| *register < span.start)
    })
}

impl<'a> Sources<'a> {
    pub fn new(tape: Tape, precision: &'a Precision, reference: Tape) -> Self {
        let mut registers = tape.registers.clone();
        for (own, twin) in fixed_registers(&tape).zip(fixed_registers(&reference)) {
            registers[own] = reference.registers[twin].clone();
        }
        let bits = precision.formats().filter_map(|format| format.significand()).max().unwrap_or(0);
        let wide = Format::of(Family::Float(Float::mpfr(2 * bits + 64)));
        let matrices = reference.matrices;
        let is_narrow = precision.default_reference().format == Format::FP64;
        Self { tape, precision, registers, matrices, wide, is_narrow }
    }

    /// Each constant and start value that was rounded, and its error.
    pub fn constants(&self) -> impl Iterator<Item = (Home, f64)> {
        let registers = fixed_registers(&self.tape).map(Home::Register);
        let entries =
            |(matrix, values): (usize, &Arc<Matrix>)| (0..values.len()).map(move |at| Home::Matrix(matrix, at));
        let homes = registers.chain(self.matrices.iter().enumerate().flat_map(entries));
        let error = |home| {
            let [result, truth] = self.values(home);
            (home, difference(&result, &truth))
        };
        homes.map(error).filter(|constant| constant.1 != 0.0)
    }

    fn values(&self, home: Home) -> [Value; 2] {
        match home {
            Home::Register(register) => [self.tape.registers[register].clone(), self.registers[register].clone()],
            Home::Matrix(matrix, at) => [self.tape.matrices[matrix].get(at), self.matrices[matrix].get(at)],
        }
    }

    pub fn constant(&self, home: Home) -> Rounded {
        let (tape, run) = (&self.tape, &self.tape.runs[0]);
        let reader = tape.instructions.iter().find(|instruction| match (home, &instruction.action) {
            (Home::Register(at), _) => instruction.operands().iter().any(|read| read.span.range().contains(&at)),
            (Home::Matrix(matrix, _), Action::MatVec { matrix: read, .. }) => matrix == *read,
            _ => false,
        });
        let weight = run.weights.iter().find_map(|(name, slot)| match (home, *slot) {
            (Home::Register(at), Slot::Registers(span)) if span.range().contains(&at) => {
                Some(if span.len > 1 { format!("{name}[{}]", at - span.start) } else { name.clone() })
            }
            (Home::Matrix(matrix, at), Slot::Matrix(slot)) if matrix == slot => {
                let columns = reader?.operands()[0].span.len;
                Some(format!("{name}[{}][{}]", at / columns, at % columns))
            }
            _ => None,
        });
        let state = run.states.iter().find_map(|state| match home {
            Home::Register(at) if state.span.range().contains(&at) => Some((run.state_name(at), state.format)),
            _ => None,
        });
        let (origin, format) = match (weight, state) {
            (Some(name), _) => (Origin::Weight(name), Part::Weights.format(self.precision)),
            (_, Some((name, format))) => (Origin::Start(name), format),
            _ => (Origin::Literal, self.precision.format_of(reader.map_or("", |reader| &reader.variable))),
        };
        let [result, truth] = self.values(home);
        Rounded { origin, truth, result, format }
    }

    /// The rounding of one of a step's `samples` into `frame`.
    pub fn sample(&self, index: usize, samples: &[Value], frame: &[Value]) -> Option<Rounded> {
        let input = self.tape.runs[0].samples.as_ref()?;
        let (truth, result) = (samples[index].clone(), frame[input.span.start + index].clone());
        Some(Rounded { origin: Origin::Sample(input.element_name(index)), truth, result, format: input.format })
    }

    /// One element of an instruction's result, had it not rounded the operands in `frame`.
    pub fn truth(&self, instruction: &Instruction, element: usize, frame: &[Value]) -> Value {
        let apply = |op, operands: [&Value; 3]| reference::apply(op, operands, &self.wide, 0).0;
        match instruction.action {
            Action::Map(op, operands) => {
                let [a, b] = operands.map(|operand| &frame[operand.span.broadcast(element)]);
                if op == Op::Copy { a.clone() } else { apply(op, [a, b, b]) }
            }
            Action::MatVec { matrix, vector, .. } => {
                let terms = self.tape.matrices[matrix].row(element).zip(&frame[vector.span.range()]);
                let rough = self.is_narrow.then(|| terms.clone().map(|(w, v)| w.approximate() * v.approximate()).sum());
                if let Some(total) = rough.filter(|total: &f64| total.is_normal()) {
                    return Value::Double(total);
                }
                terms.fold(Value::ZERO, |total, (w, v)| apply(Op::Fma, [&w, v, &total]))
            }
            Action::Fold(op, vector) => {
                let terms = frame[vector.span.range()].iter().cloned();
                terms.reduce(|total, v| apply(op, [&total, &v, &v])).unwrap_or(Value::ZERO)
            }
        }
    }

    pub fn operation(&self, instruction: &Instruction, element: usize, frame: &[Value]) -> Rounded {
        let Instruction { action, result, variable, place, format, .. } = instruction;
        let applied = match action {
            Action::Map(op, operands) => Some((*op, operands.map(|read| frame[read.span.broadcast(element)].clone()))),
            _ => None,
        };
        // A store is a copy whose place is the state's declaration.
        let store = self.tape.stores.iter().find(|store| store.0 == result.span && place.text() == variable);
        let origin = match store {
            Some((_, state)) => Origin::Store(self.tape.runs[0].state_name(state.start + element)),
            None => Origin::Operation {
                expression: place.text().split_whitespace().join(" "),
                variable: variable.clone(),
                element: (result.span.len > 1).then_some(element),
                applied,
            },
        };
        let (truth, result) = (self.truth(instruction, element, frame), frame[result.span.start + element].clone());
        Rounded { origin, truth, result, format: *format }
    }
}
