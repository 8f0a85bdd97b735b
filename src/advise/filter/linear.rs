//! Finds whether a tape is linear in its state and its input, and its matrices.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{Complex, DMatrix, DVector};

use crate::number::{Op, Value};
use crate::tape::{Action, Instruction, Operand, Tape, slope};

/// The next state is `a * state + b * x`, and the output `c * state + d * x`, but for a constant.
pub struct Linear {
    a: DMatrix<f64>,
    b: DVector<f64>,
    c: DVector<f64>,
    d: f64,
    /// Whether anything moves with no state and no input.
    pub has_offset: bool,
}

/// The instructions that depend on the state or the input. `None` unless all of them are linear in those.
pub fn varying(tape: &Tape) -> Option<Vec<&Instruction>> {
    let mut varies = vec![false; tape.registers];
    varies[..tape.input.range().end].fill(true);
    let mut instructions = Vec::new();
    for instruction in &tape.instructions {
        let of = |operand: &Operand| varies[operand.span.range()].contains(&true);
        if !instruction.operands().iter().any(of) {
            continue;
        }
        let is_linear = match &instruction.action {
            Action::Map(Op::Copy | Op::Neg | Op::Add | Op::Sub, _) | Action::Fold(Op::Add, ..) => true,
            Action::MatVec { .. } | Action::Move { .. } | Action::Scale { .. } => true,
            Action::Map(Op::Mul, [a, b]) | Action::Product { operands: [a, b], .. } | Action::Fma([a, b, _]) => {
                !of(a) || !of(b)
            }
            Action::Map(Op::Div, [_, decider]) | Action::Select([decider, ..]) | Action::Lookup([_, decider]) => {
                !of(decider)
            }
            Action::Map(..) | Action::Fold(..) => false,
        };
        if !is_linear {
            return None;
        }
        varies[instruction.result.span.range()].fill(true);
        instructions.push(instruction);
    }
    Some(instructions)
}

impl Linear {
    /// Of a tape with one input, whose `output` is a register. The constants are as in `frame`, the registers after a step.
    pub fn of(tape: &Tape, mut frame: Vec<f64>, output: usize) -> Option<Self> {
        let instructions = varying(tape)?;
        let readout_from = tape.instructions.get(tape.readout_from).map_or(usize::MAX, |first| first.result.span.start);
        let (step, readout) =
            instructions.split_at(instructions.partition_point(|each| each.result.span.start < readout_from));
        let matrices =
            tape.matrices.iter().map(|matrix| matrix.values().map(|w| Value::approximate(&w)).collect()).collect_vec();
        let run = |instructions: &[&Instruction], frame: &mut [f64]| {
            instructions.iter().for_each(|instruction| slope::run(std::slice::from_ref(instruction), &matrices, frame));
        };
        let states = tape.state.len;
        // The next state and the output, from a 1 in one register.
        let mut response = |register: Option<usize>| {
            frame[..=states].fill(0.0);
            register.inspect(|register| frame[*register] = 1.0);
            run(step, &mut frame);
            let before = frame.clone();
            tape.stores.iter().for_each(|(new, old)| frame[old.range()].copy_from_slice(&before[new.range()]));
            run(readout, &mut frame);
            DVector::from_iterator(states + 1, frame[..states].iter().copied().chain([frame[output]]))
        };
        let offset = response(None);
        let all = DMatrix::from_columns(&(0..=states).map(|register| response(Some(register)) - &offset).collect_vec());
        all.iter().all(|entry| entry.is_finite()).then(|| Self {
            a: all.view((0, 0), (states, states)).into(),
            b: all.column(states).rows(0, states).into(),
            c: all.row(states).columns(0, states).transpose(),
            d: all[(states, states)],
            has_offset: offset.iter().any(|entry| *entry != 0.0),
        })
    }

    /// The states that feed back on each other, group by group. The poles of a cascade are far better found so.
    fn loops(&self) -> Vec<Vec<usize>> {
        let all: Range<usize> = 0..self.a.nrows();
        let mut reaches = self.a.map(|entry| entry != 0.0);
        for (by, from, to) in itertools::iproduct!(all.clone(), all.clone(), all.clone()) {
            reaches[(from, to)] |= reaches[(from, by)] && reaches[(by, to)];
        }
        let partners = |state: usize| {
            all.clone().filter(|&other| reaches[(state, other)] && reaches[(other, state)]).collect_vec()
        };
        all.clone().map(partners).filter(|group| !group.is_empty()).unique().collect()
    }

    /// Those that are not 0, of each conjugate pair the upper one, by falling radius. `None` if they cannot be found.
    pub fn poles(&self) -> Option<Vec<Complex<f64>>> {
        const MOST_ITERATIONS: usize = 10_000;
        let mut poles = Vec::new();
        for group in self.loops() {
            let block = self.a.select_rows(&group).select_columns(&group);
            poles.extend(block.try_schur(f64::EPSILON, MOST_ITERATIONS)?.complex_eigenvalues().iter().copied());
        }
        poles.retain(|pole| pole.im >= 0.0 && pole.norm() > 0.0);
        poles.sort_by(|a, b| b.norm().total_cmp(&a.norm()));
        Some(poles)
    }

    /// In decibels, at so many cycles a step. It is infinite on a pole.
    pub fn gain(&self, frequency: f64) -> f64 {
        let z = Complex::from_polar(1.0, std::f64::consts::TAU * frequency);
        let shifted = DMatrix::from_diagonal_element(self.a.nrows(), self.a.nrows(), z) - self.a.map(Complex::from);
        let Some(state) = shifted.lu().solve(&self.b.map(Complex::from)) else { return f64::INFINITY };
        20.0 * (self.c.map(Complex::from).dot(&state) + self.d).norm().log10()
    }
}
