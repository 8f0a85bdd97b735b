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
    /// A variable as it was so many of its assignments ago, which `stack` takes from each turn of a loop.
    Earlier(String, usize),
    /// `scale(NAME, a)`: the step of a variable's format, or `a` if that has no fixed one.
    Scale(String, TermId),
    Neg(TermId),
    /// An operator that works on each element, but for `**`.
    Binary(Op, TermId, TermId),
    /// `a @ b`
    Product(TermId, TermId),
    Power(TermId, TermId),
    Call(Call),
    /// `a[1, 2:]`
    Index(TermId, Vec<Subscript>),
    /// `table[k]`, with `k` computed.
    Lookup(TermId, TermId),
    Transpose(TermId),
    /// `[a, b]`
    List(Vec<TermId>),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Place,
    pub arguments: Vec<TermId>,
    /// Such as `axis=1` or `stride=(1, 2)`.
    pub keywords: Vec<(String, Vec<i64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subscript {
    At(i64),
    /// From, up to, and the step.
    Range(Option<i64>, Option<i64>, i64),
    /// `None`, which adds an axis of length 1.
    NewAxis,
}

/// Terms in the order of evaluation, the whole expression last. Being flat, it needs no recursion.
#[derive(Clone, Debug)]
pub struct Expr(pub Vec<(Term, Place)>);

#[derive(Clone, Debug)]
pub struct State {
    pub name: Place,
    /// As declared, as in `state S[64, 128]`.
    pub dims: Vec<usize>,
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
    /// What must not be 0 after a step.
    pub assertions: Vec<Equation>,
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
