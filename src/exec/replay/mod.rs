//! Chooses the arithmetic for a tape, and plays words and recordings through a machine.

mod batch;
mod driver;
mod engine;
mod trace;

#[cfg(test)]
pub use batch::with_batches_on;
pub use batch::{Batch, Batches, Output, with_batches};
pub use driver::{Abort, Driver, Flow, Input, Observer, Reading, Skips, Unobserved};
#[cfg(test)]
pub use engine::run_on;
pub use engine::{Job, run};
pub use trace::{Invalid, Sample, calculate, trace};
