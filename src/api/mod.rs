//! The commands, for any client. What each flag means, and what it refuses, is decided here.
//!
//! A command is a struct with a field for each flag. Its `run` tells a [`Monitor`] of rows, warnings and progress, and
//! writes the files that it is asked for. Nothing here prints.
//!
//! That field is the flag's one declaration: the command line and Python both parse into it, and its comment is the help.
//! Models and signals may be in memory, so each client fills those in itself.
#![allow(rustdoc::broken_intra_doc_links, reason = "help gives a default in brackets")]

mod bound;
mod builder;
mod calc;
mod check;
mod compile;
mod explain;
mod export;
mod flags;
mod import;
mod listing;
mod minimize;
mod monitor;
mod output;
mod pacer;
mod params;
mod question;
mod reproduce;
mod results;
mod round;
mod save;
mod single_run;
mod sources;
mod sweep;
mod trace;
mod train;
mod workers;

pub use bound::Bound;
pub use builder::ModelBuilder;
pub use calc::Calc;
pub use check::Check;
pub use compile::Compile;
pub use explain::{Explain, Explained};
pub use export::Export;
pub use flags::{Memory, Seeds, Timeout};
pub use listing::Listing;
pub use minimize::Minimize;
pub use monitor::{Monitor, Progress, Snapshot, Status};
pub use output::Outputs;
pub use question::Question;
pub use reproduce::Reproduce;
pub use round::{round_f32, round_f64, round_scaled};
pub use single_run::RunFlags;
pub use sources::ModelSource;
pub use sweep::Sweep;
pub use trace::Trace;
pub use train::Train;
