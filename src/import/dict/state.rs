//! A state dict: its entries, which are decoded only when they are taken, and the limits on them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::base::error::{Error, Result, bail};
use crate::graph::MAX_WEIGHTS;
use crate::import::message::quoted;
use crate::import::options::Nonlinearity;
use crate::import::tensor::{self, Tensor};

pub const MAX_TENSORS: usize = 100_000;
pub const MAX_NAME_BYTES: usize = 1000;

/// How deep the containers of a checkpoint may nest.
pub const MAX_DEPTH: usize = 64;

/// A tensor is decoded only when it is taken, so the rest of a checkpoint costs nothing and cannot get in the way.
#[derive(Clone)]
pub struct Lazy<'a> {
    /// `None` for an entry that cannot be read, which says why when it is loaded.
    pub dims: Option<Vec<usize>>,
    pub loader: Rc<dyn Fn() -> Result<Tensor> + 'a>,
    /// What to tell the user, if the values are worked out rather than copied.
    pub remark: Option<&'static str>,
}

impl<'a> Lazy<'a> {
    pub fn new(dims: Vec<usize>, load: impl Fn() -> Result<Tensor> + 'a) -> Self {
        Self { dims: Some(dims), loader: Rc::new(load), remark: None }
    }

    pub fn of(tensor: Tensor) -> Self {
        Self::new(tensor.dims.clone(), move || Ok(tensor.clone()))
    }

    pub fn unread(reason: impl Into<String>) -> Self {
        let error = Error::new(reason);
        Self { dims: None, loader: Rc::new(move || Err(error.clone())), remark: None }
    }

    pub fn no_tensor() -> Self {
        Self::unread("it is neither a tensor nor an array; save it as one")
    }

    pub fn remarked(self, remark: &'static str) -> Self {
        Self { remark: Some(remark), ..self }
    }

    pub fn load(&self) -> Result<Tensor> {
        (self.loader)()
    }
}

#[derive(Default)]
pub struct StateDict<'a> {
    /// By the keys that lead to each, joined by dots.
    pub entries: BTreeMap<String, Lazy<'a>>,
    /// The names of those that have been loaded.
    pub taken: RefCell<BTreeSet<String>>,
    /// How many of the first inputs the file says are added to the output.
    pub skip: usize,
    /// That of each `nn.RNN` that was saved as a whole module.
    pub nonlinearities: BTreeMap<String, Nonlinearity>,
    /// The entries met, and the elements decoded.
    pub found: usize,
    pub loaded: Cell<usize>,
}

/// Asks for room for an entry called `name`, after `found` others.
pub fn limit_entries(found: usize, name: &str) -> Result<()> {
    if found >= MAX_TENSORS {
        bail!("it holds more than the limit of {MAX_TENSORS} tensors; save the recurrent layers alone");
    }
    if name.len() > MAX_NAME_BYTES {
        bail!("the name {} is longer than the limit of {MAX_NAME_BYTES} bytes", quoted(name));
    }
    Ok(())
}

impl<'a> StateDict<'a> {
    pub fn insert(&mut self, name: &str, mut entry: Lazy<'a>) -> Result<()> {
        limit_entries(self.found, name)?;
        self.found += 1;
        if self.entries.contains_key(name) {
            entry.loader = Rc::new(|| bail!("the file has two of this name; give each its own"));
        }
        self.entries.insert(name.to_owned(), entry);
        Ok(())
    }

    pub fn dims(&self, name: &str) -> Option<&[usize]> {
        self.entries.get(name)?.dims.as_deref()
    }

    /// The names of the entries inside `parent`.
    pub fn under<'s>(&'s self, parent: &str) -> impl Iterator<Item = &'s str> + use<'s, 'a> {
        let prefix = format!("{parent}.");
        let names = self.entries.range(prefix.clone()..).map(|(name, _)| name.as_str());
        names.take_while(move |name| name.starts_with(&prefix))
    }

    /// The weight called `name`, if there is one. It must have the shape `dims`.
    pub fn optional(&self, name: &str, dims: &[usize]) -> Result<Option<Tensor>> {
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

    pub fn required(&self, name: &str, dims: &[usize]) -> Result<Tensor> {
        match self.optional(name, dims)? {
            Some(tensor) => Ok(tensor),
            None => bail!("tensor {} is missing; save the whole state dict", quoted(name)),
        }
    }
}
