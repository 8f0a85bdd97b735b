//! Kernels: whole instructions as branch-free loops over machine numbers, which the compiler turns into SIMD.
//!
//! A kernel is chosen by the family of a format and by what its operands can hold, never by name. A *quick* kernel
//! computes in the registers' own type, and settles every result. Any other instruction goes through `pairs`.

mod attempt;
mod broadcast;
mod call;
mod carrier;
mod chain;
mod dot;
mod estimate;
mod fallback;
mod fold;
mod infinities;
mod links;
mod loops;
mod matrices;
mod method;
mod pair_math;
mod pair_ops;
mod pair_rounder;
mod pair_terms;
mod pairs;
mod product;
mod quick;
mod rounder;
mod scale;
mod shortcut;
mod simd;
mod slice;
mod squash;
mod stochastic;
mod table;
mod weigh;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use broadcast::Meets;
pub use call::{Call, Outcome};
pub use carrier::Carrier;
pub use fallback::Fallbacks;
pub use links::Turn;
pub use quick::Kernels;
pub use simd::{Isa, LANES};
pub use slice::{SliceRounder, round_slice};
pub use weigh::{Columns, Weigher};
