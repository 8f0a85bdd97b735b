//! The numbers of one run after one step, wherever they are kept.

use crate::exec::{Arithmetic, Frame, Machine, Number};
use crate::number::{Numbers, Value};
use crate::tape::Span;

pub trait Row {
    /// Whether [`Self::doubles`] loses nothing.
    fn are_doubles(&self) -> bool;

    /// The nearest double of each.
    fn doubles(&self, span: Span) -> impl Iterator<Item = f64>;

    fn value(&self, place: usize) -> Value;
}

/// The registers of one word in a machine.
pub struct Lane<'m, 'p, A: Arithmetic>(pub &'m Machine<'p, A>, pub usize);

/// One of the rows that a recording has put out, and where it starts among them.
pub struct Step<'a>(pub &'a Numbers, pub usize);

impl<A: Arithmetic> Row for Lane<'_, '_, A> {
    #[inline(always)]
    fn are_doubles(&self) -> bool {
        A::Number::IS_DOUBLE
    }

    #[inline(always)]
    fn doubles(&self, span: Span) -> impl Iterator<Item = f64> {
        self.0.read(span, self.1).map(Number::approximate)
    }

    #[inline(always)]
    fn value(&self, place: usize) -> Value {
        self.0.get(place, self.1).to_value()
    }
}

impl Row for Step<'_> {
    #[inline(always)]
    fn are_doubles(&self) -> bool {
        self.0.are_doubles()
    }

    #[inline(always)]
    fn doubles(&self, span: Span) -> impl Iterator<Item = f64> {
        self.0.doubles()[self.1 + span.start..][..span.len].iter().copied()
    }

    #[inline(always)]
    fn value(&self, place: usize) -> Value {
        self.0.get(self.1 + place)
    }
}

impl Row for Frame {
    #[inline(always)]
    fn are_doubles(&self) -> bool {
        true
    }

    #[inline(always)]
    fn doubles(&self, span: Span) -> impl Iterator<Item = f64> {
        self[span.range()].iter().copied()
    }

    #[inline(always)]
    fn value(&self, place: usize) -> Value {
        Value::Double(self[place])
    }
}
