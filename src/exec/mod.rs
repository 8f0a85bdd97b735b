//! Runs a tape. One walker, [`Machine`], serves every [`Arithmetic`].

mod arithmetic;
mod batch;
mod cruise;
mod deadline;
mod driver;
mod engine;
mod execute;
mod flags;
mod in_pairs;
mod kernel;
mod machine;
mod mpfr;
mod number;
mod operation;
mod partial_sums;
mod program;
mod rows;
mod schedule;
mod scheduled;
mod screen;
mod symbolic;
mod trace;

#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;

pub use arithmetic::Arithmetic;
pub use batch::{Batch, Batches, Output, with_batches};
pub use cruise::Frame;
pub use deadline::{Deadline, Interrupted};
pub use driver::{Abort, Driver, Flow, Input, Observer, Reading, Skips, Unobserved};
pub use engine::{Job, run};
pub use kernel::{Carrier, Isa, LANES, round_slice};
pub use machine::{Event, Machine, Overflowed};
pub use number::Number;
pub use partial_sums::PartialSums;
pub use program::{Engine, Program, SIDE_BY_SIDE_FROM, Settings};
pub use symbolic::{Form, Guard, Guards, Line, Symbolic, fraction};
pub use trace::{Invalid, Sample, calculate, trace};
