//! Searches a task of patterns under a test of the whole run.
//!
//! The members of one size are one run. Every step counts, so every step is taken, and a size may hold though a smaller fails.

use std::ops::ControlFlow::{Break, Continue};

use rug::Integer;

use super::plan::Words;
use crate::exec::{Arithmetic, Driver, Flow, Input, Machine, Observer, Program, Reading};
use crate::judge::{Comparison, Departed, History, Lane, Ruling, worse};
use crate::search::effort::{ALONE, step_work};
use crate::search::finding::{Failure, Reach, Tally};
use crate::search::walk::WalkContext;
use crate::search::{Search, Stop};

/// Judges the steps of one size.
struct Follower<'a> {
    comparison: &'a Comparison,
    history: History,
    ruling: Ruling,
    /// How the run has failed, or first lapsed since it last passed. A result without a value departs from nothing.
    departed: Option<Departed>,
    is_invalid: bool,
    /// Whether words that have failed are run to their ends.
    measures: bool,
    /// Those that have not yet been paid for.
    steps: u64,
}

impl<'a> Follower<'a> {
    fn new(comparison: &'a Comparison, history: History, measures: bool) -> Self {
        Self { comparison, history, ruling: Ruling::Passes, departed: None, is_invalid: false, measures, steps: 0 }
    }

    fn has_failed(&self) -> bool {
        self.is_invalid || matches!(self.ruling, Ruling::Fails(_))
    }

    fn has_ended(&self) -> bool {
        self.has_failed() || matches!(self.ruling, Ruling::Lost | Ruling::TooLarge)
    }

    /// Whether the run holds if it ends here. `None` if the reference cannot tell.
    fn holds(&self) -> Result<Option<bool>, Stop> {
        match self.ruling {
            _ if self.has_failed() => Ok(Some(false)),
            Ruling::Passes => Ok(Some(true)),
            Ruling::Fails(_) | Ruling::Lapses(_) => Ok(Some(false)),
            Ruling::Unsure => Ok(None),
            Ruling::Lost => Err(Stop::Reference),
            Ruling::TooLarge => Err(Stop::TooLarge),
        }
    }
}

impl<A: Arithmetic> Observer<A> for Follower<'_> {
    fn see(&mut self, machine: &mut Machine<'_, A>, _: Reading<'_>) -> Flow {
        self.steps += 1;
        let (lane, step) = (Lane(machine, 0), machine.steps(0));
        let rows = [&lane; 3];
        if !self.has_ended() {
            self.ruling = self.comparison.judge(rows, step, &mut self.history);
            self.is_invalid = machine.first_invalid.is_some() && self.comparison.is_sure_of_jumps(rows, step);
            match self.ruling {
                Ruling::Passes => self.departed = None,
                Ruling::Fails(excess) | Ruling::Lapses(excess) if self.departed.is_none() => {
                    self.departed = Some(self.comparison.departed(excess, rows, step.into()));
                }
                _ => {}
            }
        }
        Ok(if !self.has_ended() || self.measures { Continue(()) } else { Break(()) })
    }
}

/// Runs one size after another.
struct Sizes<'a, A: Arithmetic> {
    context: &'a WalkContext<'a, A>,
    words: Words<'a>,
    /// That with which each run begins.
    start: History,
    follower: Follower<'a>,
    /// At the end of the last size, if the task is a single recurrence, whose next word goes on from there.
    driver: Option<Driver<'a, A>>,
}

/// How one size has fared.
struct Fate {
    holds: Option<bool>,
    /// The member from whose end on it fails.
    member: usize,
    /// The largest at the end of a member.
    error: Option<f64>,
}

impl<'a, A: Arithmetic> Sizes<'a, A> {
    fn is_recurrence(&self) -> bool {
        matches!(self.words.patterns, [only] if only.blocks.len() == 1)
    }

    fn run(&mut self, size: u64) -> Result<Fate, Stop> {
        let (comparison, program): (_, &'a Program<'a, A>) = (self.follower.comparison, self.context.program);
        if self.driver.is_none() {
            self.follower = Follower::new(comparison, self.start.clone(), self.context.measures);
        }
        let (mut failed, mut error) = (None, None);
        for (index, member) in self.words.patterns.iter().enumerate().filter(|member| member.1.least_size() <= size) {
            let goes_on = self.driver.is_some();
            let driver = self.driver.get_or_insert_with(|| Driver::new(program).reading_out(comparison.needs_readout));
            let flow = if goes_on {
                driver.repeat(&member.blocks[0].symbols, member.blocks[0].slope, &mut self.follower)
            } else {
                driver.read(Input::Word(&member.at(&size.into())), &mut self.follower)
            };
            _ = flow.map_err(Stop::of_word)?;
            if self.context.measures {
                let last = comparison.largest_error([&Lane(&driver.machine, 0); 3], driver.machine.steps(0));
                error = last.into_iter().chain(error).reduce(worse);
            }
            failed = if self.follower.holds()? == Some(true) { None } else { failed.or(Some(index)) };
            if !self.is_recurrence() {
                self.driver = None;
            }
        }
        self.context.budget.report(size);
        let work = step_work(program.tape).saturating_mul(ALONE);
        self.context.budget.spend(work.saturating_mul(std::mem::take(&mut self.follower.steps)))?;
        Ok(Fate { holds: self.follower.holds()?, member: failed.unwrap_or(0), error })
    }

    fn failure(&self, size: u64, fate: &Fate) -> Failure {
        let failure = self.words.failure(size.into(), fate.member, self.follower.is_invalid);
        Failure { departed: self.follower.departed.clone(), ..failure }
    }

    fn tally(&mut self, (first, last): (u64, u64), take: &mut dyn FnMut(Tally)) -> Result<(), Stop> {
        for size in first..=last {
            let fate = self.run(size)?;
            let members = self.words.patterns.iter().filter(|member| member.least_size() <= size).count();
            let mut tally = Tally::new(size);
            tally.add(&Integer::from(members), fate.holds.ok_or(Stop::Reference)?, fate.error);
            take(tally);
        }
        Ok(())
    }

    /// For a single recurrence: one pass, which keeps `cleared` at the longest size so far that holds.
    fn ascend(&mut self, (first, last): (u64, u64), cleared: &mut u64) -> Result<Option<Failure>, Stop> {
        let (mut failure, mut is_unsure) = (None, false);
        for size in first..=last {
            let fate = self.run(size)?;
            match fate.holds {
                Some(true) => (*cleared, failure, is_unsure) = (size, None, false),
                Some(false) => _ = failure.get_or_insert_with(|| self.failure(size, &fate)),
                None => is_unsure = true,
            }
            if self.follower.has_failed() {
                break;
            }
        }
        if is_unsure { Err(Stop::Reference) } else { Ok(failure) }
    }

    /// For any other task: each size by itself, from the last down to one that holds.
    fn descend(&mut self, (first, last): (u64, u64), cleared: &mut u64) -> Result<Option<Failure>, Stop> {
        let mut failure = None;
        for size in (first..=last).rev() {
            let fate = self.run(size)?;
            if fate.holds.ok_or(Stop::Reference)? {
                *cleared = size;
                break;
            }
            failure = Some(self.failure(size, &fate));
        }
        Ok(failure)
    }

    /// The first size with a step that is too far off for the peaks of the last, once that is known to fail.
    fn first_beyond_peaks(&mut self, (first, last): (u64, u64)) -> Result<Option<Failure>, Stop> {
        if !self.is_recurrence() {
            self.run(last)?;
        }
        (self.start, self.driver) = (self.follower.history.peaks(), None);
        self.ascend((first, last), &mut 0)
    }
}

impl Search {
    /// Finds the size after the longest that holds, or with `take`, tallies every size.
    pub(crate) fn judge_whole_runs<'a, A: Arithmetic>(
        &self,
        context: &'a WalkContext<'a, A>,
        words: Words<'a>,
        take: Option<&mut dyn FnMut(Tally)>,
    ) -> Reach {
        let comparison = context.rule.steps.as_ref().expect("only `drift` has a tolerance");
        let follower = Follower::new(comparison, comparison.history(), context.measures);
        let mut sizes = Sizes { context, words, start: comparison.history(), follower, driver: None };
        let range = (self.first_size(), self.last_size());
        let mut cleared = range.0 - 1;
        let failure = match take {
            Some(take) => sizes.tally(range, take).map(|()| None),
            None if sizes.is_recurrence() => sizes.ascend(range, &mut cleared),
            None => sizes.descend(range, &mut cleared),
        };
        let failure = match failure {
            Ok(Some(_)) if self.judges_by_final_peak() => sizes.first_beyond_peaks((cleared + 1, range.1)),
            failure => failure,
        };
        Reach { failure, cleared: cleared.into(), proof: None }
    }
}
