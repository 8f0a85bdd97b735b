//! Runs one input, or one expression, and shows the values.

use std::ops::ControlFlow::Continue;

use super::driver::{Abort, Driver, Input, Reading};
use super::engine::{Job, run};
use crate::base::error::{Result, bail};
use crate::exec::domain::Number;
use crate::exec::fast::Arithmetic;
use crate::exec::machine::{Machine, Program, Settings};
use crate::graph::{self, Expr, READOUT, Scope};
use crate::number::{Precision, Value};
use crate::tape::{self, Constants, Tape, Variable};
use crate::task::Word;

/// One variable after one step. Step 0 is the start state. Neither that nor a signal has a symbol.
pub struct Sample<'a> {
    pub step: u64,
    pub symbol: Option<usize>,
    pub variable: &'a Variable,
    pub values: &'a [Value],
}

/// A result that the format could neither hold nor saturate. NaN stands in for it.
pub struct Invalid {
    pub step: u64,
    pub expression: String,
}

struct Trace<'a, F> {
    input: Input<'a>,
    watch: &'a [&'a Variable],
    show: F,
}

/// Shows each of `watch` after each step of `input`, and on until the model halts. Gives the first invalid result, if there was one.
pub fn trace<'a>(
    tape: &Tape,
    settings: Settings,
    input: Input<'a>,
    watch: &'a [&'a Variable],
    show: impl FnMut(Sample<'_>) -> Result<()>,
) -> Result<Option<Invalid>> {
    run(tape, settings, Trace { input, watch, show })
}

impl<F: FnMut(Sample<'_>) -> Result<()>> Job for Trace<'_, F> {
    type Output = Result<Option<Invalid>>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let Self { input, watch, mut show } = self;
        let run = &program.tape.runs[0];
        let is_readout = |variable: &&Variable| run.readout.iter().any(|readout| readout.span == variable.span);
        let mut driver = Driver::new(program).reading_out(watch.iter().any(is_readout));
        let mut values = Vec::new();
        let end = driver.read_and_halt(input, &mut |machine: &mut Machine<'_, A>, reading: Reading<'_>| {
            let step = machine.steps(0);
            let symbol = if let Reading::Symbol(symbol) = reading { Some(symbol) } else { None };
            for variable in watch.iter().filter(|variable| step > 0 || run.has_start_value(variable)) {
                values.clear();
                values.extend(machine.read(variable.span, 0).map(Number::to_value));
                show(Sample { step, symbol, variable, values: &values })?;
            }
            Ok(Continue(()))
        });
        match end {
            Ok(_) => {}
            Err(abort @ (Abort::Failed(_) | Abort::Interrupted)) => return Err(abort.into_error()),
            Err(Abort::TooLarge) => {
                let step = driver.machine.steps(0);
                bail!("at step {step} {}", Abort::TooLarge.into_error())
            }
        }
        let expression = |site: usize| program.tape.instructions[site].place.text().to_owned();
        Ok(driver.machine.first_invalid.map(|event| Invalid { step: event.step, expression: expression(event.site) }))
    }
}

/// The value of an expression with no names in it, as the one equation of a model's first step.
/// The tape tells which of its literals overflowed.
pub fn calculate(
    expression: &Expr,
    precision: &Precision,
    settings: Settings,
) -> Result<(Value, Option<Invalid>, Tape)> {
    let equations = vec![expression.clone().assigned_to(READOUT)];
    let mut graph = graph::check(&graph::Cell { equations, ..Default::default() }, None, &Scope::default())?;
    // A step reads a symbol, though this one cannot refer to it.
    graph.inputs = 1;
    graph.admit(precision)?;
    let tape = tape::lower(&graph, &Constants::default(), &[precision])?;
    if tape.runs[0].locals[0].span.len > 1 {
        bail!(at expression.place(), "this has {}, and `calc` gives one number; pick an element", tape.runs[0].locals[0].shape);
    }
    let word = Word::from_iter([0]);
    let mut result = Value::NAN;
    let invalid = trace(&tape, settings, Input::Word(&word), &[&tape.runs[0].locals[0]], |sample| {
        result = sample.values[0].clone();
        Ok(())
    });
    Ok((result, invalid.map_err(|error| error.at(expression.place()))?, tape))
}
