//! Which elements a term takes of its operands, for the terms that only move them.

use itertools::iproduct;

use super::nodes::{NodeId, Source};
use super::rule::Selection;
use super::shape::Shape;

/// The elements at `positions` of one node. Neighbours need no copy.
fn of_one(node: NodeId, positions: impl Iterator<Item = usize>) -> Source {
    let positions: Vec<u32> = positions.map(|position| position as u32).collect();
    if positions.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
        return Source::View(node, positions[0] as usize);
    }
    Source::Move { parts: vec![node], positions }
}

pub fn select(node: NodeId, whole: Shape, Selection { rows, columns, .. }: Selection) -> Source {
    of_one(node, iproduct!(rows, columns).map(|(row, column)| row * whole.columns() + column))
}

pub fn transpose(node: NodeId, shape: Shape) -> Source {
    of_one(node, iproduct!(0..shape.columns(), 0..shape.rows()).map(|(column, row)| row * shape.columns() + column))
}

/// Joins `parts` one after another, or with `side_by_side`, each row of one after that row of the last.
pub fn join(parts: Vec<NodeId>, shapes: &[Shape], side_by_side: bool) -> Source {
    let rows = if side_by_side { shapes[0].rows() } else { 1 };
    let mut positions = Vec::new();
    for row in 0..rows {
        let mut first = 0;
        for shape in shapes {
            let width = shape.len() / rows;
            positions.extend((first + row * width..).take(width).map(|position| position as u32));
            first += shape.len();
        }
    }
    Source::Move { parts, positions }
}
