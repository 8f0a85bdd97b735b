//! The two containers of `torch.save`: a pickle, and the storages that its tensors are windows on.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::pickle::Pickle;
use super::rebuild::{View, element, storage};
use super::state::StateDict;
use super::walk;
use crate::base::array::Element;
use crate::base::error::{Error, Result, bail};
use crate::import::archive::Archive;

/// The number that a legacy file starts with, as a pickle writes it.
const LEGACY_MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// The folder that holds `data.pkl`, with its slash.
pub fn root(archive: &Archive<'_>) -> Option<String> {
    let names = archive.names();
    let roots = names.iter().filter_map(|name| name.strip_suffix("data.pkl"));
    roots.filter(|root| root.is_empty() || root.ends_with('/')).min_by_key(|root| root.len()).map(str::to_owned)
}

pub fn zipped<'a>(archive: Rc<Archive<'a>>, root: &str) -> Result<StateDict<'a>> {
    let (bytes, order) = (archive.read(&format!("{root}data.pkl"))?, format!("{root}byteorder"));
    let is_big_endian = archive.names().contains(&order) && *archive.read(&order)? == b"big";
    let root = root.to_owned();
    let load = move |view: &View| view.load(&archive.read(&format!("{root}data/{}", view.key))?, is_big_endian);
    walk::entries(&Pickle::read(&mut bytes.as_slice())?, Rc::new(load))
}

pub fn legacy(mut rest: &[u8]) -> Result<StateDict<'_>> {
    let start = rest;
    Pickle::read(&mut rest)?;
    if !start[..start.len() - rest.len()].windows(LEGACY_MAGIC.len()).any(|window| window == LEGACY_MAGIC) {
        bail!("this pickle is not from `torch.save`; save the state dict with that");
    }
    // The container's version and a description of the machine come first. The data is always little-endian.
    let mut next = || Pickle::read(&mut rest);
    let (_, _, pickle, keys) = (next()?, next()?, next()?, next()?);
    let classes: FxHashMap<_, _> = (0..pickle.objects.len()).filter_map(|id| storage(&pickle, id)).collect();

    let cut_short =
        || Error::new("the storages after the pickle are cut short or damaged; save or copy the file again");
    let mut storages = FxHashMap::default();
    for &key in keys.list(keys.root).ok_or_else(cut_short)? {
        let (key, class) = keys.text(key).and_then(|key| classes.get_key_value(key)).ok_or_else(cut_short)?;
        let width = match *class {
            "ComplexDoubleStorage" => 16,
            "ComplexFloatStorage" => 8,
            class => element(class).map_or(1, Element::bytes),
        };
        let (count, data) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let len = usize::try_from(u64::from_le_bytes(*count)).ok().and_then(|count| count.checked_mul(width));
        let (data, after) = len.and_then(|len| data.split_at_checked(len)).ok_or_else(cut_short)?;
        storages.insert(*key, data);
        rest = after;
    }
    let load = move |view: &View| view.load(storages.get(view.key.as_str()).copied().unwrap_or_default(), false);
    walk::entries(&pickle, Rc::new(load))
}
