//! Runs windows of steps backward, and files the slope by each number under the part that rounds it.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::profile::{Profile, Roundings};
use crate::judge::Criterion;
use crate::number::random::Stream;
use crate::number::{Format, Op};
use crate::search::{Budget, Search};
use crate::tape::Doubles;
use crate::tape::{Action, Instruction, Slot, Span, Tape, slope};

/// A weight of up to so many elements has the error of each worked out.
const FEW: usize = 8;

/// Some steps that follow each other.
#[derive(Clone, Default)]
pub struct Window {
    /// The state before each, and its input.
    pub steps: Vec<(Vec<f64>, Vec<f64>)>,
    /// The sum of the squares of the watched values.
    output: f64,
}

pub struct Profiles {
    pub variables: FxHashMap<String, Roundings>,
    pub weights: FxHashMap<String, Profile>,
    /// How many inputs they add up.
    pub inputs: f64,
}

pub struct Slopes {
    tape: Arc<Tape>,
    watched: Vec<Span>,
    /// What rounds in each variable, and which of these each instruction belongs to.
    roundings: Vec<Roundings>,
    names: FxHashMap<String, usize>,
    owners: Vec<usize>,
    weights: FxHashMap<String, Profile>,
    inputs: f64,
    signs: u64,
}

/// Which profile an instruction adds to, if it rounds.
fn profile<'r>(instruction: &Instruction, roundings: &'r mut Roundings) -> Option<&'r mut Profile> {
    match instruction.action {
        _ if instruction.action.only_moves() || instruction.format == Format::TRUTH => None,
        _ if instruction.format == Format::FP64 => Some(&mut roundings.always),
        Action::MatVec { .. } | Action::Product { .. } | Action::Fold(Op::Add, ..) => Some(&mut roundings.sums),
        _ => Some(&mut roundings.operations),
    }
}

/// The largest magnitude among the terms and their partial sums.
fn peak_of_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let add = |(total, peak): (f64, f64), term: f64| (total + term, peak.max(term.abs()).max((total + term).abs()));
    terms.fold((0.0, 0.0), add).1
}

impl Slopes {
    pub fn new(search: &Search, run: &Doubles) -> Self {
        let (tape, own) = (run.tape.clone(), &run.tape.runs[0]);
        let watched = match (search.criterion, &own.readout) {
            (Criterion::Drift | Criterion::Agree, _) => {
                search.watched().iter().filter_map(|name| own.variable(name)).collect()
            }
            (Criterion::Exact | Criterion::Collapse, _) | (_, None) => own.states.iter().collect(),
            (_, Some(readout)) => vec![readout],
        };
        let variables = own.samples.iter().map(|input| &input.name);
        let variables = variables.chain(tape.instructions.iter().map(|instruction| &instruction.variable));
        let names: FxHashMap<String, usize> = variables.unique().cloned().zip(0..).collect();
        Self {
            watched: watched.iter().map(|variable| variable.span).collect(),
            roundings: vec![Roundings::default(); names.len()],
            owners: tape.instructions.iter().map(|instruction| names[&instruction.variable]).collect(),
            names,
            weights: FxHashMap::default(),
            inputs: 0.0,
            signs: 0,
            tape,
        }
    }

    /// Takes the ranges of a step that has just been run, and its output if it belongs to a `window`.
    pub fn see(&mut self, run: &Doubles, window: Option<&mut Window>) {
        let peak = |span: Span, peak: f64| {
            let sizes = run.frame[span.range()].iter().map(|value| value.abs());
            sizes.fold(peak, |peak, size| if size > peak && size.is_finite() { size } else { peak })
        };
        for (instruction, owner) in self.tape.instructions.iter().zip(&self.owners).filter(|each| !each.0.is_guarded) {
            if let Some(profile) = profile(instruction, &mut self.roundings[*owner]) {
                profile.peak = peak(instruction.result.span, profile.peak);
            }
        }
        // The inputs come first.
        for (input, Roundings { always, .. }) in self.tape.runs[0].samples.iter().zip(&mut self.roundings) {
            always.peak = peak(input.span, always.peak);
        }
        if let Some(window) = window {
            let values = self.watched.iter().flat_map(|span| &run.frame[span.range()]);
            window.output += values.map(|value| value * value).filter(|square| square.is_finite()).sum::<f64>();
        }
    }

    /// Goes through the windows of one input, which stands for so many `inputs`.
    pub fn go_back(&mut self, run: &mut Doubles, windows: &[Window], passes: u64, inputs: f64, budget: &Budget<'_>) {
        let tape = self.tape.clone();
        let output: f64 = windows.iter().map(|window| window.output).sum();
        let size = (inputs / passes as f64 / if output > 0.0 { output } else { 1.0 }).sqrt();
        self.inputs += if windows.iter().any(|window| !window.steps.is_empty()) { inputs } else { 0.0 };
        let [equations, readout] = Doubles::instructions(&tape);
        for window in windows.iter().filter(|window| !window.steps.is_empty()).flat_map(|w| (0..passes).map(move |_| w))
        {
            let mut slopes = vec![0.0; tape.registers];
            let mut by_matrices = run.matrices.iter().map(|matrix| vec![0.0; matrix.len()]).collect_vec();
            for (state, input) in window.steps.iter().rev().take_while(|_| budget.check().is_ok()) {
                run.load(state);
                run.step(input);
                self.signs += 1;
                let stream = Stream::new(0, self.signs, 0);
                for register in self.watched.iter().flat_map(|span| span.range()) {
                    slopes[register] += if stream.draw(register, 0) & 1 == 0 { size } else { -size };
                }
                self.through(readout, tape.readout_from, run, &mut slopes, &mut by_matrices);
                let stored =
                    tape.stores.iter().flat_map(|(_, old)| old.range()).map(|old| std::mem::take(&mut slopes[old]));
                let stored = stored.collect_vec();
                tape.stores
                    .iter()
                    .flat_map(|(new, _)| new.range())
                    .zip(stored)
                    .for_each(|(new, slope)| slopes[new] += slope);
                run.load(state);
                self.through(equations, 0, run, &mut slopes, &mut by_matrices);
                for (input, Roundings { always, .. }) in tape.runs[0].samples.iter().zip(&mut self.roundings) {
                    input.span.range().for_each(|at| always.add(run.frame[at], std::mem::take(&mut slopes[at]), 1.0));
                }
            }
            self.file_constants(run, &slopes, &by_matrices);
        }
    }

    /// Passes the slopes back through some instructions, of which the first is at `first` in the tape.
    fn through(
        &mut self,
        instructions: &[Instruction],
        first: usize,
        Doubles { matrices, frame, .. }: &mut Doubles,
        slopes: &mut [f64],
        by_matrices: &mut [Vec<f64>],
    ) {
        let by_operands = |op, at: [usize; 3]| {
            slope::slopes(op, frame[at[0]], frame[at[1]], frame[at[2]]).map(|by| if by.is_finite() { by } else { 0.0 })
        };
        slope::run_back(instructions, [matrices, by_matrices], frame, slopes, by_operands);
        for (site, instruction) in (first..).zip(instructions) {
            let span = instruction.result.span;
            if let Some(profile) = profile(instruction, &mut self.roundings[self.owners[site]]) {
                for (element, register) in span.range().enumerate() {
                    let (value, slope) = (frame[register], slopes[register]);
                    if instruction.is_guarded && slope == 0.0 {
                        continue;
                    }
                    let (size, times) = match &instruction.action {
                        Action::MatVec { matrix, vector, .. } => {
                            let row = matrices[*matrix][element * vector.span.len..].iter();
                            (peak_of_sum(row.zip(&frame[vector.span.range()]).map(|(w, v)| w * v)), vector.span.len)
                        }
                        Action::Product { operands, terms, columns, .. } => {
                            let factors = Action::factors(operands, *terms, *columns, element);
                            (peak_of_sum(factors.map(|[a, b]| frame[a] * frame[b])), *terms)
                        }
                        Action::Fold(Op::Add, operand, lines) => {
                            (peak_of_sum(lines.registers(operand, element).map(|at| frame[at])), lines.terms)
                        }
                        // What makes no new bits can still overflow.
                        Action::Map(op, _) if !op.makes_bits() && *op != Op::Copy => (value, 0),
                        _ => (value, 1),
                    };
                    profile.add(size, slope, times as f64);
                }
            }
            slopes[span.range()].fill(0.0);
        }
    }

    /// The error of a constant is the same at every step, so its slopes add up before they are squared.
    fn file_constants(&mut self, run: &Doubles, slopes: &[f64], by_matrices: &[Vec<f64>]) {
        let tape = &self.tape;
        // A weight that is used in several places has a slot for each.
        let mut weights: FxHashMap<&str, (&[f64], Vec<f64>)> = FxHashMap::default();
        let mut is_weight = FxHashSet::default();
        for (name, slot, _) in &tape.runs[0].weights {
            let (values, slopes) = match *slot {
                Slot::Registers(span) => {
                    is_weight.insert(span.start);
                    (&run.frame[span.range()], &slopes[span.range()])
                }
                Slot::Matrix(matrix) | Slot::Columns { matrix, .. } => {
                    (&run.matrices[matrix][..], &by_matrices[matrix][..])
                }
            };
            let (_, totals) = weights.entry(name).or_insert_with(|| (values, vec![0.0; values.len()]));
            slope::add_scaled(totals, 1.0, slopes);
        }
        for (name, (values, slopes)) in weights {
            let profile = self.weights.entry(name.to_owned()).or_default();
            for (value, slope) in values.iter().zip(slopes) {
                if values.len() <= FEW { profile.add_constant(*value, slope) } else { profile.add(*value, slope, 1.0) }
            }
        }
        let literals = tape.constants.iter().map(|constant| constant.0).filter(|span| span.start >= tape.state.len);
        for span in literals.filter(|span| !is_weight.contains(&span.start)) {
            // A literal is lowered just before the instruction that reads it, or another of the same equation.
            let reader = tape.instructions.partition_point(|instruction| instruction.result.span.start < span.start);
            if let Some(owner) = self.owners.get(reader) {
                span.range().for_each(|at| self.roundings[*owner].always.add_constant(run.frame[at], slopes[at]));
            }
        }
    }

    pub fn into_profiles(mut self) -> Profiles {
        let variables = self.names.into_iter().map(|(name, at)| (name, std::mem::take(&mut self.roundings[at])));
        Profiles { variables: variables.collect(), weights: self.weights, inputs: self.inputs.max(1.0) }
    }
}
