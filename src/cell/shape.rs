//! The one rule for the shape of a term. The checker, the inference of states and the trainer all follow it.

use super::syntax::{Term, TermId};
use crate::base::error::Place;
use crate::base::text::{count, quote};
use crate::number::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Vector(usize),
    Matrix(usize, usize),
}

impl Shape {
    /// `None` for more than two dimensions.
    pub fn of(dims: &[usize]) -> Option<Self> {
        match *dims {
            [] => Some(Self::Scalar),
            [len] => Some(Self::Vector(len)),
            [rows, columns] => Some(Self::Matrix(rows, columns)),
            _ => None,
        }
    }

    /// How many elements it has.
    pub fn len(self) -> usize {
        match self {
            Self::Scalar => 1,
            Self::Vector(len) => len,
            Self::Matrix(rows, columns) => rows * columns,
        }
    }
}

/// The functions that make a scalar of a vector.
pub const FOLDS: [(&str, Op); 3] = [("sum", Op::Add), ("min", Op::Min), ("max", Op::Max)];

/// The operation of a call that folds its one argument.
pub fn fold(name: &str, arguments: usize) -> Option<Op> {
    FOLDS.iter().find(|known| known.0 == name && arguments == 1).map(|known| known.1)
}

/// Operands that do not fit their term.
pub struct Mismatch {
    pub message: String,
    /// The term to point at.
    pub term: TermId,
    /// The shape that was most likely meant, for a caller that does not know every operand yet.
    pub presumed: Shape,
}

/// The elements that `[start:end]` takes from `len`, if both bounds are within it. Negative ones count from the end.
pub fn slice_range(start: Option<i64>, end: Option<i64>, len: usize) -> Option<std::ops::Range<usize>> {
    let resolve = |bound: i64| usize::try_from(if bound < 0 { bound + len as i64 } else { bound }).ok();
    let range = start.map_or(Some(0), resolve)?..end.map_or(Some(len), resolve)?;
    (range.start < range.end && range.end <= len).then_some(range)
}

/// The bounds of the slice that holds one element.
pub fn index_bounds(index: i64) -> (Option<i64>, Option<i64>) {
    (Some(index), Some(index + 1).filter(|&end| end != 0))
}

/// The shape of the term after those that have `shapes`. `of_name` gives that of a name.
pub fn next_shape(
    terms: &[(Term, Place)],
    shapes: &[Shape],
    of_name: impl FnOnce(&str) -> Shape,
) -> Result<Shape, Mismatch> {
    let rule = Rule { terms, shapes };
    match &terms[shapes.len()].0 {
        Term::Name(name) => Ok(of_name(name)),
        Term::Number { .. } | Term::Power(..) => Ok(Shape::Scalar),
        Term::Neg(a) => rule.elementwise(&[*a]),
        Term::Binary(_, a, b) => rule.elementwise(&[*a, *b]),
        Term::Call(name, arguments) if fold(name.text(), arguments.len()).is_some() => {
            rule.value(arguments[0]).map(|_| Shape::Scalar)
        }
        Term::Call(_, arguments) => rule.elementwise(arguments),
        Term::MatVec(a, b) => rule.product(*a, *b),
        Term::Slice(a, start, end) => rule.slice(*a, (*start, *end)),
        Term::Index(a, index) => rule.slice(*a, index_bounds(*index)).map(|_| Shape::Scalar),
    }
}

/// The shape of each of `terms`, taking the likeliest wherever operands do not fit.
pub fn presumed_shapes(terms: &[(Term, Place)], mut of_name: impl FnMut(&str) -> Shape) -> Vec<Shape> {
    let mut shapes = Vec::with_capacity(terms.len());
    for id in 0..terms.len() {
        let shape = match terms[id].0 {
            // A scalar may be a state whose shape is not known yet, and then neither is that of its slice.
            Term::Slice(whole, ..) if shapes[whole] == Shape::Scalar => Ok(Shape::Scalar),
            _ => next_shape(terms, &shapes, &mut of_name),
        };
        shapes.push(shape.unwrap_or_else(|mismatch| mismatch.presumed));
    }
    shapes
}

struct Rule<'a> {
    terms: &'a [(Term, Place)],
    shapes: &'a [Shape],
}

impl Rule<'_> {
    fn text(&self, term: TermId) -> String {
        quote(self.terms[term].1.text(), 60)
    }

    fn mismatch(&self, message: String, presumed: Shape) -> Mismatch {
        Mismatch { message, term: self.shapes.len(), presumed }
    }

    /// The shape of an operand that must not be a matrix.
    fn value(&self, term: TermId) -> Result<Shape, Mismatch> {
        let Shape::Matrix(rows, _) = self.shapes[term] else { return Ok(self.shapes[term]) };
        let message = format!("`{}` is a matrix, which can only stand on the left of `@`", self.text(term));
        Err(Mismatch { message, term, presumed: Shape::Vector(rows) })
    }

    /// A scalar stands for every element.
    fn elementwise(&self, operands: &[TermId]) -> Result<Shape, Mismatch> {
        let mut first: Option<(TermId, usize)> = None;
        for &operand in operands {
            let Shape::Vector(len) = self.value(operand)? else { continue };
            let (other, expected) = *first.get_or_insert((operand, len));
            if len != expected {
                let or = if len.min(expected) == 1 { ", or use `[0]` to get a scalar" } else { "" };
                let (left, right) = (self.text(other), self.text(operand));
                let message =
                    format!("`{left}` has {} but `{right}` has {len}; make them equal{or}", count(expected, "element"));
                return Err(self.mismatch(message, Shape::Vector(expected)));
            }
        }
        Ok(first.map_or(Shape::Scalar, |(_, len)| Shape::Vector(len)))
    }

    fn product(&self, matrix: TermId, vector: TermId) -> Result<Shape, Mismatch> {
        let Shape::Matrix(rows, columns) = self.shapes[matrix] else {
            let hint = "write `[[1, 2]]` for a matrix of one row, and `2 * (W @ v)` to scale a product";
            let message = format!("the left side of `@` must be a matrix of weights; {hint}");
            return Err(Mismatch { message, term: matrix, presumed: self.shapes[matrix] });
        };
        let len = self.value(vector)?.len();
        if len != columns {
            let (whole, name, right) = (self.text(self.shapes.len()), self.text(matrix), self.text(vector));
            let (has, needs) = (count(columns, "column"), count(len, "element"));
            let message =
                format!("`{whole}`: {name} has {has} but {right} has {needs}; give each row of {name} {needs}");
            return Err(self.mismatch(message, Shape::Vector(rows)));
        }
        Ok(Shape::Vector(rows))
    }

    fn slice(&self, vector: TermId, (start, end): (Option<i64>, Option<i64>)) -> Result<Shape, Mismatch> {
        let shape = self.value(vector)?;
        slice_range(start, end, shape.len()).map(|range| Shape::Vector(range.len())).ok_or_else(|| {
            let (whole, name) = (self.text(self.shapes.len()), self.text(vector));
            let has = count(shape.len(), "element");
            self.mismatch(
                format!("`{whole}` is empty or out of range: `{name}` has {has}, counted from 0"),
                Shape::Scalar,
            )
        })
    }
}
