//! Runs a signal beside its reference, in one pass and constant memory.

use rug::Integer;

use super::effort::{ALONE, step_work};
use super::finding::{Failure, Reach, Tally};
use super::walk::{Course, Rule, Spread, Status, Walker, worse};
use super::{Budget, Criterion, Finding, Search};
use crate::cell::Tape;
use crate::error::Result;
use crate::exec::{self, Arithmetic, Job, Program};
use crate::task::{Samples, Signal, Word};

/// How much is wanted of a run.
pub enum Wanted<'t> {
    Threshold,
    Cause,
    /// The cause, and the errors of the whole run, if it has an end.
    Errors,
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
        exec::run(tape, self.engine, self.seed, Pass { search: self, signal, budget, wanted })
    }
}

struct Pass<'a, 't> {
    search: &'a Search,
    signal: &'a Signal,
    budget: &'a Budget<'a>,
    wanted: Wanted<'t>,
}

impl Job for Pass<'_, '_> {
    type Output = Result<Finding>;

    fn run<A: Arithmetic + Sync>(self, program: &Program<'_, A>) -> Result<Finding> {
        let Self { search, signal, budget, mut wanted } = self;
        let rule = Rule::new(search, program.tape);
        let Rule::Close(comparison) = &rule else { unreachable!("a checked search of a signal compares two runs") };
        let course = Course { program, rule: &rule, budget, measures: false };
        let (mut walker, mut samples) = (Walker::new(&course, 1), search.samples(signal, search.last_size()));
        let measures =
            matches!(wanted, Wanted::Errors) && search.criterion == Criterion::Drift && search.end().is_some();
        let (first, mut step, mut stop, mut failure) = (search.first_size(), 0, None, None);
        let work = step_work(program.tape).saturating_mul(ALONE);
        let (mut diagnosis, mut spread) = (None, Spread::default());
        walker.start();
        while let Some(row) = samples.step()? {
            let judged = budget
                .spend(work)
                .and_then(|()| walker.read_samples(row))
                .and_then(|status| Ok((status, status.passes(true)?)));
            let Ok((status, passes)) = judged.inspect_err(|reason| stop = Some(budget.blame(*reason))) else { break };
            step += 1;
            budget.report(step);
            if measures {
                comparison.errors(&walker.machine, 0).for_each(|error| spread.add(error));
            }
            if let (Wanted::Each(take), true) = (&mut wanted, step >= first) {
                let mut tally = Tally::new(step);
                tally.add(Integer::ONE, passes, comparison.errors(&walker.machine, 0).reduce(worse));
                take(tally);
            } else if !passes && step >= first && failure.is_none() {
                let is_invalid = status == Status::Invalid;
                let found = failure.insert(Failure {
                    size: step.into(),
                    word: Word(Vec::new()),
                    is_member: true,
                    pattern: None,
                    is_invalid,
                });
                // The cause comes before the rest of the run, which may use up the time.
                if !matches!(wanted, Wanted::Threshold) {
                    diagnosis = Some(search.diagnose_signal(signal, found, walker.departure.take(), budget)?);
                }
                if !measures {
                    break;
                }
            }
        }
        let failure = stop.filter(|_| failure.is_none()).map_or(Ok(failure), Err);
        let mut finding = search.finding(&Reach { failure, cleared: step.max(first - 1).into(), proof: None });
        if let Some(diagnosis) = diagnosis {
            finding = finding.diagnosed(diagnosis);
        }
        if measures && !finding.is_stopped() {
            finding.measure(stop.is_none().then(|| spread.summary()));
        }
        Ok(finding)
    }
}
