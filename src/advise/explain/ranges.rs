//! The intermediates that overflow or come near it, and the integer bits that they need.

use std::ops::ControlFlow::Continue;

use itertools::{Itertools, chain};

use super::ideal::Ideal;
use super::source::Sources;
use crate::base::error::Result;
use crate::exec::{self, Arithmetic, Driver, Input, Job, Machine, Overflowed, Program, Reading, Settings};
use crate::number::{Extremes, Flags, Format, Function, Op, Precision, Storage, Value};
use crate::search::effort::Effort;
use crate::search::{Budget, Search, Stop};
use crate::tape::{Action, Instruction, Slot, Span, Tape};
use crate::task::Word;

/// Nothing is taken to come near the end of a format that reaches past 2 to this power, unless something overflowed.
const VAST: i64 = 100;
/// What looking at a step costs, in operations, and how much dearer an operation is here than in a replay.
const LOOK: u64 = 100;
const SLOWNESS: u64 = 4;

pub struct Ranges {
    /// How many steps were taken, and why if that is not all.
    pub steps: u64,
    pub stop: Option<Stop>,
    /// The samples, the weights, and then the results in the order of the equations.
    pub tight: Vec<Intermediate>,
}

pub struct Intermediate {
    pub variable: String,
    pub kind: Kind,
    /// With no rounding and no overflow anywhere.
    pub range: Extremes,
    /// `None` under a scale, where integer bits mean nothing.
    format: Option<Format>,
    /// In the model's run.
    pub overflows: u64,
}

pub enum Kind {
    Samples,
    Weight,
    Store,
    /// The argument of a sigmoid or a tanh.
    PreActivation,
    /// The terms and partial sums of this expression.
    Sums(String),
    Result(String),
}

impl Intermediate {
    /// The integer bits of its format, without the sign.
    pub fn has(&self) -> Option<i64> {
        self.format?.top()
    }

    /// The fewest that hold its range, at the same last place. `None` if the range is empty, 0 or infinite.
    pub fn needs(&self) -> Option<i64> {
        let format = self.format?;
        let endless = format.for_constants().without_overflow();
        let bits = |end: f64| {
            let (rounded, flags) = endless.round(&Value::Double(end), 0);
            let end = if flags.contains(Flags::OVERFLOW) { end } else { rounded.approximate() };
            let binade = Value::Double(end).real().filter(|_| end != 0.0)?.binade();
            // Two's complement holds -2^I, but not 2^I.
            let is_lowest = end == -2f64.powi(binade as i32) && !format.has_minus_zero();
            Some(if is_lowest { binade } else { binade + 1 })
        };
        let ends = [self.range.low, self.range.high];
        ends.into_iter().filter_map(bits).max().filter(|_| ends.iter().all(|end| end.is_finite()))
    }

    fn is_tight(&self) -> bool {
        self.overflows > 0 || self.needs().zip(self.has()).is_some_and(|(needs, has)| needs >= has)
    }
}

impl Search {
    /// Whether [`Self::ranges`] can follow `word`.
    pub(super) fn can_survey(&self, word: &Word) -> Result<bool> {
        let tape = self.own_tape()?;
        Ok(word.len() * ((tape.cost() + LOOK) * SLOWNESS) <= Effort::REPLAY.on(&tape, self.pinned().formats()))
    }

    /// Runs each of `inputs` from the start state. `None` if nothing overflows or comes near it.
    pub(super) fn ranges(
        &self,
        inputs: Vec<Input<'_>>,
        has_overflowed: bool,
        budget: &Budget<'_>,
    ) -> Result<Option<Ranges>> {
        let precision = self.pinned();
        if !has_overflowed && precision.formats().all(|format| format.top().is_none_or(|top| top > VAST)) {
            return Ok(None);
        }
        let sources = Sources::new(self, &precision, &precision.default_reference())?;
        let settings = Settings { seed: self.seed, deadline: budget.deadline.clone(), ..Settings::default() };
        let survey = Survey { sources: &sources, precision: &precision, inputs, budget };
        let ranges = exec::run(&sources.tape, settings, survey)?;
        Ok((!ranges.tight.is_empty()).then_some(ranges))
    }
}

struct Survey<'a, 'i> {
    sources: &'a Sources<'a>,
    precision: &'a Precision,
    inputs: Vec<Input<'i>>,
    budget: &'a Budget<'a>,
}

impl Job for Survey<'_, '_> {
    type Output = Result<Ranges>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Result<Ranges> {
        let Self { sources, precision, inputs, budget } = self;
        let tape = &sources.tape;
        let mut ideal = Ideal::new(sources)?;
        let mut of_results = vec![0; tape.instructions.len()];
        let mut of_samples = vec![0; tape.input.len];
        let mut steps = 0;
        let mut see = |machine: &mut Machine<'_, A>, reading: Reading<'_>| {
            ideal.follow(reading);
            if let Reading::Nothing = reading {
                machine.take_overflows().for_each(drop);
                return Ok(Continue(()));
            }
            steps += 1;
            budget.report(steps);
            for Overflowed { site, element } in machine.take_overflows() {
                match site {
                    Some(site) => of_results[site] += 1,
                    None => of_samples[element] += 1,
                }
            }
            Ok(Continue(()))
        };
        let end = inputs.into_iter().try_for_each(|input| {
            let mut driver = Driver::watching_overflow(program).reading_out(true);
            driver.read_and_halt(input, &mut see).map(drop)
        });
        let stop = end.err().map(Stop::of).transpose()?;

        let samples = tape.runs[0].samples.iter().map(|input| {
            let columns = input.span.start - tape.input.start..input.span.range().end - tape.input.start;
            let ranges = ideal.inputs[columns.clone()].iter().filter(|range| !range.is_empty());
            Intermediate {
                variable: input.name.clone(),
                kind: Kind::Samples,
                range: Extremes::of(ranges.flat_map(|range| [range.low, range.high])),
                format: Some(input.format),
                overflows: of_samples[columns].iter().sum(),
            }
        });
        let rounds =
            |instruction: &Instruction| !instruction.action.only_moves() && instruction.format != Format::TRUTH;
        let results = tape.instructions.iter().enumerate().filter(|(_, instruction)| rounds(instruction));
        let results = results.map(|(site, instruction)| Intermediate {
            variable: instruction.variable.clone(),
            kind: kind(tape, instruction),
            range: ideal.results[site],
            format: Some(instruction.format).filter(|_| !matches!(instruction.action, Action::Scale { .. })),
            overflows: of_results[site],
        });
        let tight = chain!(samples, weights(sources, precision), results).filter(Intermediate::is_tight).collect();
        Ok(Ranges { steps, stop, tight })
    }
}

/// Those that are not scaled, since a scale leaves nothing to choose.
fn weights(sources: &Sources<'_>, precision: &Precision) -> Vec<Intermediate> {
    let run = &sources.tape.runs[0];
    let mut weights = Vec::new();
    for (name, slot, _) in run.weights.iter().unique_by(|weight| &weight.0) {
        let Storage::Plain(format) = precision.weight(name).for_constants() else { continue };
        let values = match *slot {
            Slot::Registers(span) => sources.registers[span.range()].to_vec(),
            Slot::Matrix(matrix) => sources.matrices[matrix].values().collect(),
            Slot::Columns { matrix, first, count } => {
                let matrix = &sources.matrices[matrix];
                (0..matrix.rows).flat_map(|row| matrix.row(row).skip(first).take(count)).collect()
            }
        };
        let overflowed = values.iter().filter(|value| format.round(value, 0).1.contains(Flags::OVERFLOW));
        let overflows = if run.overflowed_weights.contains(name) { overflowed.count() as u64 } else { 0 };
        let range = Extremes::of(values.iter().map(Value::approximate));
        weights.push(Intermediate {
            variable: name.clone(),
            kind: Kind::Weight,
            range,
            format: Some(format),
            overflows,
        });
    }
    weights
}

fn kind(tape: &Tape, instruction: &Instruction) -> Kind {
    let Instruction { action, result, variable, place, .. } = instruction;
    let overlaps = |span: Span| span.start < result.span.range().end && result.span.start < span.range().end;
    let squashes = |reader: &Instruction| match reader.action {
        Action::Map(Op::Function(Function::Sigmoid | Function::Tanh), [argument, _]) => {
            // A state is not called so for being squashed in another equation, as a cell is.
            overlaps(argument.span) && (!instruction.feeds_state || reader.variable == *variable)
        }
        _ => false,
    };
    let expression = place.text().split_whitespace().join(" ");
    // Before a table, the argument is limited to the table's range.
    let limits_for_table = |reader: &Instruction| match reader.action {
        Action::Map(Op::Min | Op::Max, [argument, _]) if overlaps(argument.span) && !instruction.feeds_state => {
            let limited = tape.instructions.iter().rfind(|last| last.variable == reader.variable).unwrap_or(reader);
            let is_squashed = |next: &Instruction| {
                matches!(next.action, Action::Map(Op::Function(Function::Sigmoid | Function::Tanh), [argument, _])
                    if argument.span == limited.result.span)
            };
            reader.variable != *variable && tape.instructions.iter().any(is_squashed)
        }
        _ => false,
    };
    if tape.instructions.iter().any(|reader| squashes(reader) || limits_for_table(reader)) {
        Kind::PreActivation
    } else if matches!(action, Action::MatVec { .. } | Action::Product { .. } | Action::Fold(Op::Add, ..)) {
        Kind::Sums(expression)
    } else if expression == *variable && tape.stores.iter().any(|store| store.0 == result.span) {
        Kind::Store
    } else {
        Kind::Result(expression)
    }
}
