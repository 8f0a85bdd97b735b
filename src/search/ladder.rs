//! Climbs the [rungs](Rung) of the reference, until a verdict or a measure of the errors is the true one.

use super::budget::Stop;
use super::finding::{Finding, Outcome};
use super::query::Search;
use crate::base::error::Result;
use crate::judge::{Errors, Rung};
use crate::number::Format;

/// The most operations in rationals of 256 bits for what is unlikely to help, and for what a verdict can do without.
const LONG_SHOT: f64 = 1e5;
const MEASURING: f64 = 2e6;

/// The errors of each recording or of all the words, unless their run has stopped short.
pub type Measured = std::result::Result<Vec<Errors>, Stop>;

impl Search {
    /// Makes an `attempt` on each rung in turn. Each is told of the sizes that the one below has cleared.
    pub(super) fn settle(&self, mut attempt: impl FnMut(&Self) -> Result<Finding>) -> Result<Finding> {
        let mut search = self.on_rung(Rung::Double);
        let mut below = None;
        loop {
            let mut finding = attempt(&search)?;
            let Outcome::Stopped { holds_to, reason } = &mut finding.outcome else { return Ok(finding) };
            // What more bits have not moved is most likely a tie between irrational numbers.
            let is_stuck = search.rung > Rung::Rational(0) && below.as_ref() == Some(&*holds_to);
            let is_dear = self.operations(search.rung, holds_to.0.to_f64()) > LONG_SHOT;
            *holds_to = below.into_iter().fold(holds_to.clone(), Ord::max);
            let Some(rung) = search.rung.above().filter(|_| *reason == Stop::Reference && !(is_stuck && is_dear))
            else {
                return Ok(finding);
            };
            search = search.on_rung(rung).having_cleared(holds_to);
            below = Some(holds_to.clone());
        }
    }

    /// The errors of a run of `steps` steps in all. `known` has those that were measured on this search's rung.
    pub(super) fn true_errors(
        &self,
        steps: f64,
        mut known: Option<Vec<Errors>>,
        mut measure: impl FnMut(&Self) -> Result<Measured>,
    ) -> Result<std::result::Result<Errors, Stop>> {
        let is_wide = self.pinned().default_reference().format != Format::FP64;
        let mut rung = if known.is_none() && is_wide { self.rung.max(Rung::Wide) } else { self.rung };
        loop {
            let measured = match known.take() {
                Some(known) => Ok(known),
                None if self.operations(rung, steps) > MEASURING => return Ok(Err(Stop::Reference)),
                None => measure(&self.on_rung(rung))?,
            };
            match measured {
                Ok(parts) if parts.iter().all(|errors| errors.are_true(rung == Rung::Wide && is_wide)) => {
                    let mut all = Errors::default();
                    parts.iter().for_each(|errors| all.merge(errors));
                    return Ok(Ok(all));
                }
                Ok(_) | Err(Stop::Reference) => {}
                Err(stop) => return Ok(Err(stop)),
            }
            rung = match rung.above() {
                _ if rung == Rung::Double && is_wide => Rung::Wide,
                Some(above) => above,
                None => return Ok(Err(Stop::Reference)),
            };
        }
    }

    /// About what so many steps take in rationals, and 0 on any other rung.
    fn operations(&self, rung: Rung, steps: f64) -> f64 {
        let Rung::Rational(height) = rung else { return 0.0 };
        steps * self.model.0.graph.operations() as f64 * 4f64.powi(height as i32)
    }
}
