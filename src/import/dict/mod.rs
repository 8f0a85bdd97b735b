//! PyTorch state dicts: tensors by name, in any container.
//!
//! A container lists every entry, even one that it cannot read. Loading marks an entry as taken, and `account` names
//! all the others, so none is lost in silence.

mod account;
mod arrays;
mod derived;
mod json;
mod modules;
mod names;
mod pickle;
mod rebuild;
mod recurrent;
mod state;
mod torch;
mod walk;

use std::borrow::Cow;

pub use modules::chain;

use crate::base::error::Result;
use crate::import::archive::Archive;
use state::StateDict;

/// The text of a file that looks like JSON.
pub fn json_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    json::is_likely(bytes).then(|| encoding_rs::UTF_8.decode(bytes).0)
}

/// `None` if the bytes are no container of a state dict.
pub fn read(bytes: &[u8]) -> Result<Option<StateDict<'_>>> {
    // First, since the size that starts a safetensors file can look like any of the others.
    let dict = if arrays::is_safetensors(bytes) {
        arrays::safetensors(bytes)
    } else if bytes.starts_with(b"PK") {
        let archive = Archive::open(bytes)?;
        match torch::root(&archive) {
            Some(root) => torch::zipped(archive, &root),
            None => arrays::npz(archive),
        }
    } else if matches!(bytes, [0x80, 2..=5, ..]) {
        torch::legacy(bytes)
    } else if json::is_likely(bytes) {
        json::read(bytes)
    } else {
        return Ok(None);
    };
    let mut dict = dict?;
    derived::resolve(&mut dict);
    Ok(Some(dict))
}
