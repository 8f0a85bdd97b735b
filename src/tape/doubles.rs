//! A tape's equations in plain doubles, a step at a time.

use std::sync::Arc;

use super::instruction::{Instruction, Tape};
use super::slope;
use crate::base::error::Result;
use crate::base::memory;
use crate::number::Value;

pub struct Doubles {
    pub tape: Arc<Tape>,
    pub matrices: Vec<Vec<f64>>,
    pub frame: Vec<f64>,
}

impl Doubles {
    pub fn new(tape: Arc<Tape>) -> Result<Self> {
        let weights: usize = tape.matrices.iter().map(|matrix| matrix.len()).sum();
        memory::require(2 * weights * size_of::<f64>(), || format!("the slopes by {weights} weights"))?;
        let matrices = tape.matrices.iter().map(|matrix| matrix.values().map(|w| w.approximate()).collect()).collect();
        Ok(Self { frame: tape.start(Value::approximate), tape, matrices })
    }

    /// About how many operations a step takes, with what it takes to start each instruction.
    pub fn cost(&self) -> u64 {
        self.tape.cost() + 30 * self.tape.instructions.len() as u64
    }

    pub fn state(&self) -> &[f64] {
        &self.frame[self.tape.state.range()]
    }

    pub fn load(&mut self, state: &[f64]) {
        self.frame[self.tape.state.range()].copy_from_slice(state);
    }

    /// Those of a step, and those of the readout.
    pub fn instructions(tape: &Tape) -> [&[Instruction]; 2] {
        tape.instructions.split_at(tape.readout_from).into()
    }

    /// Takes a step, and reads out.
    pub fn step(&mut self, input: &[f64]) {
        let [equations, readout] = Self::instructions(&self.tape);
        self.frame[self.tape.input.range()].copy_from_slice(input);
        slope::run(equations, &self.matrices, &mut self.frame);
        slope::store(&self.tape.stores, &mut self.frame);
        slope::run(readout, &self.matrices, &mut self.frame);
    }
}
