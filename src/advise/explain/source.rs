//! The places where error enters a run: its constants, and each operation.

use std::sync::Arc;

use itertools::Itertools;

use crate::base::error::Result;
use crate::exec::PartialSums;
use crate::graph::Shape;
use crate::judge::difference;
use crate::number::double::{Pair, power_of_two};
use crate::number::{Family, Flags, Float, Format, Function, Matrix, Op, Precision, Role, Storage, Value, reference};
use crate::search::Search;
use crate::tape::{Action, Instruction, Operand, Slot, Tape, slope};

/// A function in doubles shows an error of more than this share of its result to six digits.
const VISIBLE: f64 = power_of_two(-28);

/// One rounding, with its numbers.
#[derive(Clone)]
pub struct Rounded {
    pub origin: Origin,
    /// The true value, as near as matters, and what became of it.
    pub truth: Value,
    pub result: Value,
    pub storage: Storage,
}

#[derive(Clone)]
pub enum Origin {
    Operation {
        expression: String,
        /// The variable whose equation it is in, and which element of a longer result this is: `3` or `[3, 17]`.
        variable: String,
        element: Option<String>,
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
        let storage = self.storage.for_constants();
        let is_clamped =
            matches!(storage, Storage::Scaled(scaled) if scaled.overflows(self.truth.approximate() as f32, 0));
        self.truth.is_finite() && (is_clamped || storage.format().round(&self.truth, 0).1.contains(Flags::OVERFLOW))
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
    pub tape: Arc<Tape>,
    start: Vec<Value>,
    precision: &'a Precision,
    /// The tape's registers and matrices, with the reference's constants in place of its own.
    pub registers: Vec<Value>,
    pub matrices: Vec<Arc<Matrix>>,
    /// A format in which an operation's error is nothing beside the model's.
    wide: Format,
    /// Whether doubles will do for that. They spare most of the work in a large model.
    is_narrow: bool,
}

/// The error in `result`, if doubles can tell it.
fn error_in_doubles(op: Op, [a, b]: [&Value; 2], result: &Value) -> Option<f64> {
    let (a, b, result) = (a.as_double()?, b.as_double()?, result.as_double()?);
    let Pair { high, low } = match op {
        Op::Add => Pair::sum(a, b),
        Op::Sub => Pair::sum(a, -b),
        Op::Mul => Pair::product(a, b),
        Op::Function(Function::Sigmoid | Function::Tanh) => {
            Some(slope::value(op, a, a)).filter(|near| (result - near).abs() > near.abs() * VISIBLE)?.into()
        }
        _ => return None,
    };
    Some((result - high) - low).filter(|error| error.is_finite())
}

impl<'a> Sources<'a> {
    /// `precision` is that of `search`, with its pins. The constants should have been as in `ideal`.
    pub fn new(search: &Search, precision: &'a Precision, ideal: &Precision) -> Result<Self> {
        // The model's own equations, with the same products, so that the two tapes have the same constants.
        let mut ideal = ideal.clone().in_role(Role::Final);
        ideal.bias = precision.bias;
        let tape = search.model.0.tape(&search.params, &[precision])?;
        let reference = search.model.0.tape(&search.params, &[&ideal])?;
        let (start, registers) = (tape.start(Value::clone), tape.start_as_in(&reference));
        let bits = precision.formats().filter_map(|format| format.significand()).max().unwrap_or(0);
        let wide = Format::of(Family::Float(Float::mpfr(2 * bits + 64)));
        let matrices = reference.matrices.clone();
        let is_narrow = precision.default_reference().format == Format::FP64;
        Ok(Self { tape, start, precision, registers, matrices, wide, is_narrow })
    }

    /// Each constant and start value that was rounded, and its error.
    pub fn constants(&self) -> impl Iterator<Item = (Home, f64)> {
        let registers = self.tape.fixed_registers().map(Home::Register);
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
            Home::Register(register) => [self.start[register].clone(), self.registers[register].clone()],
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
        let weight = run.weights.iter().find_map(|(name, slot, shape)| match (home, *slot) {
            (Home::Register(at), Slot::Registers(span)) if span.range().contains(&at) => {
                Some((name, *shape, at - span.start))
            }
            (Home::Matrix(matrix, at), Slot::Matrix(slot)) if matrix == slot => Some((name, *shape, at)),
            (Home::Matrix(matrix, at), Slot::Columns { matrix: slot, first, count }) if matrix == slot => {
                let columns = tape.matrices[matrix].columns;
                let column = (at % columns).checked_sub(first).filter(|column| *column < count)?;
                Some((name, *shape, at / columns * count + column))
            }
            _ => None,
        });
        let state = run.states.iter().find_map(|state| match home {
            Home::Register(at) if state.span.range().contains(&at) => Some((run.state_name(at), &state.name)),
            _ => None,
        });
        let (origin, storage) = match (weight, state) {
            (Some((name, shape, at)), _) => {
                let subscript = if shape == Shape::Vector(1) { String::new() } else { shape.subscript(at) };
                (Origin::Weight(format!("{name}{subscript}")), self.precision.weight(name))
            }
            (_, Some((element, name))) => (Origin::Start(element), self.precision.state(name)),
            _ => (Origin::Literal, self.precision.format_of(reader.map_or("", |reader| &reader.variable)).into()),
        };
        let [result, truth] = self.values(home);
        Rounded { origin, truth, result, storage }
    }

    /// The rounding of one of a step's `samples` into `frame`.
    pub fn sample(&self, index: usize, samples: &[Value], frame: &[Value]) -> Option<Rounded> {
        let (input, element) = self.tape.runs[0].sample(index)?;
        let (truth, result) = (samples[index].clone(), frame[input.span.start + element].clone());
        Some(Rounded {
            origin: Origin::Sample(input.element_name(element)),
            truth,
            result,
            storage: input.format.into(),
        })
    }

    /// Gives the error that an instruction has added to an element of its result in `frame`.
    pub fn errors<'s>(&'s self, instruction: &'s Instruction, frame: &'s [Value]) -> impl Fn(usize) -> f64 + 's {
        let totals = match &instruction.action {
            Action::MatVec { matrix, vector, .. } if self.is_narrow => {
                let vector = frame[vector.span.range()].iter().map(Value::approximate).collect_vec();
                PartialSums::of(&self.tape.matrices[*matrix], &vector).map(|row| row.total).collect()
            }
            _ => Vec::new(),
        };
        move |element| {
            let result = &frame[instruction.result.span.start + element];
            match (&instruction.action, totals.get(element)) {
                (Action::Map(op, operands), _)
                    if self.is_narrow
                        && let Some(error) =
                            error_in_doubles(*op, operands.map(|of| &frame[of.at(element)]), result) =>
                {
                    error
                }
                (_, Some(total)) => difference(result, &Value::Double(*total)),
                _ => difference(result, &self.truth(instruction, element, frame)),
            }
        }
    }

    /// One element of an instruction's result, had it not rounded the operands in `frame`.
    fn truth(&self, instruction: &Instruction, element: usize, frame: &[Value]) -> Value {
        let apply = |op, operands: [&Value; 3]| reference::apply(op, operands, &self.wide, 0).0;
        let dot = |terms: &mut dyn Iterator<Item = [Value; 2]>| {
            if self.is_narrow {
                return Value::Double(terms.map(|[a, b]| a.approximate() * b.approximate()).sum());
            }
            terms.fold(Value::ZERO, |total, [a, b]| apply(Op::Fma, [&a, &b, &total]))
        };
        match &instruction.action {
            Action::Map(op, operands) => {
                let [a, b] = operands.map(|operand| &frame[operand.at(element)]);
                if *op == Op::Copy { a.clone() } else { apply(*op, [a, b, b]) }
            }
            Action::Fma(operands) => apply(Op::Fma, operands.map(|operand| &frame[operand.at(element)])),
            Action::MatVec { matrix, vector, .. } => {
                let row = self.tape.matrices[*matrix].row(element);
                dot(&mut row.zip(&frame[vector.span.range()]).map(|(w, v)| [w, v.clone()]))
            }
            Action::Product { operands, terms, columns, .. } => {
                dot(&mut Action::factors(operands, *terms, *columns, element)
                    .map(|factors| factors.map(|at| frame[at].clone())))
            }
            Action::Fold(op, operand, lines) => {
                let terms = lines.registers(operand, element).map(|register| frame[register].clone());
                terms.reduce(|total, v| apply(*op, [&total, &v, &v])).unwrap_or(Value::ZERO)
            }
            Action::Scale { operand, .. } => frame[operand.at(element)].clone(),
            Action::Move { .. } | Action::Select(_) | Action::Lookup(_) => {
                frame[instruction.result.span.start + element].clone()
            }
        }
    }

    pub fn operation(&self, instruction: &Instruction, element: usize, frame: &[Value]) -> Rounded {
        let Instruction { action, result, shape, variable, place, format, .. } = instruction;
        let read = |operand: &Operand| frame[operand.at(element)].clone();
        let (applied, storage) = match action {
            Action::Map(op, operands) => (Some((*op, operands.each_ref().map(read))), Storage::Plain(*format)),
            Action::Scale { operand, scaled, .. } => {
                (Some((Op::Copy, [operand; 2].map(read))), Storage::Scaled(*scaled))
            }
            // It rounds once, as a copy does.
            Action::Fma([a, ..]) => (Some((Op::Copy, [a; 2].map(read))), Storage::Plain(*format)),
            _ => (None, Storage::Plain(*format)),
        };
        // A store is a copy whose place is the state's declaration.
        let store = self.tape.stores.iter().find(|store| store.0 == result.span && place.text() == variable);
        // What is kept only for the readout is no state.
        let is_state = |span| self.tape.runs[0].states.iter().any(|state| state.span == span && !state.is_carried);
        let store = store.filter(|store| is_state(store.1));
        let origin = match store {
            Some((_, state)) => Origin::Store(self.tape.runs[0].state_name(state.start + element)),
            None => Origin::Operation {
                expression: place.text().split_whitespace().join(" "),
                variable: variable.clone(),
                element: match shape {
                    Shape::Scalar | Shape::Vector(1) => None,
                    Shape::Vector(_) => Some(element.to_string()),
                    Shape::Matrix(..) | Shape::Tensor(_) => Some(shape.subscript(element)),
                },
                applied,
            },
        };
        let (truth, result) = (self.truth(instruction, element, frame), frame[result.span.start + element].clone());
        Rounded { origin, truth, result, storage }
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use rand::prelude::*;

    use super::*;
    use crate::number::samples;

    #[test]
    fn an_error_in_doubles_is_that_of_the_reference_to_six_digits() {
        let ops = [Op::Add, Op::Sub, Op::Mul, Op::Function(Function::Sigmoid), Op::Function(Function::Tanh)];
        let (mut rng, wide) = (samples::rng(0), samples::format("mpfr400"));
        for (op, name) in iproduct!(ops, ["bf16", "fp32", "fp16:rtz", "e8m12:rup", "q15.16"]) {
            let (format, mut told) = (samples::format(name), 0);
            for _ in 0..400 {
                let [a, b] = [(); 2].map(|()| {
                    let scale = *[1e-30, 1e-12, 1e-5, 1.0, 20.0, 150.0].choose(&mut rng).unwrap();
                    format.round(&Value::Double(scale * rng.random_range(-1.0..1.0)), 0).0
                });
                let [result, truth] = [&format, &wide].map(|format| reference::apply(op, [&a, &b, &b], format, 0).0);
                if let Some(got) = error_in_doubles(op, [&a, &b], &result) {
                    let want = difference(&result, &truth);
                    assert!((got - want).abs() <= 1e-6 * want.abs(), "{op:?} of {a:?} and {b:?} in {name}: {got}");
                    told += 1;
                }
            }
            assert!(told > 40, "{op:?} in {name}");
        }
    }
}
