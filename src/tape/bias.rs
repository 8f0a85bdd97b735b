//! Finds the sums `W @ v + b` and `b + W @ v`, in which `+bias` makes `b` one more term of the product.

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::graph::{Graph, NodeId, Source};
use crate::number::{Matrix, Op};

#[derive(Clone, Copy)]
pub struct Biased<'g> {
    pub matrix: &'g str,
    pub bias: &'g str,
    pub vector: NodeId,
    /// Whether the bias is written before the product, and so starts the sum.
    pub is_first: bool,
}

/// What a node has to do with such a sum.
#[derive(Clone, Copy)]
pub enum Share<'g> {
    Sum(Biased<'g>),
    /// The sum in a convolution, with the two factors and the bias.
    Convolution([NodeId; 3]),
    /// The product or the bias, which has no value of its own.
    Term,
}

pub fn find(graph: &Graph) -> FxHashMap<NodeId, Share<'_>> {
    let mut shares = FxHashMap::default();
    for (sum, node) in graph.nodes.iter().enumerate() {
        let Source::Map(Op::Add, terms) = node.source else { continue };
        let [left, right] = terms.map(|term| &graph.nodes[term]);
        let biased = match (&left.source, &right.source) {
            _ if left.shape.len() != node.shape.len() || right.shape.len() != node.shape.len() => continue,
            (Source::Constant(bias), Source::MatVec(matrix, vector)) => {
                Biased { matrix, bias, vector: *vector, is_first: true }
            }
            (Source::MatVec(matrix, vector), Source::Constant(bias)) => {
                Biased { matrix, bias, vector: *vector, is_first: false }
            }
            _ => continue,
        };
        shares.insert(sum, Share::Sum(biased));
        shares.extend(terms.map(|term| (term, Share::Term)));
    }
    for &sum in &graph.biased_convolutions {
        if let Source::Map(_, [product, bias]) = graph.nodes[sum].source
            && let Source::Product([left, right]) = graph.nodes[product].source
        {
            shares.extend([(sum, Share::Convolution([left, right, bias])), (product, Share::Term)]);
        }
    }
    shares
}

impl Biased<'_> {
    /// In the joined matrix: the first column of the weights, of which there are `columns`, and that of the bias.
    pub fn first_columns(&self, columns: usize) -> [usize; 2] {
        if self.is_first { [1, 0] } else { [0, columns] }
    }

    /// The weights with the bias as one more column.
    pub fn join(&self, weights: &Matrix, bias: &Matrix) -> Result<Matrix> {
        let [first, of_bias] = self.first_columns(weights.columns);
        let columns = weights.columns + 1;
        Matrix::new(weights.rows, columns, |position| match (position / columns, position % columns) {
            (row, column) if column == of_bias => bias.get(row),
            (row, column) => weights.get(row * weights.columns + column - first),
        })
    }
}
