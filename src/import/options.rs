//! What the user says of a network, where its file does not.

use crate::base::error::{Result, bail};
use crate::import::runtime::Runtime;

/// What `--head` takes to mean the last layer's own output.
pub const NO_HEAD: &str = "none";

/// The activation of an `nn.RNN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
#[expect(missing_docs, reason = "a line for each would go into `--help`")]
pub enum Nonlinearity {
    Tanh,
    Relu,
}

/// The answers to what a file leaves open.
#[derive(Default)]
pub struct Options {
    pub layers: Vec<String>,
    pub head: Option<String>,
    pub activation: Option<Nonlinearity>,
    pub alphabet: Vec<String>,
    /// The symbol that each output stands for, in a model that predicts the next one.
    pub logits: Vec<String>,
    pub threshold: Option<f64>,
    /// Whether a network that looks like a language model is none.
    pub classifier: bool,
    /// Whether a bias that a state dict lacks is 0.
    pub zero_biases: bool,
    /// Whether an ONNX `sequence_lens` is always the whole length.
    pub unpadded: bool,
    /// Each input of a graph whose shape is given, each state with the output that it is handed back as, and each input that is fixed.
    pub shapes: Vec<(String, String)>,
    pub states: Vec<(String, String)>,
    pub constants: Vec<(String, String)>,
    pub runtime: Option<Runtime>,
    /// The path by which the model file reaches its weights.
    pub weights_name: String,
}

impl Options {
    /// Refuses the flags that choose or settle the parts of a network, for a `file` that leaves nothing open.
    pub fn require_none_for(&self, file: &str) -> Result<()> {
        let flags = [
            ("layers", !self.layers.is_empty()),
            ("head", self.head.is_some()),
            ("activation", self.activation.is_some()),
            ("zero-biases", self.zero_biases),
            ("unpadded", self.unpadded),
        ];
        match flags.into_iter().find(|flag| flag.1).map(|flag| flag.0).or(self.of_graphs()) {
            Some(flag) => bail!("`--{flag}` is not for {file}, which is taken whole; leave it out"),
            None => Ok(()),
        }
    }

    /// One of the flags that only a graph has a use for, if any is given.
    pub fn of_graphs(&self) -> Option<&'static str> {
        let flags = [("shape", &self.shapes), ("state", &self.states), ("constant", &self.constants)];
        flags.into_iter().find(|flag| !flag.1.is_empty()).map(|flag| flag.0)
    }
}
