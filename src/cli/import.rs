//! `tarpit import`

use std::path::PathBuf;

use clap::Args;
use tarpit::{Error, Import, Nonlinearity};

use super::console::Console;

/// Turn a trained network into a model file
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit import lstm2.onnx -o lstm.toml
  tarpit import gru.pt --layers rnn --head head -o gru.toml
  tarpit import rnn-relu.pt --activation relu --alphabet a,b,c --classifier -o rnn.toml
  tarpit import gru.pt --alphabet a,b,c --logits 'a,<end>' --threshold 0.1 -o gru.toml
  tarpit import lstm2.pt --as hls4ml -o chip.toml
  tarpit import trained/anbn-lstm-0 --as torch-cuda -o gpu.toml")]
pub struct ImportFlags {
    /// An ONNX model, or a state dict: from `torch.save`, or as safetensors, npz or JSON. With `--as`, also a model of a
    /// built-in cell
    file: PathBuf,

    /// Write the model to this file, and its weights beside it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Round where this runtime does: a built-in one (`tarpit runtimes` lists them) or a runtime file
    #[arg(long = "as", value_name = "RUNTIME")]
    runtime: Option<String>,

    /// The size of an input that a graph leaves open, as in `input=1,576`
    #[arg(long, value_name = "NAME=SIZES")]
    shape: Vec<String>,

    /// The output as which a graph hands a state back, as in `h=h_next` or `h=out[0]`; `IN=none` for an input that is no state
    #[arg(long, value_name = "IN=OUT")]
    state: Vec<String>,

    /// An input of a graph that has one value throughout, as in `sr=16000`
    #[arg(long, value_name = "NAME=NUMBER")]
    constant: Vec<String>,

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

    /// It is no language model, though it has about one output for each symbol: accept a word if all are above 0
    #[arg(long, conflicts_with = "logits")]
    classifier: bool,

    /// Take as 0 the biases that a recurrent module or the head lacks, beside some that it has
    #[arg(long)]
    zero_biases: bool,

    /// The signals have no padding, so an ONNX `sequence_lens` is their whole length
    #[arg(long)]
    unpadded: bool,
}

impl ImportFlags {
    pub fn run(self) -> Result<(), Error> {
        let mut import = Import::default();
        import.layers = self.layers;
        import.head = self.head;
        import.activation = self.activation;
        import.alphabet = self.alphabet;
        import.logits = self.logits;
        import.threshold = self.threshold;
        import.classifier = self.classifier;
        import.zero_biases = self.zero_biases;
        import.unpadded = self.unpadded;
        (import.shape, import.state, import.constant) = (self.shape, self.state, self.constant);
        import.runtime = self.runtime;
        import.run(&self.file, &self.output, &mut Console::new())
    }
}
