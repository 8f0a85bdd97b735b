//! Equations as they were written.

use crate::base::error::Place;
use crate::number::{Op, Value};

/// The position of a term in its expression.
pub type TermId = usize;

#[derive(Clone, Debug)]
pub enum Term {
    /// `exact` marks a literal of digits only, which is never rounded.
    Number {
        value: Value,
        exact: bool,
    },
    Name(String),
    Neg(TermId),
    /// `+`, `-`, `*` or `/`.
    Binary(Op, TermId, TermId),
    MatVec(TermId, TermId),
    Power(TermId, TermId),
    Call(Place, Vec<TermId>),
    Index(TermId, i64),
    Slice(TermId, Option<i64>, Option<i64>),
}

/// Terms in the order of evaluation, the whole expression last. Being flat, it needs no recursion.
#[derive(Clone, Debug)]
pub struct Expr(pub Vec<(Term, Place)>);

#[derive(Clone, Debug)]
pub struct State {
    pub name: Place,
    pub start: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Equation {
    pub variable: String,
    pub place: Place,
    pub value: Expr,
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub states: Vec<State>,
    pub equations: Vec<Equation>,
    /// The halting expression, and the most steps that may follow the input.
    pub halt: Option<(Equation, u64)>,
}

impl Expr {
    /// Where the whole expression was written.
    pub fn place(&self) -> &Place {
        &self.0.last().expect("an expression has a term").1
    }

    /// The equation that assigns this expression to `variable`.
    pub fn assigned_to(self, variable: &str) -> Equation {
        Equation { variable: variable.to_owned(), place: self.place().clone(), value: self }
    }
}
