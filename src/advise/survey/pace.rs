//! Whether an element of a state grows by the equations' own doing.

use super::inputs::inputs;
use crate::advise::trend::{Pace, Trend};
use crate::base::error::Result;
use crate::number::Role;
use crate::search::{Budget, Search};

/// The most operations and steps that are run.
const WORK: u64 = 500_000_000;
const MOST_STEPS: u64 = 1 << 20;
/// On fewer laps of a signal, a state may only be following its input up.
const LEAST_LAPS: u64 = 4;

/// How the element of this name grows on a far longer input than the row's: a larger word, or its one recording looped.
pub fn pace(row: &Search, element: &str, budget: &Budget<'_>) -> Result<Option<Pace>> {
    let mut run = row.in_doubles(Role::Final)?;
    let tape = run.tape.clone();
    let state =
        tape.runs[0].states.iter().find(|state| !state.is_carried && element.split('[').next() == Some(&state.name));
    let register =
        state.and_then(|state| state.span.range().find(|at| state.element_name(at - state.span.start) == element));
    let steps = (WORK / run.cost()).min(MOST_STEPS);
    let lap = row.the_task().signal().map(|signal| signal.recording(row.recordings().start).steps);
    let Some(register) = register.filter(|_| steps > lap.unwrap_or(0).saturating_mul(LEAST_LAPS)) else {
        return Ok(None);
    };

    let mut longer = row.bounded(Some(steps.into()));
    longer.options.repeat = lap.is_some();
    let Some((_, input)) = inputs(&longer, steps, steps).into_iter().next() else { return Ok(None) };
    let mut trend = Trend::new(run.frame[register]);
    for (step, samples) in (1..).zip(input) {
        if budget.check().is_err() {
            return Ok(None);
        }
        run.step(&samples?);
        trend.add(step, run.frame[register]);
    }
    Ok(trend.pace())
}
