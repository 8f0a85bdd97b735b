//! Writes new results over some rows of a file, and leaves all else as it is.

use super::csv_writer::write_cell;
use super::records::RowPlace;
use super::results::Recorded;
use super::row::Row;
use super::rows;
use crate::advise::trials::Candidate;
use crate::base::error::Result;
use crate::search::{Budget, Stop};

/// They name files as the row's own command did, and no edit changes them.
const KEPT: [&str; 5] = ["model", "task", "criterion", "precision", "seed"];
/// All that an edit changes in a row that was stopped, and still gets as far.
const OF_THE_FILES: [&str; 3] = ["params", "options", "digest"];

/// The new text of some cells of one row, by column.
pub struct Update {
    place: RowPlace,
    cells: Vec<(&'static str, String)>,
}

impl Update {
    /// `now` is what [`Recorded::run_again`] gave.
    pub fn new(recorded: &Recorded, now: Option<Candidate>, budget: &Budget<'_>) -> Result<Self> {
        let Recorded { search, options, .. } = recorded;
        let Some(mut now) = now else {
            let row = rows::sweep(search, options, &search.unstarted(Stop::Timeout));
            return Ok(Self::of_columns(recorded, &row, |column| OF_THE_FILES.contains(&column)));
        };
        // So far there may be only a verdict. Errors that the sweep had no time for are not sought now either.
        if !now.finding.is_stopped() && now.finding.errors.is_none() {
            now.finding = if recorded.has_errors { search.find(budget)? } else { search.diagnosed(budget)? };
        }
        Ok(Self::of_columns(recorded, &rows::minimize(&now, options), |column| !KEPT.contains(&column)))
    }

    /// For a row of `bound`. The old witnesses stay only as long as what they show does.
    pub fn of_bounds(recorded: &Recorded, now: &Row, has_moved: bool) -> Self {
        Self::of_columns(recorded, now, |column| !KEPT.contains(&column) && (has_moved || !column.ends_with("witness")))
    }

    fn of_columns(recorded: &Recorded, row: &Row, is_new: impl Fn(&str) -> bool) -> Self {
        let mut cells = Vec::new();
        for (column, datum) in row.columns().iter().zip(row.data()).filter(|(column, _)| is_new(column.name)) {
            let mut text = String::new();
            write_cell(&mut text, datum);
            cells.push((column.name, text));
        }
        Self { place: recorded.place.clone(), cells }
    }

    /// Adds the new row to `updated`, and gives the length of the old one, with which `rest` starts.
    fn rewrite(&self, rest: &[u8], updated: &mut Vec<u8>) -> csv::Result<usize> {
        let RowPlace { header, delimiter, .. } = &self.place;
        let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(*delimiter).from_reader(rest);
        let mut old = csv::StringRecord::new();
        reader.read_record(&mut old)?;
        let cell = |position: usize| {
            let new = self.cells.iter().find(|(column, _)| header.get(position).is_some_and(|name| name == column));
            new.map_or(old.get(position).unwrap_or_default(), |(_, text)| text)
        };
        let mut writer = csv::WriterBuilder::new().delimiter(*delimiter).from_writer(updated);
        writer.write_record((0..header.len().max(old.len())).map(cell))?;
        writer.flush()?;
        Ok(reader.position().byte() as usize)
    }
}

/// The text of a file with `updates`, which are in the order of its rows.
pub fn updated(content: &str, updates: &[Update]) -> Vec<u8> {
    let line_starts: Vec<usize> = [0].into_iter().chain(content.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let (content, mut updated, mut copied) = (content.as_bytes(), Vec::new(), 0);
    for update in updates {
        let start = line_starts[update.place.line as usize - 1];
        updated.extend_from_slice(&content[copied..start]);
        copied = start + update.rewrite(&content[start..], &mut updated).expect("the row has been read once");
    }
    updated.extend_from_slice(&content[copied..]);
    updated
}
