//! One option of a precision that gives some part of a model a format of its own.

use std::str::FromStr;

use super::double::power_of_two;
use super::format::{Family, Format, Rounding};
use super::scaled::Scaled;
use crate::base::error::{Error, Result, bail};
use crate::base::text::suggest;

/// What a value is kept in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Plain(Format),
    Scaled(Scaled),
}

impl Storage {
    /// The format that holds its values. That of a scaled one is fp32, marked if its elements draw random bits.
    pub fn format(self) -> Format {
        match self {
            Self::Plain(format) => format,
            Self::Scaled(scaled) if scaled.is_stochastic() => Format { rounding: Rounding::Stochastic, ..Format::FP32 },
            Self::Scaled(_) => Format::FP32,
        }
    }

    /// The format whose bits each value takes.
    pub fn element(self) -> Format {
        match self {
            Self::Plain(format) => format,
            Self::Scaled(scaled) => scaled.element(),
        }
    }

    /// The bits that a tensor takes, with any scales. `None` in `exact`.
    pub fn bits(self, rows: usize, columns: usize) -> Option<u64> {
        match self {
            Self::Plain(format) => Some(u64::from(format.width()?) * (rows * columns) as u64),
            Self::Scaled(scaled) => Some(scaled.bits(rows, columns)),
        }
    }

    /// The scale of a quantised tensor.
    pub fn fixed_scale(self) -> Option<f32> {
        if let Self::Scaled(scaled) = self { scaled.step() } else { None }
    }

    /// The distance between neighbouring values, if that is the same for all.
    pub fn step(self) -> Option<f64> {
        match self {
            Self::Plain(Format { family: Family::Fixed(fixed), .. }) => {
                (fixed.unit.abs() < 1000).then(|| power_of_two(fixed.unit as i32))
            }
            _ => self.fixed_scale().map(f64::from),
        }
    }

    pub fn for_constants(self) -> Self {
        match self {
            Self::Plain(format) => Self::Plain(format.for_constants()),
            Self::Scaled(scaled) => Self::Scaled(scaled.for_constants()),
        }
    }
}

impl From<Format> for Storage {
    fn from(format: Format) -> Self {
        Self::Plain(format)
    }
}

impl FromStr for Storage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Scaled::parse(text.trim())? {
            Some(scaled) => Ok(Self::Scaled(scaled)),
            None => text.parse().map(Self::Plain),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Weights,
    Store,
    Accumulator,
    Variable,
}

/// The parts that are not variables, as a precision names them.
pub const PARTS: [(&str, Part); 3] = [("weights", Part::Weights), ("store", Part::Store), ("acc", Part::Accumulator)];

/// `+store=F`, `+store.NAME=F` or `+NAME=F`.
#[derive(Clone, Debug)]
pub struct Setting {
    pub part: Part,
    /// A pattern for the variables, or for the names to which the part is limited.
    pub name: Option<String>,
    pub(super) has_star: bool,
    pub storage: Storage,
    /// How the format was written.
    pub text: String,
    /// Whether it comes from a model file.
    pub is_pinned: bool,
}

impl Setting {
    /// From the two sides of `=`.
    pub fn new(key: &str, format: &str) -> Result<Self> {
        let (head, pattern) = match key.split_once('.') {
            Some((head, pattern)) => (head.trim(), Some(pattern.trim())),
            None => (key, None),
        };
        let (part, name) = match (PARTS.iter().find(|known| known.0.eq_ignore_ascii_case(head)), pattern) {
            (Some(_), Some("")) => bail!("expected a name after `{key}`, such as `{head}.h` or `{head}.b*`"),
            (Some(&(_, part)), pattern) => (part, pattern),
            (None, None) => (Part::Variable, Some(key)),
            (None, Some(_)) => bail!("unknown part `{head}` in `{key}`; {}", suggest(head, PARTS.map(|known| known.0))),
        };
        let storage = if part == Part::Accumulator { Storage::Plain(format.parse()?) } else { format.parse()? };
        Ok(Self {
            part,
            name: name.map(str::to_owned),
            has_star: key.contains('*'),
            storage,
            text: format.trim().to_owned(),
            is_pinned: false,
        })
    }

    /// What stands before its `=`.
    pub fn key(&self) -> String {
        let part = PARTS.iter().find(|known| known.1 == self.part).map(|known| known.0);
        itertools::join(part.into_iter().chain(self.name.as_deref()), ".")
    }

    pub fn applies_to(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|pattern| if self.has_star { matches(pattern, name) } else { pattern == name })
    }
}

/// In `pattern`, `*` stands for any run of characters.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(inside) = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail)) else { return false };
    middle.split('*').try_fold(inside, |left, piece| Some(&left[left.find(piece)? + piece.len()..])).is_some()
}

#[test]
fn a_star_matches_any_run_of_characters() {
    for (pattern, name) in [("b*", "b"), ("b*", "bxz"), ("*1", "Wi1"), ("*", "h"), ("W*i*", "Wxi2"), ("a**a", "aa")] {
        assert!(matches(pattern, name), "{pattern} {name}");
    }
    for (pattern, name) in [("b", "bz"), ("b*", "Wb"), ("a*a", "a"), ("*i*x*", "xi")] {
        assert!(!matches(pattern, name), "{pattern} {name}");
    }
}
