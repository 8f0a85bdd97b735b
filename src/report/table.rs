//! Rows on their way out: CSV to a file or a pipe, and a table to a terminal.

use std::io::{IsTerminal, Write};
use std::path::Path;

use super::destination::{Destination, Draft};
use super::field::escape;
use super::grid::{self, Column};
use super::terminal;
use crate::base::error::{Error, Result};
use crate::base::text::{printable, shorten};

/// The columns of one kind of result.
pub struct Layout {
    pub columns: &'static [&'static str],
    /// Those that tarpit fills with numbers, where a leading minus is just a sign.
    pub numeric: &'static [&'static str],
    /// Those that a terminal never shows.
    pub hidden: &'static [&'static str],
    /// Those that it leaves out when every row has the same in them.
    pub if_varied: &'static [&'static str],
}

impl Layout {
    pub const fn plain(columns: &'static [&'static str], numeric: &'static [&'static str]) -> Self {
        Self { columns, numeric, hidden: &[], if_varied: &[] }
    }

    fn write(&self, csv: &mut csv::Writer<impl Write>, row: &[String]) -> csv::Result<()> {
        for (cell, column) in row.iter().zip(self.columns) {
            csv.write_field(&*if self.numeric.contains(column) { cell.into() } else { escape(cell) })?;
        }
        csv.write_record(None::<&[u8]>)
    }

    /// One row of CSV.
    pub(super) fn line(&self, row: &[String]) -> Vec<u8> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        self.write(&mut csv, row).ok().and_then(|()| csv.into_inner().ok()).expect("writing to memory cannot fail")
    }

    pub(super) fn header(&self) -> Vec<u8> {
        (self.columns.join(",") + "\n").into_bytes()
    }
}

/// A terminal is shown this many rows at a time, so that a long run needs no more memory than a short one.
const PAGE: usize = 2000;
/// The longest text that it is shown in one cell.
const MOST_CHARACTERS: usize = 400;

pub struct Table {
    layout: &'static Layout,
    destination: Option<Destination>,
    /// Whether each row should reach a pipe as soon as it is known.
    is_live: bool,
    /// Opened with the first row.
    csv: Option<csv::Writer<Box<dyn Write>>>,
    draft: Option<Draft>,
    is_piped: bool,
    /// The rows not yet shown, if stdout is a terminal.
    page: Option<Vec<Vec<String>>>,
}

impl Table {
    pub fn new(layout: &'static Layout, destination: Option<Destination>) -> Self {
        let is_piped = !std::io::stdout().is_terminal();
        Self { layout, destination, is_live: false, csv: None, draft: None, is_piped, page: (!is_piped).then(Vec::new) }
    }

    /// For slow rows: each is written out as it comes.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    /// Shows no table on a terminal.
    pub fn quiet(self) -> Self {
        Self { page: None, ..self }
    }

    /// Prints no CSV, for rows that are written elsewhere.
    pub fn for_terminal(layout: &'static Layout) -> Self {
        Self { is_piped: false, ..Self::new(layout, None) }
    }

    pub fn is_shown(&self) -> bool {
        self.page.is_some()
    }

    pub fn push(&mut self, row: Vec<String>) -> Result<()> {
        debug_assert_eq!(row.len(), self.layout.columns.len());
        let (layout, is_live) = (self.layout, self.is_live);
        if let Some(csv) = self.csv()? {
            let written = layout.write(csv, &row);
            let flushed = written.map_err(into_io).and_then(|()| if is_live { csv.flush() } else { Ok(()) });
            flushed.map_err(|cause| self.failed(&cause))?;
        }
        if let Some(page) = &mut self.page {
            page.push(row);
            if page.len() == PAGE {
                self.show()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.csv()?.map_or(Ok(()), csv::Writer::flush).map_err(|cause| self.failed(&cause))?;
        self.draft.take().map_or(Ok(()), Draft::publish)?;
        self.show()
    }

    fn failed(&self, cause: &std::io::Error) -> Error {
        self.destination
            .as_ref()
            .map_or_else(|| Error::io("write", Path::new("stdout"), cause), |destination| destination.failed(cause))
    }

    fn csv(&mut self) -> Result<Option<&mut csv::Writer<Box<dyn Write>>>> {
        if self.csv.is_none() && (self.destination.is_some() || self.is_piped) {
            self.draft = self.destination.as_ref().map(Destination::draft).transpose()?;
            let sink: Box<dyn Write> = match &self.draft {
                Some(draft) => Box::new(draft.file.try_clone().map_err(|cause| self.failed(&cause))?),
                None => Box::new(std::io::stdout()),
            };
            let mut csv = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(sink);
            csv.write_record(self.layout.columns).map_err(|cause| self.failed(&into_io(cause)))?;
            self.csv = Some(csv);
        }
        Ok(self.csv.as_mut())
    }

    fn show(&mut self) -> Result<()> {
        let Some(rows) = self.page.as_mut().map(std::mem::take).filter(|rows| !rows.is_empty()) else {
            return Ok(());
        };
        let Layout { columns, numeric, hidden, if_varied } = self.layout;
        let is_shown = |&index: &usize| {
            let cells = || rows.iter().map(|row| &row[index]);
            let is_constant = if_varied.contains(&columns[index]) && cells().all(|cell| *cell == rows[0][index]);
            !hidden.contains(&columns[index]) && !is_constant && cells().any(|cell| !cell.is_empty())
        };
        let column = |index: usize| {
            let is_numeric = numeric.contains(&columns[index]);
            let cell = |row: &Vec<String>| if is_numeric { printable(&row[index]) } else { abridge(&row[index]) };
            Column { name: columns[index], is_numeric, cells: rows.iter().map(cell).collect() }
        };
        let shown: Vec<Column> = (0..columns.len()).filter(is_shown).map(column).collect();
        let lines = grid::lines(&shown, terminal::width().unwrap_or(usize::MAX), terminal::bold);
        writeln!(std::io::stdout(), "{}", lines.join("\n"))
            .map_err(|cause| Error::io("write", Path::new("stdout"), &cause))
    }
}

/// Text as a terminal is shown it. A long one is cut at a space, so that no number loses digits.
fn abridge(text: &str) -> String {
    let whole = printable(text);
    let short = shorten(&whole, MOST_CHARACTERS);
    match short.rsplit_once(' ') {
        Some((words, _)) if short != whole => format!("{words} ..."),
        _ => short,
    }
}

fn into_io(error: csv::Error) -> std::io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => std::io::Error::other(format!("{other:?}")),
    }
}
