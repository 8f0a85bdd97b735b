//! Runs a tape. One walker, [`Machine`], serves every [`Arithmetic`].

mod aligned;
mod arithmetic;
mod cruise;
mod engine;
mod kernel;
mod machine;
mod mpfr;
mod number;
mod program;
mod screen;
mod symbolic;
mod trace;

#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;

pub use arithmetic::Arithmetic;
pub use cruise::Frame;
pub use engine::{Engine, Job, run};
pub use machine::{Event, Machine, Overflow};
pub use number::Number;
pub use program::Program;
pub use symbolic::{Form, Guard, Guards, Line, Symbolic, fraction};
pub use trace::{Input, Invalid, Sample, calculate, trace};
