//! The models and the signal that a command is given.

use std::path::Path;
use std::sync::Arc;

use super::monitor::Monitor;
use crate::base::array::Array;
use crate::base::error::Result;
use crate::model::Model;
use crate::task::open_signal::OpenSignal;
use crate::task::{Request, SIGNAL, Task};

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
    /// With a signal, the model is fitted to it, and comes with the task of reading it.
    pub(super) fn open(
        &self,
        signal: Option<&OpenSignal>,
        monitor: &mut dyn Monitor,
    ) -> Result<(Model, Option<Arc<Task>>)> {
        let bare = |equations: &str| {
            let task = signal.map(|signal| signal.task(&Request::Plain)).transpose()?;
            if let Some(signal) = task.as_deref().and_then(Task::signal) {
                signal.admit_equations()?;
            }
            Model::recurrence(equations, Task::width(task.as_deref()))
        };
        let model = match self {
            Self::Name(name) => Model::open(name)?,
            Self::Equations(equations) => bare(equations)?,
            Self::Model(model) if model.0.source.is_none() => bare(model.name())?,
            Self::Model(model) => model.clone(),
        };
        model.0.warnings.iter().for_each(|warning| monitor.warning(warning));
        let task = signal.map(|signal| model.task_on(signal)).transpose()?;
        match task.as_deref().and_then(Task::signal) {
            Some(signal) => Ok((model.fitted(signal)?, task)),
            None => Ok((model, None)),
        }
    }
}

/// A row of numbers for each step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SignalSource {
    /// A CSV, npy, npz, safetensors, WAV or FLAC file, `-` for stdin, `noise:STEPS` or `noise:STEPS:SEED`.
    Name(String),
    /// Of the shape `[steps]` or `[steps, inputs]`. Rows call its task `signal:<array>`.
    Array(Array),
    /// An array for each named input, as in an npz file. Rows call its task `signal:<array>` too.
    Arrays(Vec<(String, Array)>),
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
    /// The signal that `task` names, if it names one.
    pub(super) fn of_task(task: &str) -> Option<Self> {
        task.strip_prefix(SIGNAL).map(Self::from)
    }

    /// Warns of what may have been misread.
    pub(super) fn open(&self, columns: &[String], monitor: &mut dyn Monitor) -> Result<OpenSignal> {
        let signal = match self {
            Self::Name(name) => OpenSignal::of_task(&format!("{SIGNAL}{name}"), Path::new(""), columns)?
                .expect("the name is that of a signal"),
            Self::Array(array) => OpenSignal::of_array(array, columns)?,
            Self::Arrays(arrays) => OpenSignal::of_arrays(arrays, columns)?,
        };
        signal.warnings().iter().for_each(|warning| monitor.warning(warning));
        Ok(signal)
    }
}
