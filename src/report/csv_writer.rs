//! Rows as CSV.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use itertools::Itertools;

use super::destination::{Destination, Draft};
use super::escape::escape;
use super::row::{Column, Datum, Row};
use crate::base::error::Result;

/// Writes rows as the commands do, so that users' text stays text in a spreadsheet.
pub struct CsvWriter<W: Write> {
    csv: csv::Writer<W>,
    cell: String,
}

impl<W: Write> CsvWriter<W> {
    /// Starts with the header.
    pub fn new(columns: &[Column], sink: W) -> io::Result<Self> {
        let mut writer = Self::without_header(sink, 1 << 16);
        writer.csv.write_record(columns.iter().map(|column| column.name)).map_err(into_io)?;
        Ok(writer)
    }

    fn without_header(sink: W, buffer: usize) -> Self {
        Self { csv: csv::WriterBuilder::new().buffer_capacity(buffer).from_writer(sink), cell: String::new() }
    }

    /// Adds a row, which may wait in a buffer.
    pub fn write(&mut self, row: &Row) -> io::Result<()> {
        for datum in row.data() {
            self.cell.clear();
            write_cell(&mut self.cell, datum);
            self.csv.write_field(&self.cell).map_err(into_io)?;
        }
        self.csv.write_record(None::<&[u8]>).map_err(into_io)
    }

    /// Empties the buffer.
    pub fn flush(&mut self) -> io::Result<()> {
        self.csv.flush()
    }
}

/// Adds the text of a cell, without any quotes around it.
pub fn write_cell(cell: &mut String, datum: &Datum) {
    match datum {
        Datum::Text(text) => cell.push_str(&escape(text)),
        // Here a leading minus is just a sign.
        number => write!(cell, "{number}").expect("writing to memory cannot fail"),
    }
}

fn into_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

pub fn header(columns: &[Column]) -> Vec<u8> {
    (columns.iter().map(|column| column.name).join(",") + "\n").into_bytes()
}

/// One row of CSV.
pub fn line(row: &Row) -> Vec<u8> {
    let mut line = Vec::new();
    let mut writer = CsvWriter::without_header(&mut line, 1 << 10);
    writer.write(row).and_then(|()| writer.flush()).expect("writing to memory cannot fail");
    drop(writer);
    line
}

/// A file of CSV that takes its place only once it is finished.
pub struct CsvFile {
    columns: &'static [Column],
    destination: Destination,
    /// Opened with the first row.
    opened: Option<(CsvWriter<File>, Draft)>,
}

impl CsvFile {
    pub fn new(columns: &'static [Column], destination: Destination) -> Self {
        Self { columns, destination, opened: None }
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        self.writer()?.write(row).map_err(|cause| self.destination.failed(&cause))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer()?.flush().map_err(|cause| self.destination.failed(&cause))
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.opened.map_or(Ok(()), |(_, draft)| draft.publish())
    }

    /// After an error: keeps any rows so far under another name, and gives that.
    pub fn abandon(self) -> Result<Option<PathBuf>> {
        let Some((mut writer, draft)) = self.opened else { return Ok(None) };
        writer.flush().map_err(|cause| self.destination.failed(&cause))?;
        draft.set_aside()
    }

    fn writer(&mut self) -> Result<&mut CsvWriter<File>> {
        if self.opened.is_none() {
            let draft = self.destination.draft()?;
            let writer = draft.file.try_clone().and_then(|file| CsvWriter::new(self.columns, file));
            self.opened = Some((writer.map_err(|cause| self.destination.failed(&cause))?, draft));
        }
        Ok(&mut self.opened.as_mut().expect("it is open by now").0)
    }
}
