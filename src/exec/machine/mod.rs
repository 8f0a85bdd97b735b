//! The one tape walker, [`Machine`], and the program that it runs.

mod blocked;
mod deadline;
mod execute;
mod flags;
mod program;
mod scheduled;
mod walker;

pub use blocked::{BlockProgram, Blocked};
pub use deadline::{Deadline, Interrupted};
pub use program::{Engine, Program, SIDE_BY_SIDE_FROM, Settings};
pub use walker::{Event, Machine, Overflowed};
