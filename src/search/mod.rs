//! The ways to find the first size that fails a criterion.
//!
//! `query` is the question and `finding` the answer. `threshold` picks the way for the task: `patterns`, `closure`
//! (every word), `sampled` (random words), `listed` or `signal`. All but the last move words with `walk`. `proof` covers sizes
//! that are too many to run. `ladder` searches again while the reference is in doubt, and `cause` runs a witness again.

mod against;
pub mod bound;
mod budget;
mod cause;
mod classes;
mod closure;
mod conclusion;
pub mod effort;
mod finding;
mod grid;
mod judging;
mod ladder;
mod listed;
mod options;
mod patterns;
mod proof;
mod query;
mod recordings;
mod resume;
mod sampled;
mod signal;
mod size;
mod spool;
mod threshold;
mod walk;
mod whole_runs;

#[cfg(test)]
mod tests;

pub use against::{Against, Yardstick};
pub use budget::{Budget, Limits, Stop};
pub use finding::{Cause, Finding, Leaving, Outcome, Tally};
pub use grid::{Grid, Searches, Shard};
pub use options::Options;
pub use proof::Landmark;
pub use query::Search;
pub use size::Size;
