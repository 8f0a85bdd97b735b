//! Makes the reference's whole run ahead of a search, for a tolerance that is a share of it.

use std::borrow::Cow;
use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use itertools::Itertools;

use super::budget::Budget;
use super::effort::MOST_OPERATIONS;
use super::query::Search;
use super::squares::Squares;
use super::totals::{ReferenceRun, Total, Totals};
use super::walk::raise;
use crate::base::error::{Error, Result, bail};
use crate::cell::{Span, Tape};
use crate::exec::{self, Abort, Arithmetic, Driver, Flow, Input, Job, Machine, Number, Observer, Program, Reading};
use crate::number::Value;
use crate::task::Word;

impl Search {
    /// The same search, with the totals that its tolerance needs.
    pub(crate) fn with_totals(&self, budget: &Budget<'_>) -> Result<Cow<'_, Self>, Abort> {
        let Some(run) = self.reference_run() else { return Ok(Cow::Borrowed(self)) };
        if self.totals.as_ref().is_some_and(|totals| totals.run == run) {
            return Ok(Cow::Borrowed(self));
        }
        let totals = match self.known_totals.get(&run) {
            Some(totals) => totals,
            None => {
                let totals = Arc::new(Totals { variables: self.add_up(&run, budget)?, run });
                self.known_totals.insert(totals.clone());
                totals
            }
        };
        self.admit_totals(&totals)?;
        let mut search = self.clone();
        search.totals = Some(totals);
        Ok(Cow::Owned(search))
    }

    /// The seed, if the reference's run depends on it.
    pub(super) fn reference_seed(&self) -> Option<u64> {
        let is_noise = self.the_task().signal().is_some_and(|signal| signal.takes_seed());
        (is_noise || self.reference().is_stochastic()).then_some(self.seed)
    }

    /// `None` unless the tolerance needs one.
    fn reference_run(&self) -> Option<ReferenceRun> {
        self.tolerance_in_use().filter(|tolerance| tolerance.needs_whole_run())?;
        let reference = self.reference();

        Some(ReferenceRun {
            params: self.params.to_string(),
            precision: reference.to_string(),
            watched: self.watched().into_iter().map(str::to_owned).collect(),
            seed: self.reference_seed(),
            end: self.whole_end().expect("a checked search with such a tolerance has an end"),
        })
    }

    fn add_up(&self, run: &ReferenceRun, budget: &Budget<'_>) -> Result<Vec<Total>, Abort> {
        if self.the_task().signal().is_some() {
            return self.add_up_recordings(run.end.saturated(), budget);
        }
        let tape = self.model.0.tape(&self.params, &[&self.reference()])?;
        let end = run.end.saturated();
        let patterns = self.words().map_or(&[][..], |words| words.patterns);
        let members = patterns.iter().filter(|member| member.least_size() <= end);
        let members = members.map(|member| member.at(&run.end.0)).collect_vec();
        if members.iter().map(Word::len).sum::<rug::Integer>() * tape.cost() > MOST_OPERATIONS {
            let message = "`--tolerance` is a share of the whole run, which is too long to make; lower `--max`";
            return Err(Error::new(message).into());
        }
        let inputs = members.iter().map(Input::Word).collect();
        let job = AddUp { inputs, spans: spans(&tape, &run.watched), reads_out: self.watches_readout() };
        exec::run(&tape, self.settings(budget), job)
    }

    /// Refuses a reference that has no signal-to-noise ratio.
    fn admit_totals(&self, totals: &Totals) -> Result<()> {
        let Some(tolerance) = self.tolerance_in_use().filter(|tolerance| tolerance.is_decibels()) else {
            return Ok(());
        };
        let watched = &totals.run.watched;
        for (index, (name, total)) in watched.iter().cycle().zip(&totals.variables).enumerate() {
            let fault = match total.squares {
                squares if squares.is_zero() => "is silent over the whole run",
                squares if !squares.is_finite() => "is past the range of fp64",
                _ => continue,
            };
            let way_out = match self.watched_without(name).as_slice() {
                [] => "give `--tolerance` as a distance".to_owned(),
                others => format!("try `--watch {}`", others.join(",")),
            };
            let label = self.the_task().signal().and_then(|signal| signal.label(index / watched.len()));
            let (on, or) = label
                .map_or_else(Default::default, |label| (format!(" of `{label}`"), ", or leave that recording out"));
            bail!(
                "the reference of `{name}` {fault}{on}, so `--tolerance {tolerance}` has nothing to go by; {way_out}{or}"
            );
        }
        Ok(())
    }
}

/// Where the last run of `tape` keeps each variable, and whether it has a value before the first step.
fn spans(tape: &Tape, names: &[String]) -> Vec<(Span, bool)> {
    let run = tape.runs.last().expect("a tape has a run");
    let variables = names.iter().map(|name| run.variable(name).expect("the reference has every watched variable"));
    variables.map(|variable| (variable.span, run.has_start_value(variable))).collect()
}

struct AddUp<'a> {
    inputs: Vec<Input<'a>>,
    spans: Vec<(Span, bool)>,
    reads_out: bool,
}

struct Adder<N> {
    spans: Vec<(Span, bool)>,
    totals: Vec<(N, Squares)>,
}

impl<A: Arithmetic> Observer<A> for Adder<A::Number> {
    fn see(&mut self, machine: &mut Machine<'_, A>, reading: Reading<'_>) -> Flow {
        let is_start = matches!(reading, Reading::Nothing);
        for (&(span, from_start), (peak, squares)) in self.spans.iter().zip(&mut self.totals) {
            for number in machine.read(span, 0).filter(|_| from_start || !is_start) {
                raise(peak, number);
                let double = number.approximate();
                if !is_start && (double.is_finite() || number.to_value().is_finite()) {
                    squares.add(double);
                }
            }
        }
        Ok(Continue(()))
    }
}

impl Job for AddUp<'_> {
    type Output = Result<Vec<Total>, Abort>;

    fn run<A: Arithmetic + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let totals = vec![(A::Number::from_value(&Value::ZERO), Squares::default()); self.spans.len()];
        let mut adder = Adder { spans: self.spans, totals };
        for input in self.inputs {
            _ = Driver::new(program).reading_out(self.reads_out).read(input, &mut adder)?;
        }
        Ok(adder.totals.into_iter().map(|(peak, squares)| Total { peak: peak.to_value().abs(), squares }).collect())
    }
}
