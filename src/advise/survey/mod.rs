//! Measures the range of each part of a model on its input, and how much the output moves with it.
//!
//! The equations run in doubles, and then backward from the watched values, each with a random sign. So the square of
//! the slope by a number is, on average, what its error adds to the squared error of the output. That only guides a
//! search: every format that is advised has been run.

mod doubles;
mod profile;
mod slopes;

use itertools::Itertools;
use rustc_hash::FxHashMap;

pub use self::doubles::Doubles;
use self::profile::{Range, Roundings};
use self::slopes::{Profiles, Slopes, Window};
use super::part::{Kind, Part};
use super::trend::{Pace, Trend};
use crate::base::error::Result;
use crate::number::{Role, Storage, Value};
use crate::search::{Budget, Search};
use crate::task::{Samples, Word};

/// The most operations that are run forward, and backward. An instruction counts as `INSTRUCTION` more.
const FORWARD: u64 = 2_000_000_000;
const BACKWARD: u64 = 300_000_000;
const INSTRUCTION: u64 = 30;
/// Of the words of a task, so many are followed, and no larger size than this.
const MOST_WORDS: usize = 16;
const LARGEST_SIZE: u64 = 1 << 14;
/// The steps of a window, the windows in an input, and the numbers that all windows keep.
const LEAST_WINDOW: u64 = 16;
const MOST_WINDOWS: u64 = 4;
const MOST_KEPT: u64 = 1 << 22;
/// How often a window is gone through, with other signs, if that takes little.
const MOST_PASSES: u64 = 8;

pub struct Survey {
    profiles: Profiles,
    is_signal: bool,
    /// The elements of states that grow without bound, by their names.
    pub growths: FxHashMap<String, Pace>,
}

/// What else bears on the noise of a part.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub is_fused: bool,
    pub has_accumulator: bool,
    /// Whether it may have any float, and so nearly any range.
    pub may_float: bool,
}

/// The numbers of each step of one input.
type Steps<'a> = Box<dyn Iterator<Item = Result<Vec<f64>>> + 'a>;

impl Survey {
    /// Over the input of a row that has an end. If the time is up, of as much as has been seen.
    pub fn take(row: &Search, budget: &Budget<'_>) -> Result<Self> {
        let first = if row.the_task().signal().is_some() { row.by_params().swap_remove(0) } else { row.clone() };
        let mut run = Doubles::new(&first, Role::Final)?;
        let (tape, start) = (run.tape.clone(), run.state().to_vec());
        let cost = tape.cost() + INSTRUCTION * tape.instructions.len() as u64;
        let inputs = inputs(&first, (FORWARD / cost).max(MOST_WINDOWS * LEAST_WINDOW));
        let kept = (BACKWARD / cost).min(MOST_KEPT / (tape.state.len + tape.input.len) as u64).max(3 * LEAST_WINDOW);
        // Of many inputs, some have their ranges taken and no more.
        let every = (inputs.len() as u64 * LEAST_WINDOW).div_ceil(kept).max(1) as usize;
        let share = kept / inputs.len().div_ceil(every).max(1) as u64;

        let mut slopes = Slopes::new(&first, &run);
        let mut growths = FxHashMap::default();
        for (number, (steps, input)) in inputs.into_iter().enumerate() {
            let count = if steps <= share { 1 } else { (share / LEAST_WINDOW).clamp(1, MOST_WINDOWS) };
            let len = if number % every == 0 { (share / count).min(steps) } else { 0 };
            let mut windows = vec![Window::default(); count as usize];
            run.load(&start);
            let mut trends = start.iter().map(|value| Trend::new(*value)).collect_vec();
            for (step, samples) in (0..steps).zip(input).take_while(|_| budget.check().is_ok()) {
                let samples = samples?;
                // Each window lies in the middle of its stretch of the input.
                let (stretch, middle) = (step * count / steps, |at| steps * (2 * at + 1) / (2 * count));
                let window = &mut windows[stretch as usize];
                let is_kept = (middle(stretch)..middle(stretch) + len).contains(&(step + len / 2));
                window.steps.extend(is_kept.then(|| (run.state().to_vec(), samples.clone())));
                run.step(&samples);
                slopes.see(&run, is_kept.then_some(window));
                trends.iter_mut().zip(run.state()).for_each(|(trend, value)| trend.add(step + 1, *value));
            }
            for state in tape.runs[0].states.iter().filter(|state| !state.is_carried) {
                let paces = trends[state.span.range()].iter().map(Trend::pace).enumerate();
                growths.extend(paces.filter_map(|(element, pace)| Some((state.element_name(element), pace?))));
            }
            let passes = (share / steps.max(1)).clamp(1, MOST_PASSES);
            slopes.go_back(&mut run, &windows, passes, every as f64, budget);
        }
        Ok(Self { profiles: slopes.into_profiles(), is_signal: row.the_task().signal().is_some(), growths })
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

/// Each with its number of steps. Together they have about `most` at most.
fn inputs(row: &Search, most: u64) -> Vec<(u64, Steps<'_>)> {
    if row.the_task().signal().is_some() {
        let every = (row.recordings().len() as u64 * LEAST_WINDOW).div_ceil(most) as usize;
        let last = row.last_size().min(most / row.recordings().len().div_ceil(every) as u64);
        return row.all_samples(last).step_by(every).map(of_signal).collect();
    }
    let size = row.last_size().min(LARGEST_SIZE).min(most / 4).max(row.the_task().least_size());
    let words = row.bounded(Some(size.into())).furthest_words().flatten().take(MOST_WORDS).collect_vec();
    let (width, each) = (row.model.0.graph.inputs, most.min(4 * LARGEST_SIZE) as usize);
    let of = |word: Word| {
        let symbols = word.symbols().take(each).collect_vec();
        let one_hot = move |symbol| Ok((0..width).map(|at| f64::from(at == symbol)).collect());
        (symbols.len() as u64, Box::new(symbols.into_iter().map(one_hot)) as Steps<'_>)
    };
    let mut left = most;
    let has_room = |input: &(u64, Steps<'_>)| {
        let had_room = left > 0;
        left = left.saturating_sub(input.0);
        had_room
    };
    words.into_iter().map(of).take_while(has_room).collect()
}

fn of_signal(mut samples: Samples<'_>) -> (u64, Steps<'_>) {
    let doubles = |row: &[Value]| row.iter().map(Value::approximate).collect();
    (samples.steps, Box::new(std::iter::from_fn(move || samples.step().map(|row| row.map(doubles)).transpose())))
}
