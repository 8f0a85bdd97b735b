//! The one rule for the shape of a term. The checker, the inference of states and the trainer all follow it.

use itertools::Itertools;

use super::call::Callee;
use super::shape::{Shape, Stretch, broadcast, from_either_end};
use super::syntax::{Call, Subscript, Term, TermId};
use super::window::Window;
use crate::base::error::Place;
use crate::base::text::{count, quote};

/// Operands that do not fit their term.
pub struct Mismatch {
    pub message: String,
    /// The shape that was most likely meant, for a caller that does not know every operand yet.
    pub presumed: Shape,
}

/// What subscripts take along each axis of a value, and the shape that they make.
pub struct Selection {
    /// A scalar counts as a vector of one.
    pub dims: Vec<usize>,
    pub stretches: Vec<Stretch>,
    pub shape: Shape,
}

impl Selection {
    /// `None` if a subscript is out of range or empty, or there are too many. Negative bounds count from the end.
    pub fn new(whole: Shape, subscripts: &[Subscript]) -> Option<Self> {
        let dims = if whole == Shape::Scalar { vec![1] } else { whole.dims() };
        let (mut stretches, mut kept) = (Vec::new(), Vec::new());
        for subscript in subscripts {
            let len = dims.get(stretches.len());
            match *subscript {
                Subscript::NewAxis => kept.push(1),
                Subscript::At(index) => stretches.push(Stretch::of(from_either_end(index, *len?)?, 1)),
                Subscript::Range(start, end, step) => {
                    let stretch = stretch(start, end, step, *len?)?;
                    kept.push(stretch.len);
                    stretches.push(stretch);
                }
            }
        }
        let rest = &dims[stretches.len()..];
        if whole != Shape::Scalar {
            kept.extend(rest);
        }
        stretches.extend(rest.iter().map(|&len| Stretch::of(0, len)));
        Some(Self { dims, stretches, shape: Shape::of(&kept)? })
    }
}

fn stretch(start: Option<i64>, end: Option<i64>, step: i64, len: usize) -> Option<Stretch> {
    let start = from_either_end(start.unwrap_or(if step < 0 { -1 } else { 0 }), len)?;
    let end = match end {
        Some(end) if end != len as i64 => from_either_end(end, len)? as i64,
        None if step < 0 => -1,
        _ => len as i64,
    };
    let way = end - start as i64;
    if way.signum() * step.signum() != 1 {
        return None;
    }
    Some(Stretch { start, step, len: way.unsigned_abs().div_ceil(step.unsigned_abs()) as usize })
}

/// The whole numbers that follow the first argument of a call, if they are all written as such.
pub fn whole_arguments(call: &Call, terms: &[(Term, Place)]) -> Option<Vec<i64>> {
    let whole = |&term: &TermId| match &terms[term].0 {
        Term::Number { value, exact: true } => value.as_double().map(|number| number as i64),
        _ => None,
    };
    call.arguments[1..].iter().map(whole).collect()
}

/// The order in which `transpose` takes the axes, by default from the last to the first.
pub fn order_of_axes(call: &Call, terms: &[(Term, Place)], rank: usize) -> Option<Vec<usize>> {
    let given = whole_arguments(call, terms)?;
    if given.is_empty() {
        return Some((0..rank).rev().collect());
    }
    let order: Vec<usize> = given.into_iter().map(|axis| from_either_end(axis, rank)).collect::<Option<_>>()?;
    (order.len() == rank && order.iter().all_unique()).then_some(order)
}

/// The shape of the term after those that have `shapes`. `of_name` gives that of a name.
pub fn next_shape(
    terms: &[(Term, Place)],
    shapes: &[Shape],
    of_name: impl FnOnce(&str) -> Shape,
) -> Result<Shape, Mismatch> {
    let rule = Rule { terms, shapes };
    match &terms[shapes.len()].0 {
        Term::Name(name) | Term::Earlier(name, _) => Ok(of_name(name)),
        Term::Number { .. } => Ok(Shape::Scalar),
        Term::Neg(a) | Term::Scale(_, a) => Ok(shapes[*a]),
        Term::Binary(_, a, b) | Term::Power(a, b) => rule.elementwise(&[*a, *b]),
        Term::Call(call) => rule.call(call),
        Term::Product(a, b) => rule.product(*a, *b),
        Term::Index(whole, subscripts) => rule.index(*whole, subscripts),
        Term::Lookup(table, index) => rule.vector(*table, "a table").map(|_| shapes[*index]),
        Term::Transpose(a) => shaped(&shapes[*a].dims().into_iter().rev().collect_vec()),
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
            Term::Name(name) | Term::Earlier(name, _) => of_name(name).is_some(),
            Term::Number { .. } | Term::Scale(..) => true,
            Term::Binary(_, a, b) | Term::Power(a, b) => shape != Shape::Scalar || all(&[*a, *b]),
            Term::Call(call) => match call.callee() {
                Ok(Callee::Map(_) | Callee::Where) => shape != Shape::Scalar || all(&call.arguments),
                Ok(Callee::Fold(_)) => call.keywords.is_empty() || all(&call.arguments),
                Ok(Callee::Reshape | Callee::Broadcast) => true,
                Ok(_) | Err(_) => all(&call.arguments),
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

fn shaped(dims: &[usize]) -> Result<Shape, Mismatch> {
    Shape::of(dims).map_or_else(|| misfit("a value has at most six axes".to_owned(), Shape::Scalar), Ok)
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
            shape @ (Shape::Matrix(..) | Shape::Tensor(_)) => {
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
        let (of_left, of_right) = (left.dims(), right.dims());
        let (left_batch, rows) = of_left[..of_left.len().max(1) - 1].split_at(of_left.len().max(2) - 2);
        let (right_batch, terms, columns) = match of_right.as_slice() {
            [batch @ .., terms, columns] => (batch, *terms, vec![*columns]),
            _ => ([].as_slice(), right.len(), Vec::new()),
        };
        let Some(batch) = broadcast(left_batch, right_batch) else {
            return misfit(format!("{}; the axes before the last two must agree", self.contrast(a, b)), left);
        };
        let shape = shaped(&[&batch, rows, &columns].concat())?;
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
        shaped(&[vec![items.len()], first.dims()].concat())
    }

    fn call(&self, call: &Call) -> Result<Shape, Mismatch> {
        let arguments = &call.arguments;
        let first = self.shapes[arguments[0]];
        let callee = call.callee().or_else(|message| misfit(message, first))?;
        let dims = first.dims();
        let Some(axes) = call.axes_of(dims.len()).filter(|axes| callee != Callee::Concat || axes.len() < 2) else {
            return misfit(format!("`{}` has {first}, and no such axis", self.text(arguments[0])), Shape::Scalar);
        };
        let wrong = |message: String| Mismatch { message: format!("`{}`: {message}", self.whole()), presumed: first };
        match callee {
            Callee::Map(_) | Callee::Where => self.elementwise(arguments),
            Callee::Fold(_) if axes.is_empty() => Ok(Shape::Scalar),
            Callee::Fold(_) => {
                shaped(&(0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis]).collect_vec())
            }
            Callee::Outer => {
                let role = "an argument of `outer`";
                Ok(Shape::Matrix(self.vector(arguments[0], role)?, self.vector(arguments[1], role)?))
            }
            Callee::Reshape => self.reshape(call),
            Callee::Broadcast => {
                let lengths = whole_arguments(call, self.terms).filter(|lengths| lengths.iter().all(|len| *len > 0));
                let wider = lengths.map(|lengths| lengths.into_iter().map(|len| len as usize).collect_vec());
                match wider.filter(|wider| broadcast(&dims, wider).as_ref() == Some(wider)) {
                    Some(wider) => shaped(&wider),
                    None => Err(wrong(format!("the value has {first}, and only an axis of length 1 can grow"))),
                }
            }
            Callee::Transpose => match order_of_axes(call, self.terms, dims.len()) {
                Some(order) => shaped(&order.into_iter().map(|axis| dims[axis]).collect_vec()),
                None => Err(wrong(format!("the value has {first}; name each of its axes once, from 0"))),
            },
            Callee::Concat => self.concat(arguments, axes.first().copied().unwrap_or(0)),
            Callee::Pad => {
                let [before, after] =
                    ["before", "after"].map(|side| call.for_each_axis(side, 0, dims.len()).map_err(wrong));
                let (before, after) = (before?, after?);
                if before.iter().chain(&after).any(|zeros| *zeros < 0) {
                    return Err(wrong("it adds zeros, and takes nothing away; to crop, take a slice".to_owned()));
                }
                shaped(
                    &(0..dims.len())
                        .map(|axis| dims[axis].saturating_add((before[axis] + after[axis]) as usize))
                        .collect_vec(),
                )
            }
            Callee::Conv { is_transposed } => {
                let input = self.shapes[arguments[1]].dims();
                let window = Window::of_call(call, input.len().saturating_sub(1), is_transposed).map_err(wrong)?;
                let output = window.output(&dims, &input).map_err(wrong)?;
                match arguments.get(2).map(|&bias| self.shapes[bias]) {
                    Some(bias) if bias.len() != output[0] || bias.rank() > 1 => {
                        Err(wrong(format!("the bias has {bias}, but there are {} output channels", output[0])))
                    }
                    _ => shaped(&output),
                }
            }
        }
    }

    /// One of the lengths may be -1, for what is left.
    fn reshape(&self, call: &Call) -> Result<Shape, Mismatch> {
        let is_length = |length: &i64| *length >= 1 || *length == -1;
        let Some(lengths) = whole_arguments(call, self.terms).filter(|lengths| lengths.iter().all(is_length)) else {
            return misfit(
                "the lengths in `reshape` are whole numbers from 1, or -1 for what is left".to_owned(),
                Shape::Scalar,
            );
        };
        let (value, old) = (call.arguments[0], self.shapes[call.arguments[0]]);
        let given = lengths.iter().fold(1usize, |given, length| given.saturating_mul(length.unsigned_abs() as usize));
        let dims = lengths.iter().map(|&length| if length < 0 { old.len() / given } else { length as usize });
        let shape = Shape::of(&dims.collect_vec()).unwrap_or(Shape::Vector(0));
        if shape.len() != old.len() {
            let message = format!("`{}` has {old}, which does not fill {lengths:?}", self.text(value));
            return misfit(message, if shape.len() == 0 { Shape::Scalar } else { shape });
        }
        Ok(shape)
    }

    fn concat(&self, parts: &[TermId], axis: usize) -> Result<Shape, Mismatch> {
        let dims_of =
            |part: TermId| if self.shapes[part] == Shape::Scalar { vec![1] } else { self.shapes[part].dims() };
        let mut dims = dims_of(parts[0]);
        for &part in &parts[1..] {
            let next = dims_of(part);
            if next.len() != dims.len() || (0..dims.len()).any(|other| other != axis && next[other] != dims[other]) {
                let hint =
                    "`concat` joins matrices that agree along their other axis, and `v[None]` is a matrix of one row";
                return misfit(format!("{}; {hint}", self.contrast(parts[0], part)), shaped(&dims)?);
            }
            dims[axis] = dims[axis].saturating_add(next[axis]);
        }
        shaped(&dims)
    }
}
