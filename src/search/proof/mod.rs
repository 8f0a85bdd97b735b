//! Finds thresholds beyond brute force, by running the tape on [forms](crate::exec::Form).
//!
//! A [`prover::Prover`] leaps over the stretches of a word in which the state moves in a straight line, and learns
//! for how many larger sizes the same run is valid. Whatever it cannot follow is left to the kernels.

mod gave_up;
mod landmark;
mod orbit;
mod prover;
mod reader;
mod scout;
mod sizes;

#[cfg(test)]
mod tests;

pub use gave_up::GaveUp;
pub use landmark::Landmark;
pub use orbit::{Orbit, first_repeat};
pub use prover::{ProofBudget, run_word};
pub use reader::Log;
pub use sizes::{Attempt, attempt, is_promising};

use crate::tape::Tape;

/// A run of up to this many steps is quicker done than proved.
pub const SHORT: u64 = 1 << 10;

/// Random bits differ at every step, and the steps before a halt are no block of the word.
pub fn is_possible(tape: &Tape) -> bool {
    !tape.is_stochastic() && tape.runs[0].halt.is_none()
}
