//! One pass over the recordings of a signal, across lanes and threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itertools::Itertools;
use rayon::prelude::*;

use super::blocks::{Blocks, Source};
use super::follower::{EachStep, Follower, Judged, Measures};
use crate::base::error::Result;
use crate::exec::{self, Abort, Isa, LANES};
use crate::graph;
use crate::judge::{Comparison, Rise, Tolerance};
use crate::search::effort::ALONE;
use crate::search::{Budget, Search, Stop};

/// Recordings share lanes if the values of a step have at most so many elements on average. Longer ones fill the lanes
/// by themselves.
const SHORT_VALUES: usize = 32;

#[derive(Clone, Copy)]
pub struct Extent<'h> {
    pub last: u64,
    /// Whether the pass ends once no recording can fail sooner than one has.
    pub ends_at_failure: bool,
    pub measures: Measures,
    /// What an earlier pass has found of each recording from the one given on, if this one is to judge by its peaks.
    pub peaks: Option<(usize, &'h [Judged])>,
}

/// A row's run and what it is judged by, ready for any number of passes.
pub struct Runs<'a> {
    search: &'a Search,
    budget: &'a Budget<'a>,
    /// The run, and then its reference and the shadow of that, if it has them.
    pub sources: Vec<&'a Source<'a>>,
    pub comparison: Comparison,
}

impl Search {
    /// For a search of recordings that [share their params](Self::by_params).
    pub(super) fn with_runs<T>(&self, budget: &Budget<'_>, work: impl FnOnce(&Runs<'_>) -> Result<T>) -> Result<T> {
        self.with_source(&*self.own_tape()?, None, budget, |own| {
            self.with_references(own, budget, |references| {
                let [reference, shadow] = [0, 1].map(|at| references.get(at).map(|source| &source.watched));
                let comparison = self.comparison(&own.watched, reference.unwrap_or(&own.watched), shadow);
                work(&Runs { search: self, budget, sources: [&[own], references].concat(), comparison })
            })
        })
    }

    /// What is known of each recording that is searched.
    pub(super) fn pass(&self, budget: &Budget<'_>, extent: Extent<'_>) -> Result<Vec<Judged>> {
        let last = AtomicU64::new(extent.last);
        gather(&self.by_params(), budget, |search| {
            search.with_runs(budget, |runs| {
                gather(&search.groups(), budget, |group| runs.group(group.clone(), extent, &last, None))
            })
        })
    }

    /// Tells `each` of every step of every recording. Gives the reason if it stopped short.
    pub(super) fn pass_each(&self, budget: &Budget<'_>, each: EachStep<'_>) -> Result<Option<Stop>> {
        let measures = Measures { verdict: true, ..Measures::default() };
        let extent = Extent { last: self.last_size(), ends_at_failure: false, measures, peaks: None };
        for search in self.by_params() {
            let stop = search.with_runs(budget, |runs| {
                for group in search.groups() {
                    let judged = runs.group(group, extent, &AtomicU64::new(extent.last), Some(&mut *each))?;
                    if let Some(stop) = judged.iter().find_map(|judged| judged.stop) {
                        return Ok(Some(stop));
                    }
                }
                Ok(None)
            })?;
            if stop.is_some() {
                return Ok(stop);
            }
        }
        Ok(None)
    }

    /// The recordings, in the groups that run together.
    pub(super) fn groups(&self) -> Vec<Range<usize>> {
        let (nodes, recordings) = (&self.model.0.graph.nodes, self.recordings());
        let are_short = nodes.iter().map(|node| node.shape.len()).sum::<usize>() <= SHORT_VALUES * nodes.len();
        // Such a product has no kernel across lanes.
        let multiplies_values = nodes.iter().any(|node| matches!(node.source, graph::Source::Product(_)));
        let mut groups = Vec::new();
        let mut first = recordings.start;
        while first < recordings.end {
            // The lanes all go on to the end of the longest.
            let lengths =
                (first..recordings.end).take(LANES).map(|recording| u128::from(self.steps_of(recording, u64::MAX)));
            let sums = lengths.scan((0, 0), |sums, steps| {
                *sums = (sums.0 + steps, steps.max(sums.1));
                Some(*sums)
            });
            let is_busy = sums.map(|(all, longest)| all >= exec::SIDE_BY_SIDE_FROM as u128 * longest.max(1));
            let last = is_busy.positions(|is_busy| is_busy).last().filter(|_| are_short && !multiplies_values);
            let count = last.map_or(1, |last| last + 1);
            groups.push(first..first + count);
            first += count;
        }
        groups
    }

    /// The size from which every run of a recording fails. A failure before `--min` shows there.
    pub(super) fn failing_size(&self, recording: usize, judged: &Judged) -> Option<u64> {
        let size = judged.lapses.last().filter(|_| judged.has_failed)?.steps.start.max(self.first_size());
        (self.steps_of(recording, size) == size).then_some(size)
    }
}

/// Joins what `run` gives for each part, across threads.
fn gather<T: Sync>(
    parts: &[T],
    budget: &Budget<'_>,
    run: impl Fn(&T) -> Result<Vec<Judged>> + Sync,
) -> Result<Vec<Judged>> {
    // Counted work must be spent in the same order on every machine.
    let judged: Result<Vec<_>> = match budget.counts_work() || parts.len() == 1 {
        true => parts.iter().map(run).collect(),
        false => parts.par_iter().with_max_len(1).map(&run).collect(),
    };
    Ok(judged?.into_iter().flatten().collect())
}

impl Runs<'_> {
    /// Of the run, the reference and the shadow. One that is missing is stood for by the one before.
    fn three<T>(&self, of: impl Fn(usize) -> T) -> [T; 3] {
        [0, 1, 2].map(|run| of(run.min(self.sources.len() - 1)))
    }

    /// `last` is the step that all groups go to, which a failure may lower.
    fn group(
        &self,
        recordings: Range<usize>,
        extent: Extent<'_>,
        last: &AtomicU64,
        each: Option<EachStep<'_>>,
    ) -> Result<Vec<Judged>> {
        let widths = self.three(|run| self.sources[run].width);
        let follower = |recording: usize| {
            let history = extent.peaks.map(|(first, earlier)| earlier[recording - first].history.peaks());
            let history = history.unwrap_or_else(|| self.comparison.history());
            let mut follower = Follower::new(&self.comparison, history, widths, extent.measures);
            let is_relative = !self.search.options.tolerance.as_ref().is_some_and(Tolerance::is_distance);
            follower.judged.errors.rise = Rise::new(self.search.steps_of(recording, extent.last), is_relative);
            follower
        };
        let mut followers = recordings.clone().map(follower).collect_vec();
        let stop =
            self.read(recordings, &mut followers, extent, last, each).or_else(|abort| Stop::of(abort).map(Some))?;
        Ok(followers.into_iter().map(|each| Judged { stop: each.judged.stop.or(stop), ..each.judged }).collect())
    }

    fn read(
        &self,
        recordings: Range<usize>,
        followers: &mut [Follower<'_>],
        extent: Extent<'_>,
        last: &AtomicU64,
        mut each: Option<EachStep<'_>>,
    ) -> Result<Option<Stop>, Abort> {
        let search = self.search;
        // A recording may be too short for its machine to look at the clock.
        if recordings.start > 0 {
            self.budget.deadline.check()?;
        }
        // What other searches have left depends on their threads, so counted work must do without. Errors need the whole run.
        let may_give_up = search.judges_whole_run() && extent.ends_at_failure && !extent.measures.errors;
        let question = (may_give_up && !self.budget.counts_work())
            .then(|| format!("{} {} {}", search.params, search.options, search.reference_name()));
        let whole_run = |recording| search.whole_runs.get(question.as_ref()?, recording);
        let whole_runs = recordings.clone().map(whole_run).collect_vec();

        let step_work = self.sources.iter().fold(0, |work, source| source.step_work.saturating_add(work));
        let mut blocks = Blocks::new(search, &self.sources, recordings.clone(), extent.last)?;
        for (lane, follower) in followers.iter_mut().enumerate() {
            follower.start(self.three(|run| &blocks.outputs[run][lane]));
        }
        while followers.iter().any(|follower| follower.judged.stop.is_none()) {
            let steps = blocks.read(last.load(Relaxed))?;
            if steps == 0 {
                break;
            }
            for (lane, (recording, follower)) in recordings.clone().zip(&mut *followers).enumerate() {
                let each = each.as_mut().map(|each| &mut **each as EachStep<'_>);
                Isa::best().run(
                    #[inline(always)]
                    || follower.read(self.three(|run| &blocks.outputs[run][lane]), each),
                );
                if may_give_up {
                    follower.give_up_if_hopeless(search.steps_of(recording, extent.last), whole_runs[lane].as_ref());
                }
                if let Some(size) = search.failing_size(recording, &follower.judged).filter(|_| extent.ends_at_failure)
                {
                    last.fetch_min(size, Relaxed);
                }
            }
            self.budget.report(followers.iter().map(|follower| follower.judged.steps).max().unwrap_or(0));
            let work = step_work.saturating_mul(steps).saturating_mul(ALONE.max(followers.len() as u64));
            if let Err(stop) = self.budget.spend(work) {
                return Ok(Some(stop));
            }
        }
        for (recording, Follower { judged, .. }) in recordings.zip(&*followers) {
            let is_whole = !judged.has_failed && judged.steps == search.steps_of(recording, extent.last);
            if let Some(question) = question.as_ref().filter(|_| is_whole) {
                search.whole_runs.insert(question, recording, judged.history.clone());
            }
        }
        Ok(None)
    }
}
