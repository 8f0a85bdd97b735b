//! `tarpit train`

use std::path::PathBuf;

use clap::Args;
use tarpit::{Error, Train};

use super::console::Console;

/// Train a next-symbol predictor on a task's members
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit train --cell lstm --task anbn --hidden 10 --max 100 --seed 1 -o lstm.toml
  tarpit sweep lstm.toml -p bf16,fp16 --criterion accept --max 1000
  tarpit train --cell gru --task 'a^n b^(2n)' --max 8 --updates 2000 -o gru.toml --log loss.csv")]
pub struct TrainFlags {
    /// A built-in cell, or a file of equations in which every unassigned name is a weight
    #[arg(long)]
    cell: String,

    /// A built-in task, a task file, or a pattern such as 'a^n b^n'
    #[arg(long, allow_hyphen_values = true)]
    task: String,

    /// How many units
    #[arg(long, value_name = "N", default_value_t = Train::default().hidden)]
    hidden: u16,

    /// The largest size to train on
    #[arg(long, value_name = "N", default_value_t = Train::default().max)]
    max: u64,

    /// The seed for the first weights and the order of the words
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// Give up after this many updates, of one word each
    #[arg(long, value_name = "N", default_value_t = Train::default().updates)]
    updates: u64,

    /// Adam's learning rate
    #[arg(long, default_value_t = Train::default().rate)]
    rate: f64,

    /// Write the model to this file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Write the loss of every 100 updates to this CSV file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

impl TrainFlags {
    pub fn run(self) -> Result<(), Error> {
        let mut train = Train::default();
        train.cell = self.cell;
        train.task = self.task;
        train.hidden = self.hidden;
        train.max = self.max;
        train.seed = self.seed;
        train.updates = self.updates;
        train.rate = self.rate;
        train.output = Some(self.output);
        train.log = self.log;
        train.run(&mut Console::new())
    }
}
