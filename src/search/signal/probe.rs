//! Looks at the reference alone, to see whether a question has anything to go by.

use super::blocks::Blocks;
use super::pass::Runs;
use crate::base::error::Result;
use crate::base::text::shorten;
use crate::exec::Abort;
use crate::judge::{Criterion, Rung, Step};
use crate::search::{Budget, Search, Stop};

impl Search {
    /// Why any precision would pass this row for no good reason, if it would.
    pub(in crate::search) fn idleness(&self, budget: &Budget<'_>) -> Result<Option<String>> {
        let is_decibels = self.options.tolerance.as_ref().is_some_and(|tolerance| tolerance.decibels().is_some());
        let has_no_level = self.criterion == Criterion::Agree && self.options.level.is_none();
        if self.the_task().signal().is_none()
            || !(is_decibels || has_no_level)
            || self.on_rung(Rung::Double).is_lively(budget)?
        {
            return Ok(None);
        }
        let name = shorten(&self.watched().join("`, `"), 100);
        let width = self.model.0.graph.shape_of(self.watched()[0]).map_or(0, |shape| shape.len());
        Ok(Some(match &self.options.tolerance {
            Some(tolerance) if is_decibels => format!(
                "the reference of `{name}` is silent over the whole run, so `--tolerance {tolerance}` has nothing to go by; \
                 give `--tolerance` as a distance, or `--watch` another variable"
            ),
            _ if width == 1 => format!(
                "in the reference, `{name}` stays on one side of the level 0, so nearly any format would agree; \
                 give the level that parts yes from no, as in `--level 0.5`"
            ),
            _ => format!(
                "in the reference, the same element of `{name}` is the largest at every step, so nearly any format would agree; \
                 give a signal on which the decision changes, or use `--criterion drift`"
            ),
        }))
    }

    /// Whether the reference is ever other than 0, or under `agree`, ever changes its decision. It may be, if time runs out.
    fn is_lively(&self, budget: &Budget<'_>) -> Result<bool> {
        // A signal that repeats for ever is followed a few times through.
        const LAPS: u64 = 16;
        let last = self.end().map_or(self.the_signal().steps.saturating_mul(LAPS), |end| end.saturated());
        let mut usual = (self.criterion != Criterion::Agree).then_some(Some(0));
        let mut look = |search: &Self, runs: &Runs<'_>| -> std::result::Result<bool, Abort> {
            let reference = runs.sources[1];
            for group in search.groups() {
                let mut blocks = Blocks::new(search, &[reference], group, last)?;
                while blocks.read(last)? > 0 {
                    let mut differs = false;
                    for rows in blocks.outputs[0].iter().map(|output| &output.rows) {
                        for start in (0..rows.len()).step_by(reference.width) {
                            let see = |seen| differs |= seen != *usual.get_or_insert(seen);
                            runs.comparison.show_reference(&Step(rows, start), see);
                        }
                    }
                    if differs {
                        return Ok(true);
                    }
                }
            }
            Ok(false)
        };
        for search in self.by_params() {
            if search.with_runs(budget, |runs| look(&search, runs).or_else(|abort| Stop::of(abort).map(|_| true)))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
