//! Runs a search: picks the way for its task, and turns how far that got into a finding.

use super::closure::Closure;
use super::finding::{Reach, Tally};
use super::patterns::Words;
use super::sampled::Sampled;
use super::signal::Wanted;
use super::walk::WalkContext;
use super::{Budget, Finding, Limits, Search, Stop};
use crate::base::error::Result;
use crate::exec::{self, Arithmetic, Job, Program};
use crate::judge::{Criterion, ErrorCurve, Rung};
use crate::task::Kind;

impl Search {
    /// Finds the threshold, its witness and its cause, on the current `rayon` thread pool.
    pub fn run(&self) -> Result<Finding> {
        let search = self.clone().checked()?;
        search.find(&Limits { timeout: self.timeout, ..Limits::default() }.start_quietly())
    }

    /// The threshold and its witness alone.
    pub(crate) fn outcome(&self, budget: &Budget<'_>) -> Result<Finding> {
        self.seek(budget, Wanted::Threshold)
    }

    /// The threshold, its witness and its cause.
    pub(crate) fn diagnosed(&self, budget: &Budget<'_>) -> Result<Finding> {
        self.seek(budget, Wanted::Cause)
    }

    /// The threshold with all that is known about it.
    pub(crate) fn find(&self, budget: &Budget<'_>) -> Result<Finding> {
        self.seek(budget, Wanted::Errors)
    }

    /// As [`Self::find`]. On a signal, `curve` gets the error over time.
    pub(crate) fn find_with_curve(&self, budget: &Budget<'_>, curve: &mut ErrorCurve) -> Result<Finding> {
        self.seek(budget, Wanted::Curve(curve))
    }

    fn seek(&self, budget: &Budget<'_>, wanted: Wanted<'_>) -> Result<Finding> {
        // While it is held, the tapes of all rungs and recordings share the rounded weights.
        let _tape = self.tape()?;
        if self.the_task().signal().is_some() {
            return self.on_signal(budget, wanted);
        }
        let mut failure = None;
        let mut finding = self.settle(|search| {
            let reach = search.reach(budget)?;
            failure = reach.failure.clone().ok().flatten();
            Ok(search.finding(&reach))
        })?;
        let search = self.on_rung(finding.rung);
        if let Some(failure) = failure.filter(|_| !matches!(wanted, Wanted::Threshold)) {
            finding = search.diagnose(finding, &failure, budget)?;
        }
        let has_whole_run = self.criterion == Criterion::Drift && self.options.max.is_some() && !finding.is_stopped();
        if has_whole_run && wanted.has_errors() && self.words().is_some() {
            // The rung of the verdict depends on the engine, and the errors must not.
            finding.measure(self.on_rung(Rung::Double).errors(budget)?);
        }
        Ok(finding)
    }

    /// Hands over the tally of every size. Gives the reason if it stopped short.
    pub(crate) fn each(&self, budget: &Budget<'_>, take: &mut dyn FnMut(Tally)) -> Result<Option<Stop>> {
        let mut given = None;
        let finding = self.settle(|search| {
            // A higher rung starts over.
            let mut take_new = |tally: Tally| {
                if given < Some(tally.size) {
                    given = Some(tally.size);
                    take(tally);
                }
            };
            let stop = match search.the_task().signal() {
                Some(_) => search.each_step(budget, &mut take_new)?,
                None => search.walk(budget, Some(&mut take_new))?.failure.err(),
            };
            let reach = Reach::before(given.map_or(search.first_size(), |given| given + 1));
            Ok(search.finding(&Reach { failure: stop.map_or(Ok(None), Err), ..reach }))
        })?;
        Ok(finding.stop())
    }

    pub(crate) fn reach(&self, budget: &Budget<'_>) -> Result<Reach> {
        self.walk(budget, None)
    }

    fn walk(&self, budget: &Budget<'_>, take: Option<&mut dyn FnMut(Tally)>) -> Result<Reach> {
        exec::run(&*self.word_tape()?, self.settings(budget), Run { search: self, budget, take })
    }
}

/// Looks for the first failure, or with `take`, tallies every size.
struct Run<'a, 't> {
    search: &'a Search,
    budget: &'a Budget<'a>,
    take: Option<&'t mut dyn FnMut(Tally)>,
}

impl Job for Run<'_, '_> {
    type Output = Result<Reach>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Result<Reach> {
        let Self { search, budget, take } = self;
        let rule = search.rule(program.tape);
        let context = WalkContext { program, rule: &rule, budget, measures: take.is_some() };
        let tallied = |end: std::result::Result<(), Stop>| Reach { failure: end.map(|()| None), ..Reach::before(0) };
        Ok(match (&search.the_task().kind, take) {
            (Kind::Patterns(language), take) if search.judges_whole_run() => {
                search.judge_whole_runs(&context, Words::new(language, search.criterion), take)
            }
            (Kind::Patterns(language), None) => {
                search.first_failure(&context, Words::new(language, search.criterion))?
            }
            (Kind::Patterns(language), Some(take)) => {
                tallied(search.tally(&context, Words::new(language, search.criterion), take))
            }
            (Kind::Words(list), take) => search.judge_list(&context, list, take),
            (Kind::Random(automaton, symbols), take) => Sampled::new(search, &context, automaton, symbols).run(take),
            (Kind::Signal(_), _) => unreachable!("a signal has a pass of its own"),
            (Kind::All(automaton, symbols), None) => Closure::new(search, &context, automaton, symbols).first_failure(),
            (Kind::All(automaton, symbols), Some(take)) => {
                tallied(Closure::new(search, &context, automaton, symbols).each(take))
            }
        })
    }
}
