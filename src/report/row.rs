//! A row of results: a typed datum for each of its columns.

use std::fmt;

use crate::model::Params;
use crate::number::Value;
use crate::search::{Finding, Size};

/// What the data of a column are, unless they are [`Datum::Empty`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnType {
    /// [`Datum::Text`].
    Text,
    /// [`Datum::Integer`], or in `holds_to`, [`Datum::Infinite`].
    Integer,
    /// [`Datum::Number`].
    Number,
    /// [`Datum::Digits`].
    Digits,
}

/// A column of results, as the CSV has it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Column {
    /// Its name in the header.
    pub name: &'static str,
    /// What it holds.
    pub holds: ColumnType,
    /// Whether a table for people leaves it out if all its cells are the same.
    pub(super) is_shown_if_varied: bool,
}

impl Column {
    pub(super) const fn new(name: &'static str, holds: ColumnType) -> Self {
        Self { name, holds, is_shown_if_varied: false }
    }

    pub(super) const fn if_varied(self) -> Self {
        Self { is_shown_if_varied: true, ..self }
    }

    pub(super) fn is_numeric(&self) -> bool {
        self.holds != ColumnType::Text
    }
}

/// A number of any format, held exactly.
#[derive(Clone, Debug, PartialEq)]
pub struct Number(Value);

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(&self) -> f64 {
        self.0.approximate()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a row has in one column. Displayed, it is the text of the CSV's cell.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Datum {
    /// The row has nothing here.
    Empty,
    /// Text, which may be the user's.
    Text(String),
    /// A whole number of any length.
    Integer(Size),
    /// The `holds_to` of a row that holds for every size.
    Infinite,
    /// A number that need not be whole.
    Number(Number),
    /// A number whose spelling matters, such as every digit of an exact value, or a fraction.
    Digits(String),
}

impl Datum {
    pub(crate) fn text(text: impl ToString) -> Self {
        let text = text.to_string();
        if text.is_empty() { Self::Empty } else { Self::Text(text) }
    }

    pub(crate) fn integer(integer: impl Into<rug::Integer>) -> Self {
        Self::Integer(Size(integer.into()))
    }

    pub(crate) fn number(value: Value) -> Self {
        Self::Number(Number(value))
    }

    pub(crate) fn double(double: f64) -> Self {
        Self::number(Value::Double(double))
    }

    fn suits(&self, column: &Column) -> bool {
        match self {
            Self::Empty => true,
            Self::Text(_) => column.holds == ColumnType::Text,
            Self::Integer(_) | Self::Infinite => column.holds == ColumnType::Integer,
            Self::Number(_) => column.holds == ColumnType::Number,
            Self::Digits(_) => column.holds == ColumnType::Digits,
        }
    }
}

impl From<Option<Datum>> for Datum {
    fn from(datum: Option<Self>) -> Self {
        datum.unwrap_or(Self::Empty)
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Text(text) | Self::Digits(text) => f.write_str(text),
            // GMP takes several times as long over a small number.
            Self::Integer(integer) => match integer.to_u64() {
                Some(small) => small.fmt(f),
                None => integer.fmt(f),
            },
            Self::Infinite => f.write_str("inf"),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// One row of a command's results.
#[derive(Clone, Debug)]
pub struct Row {
    columns: &'static [Column],
    data: Vec<Datum>,
    pub(super) params: Params,
    finding: Option<Box<Finding>>,
    /// For a table: whether its cost is part of the answer, and whether it is of several recordings together.
    pub(super) shows_bits: bool,
    pub(super) joins_recordings: bool,
}

impl Row {
    pub(crate) fn new(columns: &'static [Column], data: Vec<Datum>) -> Self {
        debug_assert_eq!(data.len(), columns.len());
        debug_assert!(data.iter().zip(columns).all(|(datum, column)| datum.suits(column)));
        Self { columns, data, params: Params::default(), finding: None, shows_bits: false, joins_recordings: false }
    }

    pub(super) fn with_params(self, params: &Params) -> Self {
        Self { params: params.clone(), ..self }
    }

    pub(super) fn with_finding(self, finding: &Finding) -> Self {
        Self { finding: Some(Box::new(finding.clone())), ..self }
    }

    /// The columns, in the CSV's order. Later versions may add more at the end.
    pub fn columns(&self) -> &'static [Column] {
        self.columns
    }

    /// A datum for each column.
    pub fn data(&self) -> &[Datum] {
        &self.data
    }

    /// The datum in the column of this name, if there is such a column.
    pub fn get(&self, column: &str) -> Option<&Datum> {
        let position = self.columns.iter().position(|known| known.name == column)?;
        Some(&self.data[position])
    }

    /// The text of a cell, which is empty if there is no such column.
    pub(super) fn text(&self, column: &str) -> String {
        self.get(column).map(ToString::to_string).unwrap_or_default()
    }

    /// Whether both are rows of one search but for the seed. A table gives such neighbours one line.
    pub fn is_another_seed_of(&self, other: &Self) -> bool {
        let is_shared = |column: &&str| self.get(column) == other.get(column);
        self.finding.is_some()
            && !is_shared(&"seed")
            && ["model", "params", "task", "criterion", "options", "precision"].iter().all(is_shared)
    }

    /// Each param of the column `params`, with the `f64` nearest its value.
    pub fn params(&self) -> impl Iterator<Item = (&str, f64)> {
        self.params.0.iter().map(|param| (param.name.as_str(), param.value.approximate()))
    }

    /// What was found, if the row is that of a search.
    pub fn finding(&self) -> Option<&Finding> {
        self.finding.as_deref()
    }
}
