//! Moves words through a machine and judges them. Every task of words is searched with these.

mod pool;
mod track;
mod walker;

pub use pool::WalkerPool;
pub use track::{Status, Track, Unit, Verdict};
pub use walker::{WalkContext, Walker};
