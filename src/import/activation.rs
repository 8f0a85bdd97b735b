//! Activations, spelled with the functions that equations have.

use crate::base::error::{Place, Result, bail};
use crate::graph::{is_name, rename};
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
        let name = called(formula, "($)").unwrap_or(if formula == SOFTMAX { "softmax" } else { "custom" });
        Self { name: name.to_owned(), formula: formula.to_owned() }
    }

    /// From a formula of the operand `A`, as the tables in `data/` have them.
    pub fn of_operand(name: &str, formula: &str) -> Result<Self> {
        if let Some(function) = called(formula, "(A)") {
            return Ok(Self::call(function));
        }
        let text = rename(&Place::new("formula", formula), |name| (name == "A").then(|| "($)".to_owned()))?;
        Ok(Self { name: name.to_owned(), formula: if formula == "A" { text } else { format!("({text})") } })
    }

    /// What a runtime calls a formula of `A`: the function, if it is one call and no more, and else `name`.
    pub fn name_of<'a>(name: &'a str, formula: &'a str) -> &'a str {
        called(formula, "(A)").unwrap_or(name)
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

/// The function, if the formula is one call with these `arguments`.
fn called<'a>(formula: &'a str, arguments: &str) -> Option<&'a str> {
    formula.strip_suffix(arguments).filter(|function| is_name(function))
}

/// A literal of exactly this value: a short decimal if there is one, and else a hex float.
pub fn literal(value: f64) -> Result<String> {
    if !value.is_finite() {
        bail!("it has the constant {value}; constants must be finite");
    }
    let is_short = value.abs() < 1e6 && (value * 256.0).fract() == 0.0;
    Ok(if is_short { value.to_string() } else { Value::Double(value).exact_text(false) })
}
