//! Gets the result of one row, from an earlier run or by a search, and puts it on disk.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::base::error::Result;
use crate::cli::model::overflow_warning;
use crate::cli::rows::Channel;
use crate::report::{Journal, SavedRow, rows};
use crate::search::{Finding, Limits, Search};

/// What a running row sends back.
pub enum News {
    Warning(String),
    Row(Box<Row>),
}

pub struct Row {
    pub search: Search,
    pub finding: Finding,
    /// What rests on a row without a digest gets none either.
    has_digest: bool,
}

impl Row {
    pub fn saved(search: Search, saved: &SavedRow) -> Self {
        Self { search, finding: saved.finding.clone(), has_digest: saved.has_digest() }
    }

    pub fn cells(&self) -> Vec<String> {
        if self.has_digest {
            rows::sweep(&self.search, &self.finding)
        } else {
            rows::sweep_with_digest(&self.search, &self.finding, String::new())
        }
    }
}

/// What the threads that run rows share.
pub struct Runner {
    /// By their place in the grid.
    pub saved: BTreeMap<usize, SavedRow>,
    pub limits: Limits,
    pub interrupt: Arc<AtomicBool>,
    pub journal: Option<Arc<Mutex<Journal>>>,
}

impl Runner {
    pub fn run(&self, index: usize, search: &Search, channel: &Channel<'_, News>) -> Result<()> {
        let is_interrupted = self.interrupt.load(Relaxed);
        let row = match self.saved.get(&index) {
            Some(saved) if is_interrupted || search.is_complete(&saved.finding) => Row::saved(search.clone(), saved),
            None if is_interrupted => return Ok(()),
            // An error is reported in its turn, so the rows before it must not take long over theirs.
            saved => self.find(index, search, saved, channel).inspect_err(|_| self.interrupt.store(true, Relaxed))?,
        };
        (channel.send)(News::Row(Box::new(row)));
        Ok(())
    }

    fn find(
        &self,
        index: usize,
        search: &Search,
        saved: Option<&SavedRow>,
        channel: &Channel<'_, News>,
    ) -> Result<Row> {
        let budget = Limits { cancel: Some(self.interrupt.clone()), ..self.limits.clone() }.start(channel.reached);
        let tape = search.tape()?;
        overflow_warning(&tape, &search.model, &search.precision).map(News::Warning).map(channel.send);
        let mut finding = match saved {
            Some(saved) => search.resume(&saved.finding, &tape, &budget)?,
            None => search.find(&tape, &budget)?,
        };
        let had_verdict = saved.is_some_and(|saved| !saved.finding.is_stopped());
        if self.interrupt.load(Relaxed) && !had_verdict {
            finding = finding.interrupted();
        }
        let row = Row { search: search.clone(), finding, has_digest: saved.is_none_or(SavedRow::has_digest) };
        if let Some(journal) = &self.journal {
            journal.lock().unwrap_or_else(PoisonError::into_inner).append(index, &row.cells())?;
        }
        Ok(row)
    }
}
