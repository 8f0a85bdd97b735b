//! What every kind of signal file must tell.

use std::ops::Range;

use super::source::Source;
use crate::base::error::Result;
use crate::number::{Numbers, Value};

/// The rows of a file, from its first.
pub trait Rows {
    /// Appends the samples of the chosen columns, unless the file has ended.
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool>;

    /// As [`Self::next`] for a whole row of floats, which is far quicker. `None` if the file has anything else.
    fn next_doubles(&mut self, _samples: &mut Numbers) -> Option<Result<bool>> {
        None
    }
}

/// A kind of file, whose header has been read.
pub trait Layout: Send + Sync {
    fn width(&self) -> usize;

    fn rows<'a>(&'a self, source: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>>;

    /// The columns that are read without `--columns`. It fails if the file leaves that in doubt.
    fn default_columns(&self) -> Result<Range<usize>> {
        Ok(0..self.width())
    }

    /// Samples per second, if the file tells.
    fn rate(&self) -> Option<u32> {
        None
    }

    /// The rows that may name the columns.
    fn headers(&self) -> &[Vec<String>] {
        &[]
    }

    /// Whether the file leaves it to its writer which axis is time.
    fn may_be_transposed(&self) -> bool {
        true
    }

    /// Whether its rows could be recordings of one input each.
    fn may_be_batch(&self) -> bool {
        false
    }

    /// How a message names a column, which is counted from 0.
    fn column_name(&self, column: usize) -> String {
        format!("column {}", column + 1)
    }

    /// What else to say if there are more columns than inputs.
    fn hint(&self) -> &'static str {
        ""
    }
}
