//! Where the steps and the elements of a vector lie in a value, as operators move them about.

use super::axes::{self, Range, misfit, product};
use super::graph::{ANY_STEPS, Graph};
use super::halt::{Outcome, stop};
use super::proto::Node;
use crate::import::tensor::strides;

/// The output of a stage, for every step or for the last.
#[derive(Clone)]
pub struct Flow {
    /// The stage, by its position among those found.
    pub stage: usize,
    pub width: usize,
    pub dims: Vec<usize>,
    /// The axes of the steps and of the vector. One of size 1 need not be known.
    pub time: Option<usize>,
    pub feature: Option<usize>,
    /// How many steps the layers run for.
    pub steps: usize,
}

impl Flow {
    pub fn has_feature_at(&self, axis: usize) -> bool {
        self.dims.get(axis) == Some(&self.width) && (self.width == 1 || self.feature == Some(axis))
    }

    pub fn has_time_at(&self, axis: usize) -> bool {
        self.dims.get(axis) == Some(&self.steps) && (self.steps == 1 || self.time == Some(axis))
    }

    pub fn ends_in_feature(&self) -> bool {
        self.has_feature_at(self.dims.len().wrapping_sub(1))
    }

    pub fn transposed(&self, order: &[usize]) -> Self {
        let moved = |old: Option<usize>| order.iter().position(|&axis| Some(axis) == old);
        let dims = order.iter().map(|&axis| self.dims[axis]).collect();
        Self { dims, time: moved(self.time), feature: moved(self.feature), ..*self }
    }

    pub fn reshaped(&self, dims: Vec<usize>) -> Outcome<Self> {
        let mut old = self.clone();
        // A shape of fixed sizes tells how many steps the exporter had in mind.
        if let Some(time) = self.time.filter(|_| self.steps == ANY_STEPS && product(&dims) != product(&self.dims)) {
            old.dims[time] = 1;
            old.steps = product(&dims) / product(&old.dims).max(1);
            old.dims[time] = old.steps;
        }
        // An axis survives if another has its size and its stride.
        let (before, after) = (strides(&old.dims), strides(&dims));
        let moved = |axis: Option<usize>| {
            axis.and_then(|axis| (0..dims.len()).find(|&new| (dims[new], after[new]) == (old.dims[axis], before[axis])))
        };
        let (time, feature) = (moved(old.time), moved(old.feature));
        if product(&dims) != product(&old.dims) || dims.contains(&0) || (feature.is_none() && self.width > 1) {
            stop!("it mixes steps, or splits the vector of one");
        }
        Ok(Self { dims, time, feature, ..old })
    }

    /// After a Slice or a Gather that keeps whole vectors, of every step or of the last.
    pub fn picked<'a>(&self, graph: &mut Graph<'a>, node: &'a Node) -> Outcome<Self> {
        let (mut ranges, mut dropped): (Vec<Range>, _) = (self.dims.iter().copied().map(Range::whole).collect(), None);
        if node.operator == "Slice" {
            ranges = axes::ranges(graph, node, &self.dims)?;
        } else {
            let axis = axes::axis(node, 0, self.dims.len())?;
            let (start, is_scalar) = single_index(graph, node, self.dims[axis])?;
            (ranges[axis], dropped) = (Range { start, step: 1, len: 1 }, is_scalar.then_some(axis));
        }
        let mut flow = self.clone();
        for (axis, range) in
            ranges.into_iter().enumerate().filter(|(axis, range)| *range != Range::whole(self.dims[*axis]))
        {
            if self.time != Some(axis) || range.len != 1 || range.start + 1 != self.dims[axis] {
                stop!("it takes a part other than the last step");
            }
            (flow.dims[axis], flow.time) = (1, None);
        }
        let kept: Vec<usize> = (0..flow.dims.len()).filter(|&axis| Some(axis) != dropped).collect();
        Ok(flow.transposed(&kept))
    }
}

/// The one index among `len` that a Gather takes, and whether its axis goes.
pub fn single_index<'a>(graph: &mut Graph<'a>, node: &'a Node, len: usize) -> Outcome<(usize, bool)> {
    let indices = graph.constant(node.input(1))?;
    let (&[index], 0 | 1) = (&*indices.values, indices.dims.len()) else { stop!("it takes several parts") };
    Ok((axes::position(index as i64, len).ok_or_else(|| misfit(node))?, indices.dims.is_empty()))
}
