//! The functions that an equation may call.

use std::ops::Range;

use itertools::Itertools;

use super::shape::{MAX_AXES, from_either_end};
use super::syntax::Call;
use crate::base::text::suggest;
use crate::number::Op;

/// What a call does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    /// An operation on each element.
    Map(Op),
    /// One that combines the elements along some axes.
    Fold(Op),
    Where,
    Outer,
    Reshape,
    Broadcast,
    Transpose,
    Concat,
    Pad,
    Conv {
        is_transposed: bool,
    },
}

/// A call that is not in the table of operations: its name, how many arguments it takes, what they are, and its keywords.
type Structural = (&'static str, Callee, Range<usize>, &'static str, &'static [&'static str]);

const OF_CONV: &str = "weights, a value and perhaps a bias";
const WINDOW: &[&str] = &["stride", "dilation", "before", "after", "groups"];
const STRUCTURAL: [Structural; 12] = [
    ("sum", Callee::Fold(Op::Add), 1..2, "one argument", &["axis"]),
    ("min", Callee::Fold(Op::Min), 1..2, "two arguments, or one vector", &["axis"]),
    ("max", Callee::Fold(Op::Max), 1..2, "two arguments, or one vector", &["axis"]),
    ("where", Callee::Where, 3..4, "a condition and two values", &[]),
    ("outer", Callee::Outer, 2..3, "two vectors", &[]),
    ("reshape", Callee::Reshape, 2..2 + MAX_AXES, "a value and up to six new lengths", &[]),
    ("broadcast", Callee::Broadcast, 2..2 + MAX_AXES, "a value and up to six new lengths", &[]),
    ("transpose", Callee::Transpose, 1..2 + MAX_AXES, "a value and the new order of its axes", &[]),
    ("concat", Callee::Concat, 1..usize::MAX, "values to join", &["axis"]),
    ("pad", Callee::Pad, 1..2, "one value, with `before=` and `after=`", &["before", "after"]),
    ("conv", Callee::Conv { is_transposed: false }, 2..4, OF_CONV, WINDOW),
    ("conv_transpose", Callee::Conv { is_transposed: true }, 2..4, OF_CONV, WINDOW),
];

impl Call {
    /// What it does, or else what is wrong with it.
    pub fn callee(&self) -> Result<Callee, String> {
        let (name, arguments) = (self.name.text(), self.arguments.len());
        let op = Op::calls().find(|known| known.0 == name).map(|known| known.1);
        let structural = STRUCTURAL.iter().find(|known| known.0 == name);
        let (callee, keywords) = match (op, structural) {
            (Some(op), _) if op.entry().operands == arguments => (Callee::Map(op), [].as_slice()),
            (_, Some(known)) if known.2.contains(&arguments) => (known.1, known.4),
            (_, Some(known)) => return Err(format!("`{name}` takes {}", known.3)),
            (Some(op), None) if op.entry().operands == 1 => return Err(format!("`{name}` takes one argument")),
            (Some(op), None) => return Err(format!("`{name}` takes {} arguments", op.entry().operands)),
            (None, None) => {
                let known = Op::calls().map(|known| known.0).chain(STRUCTURAL.iter().map(|known| known.0));
                return Err(format!("unknown function `{name}`; {}", suggest(name, known)));
            }
        };
        let given = || self.keywords.iter().map(|keyword| keyword.0.as_str());
        match (given().find(|keyword| !keywords.contains(keyword)), given().duplicates().next()) {
            (Some("axis"), _) => Err("`axis` is for `concat`, and for `sum`, `min` and `max` of one value".to_owned()),
            (Some(keyword), _) if keywords.is_empty() => Err(format!("`{name}` takes no keyword, so no `{keyword}`")),
            (Some(keyword), _) => Err(format!("`{name}` has no `{keyword}`; it takes `{}`", keywords.join("`, `"))),
            (_, Some(keyword)) => Err(format!("`{keyword}` is given twice")),
            (None, None) => Ok(callee),
        }
    }

    pub fn keyword(&self, name: &str) -> Option<&[i64]> {
        self.keywords.iter().find(|keyword| keyword.0 == name).map(|keyword| keyword.1.as_slice())
    }

    /// A keyword that has a number for each of `axes`, or one for them all.
    pub fn for_each_axis(&self, name: &str, default: i64, axes: usize) -> Result<Vec<i64>, String> {
        match self.keyword(name).unwrap_or(&[default]) {
            [one] => Ok(vec![*one; axes]),
            each if each.len() == axes => Ok(each.to_vec()),
            _ => Err(format!("`{name}` takes one number, or one for each of {axes} axes")),
        }
    }

    /// The axes that `axis` names, from 0 and in order. `None` unless a value of `rank` axes has each, and it is named once.
    pub fn axes_of(&self, rank: usize) -> Option<Vec<usize>> {
        let axes = self.keyword("axis").unwrap_or_default().iter().map(|&axis| from_either_end(axis, rank.max(1)));
        let axes = axes.sorted().collect::<Option<Vec<_>>>()?;
        axes.iter().all_unique().then_some(axes)
    }
}
