//! What a search hands to the `judge` stage: its reference, its tapes and its rule.

use std::sync::Arc;

use itertools::Itertools;

use super::query::Search;
use crate::base::error::Result;
use crate::judge::{Comparison, Criterion, Goal, Logits, Reference, Rule, Rung, Test, Tolerance, Watched};
use crate::number::softmax::Softmax;
use crate::number::{Precision, Value};
use crate::tape::{Run, Tape};

impl Search {
    /// What stands in for the true values.
    pub(super) fn stand_in(&self) -> Reference {
        match (self.criterion, &self.options.reference) {
            (Criterion::Exact, _) => Reference::given(Precision::exact()),
            (_, Some(given)) => Reference::given(given.clone()),
            (_, None) => self.rung.reference(&self.pinned()),
        }
    }

    /// The precision of the reference run.
    pub(crate) fn reference(&self) -> Precision {
        self.stand_in().precision
    }

    /// The same row, with the reference on another rung.
    pub(crate) fn on_rung(&self, rung: Rung) -> Self {
        let mut search = self.clone();
        search.rung = rung;
        search
    }

    /// The same row as a proof takes it. A shadow in doubles does not move in straight lines, and rationals do.
    pub(super) fn for_proof(&self) -> Self {
        self.on_rung(self.rung.max(Rung::Rational(0)))
    }

    /// The tape that words run on, which has the reference too if the criterion needs one.
    pub(super) fn word_tape(&self) -> Result<Arc<Tape>> {
        if !self.criterion.compares() {
            return self.tape();
        }
        let reference = self.stand_in();
        let precisions = [&self.precision].into_iter().chain(reference.runs()).collect_vec();
        self.model.0.tape(&self.params, &precisions)
    }

    /// Those that a search of a signal starts with, beside its own.
    pub(crate) fn reference_tapes(&self) -> Result<Vec<Arc<Tape>>> {
        if self.the_task().signal().is_none() || !self.criterion.compares() || self.against.is_some() {
            return Ok(Vec::new());
        }
        let reference = self.on_rung(Rung::Double).stand_in();
        reference.runs().map(|precision| self.model.0.tape(&self.params, &[precision])).collect()
    }

    /// What is judged of a run at each step.
    pub(super) fn watched_in(&self, run: &Run) -> Watched {
        match self.criterion {
            Criterion::Exact => Watched::states(run),
            Criterion::Drift | Criterion::Agree => Watched::named(run, &self.watched()),
            _ => Watched::named(run, &[]),
        }
    }

    pub(super) fn comparison(&self, own: &Watched, reference: &Watched, shadow: Option<&Watched>) -> Comparison {
        let tolerance = self.options.tolerance.clone().unwrap_or_else(Tolerance::none);
        let test = match (self.criterion, tolerance.share_of_steps()) {
            (Criterion::Agree, Some(flips)) => {
                let level = self.options.level.as_ref().map_or(Value::ZERO, |level| level.value.clone());
                Test::Agree { level, flips: flips.clone() }
            }
            _ => Test::Drift(tolerance.bound),
        };
        Comparison::new(test, own, reference, shadow, shadow.is_none() || self.stand_in().is_sure_of_specials())
    }

    /// The rule of a checked search, on its [`Self::word_tape`].
    pub(super) fn rule(&self, tape: &Tape) -> Rule {
        let watched = tape.runs.iter().map(|run| self.watched_in(run)).collect_vec();
        let judges_steps = self.criterion.compares() || !watched[0].assertions.is_empty();
        Rule {
            goal: self.goal(&tape.runs[0]).expect("a checked search has what its criterion needs"),
            steps: judges_steps
                .then(|| self.comparison(&watched[0], watched.get(1).unwrap_or(&watched[0]), watched.get(2))),
        }
    }

    fn goal(&self, run: &Run) -> Option<Goal> {
        let readout = run.readout.as_ref().map(|readout| readout.span);
        let predictor = self.model.0.predictor.as_ref();
        let logits = || Some(Logits { readout: readout?, elements: predictor?.logits.clone() });
        Some(match self.criterion {
            Criterion::Decide | Criterion::Accept => match predictor {
                Some(predictor) => Goal::Likely(logits()?, Softmax::new(predictor.threshold.as_ref()?, readout?.len)),
                None if self.classes().is_some() => Goal::Class(readout?),
                None => Goal::Sign(readout?, run.halt),
            },
            Criterion::Predict => Goal::Largest(logits()?),
            Criterion::Collapse | Criterion::Exact | Criterion::Drift | Criterion::Agree | Criterion::Assert => {
                Goal::Nothing
            }
        })
    }
}
