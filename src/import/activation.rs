//! Activations, spelled with the functions that equations have.

use crate::base::error::{Result, bail};
use crate::graph::is_name;
use crate::number::Value;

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
            _ if formula == Self::softmax(false).formula => "softmax",
            _ => "custom",
        };
        Self { name: name.to_owned(), formula: formula.to_owned() }
    }

    /// The activation that ONNX calls `name`. It draws an alpha or a beta only if it takes one.
    pub fn of_onnx(
        name: &str,
        alphas: &mut dyn Iterator<Item = f32>,
        betas: &mut dyn Iterator<Item = f32>,
    ) -> Result<Option<Self>> {
        let mut alpha = |default: f32| literal(alphas.next().unwrap_or(default).into());
        let mut beta = |default: f32| literal(betas.next().unwrap_or(default).into());
        let name = name.to_ascii_lowercase();
        let formula = match name.as_str() {
            "sigmoid" | "tanh" | "relu" | "softplus" | "exp" | "log" | "sqrt" | "abs" | "floor" => format!("{name}($)"),
            "hardsigmoid" => format!("satlin({} * ($) + {})", alpha(0.2)?, beta(0.5)?),
            "affine" => format!("({} * ($) + {})", alpha(1.0)?, beta(0.0)?),
            "scaledtanh" => format!("({} * tanh({} * ($)))", alpha(1.0)?, beta(1.0)?),
            "leakyrelu" => format!("(relu($) + {} * min($, 0))", alpha(0.01)?),
            "elu" => format!("(relu($) + {} * (exp(min($, 0)) - 1))", alpha(1.0)?),
            // The second factor is 1 above alpha, and else 0.
            "thresholdedrelu" => format!("(($) * satlin(-floor({} - ($))))", alpha(1.0)?),
            "softsign" => "(($) / (1 + abs($)))".to_owned(),
            _ => return Ok(None),
        };
        Ok(Some(Self { name, formula }))
    }

    pub fn softmax(is_log: bool) -> Self {
        let (name, formula) = match is_log {
            true => ("logsoftmax", "($ - max($) - log(sum(exp($ - max($)))))"),
            false => ("softmax", "(exp($ - max($)) / sum(exp($ - max($))))"),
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
        bail!("one of its attributes is {value}; it must be finite");
    }
    let is_short = value.abs() < 1e6 && (value * 256.0).fract() == 0.0;
    Ok(if is_short { value.to_string() } else { Value::Double(value).exact_text(false) })
}
