//! Writes a model that is open to a file.

use std::cmp::Reverse;
use std::path::Path;

use super::builder::ModelBuilder;
use super::output::{ModelOutput, ModelWithWeights, claim_as};
use crate::base::builtin::{MACHINES, TASKS};
use crate::base::document::Document;
use crate::base::error::{Place, Result, bail};
use crate::model::blueprint::Entry;
use crate::model::{KEYS, Model, tensors};
use crate::task::{ALL, RANDOM, Task};

impl Model {
    /// Writes a model file that gives the same results. Weights that were not in its text go beside it, as safetensors.
    ///
    /// A bare recurrence is saved as a model of one input.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let file = claim_as("toml", path, [])?;
        let Some(source) = &self.0.source else {
            return file.write(self.as_builder().file()?);
        };
        let document = Document::parse(source, KEYS)?;
        let root = document.root();
        let mut edits = Vec::new();
        if let Some((field, task)) = root.get("task").zip(self.task_from(path)?) {
            edits.push((field.place(), task));
        }
        let Some(weights) = root.get("weights").filter(|weights| weights.is_string()) else {
            return file.write(edited(source, edits));
        };
        let files = ModelWithWeights::at(path, Path::new(""))?;
        edits.push((weights.place(), files.weights_name.clone()));
        files.write(&edited(source, edits), &self.safetensors()?, &[])
    }

    /// Of a bare recurrence.
    fn as_builder(&self) -> ModelBuilder {
        ModelBuilder::new(self.name()).text("equations", self.name())
    }

    /// How a model file at `path` names the default task, if that is a file.
    fn task_from(&self, path: &Path) -> Result<Option<String>> {
        let task = self.0.task.as_deref().unwrap_or_default();
        let (kind, name) = Task::split(task);
        let shelf = if matches!(kind, ALL | RANDOM) { MACHINES } else { TASKS };
        let files: Vec<&Path> = Task::paths(task).into_iter().map(Path::new).collect();
        if shelf.get(name).is_some() || !files[0].is_file() {
            return Ok(None);
        }
        let output = ModelOutput::claim(Some(path), files.iter().copied())?;
        Ok(Some(Task::with_paths(task, files.iter().map(|file| output.refer_to(file)))))
    }

    fn safetensors(&self) -> Result<Vec<u8>> {
        let mut weights = Vec::new();
        for tensor in self.0.tensors() {
            let doubles: Option<Vec<f64>> = tensor.values.clone()?.values().map(|value| value.as_double()).collect();
            let Some(doubles) = doubles else {
                bail!("the weight `{}` holds integers past 2^53, which cannot be saved; copy its file", tensor.name);
            };
            weights.push((tensor, doubles));
        }
        tensors::write(weights.iter().map(|(tensor, doubles)| (&*tensor.name, &*tensor.dims, &**doubles)))
    }
}

/// The text of `source` with new strings in some places. All else stays as written, since a number's digits are its value.
fn edited(source: &Place, mut edits: Vec<(Place, String)>) -> String {
    let mut text = source.text().to_owned();
    edits.sort_by_key(|(place, _)| Reverse(place.span().start));
    for (place, string) in edits {
        text.replace_range(place.span(), &Entry::Text(string).to_string());
    }
    text
}
