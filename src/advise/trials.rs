//! Searches a row again at other precisions, each once, within a count of operations.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::headroom::Headroom;
use crate::base::error::Result;
use crate::base::text::{count, shorten};
use crate::exec::Engine;
use crate::number::{Format, Overflow, Precision};
use crate::search::effort::GLANCE;
use crate::search::{Budget, Finding, Limits, Outcome, Search, Stop};
use crate::tape::Tape;

/// The work of all trials, unless that allows fewer than `LEAST_TRIALS`. It takes some tens of seconds.
const WORK: u64 = 30_000_000_000;
const LEAST_TRIALS: u64 = 32;
/// The most work of one trial on words, where a size may be out of reach.
const WORD_WORK: u64 = 6 * GLANCE;
/// What it takes to make a trial ready, to make a value and a node ready, and to take a node through one step.
const SET_UP: u64 = 3_000_000;
const VALUE: u64 = 300;
const NODE: u64 = 3_000;
const NODE_STEP: u64 = 20;
/// How many times as long a run takes in formats that machine numbers cannot hold.
const SLOWNESS: u64 = 300;
/// Likewise under `sr`.
const STOCHASTIC_SLOWNESS: u64 = 10;
/// An overflow matters if it costs so many decibels.
const OVERFLOW_DECIBELS: f64 = 3.0;
/// Under `sr`, a remedy must hold on so many seeds, from the row's own up.
pub const SEEDS: u64 = 4;

/// The row at one precision, and how it fared.
#[derive(Clone)]
pub struct Candidate {
    pub search: Search,
    pub finding: Finding,
    /// It is looked into only if the row holds.
    pub headroom: Headroom,
}

impl Candidate {
    /// Tests the headroom that the row asks for, if it holds.
    pub fn new(search: Search, finding: Finding, budget: &Budget<'_>) -> Result<Self> {
        let headroom = match (&finding.outcome, search.options.headroom) {
            (Outcome::Holds(_), Some(bits)) => search.headroom(bits, budget)?,
            _ => Headroom::Enough,
        };
        Ok(Self { search, finding, headroom })
    }

    /// Whether it holds, and with the headroom that was asked for.
    pub fn holds(&self) -> bool {
        matches!(self.finding.outcome, Outcome::Holds(_)) && self.headroom == Headroom::Enough
    }

    /// Why it has no verdict, if it has none.
    pub fn stop(&self) -> Option<Stop> {
        match (&self.finding.outcome, &self.headroom) {
            (Outcome::Stopped { reason, .. }, _) | (_, Headroom::Unknown(reason)) => Some(*reason),
            _ => None,
        }
    }
}

/// What a search of many trials tells the line of progress.
#[derive(Clone, Copy)]
pub struct News<'a> {
    pub reached: &'a AtomicU64,
    pub aside: &'a Mutex<String>,
}

pub struct Trials<'a> {
    /// It has an end, which is what a trial must hold to.
    pub row: Search,
    pub limits: &'a Limits,
    pub news: News<'a>,
    /// By precision, and in the order in which they were asked for.
    known: Mutex<(FxHashMap<String, usize>, Vec<Candidate>)>,
    /// About what one takes, what they have taken, and what they may.
    work: u64,
    spent: AtomicU64,
    most_work: u64,
    best: Mutex<String>,
    /// While they are held, no trial lowers them again.
    _references: Vec<Arc<Tape>>,
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Search {
    /// About how many operations a run to the end takes. Long words are taken to have a proof.
    pub(super) fn work(&self) -> u64 {
        let graph = &self.model.0.graph;
        let steps = match self.the_task().signal() {
            Some(_) => self.recordings().map(|each| self.steps_of(each, self.last_size())).fold(0, u64::saturating_add),
            None => self.last_size().min(1000),
        };
        let (nodes, values) =
            (graph.nodes.len() as u64, graph.nodes.iter().map(|node| node.shape.len() as u64).sum::<u64>());
        steps
            .saturating_mul(graph.operations() as u64 + NODE_STEP * nodes)
            .saturating_add(SET_UP + VALUE * values + NODE * nodes)
    }
}

impl<'a> Trials<'a> {
    pub fn new(row: Search, limits: &'a Limits, news: News<'a>) -> Result<Self> {
        let work = row.work();
        Ok(Self {
            _references: row.reference_tapes()?,
            most_work: WORK.max(work.saturating_mul(LEAST_TRIALS)),
            row,
            limits,
            news,
            work,
            known: Mutex::default(),
            spent: AtomicU64::new(0),
            best: Mutex::default(),
        })
    }

    pub fn budget(&self) -> Budget<'a> {
        let budget = self.limits.start(self.news.reached);
        if self.row.the_task().signal().is_some() { budget } else { budget.with_work(WORD_WORK) }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.limits.deadline().check().is_err()
    }

    pub fn is_spent(&self) -> bool {
        self.spent.load(Relaxed) >= self.most_work || self.is_out_of_time()
    }

    /// Gives the trials that follow the whole budget again.
    pub fn renew(&self) {
        self.spent.store(0, Relaxed);
    }

    /// Whether there is work enough for some hundreds of trials.
    pub fn is_quick(&self) -> bool {
        self.work.saturating_mul(SLOWNESS) <= self.most_work
    }

    /// Whether a trial in a format of `width` bits is worth starting.
    pub fn can_afford(&self, width: u32) -> bool {
        width <= 64 || self.is_quick()
    }

    /// The row at `precision`, on an engine that can run it.
    pub fn at(&self, precision: &Precision) -> Search {
        let mut search = self.row.at(precision.clone());
        if search.engine.admit(precision).is_err() {
            search.engine = Engine::Auto;
        }
        search
    }

    /// The search that `sweep` would make.
    pub fn run(&self, precision: &Precision) -> Result<Candidate> {
        Ok(self.run_all(std::slice::from_ref(precision))?.swap_remove(0))
    }

    pub fn run_all(&self, precisions: &[Precision]) -> Result<Vec<Candidate>> {
        let is_new = |precision: &&Precision| !lock(&self.known).0.contains_key(&precision.to_string());
        let new = precisions.iter().filter(is_new).unique_by(|precision| precision.to_string()).collect_vec();
        let candidates: Vec<Candidate> =
            new.par_iter().with_max_len(1).map(|precision| self.try_out(precision)).collect::<Result<_>>()?;
        let (positions, known) = &mut *lock(&self.known);
        for candidate in candidates {
            positions.insert(candidate.search.precision.to_string(), known.len());
            known.push(candidate);
        }
        *lock(self.news.aside) = format!("{}{}; ", count(known.len(), "trial"), lock(&self.best));
        Ok(precisions.iter().map(|precision| known[positions[&precision.to_string()]].clone()).collect())
    }

    fn try_out(&self, precision: &Precision) -> Result<Candidate> {
        let search = self.at(precision);
        let (seeds, slowness) = if search.pinned().is_stochastic() { (SEEDS, STOCHASTIC_SLOWNESS) } else { (1, 1) };
        let mut finding = None;
        // The row's own seed comes last, so that its finding is kept if all hold.
        for offset in (0..seeds).rev() {
            let budget = self.budget();
            let found = finding.insert(search.clone().seed(search.seed.wrapping_add(offset)).outcome(&budget)?);
            let counted = if budget.counts_work() { budget.work() } else { 0 };
            self.spent
                .fetch_add(self.work.saturating_mul(slowness).saturating_add(counted).min(self.most_work), Relaxed);
            if !matches!(found.outcome, Outcome::Holds(_)) {
                break;
            }
        }
        Candidate::new(search, finding.expect("there is a seed"), &self.budget())
    }

    /// Names the best so far in the line of progress.
    pub fn tell(&self, best: &Candidate) {
        *lock(&self.best) = format!(", best {}", shorten(&best.search.precision.to_string(), 24));
    }

    /// All that have been run, in order.
    pub fn tried(&self) -> Vec<Candidate> {
        lock(&self.known).1.clone()
    }

    /// Whether a run that holds would be much better if nothing overflowed, so that a louder input would break it. Where
    /// errors are not measured, it is whether anything overflows that does not saturate: such a run is right by luck.
    pub fn overflow_matters(&self, Candidate { search, .. }: &Candidate) -> Result<bool> {
        let overflows = |search: &Search| Ok(search.overflow_on_data(&*search.own_tape()?, &self.budget())?.is_some());
        if !search.criterion.watches() {
            let saturates = |format: Format| matches!(format.overflow, Overflow::Saturate | Overflow::Symmetric);
            let spared = |format: Format| if saturates(format) { format.without_overflow() } else { format };
            return overflows(&search.at(search.pinned().with_each_format(spared)));
        }
        if !overflows(search)? {
            return Ok(false);
        }
        let endless = search.at(search.pinned().with_each_format(Format::without_overflow));
        let [own, endless] = [search, &endless].map(|search| search.find(&self.budget()).map(|finding| finding.snr_db));
        Ok(own?.zip(endless?).is_some_and(|(own, endless)| own + OVERFLOW_DECIBELS < endless))
    }
}
