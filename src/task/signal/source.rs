//! The bytes of a signal, which any number of runs can read at once, each from its own position.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::base::error::{Error, Result};
use crate::base::text_file;

pub struct Source {
    pub name: String,
    pub size: u64,
    file: Mutex<Box<dyn Bytes>>,
}

/// A file, or an array in memory.
trait Bytes: Read + Seek + Send {}

impl<T: Read + Seek + Send> Bytes for T {}

/// A file that is open only while it is read, since a process may not have thousands open.
struct Reopened {
    path: PathBuf,
    /// Its size and its time of change when it was first seen.
    stamp: (u64, Option<std::time::SystemTime>),
    position: u64,
}

fn stamp(metadata: &std::fs::Metadata) -> (u64, Option<std::time::SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let mut file = File::open(&self.path)?;
        if stamp(&file.metadata()?) != self.stamp {
            return Err(std::io::Error::other("it changed while it was being read"));
        }
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&read| self.position += read as u64)
    }
}

impl Seek for Reopened {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        let SeekFrom::Start(position) = to else { unreachable!("a cursor knows its position") };
        self.position = position;
        Ok(position)
    }
}

pub struct Cursor<'a> {
    source: &'a Source,
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let mut file = self.source.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&read| self.position += read as u64)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.source.size.checked_add_signed(offset),
        };
        self.position = position.ok_or(std::io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Source {
    pub fn open(name: &str, folder: &Path, is_among_several: bool) -> Result<Self> {
        if name == "-" {
            return Self::spool("stdin", std::io::stdin().lock());
        }
        let path = folder.join(name);
        text_file::require_file("signal", &path)?;
        let (name, failed) = (path.display().to_string(), |cause| Error::io("read", &path, &cause));
        let file = File::open(&path).map_err(failed)?;
        match file.metadata().map_err(failed)? {
            metadata if metadata.is_file() && is_among_several => {
                let file = Reopened { path: path.clone(), stamp: stamp(&metadata), position: 0 };
                Ok(Self { name, size: metadata.len(), file: Mutex::new(Box::new(file)) })
            }
            metadata if metadata.is_file() => Ok(Self { name, size: metadata.len(), file: Mutex::new(Box::new(file)) }),
            _ => Self::spool(&name, file),
        }
    }

    pub fn in_memory(name: &str, bytes: Arc<[u8]>) -> Self {
        let size = bytes.len() as u64;
        Self { name: name.to_owned(), size, file: Mutex::new(Box::new(std::io::Cursor::new(bytes))) }
    }

    /// A pipe can be read only once, so it is copied to a file that has no name and goes when it is closed.
    pub fn spool(name: &str, mut bytes: impl Read) -> Result<Self> {
        let copied = tempfile::tempfile().and_then(|mut file| Ok((std::io::copy(&mut bytes, &mut file)?, file)));
        let (size, file) = copied.map_err(|cause| Error::io("make a temporary copy of", Path::new(name), &cause))?;
        Ok(Self { name: name.to_owned(), size, file: Mutex::new(Box::new(file)) })
    }

    pub fn cursor(&self, position: u64) -> Cursor<'_> {
        Cursor { source: self, position }
    }

    pub fn reader(&self, position: u64) -> BufReader<Cursor<'_>> {
        BufReader::with_capacity(1 << 16, self.cursor(position))
    }

    pub fn cut_short(&self) -> Error {
        let name = &self.name;
        Error::new(format!("`{name}` ends before its header says it should; the file is cut short, or damaged there"))
    }

    pub fn failed(&self, cause: &std::io::Error) -> Error {
        Error::io("read", Path::new(&self.name), cause)
    }
}
