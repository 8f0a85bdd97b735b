//! The flags that give a signal.

use std::path::Path;

use clap::Args;

use crate::base::error::Result;
use crate::task::{SIGNAL, Task};

#[derive(Args)]
pub struct SignalFlags {
    /// A row of numbers for each step: a CSV, npy, WAV or FLAC file, `-` for stdin, or noise:STEPS
    #[arg(long, value_name = "FILE", group = "input")]
    signal: Option<String>,

    /// Loop the signal, up to `--max`
    #[arg(long)]
    pub repeat: bool,

    /// The signal's columns to read: names, numbers from 1, or a range such as 2..5 [default: all]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub columns: Vec<String>,
}

impl SignalFlags {
    pub fn task(&self) -> Option<String> {
        self.signal.as_ref().map(|signal| format!("{SIGNAL}{signal}"))
    }

    /// Opens the task `name` if it is a signal, and warns of what may have been misread.
    pub fn open(&self, name: Option<&str>) -> Result<Option<Task>> {
        let task = Task::of_signal(name.unwrap_or_default(), Path::new(""), &self.columns)?;
        for warning in task.iter().filter_map(Task::signal).flat_map(|signal| &signal.warnings) {
            super::warn(warning);
        }
        Ok(task)
    }
}
