//! The list of this process's drafts and locks, for when a signal ends it and nothing is dropped.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file is on the list until this is dropped.
pub struct Hidden(PathBuf);

impl Hidden {
    /// Lists the file that `make` makes, with no moment between the two.
    pub fn list<T, E>(make: impl FnOnce() -> Result<(T, PathBuf), E>) -> Result<(T, Self), E> {
        let mut paths = paths();
        let (file, path) = make()?;
        paths.insert(path.clone());
        Ok((file, Self(path)))
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        paths().remove(&self.0);
    }
}

/// Removes the drafts and locks of the commands that are running, and calls `end`, which should end the process.
/// No command can make another meanwhile.
pub fn end_without_drafts(end: impl FnOnce()) {
    let paths = paths();
    for path in paths.iter() {
        _ = std::fs::remove_file(path);
    }
    end();
}
