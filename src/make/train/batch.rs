//! The loss of a batch of words and its gradient, with the words side by side.

use std::ops::Range;

use pxfm::f_log;
use smallvec::SmallVec;

use super::gradient::Network;
use super::lane::{Lanes, WORDS};
use super::lane_tape::{Weights, run, run_back};
use crate::exec::Isa;
use crate::tape::{Action, Slot};

/// A derivative below this is dropped, before it becomes subnormal, which is slow.
const NEGLIGIBLE: f32 = 1e-15;

#[derive(Default)]
pub struct Batch {
    matrices: Vec<Weights>,
    /// The registers of each step, as in a [`Network`].
    frames: Vec<Lanes>,
    /// The probability of each symbol, and of the end, at each step.
    chances: Vec<Lanes>,
    /// 1 for what does come next, in the same order. After the end of a word, all are 0.
    next: Vec<Lanes>,
    steps: usize,
    choices: usize,
}

impl Batch {
    /// Takes the weights that `network` has loaded.
    pub fn load(&mut self, network: &Network) {
        self.choices = network.logits.len();
        self.matrices.resize(network.matrices.len(), Weights::default());
        for instruction in &network.instructions {
            let Action::MatVec { matrix, vector, .. } = &instruction.action else { continue };
            let by_row: Vec<f32> = network.matrices[*matrix].iter().map(|&weight| weight as f32).collect();
            let columns = vector.span.len;
            let by_column = (0..columns).flat_map(|column| by_row[column..].iter().step_by(columns)).copied().collect();
            self.matrices[*matrix] = Weights { by_row, by_column };
        }
        // No step writes a constant, so a frame gets its literals once, as a copy of the first.
        self.frames.resize(self.frames.len().max(network.width()), Lanes::ZERO);
        self.frames.iter_mut().zip(&network.start).for_each(|(lanes, number)| *lanes = Lanes::all(*number as f32));
    }

    /// Runs at most [`WORDS`] words.
    pub fn forward(&mut self, network: &Network, words: &[&[usize]], isa: Isa) {
        let (width, choices) = (network.width(), self.choices);
        self.steps = words.iter().map(|word| word.len() + 1).max().unwrap_or(0);
        self.next.clear();
        self.next.resize(self.steps * choices, Lanes::ZERO);
        self.chances.resize(self.steps * choices, Lanes::ZERO);
        for (lane, word) in words.iter().enumerate() {
            for (step, next) in word.iter().copied().chain([choices - 1]).enumerate() {
                self.next[step * choices + next].0[lane] = 1.0;
            }
        }
        while self.frames.len() < (self.steps + 1) * width {
            self.frames.extend_from_within(..width);
        }
        isa.run(
            #[inline(always)]
            || {
                for step in 0..self.steps {
                    self.step(network, step);
                }
            },
        );
    }

    #[inline(always)]
    fn step(&mut self, network: &Network, step: usize) {
        let (equations, readout) = network.instructions.split_at(network.readout_from);
        let (frame, later) = self.frames[step * network.width()..].split_at_mut(network.width());
        let place = step * self.choices..(step + 1) * self.choices;
        run(readout, &self.matrices, frame);
        softmax(&frame[network.logits.clone()], &mut self.chances[place.clone()]);

        let symbols = &self.next[place.start..place.end - 1];
        frame[network.input.clone()].copy_from_slice(symbols);
        run(equations, &self.matrices, frame);
        // A word that has ended keeps its state, which could otherwise blow up and spoil the gradient of all.
        let goes_on = total(symbols);
        later[network.state.clone()].copy_from_slice(&frame[network.state.clone()]);
        for (slot, _) in &network.uses {
            if let Slot::Registers(weight) = slot {
                later[weight.range()].copy_from_slice(&frame[weight.range()]);
            }
        }
        for (new, old) in &network.stores {
            for (state, new) in later[old.range()].iter_mut().zip(&frame[new.range()]) {
                *state = new.masked(goes_on) + state.masked(Lanes::ONE - goes_on);
            }
        }
    }

    /// The probability of each symbol, and of the end, after `step` symbols of one of the last words.
    pub fn chances(&self, word: usize, step: usize) -> SmallVec<[f64; 8]> {
        self.chances[step * self.choices..][..self.choices].iter().map(|chance| chance.0[word].into()).collect()
    }

    /// The summed cross-entropy of the last words' symbols and ends. Its gradient is added to `gradient`.
    pub fn backward(&self, network: &Network, gradient: &mut [f64], isa: Isa) -> f64 {
        let mut matrix_adjoints: Vec<_> =
            network.matrices.iter().map(|matrix| vec![Lanes::ZERO; matrix.len()]).collect();
        let mut adjoint = vec![Lanes::ZERO; network.width()];
        let mut later = vec![Lanes::ZERO; network.state.len()];
        isa.run(
            #[inline(always)]
            || {
                for step in (0..self.steps).rev() {
                    self.seed(network, step, &mut later, &mut adjoint);
                    let frame = &self.frames[step * network.width()..][..network.width()];
                    let matrices = (&self.matrices[..], &mut matrix_adjoints[..]);
                    run_back(&network.instructions, matrices, (frame, &mut adjoint), &network.input);
                    for (later, slope) in later.iter_mut().zip(&adjoint) {
                        *later = slope.map(|slope| if slope.abs() < NEGLIGIBLE { 0.0 } else { slope });
                    }
                }
            },
        );
        let mut add = |place: &Range<usize>, slopes: &[Lanes]| {
            gradient[place.clone()].iter_mut().zip(slopes).for_each(|(total, slope)| *total += slope.sum());
        };
        for (slot, place) in &network.uses {
            match slot {
                Slot::Registers(span) => add(place, &adjoint[span.range()]),
                Slot::Matrix(matrix) => add(place, &matrix_adjoints[*matrix]),
                Slot::Columns { .. } => unreachable!("training runs without `+bias`"),
            }
        }
        self.loss()
    }

    /// Sets the derivatives that a step starts from: those of the `later` state, and of its own loss. Those of the
    /// weights add up over the steps.
    #[inline(always)]
    fn seed(&self, network: &Network, step: usize, later: &mut [Lanes], adjoint: &mut [Lanes]) {
        for instruction in &network.instructions {
            adjoint[instruction.result.span.range()].fill(Lanes::ZERO);
        }
        adjoint[network.state.clone()].fill(Lanes::ZERO);
        for (new, old) in &network.stores {
            for (slope, later) in adjoint[new.range()].iter_mut().zip(&mut later[old.range()]) {
                *slope += std::mem::take(later);
            }
        }
        // What is left is for states that no equation assigns.
        adjoint.iter_mut().zip(&*later).for_each(|(slope, later)| *slope += *later);
        let place = step * self.choices..(step + 1) * self.choices;
        let is_running = total(&self.next[place.clone()]);
        for (slope, at) in adjoint[network.logits.clone()].iter_mut().zip(place) {
            *slope += (self.chances[at] - self.next[at]).masked(is_running);
        }
    }

    /// One logarithm for every few steps of a word. No chance is so small that their product could vanish.
    fn loss(&self) -> f64 {
        const STEPS_AT_ONCE: usize = 16;
        let stretch = STEPS_AT_ONCE * self.choices;
        let mut loss = 0.0;
        for (chances, next) in self.chances.chunks(stretch).zip(self.next.chunks(stretch)) {
            let mut products = [1.0; WORDS];
            for (chance, next) in chances.iter().zip(next) {
                let factors = chance.zip(*next, |chance, next| if next == 0.0 { 1.0 } else { chance });
                products.iter_mut().zip(factors.0).for_each(|(product, factor)| *product *= f64::from(factor));
            }
            loss -= products.into_iter().map(f_log).sum::<f64>();
        }
        loss
    }
}

#[inline(always)]
fn total(terms: &[Lanes]) -> Lanes {
    let mut total = Lanes::ZERO;
    for term in terms {
        total += *term;
    }
    total
}

#[inline(always)]
fn softmax(logits: &[Lanes], chances: &mut [Lanes]) {
    let mut largest = logits[0];
    for logit in logits {
        largest = largest.zip(*logit, |a, b| if b > a { b } else { a });
    }
    for (chance, logit) in chances.iter_mut().zip(logits) {
        *chance = (*logit - largest).exp();
    }
    let share = total(chances).map(|total| 1.0 / total);
    for chance in chances {
        *chance = *chance * share;
    }
}
