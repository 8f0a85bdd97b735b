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

/// How a section of a filter is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Form {
    /// Direct form I
    Df1,
    /// Direct form II
    Df2,
    /// Transposed direct form II
    Df2t,
}

/// Turns a trained network into a model. The monitor is told what was taken and left out.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Import {
    /// Round where this runtime does: a built-in one (`tarpit runtimes` lists them) or a runtime file
    #[arg(long = "as", value_name = "RUNTIME")]
    pub runtime: Option<String>,

    /// The size of an input that a graph leaves open, as in `input=1,576`
    #[arg(long, value_name = "NAME=SIZES")]
    pub shape: Vec<String>,

    /// The output as which a graph hands a state back, as in `h=h_next` or `h=out[0]`; `IN=none` for an input that is no state
    #[arg(long, value_name = "IN=OUT")]
    pub state: Vec<String>,

    /// An input of a graph that has one value throughout, as in `sr=16000`
    #[arg(long, value_name = "NAME=NUMBER")]
    pub constant: Vec<String>,

    /// The recurrent modules or nodes to take, from the input on
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub layers: Vec<String>,

    /// The linear module that makes the readout, the value of a graph to end at, or `none`
    #[arg(long, value_name = "NAME")]
    pub head: Option<String>,

    /// The activation of an `nn.RNN`, which a state dict does not record
    #[arg(long, value_enum)]
    pub activation: Option<Nonlinearity>,

    /// Read these symbols, one-hot or through the embedding, instead of numbers
    #[arg(long, value_name = "a,b", value_delimiter = ',')]
    pub alphabet: Vec<String>,

    /// For a language model: the symbol that each output stands for, with `<end>` for the end of the word
    #[arg(long, value_name = "a,b,<end>", value_delimiter = ',')]
    pub logits: Vec<String>,

    /// Accept a word if each of its symbols, and then its end, had a probability above this
    #[arg(long, value_name = "P")]
    pub threshold: Option<f64>,

    /// It is no language model, though it has about one output for each symbol: accept a word if all are above 0
    #[arg(long)]
    pub classifier: bool,

    /// Take as 0 the biases that a recurrent module or the head lacks, beside some that it has
    #[arg(long)]
    pub zero_biases: bool,

    /// The signals have no padding, so an ONNX `sequence_lens` is their whole length
    #[arg(long)]
    pub unpadded: bool,

    /// For a filter's second-order sections [default: df1]
    #[arg(long, value_enum, ignore_case = true)]
    pub form: Option<Form>,

    /// For a filter under `--as cmsis-q15` or `cmsis-q31`: the integer bits of its coefficients [default: the fewest that hold them]
    #[arg(long, value_name = "BITS")]
    pub post_shift: Option<u32>,
}

/// The flags, with those that need reading in their read form.
#[derive(Default)]
pub struct Options {
    pub flags: Import,
    /// Each input of a graph whose shape is given, each state with the output that it is handed back as, and each input that is fixed.
    pub shapes: Vec<(String, String)>,
    pub states: Vec<(String, String)>,
    pub constants: Vec<(String, String)>,
    pub runtime: Option<Runtime>,
    /// The path by which the model file reaches its weights.
    pub weights_name: String,
}

impl std::ops::Deref for Options {
    type Target = Import;

    fn deref(&self) -> &Import {
        &self.flags
    }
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

    /// Refuses the flags of a filter, for what is none.
    pub fn require_no_filter(&self) -> Result<()> {
        if self.form.is_some() || self.post_shift.is_some() {
            bail!(
                "`--form` and `--post-shift` are for a filter's second-order sections, in npy or CSV; leave them out"
            );
        }
        Ok(())
    }

    /// One of the flags that only a graph has a use for, if any is given.
    pub fn of_graphs(&self) -> Option<&'static str> {
        let flags = [("shape", &self.shapes), ("state", &self.states), ("constant", &self.constants)];
        flags.into_iter().find(|flag| !flag.1.is_empty()).map(|flag| flag.0)
    }
}
