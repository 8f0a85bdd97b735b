//! Hands the rows of one recording to the judge, and keeps what comes of them.

use std::ops::Range;

use crate::exec::Output;
use crate::judge::{Comparison, Departed, ErrorCurve, Errors, History, Ruling, Step};
use crate::search::Stop;

/// What is wanted of a run.
#[derive(Clone, Copy, Default)]
pub struct Measures {
    pub verdict: bool,
    pub errors: bool,
    pub curve: bool,
}

/// Hears of a step: its number, whether the run up to it passes, and its largest error.
pub type EachStep<'a> = &'a mut dyn FnMut(u64, bool, Option<f64>);

/// The lengths of run, one after another, that do not surely hold.
pub struct Lapse {
    /// It has no end until a longer run has held. The start state is step 0.
    pub steps: Range<u64>,
    /// If not, the reference is too rough to tell.
    pub is_sure: bool,
    /// At its first step. A result without a value departs from nothing.
    pub departed: Option<Departed>,
}

/// All that is known of one recording.
#[derive(Default)]
pub struct Judged {
    /// How many steps have been judged.
    pub steps: u64,
    pub lapses: Vec<Lapse>,
    /// Whether the last lapse goes on for ever.
    pub has_failed: bool,
    pub stop: Option<Stop>,
    pub history: History,
    pub errors: Errors,
    pub curve: ErrorCurve,
}

impl Judged {
    pub fn lapse_at(&self, step: u64) -> Option<&Lapse> {
        let lapse = self.lapses.get(self.lapses.partition_point(|lapse| lapse.steps.end <= step))?;
        lapse.steps.contains(&step).then_some(lapse)
    }

    /// Notes how the run of `step` steps has fared: it holds, it surely fails, or it may.
    #[inline]
    fn note(&mut self, step: u64, fails_surely: Option<bool>, departed: impl FnOnce() -> Option<Departed>) {
        let open = self.lapses.last_mut().filter(|lapse| lapse.steps.end == u64::MAX);
        if open.as_ref().map(|lapse| lapse.is_sure) == fails_surely {
            return;
        }
        if let Some(lapse) = open {
            lapse.steps.end = step;
        }
        if let Some(is_sure) = fails_surely {
            self.lapses.push(Lapse { steps: step..u64::MAX, is_sure, departed: departed() });
        }
    }
}

pub struct Follower<'a> {
    comparison: &'a Comparison,
    /// Of a row of the run, of the reference and of its shadow.
    widths: [usize; 3],
    measures: Measures,
    pub judged: Judged,
}

impl<'a> Follower<'a> {
    pub fn new(comparison: &'a Comparison, history: History, widths: [usize; 3], measures: Measures) -> Self {
        Self { comparison, widths, measures, judged: Judged { history, ..Judged::default() } }
    }

    /// Judges the rows of the start state.
    pub fn start(&mut self, outputs: [&Output; 3]) {
        self.judge(outputs, 0, 0);
    }

    /// Takes the next block.
    #[inline(always)]
    pub fn read(&mut self, outputs: [&Output; 3], mut each: Option<EachStep<'_>>) {
        let are_plain = self.comparison.measures_plainly()
            && self.widths == [self.widths[0]; 3]
            && outputs.iter().all(|output| output.rows.are_doubles());
        let count = outputs[0].rows.len() / self.widths[0];
        let mut measured = if self.measures.errors { 0 } else { count };
        while are_plain && measured < count {
            let (errors, first) = (&mut self.judged.errors, self.judged.steps);
            let end = (errors.rise.next_mark() - first).min(count as u64) as usize;
            if !errors
                .add_all(outputs.map(|output| &output.rows.doubles()[measured * self.widths[0]..end * self.widths[0]]))
            {
                break;
            }
            errors.reach(first + end as u64);
            measured = end;
        }
        for row in 0..count {
            let step = self.judged.steps + 1;
            self.judge(outputs, row, step);
            if self.judged.stop.is_some() {
                return;
            }
            let rows = self.rows(outputs, row);
            if let Some(each) = &mut each {
                let lapse = self.judged.lapse_at(step);
                if lapse.is_some_and(|lapse| !lapse.is_sure) {
                    return self.judged.stop = Some(Stop::Reference);
                }
                each(step, lapse.is_none(), self.comparison.largest_error(rows.each_ref(), step));
                // What has been told is not needed again.
                self.judged.lapses.retain(|lapse| lapse.steps.end > step);
            }
            if row >= measured {
                self.comparison.measure(rows.each_ref(), &mut self.judged.errors);
                self.judged.errors.reach(step);
            }
            if self.measures.curve {
                let [errors, references] = self.judged.curve.at(step);
                self.comparison.errors(rows.each_ref(), step, |reference, error| {
                    errors.add(error);
                    references.add(if reference.is_finite() { reference.abs() } else { 0.0 });
                });
            }
            self.judged.steps = step;
        }
        if !self.measures.verdict && self.judged.errors.is_astray() {
            self.judged.stop = Some(Stop::Reference);
        }
    }

    /// Takes a lapse for a failure once no longer run can hold. The recording has `steps` steps.
    pub fn give_up_if_hopeless(&mut self, steps: u64, whole: Option<&History>) {
        let judged = &mut self.judged;
        let is_lapsing = judged.lapse_at(judged.steps).is_some_and(|lapse| lapse.is_sure);
        judged.has_failed |= is_lapsing && self.comparison.is_hopeless(&judged.history, steps, whole);
    }

    #[inline(always)]
    fn rows<'o>(&self, outputs: [&'o Output; 3], row: usize) -> [Step<'o>; 3] {
        [0, 1, 2].map(|run| Step(&outputs[run].rows, row * self.widths[run]))
    }

    #[inline(always)]
    fn judge(&mut self, outputs: [&Output; 3], row: usize, step: u64) {
        let has_come = |at: Option<u64>| at.is_some_and(|at| at <= step);
        if outputs.iter().any(|output| has_come(output.too_large_at)) {
            self.judged.stop.get_or_insert(Stop::TooLarge);
        }
        if self.judged.stop.is_some() || self.judged.has_failed || !self.measures.verdict {
            return;
        }
        let (rows, comparison, judged) = (self.rows(outputs, row), self.comparison, &mut self.judged);
        let rows = rows.each_ref();
        let is_invalid = has_come(outputs[0].invalid_at)
            || (has_come(outputs[1].invalid_at) && comparison.is_sure_of_jumps(rows, step));
        if is_invalid {
            judged.has_failed = true;
            return judged.note(step, Some(true), || None);
        }
        match comparison.judge(rows, step, &mut judged.history) {
            Ruling::Passes => judged.note(step, None, || None),
            Ruling::Unsure => judged.note(step, Some(false), || None),
            ruling @ (Ruling::Fails(excess) | Ruling::Lapses(excess)) => {
                judged.has_failed = matches!(ruling, Ruling::Fails(_));
                judged.note(step, Some(true), || Some(comparison.departed(excess, rows, step.into())));
            }
            Ruling::Lost => judged.stop = Some(Stop::Reference),
            Ruling::TooLarge => judged.stop = Some(Stop::TooLarge),
        }
    }
}
