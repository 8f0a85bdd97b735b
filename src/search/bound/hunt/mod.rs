//! Seeks the signals that do the most harm. Whatever is reported has been read from a run of the ordinary executor.
//!
//! `probes` are plain signals to start from. `climb` follows gradients in doubles, which for a linear model gives the
//! signs of the impulse response at once. `steer` and `Lab::mutate` work on the rounded run itself, where roundings can be
//! lined up. `overflow` seeks the soonest overflow, and `silence` what lasts once the input is 0.

mod climb;
mod lab;
mod overflow;
mod probes;
mod silence;
mod steer;

use itertools::{Itertools, iproduct};

use self::climb::Climber;
use self::lab::{Aim, Lab, Measure, Work, unless_failed};
pub use self::overflow::soonest_overflow;
pub use self::silence::{Cycle, cycles};
use super::found::{Bounds, Found, Overflow, Witness};
use super::query::{Query, SHORT, USUAL};
use crate::base::error::Result;
use crate::exec::{Abort, LANES, Output};
use crate::search::Budget;

/// So many elements of a variable are tried, and so many of those are steered.
const MOST_ELEMENTS: usize = 4;
const MOST_STEERED: usize = 2;

impl Query {
    /// The element of `variable` that `witness` is about, after each step: in the model's run, and in the reference's.
    pub fn response(&self, variable: &str, witness: &Witness, budget: &Budget<'_>) -> Result<[Vec<f64>; 2]> {
        Lab::with(self, variable, budget, |lab| {
            lab.runs.map(|run| {
                let mut outputs = [Output::default()];
                // If the time runs out, it is the response so far.
                _ = run.batch(1).read(&[lab::numbers(&witness.signal)], &mut outputs);
                outputs[0]
                    .rows
                    .doubles()
                    .iter()
                    .skip(witness.element)
                    .step_by(lab.watched[0].span.len)
                    .copied()
                    .collect()
            })
        })
    }
}

pub fn hunt(query: &Query, bounds: &Bounds, overflow: Option<Overflow>, budget: &Budget<'_>) -> Result<Found> {
    let mut found = Found { overflow, ..Found::default() };
    let end = Lab::with(query, &bounds.variable, budget, |lab| {
        let end = seek(lab, bounds, &mut found);
        found.reached = lab.best.clone();
        end
    })?;
    found.is_cut_short = unless_failed(end.and_then(|()| confirm(query, bounds, &mut found, budget)))?;
    Ok(found)
}

/// Measures the error against a far wider reference, and sees whether a witness overflows.
fn confirm(query: &Query, bounds: &Bounds, found: &mut Found, budget: &Budget<'_>) -> Result<(), Abort> {
    lab::confirm_error(query, &bounds.variable, &mut found.reached[1], budget)?;
    for witness in found.reached.iter().filter(|_| !bounds.never_overflows) {
        overflow::try_for_sooner(query, &witness.signal, &mut found.overflow, budget)?;
    }
    if found.overflow.is_some() {
        found.overflowing = overflow::elements(query, &bounds.variable, &found.reached[0].signal, budget)?;
    }
    Ok(())
}

pub fn refutes(query: &Query, tolerance: f64, budget: &Budget<'_>) -> Result<bool> {
    let (signals, mut overflow) = (probes::probes(query, 4, query.allowing(2 * SHORT)), None);
    let mut is_refuted = query.has_overflowing_constant(&*query.search.own_tape()?);
    for signal in &signals {
        unless_failed(overflow::try_for_sooner(query, signal, &mut overflow, budget))?;
    }
    is_refuted |= overflow.is_some();
    for variable in &query.variables {
        if is_refuted {
            break;
        }
        // Doubles stand in for the truth here, so an error must be well past the tolerance.
        let run = |lab: &mut Lab<'_>| {
            lab.run_from_start(&signals).map(|_| is_refuted = lab.best[1].value > tolerance * 1.001)
        };
        unless_failed(Lab::with(query, variable, budget, run)?.map_err(Abort::from))?;
    }
    Ok(is_refuted)
}

fn seek(lab: &mut Lab<'_>, bounds: &Bounds, found: &mut Found) -> Result<(), Abort> {
    let query = lab.query;
    let steps = query.allowing((lab.work.steps(0.1, LANES)).clamp(4 * SHORT, USUAL));
    let probes = probes::probes(query, lab.work.steps(0.3, steps).clamp(4, LANES), steps);
    let peaks = lab.run_from_start(&probes)?;
    if let Some(overflow) = &found.overflow {
        lab.run_from_start(std::slice::from_ref(&overflow.signal))?;
    }
    let elements = (0..peaks.len()).sorted_by(|a, b| peaks[*b].total_cmp(&peaks[*a])).take(MOST_ELEMENTS).collect_vec();
    let is_open = |lab: &Lab<'_>, measure: Measure| lab.best[measure as usize].value < bounds.proved[measure as usize];

    let mut climbers = [Climber::new(&lab.tapes[0])?, Climber::new(&lab.tapes[1])?];
    for measure in [Measure::Size, Measure::Error] {
        let mut plans = Vec::new();
        for (&element, sign) in iproduct!(&elements, [1.0, -1.0]).filter(|_| is_open(lab, measure)).collect_vec() {
            let (aim, share) = (Aim { measure, element, sign }, 0.08 / elements.len() as f64);
            let Some(plan) = climb::plan(lab, &mut climbers, aim, share)? else { break };
            lab.run_from_start(std::slice::from_ref(&plan.signal))?;
            plans.push(plan);
        }
        for plan in plans.iter().sorted_by(|a, b| b.value.total_cmp(&a.value)).take(MOST_STEERED) {
            steer::along(lab, plan, 0.08)?;
        }
    }
    // A state that can hold a value is driven to it, and then held there while the true one moves on.
    for (position, (&element, sign)) in iproduct!(&elements, [1.0, -1.0]).enumerate() {
        let share = 0.3 / (2 * elements.len() - position) as f64;
        let up = steer::greedily(lab, &[], Aim { measure: Measure::Size, element, sign }, share)?;
        steer::greedily(lab, &up, Aim { measure: Measure::Error, element, sign }, share)?;
    }
    for measure in [Measure::Size, Measure::Error] {
        if is_open(lab, measure) {
            lab.prolong(measure, 0.2)?;
            lab.mutate(measure, 0.3)?;
        }
    }

    let mut starts = probes;
    starts.truncate(LANES - 3);
    starts.extend(
        lab.best.iter().map(|best| best.signal.clone()).chain(found.overflow.iter().map(|of| of.signal.clone())),
    );
    lab.work = Work::new(query, &lab.tapes);
    found.cycle = silence::largest(lab, &starts)?;
    Ok(())
}
