//! Gets the result of one row, from an earlier run or by a search, and puts it on disk.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};

use crate::api::params::overflow_warning;
use crate::api::workers::Assignment;
use crate::base::error::Result;
use crate::judge::ErrorCurve;
use crate::report::{Destination, Journal, Matched, Row, rows};
use crate::search::{Finding, Grid, Options, Search, Searches, Size};

/// What a running row sends back.
pub enum News {
    Warning(String),
    Found(Box<Found>),
}

pub struct Found {
    pub search: Search,
    pub finding: Finding,
    /// Empty unless it is to be plotted.
    pub curve: ErrorCurve,
    /// How far it holds, if it does not meet `--require`.
    pub falls_short_at: Option<Size>,
    /// As they are written.
    options: Options,
}

impl Found {
    pub fn row(&self) -> Row {
        rows::sweep(&self.search, &self.options, &self.finding)
    }
}

/// What the threads that run rows share.
pub struct Finder {
    pub saved: Matched,
    stop: Arc<AtomicBool>,
    /// Whether it is the error of a row that has set `stop`.
    has_failed: AtomicBool,
    journal: Option<Mutex<Journal>>,
    is_plotted: bool,
    required: Option<Size>,
}

impl Finder {
    pub fn new(saved: Matched, stop: Arc<AtomicBool>, is_plotted: bool, required: Option<Size>) -> Self {
        Self { saved, stop, has_failed: AtomicBool::new(false), journal: None, is_plotted, required }
    }

    /// Has each row written to `file` as it is found. A stale row stays there, under its own digest, until then.
    pub fn write_to(&mut self, file: Destination, is_resumed: bool, grid: &Grid) {
        let Matched { rows, stale, changed, .. } = &self.saved;
        let earlier = rows.iter().chain(stale).map(|(&index, saved)| {
            let search = grid.get(index);
            let (search, options) = self.as_saved(index, &search);
            (index, rows::sweep_with_digest(search, options, &saved.finding, &saved.digest))
        });
        let journal = Journal::new(rows::SWEEP, file, earlier, is_resumed && stale.len() == changed.len());
        self.journal = Some(Mutex::new(journal));
    }

    pub fn into_journal(self) -> Option<Journal> {
        self.journal.map(|journal| journal.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// What to run for a row of the grid, and the options to write.
    fn as_saved<'a>(&'a self, index: usize, search: &'a Search) -> (&'a Search, &'a Options) {
        self.saved.older.get(&index).map_or((search, &search.options), |older| (&older.search, &older.options))
    }

    pub fn wants_curve(&self, search: &Search) -> bool {
        self.is_plotted && search.criterion.watches() && search.the_task().signal().is_some()
    }

    pub fn run(&self, row: &Assignment<'_, News>) -> Result<()> {
        // An error is reported in its turn, so the rows before it must not take long over theirs.
        self.get(row).inspect_err(|_| {
            self.has_failed.store(true, SeqCst);
            self.stop.store(true, SeqCst);
        })
    }

    fn get(&self, row: &Assignment<'_, News>) -> Result<()> {
        let is_stopping = self.stop.load(SeqCst);
        let saved = self.saved.rows.get(&row.index).map(|saved| &saved.finding);
        let (search, options) = self.as_saved(row.index, &row.search);
        let mut curve = ErrorCurve::default();
        // A row that records no `watch=` was not judged against the true values.
        let trusted = saved.filter(|_| !search.criterion.watches() || !options.watch.is_empty());
        let finding = match saved {
            Some(saved) if is_stopping || trusted.is_some_and(|saved| search.is_complete(saved)) => saved.clone(),
            None if is_stopping => return Ok(()),
            _ => {
                let finding = self.find(row, search, trusted, &mut curve)?;
                self.write(row.index, &rows::sweep(search, options, &finding))?;
                finding
            }
        };
        // A file keeps no curve.
        if saved.is_some() && self.wants_curve(search) && !self.stop.load(SeqCst) {
            search.find_with_curve(&row.budget(), &mut curve)?;
        }
        let falls_short_at = self.shortfall(row, search, &finding)?;
        let found = Found { search: search.clone(), finding, curve, falls_short_at, options: options.clone() };
        (row.send)(News::Found(Box::new(found)));
        Ok(())
    }

    fn shortfall(&self, row: &Assignment<'_, News>, search: &Search, finding: &Finding) -> Result<Option<Size>> {
        let Some(required) = &self.required else { return Ok(None) };
        let mut holds_to = finding.holds_to();
        // Such a run may hold though a shorter one fails.
        if search.judges_whole_run()
            && holds_to.as_ref() > Some(required)
            && required.saturated() >= search.first_size()
        {
            holds_to = search.bounded(Some(required.clone())).outcome(&row.budget())?.holds_to();
        }
        Ok(holds_to.filter(|holds_to| holds_to < required))
    }

    fn find(
        &self,
        row: &Assignment<'_, News>,
        search: &Search,
        saved: Option<&Finding>,
        curve: &mut ErrorCurve,
    ) -> Result<Finding> {
        let budget = row.budget();
        let tape = search.tape()?;
        if let Some(warning) = overflow_warning(&tape, &search.model, &search.precision) {
            (row.send)(News::Warning(warning));
        }
        let finding = match saved {
            Some(saved) => search.resume(saved, &budget)?,
            None if self.wants_curve(search) => search.find_with_curve(&budget, curve)?,
            None => search.find(&budget)?,
        };
        let had_verdict = saved.is_some_and(|saved| !saved.is_stopped());
        Ok(if self.stop.load(SeqCst) && !had_verdict { finding.interrupted() } else { finding })
    }

    fn write(&self, index: usize, row: &Row) -> Result<()> {
        let Some(journal) = &self.journal else { return Ok(()) };
        let mut journal = journal.lock().unwrap_or_else(PoisonError::into_inner);
        // A row that was cut short is no reason to give up what the file has.
        if row.finding().is_some_and(Finding::is_stopped) {
            let is_first_after_error = self.has_failed.load(SeqCst) && !journal.has_started();
            if is_first_after_error || (self.stop.load(SeqCst) && self.saved.stale.contains_key(&index)) {
                return Ok(());
            }
        }
        journal.append(index, row)
    }
}
