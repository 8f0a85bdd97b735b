//! Machines: a DFA, with counters or with stacks.

pub mod file;
mod machine;
mod run;

use std::path::Path;

pub use machine::{Automaton, Count, Counter, Effect, Move, Readings, Rule};
pub use run::{Configuration, Interpreter};

use crate::base::builtin::MACHINES;
use crate::base::document;
use crate::base::error::{Result, bail};
use crate::base::text::suggest;
use crate::base::text_file::suggest_file;

impl Automaton {
    /// Opens a built-in machine, or a file, from `folder` if its path is relative.
    pub fn open(name: &str, folder: &Path) -> Result<Self> {
        if let Some(file) = MACHINES.find(name, folder)? {
            return file::read(&file);
        }
        let path = folder.join(name);
        if !path.is_file() && !name.contains(['/', '.']) {
            let hint = suggest_file(&path).unwrap_or_else(|| suggest(name, MACHINES.names()));
            bail!("`{name}` is neither a built-in machine nor a file; {hint}");
        }
        let automaton = file::read(&document::read("machine", &path)?)?;
        Ok(Self { file: Some(path), ..automaton })
    }
}
