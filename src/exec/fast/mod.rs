//! All that only saves time. Nothing here changes a bit of a result.

mod accelerator;
mod block;
mod cruise;
mod in_pairs;
mod kernel;
mod mpfr;
mod native;
mod partial_sums;
mod rows;
mod schedule;
mod screen;
mod wide_fixed;

pub use accelerator::Arithmetic;
pub use block::{Loops, Plan, Task};
pub use cruise::Frame;
pub use in_pairs::InPairs;
pub use kernel::{Call, Carrier, Fallbacks, Isa, Kernels, LANES, Outcome, SliceRounder, Turn, round_slice};
pub use mpfr::Mpfr;
pub use native::Native;
pub use partial_sums::PartialSums;
pub use rows::Rows;
pub use schedule::{Pass, Schedule, Window};
pub use screen::Screen;
pub use wide_fixed::WideFixed;
