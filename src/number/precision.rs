//! A precision: the format of each part of a model.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::format_name::move_point;
use super::{Envelope, Family, Float, Format};
use crate::base::error::{Error, Result, bail};
use crate::base::text::suggest;

/// The arithmetic of a run: `FORMAT[+weights=F][+store=F][+acc=F][+fma][+fused][+NAME=F]...`
///
/// ```
/// let precision: tarpit::Precision = "bf16:rtz+c=fp32".parse()?;
/// assert_eq!(precision.to_string(), "bf16:rtz+c=fp32");
/// # Ok::<(), tarpit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Precision {
    text: String,
    pub(crate) format: Format,
    pub(crate) weights: Option<Format>,
    pub(crate) store: Option<Format>,
    pub(crate) accumulator: Option<Format>,
    pub(crate) fma: bool,
    pub(crate) fused: bool,
    pub(crate) variables: Vec<(String, Format)>,
}

impl Precision {
    /// The options that take a format and are not the name of a variable.
    pub(crate) const KEYWORDS: [&str; 3] = ["weights", "store", "acc"];

    fn uniform(text: &str, format: Format) -> Self {
        let (text, variables) = (text.to_owned(), Vec::new());
        Self { text, format, weights: None, store: None, accumulator: None, fma: false, fused: false, variables }
    }

    pub(crate) fn exact() -> Self {
        Self::uniform("exact", Format::EXACT)
    }

    /// The format of the equations that assign `variable`.
    pub(crate) fn format_of(&self, variable: &str) -> Format {
        self.variables.iter().find(|named| named.0 == variable).map_or(self.format, |named| named.1)
    }

    /// Whether the equations that assign `variable` are in a type of HLS, `ap_fixed` or `ap_ufixed`.
    pub(crate) fn is_hls(&self, variable: &str) -> bool {
        let mut options = self.text.split('+');
        let base = options.next().unwrap_or_default();
        let is_named = self.variables.iter().any(|named| named.0 == variable);
        let own = options.filter_map(|option| option.split_once('=')).find(|set| is_named && set.0.trim() == variable);
        own.map_or(base, |set| set.1).trim().to_lowercase().starts_with("ap_")
    }

    /// The same roundings, in [ranges without end](Format::without_overflow). It is still written as before.
    pub(crate) fn without_overflow(&self) -> Self {
        let variables = self.variables.iter().map(|(name, format)| (name.clone(), format.without_overflow()));
        Self {
            text: self.text.clone(),
            format: self.format.without_overflow(),
            weights: self.weights.map(Format::without_overflow),
            store: self.store.map(Format::without_overflow),
            accumulator: self.accumulator.map(Format::without_overflow),
            variables: variables.collect(),
            ..*self
        }
    }

    /// This precision with `bits` fraction bits made integer bits, in each fixed-point format that has so many.
    pub(crate) fn with_point_moved(&self, bits: i64) -> Result<Self> {
        let moved = |name: &str| move_point(name, bits).unwrap_or_else(|| name.to_owned());
        let option = |option: &str| match option.split_once('=') {
            Some((part, name)) => format!("{part}={}", moved(name)),
            None => moved(option),
        };
        self.text.split('+').map(option).join("+").parse()
    }

    /// This precision with `+part=format`, in place of any format that the part had.
    pub(crate) fn with(&self, part: &str, format: &str) -> Result<Self> {
        let is_part = |name: &str| name == part || (Self::KEYWORDS.contains(&part) && name.eq_ignore_ascii_case(part));
        let others =
            self.text.split('+').filter(|option| !option.split_once('=').is_some_and(|set| is_part(set.0.trim())));
        format!("{}+{part}={format}", others.format("+")).parse()
    }

    /// This precision with another FORMAT.
    pub(crate) fn based_on(&self, format: &str) -> Result<Self> {
        format!("{format}{}", self.text.find('+').map_or("", |options| &self.text[options..])).parse()
    }

    /// How one of its formats was written.
    pub(crate) fn name_of(&self, format: &Format) -> Option<&str> {
        let mut names = self.text.split('+').filter_map(|option| option.rsplit('=').next()).map(str::trim);
        names.find(|name| name.parse::<Format>().is_ok_and(|named| named == *format))
    }

    pub(crate) fn formats(&self) -> impl Iterator<Item = Format> {
        let options = [Some(self.format), self.weights, self.store, self.accumulator];
        options.into_iter().flatten().chain(self.variables.iter().map(|named| named.1))
    }

    /// Whether a step can draw random bits. Weights never do.
    pub(crate) fn is_stochastic(&self) -> bool {
        Self { weights: None, ..self.clone() }.formats().any(|format| format.is_stochastic())
    }

    /// The precision that stands in for the true result, unless the user names another.
    pub(crate) fn default_reference(&self) -> Self {
        let narrow = |format: Format| Envelope::of(&format).bits <= 32 && Envelope::of(&format).within(&Envelope::F64);
        if self.formats().all(narrow) {
            return Self::uniform("fp64", Format::FP64);
        }
        let widest = self.formats().filter_map(|format| format.significand()).max().unwrap_or(0);
        let bits = (2 * widest + 64).max(256);
        Self::uniform(&format!("mpfr{bits}"), Format::of(Family::Float(Float::mpfr(bits))))
    }

    fn add_option<'a>(&mut self, option: &'a str, named: &mut FxHashSet<&'a str>) -> Result<()> {
        let (name, format) = match option.split_once('=') {
            Some((name, format)) => (name.trim(), Some(format.parse::<Format>()?)),
            None => (option, None),
        };
        let repeated = match (name.to_lowercase().as_str(), format) {
            ("", _) => bail!("expected an option after `+`, such as `+fma` or `+store=bf16`"),
            ("fma", None) => std::mem::replace(&mut self.fma, true),
            ("fused", None) => std::mem::replace(&mut self.fused, true),
            ("weights", Some(format)) => self.weights.replace(format).is_some(),
            ("store", Some(format)) => self.store.replace(format).is_some(),
            ("acc", Some(format)) => self.accumulator.replace(format).is_some(),
            (_, Some(format)) => {
                self.variables.push((name.to_owned(), format));
                !named.insert(name)
            }
            (_, None) if format!("fp32:{name}").parse::<Format>().is_ok() => {
                bail!("`{name}` is a modifier; write `:{name}` after its format")
            }
            (_, None) => {
                let known = ["fma", "fused", "weights=F", "store=F", "acc=F", "NAME=F"];
                bail!("unknown option `{name}`; {}", suggest(name, known))
            }
        };
        if repeated {
            bail!("`{name}` is given twice; keep one");
        }
        Ok(())
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let mut parts = text.split('+').map(str::trim);
        let mut precision = Self::uniform(text, parts.next().unwrap_or_default().parse()?);
        let mut named = FxHashSet::default();
        for option in parts {
            precision.add_option(option, &mut named).map_err(|error| error.within(format!("precision `{text}`")))?;
        }
        Ok(precision)
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
