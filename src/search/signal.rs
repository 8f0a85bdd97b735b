//! Runs a signal beside its reference, in one pass and constant memory.

use std::ops::ControlFlow::{Break, Continue};

use rug::Integer;

use super::budget::{Budget, Stop};
use super::criterion::Criterion;
use super::effort::{ALONE, step_work};
use super::error_curve::ErrorCurve;
use super::finding::{Diagnosis, Failure, Finding, Reach, Tally};
use super::query::Search;
use super::walk::{Comparison, Departed, Errors, History, Rule, Status, TooLarge, worse};
use crate::base::error::Result;
use crate::cell::Tape;
use crate::exec::{self, Abort, Arithmetic, Driver, Flow, Input, Job, Machine, Number, Observer, Program, Reading};

use crate::task::{Samples, Signal, Word};

/// How much is wanted of a run.
pub enum Wanted<'t> {
    Threshold,
    Cause,
    /// The cause, and the errors of the whole run, if it has an end.
    Errors,
    /// As `Errors`, with the error over time.
    Curve(&'t mut ErrorCurve),
    Each(&'t mut dyn FnMut(Tally)),
}

impl Search {
    pub(crate) fn samples<'s>(&self, signal: &'s Signal, steps: u64) -> Samples<'s> {
        signal.samples(steps, self.model.0.graph.inputs, self.seed)
    }

    pub(super) fn on_signal(
        &self,
        signal: &Signal,
        tape: &Tape,
        budget: &Budget<'_>,
        wanted: Wanted<'_>,
    ) -> Result<Finding> {
        exec::run(tape, self.settings(budget), Pass { search: self, signal, budget, wanted })
    }
}

struct Pass<'a, 't> {
    search: &'a Search,
    signal: &'a Signal,
    budget: &'a Budget<'a>,
    wanted: Wanted<'t>,
}

/// Judges each step.
struct Judge<'a, 't, N> {
    pass: Pass<'a, 't>,
    comparison: &'a Comparison,
    history: History<N>,
    step_work: u64,
    first: u64,
    /// Once a step has failed, so has every later one.
    status: Status,
    departed: Option<Departed>,
    /// The last step that was judged.
    step: u64,
    stop: Option<Stop>,
    failure: Option<Failure>,
    diagnosis: Option<Diagnosis>,
    /// The errors, if they are wanted.
    errors: Option<Errors>,
}

impl<N: Number> Judge<'_, '_, N> {
    fn judge<A: Arithmetic<Number = N>>(&mut self, machine: &Machine<'_, A>) -> Result<(), Abort> {
        if machine.first_invalid.is_some() {
            self.status.worsen(Status::Invalid);
        }
        if self.status == Status::Open
            && let Some(excess) =
                self.comparison.follow(machine, &mut self.history).map_err(|TooLarge| Abort::TooLarge)?
        {
            self.status = Status::Wrong;
            self.departed = Some(excess.departed(machine, 0, &self.history.peaks));
        }
        Ok(())
    }

    /// The cause is sought at once, since the rest of the run may use up the time.
    fn fail(&mut self) -> Result<()> {
        let Pass { search, signal, budget, wanted } = &self.pass;
        let is_invalid = self.status == Status::Invalid;
        let failure =
            Failure { size: self.step.into(), word: Word(Vec::new()), is_member: true, pattern: None, is_invalid };
        if !matches!(wanted, Wanted::Threshold) {
            self.diagnosis = Some(search.diagnose_signal(signal, &failure, self.departed.take(), budget)?);
        }
        self.failure = Some(failure);
        Ok(())
    }

    fn finding(self) -> Finding {
        let failure = match (self.failure, self.stop) {
            (None, Some(stop)) => Err(stop),
            (failure, _) => Ok(failure),
        };
        let mut finding =
            self.pass.search.finding(&Reach { failure, cleared: self.step.max(self.first - 1).into(), proof: None });
        if let Some(diagnosis) = self.diagnosis {
            finding = finding.diagnosed(diagnosis);
        }
        if let Some(errors) = self.errors.filter(|_| !finding.is_stopped()) {
            finding.measure(self.stop.is_none().then_some(errors));
        }
        finding
    }
}

impl<A: Arithmetic> Observer<A> for Judge<'_, '_, A::Number> {
    fn see(&mut self, machine: &mut Machine<'_, A>, reading: Reading<'_>) -> Flow {
        self.judge(machine)?;
        if let Reading::Nothing = reading {
            return Ok(Continue(()));
        }
        self.step += 1;
        if let Wanted::Curve(curve) = &mut self.pass.wanted {
            curve.add(self.step, self.comparison.errors(machine, 0));
        }
        self.pass.budget.report(self.step);
        if let Some(errors) = &mut self.errors {
            self.comparison.measure(machine, errors);
        }
        let passes = self.status == Status::Open;
        if self.step >= self.first {
            if let Wanted::Each(take) = &mut self.pass.wanted {
                let mut tally = Tally::new(self.step);
                tally.add(Integer::ONE, passes, self.comparison.errors(machine, 0).reduce(worse));
                take(tally);
            } else if !passes && self.failure.is_none() {
                self.fail()?;
            }
        }
        self.stop = self.pass.budget.spend(self.step_work).err();
        let has_answer = self.failure.is_some() && self.errors.is_none();
        Ok(if has_answer || self.stop.is_some() { Break(()) } else { Continue(()) })
    }
}

impl Job for Pass<'_, '_> {
    type Output = Result<Finding>;

    fn run<A: Arithmetic + Sync>(self, program: &Program<'_, A>) -> Result<Finding> {
        let search = self.search;
        let rule = Rule::new(search, program.tape);
        let Rule::Close(comparison) = &rule else { unreachable!("a checked search of a signal compares two runs") };
        let samples = search.samples(self.signal, search.last_size());
        let measures = matches!(self.wanted, Wanted::Errors | Wanted::Curve(_))
            && search.criterion == Criterion::Drift
            && search.end().is_some();
        let mut judge = Judge {
            pass: self,
            comparison,
            history: comparison.history(),
            step_work: step_work(program.tape).saturating_mul(ALONE),
            first: search.first_size(),
            status: Status::Open,
            departed: None,
            step: 0,
            stop: None,
            failure: None,
            diagnosis: None,
            errors: measures.then(Errors::default),
        };
        let mut driver = Driver::new(program).reading_out(comparison.needs_readout);
        if let Err(abort) = driver.read(Input::Signal(samples), &mut judge) {
            judge.stop = Some(Stop::of(abort)?);
        }
        Ok(judge.finding())
    }
}
