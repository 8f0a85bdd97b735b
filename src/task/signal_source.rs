//! A signal as a command is given it, and its name as a task.

use itertools::Itertools;

use super::prefix::{ARRAY, SIGNAL, SIGNALS};
use super::signal::indexed;
use crate::base::array::Array;

/// One recording or several, each a row of numbers for each step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SignalSource {
    /// A CSV, npy, npz, safetensors, WAV or FLAC file, a folder of them, `-` for stdin, `noise:STEPS[:SEED]`,
    /// `impulse:STEPS`, `step:STEPS` or `sine:STEPS:CYCLES_PER_STEP`.
    Name(String),
    /// Of the shape `[steps]`, `[steps, inputs]` or `[recordings, steps, inputs]`. Rows call its task `signal:<array>`.
    Array(Array),
    /// An array for each named input, as in an npz file. Rows call its task `signal:<array>` too.
    Arrays(Vec<(String, Array)>),
    /// The recordings of all these.
    Several(Vec<SignalSource>),
}

impl From<Vec<(String, Array)>> for SignalSource {
    fn from(arrays: Vec<(String, Array)>) -> Self {
        Self::Arrays(arrays)
    }
}

impl From<&str> for SignalSource {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<Array> for SignalSource {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl SignalSource {
    /// What a repeated flag names, if it is given at all.
    pub fn of_names(names: &[String]) -> Option<Self> {
        (!names.is_empty()).then(|| Self::Several(names.iter().cloned().map(Self::Name).collect()))
    }

    /// The signal that `task` names, if it names one.
    pub(crate) fn of_task(task: &str) -> Option<Self> {
        match task.strip_prefix(SIGNALS) {
            Some(list) => Some(Self::Several(shlex::Shlex::new(list).map(Self::Name).collect())),
            None => task.strip_prefix(SIGNAL).map(Self::from),
        }
    }

    /// Itself, or those that it is made of.
    pub(super) fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Several(parts) => parts.iter().flat_map(Self::parts).collect(),
            _ => vec![self],
        }
    }

    /// The name of each part, or if any is in memory, the one name that stands for that.
    pub(crate) fn names(&self) -> Vec<String> {
        let name = |part: &Self| if let Self::Name(name) = part { Some(name.clone()) } else { None };
        self.parts().into_iter().map(name).collect::<Option<_>>().unwrap_or_else(|| vec![ARRAY.to_owned()])
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        self.names() == [ARRAY]
    }

    /// The first file or folder that it names.
    pub(crate) fn first_path(&self) -> String {
        let first = self.names().into_iter().next().unwrap_or_default();
        indexed(&first).map_or(first.clone(), |(file, _)| file.to_owned())
    }

    pub(super) fn task_name(&self) -> String {
        match self.names().as_slice() {
            [only] => format!("{SIGNAL}{only}"),
            names => format!("{SIGNALS}{}", names.iter().filter_map(|name| shlex::try_quote(name).ok()).join(" ")),
        }
    }
}
