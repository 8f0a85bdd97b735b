//! Seeks the shortest signal on which anything overflows.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::climb::{Climber, climb};
use super::lab::{Work, unless_failed};
use super::probes::{corners, probes};
use crate::base::error::Result;
use crate::exec::{self, Abort, Arithmetic, Interrupted, Job, Machine, Overflowed, Program};
use crate::number::Value;
use crate::search::Budget;
use crate::search::bound::found::Overflow;
use crate::search::bound::query::{Query, SHORT, USUAL};
use crate::tape::{Action, Instruction, Tape};

/// So many results are climbed: those that come nearest to the ends of their formats.
const MOST_TARGETS: usize = 12;
const PROBES: usize = 8;
const CORNERS: usize = 64;
/// Rounding may add so much to what doubles give.
const NEARLY: f64 = 0.9;

/// Shows `see` each overflow that counts, with its step from 1, for as long as that asks for more.
struct Watch<'a> {
    query: &'a Query,
    signal: &'a [f64],
    see: &'a mut dyn FnMut(usize, Overflowed) -> bool,
}

impl Job for Watch<'_> {
    type Output = Result<(), Interrupted>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let mut machine = Machine::watching_overflow(program);
        for (samples, step) in self.signal.chunks(program.tape.input.len).zip(1..) {
            machine.feed(&samples.iter().copied().map(Value::Double).collect_vec())?;
            machine.readout()?;
            let counts = |overflowed: &Overflowed| overflowed.site.is_some() || self.query.samples_overflow;
            if !machine.take_overflows().filter(counts).all(|overflowed| (self.see)(step, overflowed)) {
                break;
            }
        }
        Ok(())
    }
}

fn describe(tape: &Tape, Overflowed { site, element }: Overflowed) -> String {
    let Some(Instruction { variable, shape, place, .. }) = site.map(|site| &tape.instructions[site]) else {
        let (input, element) = tape.runs[0].sample(element).expect("the column is of an input");
        return format!("the sample {}", input.element_name(element));
    };
    let expression = crate::base::text::shorten(&place.text().split_whitespace().join(" "), 60);
    let subscript = if shape.len() > 1 { shape.subscript(element) } else { String::new() };
    format!("`{expression}` of {variable}{subscript}")
}

/// Runs as much of `signal` as could overflow sooner than the `soonest` so far.
pub fn try_for_sooner(
    query: &Query,
    signal: &[f64],
    soonest: &mut Option<Overflow>,
    budget: &Budget<'_>,
) -> Result<(), Abort> {
    let len = soonest.as_ref().map_or(signal.len(), |soonest| soonest.signal.len().saturating_sub(query.width()));
    let (tape, signal) = (query.search.own_tape()?, &signal[..len.min(signal.len())]);
    let see = &mut |step: usize, overflowed| {
        *soonest =
            Some(Overflow { signal: signal[..step * query.width()].to_vec(), what: describe(&tape, overflowed) });
        false
    };
    if !signal.is_empty() {
        exec::run(&tape, query.search.settings(budget), Watch { query, signal, see })?;
    }
    Ok(())
}

/// The elements of a vector or a matrix that overflow on `witness` or on some plain signals. The soonest overflow of a
/// network is often in a sum of its input, and hides the counters that run away later.
pub fn elements(query: &Query, variable: &str, witness: &[f64], budget: &Budget<'_>) -> Result<Vec<usize>, Abort> {
    let (tape, mut elements) = (query.search.own_tape()?, BTreeSet::new());
    let len = tape.runs[0].variable(variable).map_or(0, |variable| variable.span.len);
    let see = &mut |_, Overflowed { site, element }| {
        let is_own = |of: &Instruction| of.variable == variable && of.result.span.len == len;
        elements.extend(site.filter(|site| is_own(&tape.instructions[*site])).map(|_| element));
        true
    };
    let (steps, work) = (query.allowing(USUAL / 2), Work::new(query, std::slice::from_ref(&tape)));
    let corners = corners(query, steps).take(work.steps(4.0, steps).clamp(1, CORNERS));
    for signal in corners.chain([witness.to_vec()]).filter(|_| len > 1) {
        exec::run(&tape, query.search.settings(budget), Watch { query, signal: &signal, see })?;
    }
    Ok(elements.into_iter().collect())
}

pub fn soonest_overflow(query: &Query, budget: &Budget<'_>) -> Result<Option<Overflow>> {
    let tape = query.search.own_tape()?;
    let weights = tape.runs[0].overflowed_weight_names().map(|names| format!("the weights ({names})"));
    let literals = tape.runs[0].overflowed_literal_names().map(|names| format!("the literals ({names})"));
    let mut soonest = weights.or(literals).map(|what| Overflow { signal: Vec::new(), what });
    if soonest.is_none() {
        unless_failed(seek(query, &mut soonest, budget))?;
    }
    Ok(soonest)
}

/// A register, a sign, and how far it may go that way.
type Target = (usize, f64, f64);

/// One element of each of the instructions that come nearest to overflowing on `signals`.
fn targets(tape: &Tape, climber: &mut Climber, signals: &[Vec<f64>]) -> Vec<Target> {
    let mut peaks = vec![0.0; tape.registers];
    for signal in signals {
        climber.follow(signal, |frame, _| {
            peaks.iter_mut().zip(frame).for_each(|(peak, value)| *peak = value.abs().max(*peak))
        });
    }
    let of_instruction = |instruction: &Instruction| {
        let [low, high] = match &instruction.action {
            Action::Scale { scaled, .. } => scaled.ends()?.map(f64::from),
            _ => instruction.format.ends(),
        };
        let register = instruction.result.span.range().max_by(|a, b| peaks[*a].total_cmp(&peaks[*b]))?;
        Some((peaks[register] / high, [(register, 1.0, high), (register, -1.0, -low)])).filter(|target| target.0 > 0.0)
    };
    let rounding =
        tape.instructions.iter().filter(|of| !of.action.only_moves() && of.format != crate::number::Format::TRUTH);
    let nearest = rounding.filter_map(of_instruction).sorted_by(|a, b| b.0.total_cmp(&a.0)).dedup_by(|a, b| a.0 == b.0);
    nearest.take(MOST_TARGETS).flat_map(|target| target.1).collect()
}

fn seek(query: &Query, soonest: &mut Option<Overflow>, budget: &Budget<'_>) -> Result<(), Abort> {
    let tape = query.search.own_tape()?;
    let (work, mut climber) = (Work::new(query, std::slice::from_ref(&tape)), Climber::new(&tape)?);
    let signals = probes(query, PROBES, query.allowing(work.steps(0.5 / PROBES as f64, 1).min(4 * USUAL)));
    signals.iter().try_for_each(|signal| try_for_sooner(query, signal, soonest, budget))?;

    let (most_work, step_work) = (work.share(0.5), 8 * climber.step_work());
    let surveyed = query.allowing((most_work / step_work / 4).min(USUAL as u64) as usize);
    let targets = targets(&tape, &mut climber, &probes(query, PROBES, surveyed));
    // Each with its best signal so far. No signal of `fails` steps has been found to overflow.
    let (mut targets, mut fails) = (targets.into_iter().map(|target| (target, Vec::new())).collect_vec(), 0);
    loop {
        let known = soonest.as_ref().map(|soonest| soonest.signal.len() / query.width());
        let steps = query
            .allowing((2 * fails).min(known.map_or(usize::MAX, |known| fails.midpoint(known))).min(climber.longest()));
        if steps <= fails || known == Some(steps) {
            return Ok(());
        }
        let mut is_hopeless = Vec::new();
        for ((register, sign, end), signal) in &mut targets {
            if climber.work + steps as u64 * step_work > most_work {
                return Ok(());
            }
            let summit = climb(query, &mut [(&mut climber, *register, *sign)], signal, steps, &budget.deadline)?;
            let is_near = summit.value > NEARLY * *end || summit.value.is_nan();
            if is_near {
                try_for_sooner(query, &summit.signal, soonest, budget)?;
            }
            is_hopeless.push(!is_near && !summit.remembers && steps >= SHORT);
            *signal = summit.signal;
        }
        targets = targets.into_iter().zip(is_hopeless).filter(|target| !target.1).map(|target| target.0).collect();
        if soonest.as_ref().is_none_or(|soonest| soonest.signal.len() > steps * query.width()) {
            fails = steps;
        }
    }
}
