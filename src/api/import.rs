//! `import`

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::builder::IN_MEMORY;
use super::flags::at_most_one;
use super::monitor::Monitor;
use super::output::{ModelWithWeights, claim_as};
use crate::base::array::Array;
use crate::base::error::{Place, Result, bail};
use crate::import::runtime::Runtime;
use crate::import::{self, Import, Imported, Network, Note, Options};
use crate::model::{Model, read_with_tensors, tensors};
use crate::number::Value;

impl Import {
    /// Reads `file`, and writes a model file to `output` with its weights beside it.
    ///
    /// With a runtime, `file` may also be a model of a built-in cell, by its path or its built-in name.
    pub fn run(&self, file: &Path, output: &Path, monitor: &mut dyn Monitor) -> Result<()> {
        let files = ModelWithWeights::at(output, file)?;
        let options = self.options(&files.weights_name)?;
        let of_runtime = options.runtime.as_ref().and_then(|runtime| runtime.file.as_deref());
        if let Some(model) = model_at(file)? {
            claim_as("toml", output, model.0.files.iter().map(PathBuf::as_path).chain(of_runtime))?;
            self.model(&model, monitor)?.save(output)?;
            monitor.note(&format!("wrote `{}`", output.display()));
            return Ok(());
        }
        let (imported, data) = import::open(file, &options)?;
        let inputs = data.iter().map(PathBuf::as_path).chain([file]).chain(of_runtime).collect_vec();
        claim_as("toml", output, inputs.iter().copied())?;
        if options.runtime.is_some() {
            // The mistakes of a recipe are met here, rather than by the first command that opens the model.
            read_imported(&output.display().to_string(), &imported, &options)?;
        }
        files.write(&imported.text, &imported.weights, &inputs)?;
        tell(&imported.notes, &options, monitor);
        monitor.note(&format!("wrote `{}` and `{}`", output.display(), files.weights_path.display()));
        Ok(())
    }

    /// Reads `file`, and writes nothing.
    pub fn open(&self, file: &Path, monitor: &mut dyn Monitor) -> Result<Model> {
        self.open_as(&file.display().to_string(), file, monitor)
    }

    /// Reads `file`, and writes nothing. Rows will call a network from a framework `name`.
    pub fn open_as(&self, name: &str, file: &Path, monitor: &mut dyn Monitor) -> Result<Model> {
        if let Some(model) = model_at(file)? {
            return self.model(&model, monitor);
        }
        let options = self.options(IN_MEMORY)?;
        into_model(name, &import::open(file, &options)?.0, &options, monitor)
    }

    /// A model of a built-in cell, as the runtime would run it. Rows will call it `NAME as RUNTIME`.
    pub fn model(&self, model: &Model, monitor: &mut dyn Monitor) -> Result<Model> {
        let options = self.options(IN_MEMORY)?;
        let Some(runtime) = &options.runtime else {
            bail!("`{}` is a tarpit model already; to have it round as a runtime does, add `--as`", model.name());
        };
        options.require_no_filter()?;
        options.require_none_for(&format!("the model `{}`", model.name()))?;
        if !self.alphabet.is_empty() || self.classifier {
            bail!("`{}` is a model, and has its own symbols; leave out `--alphabet` and `--classifier`", model.name());
        }
        let recast = runtime.recast(model, &format!("{} as {}", model.name(), runtime.name))?;
        tell(&[], &options, monitor);
        Ok(recast)
    }

    /// Reads a state dict in memory, whose arrays have PyTorch's names. Rows will call the model `name`.
    pub fn arrays(&self, name: &str, arrays: &[(String, Array)], monitor: &mut dyn Monitor) -> Result<Model> {
        if let Some(name) = arrays.iter().map(|array| &array.0).duplicates().next() {
            bail!("two arrays are called `{name}`; give each its own name");
        }
        let doubles = |array: &Array| (0..array.len()).map(|at| Value::from(array.get(at)).approximate()).collect_vec();
        let arrays = arrays.iter().map(|(name, array)| (name, &array.shape, doubles(array))).collect_vec();
        let file = tensors::write(arrays.iter().map(|(name, shape, values)| (name.as_str(), &shape[..], &values[..])))?;
        drop(arrays);
        let options = self.options(IN_MEMORY)?;
        into_model(name, &import::read(&file, None, &options)?, &options, monitor)
    }

    /// Reads a network that is given stage by stage. It has no use for `layers`, `head` or `activation`.
    pub fn network(&self, name: &str, network: &Network, monitor: &mut dyn Monitor) -> Result<Model> {
        let options = self.options(IN_MEMORY)?;
        into_model(name, &network.write(&options)?, &options, monitor)
    }

    fn options(&self, weights_name: &str) -> Result<Options> {
        if !self.logits.is_empty() && self.alphabet.is_empty() {
            bail!("`--logits` names symbols; list them with `--alphabet`");
        }
        if self.threshold.is_some() && self.logits.is_empty() {
            bail!("`--threshold` is for a language model; add `--logits`");
        }
        at_most_one(&[("classifier", self.classifier), ("logits", !self.logits.is_empty())])?;
        Ok(Options {
            flags: self.clone(),
            shapes: assignments("shape", &self.shape, "input=1,576")?,
            states: assignments("state", &self.state, "h=h_next")?,
            constants: assignments("constant", &self.constant, "sr=16000")?,
            runtime: self.runtime.as_deref().map(Runtime::open).transpose()?,
            weights_name: weights_name.to_owned(),
        })
    }
}

/// Each `NAME=VALUE` of a flag. A name from a graph may have a `=` of its own.
fn assignments(flag: &str, given: &[String], example: &str) -> Result<Vec<(String, String)>> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for text in given {
        let Some((name, value)) =
            text.rsplit_once('=').filter(|(name, _)| pairs.iter().all(|pair| pair.0 != name.trim()))
        else {
            bail!("`--{flag} {text}`: name each input once, as in `--{flag} {example}`");
        };
        pairs.push((name.trim().to_owned(), value.trim().to_owned()));
    }
    Ok(pairs)
}

/// The model that `file` names, unless it is a network from a framework.
fn model_at(file: &Path) -> Result<Option<Model>> {
    file.to_str().filter(|name| Model::is_named(name)).map(Model::open).transpose()
}

fn read_imported(name: &str, imported: &Imported, options: &Options) -> Result<Model> {
    let model = read_with_tensors(name, &Place::new(name, &imported.text), tensors::unpack(&imported.weights)?);
    model.map_err(|error| match &options.runtime {
        Some(runtime) => error.within(format!("with the recipes of `{}`", runtime.name)),
        None => error,
    })
}

fn into_model(name: &str, imported: &Imported, options: &Options, monitor: &mut dyn Monitor) -> Result<Model> {
    let model = read_imported(name, imported, options)?;
    tell(&imported.notes, options, monitor);
    Ok(model)
}

fn tell(notes: &[Note], options: &Options, monitor: &mut dyn Monitor) {
    for note in notes {
        match note {
            Note::Took(part) => monitor.note(&format!("took {part}")),
            Note::LeftOut(part) => monitor.note(&format!("left out {part}")),
            Note::Remark(remark) => monitor.note(&format!("note: {remark}")),
        }
    }
    if let Some(runtime) = &options.runtime {
        monitor.note(&runtime.remark());
    }
}
