//! Runs one recording a block of steps at a time, with a step in each lane.
//!
//! Most of a network depends on no state, or only on what earlier layers have put into one. So a layer can take all the
//! steps of a block at once, and load each weight once. Only what feeds back into itself must go step by step.
//!
//! `flow` sees through moves and delays to where each number is made. `order` finds the feedback loops. `narrow` makes a
//! tape of some loops, and `plan` one of all the rest.

mod flow;
mod narrow;
mod order;
mod plan;

pub use plan::{Loops, Plan, Task};
