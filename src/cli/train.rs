//! `tarpit train`

use std::path::{Path, PathBuf};

use clap::Args;

use super::output::{ModelOutput, claim_csv};
use super::progress::Progress;
use super::warn;
use crate::base::error::{Result, bail};
use crate::make::train::{Equations, Settings, Trainer};
use crate::number::Value;
use crate::report::{Table, rows};
use crate::task::{ALL, Language};

/// Train a next-symbol predictor on a task's members
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit train --cell lstm --task anbn --hidden 10 --max 100 --seed 1 -o lstm.toml
  tarpit sweep lstm.toml -p bf16,fp16 --criterion accept --max 1000
  tarpit train --cell gru --task 'a^n b^(2n)' --max 8 --updates 2000 -o gru.toml --log loss.csv")]
pub struct Train {
    /// A built-in cell, or a file of equations in which every unassigned name is a weight
    #[arg(long)]
    cell: String,

    /// A built-in task, a task file, or a pattern such as 'a^n b^n'
    #[arg(long, allow_hyphen_values = true)]
    task: String,

    /// How many units
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    hidden: u16,

    /// The largest size to train on
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    max: u64,

    /// The seed for the first weights and the order of the words
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// Give up after this many updates, of one word each
    #[arg(long, value_name = "N", default_value_t = 30_000, value_parser = clap::value_parser!(u64).range(1..))]
    updates: u64,

    /// Adam's learning rate
    #[arg(long, default_value_t = 0.01)]
    rate: f64,

    /// Write the model to this file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Write the loss of every 100 updates to this CSV file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

impl Train {
    pub fn run(self) -> Result<()> {
        if !(self.rate > 0.0 && self.rate <= 1.0) {
            bail!("`--rate` must be above 0 and at most 1, such as 0.01");
        }
        if self.task.starts_with(ALL) {
            bail!("training needs members of each size; give a task of patterns, such as `anbn`");
        }
        let (equations, language) = (Equations::open(&self.cell)?, Language::open(&self.task, None, Path::new(""))?);
        let Self { max, seed, updates, rate, .. } = self;
        let settings = Settings { hidden: self.hidden.into(), max, seed, updates, rate };
        let mut trainer = Trainer::new(&equations, &language, &settings)?;
        let inputs = language.file.as_deref().into_iter().chain([Path::new(&self.cell)]);
        let output = ModelOutput::claim(Some(&self.output), inputs.clone())?;
        let log = self.log.as_deref().map(|path| claim_csv(path, inputs.chain([&*self.output])));
        let mut log = log.transpose()?.map(|log| Table::new(&rows::LOSS, Some(log)).live().quiet());

        let mut progress = Progress::new(updates, "updates");
        let last = trainer.run(|round| {
            progress.show(round.updates, &format!("loss {:.4}", round.loss));
            log.iter_mut()
                .try_for_each(|log| log.push(vec![round.updates.to_string(), Value::Double(round.loss).to_string()]))
        })?;
        drop(progress);
        log.map_or(Ok(()), Table::finish)?;
        let status = if last.converged { "converged" } else { "stopped" };
        let task = language.file.as_ref().map_or(self.task.clone(), |file| output.refer_to(file));
        let (cell, hidden, done) = (&self.cell, self.hidden, last.updates);
        let description = format!(
            "{cell} of {hidden} units, trained on {task} to n = {max} with seed {seed}: {status} after {done} updates"
        );
        output.write(&trainer.file(&description, &task))?;
        if !last.converged {
            warn("some training sizes still fail; try more `--updates`, another `--rate` or another `--seed`");
        }
        if self.output == Path::new("-") {
            return Ok(());
        }
        let mut table = Table::new(&rows::TRAIN, None);
        let [hidden, max, seed, done] = [hidden.into(), max, seed, done].map(|number| number.to_string());
        table.push(vec![
            self.cell,
            self.task,
            hidden,
            max,
            seed,
            status.to_owned(),
            done,
            format!("{:.5}", last.loss),
        ])?;
        table.finish()
    }
}
