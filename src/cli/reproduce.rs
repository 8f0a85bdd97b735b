//! `tarpit reproduce`

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use tarpit::{Error, Reproduce};

use super::console::Console;

/// Test each claim of Weiss, Goldberg and Yahav (2018), and write the results, figures and a page
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit reproduce -o results")]
pub struct ReproduceFlags {
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER", default_value_os_t = Reproduce::default().output)]
    output: PathBuf,

    /// Train the networks again, into FOLDER/learned, and use those
    #[arg(long)]
    retrain: bool,

    /// Run this edited copy of `data/reproduce.md.jinja` in place of the built-in one
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,
}

impl ReproduceFlags {
    pub fn run(self, program: &[OsString]) -> Result<(), Error> {
        let mut reproduce = Reproduce::default();
        reproduce.output = self.output;
        reproduce.retrain = self.retrain;
        reproduce.study = self.study;
        reproduce.program = program.to_vec();
        // Its commands write in a hidden folder, which can go only once they have ended.
        let mut console = Console::new();
        console.catches_interrupts = true;
        reproduce.run(&mut console)
    }
}
