//! Ends a search early, and carries it on later.

use super::{Budget, Cause, Finding, Outcome, Search, Size, Stop};
use crate::base::error::Result;

impl Search {
    /// Whether more time could add nothing to `finding`. A row does not record whether a gap in it is for want of time.
    pub(crate) fn is_complete(&self, finding: &Finding) -> bool {
        !finding.is_stopped() && finding.knows_cause() && (finding.errors.is_some() || !self.has_errors())
    }

    /// Whether [`Self::find`] measures the errors of the whole run.
    fn has_errors(&self) -> bool {
        let has_whole_run = self.the_task().signal().is_some() || self.words().is_some();
        self.criterion.watches() && has_whole_run && self.end().is_some()
    }

    /// As [`Self::find`], from an `earlier` finding of the same search that is not complete. A task of patterns goes on
    /// from the next size. Any other, and `collapse`, needs the states that were lost, and starts over.
    pub(crate) fn resume(&self, earlier: &Finding, budget: &Budget<'_>) -> Result<Finding> {
        let (reached, mut search) = (earlier.holds_to().unwrap_or(0.into()), self.clone());
        // A verdict that a proof has reached may be at a size from which no search could start.
        if earlier.is_stopped() || !earlier.proved {
            search = search.having_cleared(&reached);
        }
        let mut finding = search.find(budget)?;
        finding.proved |= earlier.proved;
        if let Outcome::Stopped { holds_to, .. } = &mut finding.outcome {
            *holds_to = reached.max(Size::clone(holds_to));
        }
        if earlier.is_stopped() {
            return Ok(finding);
        }
        if finding.outcome == earlier.outcome {
            finding.proved = earlier.proved;
        }
        // A second attempt that is cut short too must lose nothing of the first.
        let is_cut_short = finding.is_stopped() || budget.check().is_err();
        Ok(if is_cut_short && finding.progress() <= earlier.progress() { earlier.clone() } else { finding })
    }
}

impl Finding {
    /// Orders the findings of one search by how much they know.
    pub(crate) fn progress(&self) -> impl Ord + use<> {
        (!self.is_stopped(), self.holds_to(), self.knows_cause(), self.errors.is_some(), self.snr_db.is_some())
    }

    /// Whether a failure, if there is one, has its cause and the line that describes it.
    fn knows_cause(&self) -> bool {
        self.cause.is_none_or(|cause| cause != Cause::Unknown && !self.detail.is_empty())
    }

    /// For a search that ended after an interrupt, which may have cut short the work on its cause or its errors.
    pub(crate) fn interrupted(self) -> Self {
        let Some(holds_to) = self.holds_to() else { return self };
        let (outcome, detail) =
            (Outcome::Stopped { holds_to, reason: Stop::Timeout }, "interrupted; `--resume` carries on".to_owned());
        Self { outcome, detail, cause: None, errors: None, snr_db: None, growth_db: None, flips: None, ..self }
    }
}
