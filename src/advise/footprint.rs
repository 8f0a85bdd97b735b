//! The memory that a model takes at a precision.

use super::part::{Kind, Part};
use crate::search::Search;

/// Totals, with any scales. A total is `None` if some of it is kept in `exact`.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub weight_bits: Option<u64>,
    pub state_bits: Option<u64>,
    /// Of the samples and the other variables of a step, each once, and of one number for each accumulator.
    pub value_bits: Option<u64>,
    /// Of the weights and the state together.
    elements: usize,
}

impl Footprint {
    /// The bits of the weights and the state, by which a list of precisions is ranked. `exact` costs the most.
    pub fn cost(&self) -> u64 {
        self.weight_bits.zip(self.state_bits).map_or(u64::MAX, |(weights, state)| weights + state)
    }

    pub fn total(&self) -> Option<u64> {
        Some(self.weight_bits? + self.state_bits? + self.value_bits?)
    }

    /// The mean over the elements of the weights and the state.
    pub fn mean_bits(&self) -> Option<f64> {
        Some((self.weight_bits? + self.state_bits?) as f64 / self.elements as f64).filter(|mean| mean.is_finite())
    }
}

impl Search {
    pub(crate) fn footprint(&self) -> Footprint {
        let (parts, precision) = (self.parts(), self.pinned());
        let bits = |counts: fn(&&Part) -> bool| {
            parts.iter().filter(counts).map(|part| part.bits(part.storage(&precision), &precision)).sum()
        };
        let kept = parts.iter().filter(|part| part.is_state || part.kind == Kind::Weight);
        Footprint {
            weight_bits: bits(|part| part.kind == Kind::Weight),
            state_bits: bits(|part| part.is_state),
            value_bits: bits(|part| !part.is_state && part.kind != Kind::Weight),
            elements: kept.map(|part| part.shape.len()).sum(),
        }
    }
}
