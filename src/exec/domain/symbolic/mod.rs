//! A domain that also says how far a run stays valid.
//!
//! Its numbers are [`Form`]s. Wherever all its [`Guards`] hold, each form equals the value that a plain run computes,
//! but perhaps for the sign of a zero.

mod flat;
mod form;
mod guard;
mod round;
mod steps;

#[cfg(test)]
mod tests;

use std::cell::RefCell;

use rug::Rational;
use rustc_hash::FxHashMap;

pub use form::{Form, Line, fraction};
pub use guard::{Guard, Guards};

use super::meaning::Domain;
use super::number::Number;
use super::unbounded::Unbounded;
use crate::number::{Flags, Format, Function, Op, Real, Value};

/// How many results of functions are remembered.
const MOST_RESULTS: usize = 1 << 12;

pub struct Symbolic {
    formats: Vec<Format>,
    constants: Unbounded,
    pub guards: Guards,
    /// Each size meets the same arguments again, and a wide `tanh` is most of the cost of a step.
    results: RefCell<FxHashMap<(usize, Real), (Value, Flags)>>,
    flats: RefCell<FxHashMap<(Op, Format, bool), Value>>,
}

impl Symbolic {
    pub fn new(formats: Vec<Format>) -> Self {
        let (results, flats) = Default::default();
        Self { constants: Unbounded::doubles(formats.iter()), formats, guards: Guards::default(), results, flats }
    }

    fn of_constants(&self, site: usize, op: Op, operands: [&Value; 3]) -> (Value, Flags) {
        // The sign of a zero is lost, and here it would matter. The fault ends the proof.
        let sees_sign_of_zero = (op == Op::Div && operands[1].is_zero())
            || (op == Op::Function(Function::Rsqrt) && operands[0].is_zero())
            || (op == Op::Atan2 && operands[0].is_zero() && *operands[1] <= Value::ZERO)
            || (op == Op::Pow && operands[0].is_zero() && *operands[1] < Value::ZERO);
        if sees_sign_of_zero {
            return (Value::NAN, Flags::TOO_LARGE);
        }
        let compute = || self.constants.apply(site, op, operands, 0);
        let is_slow = matches!(op, Op::Function(_)) && self.formats[site].significand() > Some(32);
        let Some(argument) = is_slow.then(|| operands[0].real()).flatten() else { return compute() };
        let mut results = self.results.borrow_mut();
        if results.len() >= MOST_RESULTS {
            results.clear();
        }
        results.entry((site, argument.into_owned())).or_insert_with(compute).clone()
    }

    /// The result before rounding, if there is a rule for it.
    fn unrounded(&self, op: Op, [a, b, c]: [&Form; 3]) -> Option<Form> {
        let guards = &self.guards;
        let scaled = |form: &Form, factor: &Rational| Some(form.line()?.times(factor).into());
        Some(match op {
            Op::Copy => a.clone(),
            Op::Neg => a.neg(),
            Op::Abs => guards.abs(a),
            Op::Relu => guards.max(a, &Form::ZERO),
            Op::Satlin => guards.min(&guards.max(a, &Form::ZERO), &Form::Constant(Value::ONE)),
            Op::Min => guards.min(a, b),
            Op::Max => guards.max(a, b),
            Op::Floor => steps::floor(a.line()?.as_ref(), guards).into(),
            Op::Ceil => steps::ceil(a.line()?.as_ref(), guards).into(),
            Op::Trunc => steps::trunc(a.line()?.as_ref(), guards).into(),
            Op::Round => steps::round(a.line()?.as_ref(), guards).into(),
            Op::Sign => steps::sign(a.line()?.as_ref(), guards),
            Op::Mod => {
                let divisor = fraction(b.as_constant().filter(|by| !by.is_zero())?)?;
                steps::remainder(a.line()?.as_ref(), &divisor, guards).into()
            }
            Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => {
                Form::Constant(Value::Double(guards.compare(op, a, b).into()))
            }
            Op::Add => a.line()?.plus(b.line()?.as_ref()).into(),
            Op::Sub => a.line()?.minus(b.line()?.as_ref()).into(),
            Op::Mul if a.as_constant().is_some() => scaled(b, &fraction(a.as_constant()?)?)?,
            Op::Mul => scaled(a, &fraction(b.as_constant()?)?)?,
            Op::Div => scaled(a, &fraction(b.as_constant().filter(|by| !by.is_zero())?)?.recip())?,
            Op::Fma => self.unrounded(Op::Add, [&self.unrounded(Op::Mul, [a, b, b])?, c, c])?,
            Op::Pow | Op::Atan2 | Op::Function(_) => return None,
        })
    }

    /// A constant on which `op` has the result that it has on `form`.
    fn stand_in(&self, site: usize, op: Op, form: &Form) -> Value {
        if let (Op::Function(function @ (Function::Sigmoid | Function::Tanh)), Form::Line(line)) = (op, form) {
            let (format, negative) = (self.formats[site], line.base.is_negative());
            let mut flats = self.flats.borrow_mut();
            let flat =
                flats.entry((op, format, negative)).or_insert_with(|| flat::flat_from(function, &format, negative));
            if let Some(edge) = fraction(flat).filter(|edge| edge.cmp_abs(&line.base).is_le()) {
                if negative {
                    self.guards.keep_at_most(line, &edge)
                } else {
                    self.guards.keep_at_least(line, &edge)
                }
                return flat.clone();
            }
        }
        self.guards.pin(form)
    }
}

impl Domain for Symbolic {
    type Number = Form;

    const SLOW: bool = true;

    #[inline]
    fn apply(&self, site: usize, op: Op, operands: [&Form; 3], _random: u32) -> (Form, Flags) {
        let (value, flags) = if let [Some(a), Some(b), Some(c)] = operands.map(Form::as_constant) {
            self.of_constants(site, op, [a, b, c])
        } else {
            match self.unrounded(op, operands) {
                Some(Form::Line(line)) => return round::round((*line).clone(), &self.formats[site], &self.guards),
                Some(Form::Constant(value)) => self.formats[site].round(&value, 0),
                // An infinity or NaN absorbs whatever is added to it.
                None if matches!(op, Op::Add | Op::Sub) && operands.iter().any(|form| !form.to_value().is_finite()) => {
                    self.of_constants(site, op, operands.map(Form::to_value).each_ref())
                }
                None => self.of_constants(site, op, operands.map(|form| self.stand_in(site, op, form)).each_ref()),
            }
        };
        (Form::Constant(value), flags)
    }

    fn settle(&self, form: &Form) -> Value {
        self.guards.pin(form)
    }

    fn was_conditional(&self) -> bool {
        self.guards.has_grown.take()
    }
}
