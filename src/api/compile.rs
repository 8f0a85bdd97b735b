//! `compile`

use std::path::{Path, PathBuf};

use super::monitor::Monitor;
use super::output::ModelOutput;
use crate::base::error::Result;
use crate::base::text::count;
use crate::make::compile::{Target, compile};
use crate::task::automaton::Automaton;

/// Turns a DFA, a counter machine or a stack machine into a network.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Compile {
    /// A built-in machine (`tarpit machines` lists them) or a machine file
    pub machine: String,
    /// lstm, gru, srnn, irnn or satlin. Counters need lstm or irnn, and stacks satlin
    #[arg(long)]
    pub cell: String,
    /// Write the model to this file [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Compile {
    /// Writes the model. Without `output`, the text goes to [`Monitor::model_file`].
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        let automaton = Automaton::open(&self.machine, Path::new(""))?;
        let target = Target::open(&self.cell)?;
        let output = ModelOutput::claim(self.output.as_deref(), automaton.file.as_deref())?;
        let name = automaton.file.as_ref().map_or(self.machine.clone(), |file| output.refer_to(file));
        let compiled = compile(&automaton, &name, &target)?;
        output.write(&compiled.text, monitor)?;
        if let Some(caveat) = compiled.caveat {
            monitor.warning(caveat);
        }
        monitor.note(&format!("compiled `{name}` into {} of {}", count(compiled.units, "unit"), self.cell));
        Ok(())
    }
}
