//! A result file that gains each row as it is finished, and is put in order at the end.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::time::{Duration, Instant};

use super::csv_writer::{header, line};
use super::destination::Destination;
use super::row::{Column, Row};
use crate::base::error::Result;

/// Rows that come faster than this are cheaper to run again than to wait for the disk.
const SYNC_EVERY: Duration = Duration::from_secs(1);

pub struct Journal {
    destination: Destination,
    file: File,
    /// The number of each row in the file, and where it ends. The first is the header.
    ends: Vec<(usize, u64)>,
    synced: Instant,
    /// After a write has failed, the file may end in part of a row, and nothing must follow that.
    is_torn: bool,
}

impl Journal {
    /// Replaces the file by one that has the numbered rows of an earlier run, in one step.
    pub fn start(
        columns: &[Column],
        destination: Destination,
        earlier: impl Iterator<Item = (usize, Row)>,
    ) -> Result<Self> {
        let draft = destination.draft()?;
        let file = draft.file.try_clone().map_err(|cause| destination.failed(&cause))?;
        let mut journal = Self { destination, file, ends: Vec::new(), synced: Instant::now(), is_torn: false };
        journal.write(0, &header(columns))?;
        for (index, row) in earlier {
            journal.append(index, &row)?;
        }
        draft.publish().map(|()| journal)
    }

    /// A row replaces any earlier one of its number.
    pub fn append(&mut self, index: usize, row: &Row) -> Result<()> {
        self.write(index + 1, &line(row))
    }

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

    pub fn finish(&mut self) -> Result<()> {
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
