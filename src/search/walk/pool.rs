//! Spreads words over lanes and threads.

use std::sync::Mutex;

use rayon::prelude::*;

use super::track::{Track, Unit, Verdict};
use super::walker::{WalkContext, Walker};
use crate::exec::{Arithmetic, Number, SIDE_BY_SIDE_FROM};
use crate::search::Stop;
use crate::search::effort::{ALONE, step_work};

/// With fewer operations than this, threads cost more than they save.
const THREADS_FROM: u64 = 400_000;

/// Walkers for as many threads as want one.
pub struct WalkerPool<'a, A: Arithmetic> {
    context: &'a WalkContext<'a, A>,
    idle: Mutex<Vec<Walker<'a, A>>>,
    step_work: u64,
}

impl<'a, A: Arithmetic + Send + Sync> WalkerPool<'a, A> {
    pub fn new(context: &'a WalkContext<'a, A>) -> Self {
        Self { context, idle: Mutex::default(), step_work: step_work(context.program.tape) }
    }

    /// Pays for `steps` steps in all, shared among `words` words.
    pub fn spend(&self, steps: u64, words: usize) -> Result<(), Stop> {
        let is_alone = words < SIDE_BY_SIDE_FROM && self.context.program.lanes() > 1 && A::Number::IS_DOUBLE;
        self.context.budget.spend(steps.saturating_mul(self.step_work).saturating_mul(if is_alone { ALONE } else { 1 }))
    }

    pub fn with<T>(&self, lanes: usize, work: impl FnOnce(&mut Walker<'a, A>) -> T) -> T {
        let idle = || self.idle.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let spare = idle().extract_if(.., |walker| walker.machine.lanes() == lanes).next();
        let mut walker = spare.unwrap_or_else(|| Walker::new(self.context, lanes));
        let result = work(&mut walker);
        idle().push(walker);
        result
    }

    fn lanes_for(&self, words: usize) -> usize {
        if words >= SIDE_BY_SIDE_FROM { self.context.program.lanes() } else { 1 }
    }

    /// As [`Walker::advance`], for any number of words.
    pub fn advance(&self, tracks: &mut [Track<A::Number>], counts: &[u64], unit: Unit<'_>) -> Result<(), Stop> {
        let readings = counts.iter().fold(0u64, |sum, count| sum.saturating_add(*count));
        self.spend(readings.saturating_mul(unit.symbols.len() as u64), tracks.len())?;
        let group = |(tracks, counts): (&mut [Track<A::Number>], &[u64])| {
            let lanes = self.lanes_for(tracks.len());
            self.with(lanes, |walker| {
                tracks
                    .chunks_mut(lanes)
                    .zip(counts.chunks(lanes))
                    .try_for_each(|(tracks, counts)| walker.advance(tracks, counts, unit))
            })
        };
        let lanes = self.lanes_for(tracks.len());
        let steps =
            counts.last().map_or(0, |longest| longest.saturating_mul((tracks.len() * unit.symbols.len()) as u64));
        let work = steps.saturating_mul(self.context.program.tape.cost() * if lanes == 1 { 20 } else { 1 });
        if work >= THREADS_FROM && rayon::current_num_threads() > 1 {
            tracks.par_chunks_mut(lanes).zip(counts.par_chunks(lanes)).try_for_each(group)
        } else {
            tracks.chunks_mut(lanes).zip(counts.chunks(lanes)).try_for_each(group)
        }
    }

    /// As [`Walker::finish`], for any number of words.
    pub fn finish(&self, tracks: &[Track<A::Number>], verdicts: &mut Vec<Verdict>) -> Result<(), Stop> {
        let lanes = self.lanes_for(tracks.len());
        self.with(lanes, |walker| tracks.chunks(lanes).try_for_each(|tracks| walker.finish(tracks, verdicts)))
    }
}
