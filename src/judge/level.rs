//! The level that parts the two decisions of an output of one element.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::number::{Value, literal};

/// Under `agree`, what an output of one element must be above to say yes. It is read from text such as `0.5`.
#[derive(Clone, Debug)]
pub struct Level {
    text: String,
    pub(crate) value: Value,
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match literal::parse(text.trim()) {
            Ok(value) if value.is_finite() => Ok(Self { text: text.split_whitespace().collect(), value }),
            _ => bail!("`{}` is not a level; give a number, such as `0.5`", shorten(text, 40)),
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
