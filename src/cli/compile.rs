//! `tarpit compile`

use std::path::{Path, PathBuf};

use clap::Args;

use super::output::ModelOutput;
use super::{say, warn};
use crate::base::error::Result;
use crate::base::text::count;
use crate::make::compile::{Target, compile};
use crate::task::automaton::Automaton;

/// Turn a DFA, a counter machine or a stack machine into a network
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit compile tomita4 --cell gru -o tomita4.toml
  tarpit sweep tomita4.toml -p bf16,q7.8
  tarpit compile anbncn --cell lstm -o anbncn.toml
  tarpit compile copy --cell satlin -o copy.toml")]
pub struct Compile {
    /// A built-in machine (`tarpit machines` lists them) or a machine file
    machine: String,

    /// lstm, gru, srnn, irnn or satlin. Counters need lstm or irnn, and stacks satlin
    #[arg(long)]
    cell: String,

    /// Write the model to this file [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Compile {
    pub fn run(self) -> Result<()> {
        let (automaton, target) = (Automaton::open(&self.machine, Path::new(""))?, Target::open(&self.cell)?);
        let output = ModelOutput::claim(self.output.as_deref(), automaton.file.as_deref())?;
        let name = automaton.file.as_ref().map_or(self.machine, |file| output.refer_to(file));
        let compiled = compile(&automaton, &name, &target)?;
        output.write(&compiled.text)?;
        compiled.caveat.inspect(|caveat| warn(caveat));
        say(&format!("compiled `{name}` into {} of {}", count(compiled.units, "unit"), self.cell));
        Ok(())
    }
}
