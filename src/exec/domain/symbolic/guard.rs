//! The conditions under which a run on forms is the true run.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering::{Equal, Greater, Less};

use rug::{Integer, Rational};

use super::{Form, Line};
use crate::exec::Number;
use crate::number::{Op, Value};

/// `base + per_size * i + per_step * k >= 0`, which is always so at `i = k = 0`.
#[derive(Clone, Debug)]
pub struct Guard {
    pub base: Integer,
    pub per_size: Integer,
    pub per_step: Integer,
}

/// Answers questions about forms at `i = k = 0`, and notes how far each answer holds.
#[derive(Default)]
pub struct Guards {
    list: RefCell<Vec<Guard>>,
    pub(super) has_grown: Cell<bool>,
}

impl Guards {
    /// Hands over the guards so far, and forgets them.
    pub fn take(&self) -> Vec<Guard> {
        self.list.take()
    }

    fn push(&self, line: &Line, is_strict: bool) {
        debug_assert!(if is_strict { line.base > 0 } else { line.base >= 0 });
        if !line.per_size.is_negative() && !line.per_step.is_negative() {
            return;
        }
        let scale = line.coefficients().iter().fold(Integer::from(1), |scale, c| scale.lcm(c.denom()));
        let [base, per_size, per_step] = line.coefficients().map(|c| Rational::from(c * &scale).into_numer_denom().0);
        // A whole number above 0 is at least 1.
        self.list.borrow_mut().push(Guard { base: base - u8::from(is_strict), per_size, per_step });
        self.has_grown.set(true);
    }

    pub fn keep_at_least(&self, line: &Line, low: &Rational) {
        self.push(&Line { base: (&line.base - low).into(), ..line.clone() }, false);
    }

    pub fn keep_at_most(&self, line: &Line, high: &Rational) {
        self.keep_at_least(&line.neg(), &(-high).into());
    }

    pub fn keep_within(&self, line: &Line, low: &Rational, high: &Rational) {
        self.keep_at_least(line, low);
        self.keep_at_most(line, high);
    }

    /// The form's value, for as long as it does not move. This is sound wherever nothing better is known.
    pub fn pin(&self, form: &Form) -> Value {
        if let Form::Line(line) = form {
            self.keep_within(line, &line.base, &line.base);
        }
        form.to_value()
    }

    /// `a - b`, unless the two are best taken as constants.
    fn difference(&self, a: &Form, b: &Form) -> Result<Line, [Value; 2]> {
        match [a, b].map(Form::as_constant) {
            [Some(a), Some(b)] => Err([a.clone(), b.clone()]),
            // Every finite number compares alike with an infinity or NaN.
            [Some(other), None] | [None, Some(other)] if !other.is_finite() => Err([a, b].map(Form::to_value)),
            _ => a.line().zip(b.line()).map(|(a, b)| a.minus(&b)).ok_or_else(|| [a, b].map(|form| self.pin(form))),
        }
    }

    pub fn is_positive(&self, line: &Line) -> bool {
        let answer = line.base > 0;
        if answer {
            self.push(line, true)
        } else {
            self.push(&line.neg(), false)
        }
        answer
    }

    pub fn is_above(&self, a: &Form, b: &Form) -> bool {
        self.difference(a, b).map_or_else(|[a, b]| a > b, |lead| self.is_positive(&lead))
    }

    /// Whether `comparison` holds. Only the orders that it tells apart are guarded.
    pub fn compare(&self, comparison: Op, a: &Form, b: &Form) -> bool {
        let lead = match self.difference(a, b) {
            Ok(lead) => lead,
            Err([a, b]) => return comparison.holds_for(a.partial_cmp(&b)),
        };
        let [below, equal, above] = [Less, Equal, Greater].map(|order| comparison.holds_for(Some(order)));
        if above != equal && self.is_positive(&lead) {
            above
        } else if below != equal && self.is_positive(&lead.neg()) {
            below
        } else {
            equal
        }
    }

    /// The larger, or NaN if either is. Of two zeros it may give either.
    pub fn max(&self, a: &Form, b: &Form) -> Form {
        let is_a = match self.difference(a, b) {
            Err([a, b]) => a.is_nan() || a > b,
            Ok(lead) => {
                let is_a = !lead.leans_negative();
                self.push(&if is_a { lead } else { lead.neg() }, false);
                is_a
            }
        };
        if is_a { a } else { b }.clone()
    }

    pub fn min(&self, a: &Form, b: &Form) -> Form {
        self.max(&a.neg(), &b.neg()).neg()
    }

    pub fn abs(&self, form: &Form) -> Form {
        self.max(form, &form.neg())
    }
}
