//! The models and the signal that a command is given.

use std::path::Path;

use super::monitor::Monitor;
use crate::base::array::Array;
use crate::base::error::Result;
use crate::model::Model;
use crate::task::{SIGNAL, Task};

/// A model, or how to get it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ModelSource {
    /// A built-in model, or the path of a model file.
    Name(String),
    /// A bare recurrence, as `-e` takes it. It has as many inputs as the signal has columns.
    Equations(String),
    /// One that is already open.
    Model(Model),
}

impl From<&str> for ModelSource {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<Model> for ModelSource {
    fn from(model: Model) -> Self {
        Self::Model(model)
    }
}

impl ModelSource {
    pub(super) fn open(&self, signal: Option<&Task>, monitor: &mut dyn Monitor) -> Result<Model> {
        let bare = |equations: &str| {
            if let Some(signal) = signal.and_then(Task::signal) {
                signal.admit_equations()?;
            }
            Model::recurrence(equations, Task::width(signal))
        };
        let model = match self {
            Self::Name(name) => Model::open(name)?,
            Self::Equations(equations) => bare(equations)?,
            Self::Model(model) if model.0.source.is_none() => bare(model.name())?,
            Self::Model(model) => model.clone(),
        };
        model.0.warnings.iter().for_each(|warning| monitor.warning(warning));
        Ok(model)
    }
}

/// A row of numbers for each step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SignalSource {
    /// A CSV, npy, WAV or FLAC file, `-` for stdin, or `noise:STEPS`.
    Name(String),
    /// Of the shape `[steps]` or `[steps, inputs]`. Rows call its task `signal:<array>`.
    Array(Array),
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
    /// The signal that `task` names, if it names one.
    pub(super) fn of_task(task: &str) -> Option<Self> {
        task.strip_prefix(SIGNAL).map(Self::from)
    }

    /// Warns of what may have been misread.
    pub(super) fn open(&self, columns: &[String], monitor: &mut dyn Monitor) -> Result<Task> {
        let task = match self {
            Self::Name(name) => Task::of_signal(&format!("{SIGNAL}{name}"), Path::new(""), columns)?
                .expect("the name is that of a signal"),
            Self::Array(array) => Task::of_array(array, columns)?,
        };
        for warning in task.signal().iter().flat_map(|signal| &signal.warnings) {
            monitor.warning(warning);
        }
        Ok(task)
    }
}
