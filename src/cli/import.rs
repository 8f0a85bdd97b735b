//! `tarpit import`

use std::path::PathBuf;

use clap::Args;
use tarpit::{Error, Import};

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
    /// An ONNX model, a `.tflite`, `.keras` or `.nam` file, RTNeural's JSON, a filter's second-order sections as npy or CSV,
    /// or a state dict: from `torch.save`, or as safetensors, npz or JSON.
    /// With `--as`, also a model of a built-in cell
    file: PathBuf,

    /// Write the model to this file, and its weights beside it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    import: Import,
}

impl ImportFlags {
    pub fn run(self) -> Result<(), Error> {
        self.import.run(&self.file, &self.output, &mut Console::new())
    }
}
