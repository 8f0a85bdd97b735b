//! A result file that gains each row as it is finished, and is put in order at the end.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::csv_writer::{header, line};
use super::destination::{Destination, Finished};
use super::row::{Column, Row};
use crate::base::error::Result;

/// Rows that come faster than this are cheaper to run again than to wait for the disk.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// The file is not touched until there is a new row for it.
pub struct Journal {
    destination: Destination,
    /// The header and the rows of earlier runs, each with its number, until the file has them.
    first_lines: Vec<(usize, Vec<u8>)>,
    /// Whether those have all that the file holds at the start.
    has_old_content: bool,
    /// Otherwise that content, which an error puts back.
    backup: Option<Finished>,
    lines: Option<Lines>,
}

impl Journal {
    pub fn new(
        columns: &[Column],
        destination: Destination,
        earlier: impl Iterator<Item = (usize, Row)>,
        has_old_content: bool,
    ) -> Self {
        let earlier = earlier.map(|(index, row)| (index + 1, line(&row)));
        let first_lines = [(0, header(columns))].into_iter().chain(earlier).collect();
        Self { destination, first_lines, has_old_content, backup: None, lines: None }
    }

    pub fn has_started(&self) -> bool {
        self.lines.is_some()
    }

    /// Replaces the file by one that has the first lines, in one step, unless that has been done.
    fn start(&mut self) -> Result<&mut Lines> {
        if self.lines.is_none() {
            let destination = self.destination.clone();
            let backup = if self.has_old_content { None } else { destination.backup()? };
            let draft = destination.draft()?;
            let file = draft.file.try_clone().map_err(|cause| destination.failed(&cause))?;
            let mut lines = Lines { destination, file, ends: Vec::new(), synced: Instant::now(), is_torn: false };
            for (number, line) in &self.first_lines {
                lines.write(*number, line)?;
            }
            draft.publish()?;
            (self.first_lines, self.backup, self.lines) = (Vec::new(), backup, Some(lines));
        }
        Ok(self.lines.as_mut().expect("it has started by now"))
    }

    /// A row replaces any earlier one of its number.
    pub fn append(&mut self, index: usize, row: &Row) -> Result<()> {
        self.start()?.write(index + 1, &line(row))
    }

    /// Puts the rows in order. `moved` has the final index of each that does not keep its own.
    pub fn finish(&mut self, moved: &FxHashMap<usize, usize>) -> Result<()> {
        let lines = self.start()?;
        for (number, _) in &mut lines.ends[1..] {
            *number = moved.get(&(*number - 1)).map_or(*number, |index| index + 1);
        }
        lines.sort()
    }

    /// After an error: if the rows so far have displaced other content, puts that back, and tells where they are now.
    pub fn abandon(self) -> Result<Option<PathBuf>> {
        let Some(backup) = self.backup else { return Ok(None) };
        let aside = self.destination.set_aside();
        backup.publish()?;
        aside.map(Some)
    }
}

/// The open file.
struct Lines {
    destination: Destination,
    file: File,
    /// The number of each row in the file, and where it ends. The first is the header.
    ends: Vec<(usize, u64)>,
    synced: Instant,
    /// After a write has failed, the file may end in part of a row, and nothing must follow that.
    is_torn: bool,
}

impl Lines {
    fn write(&mut self, number: usize, line: &[u8]) -> Result<()> {
        if std::mem::replace(&mut self.is_torn, true) {
            return Ok(());
        }
        let mut written = self.file.write_all(line);
        if self.synced.elapsed() >= SYNC_EVERY {
            (written, self.synced) = (written.and_then(|()| self.file.sync_data()), Instant::now());
        }
        written.map_err(|cause| self.destination.failed(&cause))?;
        self.ends.push((number, self.ends.last().map_or(0, |last| last.1) + line.len() as u64));
        self.is_torn = false;
        Ok(())
    }

    fn sort(&mut self) -> Result<()> {
        let (ends, failed) = (&self.ends, |cause| self.destination.failed(&cause));
        if ends.is_sorted_by(|a, b| a.0 < b.0) {
            return Ok(());
        }
        let mut order: Vec<usize> = (0..ends.len()).rev().collect();
        order.sort_by_key(|&at| ends[at].0);
        order.dedup_by_key(|at| ends[*at].0);
        let draft = self.destination.draft()?;
        let mut sorted = BufWriter::new(&draft.file);
        for at in order {
            let start = at.checked_sub(1).map_or(0, |before| ends[before].1);
            let mut line = vec![0; (ends[at].1 - start) as usize];
            self.file.seek(SeekFrom::Start(start)).and_then(|_| self.file.read_exact(&mut line)).map_err(failed)?;
            sorted.write_all(&line).map_err(failed)?;
        }
        sorted.flush().map_err(failed)?;
        drop(sorted);
        draft.publish()
    }
}
