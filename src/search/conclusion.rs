//! Turns how far a search got into a finding.

use super::budget::Stop;
use super::finding::{Finding, Outcome, Reach};
use super::query::Search;
use super::size::Size;
use crate::task::random::RandomWord;

impl Search {
    /// The finding of a search that stopped before its first size.
    pub(crate) fn unstarted(&self, stop: Stop) -> Finding {
        self.finding(&Reach { failure: Err(stop), ..Reach::before(self.first_size()) })
    }

    pub(crate) fn finding(&self, reach: &Reach) -> Finding {
        let (outcome, detail) = match &reach.failure {
            Ok(Some(failure)) => {
                let witness = match self.the_task().signal().map(|signal| signal.label(self.recordings().start)) {
                    Some(Some(recording)) => format!("step {} of {recording}", failure.size),
                    Some(None) => format!("step {}", failure.size),
                    None => match failure.pattern.filter(|_| self.the_task().is_random()) {
                        Some(sample) => {
                            let length = failure.size.to_u64_wrapping();
                            RandomWord { seed: self.seed, sample: sample as u32, length }.name(&self.the_task().name)
                        }
                        None => failure.word.spell(&self.model.0.alphabet),
                    },
                };
                (Outcome::Fails { size: Size(failure.size.clone()), witness }, "")
            }
            // Up to a `--max`, another engine might have run every size, and it must write the same row.
            Ok(None) if self.end().is_some() => (Outcome::Holds(self.end()), ""),
            Ok(None) => (Outcome::Holds(None), reach.proof.unwrap_or_default()),
            Err(reason) => {
                (Outcome::Stopped { holds_to: Size(reach.cleared.clone()), reason: *reason }, reason.advice())
            }
        };
        Finding {
            outcome,
            longest_run: self.judges_by_final_peak().then(|| Size(reach.cleared.clone())),
            proved: reach.proof.is_some(),
            cause: None,
            errors: None,
            snr_db: None,
            growth_db: None,
            flips: None,
            rung: self.rung,
            leaving: None,
            detail: detail.to_owned(),
            zero_reference: None,
        }
    }
}
