//! Activations, spelled with the functions that equations have.

use crate::base::error::{Result, bail};
use crate::graph::is_name;
use crate::number::Value;

const SOFTMAX: &str = "(exp($ - max($)) / sum(exp($ - max($))))";

/// An expression in which `$` stands for the argument.
#[derive(Clone)]
pub struct Activation {
    pub name: String,
    formula: String,
}

impl Activation {
    /// A function that equations know by this name.
    pub fn call(function: &str) -> Self {
        Self { name: function.to_owned(), formula: format!("{function}($)") }
    }

    /// Named after the function that it calls, if it is one call and no more.
    pub fn of_formula(formula: &str) -> Self {
        let name = match formula.strip_suffix("($)") {
            Some(function) if is_name(function) => function,
            _ if formula == SOFTMAX => "softmax",
            _ => "custom",
        };
        Self { name: name.to_owned(), formula: formula.to_owned() }
    }

    /// A bound at or past the largest `f32` is how ONNX says that there is none.
    pub fn clip(low: f64, high: f64) -> Result<Self> {
        let mut formula = "$".to_owned();
        for (function, bound, end) in [("max", low, -f64::from(f32::MAX)), ("min", high, f32::MAX.into())] {
            if bound.is_nan() || bound / end < 1.0 {
                formula = format!("{function}({formula}, {})", literal(bound)?);
            }
        }
        Ok(Self { name: "clip".to_owned(), formula: if formula == "$" { "($)".to_owned() } else { formula } })
    }

    pub fn repeats_its_argument(&self) -> bool {
        self.formula.matches('$').count() > 1
    }

    /// The activation of `argument`, as an operand that needs no more parentheses.
    pub fn of(&self, argument: &str) -> String {
        if is_name(argument) {
            // Parentheses after a letter belong to a call.
            let bare = self.formula.replace(" ($)", " $").replace("(($)", "($");
            return bare.replace('$', argument);
        }
        self.formula.replace('$', argument)
    }
}

/// A literal of exactly this value: a short decimal if there is one, and else a hex float.
pub fn literal(value: f64) -> Result<String> {
    if !value.is_finite() {
        bail!("it has the constant {value}; constants must be finite");
    }
    let is_short = value.abs() < 1e6 && (value * 256.0).fract() == 0.0;
    Ok(if is_short { value.to_string() } else { Value::Double(value).exact_text(false) })
}
