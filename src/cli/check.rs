//! `tarpit check`

use std::path::PathBuf;

use clap::Args;
use tarpit::{Check, Engine, Error, Status};

use super::console::Console;
use super::flags::ThreadFlags;

/// Run the rows of a sweep's CSV again, and exit with 1 if any has moved
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit sweep stack -p bf16,fp16 -o pinned.csv
  tarpit check pinned.csv
  tarpit check pinned.csv --engine reference")]
pub struct CheckFlags {
    /// CSV files written by `sweep`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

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
        check.engine = self.engine;
        check.threads = self.threads.threads;

        let mut console = Console::new();
        console.is_live = true;
        console.prints_lone_header = false;
        check.run(&mut console)
    }
}
