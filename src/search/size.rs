//! Sizes, which are integers of any length.

use std::fmt;
use std::str::FromStr;

use rug::{Float, Integer};

use crate::base::error::{Error, Place, Result};
use crate::base::text::shorten;
use crate::graph::parse_expression;

/// A size n. Thresholds can be far beyond 64 bits.
///
/// ```
/// let size: tarpit::Size = "2**24 + 1".parse()?;
/// assert_eq!(size.to_u64(), Some(16_777_217));
/// # Ok::<(), tarpit::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub(crate) Integer);

impl Size {
    /// The size, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        self.0.to_u64()
    }

    /// The size, or else one that no run could reach.
    pub(crate) fn saturated(&self) -> u64 {
        self.to_u64().unwrap_or(if self.0 < 0 { 0 } else { u64::MAX })
    }

    /// Correctly rounded, so the same on every machine.
    pub(crate) fn log2(&self) -> f64 {
        Float::with_val(53, Float::with_val(128, &self.0).log2_ref()).to_f64()
    }
}

impl From<u64> for Size {
    fn from(size: u64) -> Self {
        Self(size.into())
    }
}

/// Reads a whole number from 0: `1000`, `1e6`, `2^24` or `2**24 + 1`.
impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let value =
            parse_expression(&Place::new("size", text.replace('^', "**"))).and_then(|formula| formula.evaluate(&[]));
        let ratio = value.ok().and_then(|value| Some(value.real()?.in_units(0)));
        let whole = ratio
            .filter(|ratio| ratio.is_integer() && !ratio.is_negative())
            .map(|ratio| Self(ratio.into_numer_denom().0));
        whole.ok_or_else(|| {
            Error::new(format!("`{}` is not a whole number such as 1000, 1e6 or 2^24", shorten(text, 40)))
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
