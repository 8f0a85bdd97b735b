//! How much work may go into what is sought beside a threshold: its cause, its errors, a remedy.
//!
//! A proof can reach sizes that no run could. The bounds are counts and not times, so that every machine gives up at
//! the same place.

use crate::number::{Envelope, Format};
use crate::tape::Tape;

/// For one run that seeks the cause of a failure, or measures errors.
pub const MOST_OPERATIONS: u64 = 50_000_000_000;

/// The most operations in a run that may need numbers wider than the machine's.
#[derive(Clone, Copy)]
pub struct Effort {
    /// In machine numbers.
    narrow: u64,
    /// In wider ones, of fewer than 512 significant bits.
    wide: u64,
}

impl Effort {
    /// For a witness in the reference precision alone.
    pub const REFERENCE: Self = Self { narrow: MOST_OPERATIONS / 10, wide: 20_000_000 };
    /// For each of the passes that `explain` makes.
    pub const REPLAY: Self = Self { narrow: 1_000_000_000, wide: 40_000_000 };

    /// The bound for `tape`. A wide operation costs as the square of the longest significand among `formats`.
    pub fn on(self, tape: &Tape, formats: impl Iterator<Item = Format>) -> u64 {
        if tape.envelope.within(&Envelope::F64) {
            return self.narrow;
        }
        let widest = formats.filter_map(|format| format.significand()).max().unwrap_or(0);
        self.wide / (1 + u64::from(widest) / 512).pow(2)
    }
}

/// The [work](step_work) for a search that an answer can do without. It takes some tenths of a second.
pub const GLANCE: u64 = 1_500_000_000;

/// What a word pays for running alone, where others fill the lanes of a kernel.
pub const ALONE: u64 = 8;
/// What one operation of a proof, or of the reference engine, costs.
pub const PROVING: u64 = 500;

/// The work of one step of one word among many, in operations of the fastest kernels.
///
/// It stands in for time wherever a result must not depend on the clock, so it need only be roughly right.
pub fn step_work(tape: &Tape) -> u64 {
    let slowness = if tape.is_stochastic() {
        50
    } else if tape.envelope.within(&Envelope::F32) {
        1
    } else if tape.envelope.within(&Envelope::F64) {
        4
    } else {
        let widest = tape.instructions.iter().filter_map(|instruction| instruction.format.significand()).max();
        // An exact value has no width, and keeps growing.
        100 * (1 + u64::from(widest.unwrap_or(2048)) / 512).pow(2)
    };
    tape.cost().saturating_mul(slowness)
}
