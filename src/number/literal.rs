//! Reads a written number as the exact value that it stands for.

use rug::ops::Pow;
use rug::{Integer, Rational};
use winnow::combinator::{alt, opt, preceded};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

use super::{MAX_EXACT_BITS, Real, Value};
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;

/// The largest exponent of a literal or a power.
pub const MAX_EXPONENT: i64 = 1_000_000;

/// An unsigned number as written: `4`, `0.1`, `1e-3`, `0x1.8p3`.
pub struct Literal<'a> {
    radix: u32,
    whole: &'a str,
    fraction: Option<&'a str>,
    exponent: Option<&'a str>,
}

/// Takes an unsigned number from the front of `input`.
pub fn literal<'a>(input: &mut &'a str) -> winnow::Result<Literal<'a>, EmptyError> {
    alt((preceded(alt(("0x", "0X")), in_radix(16, ['p', 'P'])), in_radix(10, ['e', 'E']))).parse_next(input)
}

fn in_radix<'a>(radix: u32, marks: [char; 2]) -> impl Parser<&'a str, Literal<'a>, EmptyError> {
    let digits = |radix: u32| {
        (one_of(move |c: char| c.is_digit(radix)), take_while(0.., move |c: char| c.is_digit(radix) || c == '_')).take()
    };
    let exponent = preceded(one_of(marks), (opt(one_of(['+', '-'])), digits(10)).take());
    (opt(digits(radix)), opt(preceded('.', opt(digits(radix)))), opt(exponent))
        .verify(|(whole, fraction, _)| whole.is_some() || fraction.flatten().is_some())
        .map(move |(whole, fraction, exponent)| Literal {
            radix,
            whole: whole.unwrap_or_default(),
            fraction: fraction.map(Option::unwrap_or_default),
            exponent,
        })
}

impl Literal<'_> {
    /// Whether it is decimal digits only, and so is never rounded.
    pub fn is_plain_integer(&self) -> bool {
        self.radix == 10 && self.fraction.is_none() && self.exponent.is_none()
    }

    pub fn value(&self) -> Result<Value> {
        let exponent = self.exponent.unwrap_or("0").replace('_', "").parse::<i64>().ok();
        let Some(exponent) = exponent.filter(|exponent| (-MAX_EXPONENT..=MAX_EXPONENT).contains(exponent)) else {
            bail!("the exponent is past the limit of {MAX_EXPONENT}");
        };
        let fraction = self.fraction.unwrap_or_default().replace('_', "");
        let digits = self.whole.replace('_', "") + &fraction;
        if digits.len() as i64 > MAX_EXACT_BITS / 16 {
            bail!("the number has more than the limit of {} digits", MAX_EXACT_BITS / 16);
        }
        let digits =
            Integer::from_str_radix(&digits, self.radix as i32).map_err(|error| Error::new(error.to_string()))?;
        let places = fraction.len() as i64;
        Ok(match self.radix {
            16 => Real::new(digits, exponent - 4 * places),
            _ => Real::new(Rational::from(5).pow((exponent - places) as i32) * digits, exponent - places),
        }
        .into())
    }
}

fn signed<'a>(input: &mut &'a str) -> winnow::Result<(Option<char>, Literal<'a>), EmptyError> {
    (opt(one_of(['+', '-'])), literal).parse_next(input)
}

/// Whether `text` is written as one number. Its value, which may be long to work out, is not looked at.
pub fn is_number(text: &str) -> bool {
    signed.parse(text.trim()).is_ok()
}

/// Reads the whole of `text` as one number, with or without a sign.
pub fn parse(text: &str) -> Result<Value> {
    let Ok((sign, literal)) = signed.parse(text.trim()) else {
        bail!("`{}` is not a number", shorten(text, 40));
    };
    let value = literal.value()?;
    let negate = sign == Some('-') && !(value.is_zero() && literal.is_plain_integer());
    Ok(if negate { value.neg() } else { value })
}

/// The double of which `text` is the shortest decimal, however that is laid out.
pub fn as_shortest(text: &str) -> Option<f64> {
    let significant = |text: &str| {
        let digits: String =
            text.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let double: f64 = text.parse().ok()?;
    // A minus before plain digits makes no -0.
    let is_signed_integer_zero = double == 0.0 && double.is_sign_negative() && !text.contains(['.', 'e', 'E']);
    (double.is_finite() && !is_signed_integer_zero && significant(text) == significant(&format!("{double:e}")))
        .then_some(double)
}
