//! `tarpit compile`

use std::path::PathBuf;

use clap::Args;
use tarpit::{Compile, Error};

use super::console::Console;

/// Turn a DFA, a counter machine or a stack machine into a network
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit compile tomita4 --cell gru -o tomita4.toml
  tarpit sweep tomita4.toml -p bf16,q7.8
  tarpit compile anbncn --cell lstm -o anbncn.toml
  tarpit compile copy --cell satlin -o copy.toml")]
pub struct CompileFlags {
    /// A built-in machine (`tarpit machines` lists them) or a machine file
    machine: String,

    /// lstm, gru, srnn, irnn or satlin. Counters need lstm or irnn, and stacks satlin
    #[arg(long)]
    cell: String,

    /// Write the model to this file [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl CompileFlags {
    pub fn run(self) -> Result<(), Error> {
        let mut compile = Compile::default();
        compile.machine = self.machine;
        compile.cell = self.cell;
        compile.output = self.output;
        compile.run(&mut Console::new())
    }
}
