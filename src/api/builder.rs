//! Makes a model from the keys of a model file and from arrays in memory.

use itertools::Itertools;

use crate::base::array::Array;
use crate::base::error::{Place, Result, bail};
use crate::base::text::shorten;
use crate::graph::MAX_WEIGHTS;
use crate::model::blueprint::{Blueprint, Entry};
use crate::model::tensors::Tensor;
use crate::model::{Model, read_with_tensors};
use crate::number::literal;

/// What `weights` names in the text of a model that has no file yet.
pub const IN_MEMORY: &str = "in memory";

/// The keys of a model file, with weights from memory.
///
/// With neither `alphabet` nor `inputs`, a model reads the symbol `a`, and its task is `a^n`.
#[derive(Clone)]
pub struct ModelBuilder {
    name: String,
    keys: Vec<(String, Entry)>,
    params: Vec<(String, Entry)>,
    ranges: Vec<(String, [String; 2])>,
    weights: Vec<(String, Array)>,
}

impl ModelBuilder {
    /// Rows will have `name` in their column `model`.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), keys: Vec::new(), params: Vec::new(), ranges: Vec::new(), weights: Vec::new() }
    }

    /// Sets a key whose value is text, such as `equations`, `cell`, `readout` or `task`.
    pub fn text(mut self, key: &str, text: &str) -> Self {
        self.keys.push((key.to_owned(), text.into()));
        self
    }

    /// Sets a key whose value is a list, such as `alphabet` or `logits`.
    pub fn list(mut self, key: &str, items: &[impl AsRef<str>]) -> Self {
        self.keys.push((key.to_owned(), items.iter().map(AsRef::as_ref).collect()));
        self
    }

    /// Sets a key whose value is a number, such as `inputs` or `threshold`. It is exactly what it is displayed as.
    pub fn number(mut self, key: &str, number: impl ToString) -> Self {
        self.keys.push((key.to_owned(), Entry::number(number)));
        self
    }

    /// Sets a key whose value is a table: named `inputs`, `sizes` or `formats`. Digits stand for a number, and `true` or
    /// `false` for itself.
    pub fn table(mut self, key: &str, entries: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let entry = |value: &str| match (value.parse::<u64>(), value.parse::<bool>()) {
            (Ok(number), _) => Entry::number(number),
            (_, Ok(flag)) => Entry::Flag(flag),
            _ => value.into(),
        };
        let entries = entries.iter().map(|(name, value)| (name.as_ref().to_owned(), entry(value.as_ref())));
        self.keys.push((key.to_owned(), Entry::Table(entries.collect())));
        self
    }

    /// Adds to `ranges` the least and the greatest value of an input or a param. Either may be infinite.
    pub fn range(mut self, name: &str, low: impl ToString, high: impl ToString) -> Self {
        self.ranges.push((name.to_owned(), [low.to_string(), high.to_string()]));
        self
    }

    /// Adds a param. It is exactly what it is displayed as.
    pub fn param(mut self, name: &str, number: impl ToString) -> Self {
        self.params.push((name.to_owned(), Entry::number(number)));
        self
    }

    /// Adds a weight: a number, a vector or a matrix.
    pub fn weight(mut self, name: &str, array: Array) -> Self {
        self.weights.push((name.to_owned(), array));
        self
    }

    /// Checks all that opening a model file would.
    pub fn build(&self) -> Result<Model> {
        if let Some(name) = self.weights.iter().map(|weight| &weight.0).duplicates().next() {
            bail!("two weights are called `{name}`; give each its own name");
        }
        if self.weights.iter().map(|weight| weight.1.len()).sum::<usize>() > MAX_WEIGHTS {
            bail!("`{}` has more than the limit of 10^8 weights", self.name);
        }
        let tensors = self.weights.iter().map(|(name, array)| Tensor::of_array(name, array)).collect();
        read_with_tensors(&self.name, &Place::new(shorten(&self.name, 60), self.file()?), tensors)
    }

    /// The text of its model file.
    pub(super) fn file(&self) -> Result<String> {
        // A number is written as it stands, so nothing else may pass for one.
        for (key, entry) in self.keys.iter().chain(&self.params) {
            if let Entry::Number(number) = entry {
                literal::parse(number).map_err(|error| error.within(format!("`{key}`")))?;
            }
        }
        let find = |key: &str| self.keys.iter().find(|known| known.0 == key).map(|known| &known.1);
        let description = match find("description") {
            Some(Entry::Text(description)) => description,
            Some(_) => bail!("`description`: expected text"),
            None => "",
        };
        let mut file = Blueprint::new(description);
        for (key, entry) in self.keys.iter().filter(|known| known.0 != "description") {
            file.set(key, entry.clone());
        }
        if find("alphabet").is_none() && find("inputs").is_none() {
            file.set("alphabet", Entry::from_iter(["a"]));
            if find("task").is_none() {
                file.set("task", "a^n");
            }
        }
        if !self.weights.is_empty() {
            file.set("weights", IN_MEMORY);
        }
        if !self.params.is_empty() {
            file.table("params");
        }
        for (name, number) in &self.params {
            file.set(name, number.clone());
        }
        if !self.ranges.is_empty() {
            file.table("ranges");
        }
        for (name, ends) in &self.ranges {
            for end in ends.iter().filter(|end| !matches!(end.as_str(), "inf" | "-inf")) {
                literal::parse(end).map_err(|error| error.within(format!("the range of `{name}`")))?;
            }
            file.set(name, Entry::number(format!("[{}]", ends.join(", "))));
        }
        Ok(file.into_text())
    }
}
