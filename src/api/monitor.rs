//! How a command speaks to its caller while it runs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::base::error::Result;
use crate::exec::Sample;
use crate::number::Value;
use crate::report::{Column, Row, rows};

/// About how often a monitor hears of progress.
pub const REFRESH: Duration = Duration::from_millis(100);

/// Hears what a command has to say, always on the thread that called it. An error from a method ends the command.
///
/// `()` ignores everything, and a `Vec<Row>` keeps the rows.
#[expect(unused_variables, reason = "the names are for those who implement it")]
pub trait Monitor {
    /// Rows with these columns follow, though perhaps none.
    fn begin_rows(&mut self, columns: &'static [Column]) {}

    /// The next row, in the CSV's order.
    fn row(&mut self, row: Row) -> Result<()> {
        Ok(())
    }

    /// The last row has been given.
    fn end_rows(&mut self) -> Result<()> {
        Ok(())
    }

    /// The next values of a trace. Unless this is overridden, they go on to [`Self::row`], which is far slower.
    fn snapshot(&mut self, snapshot: &Snapshot<'_>) -> Result<()> {
        snapshot.rows().try_for_each(|row| self.row(row))
    }

    /// The text of a new model for which no file was named.
    fn model_file(&mut self, text: &str) -> Result<()> {
        Ok(())
    }

    /// Something that may make the results mislead.
    fn warning(&mut self, message: &str) {}

    /// Something else to know, such as a summary.
    fn note(&mut self, message: &str) {}

    /// Called as work starts, and then some ten times a second.
    fn progress(&mut self, progress: &Progress) {}

    /// Asked for once, as work starts. Setting the flag, from any thread, ends the command soon.
    ///
    /// A sweep for thresholds and `minimize` then give [`Status::Interrupted`], and anything else an error that
    /// [is interrupted](crate::Error::is_interrupted).
    fn cancel_flag(&mut self) -> Option<Arc<AtomicBool>> {
        None
    }
}

impl Monitor for () {}

impl Monitor for Vec<Row> {
    fn row(&mut self, row: Row) -> Result<()> {
        self.push(row);
        Ok(())
    }
}

/// Whether what was asked for was found to be so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It was, or nothing was required.
    Met,
    /// A row fell short or has moved, or no format was shown to be the cheapest that holds.
    NotMet,
    /// A sweep was cancelled. Its rows so far stand, and can be resumed. Or `minimize` was, and gave its best so far.
    Interrupted,
}

/// How far a command has got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How many are done.
    pub done: u64,
    /// How many there are, if that is known.
    pub total: Option<u64>,
    /// What is counted, such as `rows`. It is empty if there is nothing to count.
    pub unit: &'static str,
    /// What is being worked on.
    pub message: String,
}

impl Progress {
    pub(super) fn new(total: Option<u64>, unit: &'static str) -> Self {
        Self { done: 0, total, unit, message: String::new() }
    }
}

/// One variable after one step of a trace.
#[non_exhaustive]
pub struct Snapshot<'a> {
    /// The precision of this run.
    pub precision: &'a str,
    /// Step 0 is the start, at which only states have values.
    pub step: u64,
    /// How many steps the input has. A model that halts takes more.
    pub steps: u64,
    /// The symbol that was read. Neither the start nor a signal has one.
    pub symbol: Option<&'a str>,
    /// The variable's name.
    pub variable: &'a str,
    pub(super) sample: &'a Sample<'a>,
}

impl Snapshot<'_> {
    /// The length of each axis: none for a scalar, and two for a matrix.
    pub fn shape(&self) -> Vec<usize> {
        self.sample.variable.shape.dims()
    }

    /// The `f64` nearest each element, row by row.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> {
        self.sample.values.iter().map(Value::approximate)
    }

    /// A row for each element, with its exact value.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        rows::trace(self.precision, self.symbol, self.sample)
    }
}
