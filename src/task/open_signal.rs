//! A signal that is opened once, for any number of models.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::prefix::SIGNAL;
use super::signal::{Archive, Opened, Request, Signal};
use super::{ARRAY, Kind, Task};
use crate::base::array::Array;
use crate::base::error::Result;

pub enum OpenSignal {
    /// The same task for every model.
    Columns(Arc<Task>),
    Archive(Box<OpenArchive>),
}

pub struct OpenArchive {
    archive: Archive,
    /// Those of its tasks.
    name: String,
    file: Option<PathBuf>,
    columns: Vec<String>,
    /// Each that has been read.
    tasks: Mutex<Vec<(Request, Arc<Task>)>>,
}

impl OpenSignal {
    /// The signal of a task, if `name` is that of one.
    pub fn of_task(name: &str, folder: &Path, columns: &[String]) -> Result<Option<Self>> {
        let Some(source) = name.strip_prefix(SIGNAL) else { return Ok(None) };
        let opened = Opened::new(source, folder, columns)?;
        Ok(Some(Self::new(name.to_owned(), Some(folder.join(source)), opened, columns)))
    }

    pub fn of_array(array: &Array, columns: &[String]) -> Result<Self> {
        let opened = Opened::Signal(Signal::of_array(ARRAY, array, columns)?);
        Ok(Self::new(format!("{SIGNAL}{ARRAY}"), None, opened, columns))
    }

    pub fn of_arrays(arrays: &[(String, Array)], columns: &[String]) -> Result<Self> {
        let opened = Opened::Archive(Archive::in_memory(ARRAY, arrays)?);
        Ok(Self::new(format!("{SIGNAL}{ARRAY}"), None, opened, columns))
    }

    fn new(name: String, file: Option<PathBuf>, opened: Opened, columns: &[String]) -> Self {
        match opened {
            Opened::Signal(signal) => Self::Columns(Arc::new(Task::new(&name, file, Kind::Signal(signal)))),
            Opened::Archive(archive) => {
                let (columns, tasks) = (columns.to_vec(), Mutex::default());
                Self::Archive(Box::new(OpenArchive { archive, name, file, columns, tasks }))
            }
        }
    }

    /// What may have been misread.
    pub fn warnings(&self) -> &[String] {
        match self {
            Self::Columns(task) => task.signal().map_or(&[], |signal| &signal.warnings),
            Self::Archive(_) => &[],
        }
    }

    /// The task of a model that makes this request.
    pub fn task(&self, request: &Request) -> Result<Arc<Task>> {
        let open = match self {
            Self::Columns(task) => return Ok(task.clone()),
            Self::Archive(open) => open,
        };
        let mut tasks = open.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, task)) = tasks.iter().find(|known| known.0 == *request) {
            return Ok(task.clone());
        }
        let signal = Signal::of_archive(&open.archive, request, &open.columns)?;
        let task = Arc::new(Task::new(&open.name, open.file.clone(), Kind::Signal(signal)));
        tasks.push((request.clone(), task.clone()));
        Ok(task)
    }
}
