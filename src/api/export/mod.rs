//! `export`

mod contents;
mod files;
mod tensor;

use std::path::PathBuf;

use itertools::Itertools;

use self::contents::{Recorder, Source};
use self::files::Files;
use self::tensor::Tensor;
use super::flags::{precisions, refuse_idle_options};
use super::monitor::Monitor;
use super::pacer::Pacer;
use super::params::{overflow_warning, warn_of_unchecked};
use super::results::Results;
use super::single_run::{RunFlags, SingleRun, invalid_warning};
use super::sources::ModelSource;
use crate::base::error::{Result, bail};
use crate::base::text::shorten;
use crate::exec::{self, Deadline, Engine, Settings};
use crate::number::Precision;
use crate::report::rows;
use crate::search::Size;
use crate::tape::Tape;
use crate::task::SignalSource;

/// Writes a model's rounded weights, and the inputs and expected states of a run, as integer codes or bit patterns.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Export {
    /// It must be given.
    pub model: Option<ModelSource>,
    /// Lists as `-p` takes them, which must come to one precision.
    pub precisions: Vec<String>,
    /// The word to run. With neither a word nor a signal, only the weights and start states are written.
    pub word: Option<String>,
    /// A signal, in place of a word.
    pub signal: Option<SignalSource>,
    /// Whether the signal loops, up to `max`.
    pub repeat: bool,
    /// The signal's columns to read.
    pub columns: Vec<String>,
    /// The last step of the signal.
    pub max: Option<Size>,
    /// The variables to write for each step; by default, the states and `y`.
    pub watch: Vec<String>,
    /// Values for params, each such as `gain=6`.
    pub set: Vec<String>,
    /// For stochastic rounding and for noise.
    pub seed: u64,
    /// How to compute.
    pub engine: Engine,
    /// The files to write, each ending in `.npz`, `.h` or `.hex`. `STEM.hex` stands for a `STEM.ARRAY.hex` of each array.
    pub outputs: Vec<PathBuf>,
}

impl Export {
    /// The monitor gets a row for each array, once the files are written.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        let flags = self.run_flags();
        if self.outputs.is_empty() {
            bail!("`export` needs a file to write; name one with `-o`, ending in `.npz`, `.h` or `.hex`");
        }
        if !flags.has_input() && !self.watch.is_empty() {
            bail!("`--watch` is for the steps of a run; give a `--word` or a `--signal`");
        }
        let run = flags.open(monitor)?;
        run.limit_arrays()?;
        let Ok(precision) = precisions(&self.precisions, self.engine)?.into_iter().exactly_one() else {
            bail!("`export` takes one precision; run it once for each");
        };
        let model = &run.model;
        refuse_idle_options([model], std::slice::from_ref(&precision))?;
        warn_of_unchecked([model], std::slice::from_ref(&precision), monitor);
        let tape = model.0.tape(&run.params, &[&precision])?;
        if let Some(warning) = overflow_warning(&tape, model, &precision) {
            monitor.warning(&warning);
        }

        let constants = &model.0.constants(&run.params)?;
        let source = Source { model, constants, precision: &precision.pinned(&model.0.pins), tape: &tape };
        let constants = source.constants()?;
        let mut recorder = if flags.has_input() { source.recorder(&run.watched)? } else { Recorder::default() };
        let planned = constants.iter().chain(recorder.tensors()).flat_map(Tensor::arrays).collect_vec();
        let files = Files::claim(&self.outputs, &planned, run.files())?;
        let mut title = format!("tarpit export of {} in {precision}", run.model_name());
        if flags.has_input() {
            self.record(&run, &tape, &precision, &mut recorder, monitor)?;
            title += &format!(" on {}, seed {}", shorten(&run.input_name(), 100), self.seed);
        }

        let tensors = constants.into_iter().chain(recorder.into_tensors());
        let mut arrays = tensors.flat_map(Tensor::into_arrays).collect_vec();
        files.write(&title, &mut arrays)?;
        Results::give(rows::EXPORT, arrays.iter().map(rows::export).collect(), None, monitor)
    }

    fn run_flags(&self) -> RunFlags<'_> {
        RunFlags {
            command: "export",
            model: self.model.as_ref(),
            word: self.word.as_deref(),
            signal: self.signal.as_ref(),
            repeat: self.repeat,
            columns: &self.columns,
            max: self.max.as_ref(),
            watch: &self.watch,
            set: &self.set,
            seed: self.seed,
        }
    }

    fn record(
        &self,
        run: &SingleRun,
        tape: &Tape,
        precision: &Precision,
        recorder: &mut Recorder,
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        let deadline = Deadline::new(None, monitor.cancel_flag());
        let settings = Settings { engine: self.engine, seed: self.seed, deadline };
        let watched = recorder.watched();
        let label = precision.to_string();
        let mut pacer = Pacer::new(run.steps);
        let invalid = exec::trace(tape, settings, run.input()?, &watched.iter().collect_vec(), |sample| {
            pacer.pass(&sample, &label, 0, monitor);
            recorder.push(&sample)
        })?;
        if let Some(invalid) = invalid {
            monitor.warning(&invalid_warning(&invalid, precision));
        }
        if recorder.steps == 0 {
            bail!("the input has no steps; leave it out to write only the weights and start states");
        }
        Ok(())
    }
}
