//! Which elements a term takes of its operands, for the terms that only move them.

use super::nodes::{NodeId, Source};
use super::shape::{Shape, Stretch, positions, strides};

/// The elements at `positions` of one node. Neighbours need no copy.
fn of_one(node: NodeId, positions: impl Iterator<Item = usize>) -> Source {
    let positions: Vec<u32> = positions.map(|position| position as u32).collect();
    if positions.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
        return Source::View(node, positions[0] as usize);
    }
    Source::Move { parts: vec![node], positions }
}

/// There is a stretch for each of `dims`.
pub fn select(node: NodeId, dims: &[usize], stretches: &[Stretch]) -> Source {
    let (lengths, strides): (Vec<_>, _) = (stretches.iter().map(|stretch| stretch.len).collect(), strides(dims));
    of_one(node, positions(&lengths, |axis, index| stretches[axis].at(index) * strides[axis]))
}

pub fn transpose(node: NodeId, dims: &[usize], order: &[usize]) -> Source {
    let (lengths, strides): (Vec<_>, _) = (order.iter().map(|&axis| dims[axis]).collect(), strides(dims));
    of_one(node, positions(&lengths, |axis, index| index * strides[order[axis]]))
}

/// For each element of `wider`, the element of `dims` that it meets.
pub fn meeting(dims: &[usize], wider: &[usize]) -> Vec<usize> {
    let own = [&vec![1; wider.len() - dims.len()], dims].concat();
    let strides = strides(&own);
    positions(wider, |axis, index| index % own[axis] * strides[axis]).collect()
}

pub fn broadcast(node: NodeId, dims: &[usize], wider: &[usize]) -> Source {
    of_one(node, meeting(dims, wider).into_iter())
}

/// Sets a value of `dims` within one of `wider`, after so many zeros along each axis.
pub fn pad([node, zero]: [NodeId; 2], dims: &[usize], before: &[i64], wider: &[usize]) -> Source {
    let (strides, outside) = (strides(dims), dims.iter().product());
    let along = |axis: usize, index: usize| match index.checked_sub(before[axis] as usize) {
        Some(index) if index < dims[axis] => index * strides[axis],
        _ => outside,
    };
    Source::Move {
        parts: vec![node, zero],
        positions: positions(wider, along).map(|at| at.min(outside) as u32).collect(),
    }
}

/// Joins `parts` along an axis: each is cut into `runs`, one for each index before that axis, and the runs take turns.
pub fn join(parts: Vec<NodeId>, shapes: &[Shape], runs: usize) -> Source {
    let mut positions = Vec::new();
    for run in 0..runs {
        let mut first = 0;
        for shape in shapes {
            let width = shape.len() / runs;
            positions.extend((first + run * width..).take(width).map(|position| position as u32));
            first += shape.len();
        }
    }
    Source::Move { parts, positions }
}
