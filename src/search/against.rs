//! What takes the place of the reference run: another model, or what a device has put out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::digest::Digest;
use crate::base::error::{Result, bail};
use crate::model::Model;
use crate::task::open_signal::OpenSignal;
use crate::task::{Choices, Request, Signal, SignalSource, Task};

/// What `--against` is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Against {
    /// A built-in model or a `.toml` file; or else recordings of the watched variable, as `--signal` takes them.
    Names(Vec<String>),
    /// A model that is already open. It runs in the reference precision.
    Model(Model),
    /// The watched variable after each step, of each recording of the signal in turn.
    Recording(SignalSource),
}

/// The same, opened.
#[derive(Clone, Debug)]
pub enum Yardstick {
    Model(Model),
    Recorded(Arc<Task>),
}

impl Against {
    /// How the `options` of a row name it.
    pub(crate) fn names(&self) -> Vec<String> {
        match self {
            Self::Names(names) => names.clone(),
            Self::Model(model) => vec![model.name().to_owned()],
            Self::Recording(source) => source.names(),
        }
    }

    /// For a search that watches `variable` first, on a signal with that axis of `heads`.
    /// A relative path starts at `folder`. Gives any warnings too.
    pub(super) fn open(&self, variable: &str, heads: Option<usize>, folder: &Path) -> Result<(Yardstick, Vec<String>)> {
        let source = match self {
            Self::Model(model) => return Ok((Yardstick::Model(model.clone()), model.0.warnings.clone())),
            Self::Names(names) if names.iter().any(|name| Model::is_named(name)) => {
                let [name] = names.as_slice() else { bail!("it takes one model, or recordings and no model") };
                return Self::Model(Model::open_in(name, folder)?).open(variable, heads, folder);
            }
            Self::Names(names) => SignalSource::Several(names.iter().cloned().map(SignalSource::Name).collect()),
            Self::Recording(source) => source.clone(),
        };
        let signal = OpenSignal::new(&source, folder, Choices { is_output: true, heads, ..Choices::default() })?;
        let task = signal.task(&Request::Variable(variable.to_owned()))?;
        Ok((Yardstick::Recorded(task), signal.warnings().to_vec()))
    }
}

impl Yardstick {
    pub fn recorded(&self) -> Option<&Signal> {
        if let Self::Recorded(task) = self { task.signal() } else { None }
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Model(model) => model.0.digest,
            Self::Recorded(task) => task.digest,
        }
    }

    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::Model(model) => &model.0.files,
            Self::Recorded(task) => &task.files,
        }
    }
}
