//! Moves words through a machine and judges them. Every kind of task is searched with these.

mod comparison;
mod crew;
mod distance;
mod rule;
mod track;
mod walker;

pub use comparison::{Comparison, Departed, Departure};
pub use crew::Crew;
pub use distance::{Spread, difference, worse};
pub use rule::{Logits, Rule};
pub use track::{Status, Track, Unit, Verdict};
pub use walker::{Course, Walker};
