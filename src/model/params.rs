//! A model's named numbers, and the lists of values that `--set` gives them.

use std::fmt;

use itertools::Itertools;
use rug::ops::Pow;
use rug::{Integer, Rational};

use crate::base::document::Field;
use crate::base::error::{Result, bail};
use crate::base::text::{shorten, suggest};
use crate::graph::{INPUT, is_name};
use crate::number::{Allowance, MAX_ROWS, Value, literal};

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// The number as it was written.
    pub text: String,
    pub value: Value,
    /// Whether it was set, and so does not follow the model's file.
    pub is_set: bool,
}

impl Param {
    pub fn new(name: &str, text: &str) -> Result<Self> {
        Self::within(name, text, &mut Allowance::default())
    }

    fn within(name: &str, text: &str, allowance: &mut Allowance) -> Result<Self> {
        let value = literal::parse(text).and_then(|value| allowance.spend(&value).map(|()| value));
        let value = value.map_err(|error| error.within(format!("param `{name}`")))?;
        Ok(Self { name: name.to_owned(), text: text.trim().to_owned(), value, is_set: false })
    }
}

/// Every param of a model, in the file's order. Displayed as `gain=40 k=2`, or `none`.
#[derive(Clone, Debug, Default)]
pub struct Params(pub Vec<Param>);

impl Params {
    pub(super) fn read(table: &Field<'_>) -> Result<Self> {
        let mut allowance = Allowance::default();
        let param = |field: Field<'_>| {
            if !is_name(field.key) || field.key == INPUT {
                bail!(at field.place(), "`{}` cannot name a param; use letters, digits and `_`, and not `x`", field.key);
            }
            Param::within(field.key, &field.number()?, &mut allowance).map_err(|error| error.at(&field.place()))
        };
        table.entries()?.map(param).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|param| param.name.as_str())
    }

    pub(super) fn values(&self) -> Vec<(String, Value)> {
        self.0.iter().map(|param| (param.name.clone(), param.value.clone())).collect()
    }

    pub fn set(&mut self, param: Param) -> Result<()> {
        let Some(index) = self.names().position(|name| name == param.name) else {
            bail!("unknown param `{}`; {}", param.name, suggest(&param.name, self.names()));
        };
        self.0[index] = Param { is_set: true, ..param };
        Ok(())
    }
}

impl fmt::Display for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        write!(f, "{}", self.0.iter().map(|param| format!("{}={}", param.name, param.text)).format(" "))
    }
}

/// Reads `NAME=VALUES`: numbers and ranges `FIRST..LAST[..STEP]`, separated by commas. Repeats are dropped.
pub fn parse_setting(setting: &str) -> Result<Vec<Param>> {
    let Some((name, list)) = setting.split_once('=') else {
        bail!("`{setting}` is not NAME=VALUES, such as `gain=6,7.5` or `gain=2..20`");
    };
    let mut texts = Vec::new();
    for item in list.split(',') {
        if item.contains("..") {
            texts.extend(range(item, MAX_ROWS.saturating_sub(texts.len()))?);
        } else {
            texts.push(item.trim().to_owned());
        }
    }
    let mut allowance = Allowance::default();
    texts.iter().unique().map(|text| Param::within(name.trim(), text, &mut allowance)).collect()
}

/// The decimals from one to another, both included.
fn range(text: &str, most: usize) -> Result<Vec<String>> {
    let number = |part: &str| {
        let value = literal::parse(part).ok()?;
        value.real().filter(|real| real.size() < 4000).map(|real| real.in_units(0))
    };
    let (first, last, step) = match text.split("..").map(number).collect::<Option<Vec<_>>>().as_deref() {
        Some([first, last]) => (first.clone(), last.clone(), Rational::from(1)),
        Some([first, last, step]) if !step.is_zero() => (first.clone(), last.clone(), step.clone().abs()),
        _ => bail!("`{}` is not a range such as `2..20` or `0..1..0.25`", shorten(text, 60)),
    };
    let step = if last < first { -step } else { step };
    let steps = ((last - &first) / &step).floor().into_numer_denom().0;
    let Some(steps) = steps.to_usize().filter(|&steps| steps < most) else {
        bail!("`{text}` gives more than the limit of {MAX_ROWS} rows from one command; use a larger step");
    };
    Ok((0..=steps).map(|k| decimal(&(step.clone() * k + &first))).collect())
}

/// A number whose denominator divides a power of ten, written out in full.
fn decimal(number: &Rational) -> String {
    let places = number.denom().significant_bits() as usize;
    let scaled = Integer::from(10).pow(places as u32) * &*number.numer().as_abs() / number.denom();
    let digits = format!("{:0>width$}", scaled.to_string(), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    let text = format!("{}{whole}.{fraction}", if number.is_negative() { "-" } else { "" });
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
