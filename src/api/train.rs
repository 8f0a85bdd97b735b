//! `train`

use std::path::{Path, PathBuf};

use super::monitor::{Monitor, Progress};
use super::output::{ModelOutput, claim_csv, named_file};
use super::results::Results;
use crate::base::error::{Error, Result, bail};
use crate::exec::Deadline;
use crate::make::train::{Equations, Round, Settings, Trainer};
use crate::report::{CsvFile, Datum, Row, rows};
use crate::task::{ALL, Language};

/// Trains a next-symbol predictor on a task's members.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Train {
    /// A built-in cell, or a file of equations in which every unassigned name is a weight.
    pub cell: String,
    /// A built-in task, a task file, or a pattern.
    pub task: String,
    /// How many units.
    pub hidden: u16,
    /// The largest size to train on.
    pub max: u64,
    /// For the first weights and the order of the words.
    pub seed: u64,
    /// The most updates, of one word each.
    pub updates: u64,
    /// Adam's learning rate.
    pub rate: f64,
    /// For the model. Without it, the text goes to [`Monitor::model_file`].
    pub output: Option<PathBuf>,
    /// For the loss of every 100 updates, as CSV.
    pub log: Option<PathBuf>,
}

impl Default for Train {
    fn default() -> Self {
        Self {
            cell: String::new(),
            task: String::new(),
            hidden: 10,
            max: 100,
            seed: 0,
            updates: 30_000,
            rate: 0.01,
            output: None,
            log: None,
        }
    }
}

impl Train {
    /// If the model goes to a file, the monitor gets one row, which says how the training ended.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        let settings = self.settings()?;
        let equations = Equations::open(&self.cell)?;
        let language = Language::open(&self.task, None, Path::new(""))?;
        let mut trainer = Trainer::new(&equations, &language, &settings)?;
        let inputs = language.file.as_deref().into_iter().chain([Path::new(&self.cell)]);
        let output = ModelOutput::claim(self.output.as_deref(), inputs.clone())?;
        let log = self.log.as_deref().map(|path| claim_csv(path, inputs.chain(self.output.as_deref())));
        let mut log = log.transpose()?.map(|log| CsvFile::new(rows::LOSS, log));

        let deadline = Deadline::new(None, monitor.cancel_flag());
        let mut progress = Progress::new(Some(self.updates), "updates");
        monitor.progress(&progress);
        let last = trainer.run(|round| {
            progress.done = round.updates;
            progress.message = format!("loss {:.4}", round.loss);
            monitor.progress(&progress);
            if let Some(log) = &mut log {
                log.write(&Row::new(rows::LOSS, vec![Datum::integer(round.updates), Datum::double(round.loss)]))?;
                log.flush()?;
            }
            deadline.check().map_err(|_| Error::interrupted())
        })?;
        log.map_or(Ok(()), CsvFile::finish)?;

        let task = language.file.as_ref().map_or(self.task.clone(), |file| output.refer_to(file));
        output.write(&trainer.file(&self.description(&task, last), &task), monitor)?;
        if !last.converged {
            monitor
                .warning("some training sizes still fail; try more `--updates`, another `--rate` or another `--seed`");
        }
        if named_file(self.output.as_deref()).is_none() {
            return Ok(());
        }
        Results::give(rows::TRAIN, vec![self.row(last)], None, monitor)
    }

    fn settings(&self) -> Result<Settings> {
        let Self { hidden, max, seed, updates, rate, .. } = *self;
        for (flag, number) in [("hidden", hidden.into()), ("max", max), ("updates", updates)] {
            if number == 0 {
                bail!("`--{flag}` must be at least 1");
            }
        }
        if !(rate > 0.0 && rate <= 1.0) {
            bail!("`--rate` must be above 0 and at most 1, such as 0.01");
        }
        if self.task.starts_with(ALL) {
            bail!("training needs members of each size; give a task of patterns, such as `anbn`");
        }
        Ok(Settings { hidden: hidden.into(), max, seed, updates, rate })
    }

    fn description(&self, task: &str, last: Round) -> String {
        let Self { cell, hidden, max, seed, .. } = self;
        let (status, done) = (status(last), last.updates);
        format!(
            "{cell} of {hidden} units, trained on {task} to n = {max} with seed {seed}: {status} after {done} updates"
        )
    }

    fn row(&self, last: Round) -> Row {
        let data = vec![
            Datum::text(&self.cell),
            Datum::text(&self.task),
            Datum::integer(self.hidden),
            Datum::integer(self.max),
            Datum::integer(self.seed),
            Datum::text(status(last)),
            Datum::integer(last.updates),
            Datum::Digits(format!("{:.5}", last.loss)),
        ];
        Row::new(rows::TRAIN, data)
    }
}

fn status(last: Round) -> &'static str {
    if last.converged { "converged" } else { "stopped" }
}
