//! A zip file in memory, which may unpack only to a size in proportion to its own.

use std::cell::{Cell, RefCell};
use std::io::{Cursor, Read};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use zip::ZipArchive;

use crate::base::error::{Error, Result, bail};
use crate::import::message::quoted;
use crate::import::tensor::MAX_FILE_BYTES;

/// Weights hardly compress. A file may unpack to this many times its size, plus the allowance.
const MAX_RATIO: u64 = 100;
const ALLOWANCE: u64 = 16 << 20;

pub struct Archive<'a> {
    zip: RefCell<ZipArchive<Cursor<&'a [u8]>>>,
    /// Tensors may share a member.
    unpacked: RefCell<FxHashMap<String, Rc<Vec<u8>>>>,
    room: Cell<u64>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the zip archive is cut short or damaged ({cause}); save or copy it again"))
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Rc<Self>> {
        let zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let room = (bytes.len() as u64 * MAX_RATIO + ALLOWANCE).min(MAX_FILE_BYTES);
        Ok(Rc::new(Self { zip: zip.into(), unpacked: RefCell::default(), room: room.into() }))
    }

    pub fn names(&self) -> Vec<String> {
        self.zip.borrow().file_names().flatten().map(String::from).collect()
    }

    /// Hands a member and its declared size to `read`.
    pub fn peek<T>(&self, name: &str, read: impl FnOnce(&mut dyn Read, u64) -> Result<T>) -> Result<T> {
        let mut zip = self.zip.borrow_mut();
        let mut member = zip.by_name(name).map_err(|cause| damaged(format!("{}: {cause}", quoted(name))))?;
        let size = member.size();
        read(&mut member, size)
    }

    pub fn read(&self, name: &str) -> Result<Rc<Vec<u8>>> {
        if let Some(bytes) = self.unpacked.borrow().get(name) {
            return Ok(bytes.clone());
        }
        let bytes = self.peek(name, |member, size| {
            let Some(room) = self.room.get().checked_sub(size) else {
                bail!(
                    "{} unpacks to {size} bytes, past the limit for an archive this small; save it uncompressed",
                    quoted(name)
                );
            };
            self.room.set(room);
            // The checksum is compared on reading past the end.
            let mut bytes = Vec::new();
            if member.take(size + 1).read_to_end(&mut bytes).map_err(damaged)? as u64 != size {
                return Err(damaged(format!("{} is not of its declared size", quoted(name))));
            }
            Ok(Rc::new(bytes))
        })?;
        self.unpacked.borrow_mut().insert(name.to_owned(), bytes.clone());
        Ok(bytes)
    }
}
