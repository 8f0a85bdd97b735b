//! Which columns of a file, and which arrays of an archive, are the signal.

use super::frames::Frames;

/// How a recording is read.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Choices {
    /// As `--columns` gives them. With none, all are read.
    pub columns: Vec<String>,
    /// How its one column is cut into rows, if it is.
    pub frames: Option<Frames>,
    /// The axis along which its arrays are split into a recording for each head.
    pub heads: Option<usize>,
    /// Whether it is what a device has put out, which need not be finite.
    pub is_output: bool,
    /// Whether there may be too many for each to keep its file open, or its samples in memory.
    pub is_among_several: bool,
}

/// What is asked of a file whose arrays or columns have names.
#[derive(Clone, PartialEq, Eq)]
pub enum Request {
    /// The one array, or else that named `x`.
    Plain,
    /// The one array, or else that of this name.
    Variable(String),
    /// With no `inputs` by name, those are read as under [`Self::Plain`]. A file need not have any of the `params`.
    Model { inputs: Vec<Requested>, params: Vec<String> },
}

impl Request {
    pub fn inputs(&self) -> &[Requested] {
        if let Self::Model { inputs, .. } = self { inputs } else { &[] }
    }

    pub fn params(&self) -> &[String] {
        if let Self::Model { params, .. } = self { params } else { &[] }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Requested {
    pub name: String,
    pub width: usize,
    /// Whether the file may give it another width.
    pub is_sized: bool,
}

impl Requested {
    /// An array of any width.
    pub fn plain(name: &str) -> Self {
        Self { name: name.to_owned(), width: 1, is_sized: true }
    }

    /// If so, the shape `[1, N]` is N steps in a batch of one.
    pub fn is_scalar(&self) -> bool {
        self.width == 1 && !self.is_sized
    }
}
