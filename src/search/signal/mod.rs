//! Runs each recording of a signal beside its reference, in constant memory.
//!
//! `blocks` reads samples and makes rows, `pass` goes through the recordings, and a `follower` takes each to the judge.

mod blocks;
mod codes;
mod follower;
mod pass;
mod probe;
mod tallies;

use rug::Integer;

use self::follower::{Judged, Lapse, Measures};
use self::pass::Extent;
use self::tallies::{Counts, Tallies};
use super::budget::{Budget, Stop};
use super::finding::{Failure, Finding, Reach, Tally};
use super::ladder::Measured;
use super::query::Search;
use crate::base::error::{Error, Result};
use crate::judge::{Criterion, ErrorCurve};
use crate::task::Word;

/// Recordings that repeat for ever are run to this step, and then to so many times as far, until one fails.
const FIRST_HORIZON: u64 = 1 << 10;
const HORIZON_GROWTH: u64 = 4;

/// How much is wanted of a run.
pub enum Wanted<'t> {
    Threshold,
    Cause,
    /// The cause, and the errors of the whole run, if it has an end.
    Errors,
    /// As `Errors`, with the error over time.
    Curve(&'t mut ErrorCurve),
}

impl Wanted<'_> {
    pub fn has_errors(&self) -> bool {
        matches!(self, Self::Errors | Self::Curve(_))
    }
}

impl Search {
    pub(super) fn on_signal(&self, budget: &Budget<'_>, wanted: Wanted<'_>) -> Result<Finding> {
        let measures = Measures {
            verdict: true,
            errors: wanted.has_errors() && self.criterion.watches() && self.end().is_some(),
            curve: matches!(wanted, Wanted::Curve(_)),
        };
        let (mut judged, mut failed) = (Vec::new(), None);
        let mut finding = self.settle(|search| {
            judged = search.seek_failure(budget, measures)?;
            let (mut reach, mut recording) = search.conclude(&judged);
            if search.judges_by_final_peak() && matches!(reach.failure, Ok(Some(_))) {
                (reach.failure, recording) = search.first_beyond_peaks(budget, &judged)?;
            }
            failed = reach.failure.clone().ok().flatten().map(|failure| (failure, recording));
            Ok(search.on_recording(recording).finding(&reach))
        })?;
        let search = self.on_rung(finding.rung);
        if let Some((failure, recording)) = failed.filter(|_| !matches!(wanted, Wanted::Threshold)) {
            finding = search.on_recording(recording).diagnose(finding, &failure, budget)?;
        }
        // The threshold and its cause come first, since the whole run may use up the time.
        if measures.errors && !finding.is_stopped() {
            let extent = Extent {
                last: self.last_size(),
                ends_at_failure: false,
                measures: Measures { verdict: false, ..measures },
                peaks: None,
            };
            let steps = self.recordings().map(|recording| self.steps_of(recording, extent.last) as f64).sum();
            let errors = search.true_errors(steps, self.whole_errors(&mut judged).ok(), |search| {
                judged = search.pass(budget, extent)?;
                Ok(search.whole_errors(&mut judged))
            })?;
            finding.flips =
                errors.as_ref().ok().filter(|_| self.criterion == Criterion::Agree).map(|errors| errors.flips);
            finding.measure(errors);
        }
        if let Wanted::Curve(curve) = wanted {
            judged.iter().for_each(|judged| curve.merge(&judged.curve));
        }
        Ok(finding)
    }

    fn seek_failure(&self, budget: &Budget<'_>, measures: Measures) -> Result<Vec<Judged>> {
        let takes_turns = self.end().is_none() && self.recordings().len() > 1;
        let mut last = if takes_turns { FIRST_HORIZON.max(self.first_size()) } else { self.last_size() };
        let mut earlier = Vec::new();
        loop {
            let ends_at_failure = !self.judges_by_final_peak();
            let mut judged = self.pass(budget, Extent { last, ends_at_failure, measures, peaks: None })?;
            judged
                .iter_mut()
                .zip(earlier)
                .for_each(|(now, before): (_, Judged)| now.steps = now.steps.max(before.steps));
            if !takes_turns || judged.iter().any(|judged| judged.has_failed || judged.stop.is_some()) {
                return Ok(judged);
            }
            earlier = judged;
            last = last.saturating_mul(HORIZON_GROWTH);
        }
    }

    /// The first step that is too far off for the peaks that each recording has had, and its recording.
    fn first_beyond_peaks(
        &self,
        budget: &Budget<'_>,
        judged: &[Judged],
    ) -> Result<(Result<Option<Failure>, Stop>, usize)> {
        let measures = Measures { verdict: true, ..Measures::default() };
        let extent = Extent {
            last: self.last_size(),
            ends_at_failure: true,
            measures,
            peaks: Some((self.recordings().start, judged)),
        };
        let (reach, recording) = self.conclude(&self.pass(budget, extent)?);
        Ok((reach.failure, recording))
    }

    /// Of the recordings that have not been judged up to `size`, the one that is furthest from it.
    fn furthest_behind<'j>(&self, judged: &'j [Judged], size: u64) -> Option<&'j Judged> {
        let is_behind = |(recording, judged): &(usize, &Judged)| judged.steps < self.steps_of(*recording, size);
        self.recordings().zip(judged).filter(is_behind).map(|behind| behind.1).min_by_key(|judged| judged.steps)
    }

    /// Takes the errors of each recording, if all have been run to their ends.
    fn whole_errors(&self, judged: &mut [Judged]) -> Measured {
        let is_astray = judged.iter().any(|judged| judged.stop == Some(Stop::Reference));
        match self.furthest_behind(judged, self.last_size()) {
            Some(_) if is_astray => Err(Stop::Reference),
            Some(behind) => Err(behind.stop.unwrap_or(Stop::Timeout)),
            None => Ok(judged.iter_mut().map(|judged| std::mem::take(&mut judged.errors)).collect()),
        }
    }

    /// The recordings whose runs of up to `size` steps do not surely hold. One that ends before `--min` is not judged.
    fn lapses_at<'j>(&self, judged: &'j [Judged], size: u64) -> impl Iterator<Item = (usize, &'j Lapse)> {
        let first = self.first_size();
        let judged = self.recordings().zip(judged).filter(move |each| self.steps_of(each.0, first) == first);
        judged.filter_map(move |(recording, judged)| Some((recording, judged.lapse_at(size)?)))
    }

    /// The longest run of up to `size` steps that has no lapse which `counts`, or else the size before the first.
    fn longest_run(&self, judged: &[Judged], mut size: u64, counts: impl Fn(&Lapse) -> bool) -> u64 {
        let least = self.first_size() - 1;
        while size > least
            && let Some(start) =
                self.lapses_at(judged, size).filter(|each| counts(each.1)).map(|each| each.1.steps.start).min()
        {
            size = start.saturating_sub(1);
        }
        size.max(least)
    }

    /// The threshold is one more than the longest run that holds on every recording. With it, the first that fails there.
    fn conclude(&self, judged: &[Judged]) -> (Reach, usize) {
        let hopeless =
            self.recordings().zip(judged).filter_map(|(recording, judged)| self.failing_size(recording, judged)).min();
        let last = hopeless.unwrap_or(self.last_size());
        let behind = self.furthest_behind(judged, last);
        let longest = self.longest_run(judged, behind.map_or(last, |behind| behind.steps), |lapse| lapse.is_sure);
        let cleared = self.longest_run(judged, longest, |_| true);
        let reach = |failure| Reach { failure, cleared: cleared.into(), proof: None };
        let first = self.recordings().start;
        if let Some(behind) = behind {
            return (reach(Err(behind.stop.unwrap_or(Stop::Timeout))), first);
        }
        if cleared < longest {
            return (reach(Err(Stop::Reference)), first);
        }
        if longest == last {
            return (reach(Ok(None)), first);
        }
        let (recording, lapse) =
            self.lapses_at(judged, longest + 1).find(|each| each.1.is_sure).expect("that run fails");
        let (size, word, departed) = ((longest + 1).into(), Word(Vec::new()), lapse.departed.clone());
        let failure = Failure { size, word, is_member: true, pattern: None, is_invalid: departed.is_none(), departed };
        (reach(Ok(Some(failure))), recording)
    }

    /// Hands over the tally of every step, in which a recording counts as a word. Gives the reason if it stopped short.
    pub(super) fn each_step(&self, budget: &Budget<'_>, take: &mut dyn FnMut(Tally)) -> Result<Option<Stop>> {
        let first = self.first_size();
        let mut give = |step: u64, Counts { passing, failing, error }| {
            let mut tally = Tally::new(step);
            tally.add(&Integer::from(passing), true, error);
            tally.add(&Integer::from(failing), false, None);
            take(tally);
        };
        let (mut waiting, mut kept) = (Tallies::new(), Ok(()));
        let is_alone = self.recordings().len() == 1;
        let mut each = |step: u64, passes: bool, error: Option<f64>| match step.checked_sub(first) {
            Some(_) if is_alone => give(step, Counts::default().with(passes, error)),
            Some(place) if kept.is_ok() => kept = waiting.add(place, passes, error),
            _ => {}
        };
        let stop = self.pass_each(budget, &mut each)?;
        if stop.is_none() {
            let mut places = 0..waiting.len;
            kept = kept.and_then(|()| places.try_for_each(|at| waiting.get(at).map(|counts| give(first + at, counts))));
        }
        kept.map_err(|cause| Error::io("write a temporary file in", &std::env::temp_dir(), &cause))?;
        Ok(stop)
    }
}
