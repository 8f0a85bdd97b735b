//! What the operators that only rearrange do to a shape, be it a constant's or a sequence's.

use itertools::Itertools;

use super::graph::Graph;
use super::halt::{Outcome, describe};
use super::proto::Node;
use crate::base::error::{Error, Result, bail};
use crate::import::tensor::MAX_RANK;

pub fn misfit(node: &Node) -> Error {
    Error::new(format!("the operands of {} do not fit it; the graph is damaged", describe(node)))
}

/// A position among `len`, which counts from the end if it is negative.
pub fn position(index: i64, len: usize) -> Option<usize> {
    let position = if index < 0 { index.checked_add_unsigned(len as u64)? } else { index };
    usize::try_from(position).ok().filter(|&position| position < len)
}

/// The node's `axis`.
pub fn axis(node: &Node, default: i64, rank: usize) -> Result<usize> {
    position(node.integer("axis").unwrap_or(default), rank).ok_or_else(|| misfit(node))
}

fn distinct(node: &Node, axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes: Option<Vec<usize>> = axes.iter().map(|&axis| position(axis, rank)).collect();
    axes.filter(|axes| rank <= MAX_RANK && axes.iter().all_unique()).ok_or_else(|| misfit(node))
}

/// For each axis that a Transpose gives, the one that it was.
pub fn permutation(node: &Node, rank: usize) -> Result<Vec<usize>> {
    match node.attribute("perm") {
        None => Ok((0..rank).rev().collect()),
        Some(order) if order.integers.len() == rank => distinct(node, &order.integers, rank),
        Some(_) => Err(misfit(node)),
    }
}

pub fn product(dims: &[usize]) -> usize {
    dims.iter().fold(1, |product, &dim| product.saturating_mul(dim))
}

/// The shape without `axes`, which must be of size 1.
pub fn squeezed(node: &Node, dims: &[usize], axes: &[i64]) -> Result<Vec<usize>> {
    let mut new = dims.to_vec();
    for axis in distinct(node, axes, dims.len())?.into_iter().sorted().rev() {
        if new.remove(axis) != 1 {
            return Err(misfit(node));
        }
    }
    Ok(new)
}

/// The shape after a Reshape, Flatten, Squeeze or Unsqueeze. Whether it holds as many elements is not checked.
pub fn reshaped<'a>(graph: &mut Graph<'a>, node: &'a Node, dims: &[usize]) -> Outcome<Vec<usize>> {
    let list = graph.integers(node, if node.operator == "Reshape" { "shape" } else { "axes" }, 1)?;
    let mut new = dims.to_vec();
    match (node.standard(), list) {
        ("Flatten", _) => {
            let is_past_end = node.integer("axis").unwrap_or(1) == dims.len() as i64;
            let (outer, inner) = dims.split_at(if is_past_end { dims.len() } else { axis(node, 1, dims.len())? });
            new = vec![product(outer), product(inner)];
        }
        ("Squeeze", None) => new.retain(|&dim| dim != 1),
        ("Squeeze", Some(axes)) => new = squeezed(node, dims, &axes)?,
        ("Unsqueeze", Some(axes)) => {
            distinct(node, &axes, dims.len() + axes.len())?.into_iter().sorted().for_each(|axis| new.insert(axis, 1));
        }
        ("Reshape", Some(sizes)) if sizes.len() <= MAX_RANK => {
            let size = |(axis, &size): (usize, &i64)| match size {
                -1 => Some(1),
                0 if !node.is_set("allowzero") => dims.get(axis).copied(),
                _ => usize::try_from(size).ok(),
            };
            new = sizes.iter().enumerate().map(size).collect::<Option<_>>().ok_or_else(|| misfit(node))?;
            if let Some(open) = sizes.iter().position(|&size| size == -1) {
                new[open] = product(dims).checked_div(product(&new)).ok_or_else(|| misfit(node))?;
            }
        }
        _ => return Err(misfit(node).into()),
    }
    Ok(new)
}

/// The indices that a Slice keeps along one axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub start: usize,
    pub step: i64,
    pub len: usize,
}

impl Range {
    pub fn whole(len: usize) -> Self {
        Self { start: 0, step: 1, len }
    }

    fn new(start: i64, end: i64, step: i64, dim: usize) -> Result<Self> {
        if step == 0 {
            bail!("a Slice has a step of 0; the graph is damaged");
        }
        let (dim, back) = (dim as i128, i128::from(step < 0));
        let bound = |index: i64, low| (i128::from(index) + if index < 0 { dim } else { 0 }).max(low).min(dim - back);
        let (start, end) = (bound(start, 0), bound(end, -back));
        let span = ((end - start) * i128::from(step.signum())).max(0) as u128;
        Ok(Self { start: start.max(0) as usize, step, len: span.div_ceil(step.unsigned_abs().into()) as usize })
    }

    pub fn at(self, index: usize) -> usize {
        (self.start as i64 + index as i64 * self.step) as usize
    }
}

/// What a Slice keeps of each axis.
pub fn ranges<'a>(graph: &mut Graph<'a>, node: &'a Node, dims: &[usize]) -> Outcome<Vec<Range>> {
    let starts = graph.integers(node, "starts", 1)?.ok_or_else(|| misfit(node))?;
    let ends = graph.integers(node, "ends", 2)?.ok_or_else(|| misfit(node))?;
    let axes = graph.integers(node, "axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = graph.integers(node, "steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [&ends, &axes, &steps].iter().any(|list| list.len() != starts.len()) {
        return Err(misfit(node).into());
    }
    let mut ranges = dims.iter().copied().map(Range::whole).collect_vec();
    for (index, axis) in distinct(node, &axes, dims.len())?.into_iter().enumerate() {
        ranges[axis] = Range::new(starts[index], ends[index], steps[index], dims[axis])?;
    }
    Ok(ranges)
}
