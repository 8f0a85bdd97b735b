//! Adds nodes to a graph. An operation on tensors becomes moves, and operations on matrices.

use itertools::Itertools;

use super::moves;
use super::nodes::{Graph, Node, NodeId, Source};
use super::shape::{Shape, broadcast};
use super::window::Window;
use crate::base::error::{Place, Result, bail};
use crate::number::{Op, Value};

/// The most numbers that all the values of one step may hold together.
pub const MAX_ELEMENTS: usize = 1 << 24;

/// A graph under construction.
pub struct Growing {
    pub graph: Graph,
    pub elements: usize,
    /// Whether the term in hand lies in a branch of `where`.
    pub is_guarded: bool,
}

impl Growing {
    pub fn reserve(&mut self, len: usize, place: &Place) -> Result<()> {
        self.elements = self.elements.saturating_add(len);
        if self.elements > MAX_ELEMENTS {
            bail!(at place, "the values of one step hold more than the limit of 2^24 numbers");
        }
        Ok(())
    }

    /// Adds a node whose elements have been reserved.
    pub fn add(&mut self, source: Source, shape: Shape, place: &Place) -> NodeId {
        self.graph.nodes.push(Node { source, shape, is_guarded: self.is_guarded, place: place.clone() });
        self.graph.nodes.len() - 1
    }

    pub fn push(&mut self, source: Source, shape: Shape, place: &Place) -> Result<NodeId> {
        self.reserve(shape.len(), place)?;
        Ok(self.add(source, shape, place))
    }

    pub fn shape(&self, node: NodeId) -> Shape {
        self.graph.nodes[node].shape
    }

    pub fn zero(&mut self, place: &Place) -> NodeId {
        self.add(Source::Literal { value: Value::ZERO, exact: true }, Shape::Scalar, place)
    }

    /// One of the matrices that lie one after another in a node.
    fn matrix(&mut self, node: NodeId, index: usize, [rows, columns]: [usize; 2], place: &Place) -> NodeId {
        self.add(Source::View(node, index * rows * columns), Shape::Matrix(rows, columns), place)
    }

    /// Kernels spread an operand that is one number, a row or a column of the result. Any other is written out.
    pub fn spread<const N: usize>(
        &mut self,
        mut nodes: [NodeId; N],
        result: Shape,
        place: &Place,
    ) -> Result<[NodeId; N]> {
        for node in &mut nodes {
            let shape = self.shape(*node);
            let is_column = shape.columns() == 1 && shape.rows() == result.rows();
            if shape.len() != result.len() && shape.rows() > 1 && !is_column {
                *node = self.push(moves::broadcast(*node, &shape.dims(), &result.dims()), result, place)?;
            }
        }
        Ok(nodes)
    }

    /// Along `axes`, or with none, along all.
    pub fn fold(&mut self, op: Op, node: NodeId, axes: &[usize], result: Shape, place: &Place) -> Result<Source> {
        let shape = self.shape(node);
        if axes.is_empty() || axes.len() >= shape.rank() {
            return Ok(Source::Fold(op, node, None));
        }
        if let Shape::Matrix(..) = shape {
            return Ok(Source::Fold(op, node, Some(axes[0])));
        }
        let order = (0..shape.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect_vec();
        let lines = Shape::Matrix(result.len(), shape.len() / result.len());
        Ok(Source::Fold(op, self.push(moves::transpose(node, &shape.dims(), &order), lines, place)?, Some(1)))
    }

    fn one_after_another(&self, parts: Vec<NodeId>) -> Source {
        let shapes = parts.iter().map(|&part| self.shape(part)).collect_vec();
        if let [only] = *parts { Source::View(only, 0) } else { moves::join(parts, &shapes, 1) }
    }

    /// `a @ b`. If `b` is a stack of matrices, each makes a product of its own.
    pub fn product(&mut self, [a, b]: [NodeId; 2], place: &Place) -> Result<Source> {
        let (left, right) = (self.shape(a).dims(), self.shape(b).dims());
        let [right_batch @ .., terms, columns] = right.as_slice() else { return Ok(Source::Product([a, b])) };
        if right_batch.is_empty() {
            return Ok(Source::Product([a, b]));
        }
        let (left_batch, rows) =
            if let [batch @ .., rows, _] = left.as_slice() { (batch, *rows) } else { ([].as_slice(), 1) };
        let batch = broadcast(left_batch, right_batch).expect("the rule for shapes has checked them");
        let mut products = Vec::new();
        for (first, second) in moves::meeting(left_batch, &batch).into_iter().zip(moves::meeting(right_batch, &batch)) {
            let factors =
                [self.matrix(a, first, [rows, *terms], place), self.matrix(b, second, [*terms, *columns], place)];
            products.push(self.push(Source::Product(factors), Shape::Matrix(rows, *columns), place)?);
        }
        Ok(self.one_after_another(products))
    }

    /// For each group, its weights times a matrix of all that they meet, plus the bias. `operands` are those of `conv`.
    pub fn convolve(&mut self, operands: &[NodeId], window: &Window, result: Shape, place: &Place) -> Result<Source> {
        let (mut weights, input, output) = (operands[0], operands[1], result.dims());
        let (kernel, dims) = (self.shape(weights).dims(), self.shape(input).dims());
        let (taps, places) = (kernel[2..].iter().product::<usize>(), result.len() / output[0]);
        let (inputs, outputs) = (dims[0] / window.groups, output[0] / window.groups);
        if window.is_transposed {
            let by_output = moves::transpose(weights, &[window.groups, inputs, outputs, taps], &[0, 2, 1, 3]);
            weights = self.push(by_output, self.shape(weights), place)?;
        }
        let shape = Shape::Matrix(dims[0].saturating_mul(taps), places);
        self.reserve(shape.len(), place)?;
        let parts = vec![input, self.zero(place)];
        let patches =
            self.add(Source::Move { parts, positions: window.patches(&kernel, &dims, &output) }, shape, place);

        let (mut groups, shape) = (Vec::new(), Shape::Matrix(outputs, places));
        for group in 0..window.groups {
            let left = self.matrix(weights, group, [outputs, inputs * taps], place);
            let right = self.matrix(patches, group, [inputs * taps, places], place);
            let bias = operands.get(2).map(|&bias| self.matrix(bias, group, [outputs, 1], place));
            let mut total = self.push(Source::Product([left, right]), shape, place)?;
            if let Some(bias) = bias {
                total = self.push(Source::Map(Op::Add, [total, bias]), shape, place)?;
                self.graph.biased_convolutions.push(total);
            }
            groups.push(total);
        }
        Ok(self.one_after_another(groups))
    }
}
