//! What it means for a size to fail.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

use crate::base::error::{Error, Result, bail};
use crate::base::text::suggest;
use crate::number::{Op, Value, literal, reference};

/// When a size fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Criterion {
    /// A member is rejected or a near miss accepted
    Decide,
    /// A member is rejected
    Accept,
    /// Once a member is determined, the right next symbol is not the largest logit
    Predict,
    /// After a prefix of a member, a state differs from its exact value
    Exact,
    /// After a prefix of a member, a watched value is too far from the reference run
    Drift,
    /// The state is the same as for a smaller size: the model has lost count
    Collapse,
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Criterion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        <Self as ValueEnum>::from_str(text, true).map_err(|_| {
            let names: Vec<String> = Self::value_variants().iter().map(Self::to_string).collect();
            Error::new(format!("unknown criterion `{text}`; {}", suggest(text, names.iter().map(String::as_str))))
        })
    }
}

/// How far a value may be from the reference: `0.01`, or `1%` of the reference's peak so far.
#[derive(Clone, Debug)]
pub struct Tolerance {
    text: String,
    pub(crate) amount: Value,
    pub(crate) is_relative: bool,
}

impl Tolerance {
    pub(crate) fn none() -> Self {
        Self { text: "0".to_owned(), amount: Value::ZERO, is_relative: false }
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { text: "1%".to_owned(), amount: rug::Rational::from((1, 100)).into(), is_relative: true }
    }
}

impl FromStr for Tolerance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let percent = text.trim().strip_suffix('%');
        let number = literal::parse(percent.unwrap_or(text)).ok().filter(|number| *number >= Value::ZERO);
        let scale = Value::Double(if percent.is_some() { 100.0 } else { 1.0 });
        let Some(amount) = number.and_then(|number| reference::unrounded(Op::Div, &number, &scale)) else {
            bail!("`{text}` is not a tolerance; give a distance such as `0.01`, or a share such as `1%`");
        };
        Ok(Self { text: text.split_whitespace().collect(), amount, is_relative: percent.is_some() })
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
