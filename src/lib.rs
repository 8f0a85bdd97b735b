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
//!
#![doc = include_str!("library.md")]
#![deny(unsafe_code)]
#![warn(missing_docs)]

// The stages. `ARCHITECTURE.md` gives their order; each knows only those before it.
mod advise;
mod api;
mod base;
mod exec;
mod graph;
mod import;
mod judge;
mod make;
mod model;
mod number;
mod report;
mod search;
mod tape;
mod task;

#[cfg(any(test, fuzzing))]
#[path = "../tests/fuzz/targets.rs"]
pub mod fuzz;

// The command line names the library as any other client does. `tests/stages.rs` keeps it to what is exported below.
extern crate self as tarpit;
pub mod cli;

pub use advise::minimize::Family;
pub use api::{
    Bound, Calc, Check, Compile, Explain, Explained, Export, Listing, Minimize, Reproduce, Sweep, Trace, Train,
};
pub use api::{Memory, ModelBuilder, ModelSource, Outputs, Question, RunFlags, Seeds, Timeout};
pub use api::{Monitor, Progress, Snapshot, Status, round_f32, round_f64, round_scaled};
pub use base::array::Array;
pub use base::error::Error;
pub use base::text::printable;
pub use exec::Engine;
pub use import::{Form, Framework, Import, LayerKind, Network, Nonlinearity, Recurrent};
pub use judge::{Criterion, Level, Tolerance};
pub use model::Model;
pub use number::Precision;
pub use report::{Column, ColumnType, CsvWriter, Datum, Number, Row, end_without_drafts, fill, table};
pub use search::{Against, Cause, Finding, Search, Shard, Size};
pub use task::{Framing, SignalSource, Spectrum, Window};
