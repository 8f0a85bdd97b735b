//! Stops a word that reaches a state and a remaining input which a smaller size has already met.
//!
//! After `a^n b` a counter is where it was after `a^(n-1)`, with the same `b^(n-1)` to come. So each
//! size costs a few steps rather than n.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::exec::Number;
use crate::search::walk::Track;

/// After how many units of a block words are next compared, for a block that grows by `slope` a size.
///
/// Size n can meet n - 1 only `slope` units behind it, so checks come in close runs, ever further apart.
pub fn next_check(done: u64, slope: u64) -> u64 {
    let checks = done / slope;
    let run_start = if checks < 16 { 0 } else { 1 << (checks.ilog2() & !1) };
    let next = match checks - run_start {
        0..8 if run_start == 0 => checks + 1,
        0..2 => checks + 1,
        _ => run_start.saturating_mul(4).max(16),
    };
    next.saturating_mul(slope)
}

struct Sighting<N> {
    track: Track<N>,
    remaining: u64,
    size: u64,
}

/// Where the words of two consecutive batches of sizes have been within one block. Older ones are dropped.
pub struct Sightings<N> {
    recent: HashTable<Sighting<N>>,
    older: HashTable<Sighting<N>>,
}

impl<N> Default for Sightings<N> {
    fn default() -> Self {
        Self { recent: HashTable::new(), older: HashTable::new() }
    }
}

fn hash<N: Number>(track: &Track<N>, remaining: u64) -> u64 {
    FxBuildHasher.hash_one((remaining, track.fingerprint()))
}

impl<N: Number> Sightings<N> {
    pub fn next_batch(&mut self) {
        std::mem::swap(&mut self.recent, &mut self.older);
        self.recent.clear();
    }

    pub fn forget_from(&mut self, size: u64) {
        self.recent.retain(|seen| seen.size < size);
    }

    /// The smaller size that has been here, or else notes that `size` has.
    pub fn meet(&mut self, track: &Track<N>, remaining: u64, size: u64) -> Option<u64> {
        let code = hash(track, remaining);
        let is_same = |seen: &Sighting<N>| seen.remaining == remaining && seen.track.same_future(track);
        if let Some(seen) = self.recent.find(code, is_same).or_else(|| self.older.find(code, is_same)) {
            return Some(seen.size);
        }
        self.recent.insert_unique(code, Sighting { track: track.clone(), remaining, size }, |seen| {
            hash(&seen.track, seen.remaining)
        });
        None
    }
}
