//! Runs a model's own tape in plain doubles, and keeps the range of every result.

use itertools::{Itertools, izip};

use super::source::Sources;
use crate::base::error::Result;
use crate::exec::{PartialSums, Reading};
use crate::number::{Extremes, Matrix, Op, Value};
use crate::tape::{Action, Instruction, Tape, slope};

pub struct Ideal<'a> {
    tape: &'a Tape,
    start: Vec<f64>,
    frame: Vec<f64>,
    /// In machine numbers.
    matrices: Vec<Matrix>,
    /// For each register, the extremes of its value in this step, and of the products and partial sums behind it.
    behind: Vec<Extremes>,
    /// Of each instruction, and of each column of the input, over all steps.
    pub results: Vec<Extremes>,
    pub inputs: Vec<Extremes>,
}

fn approximated(matrix: &Matrix) -> Result<Matrix> {
    Matrix::new(matrix.rows, matrix.columns, |position| Value::Double(matrix.get(position).approximate()))
}

impl<'a> Ideal<'a> {
    pub fn new(sources: &'a Sources<'_>) -> Result<Self> {
        let tape = &sources.tape;
        let start = sources.registers.iter().map(Value::approximate).collect_vec();
        Ok(Self {
            tape,
            frame: start.clone(),
            matrices: sources.matrices.iter().map(|matrix| approximated(matrix)).try_collect()?,
            behind: vec![Extremes::NONE; start.len()],
            start,
            results: vec![Extremes::NONE; tape.instructions.len()],
            inputs: vec![Extremes::NONE; tape.input.len],
        })
    }

    /// Takes a step and reads out, or goes back to the start.
    pub fn follow(&mut self, reading: Reading<'_>) {
        let tape = self.tape;
        let input = &mut self.frame[tape.input.range()];
        match reading {
            Reading::Nothing => return self.frame.clone_from(&self.start),
            Reading::Symbol(symbol) => {
                input.fill(0.0);
                input[symbol] = 1.0;
            }
            Reading::Samples(samples) => {
                for (register, extremes, sample) in izip!(input, &mut self.inputs, samples) {
                    *register = sample.approximate();
                    *extremes = extremes.with(*register);
                }
            }
        }
        self.run(0..tape.readout_from);
        slope::store(&tape.stores, &mut self.frame);
        self.run(tape.readout_from..tape.instructions.len());
    }

    fn run(&mut self, sites: std::ops::Range<usize>) {
        let instructions = &self.tape.instructions[sites.clone()];
        instructions.iter().for_each(|instruction| self.compute(instruction));
        let taken = instructions.iter().any(|instruction| instruction.is_guarded).then(|| self.taken(instructions));
        for (instruction, extremes) in instructions.iter().zip(&mut self.results[sites]) {
            for register in instruction.result.span.range() {
                if !instruction.is_guarded || taken.as_ref().is_some_and(|taken| taken[register]) {
                    *extremes = extremes.union(self.behind[register]);
                }
            }
        }
    }

    fn compute(&mut self, instruction: &Instruction) {
        let span = instruction.result.span;
        let behind = &mut self.behind[span.range()];
        if let Action::MatVec { matrix, vector, fma } = &instruction.action {
            let (read, written) = self.frame.split_at_mut(span.start);
            let rows = PartialSums::of(&self.matrices[*matrix], &read[vector.span.range()]);
            for (PartialSums { total, sums, terms, .. }, result, behind) in izip!(rows, written, behind) {
                // Under `fma` no term rounds by itself.
                (*result, *behind) = (total, if *fma { sums } else { sums.union(terms) });
            }
            return;
        }
        slope::run(std::slice::from_ref(instruction), &[], &mut self.frame);
        let frame = &self.frame;
        for (element, behind) in behind.iter_mut().enumerate() {
            *behind = match &instruction.action {
                Action::Product { operands, terms, columns, fma } => {
                    let factors = Action::factors(operands, *terms, *columns, element);
                    of_sum(factors.map(|[a, b]| frame[a] * frame[b]), !fma)
                }
                Action::Fold(Op::Add, operand, lines) => {
                    of_sum(lines.registers(operand, element).map(|register| frame[register]), false)
                }
                _ => Extremes::of([frame[span.start + element]]),
            };
        }
    }

    /// For each register, whether it goes into what some `where` takes.
    fn taken(&self, instructions: &[Instruction]) -> Vec<bool> {
        let mut taken = vec![false; self.frame.len()];
        for instruction in instructions.iter().rev() {
            for (element, register) in instruction.result.span.range().enumerate() {
                match &instruction.action {
                    _ if instruction.is_guarded && !taken[register] => {}
                    Action::Select([condition, a, b]) => {
                        let branch = if self.frame[condition.at(element)] != 0.0 { a } else { b };
                        taken[condition.at(element)] = true;
                        taken[branch.at(element)] = true;
                    }
                    _ if !instruction.is_guarded => {}
                    Action::Map(..) | Action::Fma(_) => {
                        instruction.operands().iter().for_each(|operand| taken[operand.at(element)] = true);
                    }
                    Action::Move { registers, .. } => taken[registers[element] as usize] = true,
                    _ => instruction.operands().iter().for_each(|operand| taken[operand.span.range()].fill(true)),
                }
            }
        }
        taken
    }
}

/// The extremes of the partial sums, and of the terms too if they round.
fn of_sum(terms: impl Iterator<Item = f64>, rounds_terms: bool) -> Extremes {
    let mut extremes = Extremes::NONE;
    let mut total = 0.0;
    for term in terms {
        total += term;
        extremes = extremes.with(total).with(if rounds_terms { term } else { total });
    }
    extremes
}
