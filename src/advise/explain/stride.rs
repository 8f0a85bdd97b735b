//! How far each state element moves in a step of the reference run, and which of them count.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::replay::{Element, Replay};
use crate::exec::{Abort, Arithmetic, Driver, Job, Number, Program};
use crate::judge::difference;

/// How far a stride may stray from the first of its streak, as a share of that.
const STEADY: f64 = 0.1;
const LEAST_STREAK: f64 = 3.0;

/// An element that moves by a steady stride on at least half the readings of some symbol.
pub struct Counter {
    pub element: Element,
    /// Each such symbol, and the mean stride on it.
    pub strides: Vec<(usize, f64)>,
}

#[derive(Default)]
pub struct Strides {
    pub counters: Vec<Counter>,
    /// For each element, the size of a step that means something: a counter's stride, else its variable's largest.
    pub scales: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Streak {
    first: f64,
    steps: f64,
    distance: f64,
}

/// What one element did on one symbol.
#[derive(Clone, Copy, Default)]
struct Moves {
    steps: f64,
    open: Streak,
    longest: Streak,
}

impl Moves {
    fn add(&mut self, stride: f64, steps: f64) {
        let is_steady = (stride - self.open.first).abs() < STEADY * self.open.first.abs();
        if !is_steady {
            self.open = Streak { first: stride, ..Streak::default() };
        }
        self.steps += steps;
        self.open.steps += steps;
        self.open.distance += stride * steps;
        if self.open.steps > self.longest.steps && stride != 0.0 {
            self.longest = self.open;
        }
    }

    /// The stride, if it is steady and makes a good part of `peak`, the furthest that the element gets from its start.
    fn stride(&self, peak: f64) -> Option<f64> {
        let Streak { steps, distance, .. } = self.longest;
        (steps >= LEAST_STREAK.max(self.steps / 2.0) && distance.abs() >= peak / 10.0).then(|| distance / steps)
    }
}

impl Strides {
    pub fn of(replay: &Replay) -> Result<Self, Abort> {
        replay.run(&replay.tape, Survey(replay))
    }
}

struct Survey<'a>(&'a Replay);

impl Job for Survey<'_> {
    type Output = Result<Strides, Abort>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let (replay, width) = (self.0, self.0.width());
        let first = if replay.follows_reference() { width } else { 0 };
        let (mut moves, mut largest, mut peaks) = (BTreeMap::new(), vec![0f64; width], vec![0f64; width]);
        let start = |index: usize| program.start()[first + index].to_value();
        _ = replay.visit(&mut Driver::new(program), |step, weight, machine| {
            let moves = moves.entry(step.symbol).or_insert_with(|| vec![Moves::default(); width]);
            for (index, moves) in moves.iter_mut().enumerate() {
                let after = machine.get(first + index, 0).to_value();
                let stride = difference(&after, &step.before[first + index]);
                if stride.is_finite() {
                    moves.add(stride, weight);
                    largest[index] = largest[index].max(stride.abs());
                    peaks[index] = peaks[index].max(difference(&after, &start(index)).abs());
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;

        // A variable that all but stands still has no scale of its own.
        let least = largest.iter().copied().fold(0.0, f64::max) / 1000.0;
        let mut scales = Vec::new();
        for state in &replay.tape.runs[0].states {
            scales.resize(state.span.range().end, largest[state.span.range()].iter().copied().fold(least, f64::max));
        }
        let mut counters = Vec::new();
        for (index, element) in replay.elements().enumerate() {
            let steady = moves.iter().filter_map(|(&symbol, moves)| Some((symbol, moves[index].stride(peaks[index])?)));
            let strides: Vec<(usize, f64)> = steady.collect();
            let stride = strides.iter().map(|stride| stride.1.abs()).fold(0.0, f64::max);
            if stride * replay.input.steps().to_f64() > least {
                scales[index] = stride;
                counters.push(Counter { element, strides });
            }
        }
        Ok(Strides { counters, scales })
    }
}
