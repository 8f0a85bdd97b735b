//! Lists the entries of a checkpoint, however its pickle nests them.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::names::{is_parameter, join};
use super::pickle::{Id, Object, Pickle};
use super::rebuild::{Rebuilder, Storages};
use super::state::{Lazy, MAX_DEPTH, MAX_NAME_BYTES, StateDict, limit_entries};
use crate::base::error::Result;
use crate::base::text::shorten;
use crate::import::options::Nonlinearity;

pub fn entries<'a>(pickle: &Pickle<'_>, storages: Storages<'a>) -> Result<StateDict<'a>> {
    let rebuilder = Rebuilder::new(pickle, storages);
    let mut walker = Walker {
        pickle,
        rebuilder,
        entered: FxHashMap::default(),
        entries: Vec::new(),
        modules: 0,
        nonlinearities: BTreeMap::new(),
    };
    walker.visit(pickle.root, "", 0)?;
    let mut dict = StateDict { nonlinearities: walker.nonlinearities, ..StateDict::default() };
    for (name, entry) in walker.entries {
        dict.insert(&name, entry)?;
    }
    Ok(dict)
}

struct Walker<'p, 'a> {
    pickle: &'p Pickle<'p>,
    rebuilder: Rebuilder<'p, 'a>,
    /// For each container, the length of its first name and the entries found in it.
    entered: FxHashMap<Id, (usize, Range<usize>)>,
    entries: Vec<(String, Lazy<'a>)>,
    /// How many parts of whole modules have been met.
    modules: usize,
    nonlinearities: BTreeMap<String, Nonlinearity>,
}

impl<'a> Walker<'_, 'a> {
    fn add(&mut self, name: &str, entry: Lazy<'a>) -> Result<()> {
        limit_entries(self.entries.len(), name)?;
        self.entries.push((name.to_owned(), entry));
        Ok(())
    }

    fn visit(&mut self, id: Id, name: &str, depth: usize) -> Result<()> {
        if !matches!(self.pickle.objects[id], Object::Call(_) | Object::Dict(_) | Object::List(_)) {
            return Ok(());
        }
        if depth > MAX_DEPTH || name.len() > MAX_NAME_BYTES {
            let reason = "it is past the limits on depth and on names; save `model.state_dict()` alone";
            return self.add(&shorten(name, 100), Lazy::unread(reason));
        }
        if let Some(tensor) = self.rebuilder.tensor(id) {
            return self.add(name, tensor);
        }
        // A container is entered once, since a pickle may share it any number of times, or hold it within itself.
        // One that is shared, such as a layer used twice, has its entries under each of its names.
        if let Some((prefix, found)) = self.entered.get(&id).cloned() {
            for index in found {
                let (first_name, entry) = self.entries[index].clone();
                let key = first_name.get(prefix..).unwrap_or_default().trim_start_matches('.');
                self.add(&join(name, key), entry)?;
            }
            return Ok(());
        }
        let start = self.entries.len();
        self.entered.insert(id, (name.len(), start..start));
        self.enter(id, name, depth)?;
        self.entered.insert(id, (name.len(), start..self.entries.len()));
        Ok(())
    }

    fn enter(&mut self, id: Id, name: &str, depth: usize) -> Result<()> {
        let pickle = self.pickle;
        match &pickle.objects[id] {
            Object::Dict(items) => self.items(items, name, depth),
            Object::List(items) => {
                for (index, &item) in items.iter().enumerate() {
                    self.visit(item, &join(name, &index.to_string()), depth + 1)?;
                }
                Ok(())
            }
            Object::Call(call) => {
                match (pickle.global(call.callee, "collections"), pickle.list(call.arguments)) {
                    // Python 2 gave an `OrderedDict` its items as a list of pairs.
                    (Some("OrderedDict"), Some(&[pairs])) if !self.entered.contains_key(&pairs) => {
                        self.entered.insert(pairs, (0, 0..0));
                        let pairs = pickle.list(pairs).unwrap_or_default().iter();
                        let items: Vec<Id> =
                            pairs.filter_map(|&pair| pickle.list(pair)?.get(..2)).flatten().copied().collect();
                        self.items(&items, name, depth)?;
                    }
                    _ => self.visit(call.arguments, name, depth + 1)?,
                }
                self.items(&call.items, name, depth)?;
                self.visit(call.state, name, depth + 1)
            }
            _ => Ok(()),
        }
    }

    fn items(&mut self, items: &[Id], name: &str, depth: usize) -> Result<()> {
        let pickle = self.pickle;
        let pairs = items.as_chunks::<2>().0;
        // The attributes of a whole module are its settings. Among tensors, anything may be a weight in disguise.
        let is_module = pairs.iter().any(|&[key, _]| pickle.text(key) == Some("training"));
        let is_among_tensors = pairs.iter().any(|&[_, value]| self.rebuilder.tensor(value).is_some());
        for &[key, value] in pairs {
            let key = match pickle.objects[key] {
                // A whole module keeps its parts under these, which its state dict does not name.
                Object::Text("_modules") => {
                    self.visit(value, name, depth + 1)?;
                    self.add_weightless(value, name)?;
                    continue;
                }
                Object::Text("_parameters" | "_buffers") => {
                    self.visit(value, name, depth + 1)?;
                    continue;
                }
                Object::Text("nonlinearity") if is_module && let Some(known) = self.nonlinearity(value) => {
                    self.nonlinearities.insert(name.to_owned(), known);
                    continue;
                }
                // The parameters of a recurrent module, a second time.
                Object::Text("_flat_weights") => continue,
                Object::Text(key) => key[..key.floor_char_boundary(2 * MAX_NAME_BYTES)].to_owned(),
                Object::Integer(key) => key.to_string(),
                _ => "?".to_owned(),
            };
            let (name, start) = (join(name, &key), self.entries.len());
            self.visit(value, &name, depth + 1)?;
            let is_listed = self.entries.len() > start;
            let is_absent = matches!(pickle.objects[value], Object::None | Object::Boolean(false));
            if !is_listed && !is_absent && !is_module && is_among_tensors {
                self.add(&shorten(&name, MAX_NAME_BYTES / 4), Lazy::no_tensor())?;
            } else if !is_listed && !is_module && is_parameter(&name) && self.is_numbers(value) {
                self.add(&name, Lazy::no_tensor())?;
            }
        }
        Ok(())
    }

    /// Lists the parts of a whole module that have no weights but may still compute, such as activations.
    fn add_weightless(&mut self, modules: Id, parent: &str) -> Result<()> {
        let pickle = self.pickle;
        let items = match &pickle.objects[modules] {
            Object::Dict(items) => items,
            Object::Call(call) => &call.items,
            _ => return Ok(()),
        };
        for &[key, module] in items.as_chunks().0 {
            limit_entries(self.modules, parent)?;
            self.modules += 1;
            let Some(((class, _), key)) = pickle.call(module).zip(pickle.text(key)) else { continue };
            let is_idle = matches!(pickle.global(class, "torch"), Some("Dropout" | "Identity"));
            if !is_idle && self.entered.get(&module).is_some_and(|(_, found)| found.is_empty()) {
                self.add(&join(parent, key), Lazy::no_tensor())?;
            }
        }
        Ok(())
    }

    fn nonlinearity(&self, id: Id) -> Option<Nonlinearity> {
        clap::ValueEnum::from_str(self.pickle.text(id)?, false).ok()
    }

    /// Outside a dict of tensors, `bias` may be a setting, but then it is no float or list.
    fn is_numbers(&self, id: Id) -> bool {
        matches!(self.pickle.objects[id], Object::Float(_) | Object::List(_))
    }
}
