//! Says exactly where a recurrent computation breaks in finite precision, and why.
//!
//! A [`Search`] runs a [`Model`] at a [`Precision`], bit for bit, and gives a [`Finding`]: the first
//! size that fails, a word that shows it, and the [`Cause`].
//!
//! ```
//! use tarpit::{Criterion, Model, Search};
//!
//! let average = Model::from_equations("state s; s = s + 0.001 * (1 - s)")?;
//! let finding = Search::new(&average, "fp16".parse()?).criterion(Criterion::Collapse).run()?;
//! assert_eq!(finding.witness(), Some("a^1229"));
//! # Ok::<(), tarpit::Error>(())
//! ```
#![deny(unsafe_code)]
#![warn(missing_docs)]

// The stages. `docs/architecture.md` gives their order; each knows only those before it.
mod advise;
mod base;
mod cell;
#[doc(hidden)]
pub mod cli;
mod exec;
mod make;
mod model;
mod number;
mod report;
mod search;
mod task;

#[cfg(any(test, fuzzing))]
#[path = "../tests/fuzz/targets.rs"]
pub mod fuzz;

pub use base::error::Error;
pub use model::Model;
pub use number::Precision;
pub use search::{Cause, Criterion, Finding, Search, Size};
