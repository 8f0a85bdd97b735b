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
use super::single_run::{RunFlags, SingleRun, invalid_warning, share_run_flags};
use crate::base::error::{Result, bail};
use crate::base::text::shorten;
use crate::exec::{self, Deadline, Settings};
use crate::number::Precision;
use crate::report::rows;
use crate::tape::Tape;

/// Writes a model's rounded weights, and the inputs and expected states of a run, as integer codes or bit patterns.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Export {
    #[command(flatten)]
    flags: RunFlags,
    /// Write FILE.npz, a C header FILE.h, or with FILE.hex, a FILE.ARRAY.hex of each array for $readmemh. It may be repeated
    #[arg(short, long = "output", value_name = "FILE", required = true)]
    pub outputs: Vec<PathBuf>,
}

share_run_flags!(Export);

impl Export {
    /// The monitor gets a row for each array, once the files are written. With no word and no signal, those have only
    /// the weights and start states.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        if self.outputs.is_empty() {
            bail!("`export` needs a file to write; name one with `-o`, ending in `.npz`, `.h` or `.hex`");
        }
        if !self.has_input() && !self.watch.is_empty() {
            bail!("`--watch` is for the steps of a run; give a `--word` or a `--signal`");
        }
        let run = self.open("export", monitor)?;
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
        let mut recorder = if self.has_input() { source.recorder(&run.watched)? } else { Recorder::default() };
        let planned = constants.iter().chain(recorder.tensors()).flat_map(Tensor::arrays).collect_vec();
        let files = Files::claim(&self.outputs, &planned, run.files())?;
        let mut title = format!("tarpit export of {} in {precision}", run.model_name());
        if self.has_input() {
            self.record(&run, &tape, &precision, &mut recorder, monitor)?;
            title += &format!(" on {}, seed {}", shorten(&run.input_name(), 100), self.seed);
        }

        let tensors = constants.into_iter().chain(recorder.into_tensors());
        let mut arrays = tensors.flat_map(Tensor::into_arrays).collect_vec();
        files.write(&title, &mut arrays)?;
        Results::give(rows::EXPORT, arrays.iter().map(rows::export).collect(), None, monitor)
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
