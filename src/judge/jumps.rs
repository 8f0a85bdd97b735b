//! Whether the reference has surely taken the true side of a jump, such as a comparison or a `floor`.

use super::reference::DOUBT;
use super::row::Row;
use crate::number::{Op, Value, reference};
use crate::tape::{Jump, Span};

/// For one jump, as the reference and its shadow each keep it.
#[inline]
pub fn is_sure<R: Row>(jumps: [&Jump; 2], rows: [&R; 2]) -> bool {
    (0..jumps[0].len).all(|element| {
        let places = |run: usize| jumps[run].operands.each_ref().map(|operand| operand.at(element));
        let double = |run: usize, start: usize| rows[run].doubles(Span { start, len: 1 }).next().unwrap_or(f64::NAN);
        let (op, [a, b], [c, d]) = (jumps[0].op, places(0), places(1));
        let doubles = [[double(0, a), double(0, b)], [double(1, c), double(1, d)]];
        let are_same =
            || doubles[0].map(f64::to_bits) == doubles[1].map(f64::to_bits) && rows.iter().all(|row| row.are_doubles());
        are_same()
            || (op != Op::Atan2 && is_far(op, doubles))
            || is_sure_at(op, [[a, b].map(|at| rows[0].value(at)), [c, d].map(|at| rows[1].value(at))])
    })
}

/// `operands` are those of the reference and those of its shadow.
#[inline]
pub fn is_sure_at(op: Op, operands: [[Value; 2]; 2]) -> bool {
    let [[a, b], [other_a, other_b]] = &operands;
    if (a.identical(other_a) && b.identical(other_b)) || (op.is_comparison() && a == b && other_a == other_b) {
        return true;
    }
    if op == Op::Atan2 {
        return is_sure_of_angle([a, other_a], [b, other_b]);
    }
    is_far(op, operands.each_ref().map(|operands| operands.each_ref().map(Value::approximate)))
        || is_sure_exactly(op, &operands) == Some(true)
}

/// Whether the nearest doubles show that the reference is further from a jump than its doubt.
#[inline(always)]
fn is_far(op: Op, [[a, b], other]: [[f64; 2]; 2]) -> bool {
    let rough_position = |[a, b]: [f64; 2]| match op {
        Op::Mod => a / b,
        Op::Round => a - 0.5,
        _ if op.is_comparison() => a - b,
        _ => a,
    };
    let position = rough_position([a, b]);
    let margin = if jumps_at_zero_alone(op) { position } else { position - position.round() };
    let slack = 1e-14 * (position.abs() + if op == Op::Mod { 0.0 } else { a.abs() + b.abs() }) + 1e-290;
    margin.abs() > DOUBT * (rough_position(other) - position).abs() + slack
}

/// `atan2(a, b)` leaps where `a` changes sign and `b` is not positive, and where `a` is 0 and `b` changes sign.
#[cold]
fn is_sure_of_angle(a: [&Value; 2], b: [&Value; 2]) -> bool {
    let has_sure_sign = |runs: [&Value; 2]| {
        if runs[0].is_zero() {
            return runs[0].identical(runs[1]);
        }
        is_sure_at(Op::Sign, runs.map(|value| [value.clone(), value.clone()]))
    };
    if *b[0] > Value::ZERO && has_sure_sign(b) {
        return true;
    }
    has_sure_sign(a) && (!a[0].is_zero() || has_sure_sign(b))
}

/// Any other jumps at every whole position.
fn jumps_at_zero_alone(op: Op) -> bool {
    op.is_comparison() || op == Op::Sign
}

#[cold]
fn is_sure_exactly(op: Op, operands: &[[Value; 2]; 2]) -> Option<bool> {
    let [position, other] = operands.each_ref().map(|[a, b]| match op {
        Op::Mod => reference::unrounded(Op::Div, a, b),
        Op::Round => reference::unrounded(Op::Sub, a, &Value::Double(0.5)),
        _ if op.is_comparison() => reference::unrounded(Op::Sub, a, b),
        _ => Some(a.clone()),
    });
    let (position, other) = (position?, other?);
    if position.identical(&other) || position == other {
        return Some(true);
    }
    let (position, other) = (position.real()?, other.real()?);
    let margin = if jumps_at_zero_alone(op) { position.abs() } else { position.add(&position.round().neg())?.abs() };
    Some(margin > other.add(&position.neg())?.abs().mul(Value::Double(DOUBT).real()?.as_ref()))
}

#[test]
fn an_angle_is_in_doubt_only_at_its_cut() {
    for (reference, shadow, is_sure) in [
        ([1e-17, -1.0], [3e-17, -1.0], false),
        ([0.0, -1.0], [-0.0, -1.0], false),
        ([0.0, 1e-17], [0.0, 3e-17], false),
        ([1e-17, 1.0], [-3e-17, 1.0], true),
        ([0.0, -1.0], [0.0, -1.0 - 1e-14], true),
        ([1.0, 1e-17], [1.0 + 1e-14, -1e-17], true),
    ] {
        let operands = [reference, shadow].map(|run| run.map(Value::Double));
        assert_eq!(is_sure_at(Op::Atan2, operands), is_sure, "{reference:?} and {shadow:?}");
    }
}
