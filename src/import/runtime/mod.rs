//! Runtimes: how a framework or a toolchain computes each kind of layer, as equations with pinned formats.

mod file;
mod recast;
mod recipe;

pub use file::Runtime;
pub use recipe::{Namer, Recipe, Written};
