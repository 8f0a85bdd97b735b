//! A chain of stages, written as a model file.

use itertools::Itertools;

use super::activation::Activation;
use super::equations::Equations;
use super::layer::Layer;
use super::message::{Note, quoted};
use super::options::Options;
use super::symbols;
use super::tensor::Tensor;
use crate::base::error::{Error, Place, Result, bail};
use crate::base::text::{count, shorten};
use crate::graph::{self, INPUT, READOUT, Scope, is_name};
use crate::import::runtime::Runtime;
use crate::model::blueprint::Blueprint;
use crate::model::parse_equations;
use crate::model::tensors;

pub const MAX_STAGES: usize = 256;

/// An activation that repeats its argument multiplies the text of a readout, which can have no variables.
const MAX_EXPRESSION_BYTES: usize = 10_000;

#[derive(Clone)]
pub enum Stage {
    /// With a row for each symbol.
    Embedding(Tensor),
    Layer(Box<Layer>),
    /// A matrix with a row for each output, a factor for the product, and a bias.
    Linear(Tensor, Option<String>, Option<Tensor>),
    /// One of `+ - * /`, with a scalar or a vector on its right.
    Arithmetic(char, Tensor),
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

pub struct Imported {
    /// The model file.
    pub text: String,
    /// The safetensors file.
    pub weights: Vec<u8>,
    pub notes: Vec<Note>,
}

impl Stage {
    fn is_softmax(&self) -> bool {
        matches!(self, Self::Activation(activation) if activation.name == "softmax")
    }

    /// How many numbers it takes, if it says.
    fn inputs(&self) -> Option<usize> {
        match self {
            Self::Embedding(table) => Some(table.dims[0]),
            Self::Layer(layer) => Some(layer.inputs()),
            Self::Linear(matrix, ..) => Some(matrix.dims[1]),
            Self::Arithmetic(..) | Self::Activation(_) | Self::Skip(_) => None,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Embedding(table) => format!("embedding of {} in {}", count(table.dims[0], "symbol"), table.dims[1]),
            Self::Layer(layer) => layer.describe(),
            Self::Linear(matrix, ..) => format!("linear, from {} to {}", matrix.dims[1], matrix.dims[0]),
            Self::Arithmetic('+' | '-', _) => "bias".to_owned(),
            Self::Arithmetic(..) => "scale".to_owned(),
            Self::Activation(activation) => activation.name.clone(),
            Self::Skip(_) => "the input, added to the output".to_owned(),
        }
    }
}

impl Equations {
    /// Writes the stages, and tells the expression that the last one gives.
    fn write(&mut self, stages: &[(String, Stage)], runtime: Option<&Runtime>) -> Result<String> {
        let layers = stages.iter().filter(|stage| matches!(stage.1, Stage::Layer(_))).count();
        // Tags are equally long, so that no state is called `h10`, which is where `h1` starts.
        let tag = |layer: usize| format!("{layer:0width$}", width = layers.to_string().len());
        let (mut value, mut is_sum, mut done) = (INPUT.to_owned(), false, 0);
        for (position, (name, stage)) in stages.iter().enumerate() {
            let owner = if done == layers { READOUT.to_owned() } else { format!("x{}", tag(done + 1)) };
            let operand = if is_sum { format!("({value})") } else { value.clone() };
            let in_stage = |error: Error| error.within(quoted(name));
            is_sum = !matches!(stage, Stage::Layer(_) | Stage::Activation(_));
            value = match stage {
                Stage::Embedding(table) => {
                    let table = self.weight("E".to_owned(), table.permuted(&[1, 0]))?;
                    self.shared_line(format!("e = {table} @ {value}"));
                    "e".to_owned()
                }
                Stage::Layer(layer) => {
                    done += 1;
                    self.heading(name, stage);
                    let input = self.named(value, owner);
                    let tag = if layers > 1 { tag(done) } else { String::new() };
                    match runtime {
                        Some(runtime) => layer.write_in(runtime, &input, &tag, self).map_err(in_stage)?,
                        None => layer.write(&input, &tag, self)?,
                    }
                }
                Stage::Linear(matrix, factor, bias) => {
                    let mut product = format!("{} @ {operand}", self.weight(format!("W{owner}"), matrix.clone())?);
                    let bias = bias.as_ref().map(|bias| self.weight(format!("b{owner}"), bias.clone())).transpose()?;
                    if let Some(factor) = factor {
                        product = format!("{factor} * ({product})");
                    }
                    match (runtime, bias) {
                        (Some(runtime), _) if factor.is_some() => {
                            return Err(in_stage(runtime.refusal("a product with a factor")));
                        }
                        (Some(runtime), bias) => runtime.linear(&product, bias.as_deref()).map_err(in_stage)?,
                        (None, Some(bias)) => format!("{product} + {bias}"),
                        (None, None) => product,
                    }
                }
                Stage::Activation(activation)
                    if let Some(runtime) = runtime.filter(|runtime| !runtime.has_function(&activation.name)) =>
                {
                    let recipe = runtime
                        .recipe(&activation.name)
                        .map_err(|error| Error::new(format!("{error}, or end the network before this with `--head`")));
                    let recipe = recipe.map_err(in_stage)?;
                    self.heading(name, stage);
                    let tag = format!("_{}", position + 1);
                    let input = self.named(value, format!("{INPUT}{tag}"));
                    let written = recipe.write(&input, &tag, |_| None)?;
                    self.line(format!("{} = {}", written.output, activation.of(&input)));
                    self.follow(written)
                }
                Stage::Arithmetic(sign @ ('+' | '-'), bias) => {
                    format!("{value} {sign} {}", self.weight(format!("b{owner}"), bias.clone())?)
                }
                Stage::Arithmetic(sign, scale) => {
                    format!("{operand} {sign} {}", self.weight(format!("k{owner}"), scale.clone())?)
                }
                Stage::Activation(activation) => activation.of(&value),
                Stage::Skip(width) => {
                    let part = if *width == 1 { "0".to_owned() } else { format!("0:{width}") };
                    self.shared_line(format!(
                        "\n# The input, kept for the readout\nstate skip\nskip = {INPUT}[{part}]"
                    ));
                    format!("{value} + skip")
                }
            };
            if value.len() > MAX_EXPRESSION_BYTES {
                bail!("the expression grows too long at {}; end before it, with `--head`", quoted(name));
            }
        }
        Ok(value)
    }

    fn heading(&mut self, name: &str, stage: &Stage) {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        self.shared_line(format!("{gap}# {}: {}", plain(name), stage.describe()));
    }

    /// A variable that holds `value`: itself if it is one, and else `name`.
    fn named(&mut self, value: String, name: String) -> String {
        if is_name(&value) {
            return value;
        }
        self.shared_line(format!("{name} = {value}"));
        name
    }
}

/// An exporter writes a linear layer as a product and a sum, which a runtime adds up as one.
fn join_biases(stages: Vec<(String, Stage)>) -> Vec<(String, Stage)> {
    let mut joined: Vec<(String, Stage)> = Vec::new();
    for stage in stages {
        match (joined.last_mut(), &stage.1) {
            (Some((_, Stage::Linear(matrix, _, bias @ None))), Stage::Arithmetic('+', added))
                if added.values.len() == matrix.dims[0] =>
            {
                *bias = Some(added.clone());
            }
            _ => joined.push(stage),
        }
    }
    joined
}

/// A name from the file, with nothing left in it that means something to TOML or to equations.
fn plain(name: &str) -> String {
    shorten(name, 60).replace(|c: char| !c.is_ascii_alphanumeric() && !"_./:- ".contains(c), "?")
}

pub fn write(Chain { mut stages, mut notes }: Chain, options: &Options) -> Result<Imported> {
    if !options.logits.is_empty()
        && let Some((name, _)) = stages.pop_if(|(_, stage)| stage.is_softmax())
    {
        notes.push(Note::LeftOut(format!("the softmax {}, since `logits` are what goes into one", quoted(&name))));
    }
    if stages.len() > MAX_STAGES {
        bail!("the network has more than the limit of {MAX_STAGES} stages");
    }
    let has_layer = stages.iter().any(|(_, stage)| matches!(stage, Stage::Layer(_)));
    let Some(inputs) = stages.iter().find_map(|(_, stage)| stage.inputs()).filter(|_| has_layer) else {
        bail!("there is no recurrent layer to take; name one with `--layers`");
    };
    let runtime = options.runtime.as_ref();
    if runtime.is_some() {
        stages = join_biases(stages);
    }
    let mut equations = Equations::default();
    let readout = equations.write(&stages, runtime)?;
    let weights = || equations.weights.iter().map(|(name, tensor)| (&**name, &*tensor.dims, &*tensor.values));

    // The limits on a model are met here, rather than by the first command that opens it.
    let scope = Scope { constants: weights().map(|(name, dims, _)| (name, dims)).collect(), ..Scope::of_input(inputs) };
    let formula = graph::parse_expression(&Place::new("readout", &readout))?.assigned_to(READOUT);
    let graph = graph::check(&parse_equations(&Place::new("equations", &equations.text))?, Some(&formula), &scope)?;

    let layers = stages.iter().filter(|stage| matches!(stage.1, Stage::Layer(_)));
    let description = shorten(&layers.map(|stage| stage.1.describe()).join("; "), 200);
    let mut file = Blueprint::new(&runtime.map_or(description.clone(), |runtime| runtime.describe(&description)));
    symbols::write_inputs(&mut file, options, inputs)?;
    file.set("weights", &*options.weights_name);
    match runtime {
        Some(_) => file.set("equations", &*equations.in_runtime).set("reference_equations", &*equations.text),
        None => file.set("equations", &*equations.text),
    };
    file.set("readout", &*readout);
    let outputs = graph.outputs().unwrap_or_default();
    symbols::write_logits(&mut file, options, outputs)?;
    if let Some(runtime) = runtime {
        runtime.write_pins(&mut file, &equations.pins);
    }
    if stages.iter().any(|stage| matches!(stage.1, Stage::Linear(..))) {
        symbols::require_kind(options, outputs)?;
    }
    let took = stages.iter().map(|(name, stage)| Note::Took(format!("{}: {}", quoted(name), stage.describe())));
    Ok(Imported { text: file.into_text(), weights: tensors::write(weights())?, notes: took.chain(notes).collect() })
}
