//! A chain of stages, as a state dict has them, handed to the builder.

use super::activation::Activation;
use super::builder::{Builder, Outputs, Steps, Value};
use super::layer::Layer;
use super::message::{Note, quoted};
use super::model_file::Imported;
use super::options::Options;
use super::tensor::Tensor;
use crate::base::error::{Result, bail};
use crate::base::text::count;
use crate::graph::Stretch;
use crate::number::Op;

pub const MAX_STAGES: usize = 256;

#[derive(Clone)]
pub enum Stage {
    /// With a row for each symbol.
    Embedding(Tensor),
    Layer(Box<Layer>),
    /// A matrix with a row for each output, and a bias.
    Linear(Tensor, Option<Tensor>),
    /// With a scalar or a vector on its right.
    Arithmetic(Op, Tensor),
    Activation(Activation),
    /// Adds so many of the first inputs.
    Skip(usize),
}

/// What was found in a file. Each stage feeds the next, and comes with its name there.
#[derive(Default)]
pub struct Chain {
    pub stages: Vec<(String, Stage)>,
    pub notes: Vec<Note>,
}

impl Stage {
    /// How many numbers it takes, if it says.
    fn inputs(&self) -> Option<usize> {
        match self {
            Self::Embedding(table) => Some(table.dims[0]),
            Self::Layer(layer) => Some(layer.inputs()),
            Self::Linear(matrix, _) => Some(matrix.dims[1]),
            Self::Arithmetic(..) | Self::Activation(_) | Self::Skip(_) => None,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Embedding(table) => format!("embedding of {} in {}", count(table.dims[0], "symbol"), table.dims[1]),
            Self::Layer(layer) => layer.describe(),
            Self::Linear(matrix, _) => format!("linear, from {} to {}", matrix.dims[1], matrix.dims[0]),
            Self::Arithmetic(Op::Add | Op::Sub, _) => "bias".to_owned(),
            Self::Arithmetic(..) => "scale".to_owned(),
            Self::Activation(activation) => activation.name.clone(),
            Self::Skip(_) => "the input, added to the output".to_owned(),
        }
    }

    /// What it makes of `value`. `input` is that of the chain.
    fn build(&self, name: &str, value: &Value, input: &Value, builder: &mut Builder<'_>) -> Result<Value> {
        let flat = |value: &Value| value.reshaped(vec![value.len()]);
        let known = |tensor: &Tensor| Value::from(tensor.clone());
        match self {
            Self::Embedding(table) => match builder.embed(&known(table), value)? {
                Some(row) => Ok(row),
                None => bail!("an embedding comes first"),
            },
            Self::Layer(layer) => {
                let [every, ..] =
                    builder.recurrent(name, layer, &value.reshaped(vec![1, 1, value.len()]), Steps::Kept)?;
                Ok(flat(&every))
            }
            Self::Linear(matrix, bias) => builder.affine(matrix.clone(), bias.clone(), value),
            Self::Arithmetic(op, operand) => builder.map(*op, &[value, &known(operand)]),
            Self::Activation(activation) => {
                builder.activation(&activation.name, &activation.of("A"), &[("A", flat(value))], &[0])
            }
            Self::Skip(width) => {
                let skipped = builder.part(input, 0, Stretch::of(0, *width))?;
                let kept = builder.state("skip", skipped.dims().to_vec(), None)?;
                builder.update(&kept, &skipped)?;
                builder.map(Op::Add, &[value, &kept])
            }
        }
    }
}

pub fn write(Chain { mut stages, mut notes }: Chain, options: &Options) -> Result<Imported> {
    let is_softmax = |stage: &Stage| matches!(stage, Stage::Activation(activation) if activation.name == "softmax");
    if !options.logits.is_empty()
        && let Some((name, _)) = stages.pop_if(|(_, stage)| is_softmax(stage))
    {
        notes.push(Note::softmax_left_out(&name));
    }
    if stages.len() > MAX_STAGES {
        bail!("the network has more than the limit of {MAX_STAGES} stages");
    }
    let layers = stages.iter().filter(|(_, stage)| matches!(stage, Stage::Layer(_))).count();
    let Some(inputs) = stages.iter().find_map(|(_, stage)| stage.inputs()).filter(|_| layers > 0) else {
        bail!("there is no recurrent layer to take; name one with `--layers`");
    };
    let mut builder = Builder::new(options);
    builder.chain = Some(layers);
    let input = match stages[0].1 {
        Stage::Embedding(_) => builder.symbol(Vec::new()),
        _ => builder.input(None, vec![inputs])?,
    };
    let mut y = input.clone();
    for (name, stage) in &stages {
        y = stage.build(name, &y, &input, &mut builder).map_err(|error| error.within(quoted(name)))?;
    }
    let took = stages.iter().map(|(name, stage)| Note::Took(format!("{}: {}", quoted(name), stage.describe())));
    builder.finish(Outputs { y, others: Vec::new() }, "", took.chain(notes).collect())
}
