//! Compares a run with the reference run on the same tape.

use std::fmt::Display;

use super::distance::{Spread, difference};
use crate::cell::{Span, Tape, Variable};
use crate::exec::{Arithmetic, Frame, Machine, Number};
use crate::number::Value;
use crate::search::Tolerance;

/// A variable, and where the reference run keeps it.
pub struct Pair {
    pub variable: Variable,
    pub reference: Span,
    /// Whether it has a value before the first step.
    from_start: bool,
}

/// A reference this many times smaller than the value is only its own rounding error.
const NEGLIGIBLE: f64 = 1e6;

/// The first element to leave the reference.
#[derive(Clone, Debug)]
pub struct Departed {
    pub variable: String,
    pub register: usize,
    /// Whether the tolerance is a share of a reference that has been 0 so far, and so allows no error.
    pub has_zero_reference: bool,
    /// For people.
    pub text: String,
}

impl Pair {
    /// `peak` is the reference's, if the tolerance is a share of that.
    pub fn departed<N: Number>(
        &self,
        element: usize,
        step: impl Display,
        [value, reference]: [&N; 2],
        peak: Option<&N>,
    ) -> Departed {
        let (value, name) = (value.to_value(), self.variable.element_name(element));
        let is_negligible = |peak: &N| peak.approximate().abs() * NEGLIGIBLE < value.approximate().abs();
        Departed {
            variable: self.variable.name.clone(),
            register: self.variable.span.start + element,
            has_zero_reference: value.is_finite() && peak.is_some_and(is_negligible),
            text: format!("step {step}: {name} is {value}, not {}", reference.to_value()),
        }
    }
}

pub struct Comparison {
    pairs: Vec<Pair>,
    pub tolerance: Tolerance,
    rough_tolerance: f64,
    pub needs_readout: bool,
    /// Whether it looks at more than the states and the readout, which are all that a cruise shows.
    pub needs_locals: bool,
}

/// Where a run is first too far from the reference.
pub struct Excess<'c> {
    /// The position of the pair among those that are compared.
    index: usize,
    pub pair: &'c Pair,
    pub element: usize,
}

impl Excess<'_> {
    pub fn departed<A: Arithmetic>(&self, machine: &Machine<'_, A>, lane: usize, peaks: &[A::Number]) -> Departed {
        let Self { index, pair, element } = *self;
        let numbers = [pair.variable.span, pair.reference].map(|span| machine.get(span.start + element, lane));
        pair.departed(element, machine.steps(lane), numbers, peaks.get(index))
    }
}

/// The distance from the reference is a number too large to compute.
pub struct TooLarge;

impl Comparison {
    pub fn new(tape: &Tape, names: &[&str], tolerance: Tolerance) -> Self {
        let pairs = names.iter().filter_map(|name| Some((tape.runs[0].variable(name)?, tape.runs[1].variable(name)?)));
        Self::of(tape, pairs, tolerance)
    }

    /// Demands that every state equal the reference's.
    pub fn of_states(tape: &Tape) -> Self {
        let pairs = tape.runs[0].states.iter().zip(&tape.runs[1].states);
        Self::of(tape, pairs.filter(|pair| !pair.0.is_carried), Tolerance::none())
    }

    fn of<'t>(tape: &Tape, pairs: impl Iterator<Item = (&'t Variable, &'t Variable)>, tolerance: Tolerance) -> Self {
        let run = &tape.runs[0];
        let pair = |(variable, reference): (&Variable, &Variable)| Pair {
            variable: variable.clone(),
            reference: reference.span,
            from_start: run.has_start_value(variable),
        };
        let pairs: Vec<Pair> = pairs.map(pair).collect();
        let needs_readout =
            run.readout.iter().any(|readout| pairs.iter().any(|pair| pair.variable.span == readout.span));
        let needs_locals = pairs.iter().any(|pair| !pair.from_start);
        Self { needs_locals, pairs, rough_tolerance: tolerance.amount.approximate(), tolerance, needs_readout }
    }

    /// How many peaks a word carries: for each variable, the reference's element of largest magnitude so far.
    pub fn peaks(&self) -> usize {
        if self.tolerance.is_relative { self.pairs.len() } else { 0 }
    }

    pub fn pairs_at(&self, step: u64) -> impl Iterator<Item = (usize, &Pair)> {
        self.pairs.iter().enumerate().filter(move |pair| step > 0 || pair.1.from_start)
    }

    /// Brings `peaks` up to date, and compares every element.
    #[inline]
    pub fn judge<A: Arithmetic>(
        &self,
        machine: &Machine<'_, A>,
        lane: usize,
        peaks: &mut [A::Number],
    ) -> Result<Option<Excess<'_>>, TooLarge> {
        for (index, pair) in self.pairs_at(machine.steps(lane)) {
            let references = machine.read(pair.reference, lane);
            if let Some(peak) = peaks.get_mut(index) {
                references.clone().for_each(|reference| raise(peak, reference));
            }
            for (element, (value, reference)) in machine.read(pair.variable.span, lane).zip(references).enumerate() {
                if !self.is_close(value, reference, peaks.get(index)).ok_or(TooLarge)? {
                    return Ok(Some(Excess { index, pair, element }));
                }
            }
        }
        Ok(None)
    }

    /// As [`Self::judge`] after a step in doubles, but it says no when in doubt.
    #[inline]
    pub fn is_surely_close(&self, frame: &Frame, peaks: &mut [f64]) -> bool {
        if let ([pair], [peak]) = (self.pairs.as_slice(), &mut *peaks)
            && pair.reference.len == 1
        {
            let (a, b) = (frame[pair.variable.span.start], frame[pair.reference.start]);
            *peak = if b.abs() > peak.abs() && b.is_finite() { b } else { *peak };
            return a == b || self.estimate(a, b, peak.abs()) == Some(true);
        }
        self.pairs.iter().enumerate().all(|(index, pair)| {
            let references = &frame[pair.reference.range()];
            let scale = peaks.get_mut(index).map_or(1.0, |peak| {
                references.iter().for_each(|reference| raise(peak, reference));
                peak.abs()
            });
            let mut pairs = frame[pair.variable.span.range()].iter().zip(references);
            pairs.all(|(&a, &b)| a == b || self.estimate(a, b, scale) == Some(true))
        })
    }

    /// As [`Self::errors`] after a step in doubles.
    #[inline]
    pub fn measure(&self, frame: &Frame, spread: &mut Spread) {
        for pair in &self.pairs {
            for (a, b) in pair.variable.span.range().zip(pair.reference.range()) {
                spread.add(if frame[a] == frame[b] { 0.0 } else { (frame[a] - frame[b]).abs() });
            }
        }
    }

    #[inline]
    pub fn is_close<N: Number>(&self, value: &N, reference: &N, peak: Option<&N>) -> Option<bool> {
        let scale = peak.map_or(1.0, |peak| peak.approximate().abs());
        self.estimate(value.approximate(), reference.approximate(), scale).or_else(|| {
            self.is_exactly_close(&value.to_value(), &reference.to_value(), &peak.map_or(Value::ONE, N::to_value))
        })
    }

    #[inline]
    fn estimate(&self, a: f64, b: f64, scale: f64) -> Option<bool> {
        let (distance, limit) = ((a - b).abs(), self.rough_tolerance * scale);
        // Far more than the error of either side. It is not finite if any input is not.
        let doubt = (a.abs() + b.abs() + limit) * 1e-14 + (1.0 + scale + self.rough_tolerance) * 1e-300;
        ((distance - limit).abs() > doubt).then_some(distance < limit)
    }

    #[inline(never)]
    fn is_exactly_close(&self, value: &Value, reference: &Value, scale: &Value) -> Option<bool> {
        if value == reference || !value.is_finite() || !reference.is_finite() || self.tolerance.amount.is_zero() {
            return Some(value == reference);
        }
        let limit = scale.abs().real()?.mul(self.tolerance.amount.real()?.as_ref());
        Some(value.real()?.add(&reference.real()?.neg()).map(|distance| Value::from(distance).abs())? <= limit.into())
    }

    /// The distance of each element from the reference, to the nearest double.
    pub fn errors<A: Arithmetic>(&self, machine: &Machine<'_, A>, lane: usize) -> impl Iterator<Item = f64> {
        let pairs = self.pairs_at(machine.steps(lane));
        pairs
            .flat_map(move |(_, pair)| machine.read(pair.variable.span, lane).zip(machine.read(pair.reference, lane)))
            .map(|(value, reference)| difference(&value.to_value(), &reference.to_value()).abs())
    }
}

/// Makes `peak` the finite one of larger magnitude.
#[inline]
fn raise<N: Number>(peak: &mut N, candidate: &N) {
    let (new, old) = (candidate.approximate().abs(), peak.approximate().abs());
    let is_larger = match candidate.identical(peak) {
        true => false,
        // Rounding to a double keeps the order, if it keeps them apart.
        _ if new != old && new.is_normal() && old.is_normal() => new > old,
        _ => Some(candidate.to_value()).is_some_and(|new| new.is_finite() && new.abs() > peak.to_value().abs()),
    };
    if is_larger {
        *peak = candidate.clone();
    }
}
