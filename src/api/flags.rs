//! The values of flags, and how they are read from text.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use itertools::Itertools;

use crate::advise::minimize::Family;
use crate::base::error::{Error, Result, bail};
use crate::base::text::{shorten, suggest};
use crate::exec::Engine;
use crate::import::Nonlinearity;
use crate::model::Model;
use crate::number::{MAX_ROWS, Precision, parse_precisions};
use crate::search::Limits;
use crate::tape;

pub fn limit_rows(rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        bail!("this asks for more than the limit of {MAX_ROWS} rows from one command; split it");
    }
    Ok(())
}

/// The precisions of `-p`, of which there is at least one, and which `engine` can run.
pub fn precisions(lists: &[String], engine: Engine) -> Result<Vec<Precision>> {
    if lists.is_empty() {
        bail!("no precision is given; name one, such as `bf16`");
    }
    let precisions = parse_precisions(lists)?;
    precisions.iter().try_for_each(|precision| engine.admit(precision))?;
    Ok(precisions)
}

/// Refuses an option that the user gave, and that has nothing to act on in any of `models`.
pub fn refuse_idle_options<'a>(models: impl IntoIterator<Item = &'a Model>, precisions: &[Precision]) -> Result<()> {
    let models = models.into_iter().map(|model| (&model.0.graph, &model.0.pins)).collect_vec();
    precisions.iter().try_for_each(|precision| tape::refuse_idle_options(precision, &models))
}

/// The names in some lists, each of which may have commas.
pub fn names(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect()
}

/// Refuses two of `flags`, each of which comes with whether it was given.
pub fn at_most_one(flags: &[(&str, bool)]) -> Result<()> {
    if let Some((first, second)) = flags.iter().filter(|flag| flag.1).map(|flag| flag.0).next_tuple() {
        bail!("`--{first}` cannot be used with `--{second}`; leave one out");
    }
    Ok(())
}

/// Seeds for stochastic rounding and for noise, read from text such as `7`, `1,5` or `0..9`. The default is 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seeds(pub(super) Arc<[u64]>);

impl Default for Seeds {
    fn default() -> Self {
        Self([0].into())
    }
}

impl FromStr for Seeds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut seeds = Vec::new();
        for item in text.split(',') {
            let (first, last) = item.split_once("..").unwrap_or((item, item));
            let (Ok(first), Ok(last)) = (first.trim().parse::<u64>(), last.trim().parse::<u64>()) else {
                bail!("expected whole numbers from 0, such as `7`, `1,5` or `0..9`");
            };
            if first > last {
                bail!("`{item}` runs backwards; write `{last}..{first}`");
            }
            seeds.extend((first..=last).take(MAX_ROWS + 1));
            limit_rows(seeds.len())?;
        }
        Ok(Self(seeds.into_iter().unique().collect()))
    }
}

impl fmt::Display for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(",").fmt(f)
    }
}

/// The time that a row may take, read from a number of seconds. 0 is no limit, and the default is 60.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout(pub Duration);

impl Default for Timeout {
    fn default() -> Self {
        Self(Duration::from_secs(60))
    }
}

impl FromStr for Timeout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse().map(Duration::try_from_secs_f64) {
            Ok(Ok(duration)) => Ok(Self(duration)),
            _ => bail!("expected a number of seconds, such as 60 or 0.5"),
        }
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_secs_f64().fmt(f)
    }
}

/// The bytes that a row's tables may take, read from text such as `512M` or `4G`. The default is `1G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory(pub(super) u64);

/// Each unit, and the power of two that it stands for.
const UNITS: [(char, u32); 4] = [('T', 40), ('G', 30), ('M', 20), ('K', 10)];

impl Default for Memory {
    fn default() -> Self {
        Self(Limits::default().memory)
    }
}

impl FromStr for Memory {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let upper = text.to_uppercase();
        let number = upper.trim_end_matches(['B', 'I']);
        let scaled = UNITS.into_iter().find_map(|(unit, shift)| Some((number.strip_suffix(unit)?, shift)));
        let (number, shift) = scaled.unwrap_or((number, 0));
        match number.trim().parse::<f64>() {
            Ok(number) if number > 0.0 => Ok(Self((number * (1u64 << shift) as f64) as u64)),
            _ => bail!("expected a size such as 512M or 4G"),
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.into_iter().find(|(_, shift)| self.0.trailing_zeros() >= *shift) {
            Some((unit, shift)) => write!(f, "{}{unit}", self.0 >> shift),
            None => self.0.fmt(f),
        }
    }
}

fn choice<T: ValueEnum>(what: &str, text: &str, ignores_case: bool) -> Result<T> {
    T::from_str(text, ignores_case).map_err(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value).collect_vec();
        let hint = suggest(text, values.iter().map(|value| value.get_name()));
        Error::new(format!("unknown {what} `{}`; {hint}", shorten(text, 40)))
    })
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choice("engine", text, false)
    }
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choice("family", text, true)
    }
}

impl FromStr for Nonlinearity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choice("activation", text, false)
    }
}
