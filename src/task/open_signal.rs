//! A signal that is opened once, for any number of models.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::prefix::ARRAY;
use super::signal::{Archive, Bound, Choices, Opened, Part, Request, Signal, limit};
use super::signal_source::SignalSource;
use super::{Kind, Task};
use crate::base::error::{Result, bail};

type Asked = (Request, Vec<Bound>);

pub struct OpenSignal {
    /// That of its tasks.
    name: String,
    opened: Opened,
    choices: Choices,
    /// Each that has been read.
    tasks: Mutex<Vec<(Asked, Arc<Task>)>>,
}

impl OpenSignal {
    /// A relative path starts at `folder`.
    pub fn new(source: &SignalSource, folder: &Path, mut choices: Choices) -> Result<Self> {
        let parts = source.parts();
        if parts.is_empty() {
            bail!("the signal has no recordings; give at least one");
        }
        choices.is_among_several = parts.len() > 1;
        let mut opened = Opened::default();
        for (index, part) in parts.into_iter().enumerate() {
            let unnamed = if choices.is_among_several { format!("{ARRAY}[{index}]") } else { ARRAY.to_owned() };
            match part {
                SignalSource::Name(name) => opened.add_named(name, folder, &choices)?,
                SignalSource::Array(array) => opened.add_array(&unnamed, array, &choices)?,
                SignalSource::Arrays(arrays) => {
                    opened.add(&unnamed, Part::Archive(Archive::in_memory(&unnamed, arrays)?, None))?;
                }
                SignalSource::Several(_) => unreachable!("it has been taken apart"),
            }
        }
        choices.is_among_several = opened.parts.len() > 1;
        Ok(Self { name: source.task_name(), opened, choices, tasks: Mutex::default() })
    }

    /// What a folder has that was left out.
    pub fn warnings(&self) -> &[String] {
        &self.opened.warnings
    }

    /// The task of a model that makes this request.
    pub fn task(&self, request: &Request) -> Result<Arc<Task>> {
        self.once((request.clone(), Vec::new()), || {
            let mut recordings = Vec::new();
            for (name, part) in &self.opened.parts {
                recordings.extend(part.recordings(name, request, &self.choices)?);
                limit(recordings.len() as u64)?;
            }
            Signal::new(recordings, !self.choices.columns.is_empty())
        })
    }

    /// The same for a model that takes only samples within `bounds`.
    pub fn bounded_task(&self, request: &Request, bounds: &[Bound]) -> Result<Arc<Task>> {
        let task = self.task(request)?;
        self.once((request.clone(), bounds.to_vec()), || {
            task.signal().expect("it was read as a signal").bounded(bounds)
        })
    }

    fn once(&self, asked: Asked, read: impl FnOnce() -> Result<Signal>) -> Result<Arc<Task>> {
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, task)) = tasks.iter().find(|known| known.0 == asked) {
            return Ok(task.clone());
        }
        let task = Arc::new(Task::new(&self.name, self.opened.files.clone(), Kind::Signal(read()?)));
        tasks.push((asked, task.clone()));
        Ok(task)
    }
}
