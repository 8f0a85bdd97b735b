//! Operations that move in steps. On a line, each is a line too or is constant up to its next step.

use rug::Rational;

use super::{Form, Guards, Line};
use crate::number::{Real, Value};

pub fn floor(line: &Line, guards: &Guards) -> Line {
    let base = line.base.clone().floor();
    if line.per_size.is_integer() && line.per_step.is_integer() {
        return Line { base, ..line.clone() };
    }
    guards.keep_at_least(line, &base);
    guards.is_positive(&Line::flat(base.clone() + 1).minus(line));
    Line::flat(base)
}

pub fn ceil(line: &Line, guards: &Guards) -> Line {
    floor(&line.neg(), guards).neg()
}

pub fn trunc(line: &Line, guards: &Guards) -> Line {
    if line.leans_negative() {
        guards.keep_at_most(line, &Rational::new());
        ceil(line, guards)
    } else {
        guards.keep_at_least(line, &Rational::new());
        floor(line, guards)
    }
}

/// To the nearest whole number, ties to even.
pub fn round(line: &Line, guards: &Guards) -> Line {
    let base = Real::new(&line.base, 0).round().in_units(0);
    let is_tie = *line.base.denom() == 2;
    let keeps_offset = |slope: &Rational| slope.is_integer() && (!is_tie || slope.numer().is_even());
    if keeps_offset(&line.per_size) && keeps_offset(&line.per_step) {
        return Line { base, ..line.clone() };
    }
    let half = Rational::from((1, 2));
    let (low, high) = (base.clone() - &half, base.clone() + &half);
    if base.numer().is_even() {
        guards.keep_within(line, &low, &high);
    } else {
        guards.is_positive(&line.minus(&Line::flat(low)));
        guards.is_positive(&Line::flat(high).minus(line));
    }
    Line::flat(base)
}

pub fn sign(line: &Line, guards: &Guards) -> Form {
    let sign = if guards.is_positive(line) {
        1.0
    } else if guards.is_positive(&line.neg()) {
        -1.0
    } else {
        0.0
    };
    Form::Constant(Value::Double(sign))
}

/// The remainder by a constant that is not 0.
pub fn remainder(line: &Line, divisor: &Rational, guards: &Guards) -> Line {
    let quotient = floor(&line.times(&divisor.clone().recip()), guards);
    line.minus(&quotient.times(divisor))
}
