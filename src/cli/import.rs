//! `tarpit import`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{say, warn};
use crate::base::error::{Result, bail};
use crate::make::import::{self, Nonlinearity, Note, Options};
use crate::report::Destination;

/// Turn a trained LSTM, GRU or RNN from PyTorch or ONNX into a model file
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit import lstm2.onnx -o lstm.toml
  tarpit import gru.pt --layers rnn --head head -o gru.toml
  tarpit import rnn-relu.pt --activation relu --alphabet a,b,c -o rnn.toml
  tarpit import gru.pt --alphabet a,b,c --logits 'a,<end>' --threshold 0.1 -o gru.toml")]
pub struct Import {
    /// An ONNX model, or a state dict: from `torch.save`, or as safetensors, npz or JSON
    file: PathBuf,

    /// Write the model to this file, and its weights beside it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The recurrent modules or nodes to take, from the input on
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    layers: Vec<String>,

    /// The linear module that makes the readout, the ONNX value to end at, or `none`
    #[arg(long, value_name = "NAME")]
    head: Option<String>,

    /// The activation of an `nn.RNN`, which a state dict does not record
    #[arg(long, value_enum)]
    activation: Option<Nonlinearity>,

    /// Read these symbols, one-hot or through the embedding, instead of numbers
    #[arg(long, value_name = "a,b", value_delimiter = ',')]
    alphabet: Vec<String>,

    /// For a language model: the symbol that each output stands for, with `<end>` for the end of the word
    #[arg(long, value_name = "a,b,<end>", value_delimiter = ',', requires = "alphabet")]
    logits: Vec<String>,

    /// Accept a word if each of its symbols, and then its end, had a probability above this
    #[arg(long, value_name = "P", requires = "logits")]
    threshold: Option<f64>,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let Self { file, output, layers, head, activation, alphabet, logits, threshold } = self;
        if output == *"-" || (output.exists() && !output.is_file() && !output.is_dir()) {
            bail!("the weights go beside the model, so `-o` must name a file, such as `model.toml`");
        }
        let model = Destination::claim(&output, [file.as_path()])?;
        let beside = import::weights_path(&output, &file);
        let Some(weights_name) = beside.file_name().and_then(|name| name.to_str()).map(str::to_owned) else {
            bail!("a model file cannot refer to `{}`; choose a name in UTF-8", beside.display());
        };
        let options = Options { layers, head, activation, alphabet, logits, threshold, weights_name };
        let (imported, data) = import::open(&file, &options)?;
        let inputs = || data.iter().chain([&file]).map(PathBuf::as_path);
        Destination::claim(&output, inputs())?;
        let weights = Destination::claim(&beside, inputs().chain([output.as_path()]))?;

        // Neither file takes its place until both are whole.
        let mut drafts = Vec::new();
        for (destination, content) in [(weights, imported.weights.as_slice()), (model, imported.text.as_bytes())] {
            let mut draft = destination.draft()?;
            draft.file.write_all(content).map_err(|cause| destination.failed(&cause))?;
            drafts.push(draft);
        }
        drafts.into_iter().try_for_each(|draft| draft.publish())?;

        for note in &imported.notes {
            match note {
                Note::Took(part) => say(&format!("took {part}")),
                Note::LeftOut(part) => say(&format!("left out {part}")),
                Note::Remark(remark) => say(&format!("note: {remark}")),
                Note::Warning(warning) => warn(warning),
            }
        }
        say(&format!("wrote `{}` and `{}`", output.display(), beside.display()));
        Ok(())
    }
}
