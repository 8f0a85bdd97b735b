//! The decision that an output stands for.

use super::jumps::is_sure_at;
use super::row::Row;
use crate::exec::Number;
use crate::number::{Op, Value};
use crate::tape::Span;

/// The first largest element, or for one element, whether it is above `level`. `None` if any is NaN.
pub fn decision(row: &impl Row, span: Span, level: &Value) -> Option<usize> {
    if row.doubles(span).any(f64::is_nan) {
        return None;
    }
    if span.len == 1 {
        return Some(usize::from(row.value(span.start) > *level));
    }
    let largest = span.range().reduce(|best, next| if row.value(next) > row.value(best) { next } else { best })?;
    Some(largest - span.start)
}

/// Whether the decision of the reference is the true one. It and its shadow each have a row and a span.
pub(super) fn is_sure<R: Row>(rows: [&R; 2], spans: [Span; 2], level: &Value, decided: usize) -> bool {
    let value = |run: usize, element: usize| rows[run].value(spans[run].start + element);
    if spans[0].len == 1 {
        return is_sure_at(Op::Greater, [0, 1].map(|run| [value(run, 0), level.clone()]));
    }
    (0..spans[0].len).all(|other| is_sure_at(Op::Greater, [0, 1].map(|run| [value(run, decided), value(run, other)])))
}

/// The position of the number that is above all others. With a tie or a NaN there is none.
#[inline]
pub fn strictly_largest<'n, N: Number + 'n>(numbers: impl Iterator<Item = &'n N> + Clone) -> Option<usize> {
    let (mut position, mut top, mut second) = (0, f64::NEG_INFINITY, f64::NEG_INFINITY);
    for (at, rough) in numbers.clone().map(N::approximate).enumerate() {
        if rough > top {
            (position, top, second) = (at, rough, top);
        } else if rough > second {
            second = rough;
        } else if rough.is_nan() {
            return None;
        }
    }
    // Rounding to a double keeps the order, if it keeps them apart.
    if top.is_normal() && top - second > top.abs() * 1e-14 {
        return Some(position);
    }
    let values = numbers.map(N::to_value).enumerate();
    let (position, top) = values.clone().reduce(|best, next| if next.1 > best.1 { next } else { best })?;
    values.into_iter().all(|(at, value)| at == position || top > value).then_some(position)
}
