//! Accounts for every entry of a state dict: one that was not loaded is named.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::names::{is_of_optimizer, is_recurrent_parameter, join};
use super::state::StateDict;
use crate::base::error::{Result, bail};
use crate::base::text::shorten;
use crate::import::message::{Note, listed, quoted};
use crate::import::options::NO_HEAD;

/// Refuses a module with a parameter that is kept in parts, since without it the module would be another.
pub fn require_plain(dict: &StateDict<'_>, module: &str, parameters: &[impl AsRef<str>]) -> Result<()> {
    let parametrizations = join(module, "parametrizations");
    let parts = parameters.iter().flat_map(|parameter| dict.under(&join(module, parameter.as_ref())));
    if let Some(part) = dict.under(&parametrizations).chain(parts).next() {
        bail!(
            "{} is part of a parameter that the file does not say how to compute; save plain tensors, \
             as after `torch.nn.utils.parametrize.remove_parametrizations`",
            quoted(part)
        );
    }
    Ok(())
}

/// Refuses a state dict that may hold more of the network than was taken. `--layers` has chosen among the `recurrent`
/// modules already.
pub fn require_whole(dict: &StateDict<'_>, recurrent: &BTreeSet<&str>, head: Option<&str>) -> Result<()> {
    let is_chosen_against = |name: &str| {
        let (module, key) = name.rsplit_once('.').unwrap_or(("", name));
        recurrent.contains(module) && is_recurrent_parameter(key)
    };
    let doubtful = left_out(dict, |name| !is_chosen_against(name) && !is_of_optimizer(name));
    if !doubtful.is_empty() {
        bail!(
            "it also holds {}, and does not say what the network does with that; to take the rest without it, add \
             `--head {}`. An ONNX export, or `tarpit.from_torch` in Python, shows how the parts connect",
            listed(doubtful, 40),
            shorten(head.unwrap_or(NO_HEAD), 100)
        );
    }
    Ok(())
}

/// What is to be said of the entries, once all that the network needs has been loaded.
pub fn notes(dict: &StateDict<'_>) -> Vec<Note> {
    let taken = dict.taken.borrow();
    let mut notes = Vec::new();

    let remarks = taken.iter().filter_map(|name| Some((dict.entries[name].remark?, name.as_str())));
    for (remark, names) in remarks.into_group_map().into_iter().sorted() {
        notes.push(Note::Remark(format!("{remark}: {}", listed(names, 8))));
    }
    let left = left_out(dict, |_| true);
    if !left.is_empty() {
        notes.push(Note::LeftOut(listed(left, usize::MAX)));
    }
    notes
}

/// The entries that were not taken, of those that `counts`. A module of which nothing was taken is named as a whole, so
/// that the list is short without being cut.
fn left_out<'d>(dict: &'d StateDict<'_>, counts: impl Fn(&str) -> bool) -> Vec<&'d str> {
    let taken = dict.taken.borrow();
    let is_untouched = |module: &&str| {
        let prefix = format!("{module}.");
        !taken.range(prefix.clone()..).next().is_some_and(|name| name.starts_with(&prefix))
    };
    let left = dict.entries.keys().filter(|name| !taken.contains(*name) && counts(name)).map(|name| {
        let mut modules = name.match_indices('.').map(|(end, _)| &name[..end]);
        let module = modules.find(|module| is_untouched(module) && !taken.contains(*module));
        module.filter(|module| dict.under(module).nth(1).is_some()).unwrap_or(name)
    });
    left.collect()
}
