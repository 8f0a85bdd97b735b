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
  tarpit train --cell gru --task 'a^n b^(2n)' --max 8 --updates 2000 -o gru.toml --log loss.csv
  tarpit train --cell gru --task all:tomita4 --max 20 --batch 16 --keep-best -o tomita4.toml")]
pub struct TrainFlags {
    /// A built-in cell, or a file of equations in which every unassigned name is a weight
    #[arg(long)]
    cell: String,

    /// A built-in task, a task file, a pattern such as 'a^n b^n', or all:MACHINE
    #[arg(long, allow_hyphen_values = true, required_unless_present = "words")]
    task: Option<String>,

    /// A CSV of words, each with the label 1 or 0, in place of a task
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    words: Option<String>,

    /// The labels of --words, one on each line; that file then has one word on each line
    #[arg(long, value_name = "FILE", requires = "words", conflicts_with = "task")]
    labels: Option<String>,

    /// How many units
    #[arg(long, value_name = "N", default_value_t = Train::default().hidden)]
    hidden: u16,

    /// The largest size to train on
    #[arg(long, value_name = "N", default_value_t = Train::default().max)]
    max: u64,

    /// The seed for the first weights and the order of the words
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// Give up after this many updates
    #[arg(long, value_name = "N", default_value_t = Train::default().updates)]
    updates: u64,

    /// Adam's learning rate
    #[arg(long, default_value_t = Train::default().rate)]
    rate: f64,

    /// Let the rate fall to this by the last update [default: it stays]
    #[arg(long, value_name = "RATE")]
    final_rate: Option<f64>,

    /// How many words each update has. They run 16 at a time
    #[arg(long, value_name = "N", default_value_t = Train::default().batch)]
    batch: usize,

    /// Start with small sizes, and reach `--max` after this many updates
    #[arg(long, value_name = "UPDATES", default_value_t = Train::default().grow)]
    grow: u64,

    /// If it does not converge, keep the weights that made the fewest mistakes, and not the last
    #[arg(long)]
    keep_best: bool,

    /// Put the weights beside the model, as safetensors
    #[arg(long)]
    weights_file: bool,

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
        let labels = self.labels.map(|file| format!(" labels:{file}")).unwrap_or_default();
        train.task = self.task.or(self.words.map(|file| format!("words:{file}{labels}"))).unwrap_or_default();
        train.final_rate = self.final_rate;
        train.batch = self.batch;
        train.grow = self.grow;
        train.keep_best = self.keep_best;
        train.weights_file = self.weights_file;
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
