//! The path of a word that is too long to step through.

use rug::Integer;

use super::prover::{ProofBudget, Prover};
use super::reader::Point;
use crate::exec::{Number, Program};
use crate::judge::Rule;
use crate::number::Value;
use crate::search::walk::Unit;
use crate::search::{Budget, Search};
use crate::tape::Tape;
use crate::task::Word;

/// The state after `step` symbols. From one landmark to the next, each element moves by equal strides, one for each
/// reading of the block's symbols.
pub struct Landmark {
    pub step: Integer,
    pub state: Vec<Value>,
}

impl Search {
    /// The state at the start of `word`, and after each step and each leap, if a proof can follow it.
    pub(crate) fn landmarks(&self, tape: &Tape, word: &Word, budget: &Budget<'_>) -> Option<Vec<Landmark>> {
        let program = self.may_leap(tape).then(|| Program::symbolic(tape, &budget.deadline))?;
        let rule = Rule::default();
        let mut prover = Prover::new(&program, &rule, budget, ProofBudget::for_run(tape, &word.len()));
        let landmark = |point: &Point| Landmark {
            step: point.steps.clone(),
            state: point.forms.iter().map(Number::to_value).collect(),
        };
        let (mut point, mut landmarks) = (prover.start().ok()?, Vec::new());
        for (symbols, count) in word.0.iter().filter(|block| block.1 > 0) {
            let (unit, see) = (Unit { symbols, determines: false }, |point: &Point| landmarks.push(landmark(point)));
            prover.watch_block(&mut point, unit, count.clone().into(), see).ok()?;
        }
        landmarks.push(landmark(&point));
        Some(landmarks)
    }
}
