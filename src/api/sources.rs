//! The models and the signal that a command is given.

use std::path::Path;
use std::sync::Arc;

use super::monitor::Monitor;

use crate::base::error::Result;
use crate::model::Model;
use crate::task::open_signal::OpenSignal;
use crate::task::{Choices, Request, SignalSource, Task};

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
                signal.typical().admit_equations()?;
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

impl SignalSource {
    /// Warns of what a folder has that was left out.
    pub(super) fn open(&self, choices: Choices, monitor: &mut dyn Monitor) -> Result<OpenSignal> {
        let signal = OpenSignal::new(self, Path::new(""), choices)?;
        signal.warnings().iter().for_each(|warning| monitor.warning(warning));
        Ok(signal)
    }
}
