//! The one rule for the shape of a term. The checker, the inference of states and the trainer all follow it.

use std::ops::Range;

use super::shape::Shape;
use super::syntax::{Call, Subscript, Term, TermId};
use crate::base::error::Place;
use crate::base::text::{count, quote, suggest};
use crate::number::Op;

/// What a call does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    /// An operation on each element.
    Map(Op),
    /// One that combines the elements of a vector, or of each row or column.
    Fold(Op),
    Where,
    Outer,
    Reshape,
    Concat,
}

/// The calls that are not in the table of operations: the name, how many arguments it takes, and what they are.
const STRUCTURAL: [(&str, Callee, Range<usize>, &str); 7] = [
    ("sum", Callee::Fold(Op::Add), 1..2, "one argument"),
    ("min", Callee::Fold(Op::Min), 1..2, "two arguments, or one vector"),
    ("max", Callee::Fold(Op::Max), 1..2, "two arguments, or one vector"),
    ("where", Callee::Where, 3..4, "a condition and two values"),
    ("outer", Callee::Outer, 2..3, "two vectors"),
    ("reshape", Callee::Reshape, 2..4, "a value and its new length, or its rows and columns"),
    ("concat", Callee::Concat, 1..usize::MAX, "values to join"),
];

impl Call {
    /// What it does, or else what is wrong with it.
    pub fn callee(&self) -> Result<Callee, String> {
        let (name, arguments) = (self.name.text(), self.arguments.len());
        let op = Op::calls().find(|known| known.0 == name).map(|known| known.1);
        let structural = STRUCTURAL.iter().find(|known| known.0 == name);
        let callee = match (op, structural) {
            (Some(op), _) if op.entry().operands == arguments => Callee::Map(op),
            (_, Some(known)) if known.2.contains(&arguments) => known.1,
            (_, Some(known)) => return Err(format!("`{name}` takes {}", known.3)),
            (Some(op), None) if op.entry().operands == 1 => return Err(format!("`{name}` takes one argument")),
            (Some(op), None) => return Err(format!("`{name}` takes {} arguments", op.entry().operands)),
            (None, None) => {
                let known = Op::calls().map(|known| known.0).chain(STRUCTURAL.iter().map(|known| known.0));
                return Err(format!("unknown function `{name}`; {}", suggest(name, known)));
            }
        };
        if self.axis.is_some() && !matches!(callee, Callee::Fold(_) | Callee::Concat) {
            return Err("`axis` is for `concat`, and for `sum`, `min` and `max` of one value".to_owned());
        }
        Ok(callee)
    }

    /// Its axis from 0, if it names one that a value of `rank` axes has.
    pub fn axis_of(&self, rank: usize) -> Option<usize> {
        let axis = self.axis?;
        usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok().filter(|axis| *axis < rank)
    }
}

/// Operands that do not fit their term.
pub struct Mismatch {
    pub message: String,
    /// The shape that was most likely meant, for a caller that does not know every operand yet.
    pub presumed: Shape,
}

/// The rows and columns that subscripts take of a value, and the shape that they make.
pub struct Selection {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub shape: Shape,
}

impl Selection {
    /// `None` if a subscript is out of range or empty, or there are too many. Negative bounds count from the end.
    pub fn new(whole: Shape, subscripts: &[Subscript]) -> Option<Self> {
        // A scalar can be indexed as a vector of one.
        let is_matrix = matches!(whole, Shape::Matrix(..));
        let mut ranges = [0..whole.rows(), 0..whole.columns()];
        let mut axes = usize::from(!is_matrix)..2;
        let mut dims = Vec::new();
        for subscript in subscripts {
            let (start, end) = match *subscript {
                Subscript::NewAxis => {
                    dims.push(1);
                    continue;
                }
                Subscript::At(index) => (Some(index), Some(index + 1).filter(|&end| end != 0)),
                Subscript::Range(start, end) => (start, end),
            };
            let range = &mut ranges[axes.next()?];
            let len = range.end;
            let resolve = |bound: i64| usize::try_from(if bound < 0 { bound + len as i64 } else { bound }).ok();
            *range = start.map_or(Some(0), resolve)?..end.map_or(Some(len), resolve)?;
            if range.start >= range.end || range.end > len {
                return None;
            }
            if let Subscript::Range(..) = subscript {
                dims.push(range.len());
            }
        }
        if whole != Shape::Scalar {
            dims.extend(axes.map(|axis| ranges[axis].len()));
        }
        let [rows, columns] = ranges;
        Some(Self { rows, columns, shape: Shape::of(&dims)? })
    }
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
        Term::Number { .. } => Ok(Shape::Scalar),
        Term::Neg(a) => Ok(shapes[*a]),
        Term::Binary(_, a, b) | Term::Power(a, b) => rule.elementwise(&[*a, *b]),
        Term::Call(call) => rule.call(call),
        Term::Product(a, b) => rule.product(*a, *b),
        Term::Index(whole, subscripts) => rule.index(*whole, subscripts),
        Term::Lookup(table, index) => rule.vector(*table, "a table").map(|_| shapes[*index]),
        Term::Transpose(a) => Ok(match shapes[*a] {
            Shape::Matrix(rows, columns) => Shape::Matrix(columns, rows),
            other => other,
        }),
        Term::List(items) => rule.list(items),
    }
}

/// The shape of the last of `terms`, taking the likeliest wherever operands do not fit.
///
/// `of_name` gives `None` for a name whose shape is not known yet. That counts as a scalar where it meets each element of
/// another operand. Anything else that is made of it stays unknown.
pub fn presumed_shape(terms: &[(Term, Place)], of_name: impl Fn(&str) -> Option<Shape>) -> Option<Shape> {
    let mut shapes = Vec::with_capacity(terms.len());
    let mut is_known: Vec<bool> = Vec::with_capacity(terms.len());
    for (term, _) in terms {
        let shape = next_shape(terms, &shapes, |name| of_name(name).unwrap_or(Shape::Scalar));
        let shape = shape.unwrap_or_else(|mismatch| mismatch.presumed);
        let all = |operands: &[TermId]| operands.iter().all(|&operand| is_known[operand]);
        let known = match term {
            Term::Name(name) => of_name(name).is_some(),
            Term::Number { .. } => true,
            Term::Binary(_, a, b) | Term::Power(a, b) => shape != Shape::Scalar || all(&[*a, *b]),
            Term::Call(call) => match call.callee() {
                Ok(Callee::Map(_) | Callee::Where) => shape != Shape::Scalar || all(&call.arguments),
                Ok(Callee::Fold(_)) => call.axis.is_none() || all(&call.arguments),
                Ok(Callee::Reshape) => true,
                Ok(Callee::Outer | Callee::Concat) | Err(_) => all(&call.arguments),
            },
            Term::Product(a, b) => all(&[*a, *b]) || matches!(shapes[*a], Shape::Matrix(..)),
            Term::Neg(a) | Term::Index(a, _) | Term::Transpose(a) | Term::Lookup(_, a) => is_known[*a],
            Term::List(items) => all(items),
        };
        shapes.push(if known { shape } else { Shape::Scalar });
        is_known.push(known);
    }
    is_known.pop()?.then(|| shapes[shapes.len() - 1])
}

struct Rule<'a> {
    terms: &'a [(Term, Place)],
    shapes: &'a [Shape],
}

fn misfit<T>(message: String, presumed: Shape) -> Result<T, Mismatch> {
    Err(Mismatch { message, presumed })
}

impl Rule<'_> {
    fn text(&self, term: TermId) -> String {
        quote(self.terms[term].1.text(), 60)
    }

    fn whole(&self) -> String {
        self.text(self.shapes.len())
    }

    fn contrast(&self, a: TermId, b: TermId) -> String {
        let right = match (self.shapes[a], self.shapes[b]) {
            (Shape::Vector(_), Shape::Vector(len)) => len.to_string(),
            (_, shape) => shape.to_string(),
        };
        format!("`{}` has {} but `{}` has {right}", self.text(a), self.shapes[a], self.text(b))
    }

    /// The length of an operand that must not be a matrix.
    fn vector(&self, term: TermId, role: &str) -> Result<usize, Mismatch> {
        match self.shapes[term] {
            shape @ Shape::Matrix(..) => {
                misfit(format!("{role} is a vector, but `{}` has {shape}", self.text(term)), Shape::Scalar)
            }
            shape => Ok(shape.len()),
        }
    }

    fn elementwise(&self, operands: &[TermId]) -> Result<Shape, Mismatch> {
        let mut shape = Shape::Scalar;
        for &operand in operands {
            let own = self.shapes[operand];
            let Some(joint) = shape.broadcast(own) else {
                let other = *operands
                    .iter()
                    .find(|&&other| self.shapes[other].broadcast(own).is_none())
                    .unwrap_or(&operands[0]);
                let hint = match (self.shapes[other], own) {
                    (Shape::Matrix(rows, _), Shape::Vector(len)) | (Shape::Vector(len), Shape::Matrix(rows, _))
                        if rows == len =>
                    {
                        "a vector runs along each row, so write `v[:, None]` to run it down each column"
                    }
                    _ => "make them equal",
                };
                return misfit(format!("{}; {hint}", self.contrast(other, operand)), shape);
            };
            shape = joint;
        }
        Ok(shape)
    }

    fn product(&self, a: TermId, b: TermId) -> Result<Shape, Mismatch> {
        let (left, right) = (self.shapes[a], self.shapes[b]);
        let (terms, shape) = match (left, right) {
            (Shape::Matrix(rows, _), Shape::Matrix(terms, columns)) => (terms, Shape::Matrix(rows, columns)),
            (Shape::Matrix(rows, _), _) => (right.len(), Shape::Vector(rows)),
            (_, Shape::Matrix(terms, columns)) => (terms, Shape::Vector(columns)),
            _ => (right.len(), Shape::Scalar),
        };
        if left.columns() == terms {
            return Ok(shape);
        }
        let problem = match (left, right) {
            (Shape::Matrix(rows, columns), Shape::Scalar | Shape::Vector(_)) => {
                let (name, has) = (self.text(a), count(columns, "column"));
                let hint = if rows == terms { format!(", or write `{name}.T`") } else { String::new() };
                format!(
                    "{name} has {has} but {} has {right}; its shape is [{rows}, {columns}], so give each row of {name} {right}{hint}",
                    self.text(b)
                )
            }
            (Shape::Scalar, _) => format!("{}; write `2 * (W @ v)` to scale a product", self.contrast(a, b)),
            _ => format!("{}; the last length on the left must be the first on the right", self.contrast(a, b)),
        };
        misfit(format!("`{}`: {problem}", self.whole()), shape)
    }

    fn index(&self, whole: TermId, subscripts: &[Subscript]) -> Result<Shape, Mismatch> {
        let shape = self.shapes[whole];
        if let Some(selection) = Selection::new(shape, subscripts) {
            return Ok(selection.shape);
        }
        let problem = if subscripts.len() > 1 {
            "is empty, out of range or of too many axes"
        } else {
            "is empty or out of range"
        };
        misfit(
            format!("`{}` {problem}: `{}` has {shape}, counted from 0", self.whole(), self.text(whole)),
            Shape::Scalar,
        )
    }

    fn list(&self, items: &[TermId]) -> Result<Shape, Mismatch> {
        let first = self.shapes[items[0]];
        if let Some(&odd) = items.iter().find(|&&item| self.shapes[item] != first) {
            return misfit(
                format!(
                    "{}; the items of a list have one shape, and `concat` joins others",
                    self.contrast(items[0], odd)
                ),
                first,
            );
        }
        let columns = self.vector(items[0], "an item of a list")?;
        Ok(if first == Shape::Scalar { Shape::Vector(items.len()) } else { Shape::Matrix(items.len(), columns) })
    }

    fn call(&self, call: &Call) -> Result<Shape, Mismatch> {
        let arguments = &call.arguments;
        let first = self.shapes[arguments[0]];
        let callee = call.callee().or_else(|message| misfit(message, first))?;
        let axis = call.axis_of(first.dims().len().max(1));
        if call.axis.is_some() && axis.is_none() {
            return misfit(format!("`{}` has {first}, and no such axis", self.text(arguments[0])), Shape::Scalar);
        }
        match callee {
            Callee::Map(_) | Callee::Where => self.elementwise(arguments),
            Callee::Fold(_) => Ok(match (first, axis) {
                (Shape::Matrix(_, columns), Some(0)) => Shape::Vector(columns),
                (Shape::Matrix(rows, _), Some(_)) => Shape::Vector(rows),
                _ => Shape::Scalar,
            }),
            Callee::Outer => {
                let role = "an argument of `outer`";
                Ok(Shape::Matrix(self.vector(arguments[0], role)?, self.vector(arguments[1], role)?))
            }
            Callee::Reshape => self.reshape(arguments[0], &arguments[1..]),
            Callee::Concat => self.concat(arguments, axis.unwrap_or(0)),
        }
    }

    /// One of `lengths` may be -1, for what is left.
    fn reshape(&self, value: TermId, lengths: &[TermId]) -> Result<Shape, Mismatch> {
        let length = |&term: &TermId| match &self.terms[term].0 {
            Term::Number { value, exact: true } => value.as_double().filter(|length| *length >= 1.0 || *length == -1.0),
            _ => None,
        };
        let Some(lengths) = lengths.iter().map(length).collect::<Option<Vec<f64>>>() else {
            return misfit(
                "the lengths in `reshape` are whole numbers from 1, or -1 for what is left".to_owned(),
                Shape::Scalar,
            );
        };
        let len = self.shapes[value].len();
        let rest = len / (lengths.iter().product::<f64>().abs() as usize);
        let dims: Vec<usize> =
            lengths.iter().map(|&length| if length < 0.0 { rest } else { length as usize }).collect();
        let shape = Shape::of(&dims).unwrap_or(Shape::Scalar);
        if shape.len() != len {
            let message =
                format!("`{}` has {}, which does not fill {lengths:.0?}", self.text(value), self.shapes[value]);
            return misfit(message, if shape.len() == 0 { Shape::Scalar } else { shape });
        }
        Ok(shape)
    }

    fn concat(&self, parts: &[TermId], axis: usize) -> Result<Shape, Mismatch> {
        let mut shape = self.shapes[parts[0]];
        for &part in &parts[1..] {
            shape = match (shape, self.shapes[part]) {
                (Shape::Matrix(a, columns), Shape::Matrix(b, other)) if axis == 0 && columns == other => {
                    Shape::Matrix(a.saturating_add(b), columns)
                }
                (Shape::Matrix(rows, a), Shape::Matrix(other, b)) if axis == 1 && rows == other => {
                    Shape::Matrix(rows, a.saturating_add(b))
                }
                (Shape::Matrix(..), _) | (_, Shape::Matrix(..)) => {
                    let hint = "`concat` joins matrices that agree along their other axis, and `v[None]` is a matrix of one row";
                    return misfit(format!("{}; {hint}", self.contrast(parts[0], part)), shape);
                }
                (so_far, next) => Shape::Vector(so_far.len().saturating_add(next.len())),
            };
        }
        Ok(if shape == Shape::Scalar { Shape::Vector(1) } else { shape })
    }
}
