//! `import`

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::builder::IN_MEMORY;
use super::monitor::Monitor;
use super::output::ModelWithWeights;
use crate::base::array::Array;
use crate::base::error::{Place, Result, bail};
use crate::make::import::{self, Imported, Network, Nonlinearity, Note, Options};
use crate::model::{Model, read_with_tensors, tensors};
use crate::number::Value;

/// Turns a trained LSTM, GRU or RNN from PyTorch or ONNX into a model. The monitor is told what was taken and left out.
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
}

impl Import {
    /// Reads `file`, and writes a model file to `output` with its weights beside it.
    pub fn run(&self, file: &Path, output: &Path, monitor: &mut dyn Monitor) -> Result<()> {
        let files = ModelWithWeights::at(output, file)?;
        let (imported, data) = import::open(file, &self.options(&files.weights_name)?)?;
        let inputs = data.iter().map(PathBuf::as_path).chain([file]).collect_vec();
        files.write(&imported.text, &imported.weights, &inputs)?;
        tell(&imported.notes, monitor);
        monitor.note(&format!("wrote `{}` and `{}`", output.display(), files.weights_path.display()));
        Ok(())
    }

    /// Reads `file`, and writes nothing.
    pub fn open(&self, file: &Path, monitor: &mut dyn Monitor) -> Result<Model> {
        let (imported, _) = import::open(file, &self.options(IN_MEMORY)?)?;
        into_model(&file.display().to_string(), imported, monitor)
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
        into_model(name, import::read(&file, None, &self.options(IN_MEMORY)?)?, monitor)
    }

    /// Reads a network that is given stage by stage. It has no use for `layers`, `head` or `activation`.
    pub fn network(&self, name: &str, network: &Network, monitor: &mut dyn Monitor) -> Result<Model> {
        into_model(name, network.write(&self.options(IN_MEMORY)?)?, monitor)
    }

    fn options(&self, weights_name: &str) -> Result<Options> {
        let Self { layers, head, activation, alphabet, logits, threshold } = self.clone();
        if !logits.is_empty() && alphabet.is_empty() {
            bail!("`--logits` names symbols; list them with `--alphabet`");
        }
        if threshold.is_some() && logits.is_empty() {
            bail!("`--threshold` is for a language model; add `--logits`");
        }
        Ok(Options { layers, head, activation, alphabet, logits, threshold, weights_name: weights_name.to_owned() })
    }
}

fn into_model(name: &str, imported: Imported, monitor: &mut dyn Monitor) -> Result<Model> {
    let model = read_with_tensors(name, &Place::new(name, imported.text), tensors::unpack(&imported.weights)?)?;
    tell(&imported.notes, monitor);
    Ok(model)
}

fn tell(notes: &[Note], monitor: &mut dyn Monitor) {
    for note in notes {
        match note {
            Note::Took(part) => monitor.note(&format!("took {part}")),
            Note::LeftOut(part) => monitor.note(&format!("left out {part}")),
            Note::Remark(remark) => monitor.note(&format!("note: {remark}")),
            Note::Warning(warning) => monitor.warning(warning),
        }
    }
}
