//! Values that move in a straight line.

use std::borrow::Cow;
use std::sync::Arc;

use rug::Rational;

use crate::exec::Number;
use crate::number::{Real, Value};

/// A constant longer than this many bits joins no line, since every operation on the line would be slow.
const MOST_BITS: i64 = 1 << 18;

/// `base + per_size * i + per_step * k`, for a size `i` past the present one and a step `k` into a leap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub base: Rational,
    pub per_size: Rational,
    pub per_step: Rational,
}

impl Line {
    pub fn flat(base: Rational) -> Self {
        Self { base, ..Self::default() }
    }

    pub fn coefficients(&self) -> [&Rational; 3] {
        [&self.base, &self.per_size, &self.per_step]
    }

    fn map(&self, change: impl Fn(&Rational) -> Rational) -> Self {
        let [base, per_size, per_step] = self.coefficients().map(change);
        Self { base, per_size, per_step }
    }

    pub fn neg(&self) -> Self {
        self.map(|coefficient| (-coefficient).into())
    }

    pub fn times(&self, factor: &Rational) -> Self {
        self.map(|coefficient| (coefficient * factor).into())
    }

    pub fn plus(&self, other: &Self) -> Self {
        let sum = |a: &Rational, b: &Rational| Rational::from(a + b);
        Self {
            base: sum(&self.base, &other.base),
            per_size: sum(&self.per_size, &other.per_size),
            per_step: sum(&self.per_step, &other.per_step),
        }
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.neg())
    }

    /// Whether it is below zero, or at zero and on its way there.
    pub fn leans_negative(&self) -> bool {
        [&self.base, &self.per_step, &self.per_size].into_iter().find(|c| !c.is_zero()).is_some_and(|c| c.is_negative())
    }
}

/// What a register holds. A line is finite and has a slope, and it does not know the sign of a zero.
#[derive(Clone, Debug)]
pub enum Form {
    Constant(Value),
    Line(Arc<Line>),
}

/// The value as a plain fraction, if it is finite and short enough.
pub fn fraction(value: &Value) -> Option<Rational> {
    value.real().filter(|real| real.size() <= MOST_BITS).map(|real| real.in_units(0))
}

impl Form {
    pub const ZERO: Self = Self::Constant(Value::ZERO);

    pub fn as_constant(&self) -> Option<&Value> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    pub fn line(&self) -> Option<Cow<'_, Line>> {
        match self {
            Self::Constant(value) => fraction(value).map(Line::flat).map(Cow::Owned),
            Self::Line(line) => Some(Cow::Borrowed(line)),
        }
    }

    pub fn neg(&self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(value.neg()),
            Self::Line(line) => line.neg().into(),
        }
    }
}

impl From<Line> for Form {
    fn from(line: Line) -> Self {
        match line.per_size.is_zero() && line.per_step.is_zero() {
            true => Self::Constant(line.base.into()),
            false => Self::Line(Arc::new(line)),
        }
    }
}

/// As a number, a form is its value at `i = k = 0`.
impl Number for Form {
    fn from_value(value: &Value) -> Self {
        Self::Constant(value.clone())
    }

    fn to_value(&self) -> Value {
        match self {
            Self::Constant(value) => value.clone(),
            Self::Line(line) => Real::new(&line.base, 0).into(),
        }
    }

    fn identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => a.identical(b),
            (Self::Line(a), Self::Line(b)) => a == b,
            _ => false,
        }
    }

    fn equivalent(&self, other: &Self) -> bool {
        self.as_constant().zip(other.as_constant()).map_or_else(|| self.identical(other), |(a, b)| a.equivalent(b))
    }

    fn fingerprint(&self) -> u64 {
        self.to_value().fingerprint()
    }
}
