//! Criteria, tolerances and the reference: all that says whether a step or a word passes.
//!
//! A `rule` is a criterion in terms of registers. Its `comparison` judges each step of a word or a signal, from the `row`s
//! of up to three runs: the model's, the `reference`, and a shadow that shows how far to trust the reference. `forms` is
//! the same test for the straight lines of a proof.

mod comparison;
mod criterion;
mod departure;
mod error_curve;
mod errors;
pub mod forms;
mod history;
mod jumps;
mod level;
mod limit;
mod measure;
mod pair;
pub mod readout;
mod recent;
mod reference;
mod rise;
mod row;
mod rule;
mod squares;
mod tolerance;
mod watched;

pub use comparison::{Comparison, Ruling, Test};
pub use criterion::Criterion;
pub use departure::Departed;
pub use error_curve::ErrorCurve;
pub use errors::{Errors, Spread, difference, worse};
pub use history::History;
pub use level::Level;
pub use reference::{Reference, Rung};
pub use rise::Rise;
pub use row::{Lane, Row, Step};
pub use rule::{Goal, Logits, Rule};
pub use tolerance::Tolerance;
pub use watched::Watched;
