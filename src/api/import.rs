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
use crate::import::{self, Imported, Network, Nonlinearity, Note, Options};
use crate::model::{Model, read_with_tensors, tensors};
use crate::number::Value;

/// Turns a trained network into a model. The monitor is told what was taken and left out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Import {
    /// The recurrent modules or nodes to take, from the input on.
    pub layers: Vec<String>,
    /// The linear module that makes the readout, the ONNX value to end at, or `none`.
    pub head: Option<String>,
    /// The activation of an `nn.RNN`, which a state dict does not record.
    pub activation: Option<Nonlinearity>,
    /// The symbols to read, one-hot or through the embedding, instead of numbers.
    pub alphabet: Vec<String>,
    /// For a language model, the symbol that each output stands for.
    pub logits: Vec<String>,
    /// The probability that each symbol of an accepted word must exceed.
    pub threshold: Option<f64>,
    /// Whether a network with about one output for each symbol is a classifier, and no language model.
    pub classifier: bool,
    /// Whether the biases that a recurrent module lacks, beside some that it has, are 0.
    pub zero_biases: bool,
    /// Whether the signals have no padding, so that an ONNX `sequence_lens` is their whole length.
    pub unpadded: bool,
    /// For each input of a graph whose size is left open, such as `input=1,576`.
    pub shape: Vec<String>,
    /// For each state of a graph whose output is in doubt, such as `h=h_next` or `h=out[0]`. `gain=none` is no state.
    pub state: Vec<String>,
    /// For each input of a graph that has one value throughout, such as `sr=16000`.
    pub constant: Vec<String>,
    /// A built-in runtime or a runtime file, whose roundings the model is to have.
    pub runtime: Option<String>,
}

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
        let flags = [
            ("layers", !self.layers.is_empty()),
            ("head", self.head.is_some()),
            ("activation", self.activation.is_some()),
            ("alphabet", !self.alphabet.is_empty()),
            ("classifier", self.classifier),
            ("zero-biases", self.zero_biases),
            ("unpadded", self.unpadded),
            (options.of_graphs().unwrap_or_default(), options.of_graphs().is_some()),
        ];
        if let Some((flag, _)) = flags.into_iter().find(|flag| flag.1) {
            bail!("`--{flag}` is for a network from a framework, and `{}` is a model; leave it out", model.name());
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
        let Self {
            layers,
            head,
            activation,
            alphabet,
            logits,
            threshold,
            classifier,
            zero_biases,
            unpadded,
            runtime,
            ..
        } = self.clone();
        if !logits.is_empty() && alphabet.is_empty() {
            bail!("`--logits` names symbols; list them with `--alphabet`");
        }
        if threshold.is_some() && logits.is_empty() {
            bail!("`--threshold` is for a language model; add `--logits`");
        }
        at_most_one(&[("classifier", classifier), ("logits", !logits.is_empty())])?;
        let runtime = runtime.as_deref().map(Runtime::open).transpose()?;
        let weights_name = weights_name.to_owned();
        Ok(Options {
            layers,
            head,
            activation,
            alphabet,
            logits,
            threshold,
            classifier,
            zero_biases,
            unpadded,
            shapes: assignments("shape", &self.shape, "input=1,576")?,
            states: assignments("state", &self.state, "h=h_next")?,
            constants: assignments("constant", &self.constant, "sr=16000")?,
            runtime,
            weights_name,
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
