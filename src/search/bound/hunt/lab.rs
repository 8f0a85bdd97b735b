//! Runs signals through a model and its reference, keeps the best so far, and counts the work.

use std::sync::Arc;

use itertools::Itertools;

use super::probes::Dice;
use crate::base::error::Result;
use crate::exec::{self, Abort, Batch, Batches, Interrupted, LANES, Output};
use crate::judge::difference;
use crate::number::{Numbers, Precision, Role};
use crate::search::bound::found::Witness;
use crate::search::bound::query::{Query, USUAL};
use crate::search::effort::{ALONE, step_work};
use crate::search::{Budget, Stop};
use crate::tape::{Tape, Variable};

/// However large the model, a hunt gets so many steps.
const LEAST_STEPS: u64 = 4000;
/// What it takes to hand over a sample and take a row, in a lane.
const HANDLING: u64 = 300;
/// The most numbers that are put out at once.
const BLOCK: usize = 1 << 14;
/// Only so many of the last steps of a signal are mutated, for so many generations without a gain.
const MUTATED: usize = 192;
const PATIENCE: usize = 24;
/// The most operations of a run in rationals.
const CONFIRMING: u64 = 3_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Size,
    Error,
}

/// What is to be made large.
#[derive(Clone, Copy)]
pub struct Aim {
    pub measure: Measure,
    pub element: usize,
    pub sign: f64,
}

pub struct Work {
    left: u64,
    /// Of a step of both runs in one of many lanes, and in a lane alone.
    step: u64,
    alone: u64,
}

impl Work {
    pub fn new(query: &Query, tapes: &[Arc<Tape>]) -> Self {
        let step = HANDLING + tapes.iter().map(|tape| step_work(tape)).sum::<u64>();
        let starts = tapes.iter().map(|tape| 100 * tape.instructions.len() as u64).sum::<u64>();
        Self { left: query.work.max(LEAST_STEPS * step), step, alone: (step + starts).min(ALONE * step) }
    }

    /// How many steps of so many signals a `share` of what is left pays for.
    pub fn steps(&self, share: f64, signals: usize) -> usize {
        (self.share(share) / (self.step * signals as u64).max(self.alone)) as usize
    }

    pub fn share(&self, share: f64) -> u64 {
        (self.left as f64 * share) as u64
    }

    pub fn spend(&mut self, work: u64) {
        self.left = self.left.saturating_sub(work);
    }

    pub fn spend_steps(&mut self, steps: usize, signals: usize) {
        self.spend(steps as u64 * (self.step * signals as u64).max(self.alone));
    }
}

/// A signal, and the states in which it leaves the two runs.
pub struct Checkpoint {
    pub signal: Vec<f64>,
    pub states: [Numbers; 2],
}

pub struct Lab<'a> {
    pub query: &'a Query,
    pub budget: &'a Budget<'a>,
    /// Each pair is of the model's run, and of the reference's.
    pub tapes: [Arc<Tape>; 2],
    pub watched: [Variable; 2],
    pub runs: [&'a dyn Batches; 2],
    /// For each [`Measure`].
    pub best: [Witness; 2],
    pub work: Work,
    pub dice: Dice,
}

/// Tells whether the work was cut short.
pub fn unless_failed(end: Result<(), Abort>) -> Result<bool> {
    end.err().map(Stop::of).transpose().map(|stop| stop == Some(Stop::Timeout))
}

pub fn numbers(doubles: &[f64]) -> Numbers {
    let mut numbers = Numbers::default();
    numbers.extend(doubles.iter().copied());
    numbers
}

/// Both measures of one number that the runs have put out. A NaN is as large as can be, but for one of the reference.
#[inline]
pub fn measures([own, truth]: [&Numbers; 2], at: usize) -> [f64; 2] {
    let (size, true_size) = (own.doubles()[at], truth.doubles()[at]);
    let error = if own.are_doubles() && truth.are_doubles() {
        size - true_size
    } else {
        difference(&own.get(at), &truth.get(at))
    };
    [size, if true_size.is_finite() { error } else { 0.0 }]
        .map(|value| if value.is_nan() { f64::INFINITY } else { value })
}

/// Runs `witness` again beside rationals, as far as that can be afforded. Doubles may have lost the truth, as in chaos.
pub fn confirm_error(query: &Query, variable: &str, witness: &mut Witness, budget: &Budget<'_>) -> Result<(), Abort> {
    let (search, steps) = (&query.search, witness.signal.len() / query.width());
    if steps == 0 || steps as u64 * search.own_tape()?.cost() > CONFIRMING {
        return Ok(());
    }
    let bits = search.pinned().rational_bits() + 2 * steps.min(512) as u32;
    Lab::against(query, variable, &Precision::rational(bits, false), budget, |lab| {
        lab.run_from_start(std::slice::from_ref(&witness.signal))?;
        witness.clone_from(&lab.best[Measure::Error as usize]);
        Ok(())
    })?
}

impl Lab<'_> {
    pub fn with<T>(
        query: &Query,
        variable: &str,
        budget: &Budget<'_>,
        work: impl FnOnce(&mut Lab<'_>) -> T,
    ) -> Result<T> {
        let search = &query.search;
        // The widths of a kernel's own variables say nothing of how true its results are.
        let reference = if search.is_quantised() { "fp64".parse()? } else { search.pinned().default_reference() };
        Self::against(query, variable, &reference, budget, work)
    }

    fn against<T>(
        query: &Query,
        variable: &str,
        reference: &Precision,
        budget: &Budget<'_>,
        work: impl FnOnce(&mut Lab<'_>) -> T,
    ) -> Result<T> {
        let search = &query.search;
        let tapes =
            [search.own_tape()?, search.model.0.tape(&search.params, &[&reference.clone().in_role(Role::Reference)])?];
        let watched = tapes.each_ref().map(|tape| tape.runs[0].variable(variable).expect("both runs have it").clone());
        let [own, truth] = tapes.clone();
        Ok(exec::with_batches(&own, search.settings(budget), &[watched[0].span], true, |own| {
            exec::with_batches(&truth, search.settings(budget), &[watched[1].span], true, |truth| {
                let (best, dice) = Default::default();
                let (runs, watched) = ([own, truth], watched.clone());
                work(&mut Lab { query, budget, work: Work::new(query, &tapes), tapes, watched, runs, best, dice })
            })
        }))
    }

    /// For each element, the largest magnitude that it has had.
    pub fn run_from_start(&mut self, signals: &[Vec<f64>]) -> Result<Vec<f64>, Interrupted> {
        self.run(None, signals).map(|run| run.0)
    }

    pub fn checkpoint(&mut self, signal: &[f64]) -> Result<Checkpoint, Interrupted> {
        let (_, batches) = self.run(None, &[signal.to_vec()])?;
        let mut states = [Numbers::default(), Numbers::default()];
        batches.iter().zip(&mut states).for_each(|(batch, states)| batch.save(states));
        Ok(Checkpoint { signal: signal.to_vec(), states })
    }

    /// Each of `signals`, which are of one length, after that of `from`.
    #[expect(clippy::type_complexity, reason = "it has two callers, both here")]
    fn run(
        &mut self,
        from: Option<&Checkpoint>,
        signals: &[Vec<f64>],
    ) -> Result<(Vec<f64>, [Box<dyn Batch + '_>; 2]), Interrupted> {
        let (width, len, lanes) = (self.query.width(), self.watched[0].span.len, signals.len());
        let (before, steps) = (from.map_or(&[][..], |from| &from.signal), signals[0].len() / width);
        let mut batches = self.runs.map(|run| run.batch(lanes));
        for (batch, states) in batches.iter_mut().zip(from.iter().flat_map(|from| &from.states)) {
            let mut all = Numbers::default();
            (0..lanes * states.len()).for_each(|at| all.push(states.get(at % states.len())));
            batch.restore((before.len() / width) as u64, &all);
        }
        self.work.spend_steps(steps, lanes);
        let mut peaks = vec![0.0; len];
        // For each measure: the value, the lane, and the position among all that it has put out.
        let mut records =
            self.best.each_ref().map(|best| (if best.signal.is_empty() { -1.0 } else { best.value }, None));
        let block = (BLOCK / len).max(1);
        for first in (0..steps).step_by(block) {
            let samples = signals
                .iter()
                .map(|signal| numbers(&signal[first * width..steps.min(first + block) * width]))
                .collect_vec();
            let mut outputs = [(); 2].map(|()| vec![Output::default(); lanes]);
            batches.iter_mut().zip(&mut outputs).try_for_each(|(batch, outputs)| batch.read(&samples, outputs))?;
            for (lane, (own, truth)) in outputs[0].iter().zip(&outputs[1]).enumerate() {
                for (at, element) in (0..own.rows.len()).zip((0..len).cycle()) {
                    let values = measures([&own.rows, &truth.rows], at).map(f64::abs);
                    peaks[element] = values[0].max(peaks[element]);
                    for (record, value) in records.iter_mut().zip(values).filter(|(record, value)| *value > record.0) {
                        *record = (value, Some((lane, first * len + at)));
                    }
                }
            }
        }
        for (best, (value, place)) in self.best.iter_mut().zip(records) {
            if let Some((lane, at)) = place {
                *best = Witness {
                    signal: [before, &signals[lane][..(at / len + 1) * width]].concat(),
                    value,
                    element: at % len,
                };
            }
        }
        Ok((peaks, batches))
    }

    /// Repeats the best signal for as long as that does much better, as it does where a state runs away.
    pub fn prolong(&mut self, measure: Measure, share: f64) -> Result<(), Interrupted> {
        let (width, mut left) = (self.query.width(), self.work.steps(share, 1).min(8 * USUAL));
        loop {
            let Witness { signal, value, .. } = self.best[measure as usize].clone();
            let steps = self.query.allowing(2 * signal.len() / width).min(left);
            if steps * width <= signal.len() {
                return Ok(());
            }
            left -= steps;
            self.run_from_start(&[signal.iter().copied().cycle().take(steps * width).collect()])?;
            if self.best[measure as usize].value <= 1.1 * value {
                return Ok(());
            }
        }
    }

    /// Changes stretches near the end of the best signal at random, and keeps what does better.
    pub fn mutate(&mut self, measure: Measure, share: f64) -> Result<(), Interrupted> {
        let (width, signal) = (self.query.width(), &self.best[measure as usize].signal);
        let kept = signal.len().saturating_sub(MUTATED * width);
        let generations = self.work.steps(share, LANES) / (MUTATED + MUTATED / 4);
        if generations == 0 {
            return Ok(());
        }
        let start = signal[..kept].to_vec();
        let (from, mut idle) = (self.checkpoint(&start)?, 0);
        for _ in 0..generations {
            let Witness { signal, value, .. } = self.best[measure as usize].clone();
            let Some(end) = signal.strip_prefix(from.signal.as_slice()).filter(|_| idle < PATIENCE) else { break };
            let steps = self.query.allowing((signal.len() / width + MUTATED / 8).min(kept / width + 2 * MUTATED))
                - kept / width;
            let mutants = (0..LANES).map(|_| self.dice.mutant(self.query, end, steps)).collect_vec();
            self.run(Some(&from), &mutants)?;
            idle = if self.best[measure as usize].value > value { 0 } else { idle + 1 };
        }
        Ok(())
    }
}
