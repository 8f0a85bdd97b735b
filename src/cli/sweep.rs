//! `tarpit sweep`

use std::path::PathBuf;

use clap::{ArgMatches, Args};
use tarpit::{Error, Shard, Size, Status, Sweep};

use super::console::Console;
use super::flags::{OutputFlags, PrecisionFlags};
use super::question::QuestionFlags;

/// Find the first size at which each model fails, at each precision
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit sweep stack lstm-counter -p bf16,fp16,q7.8,mpfr12
  tarpit sweep -e 'state s; s = s + 0.001 * (1 - s)' -p bf16,fp16 --criterion collapse
  tarpit sweep lstm-counter -p 'e5m{2..10}' -o counter.csv --plot counter.svg
  tarpit sweep lstm-counter -p bf16,fp16 --set gain=4..10 --plot gain.svg
  tarpit sweep gru-counter -p fp16,fp32 --each --max 60 --plot accuracy.svg
  tarpit sweep -e 'state t; t = t + 0.1' -p bf16:sr --seed 0..3 --tolerance 5% --max 1000
  tarpit sweep -e 'state s; s = 0.999 * s + x' -p bf16,fp16,q7.8 --signal noise:10000
  tarpit sweep mingru-average -p bf16 --signal noise:99:1 --signal noise:99:2 --tolerance 40dB
  tarpit sweep lstm-counter -p fp16,fp32 --require 2000
  tarpit sweep lstm-counter -p 'e5m{2..10}' --shard 1/2 --resume half.csv -o half.csv")]
pub struct SweepFlags {
    #[command(flatten)]
    precisions: PrecisionFlags,

    #[command(flatten)]
    question: QuestionFlags,

    /// Give the accuracy at every size up to `--max`, or to the end of the words or the signal, past failures too
    #[arg(long, conflicts_with_all = ["require", "resume", "shard"])]
    each: bool,

    /// Exit with 1 unless every row holds up to this size, which is then the default of `--max`
    #[arg(long, value_name = "N")]
    require: Option<Size>,

    /// Reuse the finished rows of these files, carry on those that stopped, and run again those whose model or task has changed
    #[arg(long, value_name = "FILE", num_args = 1..)]
    resume: Vec<PathBuf>,

    /// Run only the Kth of every N rows. `--resume` merges the shards
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,

    #[command(flatten)]
    outputs: OutputFlags,
}

impl SweepFlags {
    pub fn run(self, matches: &ArgMatches) -> Result<Status, Error> {
        let mut sweep = Sweep::default();
        sweep.precisions = self.precisions.lists;
        sweep.question = self.question.into_question(matches);
        sweep.each = self.each;
        sweep.require = self.require;
        sweep.resume = self.resume;
        sweep.shard = self.shard;
        sweep.outputs = self.outputs.into();

        let mut console = Console::beside(sweep.outputs.output.as_deref());
        console.is_live = !sweep.each;
        console.catches_interrupts = !sweep.each;
        sweep.run(&mut console)
    }
}
