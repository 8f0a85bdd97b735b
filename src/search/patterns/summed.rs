//! Searches a task of patterns under a tolerance in decibels.
//!
//! The members of one size are one run, whose squared errors add up. Every step counts, so every step is taken.

use std::ops::ControlFlow::{Break, Continue};

use rug::Integer;

use super::plan::Words;
use crate::cell::Tape;
use crate::exec::{self, Abort, Arithmetic, Driver, Flow, Input, Job, Machine, Number, Observer, Program, Reading};
use crate::search::effort::{ALONE, step_work};
use crate::search::finding::{Failure, Reach, Tally};
use crate::search::walk::{Comparison, Departed, History, Rule, Status, TooLarge, WalkContext, worse};
use crate::search::{Budget, Search, Size, Stop};

/// Judges the steps of one size.
struct Judge<'a, N> {
    comparison: &'a Comparison,
    history: History<N>,
    status: Status,
    departed: Option<Departed>,
    /// Whether words that have failed are run to their ends.
    measures: bool,
    /// Those that have not yet been paid for.
    steps: u64,
}

impl<'a, N: Number> Judge<'a, N> {
    fn new(comparison: &'a Comparison, measures: bool) -> Self {
        Self { comparison, history: comparison.history(), status: Status::Open, departed: None, measures, steps: 0 }
    }
}

impl<A: Arithmetic> Observer<A> for Judge<'_, A::Number> {
    fn see(&mut self, machine: &mut Machine<'_, A>, _: Reading<'_>) -> Flow {
        self.steps += 1;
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
        Ok(if self.status == Status::Open || self.measures { Continue(()) } else { Break(()) })
    }
}

/// Runs one size after another.
struct Sizes<'a, A: Arithmetic> {
    context: &'a WalkContext<'a, A>,
    words: Words<'a>,
    judge: Judge<'a, A::Number>,
    /// At the end of the last size, if the task is a single recurrence, whose next word goes on from there.
    driver: Option<Driver<'a, A>>,
}

impl<A: Arithmetic> Sizes<'_, A> {
    /// Gives the first member by whose end the size has failed, and the largest error at the end of a member.
    fn run(&mut self, size: u64) -> Result<(Option<usize>, Option<f64>), Stop> {
        let (comparison, program) = (self.judge.comparison, self.context.program);
        let is_recurrence = matches!(self.words.patterns, [only] if only.blocks.len() == 1);
        if self.driver.is_none() {
            self.judge = Judge::new(comparison, self.context.measures);
        }
        let (mut failed, mut error) = (None, None);
        for (index, member) in self.words.patterns.iter().enumerate().filter(|member| member.1.least_size() <= size) {
            let goes_on = self.driver.is_some();
            let start = || Driver::new(program).reading_out(comparison.needs_readout);
            let driver = self.driver.get_or_insert_with(start);
            let flow = if goes_on {
                driver.repeat(&member.blocks[0].symbols, member.blocks[0].slope, &mut self.judge)
            } else {
                driver.read(Input::Word(&member.at(&size.into())), &mut self.judge)
            };
            _ = flow.map_err(Stop::of_word)?;
            if self.context.measures {
                error = comparison.errors(&driver.machine, 0).chain(error).reduce(worse);
            }
            if self.judge.status != Status::Open {
                failed.get_or_insert(index);
            }
            if !is_recurrence {
                self.driver = None;
            }
        }
        Ok((failed, error))
    }
}

impl Search {
    /// Finds the first failure and how it leaves the reference, or with `take`, tallies every size.
    pub(crate) fn sum_errors<'a, A: Arithmetic>(
        &self,
        context: &'a WalkContext<'a, A>,
        words: Words<'a>,
        mut take: Option<&mut dyn FnMut(Tally)>,
    ) -> (Reach, Option<Departed>) {
        let Rule::Close(comparison) = context.rule else { unreachable!("only `drift` has a tolerance") };
        let mut sizes = Sizes { context, words, judge: Judge::new(comparison, context.measures), driver: None };
        let work = step_work(context.program.tape).saturating_mul(ALONE);
        let first = self.first_size().max(self.cleared + 1);
        let mut cleared = first - 1;
        let mut search = || -> Result<Option<Failure>, Stop> {
            for size in first..=self.last_size() {
                let (failed, error) = sizes.run(size)?;
                if let Some(take) = &mut take {
                    let members = words.patterns.iter().filter(|member| member.least_size() <= size).count();
                    let mut tally = Tally::new(size);
                    tally.add(&Integer::from(members), failed.is_none(), error);
                    take(tally);
                } else if let Some(member) = failed {
                    return Ok(Some(words.failure(size.into(), member, sizes.judge.status == Status::Invalid)));
                }
                cleared = size;
                context.budget.report(size);
                context.budget.spend(work.saturating_mul(std::mem::take(&mut sizes.judge.steps)))?;
            }
            Ok(None)
        };
        let failure = search();
        (Reach { failure, cleared: cleared.into(), proof: None }, sizes.judge.departed)
    }

    /// How the members of a size that fails leave the reference, unless there is no time to run them again.
    pub(crate) fn summed_departure(&self, tape: &Tape, failure: &Failure, budget: &Budget<'_>) -> Option<Departed> {
        let size = Size(failure.size.clone());
        let mut search = self.bounded(Some(size.clone()));
        search.options.min = Some(size);
        search.cleared = 0;
        exec::run(tape, self.settings(budget), Again { search: &search, budget })
    }
}

struct Again<'a> {
    search: &'a Search,
    budget: &'a Budget<'a>,
}

impl Job for Again<'_> {
    type Output = Option<Departed>;

    fn run<A: Arithmetic + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let rule = Rule::new(self.search, program.tape);
        let context = WalkContext { program, rule: &rule, budget: self.budget, measures: false };
        self.search.sum_errors(&context, self.search.words()?, None).1
    }
}
