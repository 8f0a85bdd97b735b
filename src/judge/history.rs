//! What the verdict on a step needs of the steps before it.

use super::recent::Recent;
use super::squares::Squares;
use crate::number::Value;

/// It has a [`Memory`] of each watched variable.
#[derive(Clone, Default, PartialEq)]
pub struct History(pub(super) Vec<Memory>);

/// Each test keeps only what it needs, so that words with the same future have the same history.
#[derive(Clone, PartialEq)]
pub(super) struct Memory {
    /// The reference's largest finite magnitude.
    pub peak: Value,
    pub rough_peak: f64,
    /// Whether it is known beforehand to be that of the whole run.
    pub is_final_peak: bool,
    pub recent: Recent,
    /// The least and the most that the largest error can be.
    pub worst: [f64; 2],
    /// Likewise for the squared errors, and then the reference's squares.
    pub noise: [Squares; 2],
    pub signal: Squares,
    pub flips: u64,
}

impl Default for Memory {
    fn default() -> Self {
        let (recent, worst, noise, signal, flips) = Default::default();
        Self { peak: Value::ZERO, rough_peak: 0.0, is_final_peak: false, recent, worst, noise, signal, flips }
    }
}

impl History {
    /// That of the same run before it begins again, with its peaks known.
    pub fn peaks(&self) -> Self {
        let anew =
            |Memory { peak, rough_peak, .. }| Memory { peak, rough_peak, is_final_peak: true, ..Memory::default() };
        Self(self.0.iter().cloned().map(anew).collect())
    }

    /// A hash on which equal histories agree.
    pub fn fingerprint(&self) -> u64 {
        self.0.iter().fold(0, |code, memory| code.rotate_left(7) ^ memory.rough_peak.to_bits())
    }

    pub fn bytes(&self) -> u64 {
        size_of_val(self.0.as_slice()) as u64
    }
}
