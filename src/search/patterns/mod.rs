//! Searches a task of patterns, size by size.

mod collapse;
mod cycle;
mod measure;
mod merge;
mod plain;
mod plan;
mod scan;
mod whole;

use std::ops::ControlFlow;

use rug::Integer;

pub use collapse::Orbits;
pub use cycle::Cycle;
pub use plan::Words;

use self::collapse::CycleSearch;
use self::scan::{End, Visit};
use super::finding::{Failure, Reach, Tally};
use super::proof::{self, Attempt, GaveUp, ProofBudget};
use super::query::MAX_START;
use super::walk::{Status, Verdict, WalkContext};
use super::{Search, Stop};
use crate::base::error::Result;
use crate::exec::{Arithmetic, Engine};
use crate::judge::{Criterion, Rule};
use crate::tape::Tape;

/// The first size from which a proof is tried.
const FIRST_PROOF: u64 = 16;

const PROOF: &str = "every larger size fares as a smaller one";

/// The first word of one size that fails.
fn first_wrong(words: Words<'_>, size: u64, row: &[Option<Verdict>]) -> Result<Option<Failure>, Stop> {
    for (word, verdict) in row.iter().enumerate() {
        if let Some(Verdict { status, .. }) = *verdict
            && !status.passes(word < words.members)?
        {
            return Ok(Some(words.failure(size.into(), word, status == Status::Invalid)));
        }
    }
    Ok(None)
}

impl Search {
    /// The words of a task of patterns.
    pub(crate) fn words(&self) -> Option<Words<'_>> {
        self.the_task().language().map(|language| Words::new(language, self.criterion))
    }

    pub(crate) fn first_failure<'a, A: Arithmetic + Send + Sync>(
        &self,
        context: &'a WalkContext<'a, A>,
        words: Words<'a>,
    ) -> Result<Reach> {
        if self.criterion == Criterion::Collapse
            && self.engine != Engine::Reference
            && let Some(reach) = self.first_repeat(context, words)
        {
            return Ok(reach);
        }
        if !self.may_prove(context.program.tape) || self.criterion == Criterion::Collapse {
            return Ok(self.scan_and_prove(context, words, None));
        }
        let proving = self.for_proof();
        let tape = proving.word_tape()?;
        Ok(self.scan_and_prove(context, words, Some((&tape, &proving.rule(&tape)))))
    }

    /// A proof runs on the tape of `proving`, if there may be one.
    fn scan_and_prove<'a, A: Arithmetic + Send + Sync>(
        &self,
        context: &'a WalkContext<'a, A>,
        words: Words<'a>,
        proving: Option<(&Tape, &Rule)>,
    ) -> Reach {
        let mut reach = Reach::before(self.first_size().max(self.cleared + 1));
        // The last size up to `size` from which a proof is tried, or else the first of all.
        let first_trial = self.first_size().max(FIRST_PROOF);
        let trial_by = |size: u64| first_trial << (size / first_trial).max(1).ilog2();
        let mut trial = if proving.is_some() { trial_by(self.cleared + 1) } else { u64::MAX };
        loop {
            // Proofs are tried from doubling sizes, whatever the batches and wherever it resumed, so that each run proves the same.
            let mut prove = |cleared: u64| {
                std::iter::from_fn(|| {
                    let size =
                        Some(trial).filter(|&size| size - 1 <= cleared && size <= self.last_size().min(MAX_START))?;
                    trial = 2 * size;
                    Some(self.prove(context, proving?, words, size))
                })
                .flatten()
                .next()
            };
            let mut cleared = reach.cleared.to_u64_wrapping();
            let mut proved = prove(cleared);
            if proved.is_none() {
                let end = self.visit(context, words, cleared + 1, &mut |size, row| {
                    reach.failure = first_wrong(words, size, row);
                    if matches!(reach.failure, Ok(None)) {
                        (cleared, proved) = (size, prove(size));
                    }
                    if cleared == size && proved.is_none() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                });
                reach.proof = reach.proof.or((end == Ok(End::Repeats)).then_some(PROOF));
                reach.failure = end.and(reach.failure);
            }
            let Some(Attempt { failure, next }) = proved else { return Reach { cleared: cleared.into(), ..reach } };
            let resumes = next.to_u64().filter(|&next| next <= MAX_START);
            reach = Reach { failure: Ok(None), cleared: (next - 1u8).max(cleared.into()), proof: Some(PROOF) };
            match (failure, resumes) {
                (Ok(failure), _) => return Reach { failure: Ok(failure), ..reach },
                (Err(GaveUp::Stopped(stop)), _) => return Reach { failure: Err(stop), ..reach },
                (Err(GaveUp::Stuck), None) => return Reach { failure: Err(Stop::OutOfReach), ..reach },
                (Err(GaveUp::Stuck), Some(_)) if reach.cleared >= self.last_size() => return reach,
                (Err(GaveUp::Stuck), Some(next)) => trial = 2 * trial_by(next),
            }
        }
    }

    fn may_prove(&self, tape: &Tape) -> bool {
        self.engine == Engine::Auto && proof::is_possible(tape)
    }

    fn last(&self) -> Option<&Integer> {
        self.options.max.as_ref().map(|max| &max.0)
    }

    /// An attempt at a proof from `size`, unless it got too short a way to repay starting the kernels again.
    fn prove<A: Arithmetic>(
        &self,
        context: &WalkContext<'_, A>,
        (tape, rule): (&Tape, &Rule),
        words: Words<'_>,
        size: u64,
    ) -> Option<Attempt> {
        let allowance = ProofBudget::for_sizes(tape, words, size);
        if !proof::is_promising(context.program.tape, words, size, allowance, context.budget) {
            return None;
        }
        let attempt = proof::attempt((tape, rule, context.budget), words, (size, self.last()), allowance);
        Some(attempt).filter(|attempt| attempt.failure.is_ok() || attempt.next >= 2 * size)
    }

    /// The search under `collapse`, unless it takes a table of every state.
    fn first_repeat<'a, A: Arithmetic>(&self, context: &'a WalkContext<'a, A>, words: Words<'a>) -> Option<Reach> {
        let (tape, first, last) = (context.program.tape, self.first_size(), self.last_size());
        let finder = |last: u64| {
            let mut cleared = 0;
            let failure = match Orbits::new(context, words).first_failure((first, last), &mut cleared) {
                Ok(CycleSearch::Repeats(at)) => Ok(Some(words.failure(at.size.into(), at.member, at.is_invalid))),
                Ok(CycleSearch::Clear) => Ok(None),
                Ok(CycleSearch::NeedsTable) => return None,
                Err(stop) => Err(stop),
            };
            Some(Reach { failure, cleared: cleared.max(first - 1).into(), proof: None })
        };
        if self.may_prove(tape) && last > proof::SHORT {
            let early = if first <= proof::SHORT { finder(proof::SHORT)? } else { Reach::before(first) };
            if !matches!(early.failure, Ok(None)) {
                return Some(early);
            }
            match proof::first_repeat(tape, words, (first, self.last()), context.budget) {
                Ok(failure) => return Some(Reach { failure: Ok(failure), proof: Some(PROOF), ..early }),
                Err(GaveUp::Stopped(stop)) => return Some(Reach { failure: Err(stop), ..early }),
                Err(GaveUp::Stuck) => {}
            }
        }
        finder(last)
    }

    pub(crate) fn tally<'a, A: Arithmetic + Send + Sync>(
        &self,
        context: &'a WalkContext<'a, A>,
        words: Words<'a>,
        take: &mut dyn FnMut(Tally),
    ) -> Result<(), Stop> {
        let mut outcome = Ok(());
        self.visit(context, words, self.first_size(), &mut |size, row| {
            let mut tally = Tally::new(size);
            outcome = row.iter().enumerate().try_for_each(|(word, verdict)| {
                let Some(verdict) = verdict else { return Ok(()) };
                tally.add(Integer::ONE, verdict.status.passes(word < words.members)?, verdict.error);
                Ok(())
            });
            if outcome.is_err() {
                return ControlFlow::Break(());
            }
            take(tally);
            ControlFlow::Continue(())
        })?;
        outcome
    }

    /// Visits every size from `first`, unless they start to repeat and nothing is being measured.
    fn visit<'a, A: Arithmetic + Send + Sync>(
        &self,
        context: &'a WalkContext<'a, A>,
        words: Words<'a>,
        first: u64,
        visit: Visit<'_>,
    ) -> Result<End, Stop> {
        let sizes = (first, self.last_size());
        match (self.criterion, self.engine) {
            (Criterion::Collapse, _) => Orbits::new(context, words).scan(sizes, visit).map(|()| End::Visited),
            (_, Engine::Reference) => plain::scan(context, words, sizes, visit).map(|()| End::Visited),
            _ => scan::scan(context, words, sizes, !context.measures, visit),
        }
    }
}
