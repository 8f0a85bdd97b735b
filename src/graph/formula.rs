//! Exact arithmetic on params, as weights and start values are written.

use rug::ops::Pow;

use super::syntax::{Expr, Term, TermId};
use crate::base::error::{Error, Result, bail};
use crate::base::text::suggest;
use crate::number::literal::MAX_EXPONENT;
use crate::number::{Allowance, MAX_EXACT_BITS, Op, Real, Value, reference};

impl Expr {
    /// The exact value, given that of each param.
    pub fn evaluate(&self, params: &[(String, Value)]) -> Result<Value> {
        self.evaluate_within(params, &mut Allowance::default())
    }

    /// As [`Self::evaluate`], for one of many formulas that share an `allowance`.
    pub fn evaluate_within(&self, params: &[(String, Value)], allowance: &mut Allowance) -> Result<Value> {
        if let Some((Term::List(_), place)) = self.0.last() {
            bail!(at place, "expected one number, not a list");
        }
        Ok(self.evaluate_elements(params, allowance)?.remove(0))
    }

    /// The exact value of each element, row by row, of a formula that may be a list, or a list of lists.
    pub fn evaluate_elements(&self, params: &[(String, Value)], allowance: &mut Allowance) -> Result<Vec<Value>> {
        let mut values: Vec<Value> = Vec::with_capacity(self.0.len());
        let is_list = |term: &TermId| matches!(self.0[*term].0, Term::List(_));
        for (term, place) in &self.0 {
            values.push(match term {
// Its items stand for it.
Term::List(_) => Value::ZERO,
Term::Neg(a) | Term::Binary(_, a, _) | Term::Power(a, _) if is_list(a) => return Err(list_operand().at(place)),
Term::Binary(_, _, b) | Term::Power(_, b) if is_list(b) => return Err(list_operand().at(place)),
                Term::Number { value, .. } => value.clone(),
                Term::Name(name) => match params.iter().find(|param| param.0 == *name) {
                    Some(param) => param.1.clone(),
                    None => bail!(at place, "unknown param `{name}`; {}", suggest(name, params.iter().map(|param| &*param.0))),
                },
                Term::Neg(a) if values[*a].is_zero() => Value::ZERO,
                Term::Neg(a) => values[*a].neg(),
                Term::Binary(Op::Div, _, b) if values[*b].is_zero() => bail!(at place, "`{}` divides by zero", place.text()),
                Term::Binary(op @ (Op::Add | Op::Sub | Op::Mul | Op::Div), a, b) => {
                    let value = reference::unrounded(*op, &values[*a], &values[*b]).ok_or_else(|| too_large().at(place))?;
                    if value.is_zero() { Value::ZERO } else { value }
                }
                Term::Power(a, b) => power(&values[*a], &values[*b]).map_err(|error| error.at(place))?,
                _ => bail!(at place, "only numbers, params and + - * / ** can be used here"),
            });
            allowance.spend(&values[values.len() - 1]).map_err(|error| error.at(place))?;
        }
        let mut elements = vec![self.0.len() - 1];
        while is_list(&elements[0]) {
            let items = |term: TermId| if let Term::List(items) = &self.0[term].0 { items.clone() } else { vec![term] };
            elements = elements.into_iter().flat_map(items).collect();
        }
        Ok(elements.into_iter().map(|term| values[term].clone()).collect())
    }
}

fn list_operand() -> Error {
    Error::new("a start value does no arithmetic on a whole list; write it within each element")
}

fn too_large() -> Error {
    Error::new("the exact value needs more than the limit of 2^24 bits")
}

fn power(base: &Value, exponent: &Value) -> Result<Value> {
    let whole =
        exponent.as_double().filter(|exponent| exponent.fract() == 0.0 && exponent.abs() <= MAX_EXPONENT as f64);
    let (Some(base), Some(exponent)) = (base.real(), whole.map(|whole| whole as i32)) else {
        bail!("an exponent must be a whole number, at most {MAX_EXPONENT} in magnitude");
    };
    if base.is_zero() && exponent < 0 {
        bail!("a negative power of 0 divides by zero");
    }
    if (base.size() - 2).saturating_mul(exponent.abs().into()) > MAX_EXACT_BITS {
        return Err(too_large());
    }
    Ok(Real::new(base.ratio().clone().pow(exponent), base.exp() * i64::from(exponent)).into())
}
