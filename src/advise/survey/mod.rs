//! Measures the range of each part of a model on its input, and how much the output moves with it.
//!
//! The equations run in doubles, and then backward from the watched values, each with a random sign. So the square of
//! the slope by a number is, on average, what its error adds to the squared error of the output. That only guides a
//! search: every format that is advised has been run.

mod inputs;
mod pace;
mod profile;
mod slopes;

use self::inputs::inputs;
pub use self::pace::pace;
use self::profile::{Range, Roundings};
use self::slopes::{Profiles, Slopes, Window};
use super::part::{Kind, Part};
use crate::base::error::Result;
use crate::number::{Role, Storage};
use crate::search::{Budget, Search};

/// The most operations that are run forward, and backward.
const FORWARD: u64 = 2_000_000_000;
const BACKWARD: u64 = 300_000_000;
/// A word is no longer than about this.
const LONGEST_WORD: u64 = 1 << 16;
/// The steps of a window, the windows in an input, and the numbers that all windows keep.
const LEAST_WINDOW: u64 = 16;
const MOST_WINDOWS: u64 = 4;
const MOST_KEPT: u64 = 1 << 22;
/// How often a window is gone through, with other signs, if that takes little.
const MOST_PASSES: u64 = 8;

pub struct Survey {
    profiles: Profiles,
    is_signal: bool,
}

/// What else bears on the noise of a part.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub is_fused: bool,
    pub has_accumulator: bool,
    /// Whether it may have any float, and so nearly any range.
    pub may_float: bool,
}

impl Survey {
    /// Over the input of a row that has an end. If the time is up, of as much as has been seen.
    pub fn take(row: &Search, budget: &Budget<'_>) -> Result<Self> {
        let first = if row.the_task().signal().is_some() { row.by_params().swap_remove(0) } else { row.clone() };
        let mut run = first.in_doubles(Role::Final)?;
        let (tape, start) = (run.tape.clone(), run.state().to_vec());
        let cost = run.cost();
        let inputs = inputs(&first, (FORWARD / cost).max(MOST_WINDOWS * LEAST_WINDOW), LONGEST_WORD);
        let kept = (BACKWARD / cost).min(MOST_KEPT / (tape.state.len + tape.input.len) as u64).max(3 * LEAST_WINDOW);
        // Of many inputs, some have their ranges taken and no more.
        let every = (inputs.len() as u64 * LEAST_WINDOW).div_ceil(kept).max(1) as usize;
        let share = kept / inputs.len().div_ceil(every).max(1) as u64;

        let mut slopes = Slopes::new(&first, &run);
        for (number, (steps, input)) in inputs.into_iter().enumerate() {
            let count = if steps <= share { 1 } else { (share / LEAST_WINDOW).clamp(1, MOST_WINDOWS) };
            let len = if number % every == 0 { (share / count).min(steps) } else { 0 };
            let mut windows = vec![Window::default(); count as usize];
            run.load(&start);
            for (step, samples) in (0..steps).zip(input).take_while(|_| budget.check().is_ok()) {
                let samples = samples?;
                // Each window lies in the middle of its stretch of the input.
                let (stretch, middle) = (step * count / steps, |at| steps * (2 * at + 1) / (2 * count));
                let window = &mut windows[stretch as usize];
                let is_kept = (middle(stretch)..middle(stretch) + len).contains(&(step + len / 2));
                window.steps.extend(is_kept.then(|| (run.state().to_vec(), samples.clone())));
                run.step(&samples);
                slopes.see(&run, is_kept.then_some(window));
            }
            let passes = (share / steps.max(1)).clamp(1, MOST_PASSES);
            slopes.go_back(&mut run, &windows, passes, every as f64, budget);
        }
        Ok(Self { profiles: slopes.into_profiles(), is_signal: row.the_task().signal().is_some() })
    }

    /// About how much `part` adds in `storage` to the squared error of the output, as a share of that output's squares.
    pub fn noise(&self, part: &Part, storage: Storage, surroundings: Surroundings) -> f64 {
        let Profiles { variables, weights, inputs } = &self.profiles;
        if part.kind == Kind::Weight {
            return weights.get(&part.name).map_or(0.0, |profile| profile.noise(storage, Range::Weights)) / inputs;
        }
        let Some(Roundings { always, operations, sums }) = variables.get(&part.name) else { return 0.0 };
        let rounds_operations = !surroundings.is_fused && matches!(storage, Storage::Plain(_));
        let profiles = match part.kind {
            Kind::Accumulator => vec![sums],
            Kind::Variable if rounds_operations && surroundings.has_accumulator => vec![always, operations],
            Kind::Variable if rounds_operations => vec![always, operations, sums],
            _ => vec![always],
        };
        let range = if self.is_signal { Range::Signal { is_cheap: surroundings.may_float } } else { Range::Words };
        profiles.iter().map(|profile| profile.noise(storage, range)).sum::<f64>() / inputs
    }
}
