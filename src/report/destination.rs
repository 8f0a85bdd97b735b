//! An output file, checked before the work starts and untouched until there is something to put in it.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::hidden::Hidden;
use super::lock::Lock;
use crate::base::error::{Error, Result, bail};

#[derive(Clone)]
pub struct Destination {
    /// As typed, and with links followed.
    path: PathBuf,
    resolved: PathBuf,
    lock: Option<Arc<Lock>>,
}

/// A file that takes the destination's place only once it is whole.
pub struct Draft {
    pub file: File,
    temporary: Option<(TempPath, Hidden)>,
    destination: Destination,
}

/// A draft that is whole.
pub struct Finished {
    temporary: Option<(TempPath, Hidden)>,
    destination: Destination,
}

fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        let path = std::path::absolute(path)?;
        Ok(path.parent().unwrap_or(&path).canonicalize()?.join(path.file_name().unwrap_or_default()))
    })
}

impl Destination {
    /// Refuses a path that cannot be written, or that is among the files `in_use`.
    pub fn claim<'a>(path: &Path, in_use: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let Ok(resolved) = resolve(path) else {
            bail!("cannot write `{}`: its folder does not exist; create it first", path.display());
        };
        if resolved.is_file() || !resolved.exists() {
            for other in in_use.into_iter().filter_map(|other| resolve(other).ok()) {
                if other == resolved {
                    bail!("this command also reads or writes `{}`; choose another name for the output", path.display());
                }
                if resolved.parent() == Some(&other) {
                    bail!(
                        "`{}` is in the folder of recordings, which it would join; write it elsewhere",
                        path.display()
                    );
                }
            }
        } else if resolved.is_dir() {
            bail!("cannot write `{}`: it is a folder; give the name of a file", path.display());
        }
        let destination = Self { path: path.to_owned(), resolved, lock: None };
        if destination.path.is_file() {
            OpenOptions::new().append(true).open(path).map_err(|cause| destination.failed(&cause))?;
        } else if !destination.path.exists() {
            destination.draft()?;
        }
        Ok(destination)
    }

    /// Keeps other commands from the file for as long as this, or a draft of it, lasts.
    pub fn locked(mut self) -> Result<Self> {
        if !self.is_stream() {
            self.lock = Some(Arc::new(Lock::take(&self.path, &self.resolved)?));
        }
        Ok(self)
    }

    /// Why it could not be locked, on a file system that has no locks.
    pub fn lock_failure(&self) -> Option<&std::io::Error> {
        self.lock.as_ref()?.failure.as_ref()
    }

    /// Whether it is a device or a pipe, which cannot be replaced.
    pub fn is_stream(&self) -> bool {
        self.path.exists() && !self.resolved.is_file()
    }

    pub fn is_at(&self, path: &Path) -> bool {
        resolve(path).is_ok_and(|path| path == self.resolved)
    }

    pub fn failed(&self, cause: &std::io::Error) -> Error {
        Error::io("write", &self.path, cause)
    }

    fn open(&self) -> Result<Draft> {
        let file = File::create(&self.path).map_err(|cause| self.failed(&cause))?;
        Ok(Draft { file, temporary: None, destination: self.clone() })
    }

    pub fn draft(&self) -> Result<Draft> {
        if self.is_stream() {
            return self.open();
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(
            self.resolved
                .metadata()
                .map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |old| old.permissions()),
        );
        let create = || {
            let named = builder.prefix(".tarpit").tempfile_in(self.resolved.parent().unwrap_or(Path::new(".")))?;
            let path = named.path().to_owned();
            Ok((named.into_parts(), path))
        };
        let ((file, path), hidden) = Hidden::list(create).map_err(|cause| self.failed(&cause))?;
        Ok(Draft { file, temporary: Some((path, hidden)), destination: self.clone() })
    }

    /// A copy of what the file holds now, if it holds anything. To publish the copy puts that back.
    pub fn backup(&self) -> Result<Option<Finished>> {
        if !self.resolved.metadata().is_ok_and(|old| old.len() > 0) {
            return Ok(None);
        }
        let mut draft = self.draft()?;
        let copied = File::open(&self.resolved).and_then(|mut old| std::io::copy(&mut old, &mut draft.file));
        copied.map_err(|cause| self.failed(&cause))?;
        draft.finish().map(Some)
    }

    /// A free name beside it, for the rows of a command that has failed.
    fn name_for_unfinished(&self) -> PathBuf {
        let mut name = self.path.with_extension("unfinished.csv");
        let mut number = 1;
        while name.exists() {
            number += 1;
            name = self.path.with_extension(format!("unfinished-{number}.csv"));
        }
        name
    }

    /// Moves the file to a free name beside it, and gives that name.
    pub fn set_aside(&self) -> Result<PathBuf> {
        let name = self.name_for_unfinished();
        std::fs::rename(&self.resolved, &name).map_err(|cause| Error::io("write", &name, &cause))?;
        Ok(name)
    }

    /// Writes the whole file, or nothing.
    pub fn write(&self, content: impl AsRef<[u8]>) -> Result<()> {
        let mut draft = self.draft()?;
        draft.file.write_all(content.as_ref()).map_err(|cause| self.failed(&cause))?;
        draft.publish()
    }
}

impl Draft {
    pub fn publish(self) -> Result<()> {
        self.finish()?.publish()
    }

    /// Closes the file, so that any number can wait to take their places together.
    pub fn finish(self) -> Result<Finished> {
        // Otherwise a power cut could leave the new name on an empty file, in place of the old one.
        if self.temporary.is_some() && self.destination.resolved.exists() {
            self.file.sync_data().map_err(|cause| self.destination.failed(&cause))?;
        }
        Ok(Finished { temporary: self.temporary, destination: self.destination })
    }

    /// Keeps it under a free name beside the destination, and gives that name. A stream has had it all already.
    pub fn set_aside(self) -> Result<Option<PathBuf>> {
        let Some((temporary, _hidden)) = self.temporary else { return Ok(None) };
        let name = self.destination.name_for_unfinished();
        temporary.persist(&name).map_err(|cause| Error::io("write", &name, &cause.error))?;
        Ok(Some(name))
    }
}

impl Finished {
    pub fn publish(self) -> Result<()> {
        let Some((temporary, _hidden)) = self.temporary else { return Ok(()) };
        temporary.persist(&self.destination.resolved).map_err(|cause| self.destination.failed(&cause.error))
    }
}
