//! `trace`

use std::path::Path;

use itertools::Itertools;

use super::flags::{precisions, refuse_idle_options};
use super::monitor::{Monitor, Snapshot};
use super::output::Outputs;
use super::pacer::Pacer;
use super::params::{overflow_warning, warn_of_unchecked};
use super::results::Results;
use super::single_run::{RunFlags, SingleRun, invalid_warning, share_run_flags};
use crate::base::error::{Result, bail};
use crate::exec::{self, Deadline, Settings};
use crate::report::arrays::TraceArrays;
use crate::report::{Destination, Sound, plot, rows};

/// Gives the values after each step of one word or signal.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Trace {
    #[command(flatten)]
    flags: RunFlags,
    /// The files to write. An `output` that ends in `.npz` gets arrays of float64 in place of CSV, and one in `.wav` sound.
    #[command(flatten)]
    pub outputs: Outputs,
    /// The samples a second of a WAV in `-o` [default: those of the input]
    #[arg(long, value_name = "HZ")]
    pub rate: Option<u32>,
}

share_run_flags!(Trace);

impl Trace {
    /// The monitor gets a [`Snapshot`] of each variable after each step. It all runs on the caller's thread.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        if !self.has_input() {
            bail!("`trace` needs something to read; give a `--word` or a `--signal`");
        }
        let mut run = self.open("trace", monitor)?;
        if self.watch.is_empty() && self.outputs.output.as_deref().is_some_and(|path| has_suffix(path, "wav")) {
            run.watched = run.model.0.graph.results().into_iter().map(str::to_owned).collect();
        }
        let (model, steps) = (&run.model, run.steps);
        let precisions = precisions(&self.precisions, self.engine)?;
        precisions.iter().try_for_each(|precision| model.0.graph.admit(precision))?;
        refuse_idle_options([model], &precisions)?;
        let watched = run.watched.iter().map(String::as_str).collect_vec();

        warn_of_unchecked([model], &precisions, monitor);
        let mut outputs = self.outputs.clone();
        let npz_path = outputs.output.take_if(|path| has_suffix(path, "npz"));
        let wav_path = outputs.output.take_if(|path| has_suffix(path, "wav"));
        if wav_path.is_none() && self.rate.is_some() {
            bail!("`--rate` is for sound; add `-o FILE.wav`");
        }
        let mut sound =
            wav_path.as_deref().map(|path| begin_sound(path, &run, precisions.len(), self.rate)).transpose()?;
        if npz_path.is_some() {
            run.limit_arrays()?;
        }
        let npz = npz_path.as_deref().map(|path| Destination::claim(path, run.files())).transpose()?;
        let [csv, svg] = outputs.claim(run.files().chain(npz_path.as_deref()).chain(wav_path.as_deref()))?;

        let labels = precisions.iter().map(ToString::to_string).collect_vec();
        let has_several = !labels.iter().all_equal();
        let mut curves = svg.as_ref().map(|_| plot::TraceCurves::new(steps, labels.clone(), &watched));
        let mut arrays = npz.as_ref().map(|_| TraceArrays::default());
        let mut results = Results::begin(rows::TRACE, csv, monitor);
        let deadline = Deadline::new(None, monitor.cancel_flag());
        let mut pacer = Pacer::new(steps.saturating_mul(precisions.len() as u64));
        for (index, (precision, label)) in precisions.iter().zip(&labels).enumerate() {
            let tape = model.0.tape(&run.params, &[precision])?;
            if let Some(warning) = overflow_warning(&tape, model, precision) {
                monitor.warning(&warning);
            }
            let variables = watched.iter().filter_map(|name| tape.runs[0].variable(name)).collect_vec();
            if let Some(arrays) = &mut arrays {
                arrays.begin_run(&variables, has_several.then_some(label));
            }
            let settings = Settings { engine: self.engine, seed: self.seed, deadline: deadline.clone() };
            let steps_before = steps.saturating_mul(index as u64);
            let invalid = exec::trace(&tape, settings, run.input()?, &variables, |sample| {
                if let Some(curves) = &mut curves {
                    curves.push(index, &sample);
                }
                if let Some(arrays) = &mut arrays {
                    arrays.push(&sample)?;
                }
                if let Some(sound) = &mut sound {
                    sound.push(&sample)?;
                }
                let snapshot = Snapshot {
                    precision: label,
                    step: sample.step,
                    steps,
                    symbol: sample.symbol.map(|symbol| model.0.alphabet.name(symbol)),
                    variable: &sample.variable.name,
                    sample: &sample,
                };
                results.push_snapshot(&snapshot, monitor)?;
                pacer.pass(&sample, label, steps_before, monitor);
                Ok(())
            })?;
            if let Some(invalid) = invalid {
                monitor.warning(&invalid_warning(&invalid, precision));
            }
        }
        if let Some((npz, arrays)) = npz.zip(arrays) {
            write_arrays(&npz, arrays, monitor)?;
        }
        if let Some(sound) = sound {
            sound.finish()?;
        }
        results.finish(monitor)?;

        let Some((svg, curves)) = svg.zip(curves) else { return Ok(()) };
        let subtitle = format!("{} on {}", run.model_name(), run.input_name());
        svg.write(self.outputs.titled(curves.figure(subtitle)))
    }
}

fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case(suffix))
}

fn begin_sound(path: &Path, run: &SingleRun, precisions: usize, rate: Option<u32>) -> Result<Sound> {
    if precisions > 1 {
        bail!("a WAV holds one precision, not {precisions}; run `trace` once for each");
    }
    let [variable] = run.watched.as_slice() else {
        bail!("a WAV holds one variable, not {}; choose it with `--watch`", run.watched.len());
    };
    let width = run.model.0.graph.shape_of(variable).map_or(0, |shape| shape.len());
    Sound::begin(Destination::claim(path, run.files())?, (variable, width), run.recording()?, run.steps, rate)
}

fn write_arrays(npz: &Destination, mut arrays: TraceArrays, monitor: &mut dyn Monitor) -> Result<()> {
    if let Some((key, step)) = &arrays.first_inexact {
        monitor.warning(&format!(
            "float64 cannot hold `{key}` at step {step}, so the npz has the nearest values; a CSV has the exact ones"
        ));
    }
    let mut draft = npz.draft()?;
    arrays.write(&mut draft.file).map_err(|cause| npz.failed(&cause))?;
    draft.publish()
}
