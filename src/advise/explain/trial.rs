//! Searches a row again at other precisions, each once.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::exec::Engine;
use crate::number::Precision;
use crate::search::effort::GLANCE;
use crate::search::{Finding, Limits, Outcome, Search, Size};

/// A trial has this share of `--timeout`, but no less than `LEAST_TIME` unless the row has less.
const TIME_SHARE: u32 = 30;
const LEAST_TIME: Duration = Duration::from_secs(2);
/// On a signal it has a second for each so many operations, if that is more. A step counts as `STEP` more.
const OPERATIONS_A_SECOND: f64 = 1e8;
const STEP: u64 = 100;

/// The row at another precision.
#[derive(Clone)]
pub struct Trial {
    pub widened: Vec<String>,
    /// The name of the format that those parts were given.
    pub format: String,
    pub precision: Precision,
    pub finding: Finding,
}

/// How far a trial is searched.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Extent {
    To(Size),
    /// To that size, or without end, but only as far as a little work gets.
    Glance(Option<Size>),
}

pub struct Trials<'a> {
    pub row: &'a Search,
    limits: Limits,
    reached: &'a AtomicU64,
    /// By precision and extent.
    known: Mutex<FxHashMap<(String, Extent), Finding>>,
}

impl<'a> Trials<'a> {
    pub fn new(row: &'a Search, goal: &Size, limits: &Limits, reached: &'a AtomicU64) -> Result<Self> {
        let steps = if row.the_task().signal().is_some() { goal.saturated() } else { 0 };
        let seconds = steps as f64 * (row.tape()?.cost() + STEP) as f64 / OPERATIONS_A_SECOND;
        let least = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).max(LEAST_TIME);
        let timeout = limits.timeout.map(|timeout| (timeout / TIME_SHARE).max(timeout.min(least)));
        Ok(Self { row, limits: Limits { timeout, ..limits.clone() }, reached, known: Mutex::default() })
    }

    /// The row at `precision`, on an engine that can run it.
    pub fn at(&self, precision: &Precision) -> Search {
        let mut search = self.row.at(precision.clone());
        if search.engine.admit(precision).is_err() {
            search.engine = Engine::Auto;
        }
        search
    }

    /// The search that `sweep` would make, given the precision.
    pub fn search(&self, precision: &Precision, extent: Extent) -> Result<Finding> {
        let (search, key) = (self.at(precision), (precision.to_string(), extent.clone()));
        if let Some(finding) = self.known.lock().ok().and_then(|known| known.get(&key).cloned()) {
            return Ok(finding);
        }
        let finding = self.run(search, extent)?;
        _ = self.known.lock().map(|mut known| known.insert(key, finding.clone()));
        Ok(finding)
    }

    pub fn run(&self, search: Search, extent: Extent) -> Result<Finding> {
        let mut budget = self.limits.start(self.reached);
        let max = match extent {
            Extent::To(size) => Some(size),
            Extent::Glance(size) => {
                budget = budget.with_work(GLANCE);
                size
            }
        };
        search.bounded(max).outcome(&budget)
    }

    /// The trial with all that a search past the size it holds to adds: to the row's end, or else a short one.
    pub fn look_on(&self, trial: Trial) -> Result<Trial> {
        let Outcome::Holds(Some(holds_to)) = &trial.finding.outcome else { return Ok(trial) };
        let extent = self.row.end().map_or(Extent::Glance(None), Extent::To);
        let finding = self.search(&trial.precision, extent)?;
        Ok(if finding.reaches(holds_to.clone()) { Trial { finding, ..trial } } else { trial })
    }
}
