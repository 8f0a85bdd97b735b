//! Which params of a recorded row were set, and which follow the model's file.
//!
//! A row lists those that were set. But one that lists none may be of an earlier release, which never did.

use rustc_hash::{FxHashMap, FxHashSet};

use super::changed::{is_of_model, model_part};
use super::records::Record;
use crate::base::error::Result;
use crate::base::text::shorten;
use crate::model::{Param, Params};
use crate::search::Search;

/// What the rows of a file tell together: the values of each param, among those that list none as set.
pub struct Settings(FxHashMap<[String; 3], FxHashSet<String>>);

/// The params that a row runs with now.
pub struct Resolved {
    pub params: Params,
    /// What the user should know of them, each as a clause.
    pub remarks: Vec<String>,
}

fn pairs(params: &str) -> impl Iterator<Item = (&str, &str)> {
    params.split_whitespace().filter(|param| *param != "none").map(|param| param.split_once('=').unwrap_or((param, "")))
}

/// One param of one version of a model.
fn key(record: &Record, name: &str) -> [String; 3] {
    [record.cell("model"), model_part(&record.cell("digest")).to_owned(), name.to_owned()]
}

impl Settings {
    pub fn of(records: &[Record]) -> Self {
        let mut values: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
        for record in records {
            if record.cell("options").split_whitespace().any(|option| option.starts_with("set=")) {
                continue;
            }
            for (name, text) in pairs(&record.cell("params")) {
                values.entry(key(record, name)).or_default().insert(text.to_owned());
            }
        }
        Self(values)
    }

    /// `listed` are the names that the row gives as set.
    pub fn resolve(&self, record: &Record, listed: &[String], search: &Search, is_built_in: bool) -> Result<Resolved> {
        let (model, signal) = (&search.model, search.the_task().signal());
        let (recorded, digest) = (record.cell("params"), record.cell("digest"));
        let is_unedited = is_built_in || is_of_model(&digest, model);
        let (mut params, mut remarks) = (model.0.params.clone(), Vec::new());
        for (name, text) in pairs(&recorded) {
            // The row shows the value of one recording, and each of the others has its own.
            if !listed.iter().any(|set| set == name) && signal.is_some_and(|signal| signal.brings(name)) {
                continue;
            }
            let param = Param::new(name, text)?;
            let in_file = model.0.params.0.iter().find(|known| known.name == name);
            let differing = in_file.filter(|in_file| !in_file.value.identical(&param.value));
            let is_set = if listed.is_empty() {
                // One file gives one value, so any other came from `--set`.
                let is_varied = self.0.get(&key(record, name)).is_some_and(|values| values.len() > 1);
                is_varied || (is_unedited && differing.is_some())
            } else {
                listed.iter().any(|set| set == name)
            };
            if is_set {
                params.set(param)?;
                continue;
            }
            let Some(in_file) = differing else { continue };
            let (was, now) = (shorten(text, 40), shorten(&in_file.text, 40));
            if digest.is_empty() && listed.is_empty() {
                // Nothing tells an edit from `--set`, and the release that wrote such rows promised to keep the value.
                params.set(param)?;
                remarks.push(format!(
                    "checked with {name}={was} as recorded, but the model has {name}={now}; \
                     if that is an edit, run the sweep again, and if not, add `set={name}` to the row's options"
                ));
            } else {
                remarks.push(format!("checked with the model's {name}={now}, not the row's {name}={was}"));
            }
        }
        Ok(Resolved { params, remarks })
    }
}
