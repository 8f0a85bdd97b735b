//! Sees whether the recording of `--against` holds integer codes, in place of the values that they stand for.

use itertools::Itertools;

use super::blocks::Blocks;
use super::pass::Runs;
use crate::exec::Abort;
use crate::judge::{Row, Rung, Step};
use crate::search::{Budget, Search};
use crate::task::Recording;

/// So many recordings are looked at, each up to so many numbers other than 0.
const RECORDINGS: usize = 16;
const NUMBERS: usize = 4096;
/// Numbers fit the model's values if the squared errors are at most this share of the squares, which is 17 dB.
const MISFIT: f64 = 0.02;
/// How many times the model's values are far larger: if those are whole too, and if they are not.
const FAR_IF_WHOLE: f64 = 8.0;
const FAR: f64 = 2.0;

/// Over the recorded numbers and the values of one run.
#[derive(Clone, Copy, Default)]
struct Sums {
    recorded_squares: f64,
    products: f64,
    squares: f64,
    has_fraction: bool,
}

impl Sums {
    fn add(&mut self, recorded: f64, value: f64) {
        if recorded.is_finite() && value.is_finite() {
            self.recorded_squares += recorded * recorded;
            self.products += recorded * value;
            self.squares += value * value;
            self.has_fraction |= value.fract() != 0.0;
        }
    }

    /// The F for which the recorded numbers times 2^-F are the run's values, if there is one.
    fn fraction_bits(&self) -> Option<i32> {
        let bits = (self.products / self.squares).log2().round();
        let scale = (-bits).exp2();
        let errors = self.recorded_squares * scale * scale - 2.0 * self.products * scale + self.squares;
        (errors <= MISFIT * self.squares).then_some(bits as i32)
    }

    fn are_larger(&self, times: f64) -> bool {
        self.squares > 0.0 && self.recorded_squares >= times * times * self.squares
    }
}

/// The first rows of a recording, if all their numbers are whole and they are more than signs or flags.
fn whole_rows(recording: &Recording, steps: u64) -> Option<Vec<(u64, Vec<f64>)>> {
    let mut samples = recording.samples(steps, recording.columns.len(), 0);
    let (mut rows, mut seen, mut step) = (Vec::new(), 0, 0);
    while seen < NUMBERS
        && let Some(row) = samples.step().ok()?
    {
        let row = row.iter().map(|number| number.approximate()).collect_vec();
        if row.iter().any(|number| number.is_finite() && number.fract() != 0.0) {
            return None;
        }
        step += 1;
        let nonzero = row.iter().filter(|number| **number != 0.0).count();
        if nonzero > 0 {
            seen += nonzero;
            rows.push((step, row));
        }
    }
    rows.iter().flat_map(|row| &row.1).any(|number| number.abs() > 1.0).then_some(rows)
}

impl Search {
    /// Why it is refused, if it does. What keeps this from running is left for the search to report.
    pub(crate) fn codes_in_against(&self, budget: &Budget<'_>) -> Option<String> {
        let recorded = self.against.as_ref()?.recorded()?;
        self.recordings().take(RECORDINGS).find_map(|index| {
            let recording = recorded.recording(index);
            let rows = whole_rows(recording, self.steps_of(index, self.last_size()))?;
            let mut unjudged = self.on_recording(index).on_rung(Rung::Double);
            unjudged.against = None;
            let sums = unjudged.with_runs(budget, |runs| Ok(unjudged.sums(runs, &rows).ok())).ok()??;
            let way_out = way_out(sums)?;
            Some(format!(
                "`--against`: the whole numbers of `{}` look like integer codes, and not like values of `{}`, \
                 so the errors would mean nothing; {way_out}",
                recording.name(),
                self.watched()[0]
            ))
        })
    }

    /// For the run and for its reference. A model that wraps may be far from the second, and a poor format from the device.
    fn sums(&self, runs: &Runs<'_>, recorded: &[(u64, Vec<f64>)]) -> Result<[Sums; 2], Abort> {
        let (sources, last) = (&runs.sources[..2], recorded.last().map_or(0, |row| row.0));
        let mut blocks = Blocks::new(self, sources, self.recordings(), last)?;
        let (mut sums, mut done) = ([Sums::default(); 2], 0);
        while let steps @ 1.. = blocks.read(last)? {
            let [from, to] = [done, done + steps].map(|end| recorded.partition_point(|row| row.0 <= end));
            for (source, outputs, sums) in itertools::izip!(sources, &blocks.outputs, &mut sums) {
                for (step, numbers) in &recorded[from..to] {
                    let start = (step - done - 1) as usize * source.width;
                    if start >= outputs[0].rows.len() {
                        break;
                    }
                    let (row, places) = (Step(&outputs[0].rows, start), source.watched.variables[0].0.span.range());
                    numbers
                        .iter()
                        .zip(places)
                        .for_each(|(number, place)| sums.add(*number, row.value(place).approximate()));
                }
            }
            done += steps;
        }
        Ok(sums)
    }
}

/// `None` if the numbers may be values after all.
fn way_out(sums @ [run, _]: [Sums; 2]) -> Option<String> {
    let fitting = sums.iter().filter_map(Sums::fraction_bits).min_by_key(|bits| bits.abs());
    let times = if run.has_fraction { FAR } else { FAR_IF_WHOLE };
    match fitting {
        Some(0) => None,
        Some(bits) => Some(format!("multiply them by 2^{}, which fits, and save them as floats", -bits)),
        // A poor format may have flushed every value to 0.
        None if sums[1].are_larger(times) && (run.squares == 0.0 || run.are_larger(times)) => Some(
            "multiply them by 2^-F, for F fraction bits, and save them as floats. No such power fits, \
             so look for another scale, a zero point, a lost sign or a delay too"
                .to_owned(),
        ),
        None => None,
    }
}
