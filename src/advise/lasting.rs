//! Whether a row that holds would go on holding if its signal did.

use crate::base::error::Result;
use crate::search::{Budget, Finding, Search};

/// A signal is looped so many times, or fewer if that takes more than so much work.
const LAPS: std::ops::RangeInclusive<u64> = 2..=16;
const WORK: u64 = 3_000_000_000;

/// A row whose error still grows at the end of its signal, on that signal looped.
#[derive(Clone)]
pub struct Looped {
    pub search: Search,
    pub finding: Finding,
}

impl Search {
    /// `None` unless the row holds, and its error still grows at an end that the user did not choose.
    pub(crate) fn looped(&self, budget: &Budget<'_>) -> Result<Option<Looped>> {
        if self.can_be_looped() { self.looped_after(&self.find(budget)?, budget) } else { Ok(None) }
    }

    fn can_be_looped(&self) -> bool {
        let is_recorded = self.against.as_ref().is_some_and(|against| against.recorded().is_some());
        self.the_task().signal().is_some() && self.options.max.is_none() && !self.options.repeat && !is_recorded
    }

    /// The same, given a `finding` with its errors.
    pub(crate) fn looped_after(&self, finding: &Finding, budget: &Budget<'_>) -> Result<Option<Looped>> {
        let Some(end) = self.end().filter(|_| self.can_be_looped() && finding.growth_db.is_some()) else {
            return Ok(None);
        };
        let laps = (WORK / self.work()).clamp(*LAPS.start(), *LAPS.end());
        let mut search = self.bounded(Some(end.saturated().saturating_mul(laps).into()));
        search.options.repeat = true;
        Ok(Some(Looped { finding: search.outcome(budget)?, search }))
    }
}
