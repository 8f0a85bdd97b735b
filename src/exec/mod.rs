//! Runs a tape. One walker, [`Machine`], serves every [`Arithmetic`].
//!
//! Each folder knows only those before it.

mod domain;
mod fast;
mod machine;
mod replay;

#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;

pub use domain::{Domain, Form, Guard, Guards, Line, Number, Symbolic, fraction};
pub use fast::{Arithmetic, Carrier, Frame, Isa, LANES, PartialSums, round_slice};
pub use machine::{Deadline, Engine, Event, Interrupted, Machine, Overflowed, Program, SIDE_BY_SIDE_FROM, Settings};
pub use replay::{
    Abort, Batch, Batches, Driver, Flow, Input, Invalid, Job, Observer, Output, Reading, Sample, Skips, Unobserved,
    calculate, run, trace, with_batches,
};
