//! What a precision does to a model whose equations are linear: to its poles, to its frequency response, and in silence.

mod linear;

use itertools::Itertools;
use nalgebra::Complex;

use self::linear::Linear;
use crate::base::error::Result;
use crate::exec::{self, Abort, Output};
use crate::number::{Numbers, Precision, Role, Value};
use crate::search::bound::{Cycle, cycles};
use crate::search::{Budget, Search, Stop};
use crate::tape::{Span, Tape};

/// A larger model is not looked at.
const MOST_STATES: usize = 64;
const MOST_REGISTERS: usize = 1 << 14;
/// The response is taken at so many frequencies, evenly on a logarithmic scale, and at those of the poles.
const FREQUENCIES: i32 = 400;
/// The most steps of the signal and of the silence after it, and the longest cycle that is found.
const MOST_STEPS: u64 = 1 << 18;
const LONGEST_CYCLE: u64 = 1 << 12;
/// A gain counts from so many decibels below the highest.
const PASSING: f64 = 3.02;

/// Each pair is of the true coefficients, and of the rounded ones.
pub struct Filter {
    /// As [`Linear::poles`].
    pub poles: [Vec<Complex<f64>>; 2],
    /// Cycles a step, and the gains there in decibels.
    pub response: Vec<(f64, [f64; 2])>,
    /// Steps a second, if the signal says.
    pub rate: Option<u32>,
    /// What the output does for ever once the signal has ended, though it should die away.
    pub cycle: Option<Cycle>,
}

impl Filter {
    /// Where the gain is furthest off, among the frequencies that the filter passes before or after the rounding.
    pub fn worst_gain(&self) -> Option<(f64, [f64; 2])> {
        let finite = self.response.iter().copied().filter(|(_, gains)| gains[0].is_finite() && !gains[1].is_nan());
        let highest = finite.clone().map(|(_, gains)| gains[0]).fold(f64::NEG_INFINITY, f64::max);
        let passed = finite.filter(|(_, gains)| gains[0] > highest - PASSING);
        passed.max_by(|(_, a), (_, b)| (a[0] - a[1]).abs().total_cmp(&(b[0] - b[1]).abs()))
    }
}

impl Search {
    /// `None` unless the model is linear, with one input and one watched number. It is of the first recording.
    pub(super) fn filter(&self, budget: &Budget<'_>) -> Result<Option<Filter>> {
        let own = self.own_tape()?;
        let is_small = own.state.len <= MOST_STATES && own.registers <= MOST_REGISTERS && own.input.len == 1;
        if !is_small || !self.criterion.watches() || self.watched().len() != 1 || linear::varying(&own).is_none() {
            return Ok(None);
        }
        let exact = self.model.0.tape(&self.params, &[&"fp64".parse::<Precision>()?.in_role(Role::Reference)])?;
        let found = || -> Result<Option<Filter>, Abort> {
            let (Some(exact), Some(rounded)) = (self.linear(&exact, budget)?, self.linear(&own, budget)?) else {
                return Ok(None);
            };
            let (Some(before), Some(after)) = (exact.poles(), rounded.poles()) else { return Ok(None) };
            let slowest = before.first().map_or(0.0, |pole| pole.norm());
            let cycle =
                if slowest < 1.0 && !exact.has_offset { self.limit_cycle(&own, slowest, budget)? } else { None };

            let of_poles =
                before.iter().chain(&after).map(|pole| pole.arg() / std::f64::consts::TAU).filter(|at| *at > 0.0);
            // Two decades below the slowest pole, little changes any more.
            let corners = before.iter().map(|pole| pole.ln().norm() / std::f64::consts::TAU).filter(|at| *at > 0.0);
            let lowest = (corners.fold(0.1, f64::min) / 100.0).max(1e-9);
            let even =
                (0..=FREQUENCIES).map(|step| lowest * (0.5 / lowest).powf(f64::from(step) / f64::from(FREQUENCIES)));
            let frequencies = even.chain(of_poles.filter(|at| *at > lowest)).sorted_by(f64::total_cmp);
            let response = frequencies.map(|at| (at, [exact.gain(at), rounded.gain(at)])).collect();
            let rate = self.the_signal().recording(self.recordings().start);
            let rate = rate.rate().filter(|_| rate.frames().is_none());
            Ok(Some(Filter { poles: [before, after], response, rate, cycle }))
        };
        found().or_else(|abort| Stop::of(abort).map(|_| None))
    }

    fn output(&self, tape: &Tape) -> Option<Span> {
        tape.runs[0].variable(self.watched()[0]).map(|variable| variable.span).filter(|span| span.len == 1)
    }

    /// With each constant as a run of `tape` works it out.
    fn linear(&self, tape: &Tape, budget: &Budget<'_>) -> Result<Option<Linear>, Abort> {
        let Some(output) = self.output(tape) else { return Ok(None) };
        let mut outputs = [Output::default()];
        let all = [Span { start: 0, len: tape.registers }];
        exec::with_batches(tape, self.settings(budget), &all, true, |run| {
            let mut silence = Numbers::default();
            silence.push(Value::ZERO);
            run.batch(1).read(&[silence], &mut outputs)
        })?;
        let frame = (0..tape.registers).map(|register| outputs[0].rows.get(register).approximate()).collect();
        Ok(Linear::of(tape, frame, output.start))
    }

    /// Runs the signal, and then silence for as long as the pole of radius `slowest` takes to die away.
    fn limit_cycle(&self, tape: &Tape, slowest: f64, budget: &Budget<'_>) -> Result<Option<Cycle>, Abort> {
        let Some(output) = self.output(tape).filter(|_| !tape.is_stochastic()) else { return Ok(None) };
        let mut signal = Numbers::default();
        self.samples(self.recordings().start, self.last_size().min(MOST_STEPS)).append(MOST_STEPS, &mut signal)?;
        let quiet = ((40.0 / (1.0 - slowest)) as u64).clamp(5 * LONGEST_CYCLE, MOST_STEPS);
        exec::with_batches(tape, self.settings(budget), &[output], true, |run| {
            let (mut batch, mut outputs, mut state) = (run.batch(1), [Output::default()], Numbers::default());
            batch.read(&[signal], &mut outputs)?;
            batch.save(&mut state);
            let loudest = outputs[0].rows.doubles().iter().fold(0.0, |peak, value| value.abs().max(peak));
            // A float always ends among its least numbers.
            Ok(cycles(run, 1, (&state, 1), 2 * quiet)?[0].filter(|cycle| cycle.peak.0.abs() > loudest * f64::EPSILON))
        })
    }
}
