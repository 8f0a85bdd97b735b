//! Moves words through a machine and judges them. Every kind of task is searched with these.

mod comparison;
mod distance;
mod pool;
mod rule;
mod track;
mod walker;

pub use comparison::{Comparison, Departed, TooLarge};
pub use distance::{Spread, difference, worse};
pub use pool::WalkerPool;
pub use rule::{Logits, Rule};
pub use track::{Status, Track, Unit, Verdict};
pub use walker::{WalkContext, Walker};
