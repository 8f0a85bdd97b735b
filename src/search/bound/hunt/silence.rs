//! What a run does for ever once its input is 0.

use itertools::Itertools;

use super::lab::{Lab, numbers};
use crate::exec::{Batches, Interrupted, Output};
use crate::number::Numbers;
use crate::search::bound::found::Witness;
use crate::search::bound::query::LONGEST;

#[derive(Clone, Copy)]
pub struct Cycle {
    /// How many steps of silence it takes to come once round it.
    pub steps: u64,
    pub period: u64,
    /// The watched value of the largest magnitude in it, and its element.
    pub peak: (f64, usize),
}

/// The cycle that each of `count` `states` falls into, if Brent's method finds it within so many steps.
pub fn cycles(
    run: &dyn Batches,
    width: usize,
    (states, count): (&Numbers, usize),
    most_steps: u64,
) -> Result<Vec<Option<Cycle>>, Interrupted> {
    let (mut batch, silence) = (run.batch(count), vec![numbers(&vec![0.0; width]); count]);
    let (mut outputs, len) = (vec![Output::default(); count], states.len() / count);
    batch.restore(0, states);
    let (mut marked, mut now, mut marked_at) = (states.clone(), Numbers::default(), 0);
    let (mut cycles, mut peaks) = (vec![None; count], vec![(0.0, 0); count]);
    for steps in 1..=most_steps {
        outputs.iter_mut().for_each(|output| output.rows.clear());
        batch.read(&silence, &mut outputs)?;
        batch.save(&mut now);
        for (lane, cycle) in cycles.iter_mut().enumerate().filter(|lane| lane.1.is_none()) {
            let values = outputs[lane].rows.doubles().iter().copied().zip(0..);
            peaks[lane] =
                values.fold(peaks[lane], |peak, next| if next.0.abs() > f64::abs(peak.0) { next } else { peak });
            if (lane * len..(lane + 1) * len).all(|at| now.get(at) == marked.get(at)) {
                *cycle = Some(Cycle { steps, period: steps - marked_at, peak: peaks[lane] });
            }
        }
        if cycles.iter().all(Option::is_some) {
            break;
        }
        // Marks that are a quarter further each find a short cycle soon after it has begun.
        if steps > marked_at + marked_at / 4 {
            (marked, marked_at) = (now.clone(), steps);
            peaks.fill((0.0, 0));
        }
    }
    Ok(cycles)
}

/// The largest cycle that one of `signals` leaves, with its period. Under `sr` nothing repeats for sure.
pub fn largest(lab: &mut Lab<'_>, signals: &[Vec<f64>]) -> Result<Option<(Witness, u64)>, Interrupted> {
    let longest = signals.iter().map(Vec::len).max().unwrap_or(0) / lab.query.width();
    let signals = &signals[signals.len() - lab.work.steps(0.25, longest).clamp(1, signals.len())..];
    if lab.tapes[0].is_stochastic() || !lab.query.inputs.inner.iter().all(|range| range.contains(0.0)) {
        return Ok(None);
    }
    let mut states = Numbers::default();
    for signal in signals {
        let mut batch = lab.runs[0].batch(1);
        batch.read(&[numbers(signal)], &mut [Output::default()])?;
        let mut state = Numbers::default();
        batch.save(&mut state);
        (0..state.len()).for_each(|at| states.push(state.get(at)));
    }
    let (width, most_steps) = (lab.query.width(), lab.work.steps(0.4, signals.len()).min(LONGEST));
    let found = cycles(lab.runs[0], width, (&states, signals.len()), most_steps as u64)?;
    let found = found.into_iter().zip(signals).filter_map(|(cycle, signal)| Some((cycle?, signal))).collect_vec();
    let largest = found
        .into_iter()
        .filter(|found| found.0.peak.0 != 0.0)
        .filter(|(cycle, signal)| {
            lab.query.steps.is_none_or(|most| (signal.len() / width) as u64 + cycle.steps <= most)
        })
        .min_by(|a, b| b.0.peak.0.abs().total_cmp(&a.0.peak.0.abs()));
    Ok(largest.map(|(Cycle { steps, period, peak: (value, element) }, signal)| {
        let signal = signal.iter().copied().chain(std::iter::repeat_n(0.0, steps as usize * width)).collect();
        (Witness { signal, value: value.abs(), element }, period)
    }))
}
