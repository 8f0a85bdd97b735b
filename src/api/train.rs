//! `train`

use std::path::{Path, PathBuf};

use super::monitor::{Monitor, Progress};
use super::output::{ModelOutput, ModelWithWeights, claim_csv, named_file};
use super::results::Results;
use crate::base::error::{Error, Result, bail};
use crate::exec::Deadline;
use crate::make::train::{Corpus, Equations, ROUND, Round, Settings, Trainer};
use crate::report::{CsvFile, Datum, Row, rows};
use crate::task::Task;

const MAX_BATCH: usize = 4096;
/// So many snapshots have their names checked beforehand.
const MOST_CHECKED: u64 = 1000;

/// Trains a next-symbol predictor on a task's members.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Train {
    /// A built-in cell, or a file of equations in which every unassigned name is a weight
    #[arg(long)]
    pub cell: String,
    /// A built-in task, a task file, a pattern such as 'a^n b^n', all:MACHINE, or 'words:FILE labels:FILE'
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    pub task: String,
    /// How many units
    #[arg(long, value_name = "N", default_value_t = Train::default().hidden)]
    pub hidden: u16,
    /// The largest size to train on
    #[arg(long, value_name = "N", default_value_t = Train::default().max)]
    pub max: u64,
    /// The seed for the first weights and the order of the words
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Give up after this many updates
    #[arg(long, value_name = "N", default_value_t = Train::default().updates)]
    pub updates: u64,
    /// Adam's learning rate
    #[arg(long, default_value_t = Train::default().rate)]
    pub rate: f64,
    /// Let the rate fall to this by the last update [default: it stays]
    #[arg(long, value_name = "RATE")]
    pub final_rate: Option<f64>,
    /// How many words each update has. They run 16 at a time
    #[arg(long, value_name = "N", default_value_t = Train::default().batch)]
    pub batch: usize,
    /// Start with small sizes, and reach `--max` after this many updates
    #[arg(long, value_name = "UPDATES", default_value_t = Train::default().grow)]
    pub grow: u64,
    /// If it does not converge, keep the weights that made the fewest mistakes, and not the last
    #[arg(long)]
    pub keep_best: bool,
    /// Make all the updates, even after it has converged, and keep the last weights
    #[arg(long, conflicts_with = "keep_best")]
    pub keep_going: bool,
    /// Also write the model after every so many updates, a multiple of 100: that of `net.toml` to `net-500.toml`
    #[arg(long, value_name = "UPDATES")]
    pub snapshots: Option<u64>,
    /// Put the weights beside the model, as safetensors
    #[arg(long)]
    pub weights_file: bool,
    /// Write the model to this file
    #[arg(short, long, value_name = "FILE", required = true)]
    pub output: Option<PathBuf>,
    /// Write the loss of every 100 updates to this CSV file
    #[arg(long, value_name = "FILE")]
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
            final_rate: None,
            batch: 1,
            grow: 0,
            keep_best: false,
            keep_going: false,
            snapshots: None,
            weights_file: false,
            output: None,
            log: None,
        }
    }
}

impl Train {
    /// If the model goes to a file, the monitor gets one row, which says how the training ended.
    /// Without `output`, the text goes to [`Monitor::model_file`].
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        let settings = self.settings()?;
        let equations = Equations::open(&self.cell)?;
        let corpus = Corpus::open(&self.task, self.max)?;
        let mut trainer = Trainer::new(&equations, &corpus, &settings)?;
        corpus.warning.iter().for_each(|warning| monitor.warning(warning));
        let inputs = corpus.files.iter().map(PathBuf::as_path).chain([Path::new(&self.cell)]);
        let beside = self.weights_file.then(|| self.output.as_deref().unwrap_or(Path::new("-")));
        let beside = beside.map(|path| ModelWithWeights::at(path, Path::new(&self.cell))).transpose()?;
        let output = ModelOutput::claim(self.output.as_deref(), inputs.clone())?;
        // A name that cannot be written should not end the training midway.
        for updates in
            self.snapshots.iter().flat_map(|every| (1..=MOST_CHECKED).map(move |nth| every.saturating_mul(nth)))
        {
            let path = self.snapshot_after(updates).filter(|_| updates <= self.updates);
            path.map(|path| ModelOutput::claim(Some(&path), inputs.clone())).transpose()?;
        }
        let log = self.log.as_deref().map(|path| claim_csv(path, inputs.clone().chain(self.output.as_deref())));
        let mut log = log.transpose()?.map(|log| CsvFile::new(rows::LOSS, log));

        let paths = corpus.files.iter().map(|file| output.refer_to(file));
        let task = if corpus.files.is_empty() { self.task.clone() } else { Task::with_paths(&self.task, paths) };

        let deadline = Deadline::new(None, monitor.cancel_flag());
        let mut progress = Progress::new(Some(self.updates), "updates");
        monitor.progress(&progress);
        let last = trainer.run(|trainer, round| {
            if let Some(path) = self.snapshot_after(round.updates) {
                let text = trainer.file(&self.description(&task, round), &task, None);
                ModelOutput::claim(Some(&path), inputs.clone())?.write(&text, monitor)?;
            }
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

        let weights_name = beside.as_ref().map(|files| files.weights_name.as_str());
        let text = trainer.file(&self.description(&task, last), &task, weights_name);
        match beside {
            Some(files) => files.write(&text, &trainer.safetensors()?, &inputs.collect::<Vec<_>>())?,
            None => output.write(&text, monitor)?,
        }
        if corpus.trials().is_none() {
            monitor.warning("the task has no word to reject, so nothing tells when training has converged");
        } else if !last.converged {
            monitor
                .warning("some training sizes still fail; try more `--updates`, another `--rate` or another `--seed`");
        }
        if named_file(self.output.as_deref()).is_none() {
            return Ok(());
        }
        Results::give(rows::TRAIN, vec![self.row(last)], None, monitor)
    }

    fn snapshot_after(&self, updates: u64) -> Option<PathBuf> {
        let path =
            self.output.as_deref().filter(|_| self.snapshots.is_some_and(|every| updates.is_multiple_of(every)))?;
        let mut name = path.file_stem()?.to_owned();
        name.push(format!("-{updates}.toml"));
        Some(path.with_file_name(name))
    }

    fn settings(&self) -> Result<Settings> {
        let Self { hidden, max, seed, updates, rate, batch, grow, .. } = *self;
        for (flag, number) in [("hidden", hidden.into()), ("max", max), ("updates", updates)] {
            if number == 0 {
                bail!("`--{flag}` must be at least 1");
            }
        }
        if !(rate > 0.0 && rate <= 1.0) {
            bail!("`--rate` must be above 0 and at most 1, such as 0.01");
        }
        let final_rate = self.final_rate.unwrap_or(rate);
        if !(final_rate > 0.0 && final_rate <= rate) {
            bail!("`--final-rate` must be above 0 and at most `--rate`, which is {rate}");
        }
        if !(1..=MAX_BATCH).contains(&batch) {
            bail!("`--batch` must be from 1 to {MAX_BATCH}");
        }
        if grow > updates {
            bail!("`--grow {grow}` ends after the last of {updates} updates; lower it, or raise `--updates`");
        }
        if self.snapshots.is_some_and(|every| !(1..=updates).contains(&every) || !every.is_multiple_of(ROUND)) {
            bail!("`--snapshots` must be a multiple of {ROUND}, and at most `--updates`, which is {updates}");
        }
        if self.snapshots.is_some() && named_file(self.output.as_deref()).is_none() {
            bail!("snapshots go beside the model, so `-o` must name a file, such as `model.toml`");
        }
        let (keeps_best, keeps_going) = (self.keep_best, self.keep_going);
        Ok(Settings {
            hidden: hidden.into(),
            max,
            seed,
            updates,
            batch,
            rate,
            final_rate,
            grow,
            keeps_best,
            keeps_going,
        })
    }

    fn description(&self, task: &str, last: Round) -> String {
        let Self { cell, hidden, max, seed, .. } = self;
        let (status, done) = (status(last), last.updates);
        let batch = if self.batch > 1 { format!(" of {} words", self.batch) } else { String::new() };
        let kept = last.kept.map(|kept| format!(", with the weights after {kept}")).unwrap_or_default();
        format!(
            "{cell} of {hidden} units, trained on {task} to n = {max} with seed {seed}: {status} after {done} updates{batch}{kept}"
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
