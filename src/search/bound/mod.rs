//! What can happen on any signal within a range. Each question is answered from both sides: `prove` gives a bound, and
//! `hunt` a signal that comes as near to it as can be found.

mod found;
mod hunt;
mod inputs;
mod prove;
mod query;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

pub use self::found::Bounds;
pub use self::hunt::{Cycle, cycles};
use self::prove::Proof;
pub use self::query::{ANY_SIGNAL, Query};
use super::Budget;
use crate::base::error::Result;
use crate::exec::{Abort, Deadline};

const OUT_OF_TIME: &str = "`--timeout` cut the proof short";

impl Query {
    /// For each variable, with nothing found yet.
    pub fn prove(&self, deadline: &Deadline) -> Result<Vec<Bounds>> {
        let proof = match Proof::new(self, deadline) {
            Err(Abort::Interrupted) => Err(OUT_OF_TIME.to_owned()),
            proof => proof.map_err(Abort::into_error)?,
        };
        let bounds = |(position, variable): (usize, &String)| match &proof {
            Ok(proof) => {
                let (proved, never_overflows) = (proof.bounds(variable, position), proof.never_overflows);
                let obstacle = proved.contains(&f64::INFINITY).then(|| proof.lack(variable).to_owned());
                Bounds { proved, never_overflows, ..Bounds::unproved(variable, obstacle) }
            }
            Err(obstacle) => Bounds::unproved(variable, Some(obstacle.clone())),
        };
        Ok(self.variables.par_iter().enumerate().map(bounds).collect())
    }

    /// For each variable. None depends on which others are asked about.
    pub fn bound(&self, budget: &Budget<'_>) -> Result<Vec<Bounds>> {
        self.with_found(self.prove(&budget.deadline)?, budget)
    }

    pub fn with_found(&self, proved: Vec<Bounds>, budget: &Budget<'_>) -> Result<Vec<Bounds>> {
        let overflow = if proved[0].never_overflows { None } else { hunt::soonest_overflow(self, budget)? };
        let with_found = |bounds: Bounds| {
            let found = hunt::hunt(self, &bounds, overflow.clone(), budget)?;
            Ok(bounds.with(found))
        };
        proved.into_par_iter().with_max_len(1).map(with_found).collect()
    }

    /// Whether a few plain signals show an overflow, or an error above `tolerance`. That is far quicker than a proof.
    pub fn is_refuted(&self, tolerance: f64, budget: &Budget<'_>) -> Result<bool> {
        hunt::refutes(self, tolerance, budget)
    }
}
