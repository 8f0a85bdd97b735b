//! The memory that a model takes at a precision.

use itertools::Itertools;

use crate::graph::{Shape, Source};
use crate::number::Storage;
use crate::search::Search;

/// Totals, with any scales. A total is `None` if some of it is kept in `exact`.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub weight_bits: Option<u64>,
    pub state_bits: Option<u64>,
    /// Of the weights and the state together.
    elements: usize,
}

impl Footprint {
    /// The bits of the weights and the state, by which precisions are ranked. `exact` costs the most.
    pub fn cost(&self) -> u64 {
        self.weight_bits.zip(self.state_bits).map_or(u64::MAX, |(weights, state)| weights + state)
    }

    /// The mean over the elements of the weights and the state.
    pub fn mean_bits(&self) -> Option<f64> {
        Some((self.weight_bits? + self.state_bits?) as f64 / self.elements as f64).filter(|mean| mean.is_finite())
    }
}

fn bits(tensors: &[(Storage, Shape)]) -> Option<u64> {
    tensors.iter().map(|(storage, shape)| storage.bits(shape.rows(), shape.columns())).sum()
}

impl Search {
    /// A param that the equations use counts as a weight.
    pub(crate) fn footprint(&self) -> Footprint {
        let (graph, precision) = (&self.model.0.graph, self.pinned());
        let uses = graph.nodes.iter().filter_map(|node| match &node.source {
            Source::Constant(name) => Some((name, node.shape)),
            Source::MatVec(name, vector) => {
                Some((name, Shape::Matrix(node.shape.len(), graph.nodes[*vector].shape.len())))
            }
            _ => None,
        });
        let weights = uses.unique_by(|(name, _)| *name);
        let weights = weights.map(|(name, shape)| (precision.weight(name), shape)).collect_vec();
        let states = graph.states.iter().map(|state| (precision.state(&state.name), state.shape)).collect_vec();
        let elements = weights.iter().chain(&states).map(|(_, shape)| shape.len()).sum();
        Footprint { weight_bits: bits(&weights), state_bits: bits(&states), elements }
    }
}
