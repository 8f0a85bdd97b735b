//! Climbs by gradients, on the equations in plain doubles. It moves toward the corner of the range that the gradient
//! points to, so a linear model is done in one move.

use std::sync::Arc;

use itertools::{Itertools, izip};

use super::lab::{Aim, Lab, Measure};
use crate::base::error::Result;
use crate::exec::{Deadline, Interrupted};
use crate::search::bound::query::{Query, SHORT};
use crate::tape::{Doubles, Tape, slope};

/// The most numbers that a pass keeps, and the most moves of a climb.
const MOST_KEPT: usize = 1 << 23;
const MOST_MOVES: usize = 10;
/// What an operation costs here, in [work](crate::search::effort::step_work).
const SLOWNESS: u64 = 4;
/// A signal is long enough once its first quarter has less than this share of the gradient.
const FORGOTTEN: f64 = 0.002;

pub struct Climber {
    run: Doubles,
    start: Vec<f64>,
    matrix_slopes: Vec<Vec<f64>>,
    pub work: u64,
}

/// A register after the last step, and its factor in what is climbed.
pub type Term<'a> = (&'a mut Climber, usize, f64);

pub struct Plan {
    pub aim: Aim,
    pub signal: Vec<f64>,
    pub value: f64,
    /// For each run, the slopes of that value by the state after each step.
    pub by_states: Vec<Vec<f64>>,
}

impl Climber {
    pub fn new(tape: &Arc<Tape>) -> Result<Self> {
        let run = Doubles::new(tape.clone())?;
        let matrix_slopes = run.matrices.iter().map(|matrix| vec![0.0; matrix.len()]).collect();
        Ok(Self { start: run.state().to_vec(), run, matrix_slopes, work: 0 })
    }

    /// The work of a step forward. One backward takes twice as much.
    pub fn step_work(&self) -> u64 {
        SLOWNESS * self.run.cost()
    }

    pub fn longest(&self) -> usize {
        MOST_KEPT / (self.run.tape.registers + self.run.tape.state.len)
    }

    /// Shows `see` the registers after each step, and the state before it.
    pub fn follow(&mut self, signal: &[f64], mut see: impl FnMut(&[f64], &[f64])) {
        self.run.load(&self.start);
        let mut before = self.start.clone();
        for samples in signal.chunks(self.run.tape.input.len) {
            before.copy_from_slice(self.run.state());
            self.run.step(samples);
            see(&self.run.frame, &before);
            self.work += self.step_work();
        }
    }

    fn value(&mut self, signal: &[f64], register: usize) -> f64 {
        self.follow(signal, |_, _| ());
        self.run.frame[register]
    }

    /// Adds the slopes of `factor` times a register to `by_samples`, and tells those by the state after each step.
    fn go_back(&mut self, signal: &[f64], register: usize, factor: f64, by_samples: &mut [f64]) -> Vec<f64> {
        let (tape, mut frames) = (self.run.tape.clone(), Vec::new());
        self.follow(signal, |frame, before| frames.extend(before.iter().chain(&frame[before.len()..])));
        self.work += 2 * self.step_work() * (signal.len() / tape.input.len) as u64;
        let [equations, readout] = Doubles::instructions(&tape);
        let mut slopes = vec![0.0; tape.registers];
        slopes[register] = factor;
        let Self { run: Doubles { matrices, frame: last, .. }, matrix_slopes, .. } = self;
        let mut back = |instructions, frame: &[f64], slopes: &mut [f64]| {
            let by_operands = |op, [a, b, result]: [usize; 3]| slope::slopes(op, frame[a], frame[b], frame[result]);
            slope::run_back(instructions, [matrices, matrix_slopes], frame, slopes, by_operands);
        };
        back(readout, last, &mut slopes);
        let mut by_states = vec![0.0; frames.len() / tape.registers * tape.state.len];
        let steps = izip!(
            frames.chunks(tape.registers),
            by_samples.chunks_mut(tape.input.len),
            by_states.chunks_mut(tape.state.len)
        );
        for (frame, by_samples, by_state) in steps.rev() {
            by_state.copy_from_slice(&slopes[tape.state.range()]);
            tape.stores.iter().for_each(|(_, old)| slopes[old.range()].fill(0.0));
            for (new, old) in &tape.stores {
                slope::add_scaled(&mut slopes[new.range()], 1.0, &by_state[old.range()]);
            }
            back(equations, frame, &mut slopes);
            slope::add_scaled(by_samples, 1.0, &slopes[tape.input.range()]);
            slopes[tape.state.len..].fill(0.0);
        }
        by_states
    }
}

/// What a climb has come to.
pub struct Summit {
    pub signal: Vec<f64>,
    pub value: f64,
    by_states: Vec<Vec<f64>>,
    /// Whether the first steps of the signal still matter.
    pub remembers: bool,
}

/// Makes the sum of `terms` large after a signal of so many `steps`, whose end starts as `end`.
pub fn climb(
    query: &Query,
    terms: &mut [Term<'_>],
    end: &[f64],
    steps: usize,
    deadline: &Deadline,
) -> Result<Summit, Interrupted> {
    let ranges = || query.inputs.inner.iter().cycle();
    let len = steps * query.width();
    let end = &end[end.len().saturating_sub(len)..];
    // Off the middle, where many a slope is 0.
    let mut signal = ranges()
        .take(len - end.len())
        .map(|range| range.middle() + range.radius() / 8.0)
        .chain(end.iter().copied())
        .collect_vec();
    let value_of = |terms: &mut [Term<'_>], signal: &[f64]| -> f64 {
        terms.iter_mut().map(|(climber, register, factor)| *factor * climber.value(signal, *register)).sum()
    };
    let mut value = value_of(terms, &signal);
    for moves in 0.. {
        deadline.check()?;
        let mut slopes = vec![0.0; len];
        let by_states =
            terms.iter_mut().map(|(climber, at, factor)| climber.go_back(&signal, *at, *factor, &mut slopes)).collect();
        let moved = |share: f64| {
            let toward = |(sample, slope, range): (&f64, &f64, &crate::number::Interval)| {
                match slope.partial_cmp(&0.0) {
                    Some(std::cmp::Ordering::Greater) => sample * (1.0 - share) + range.high * share,
                    Some(std::cmp::Ordering::Less) => sample * (1.0 - share) + range.low * share,
                    _ => *sample,
                }
                .clamp(range.low, range.high)
            };
            izip!(&signal, &slopes, ranges()).map(toward).collect_vec()
        };
        let tries =
            [1.0, 0.3, 0.05].into_iter().filter(|_| moves < MOST_MOVES).map(moved).take_while(|other| *other != signal);
        let better =
            tries.map(|other| (value_of(terms, &other), other)).find(|other| other.0 > value + value.abs() * 1e-4);
        let Some(better) = better else {
            let mass = |slopes: &[f64]| slopes.iter().map(|slope| slope.abs()).sum::<f64>();
            let remembers = mass(&slopes[..len.div_ceil(4)]) >= FORGOTTEN * mass(&slopes);
            return Ok(Summit { signal, value, by_states, remembers });
        };
        (value, signal) = better;
    }
    unreachable!("the moves are counted")
}

/// Climbs on ever longer signals, until the model forgets how they began. `None` if `share` of the work pays for none.
pub fn plan(lab: &mut Lab<'_>, climbers: &mut [Climber; 2], aim: Aim, share: f64) -> Result<Option<Plan>, Interrupted> {
    let runs =
        izip!(climbers, &lab.watched, [aim.sign, -aim.sign]).take(1 + usize::from(aim.measure == Measure::Error));
    let mut terms =
        runs.map(|(climber, watched, sign)| (climber, watched.span.start + aim.element, sign)).collect_vec();
    let longest = terms.iter().map(|term| term.0.longest()).min().unwrap_or(0);
    let (step_work, mut left) = (8 * terms.iter().map(|term| term.0.step_work()).sum::<u64>(), lab.work.share(share));
    let (mut best, mut steps): (Option<Summit>, _) = (None, lab.query.allowing(SHORT));
    while steps <= longest && steps as u64 * step_work <= left {
        let summit =
            climb(lab.query, &mut terms, best.as_ref().map_or(&[], |best| &best.signal), steps, &lab.budget.deadline)?;
        let work = terms.iter_mut().map(|term| std::mem::take(&mut term.0.work)).sum();
        lab.work.spend(work);
        left = left.saturating_sub(work);
        let longer = lab.query.allowing((4 * steps).min(longest).min((left / step_work) as usize));
        let goes_on = summit.remembers && summit.value.is_finite() && longer > steps;
        (best, steps) = (Some(summit), longer);
        if !goes_on {
            break;
        }
    }
    Ok(best.map(|Summit { signal, value, by_states, .. }| Plan { aim, signal, value, by_states }))
}
