//! PyTorch state dicts: tensors by name, in any container.
//!
//! A container lists every entry, even one that it cannot read. Loading marks an entry as taken, and `account` names
//! all the others, so none is lost in silence.

mod account;
mod archive;
mod arrays;
mod derived;
mod json;
mod modules;
mod pickle;
mod rebuild;
mod recurrent;
mod torch;
mod walk;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use modules::chain;

use super::tensor::{self, Tensor};
use super::{Nonlinearity, quoted};
use crate::base::error::{Error, Result, bail};
use crate::cell::MAX_WEIGHTS;
use archive::Archive;

const MAX_TENSORS: usize = 100_000;
const MAX_NAME_BYTES: usize = 1000;

/// How deep the containers of a checkpoint may nest.
const MAX_DEPTH: usize = 64;

/// A tensor is decoded only when it is taken, so the rest of a checkpoint costs nothing and cannot get in the way.
#[derive(Clone)]
struct Lazy<'a> {
    /// `None` for an entry that cannot be read, which says why when it is loaded.
    dims: Option<Vec<usize>>,
    loader: Rc<dyn Fn() -> Result<Tensor> + 'a>,
    /// What to tell the user, if the values are worked out rather than copied.
    remark: Option<&'static str>,
}

impl<'a> Lazy<'a> {
    fn new(dims: Vec<usize>, load: impl Fn() -> Result<Tensor> + 'a) -> Self {
        Self { dims: Some(dims), loader: Rc::new(load), remark: None }
    }

    fn of(tensor: Tensor) -> Self {
        Self::new(tensor.dims.clone(), move || Ok(tensor.clone()))
    }

    fn unread(reason: impl Into<String>) -> Self {
        let error = Error::new(reason);
        Self { dims: None, loader: Rc::new(move || Err(error.clone())), remark: None }
    }

    fn no_tensor() -> Self {
        Self::unread("it is neither a tensor nor an array; save it as one")
    }

    fn remarked(self, remark: &'static str) -> Self {
        Self { remark: Some(remark), ..self }
    }

    fn load(&self) -> Result<Tensor> {
        (self.loader)()
    }
}

#[derive(Default)]
pub struct StateDict<'a> {
    /// By the keys that lead to each, joined by dots.
    entries: BTreeMap<String, Lazy<'a>>,
    /// The names of those that have been loaded.
    taken: RefCell<BTreeSet<String>>,
    /// How many of the first inputs the file says are added to the output.
    skip: usize,
    /// That of each `nn.RNN` that was saved as a whole module.
    nonlinearities: BTreeMap<String, Nonlinearity>,
    /// The entries met, and the elements decoded.
    found: usize,
    loaded: Cell<usize>,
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

/// The name of what `key` leads to from `parent`.
fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

/// Whether the name is that of a parameter of a linear, embedding or recurrent module.
fn is_parameter(name: &str) -> bool {
    let key = name.rsplit('.').next().unwrap_or(name);
    matches!(key, "weight" | "bias") || recurrent::is_parameter(key)
}

/// Asks for room for an entry called `name`, after `found` others.
fn limit_entries(found: usize, name: &str) -> Result<()> {
    if found >= MAX_TENSORS {
        bail!("it holds more than the limit of {MAX_TENSORS} tensors; save the recurrent layers alone");
    }
    if name.len() > MAX_NAME_BYTES {
        bail!("the name {} is longer than the limit of {MAX_NAME_BYTES} bytes", quoted(name));
    }
    Ok(())
}

impl<'a> StateDict<'a> {
    fn insert(&mut self, name: &str, mut entry: Lazy<'a>) -> Result<()> {
        limit_entries(self.found, name)?;
        self.found += 1;
        if self.entries.contains_key(name) {
            entry.loader = Rc::new(|| bail!("the file has two of this name; give each its own"));
        }
        self.entries.insert(name.to_owned(), entry);
        Ok(())
    }

    fn dims(&self, name: &str) -> Option<&[usize]> {
        self.entries.get(name)?.dims.as_deref()
    }

    /// The names of the entries inside `parent`.
    fn under<'s>(&'s self, parent: &str) -> impl Iterator<Item = &'s str> + use<'s, 'a> {
        let prefix = format!("{parent}.");
        let names = self.entries.range(prefix.clone()..).map(|(name, _)| name.as_str());
        names.take_while(move |name| name.starts_with(&prefix))
    }

    /// The weight called `name`, if there is one. It must have the shape `dims`.
    fn optional(&self, name: &str, dims: &[usize]) -> Result<Option<Tensor>> {
        let load = |entry: &Lazy<'_>| {
            if let Some(own) = &entry.dims {
                self.loaded.set(self.loaded.get() + tensor::size(own)?);
                if self.loaded.get() > MAX_WEIGHTS {
                    bail!("it takes the network past the limit of 10^8 weights");
                }
                if own != dims {
                    bail!("its shape is {own:?}, but its neighbours need {dims:?}");
                }
            }
            self.taken.borrow_mut().insert(name.to_owned());
            entry.load()?.into_weight()
        };
        self.entries.get(name).map(load).transpose().map_err(|error| error.within(format!("tensor {}", quoted(name))))
    }

    fn required(&self, name: &str, dims: &[usize]) -> Result<Tensor> {
        match self.optional(name, dims)? {
            Some(tensor) => Ok(tensor),
            None => bail!("tensor {} is missing; save the whole state dict", quoted(name)),
        }
    }
}
