//! Whether a row has range to spare on its input.

use crate::base::error::{Result, bail};
use crate::base::text::count;
use crate::search::effort::MOST_OPERATIONS;
use crate::search::{Budget, Search, Stop};
use crate::task::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Headroom {
    /// Nothing overflows, or no headroom was asked for.
    Enough,
    /// What overflows, in words.
    Lacking(String),
    /// The run was cut short.
    Unknown(Stop),
}

impl Headroom {
    /// Why it is not known to be enough, as a clause.
    pub fn lack(&self) -> Option<String> {
        match self {
            Self::Enough => None,
            Self::Lacking(overflow) => Some(format!("with so much less range, {overflow}")),
            Self::Unknown(stop) => Some(format!("the run with less range got no verdict: {}", stop.reason())),
        }
    }
}

impl Search {
    /// Refuses a task on which the headroom could only be guessed.
    pub(crate) fn admit_headroom(&self) -> Result<()> {
        if self.options.headroom.is_some() && matches!(self.the_task().kind, Kind::All(..)) {
            bail!("`--headroom` cannot follow every word of `all:`; use `--task random:MACHINE`, or leave it out");
        }
        Ok(())
    }

    /// Runs the input again with `bits` bits less range for each result, and watches for one to overflow.
    pub(crate) fn headroom(&self, bits: u32, budget: &Budget<'_>) -> Result<Headroom> {
        self.admit_headroom()?;
        let Some(precision) = self.pinned().with_less_range(bits) else {
            return Ok(Headroom::Lacking(format!(
                "a format has no {} of range to give up",
                count(bits as usize, "bit")
            )));
        };
        let tight = self.at(precision);
        let own = tight.own_tape()?;
        let cut_short = || Headroom::Unknown(budget.check().err().unwrap_or(Stop::OutOfReach));
        if tight.the_task().signal().is_some() {
            let found = tight.find_in_recordings(budget, |mishaps| {
                (mishaps.result_overflow.is_some() || !mishaps.is_complete).then_some(mishaps.result_overflow)
            })?;
            if let Some((name, overflow)) = found {
                return Ok(overflow.map_or_else(cut_short, |overflow| Headroom::Lacking(name + &overflow)));
            }
        }
        for word in tight.furthest_words() {
            let Some(word) = word else { return Ok(cut_short()) };
            let mishaps = tight.mishaps(&own, &word, MOST_OPERATIONS / own.cost(), budget);
            if let Some(overflow) = mishaps.result_overflow {
                return Ok(Headroom::Lacking(overflow));
            }
            if !mishaps.is_complete {
                return Ok(cut_short());
            }
        }
        Ok(Headroom::Enough)
    }
}
