//! Runs the candidates of `minimize` on the workers, and keeps what is found of them.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;

use crate::advise::lasting::Looped;
use crate::advise::minimize::{Bench, Formats, Mixed, furthest};
use crate::advise::trials::{Candidate, Trials};
use crate::api::monitor::{Monitor, Progress};
use crate::api::workers::{Assignment, Workers};
use crate::base::error::{Error, Result};
use crate::base::text::{count, shorten};
use crate::search::Search;

pub struct Runner<'a> {
    workers: Workers,
    pub monitor: &'a mut dyn Monitor,
    /// Whether a candidate is run past its failure, for its errors.
    pub measures: bool,
    /// In the order in which they were tried.
    pub tried: Vec<Candidate>,
    /// The cheapest so far that holds, or else the one that got furthest.
    pub best: Option<Candidate>,
}

impl<'a> Runner<'a> {
    pub fn new(mut workers: Workers, monitor: &'a mut dyn Monitor) -> Self {
        workers.keeps_cancelled_rows = true;
        Self { workers, monitor, measures: false, tried: Vec::new(), best: None }
    }

    /// What `work` gives for each row. After a cancel, some rows are left out and others are cut short.
    fn map<T: Send>(
        &mut self,
        rows: &[Search],
        work: impl Fn(&Assignment<'_, T>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let stop = self.workers.stop_flag();
        let work = |row: Assignment<'_, T>| if stop.load(Relaxed) { Ok(()) } else { work(&row).map(row.send) };
        let mut results = Vec::new();
        self.workers.run(rows, self.monitor, work, |_, result, _| {
            results.push(result);
            Ok(())
        })?;
        Ok(results)
    }

    fn unless_cancelled<T>(&self, result: T) -> Result<T> {
        if self.workers.is_cancelled() { Err(Error::interrupted()) } else { Ok(result) }
    }

    /// A batch is tried only if one of its rows would be better than all that have held before.
    fn keep(&mut self, batch: &[Candidate]) {
        self.tried.extend_from_slice(batch);
        self.best = match (batch.iter().find(|candidate| candidate.holds()), self.best.take()) {
            (Some(held), _) => Some(held.clone()),
            (None, Some(best)) if best.holds() => Some(best),
            (None, best) => furthest(best.into_iter().chain(batch.iter().cloned())),
        };
        if let Some(Candidate { search, .. }) = &self.best {
            *self.workers.aside.lock().unwrap_or_else(PoisonError::into_inner) =
                format!("best {}; ", shorten(&search.precision.to_string(), 24));
        }
    }

    fn warn_of_stops(&mut self, batch: &[Candidate]) {
        let stopped = batch.iter().filter(|candidate| candidate.stop().is_some()).collect_vec();
        let Some(reason) = stopped.first().and_then(|first| first.stop()) else { return };
        let names = shorten(&stopped.iter().map(|candidate| &candidate.search.precision).join(", "), 60);
        let (formats, reason) = (count(stopped.len(), "format"), reason.reason());
        self.monitor.warning(&format!("{formats} got no verdict ({names}): {reason}"));
    }

    /// Starts the clock of a stage, or with `is_timed` false, gives each search a clock of its own.
    pub fn begin_stage(&mut self, is_timed: bool) {
        let limits = &mut self.workers.limits;
        limits.stage_deadline = limits.for_stage().stage_deadline.filter(|_| is_timed);
    }

    /// With all that was tried for it.
    pub fn mixed(&mut self, formats: &Formats, start: &Candidate) -> Result<(Option<Mixed>, Vec<Candidate>)> {
        let mut found = self.map(std::slice::from_ref(&start.search), |row| {
            let trials = Trials::new(row.search.clone(), row.limits, row.news())?;
            Ok((formats.mixed(start, &trials)?, trials.tried()))
        })?;
        let (mixed, tried) = found.pop().unwrap_or_default();
        self.keep(mixed.as_ref().map(|mixed| mixed.candidate.clone()).as_slice());
        self.unless_cancelled((mixed, tried))
    }

    /// If a row that holds fails on its signal looped: that search, and the failure in words.
    pub fn failure_when_looped(&mut self, chosen: &Candidate) -> Result<Option<(Search, String)>> {
        let rows = std::slice::from_ref(&chosen.search);
        let looped = self.map(rows, |row| row.search.looped_after(&chosen.finding, &row.budget()))?.pop().flatten();
        let failure = looped.and_then(|Looped { search, finding }| {
            let (name, step) = (shorten(&search.precision.to_string(), 60), finding.first_failure()?);
            Some((
                search,
                format!("`{name}` holds to the end of the signal, but fails at step {step} if that is looped"),
            ))
        });
        self.unless_cancelled(failure)
    }

    /// `row` has one format throughout.
    pub fn bar_to_floats(&mut self, row: &Search) -> Result<Option<String>> {
        let mut bars = self.map(std::slice::from_ref(row), |row| row.search.bar_to_floats(&row.budget()))?;
        self.unless_cancelled(bars.pop().flatten())
    }

    /// Searches the chosen rows in full. Each comes with any reasons to distrust it.
    pub fn complete(&mut self, chosen: &[Candidate]) -> Result<Vec<(Candidate, Vec<String>)>> {
        let rows = chosen.iter().map(|candidate| candidate.search.clone()).collect_vec();
        self.workers.progress = Progress::new(Some(rows.len() as u64), "rows");
        let completed = self.map(&rows, |row| {
            let finding = row.search.find(&row.budget())?;
            let mut candidate = chosen[row.index].clone();
            // A second search that runs out of time must not undo the verdict of the first.
            if !finding.is_stopped() {
                candidate.finding = finding;
            }
            let caveats = if candidate.holds() { row.search.caveats(&row.budget())? } else { Vec::new() };
            Ok((candidate, caveats))
        })?;
        self.unless_cancelled(completed)
    }
}

impl Bench for Runner<'_> {
    fn is_out_of_time(&self) -> bool {
        self.workers.limits.deadline().check().is_err()
    }

    fn try_all(&mut self, rows: Vec<Search>) -> Result<Vec<Candidate>> {
        let measures = self.measures;
        let mut batch = self.map(&rows, |row| {
            let search = row.search.clone();
            let finding = match row.budget().check() {
                Err(stop) => search.unstarted(stop),
                Ok(()) if measures => search.find(&row.budget())?,
                Ok(()) => search.outcome(&row.budget())?,
            };
            Candidate::new(search, finding, &row.budget())
        })?;
        if self.workers.is_cancelled() {
            batch.retain(|candidate| candidate.stop().is_none());
            self.keep(&batch);
            return Err(Error::interrupted());
        }
        self.keep(&batch);
        self.warn_of_stops(&batch);
        Ok(batch)
    }
}
