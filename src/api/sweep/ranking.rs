//! Holds back the rows of single recordings, until those of one precision can be given with the worst first.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::finder::Found;
use crate::search::{Grid, Searches};

pub struct Ranking<'a> {
    grid: &'a Grid,
    /// Each with its index in the grid.
    waiting: Vec<(usize, Found)>,
    /// The index at which each row has been given, unless that is its own.
    pub moved: FxHashMap<usize, usize>,
}

impl<'a> Ranking<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        Self { grid, waiting: Vec::new(), moved: FxHashMap::default() }
    }

    /// Takes the next row, and gives those that are due. After an interrupt, some may never come.
    pub fn push(&mut self, index: usize, found: Found) -> Vec<Found> {
        let is_ranked_with = |other: usize| other < self.grid.count() && self.grid.are_ranked_together(index, other);
        let (is_first, is_last) =
            (!self.waiting.last().is_some_and(|last| is_ranked_with(last.0)), !is_ranked_with(index + 1));
        let mut due = if is_first { self.release() } else { Vec::new() };
        self.waiting.push((index, found));
        if is_last {
            due.extend(self.release());
        }
        due
    }

    /// Gives all that wait. The seeds of a recording stay together, and it is as bad as the worst of them.
    pub fn release(&mut self) -> Vec<Found> {
        let places = self.waiting.iter().map(|row| row.0).collect_vec();
        let by_recording = self.waiting.drain(..).chunk_by(|row| row.1.search.options.recording);
        let mut recordings = by_recording.into_iter().map(|(_, seeds)| seeds.collect_vec()).collect_vec();
        recordings.sort_by_cached_key(|seeds| seeds.iter().map(|row| row.1.search.merit(&row.1.finding)).min());
        let (indices, rows): (Vec<_>, Vec<_>) = recordings.into_iter().flatten().unzip();
        self.moved.extend(indices.into_iter().zip(places).filter(|(index, place)| index != place));
        rows
    }
}
