//! Clears whole ranges of sizes, each with one run of the words of its first size.

use rug::Integer;

use super::GaveUp;
use super::prover::{Count, ProofBudget, Prover};
use super::scout::scout;
use crate::exec::Program;
use crate::judge::Rule;
use crate::search::Budget;
use crate::search::finding::Failure;
use crate::search::patterns::Words;
use crate::search::walk::Status;
use crate::tape::Tape;

/// A step on forms is earned by this many sizes cleared.
const SIZES_PER_STEP: u32 = 256;

pub struct Attempt {
    /// The first failure, or none up to the last size.
    pub failure: Result<Option<Failure>, GaveUp>,
    /// The first size that was not cleared.
    pub next: Integer,
}

impl ProofBudget {
    /// For an attempt from `size`: a small share of what the kernels have spent to get there.
    pub fn for_sizes(tape: &Tape, words: Words<'_>, size: u64) -> Self {
        let blocks = words.patterns.iter().map(|pattern| pattern.blocks.iter().filter(|block| block.slope > 0).count());
        // With a second growing block, the kernels' work may grow as the square of the size.
        let share = if blocks.clone().any(|blocks| blocks > 1) { size / 8 } else { size.isqrt() };
        let patience = (200_000 / tape.cost()).min(64) + share.min(1 << 14);
        let credit = (patience * blocks.sum::<usize>() as u64).max(20_000 / tape.cost());
        Self { patience, credit: credit + size / u64::from(SIZES_PER_STEP) }
    }
}

/// Whether the first growing block of each member has a stretch that could be leapt. Without a leap there is no room.
pub fn is_promising(tape: &Tape, words: Words<'_>, size: u64, allowance: ProofBudget, budget: &Budget<'_>) -> bool {
    words.patterns[..words.members].iter().filter(|member| member.least_size() <= size).all(|member| {
        member.first_growing().is_none_or(|growing| {
            let mut word = member.at(&size.into());
            word.0.truncate(growing + 1);
            scout(tape, &word, allowance.patience, budget).is_ok()
        })
    })
}

/// Searches from `first` to `last`, for as long as that pays.
pub fn attempt(
    (tape, rule, budget): (&Tape, &Rule, &Budget<'_>),
    words: Words<'_>,
    (first, last): (u64, Option<&Integer>),
    allowance: ProofBudget,
) -> Attempt {
    let program = Program::symbolic(tape, &budget.deadline);
    let (mut prover, mut next) = (Prover::new(&program, rule, budget, allowance), Integer::from(first));
    let failure = loop {
        prover.room = last.map(|last| last.clone() - &next);
        if prover.room.as_ref().is_some_and(|room| *room < 0) {
            break Ok(None);
        }
        match (pass(&mut prover, words, &next), prover.room.take()) {
            (Ok(None), Some(room)) => {
                let earned = (room.clone() / SIZES_PER_STEP).to_u64().unwrap_or(u64::MAX);
                prover.allowance.credit = prover.allowance.credit.saturating_add(earned);
                next += room + 1;
                budget.report(next.to_u64().unwrap_or(u64::MAX));
            }
            (end, _) => break end,
        }
    };
    Attempt { failure, next }
}

/// Runs the words of one size. If they pass, so do those of every size within the prover's room.
fn pass(prover: &mut Prover<'_>, words: Words<'_>, size: &Integer) -> Result<Option<Failure>, GaveUp> {
    for (index, pattern) in words.patterns.iter().enumerate() {
        if *size < pattern.least_size() {
            prover.cut(&(pattern.least_size() - size.clone() - 1), Integer::NEG_ONE);
            continue;
        }
        let mut point = prover.start()?;
        for (position, block) in pattern.blocks.iter().enumerate() {
            let count = Count { base: size.clone() * block.slope + block.offset, per_size: block.slope.into() };
            prover.block(&mut point, words.unit(position, block), count)?;
        }
        let status = prover.finish(point)?;
        if !status.passes(index < words.members)? {
            return Ok(Some(words.failure(size.clone(), index, status == Status::Invalid)));
        }
    }
    Ok(None)
}
