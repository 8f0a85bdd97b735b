//! Builds a signal step by step on the rounded run itself. Many samples are tried at each step, and the few best states
//! go on. That is how roundings are made to fall the same way.

use itertools::Itertools;

use super::climb::Plan;
use super::lab::{Aim, Lab, measures, numbers};
use crate::exec::{Interrupted, LANES, Output};
use crate::number::Numbers;

/// How many states go on from each step.
const BEAM: usize = 6;
/// The most samples that are tried at a step.
const MOST_LANES: usize = 4 * LANES;
/// With no plan, it ends after so many steps without a gain.
const PATIENCE: usize = 96;
/// How much dearer a step is here, where each state is put in and taken out.
const HANDLING: usize = 2;

/// The last steps of a plan, as many as `share` of the work pays for, with each state scored by the plan's slopes.
pub fn along(lab: &mut Lab<'_>, plan: &Plan, share: f64) -> Result<(), Interrupted> {
    let (width, affordable) = (lab.query.width(), lab.work.steps(share, LANES) / HANDLING);
    let steps = affordable.min(plan.signal.len() / width);
    let lanes = (LANES * (affordable / steps.max(1))).clamp(LANES, MOST_LANES);
    steer(lab, &plan.signal[..plan.signal.len() - steps * width], plan.aim, Some(plan), [steps, lanes]).map(drop)
}

/// Carries `signal` on with whatever does best at each step. Tells the best signal of its own.
pub fn greedily(lab: &mut Lab<'_>, signal: &[f64], aim: Aim, share: f64) -> Result<Vec<f64>, Interrupted> {
    let before = signal.len() / lab.query.width();
    let steps = lab.query.allowing(before + lab.work.steps(share, LANES) / HANDLING).saturating_sub(before);
    steer(lab, signal, aim, None, [steps, LANES])
}

/// A sample to try. Of the states that go on, each first tries the `usual` one.
fn sample(lab: &mut Lab<'_>, turn: usize, usual: &[f64]) -> Vec<f64> {
    let (ranges, dice) = (&lab.query.inputs.inner, &mut lab.dice);
    let only = dice.below(2 * ranges.len());
    let each = ranges.iter().zip(usual).enumerate().map(|(column, (&range, &usual))| match turn {
        0 => usual,
        _ if only < ranges.len() && only != column => usual,
        1 => range.low,
        2 => range.high,
        _ if turn.is_multiple_of(3) => dice.anywhere(range),
        _ => dice.near(usual, range),
    });
    each.collect()
}

fn steer(
    lab: &mut Lab<'_>,
    before: &[f64],
    aim: Aim,
    plan: Option<&Plan>,
    [steps, lanes]: [usize; 2],
) -> Result<Vec<f64>, Interrupted> {
    if steps < BEAM {
        return Ok(before.to_vec());
    }
    let (width, mut states) = (lab.query.width(), lab.checkpoint(before)?.states);
    let (first, lens) = (before.len() / width, states.each_ref().map(Numbers::len));
    let runs = lab.runs[..=aim.measure as usize].iter();
    let mut batches =
        runs.map(|run| (run.batch(lanes), vec![Output::default(); lanes], Numbers::default())).collect_vec();
    // For each step, each state that goes on: the one that it came from, and its sample. And their lanes.
    let (mut history, mut beam) = (Vec::<Vec<(usize, Vec<f64>)>>::new(), vec![0]);
    let mut best = (f64::NEG_INFINITY, 0, (0, Vec::new()));
    let middle = lab.query.inputs.inner.iter().map(|range| range.middle()).collect_vec();
    for step in 0..steps {
        let usual = |parent: usize| match (plan, history.last()) {
            (Some(plan), _) => &plan.signal[(first + step) * width..][..width],
            (None, Some(last)) => &last[parent].1[..],
            (None, None) => &middle[..],
        };
        let samples =
            (0..lanes).map(|lane| numbers(&sample(lab, lane / beam.len(), usual(lane % beam.len())))).collect_vec();
        for ((batch, outputs, parents), (states, len)) in batches.iter_mut().zip(states.iter_mut().zip(lens)) {
            parents.clear();
            for parent in beam.iter().cycle().take(lanes) {
                (parent * len..(parent + 1) * len).for_each(|at| parents.push(states.get(at)));
            }
            outputs.iter_mut().for_each(|output| output.rows.clear());
            batch.restore((first + step) as u64, parents);
            batch.read(&samples, outputs)?;
            batch.save(states);
        }
        lab.work.spend_steps(HANDLING, lanes);

        let value = |lane: usize| {
            let rows = [0, aim.measure as usize].map(|run| &batches[run].1[lane].rows);
            let value = measures(rows, aim.element)[aim.measure as usize];
            if value.is_infinite() { value.abs() } else { aim.sign * value }
        };
        let score = |lane: usize| match plan.filter(|_| step + 2 < steps) {
            None => value(lane),
            Some(plan) => {
                let of_run = |((slopes, states), len): ((&Vec<f64>, &Numbers), usize)| -> f64 {
                    let slopes = &slopes[(first + step) * len..][..len];
                    slopes.iter().zip(&states.doubles()[lane * len..]).map(|(slope, state)| slope * state).sum()
                };
                plan.by_states.iter().zip(&states).zip(lens).map(of_run).sum()
            }
        };
        let entry = |lane: usize| (lane % beam.len(), samples[lane].doubles().to_vec());
        let top = (0..lanes).min_by(|a, b| value(*b).total_cmp(&value(*a))).expect("there are lanes");
        if value(top) > best.0 {
            best = (value(top), step, entry(top));
        }
        let ranked = (0..lanes).map(|lane| (score(lane), lane)).sorted_by(|a, b| b.0.total_cmp(&a.0));
        let chosen = ranked.dedup_by(|a, b| a.0 == b.0).take(BEAM).map(|ranked| ranked.1).collect_vec();
        history.push(chosen.iter().map(|lane| entry(*lane)).collect());
        beam = chosen;
        if best.0.is_infinite() || (plan.is_none() && step > best.1 + PATIENCE) {
            break;
        }
    }
    drop(batches);

    let (_, last, (mut parent, sample)) = best;
    let mut samples = vec![&sample];
    for step in history[..last].iter().rev() {
        samples.push(&step[parent].1);
        parent = step[parent].0;
    }
    let signal = before.iter().chain(samples.into_iter().rev().flatten()).copied().collect_vec();
    lab.run_from_start(std::slice::from_ref(&signal))?;
    Ok(signal)
}
