//! Runs a witness again, perhaps in another precision.

use crate::base::error::Result;
use crate::exec::{self, Arithmetic, Engine, Job, Program, Settings};
use crate::judge::{Criterion, Departed, Rule, Rung};
use crate::number::Precision;
use crate::search::effort::{Effort, MOST_OPERATIONS};
use crate::search::finding::Failure;
use crate::search::walk::{Unit, Verdict, WalkContext, Walker};
use crate::search::{Budget, Outcome, Search, Size, Stop, proof};
use crate::tape::Tape;
use crate::task::Word;

/// Whether a word passes, and how it leaves the reference if it does.
type Judgement = (std::result::Result<bool, Stop>, Option<Departed>);

impl Search {
    /// Whether the witness passes in another precision. `None` if it is too long to tell.
    pub(super) fn passes_in(
        &self,
        precision: Precision,
        failure: &Failure,
        budget: &Budget<'_>,
    ) -> Result<Option<bool>> {
        let mut search = self.at(precision).bounded(Some(Size(failure.size.clone())));
        (search.engine, search.cleared) = (Engine::Auto, 0);
        if self.the_task().signal().is_none() && self.criterion != Criterion::Collapse && !self.judges_whole_run() {
            return Ok(search.on_rung(Rung::Double).judge_again(failure, budget)?.0.ok());
        }
        if self.judges_whole_run() {
            search.options.min.clone_from(&search.options.max);
        }
        Ok(match search.outcome(&budget.fork().with_work(20 * MOST_OPERATIONS))?.outcome {
            Outcome::Holds(_) => Some(true),
            Outcome::Fails { .. } => Some(false),
            Outcome::Stopped { .. } => None,
        })
    }

    /// Judges the word of a failure, on this rung or the first above it that can.
    pub(super) fn judge_again(&self, failure: &Failure, budget: &Budget<'_>) -> Result<Judgement> {
        let (own, Failure { word, is_member, .. }) = (self.tape()?, failure);
        if word.len() > proof::SHORT && self.classes().is_none() && self.may_leap(&own) {
            let proving = self.for_proof();
            let tape = proving.word_tape()?;
            let blocks = self.units(word).zip(word.0.iter().map(|block| &block.1));
            if let (Ok(status), log) = proof::run_word(&tape, &proving.rule(&tape), blocks, budget) {
                return Ok((status.passes(*is_member), log.departure));
            }
        }
        let judgement = self.step_through(&*self.word_tape()?, word, *is_member, budget);
        match self.rung.above() {
            Some(rung) if judgement.0 == Err(Stop::Reference) => self.on_rung(rung).judge_again(failure, budget),
            _ => Ok(judgement),
        }
    }

    /// Whether the model accepts a word.
    pub(crate) fn accepts(&self, word: Word, budget: &Budget<'_>) -> bool {
        let failure =
            Failure { size: word.len(), word, is_member: true, pattern: None, is_invalid: false, departed: None };
        self.judge_again(&failure, budget).is_ok_and(|judgement| judgement.0 == Ok(true))
    }

    fn units<'w>(&self, word: &'w Word) -> impl Iterator<Item = Unit<'w>> + Clone + use<'w> {
        let determined_from = self.words().and_then(|words| words.determined_from).unwrap_or(usize::MAX);
        let unit = move |(position, block): (usize, &'w (Vec<usize>, _))| Unit {
            symbols: &block.0,
            determines: position >= determined_from,
        };
        word.0.iter().enumerate().map(unit)
    }

    fn step_through(&self, tape: &Tape, word: &Word, is_member: bool, budget: &Budget<'_>) -> Judgement {
        let affordable = match tape.runs.len() {
            1 => Effort::REFERENCE.on(tape, tape.instructions.iter().map(|instruction| instruction.format)),
            _ => MOST_OPERATIONS,
        };
        if word.len() * tape.cost() > affordable {
            return (Err(Stop::OutOfReach), None);
        }
        let blocks = self.units(word).zip(word.blocks().map(|block| block.1)).collect();
        let job = StepThrough { rule: &self.rule(tape), blocks, budget };
        let (verdict, departure) = exec::run(tape, Settings { engine: Engine::Auto, ..self.settings(budget) }, job);
        (verdict.and_then(|verdict| verdict.passes(is_member, self.class_of(word))), departure)
    }
}

struct StepThrough<'a> {
    rule: &'a Rule,
    blocks: Vec<(Unit<'a>, u64)>,
    budget: &'a Budget<'a>,
}

impl Job for StepThrough<'_> {
    type Output = (std::result::Result<Verdict, Stop>, Option<Departed>);

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let context = WalkContext { program, rule: self.rule, budget: self.budget, measures: false };
        let mut walker = Walker::new(&context, 1);
        (walker.judge_word(self.blocks.into_iter()), walker.departure)
    }
}
