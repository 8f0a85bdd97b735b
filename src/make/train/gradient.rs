//! The loss of a word and its gradient, by running a tape forward and then backward.

use std::ops::Range;

use pxfm::{f_exp, f_log};
use smallvec::SmallVec;

use super::shapes::Shapes;
use crate::number::Value;
use crate::tape::slope::{self, add_scaled, run_back, slopes};
use crate::tape::{Instruction, Slot, Span, Tape};

#[derive(Default)]
pub struct Network {
    pub instructions: Vec<Instruction>,
    pub readout_from: usize,
    pub stores: Vec<(Span, Span)>,
    pub state: Range<usize>,
    pub input: Range<usize>,
    pub logits: Range<usize>,
    /// The registers before the first step, and the matrices.
    pub start: Vec<f64>,
    pub matrices: Vec<Vec<f64>>,
    /// Each use of a weight, and where that is among all weights.
    pub uses: Vec<(Slot, Range<usize>)>,
    /// The registers of each step: its first state, the readout of that, and what leads to the next.
    frames: Vec<f64>,
}

impl Network {
    /// For a tape with a readout, whose weights are those of `shapes`.
    pub fn new(tape: Tape, shapes: &Shapes) -> Self {
        let mut end = 0;
        let place = |(name, dims): &(String, Vec<usize>)| {
            let start = end;
            end += dims.iter().product::<usize>();
            (name.clone(), start..end)
        };
        let (places, run): (rustc_hash::FxHashMap<_, _>, _) = (shapes.iter().map(place).collect(), &tape.runs[0]);
        Self {
            uses: run.weights.iter().map(|(name, slot, _)| (*slot, places[name].clone())).collect(),
            logits: run.readout.as_ref().map_or(0..0, |readout| readout.span.range()),
            start: tape.start(Value::approximate),
            matrices: tape.matrices.iter().map(|matrix| vec![0.0; matrix.len()]).collect(),
            state: tape.state.range(),
            input: tape.input.range(),
            readout_from: tape.readout_from,
            stores: tape.stores,
            instructions: tape.instructions,
            frames: Vec::new(),
        }
    }

    /// How many numbers are kept for each step.
    pub fn width(&self) -> usize {
        self.start.len()
    }

    pub fn load(&mut self, weights: &[f64]) {
        for (slot, place) in &self.uses {
            match slot {
                Slot::Registers(span) => &mut self.start[span.range()],
                Slot::Matrix(matrix) => &mut self.matrices[*matrix][..],
                Slot::Columns { .. } => unreachable!("training runs without `+bias`"),
            }
            .copy_from_slice(&weights[place.clone()]);
        }
    }

    pub fn forward(&mut self, word: &[usize]) {
        let (step, readout) = self.instructions.split_at(self.readout_from);
        self.frames.clone_from(&self.start);
        for position in 0..=word.len() {
            let from = position * self.start.len();
            slope::run(readout, &self.matrices, &mut self.frames[from..]);
            let Some(symbol) = word.get(position) else { break };
            let frame = &mut self.frames[from..];
            frame[self.input.clone()].fill(0.0);
            frame[self.input.start + symbol] = 1.0;
            slope::run(step, &self.matrices, frame);
            self.frames.extend_from_within(from..);
            let next = &mut self.frames[from + self.start.len()..];
            self.stores.iter().for_each(|(new, old)| next.copy_within(new.range(), old.start));
        }
    }

    /// The probability of each symbol, and of the end, after `step` symbols of the last word.
    pub fn chances(&self, step: usize) -> SmallVec<[f64; 8]> {
        let logits = &self.frames[step * self.width()..][self.logits.clone()];
        let largest = logits.iter().copied().fold(f64::MIN, f64::max);
        let mut chances: SmallVec<_> = logits.iter().map(|logit| f_exp(logit - largest)).collect();
        let total: f64 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance /= total);
        chances
    }

    /// The summed cross-entropy of the last word's symbols and end. Its gradient goes to `gradient`.
    pub fn backward(&mut self, word: &[usize], gradient: &mut [f64]) -> f64 {
        let mut matrix_adjoints: Vec<Vec<f64>> = self.matrices.iter().map(|matrix| vec![0.0; matrix.len()]).collect();
        let (mut adjoint, mut later, mut loss) = (vec![0.0; self.width()], vec![0.0; self.state.len()], 0.0);
        gradient.fill(0.0);
        for position in (0..=word.len()).rev() {
            let (chances, next) =
                (self.chances(position), word.get(position).map_or(self.logits.len() - 1, |next| *next));
            loss -= f_log(chances[next].max(f64::MIN_POSITIVE)) + 0.0 * chances[next];
            adjoint.fill(0.0);
            for (new, old) in &self.stores {
                add_scaled(&mut adjoint[new.range()], 1.0, &later[old.range()]);
                later[old.range()].fill(0.0);
            }
            // What is left is for states that no equation assigns.
            add_scaled(&mut adjoint, 1.0, &later);
            add_scaled(&mut adjoint[self.logits.clone()], 1.0, &chances);
            adjoint[self.logits.start + next] -= 1.0;
            let frame = &self.frames[position * self.start.len()..][..self.start.len()];
            let slopes = |op, [a, b, result]: [usize; 3]| slopes(op, frame[a], frame[b], frame[result]);
            run_back(&self.instructions, [&mut self.matrices, &mut matrix_adjoints], frame, &mut adjoint, slopes);
            later.copy_from_slice(&adjoint[self.state.clone()]);
            for (slot, place) in &self.uses {
                if let Slot::Registers(span) = slot {
                    add_scaled(&mut gradient[place.clone()], 1.0, &adjoint[span.range()]);
                }
            }
        }
        for (slot, place) in &self.uses {
            if let Slot::Matrix(matrix) = slot {
                add_scaled(&mut gradient[place.clone()], 1.0, &matrix_adjoints[*matrix]);
            }
        }
        loss
    }
}
