//! A precision that `explain` has tried, and what it changes.

use itertools::Itertools;

use crate::advise::mix::Written;
use crate::advise::part::Part;
use crate::advise::trials::Trials;
use crate::base::error::Result;
use crate::number::Precision;
use crate::search::effort::GLANCE;
use crate::search::{Finding, Outcome, Search, Size};

/// What is widened together, and its name.
pub type Unit = (String, Vec<usize>);

/// Each variable, and then the weights and the stores.
pub fn units(parts: &[Part]) -> Vec<Unit> {
    let name = |part: &Part| part.kind.keyword().unwrap_or(&part.name).to_owned();
    let groups = parts.iter().enumerate().chunk_by(|(_, part)| name(part));
    groups.into_iter().map(|(name, group)| (name, group.map(|part| part.0).collect())).collect()
}

/// The row at another precision.
#[derive(Clone)]
pub struct Trial {
    /// The parts that have more bits.
    pub widened: Vec<String>,
    /// As in [`Written`].
    pub changes: Vec<(Option<String>, String)>,
    pub precision: Precision,
    pub finding: Finding,
}

/// The row with one variable no longer watched.
pub struct Unwatched {
    pub watch: Vec<String>,
    pub finding: Finding,
}

impl Trial {
    /// One that widens nothing.
    pub(super) fn plain(precision: Precision, finding: Finding) -> Self {
        Self { widened: Vec::new(), changes: Vec::new(), precision, finding }
    }

    pub(super) fn of(row: &Search, Written { precision, changes, .. }: Written, finding: Finding) -> Self {
        let (parts, old, new) = (row.parts_that_matter(), row.pinned(), row.at(precision.clone()).pinned());
        let grows = |part: &usize| {
            let [old, new] =
                [&old, &new].map(|precision| parts[*part].storage(precision).element().width().unwrap_or(u32::MAX));
            new > old
        };
        let widened = units(&parts).into_iter().filter(|unit| unit.1.iter().any(grows)).map(|unit| unit.0).collect();
        Self { widened, changes, precision, finding }
    }

    pub fn bits(&self, row: &Search) -> u64 {
        row.at(self.precision.clone()).footprint().total().unwrap_or(u64::MAX)
    }

    pub fn reaches(&self, size: &Size) -> bool {
        self.finding.reaches(size.clone())
    }

    /// With all that a search past the size it holds to adds: to the end of `row`, or else a short one.
    pub(super) fn looked_on(self, row: &Search, trials: &Trials<'_>) -> Result<Self> {
        let Outcome::Holds(Some(holds_to)) = &self.finding.outcome else { return Ok(self) };
        if row.end().as_ref() == Some(holds_to) {
            return Ok(self);
        }
        let budget = if row.end().is_some() { trials.budget() } else { trials.budget().with_work(GLANCE) };
        let finding = trials.at(&self.precision).bounded(row.options.max.clone()).outcome(&budget)?;
        Ok(if finding.reaches(holds_to.clone()) { Self { finding, ..self } } else { self })
    }
}
