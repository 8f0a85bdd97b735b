//! Keeps a second command from writing to the same file.
//!
//! The output is replaced by renaming, and a lock would stay with the old file. So the lock is on an empty file beside
//! it. The system releases a lock when its process ends, so a file that a killed run has left blocks nobody.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::hidden::Hidden;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result, bail};

/// Held until it is dropped.
pub struct Lock {
    path: PathBuf,
    _hidden: Hidden,
    _file: File,
    /// Why nothing is locked, on a file system that has no locks.
    pub failure: Option<std::io::Error>,
}

impl Lock {
    /// Refuses an output that another process has locked. `resolved` is its path with links followed.
    pub fn take(output: &Path, resolved: &Path) -> Result<Self> {
        // The output's own name may leave no room for a suffix.
        let name = Digest::of(resolved.file_name().unwrap_or_default().as_encoded_bytes());
        let path = resolved.with_file_name(format!(".tarpit-{name}.lock"));
        let take = || loop {
            let file = open(&path).map_err(|cause| Error::io("write", output, &cause))?;
            match file.try_lock() {
                Ok(()) if is_at(&file, &path) => return Ok(((file, None), path.clone())),
                // Its holder removed it and ended, between the opening and the locking.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => bail!(
                    "another command is writing `{}`; wait for it, or choose another name (`--resume` merges the files of sweeps)",
                    output.display()
                ),
                Err(TryLockError::Error(cause)) => return Ok(((file, Some(cause)), path.clone())),
            }
        };
        let ((file, failure), hidden) = Hidden::list::<_, Error>(take)?;
        Ok(Self { path, _hidden: hidden, _file: file, failure })
    }
}

impl Drop for Lock {
    /// The file goes while it is still locked, and only where [`is_at`] can tell that it has gone.
    fn drop(&mut self) {
        if cfg!(unix) {
            _ = std::fs::remove_file(&self.path);
        }
    }
}

fn open(path: &Path) -> std::io::Result<File> {
    match OpenOptions::new().append(true).read(true).create(true).open(path) {
        // Another user's run has made it. NFS locks only a file that is open for writing, so that was tried first.
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied && path.exists() => File::open(path),
        opened => opened,
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let inode = |metadata: std::io::Result<std::fs::Metadata>| metadata.ok().map(|metadata| metadata.ino());
    inode(file.metadata()) == inode(path.metadata())
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}
