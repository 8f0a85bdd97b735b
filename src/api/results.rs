//! Rows on their way to the monitor, and to a file if one was named.

use std::path::PathBuf;

use super::monitor::{Monitor, Snapshot};
use crate::base::error::{Error, Result};
use crate::report::{Column, CsvFile, Destination, Row};

pub struct Results {
    file: Option<CsvFile>,
    is_live: bool,
}

impl Results {
    pub fn begin(columns: &'static [Column], file: Option<Destination>, monitor: &mut dyn Monitor) -> Self {
        monitor.begin_rows(columns);
        Self { file: file.map(|file| CsvFile::new(columns, file)), is_live: false }
    }

    /// For slow rows: each is written out as it comes.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    pub fn push(&mut self, row: Row, monitor: &mut dyn Monitor) -> Result<()> {
        if let Some(file) = &mut self.file {
            file.write(&row)?;
            if self.is_live {
                file.flush()?;
            }
        }
        monitor.row(row)
    }

    pub fn push_snapshot(&mut self, snapshot: &Snapshot<'_>, monitor: &mut dyn Monitor) -> Result<()> {
        if let Some(file) = &mut self.file {
            snapshot.rows().try_for_each(|row| file.write(&row))?;
        }
        monitor.snapshot(snapshot)
    }

    pub fn finish(self, monitor: &mut dyn Monitor) -> Result<()> {
        self.file.map_or(Ok(()), CsvFile::finish)?;
        monitor.end_rows()
    }

    /// After an error, the file stays as it was, and the rows so far are kept beside it.
    pub fn abandon(self, monitor: &mut dyn Monitor) {
        tell_of_unfinished(self.file.map_or(Ok(None), CsvFile::abandon), monitor);
    }

    /// For rows that are all known.
    pub fn give(
        columns: &'static [Column],
        rows: Vec<Row>,
        file: Option<Destination>,
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        let mut results = Self::begin(columns, file, monitor);
        for row in rows {
            results.push(row, monitor)?;
        }
        results.finish(monitor)
    }
}

/// Says where the rows of a command that has failed are kept, if not in its output.
pub fn tell_of_unfinished(kept: Result<Option<PathBuf>>, monitor: &mut dyn Monitor) {
    match kept {
        Ok(None) => {}
        Ok(Some(path)) => {
            monitor.warning(&format!("the output is left as it was, and the rows so far are in `{}`", path.display()));
        }
        Err(error) => monitor.warning(&format!("the rows so far are lost: {error}")),
    }
}

/// For a command whose status is its answer: that stands even if nobody reads the rows.
pub fn excuse_closed_pipe(error: Error) -> Result<()> {
    if error.is_closed_pipe() { Ok(()) } else { Err(error) }
}
