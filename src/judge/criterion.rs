//! What it means for a size to fail.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

use crate::base::error::{Error, Result};
use crate::base::text::suggest;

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
    /// On a signal, the decision differs from the reference's: the largest element of y, or its side of `--level`
    Agree,
    /// After a step, an `--assert` is false; nothing else is judged
    Assert,
}

impl Criterion {
    /// Whether it sets watched variables beside a reference that the user may choose, and measures their errors.
    pub(crate) fn watches(self) -> bool {
        matches!(self, Self::Drift | Self::Agree)
    }

    /// Whether it needs a reference run.
    pub(crate) fn compares(self) -> bool {
        self.watches() || self == Self::Exact
    }

    /// Whether it judges every step of a word, and not what the readout says of it.
    pub(crate) fn judges_steps(self) -> bool {
        self.compares() || self == Self::Assert
    }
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
