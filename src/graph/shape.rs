//! The shape of a value, and how shapes combine, as in NumPy.

use std::fmt;

use crate::base::text::count;

/// A matrix is kept row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Vector(usize),
    Matrix(usize, usize),
}

impl Shape {
    /// `None` for more than two dimensions.
    pub fn of(dims: &[usize]) -> Option<Self> {
        match *dims {
            [] => Some(Self::Scalar),
            [len] => Some(Self::Vector(len)),
            [rows, columns] => Some(Self::Matrix(rows, columns)),
            _ => None,
        }
    }

    pub fn dims(self) -> Vec<usize> {
        match self {
            Self::Scalar => Vec::new(),
            Self::Vector(len) => vec![len],
            Self::Matrix(rows, columns) => vec![rows, columns],
        }
    }

    /// A vector is one row.
    pub fn rows(self) -> usize {
        if let Self::Matrix(rows, _) = self { rows } else { 1 }
    }

    pub fn columns(self) -> usize {
        match self {
            Self::Scalar => 1,
            Self::Vector(columns) | Self::Matrix(_, columns) => columns,
        }
    }

    /// How many elements it has.
    pub fn len(self) -> usize {
        self.rows().saturating_mul(self.columns())
    }

    /// The shape in which the elements of the two meet, if they do. An axis of length 1 stands for any.
    pub fn broadcast(self, other: Self) -> Option<Self> {
        let meet = |a: usize, b: usize| (a == b || a.min(b) == 1).then_some(a.max(b));
        let rows = meet(self.rows(), other.rows())?;
        let columns = meet(self.columns(), other.columns())?;
        Some(match (self, other) {
            (Self::Matrix(..), _) | (_, Self::Matrix(..)) => Self::Matrix(rows, columns),
            (Self::Vector(_), _) | (_, Self::Vector(_)) => Self::Vector(columns),
            (Self::Scalar, Self::Scalar) => Self::Scalar,
        })
    }

    /// `[3]` or `[3, 17]`, and nothing for a scalar.
    pub fn subscript(self, element: usize) -> String {
        match self {
            Self::Scalar => String::new(),
            Self::Vector(_) => format!("[{element}]"),
            Self::Matrix(_, columns) => format!("[{}, {}]", element / columns, element % columns),
        }
    }
}

/// What follows "has": `3 elements`, or `the shape [2, 3]`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar | Self::Vector(_) => f.write_str(&count(self.len(), "element")),
            Self::Matrix(rows, columns) => write!(f, "the shape [{rows}, {columns}]"),
        }
    }
}
