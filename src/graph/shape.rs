//! The shape of a value, and how shapes combine, as in NumPy.

use std::fmt;

use crate::base::text::count;

pub const MAX_AXES: usize = 6;

/// Elements are kept row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Vector(usize),
    Matrix(usize, usize),
    /// Of three axes or more. Those that it lacks are 0, and come last.
    Tensor([u32; MAX_AXES]),
}

impl Shape {
    /// `None` for more than [`MAX_AXES`].
    pub fn of(dims: &[usize]) -> Option<Self> {
        match *dims {
            [] => Some(Self::Scalar),
            [len] => Some(Self::Vector(len)),
            [rows, columns] => Some(Self::Matrix(rows, columns)),
            _ if dims.len() > MAX_AXES || dims.contains(&0) => None,
            // A longer axis is past every limit anyway.
            _ => Some(Self::Tensor(std::array::from_fn(|axis| {
                dims.get(axis).map_or(0, |&dim| u32::try_from(dim).unwrap_or(u32::MAX))
            }))),
        }
    }

    pub fn dims(self) -> Vec<usize> {
        match self {
            Self::Scalar => Vec::new(),
            Self::Vector(len) => vec![len],
            Self::Matrix(rows, columns) => vec![rows, columns],
            Self::Tensor(dims) => dims.iter().take_while(|dim| **dim > 0).map(|&dim| dim as usize).collect(),
        }
    }

    pub fn rank(self) -> usize {
        self.dims().len()
    }

    /// How many runs along the last axis it has. A vector is one.
    #[inline]
    pub fn rows(self) -> usize {
        match self {
            Self::Scalar | Self::Vector(_) => 1,
            Self::Matrix(rows, _) => rows,
            Self::Tensor(dims) => {
                let leading = dims.iter().rev().filter(|dim| **dim > 0).skip(1);
                leading.fold(1, |rows: usize, &dim| rows.saturating_mul(dim as usize))
            }
        }
    }

    #[inline]
    pub fn columns(self) -> usize {
        match self {
            Self::Scalar => 1,
            Self::Vector(columns) | Self::Matrix(_, columns) => columns,
            Self::Tensor(dims) => dims.into_iter().rfind(|dim| *dim > 0).unwrap_or(1) as usize,
        }
    }

    /// How many elements it has.
    #[inline]
    pub fn len(self) -> usize {
        self.rows().saturating_mul(self.columns())
    }

    /// The shape in which the elements of the two meet, if they do.
    pub fn broadcast(self, other: Self) -> Option<Self> {
        Self::of(&broadcast(&self.dims(), &other.dims())?)
    }

    /// `[3]` or `[3, 17]`, and nothing for a scalar.
    pub fn subscript(self, element: usize) -> String {
        let dims = self.dims();
        let indices: Vec<usize> =
            strides(&dims).iter().zip(&dims).map(|(stride, dim)| element / stride % dim).collect();
        if indices.is_empty() { String::new() } else { format!("{indices:?}") }
    }
}

/// Axes are matched from the last, and one of length 1 stands for any.
pub fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let length = |dims: &[usize], back: usize| dims.len().checked_sub(back).map_or(1, |axis| dims[axis]);
    let meet = |back| match (length(a, back), length(b, back)) {
        (1, len) | (len, 1) => Some(len),
        (a, b) => (a == b).then_some(a),
    };
    (1..=a.len().max(b.len())).rev().map(meet).collect()
}

/// How far apart the neighbours along each axis are.
pub fn strides(dims: &[usize]) -> Vec<usize> {
    (1..=dims.len()).map(|axis| dims[axis..].iter().fold(1, |stride: usize, &dim| stride.saturating_mul(dim))).collect()
}

/// Row by row, the position of each element of a view, given what an index along an axis adds to it.
pub fn positions(dims: &[usize], along: impl Fn(usize, usize) -> usize) -> impl Iterator<Item = usize> {
    (0..dims.iter().product()).map(move |mut rest: usize| {
        let mut position = 0usize;
        for (axis, dim) in dims.iter().enumerate().rev() {
            position = position.saturating_add(along(axis, rest % dim));
            rest /= dim;
        }
        position
    })
}

/// An axis or an index among `len`, from 0. A negative one counts from the end.
pub fn from_either_end(index: i64, len: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|index| *index < len)
}

/// Evenly spaced indices along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub start: usize,
    pub step: i64,
    pub len: usize,
}

impl Stretch {
    pub fn of(start: usize, len: usize) -> Self {
        Self { start, step: 1, len }
    }

    pub fn at(self, index: usize) -> usize {
        (self.start as i64 + self.step * index as i64) as usize
    }
}

/// What follows "has": `3 elements`, or `the shape [2, 3]`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar | Self::Vector(_) => f.write_str(&count(self.len(), "element")),
            Self::Matrix(..) | Self::Tensor(_) => write!(f, "the shape {:?}", self.dims()),
        }
    }
}
