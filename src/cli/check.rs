//! `tarpit check`

use std::path::PathBuf;

use clap::Args;
use tarpit::{Check, Engine, Error, Status};

use super::console::Console;
use super::flags::ThreadFlags;

/// Run the rows of a sweep's CSV again, on the models as they are now, and exit with 1 if any has moved
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit sweep stack -p bf16,fp16 -o pinned.csv
  tarpit check pinned.csv
  tarpit check pinned.csv --engine reference
  tarpit check pinned.csv --update")]
pub struct CheckFlags {
    /// CSV files written by `sweep`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Write the new rows over those that have moved, or whose model or task has changed, and exit with 0
    #[arg(long)]
    update: bool,

    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,

    #[command(flatten)]
    threads: ThreadFlags,
}

impl CheckFlags {
    pub fn run(self) -> Result<Status, Error> {
        let mut check = Check::default();
        check.files = self.files;
        check.update = self.update;
        check.engine = self.engine;
        check.threads = self.threads.threads;

        let mut console = Console::new();
        console.is_live = true;
        console.prints_lone_header = false;
        check.run(&mut console)
    }
}
