//! A network that its caller describes stage by stage, having read a framework's live modules.

use itertools::Itertools;

use super::activation::Activation;
use super::layer::{Framework, Kind, Layer};
use super::message::quoted;
use super::model_file::Imported;
use super::network::{self, Chain, Stage};
use super::options::Options;
use super::tensor::{self, Tensor};
use crate::base::array::Array;
use crate::base::error::{Result, bail};
use crate::number::{Op, Value};

/// An LSTM, GRU or RNN layer. Its matrices and biases hold the gates one under the other, in the framework's order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recurrent {
    kind: Kind,
    framework: Framework,
    input: Array,
    recurrent: Array,
    /// Added to the product with the input.
    pub input_bias: Option<Array>,
    /// Added to the product with the state.
    pub recurrent_bias: Option<Array>,
    /// Formulas for the gates, the candidate and the output, as far as it has them. Empty for the usual ones.
    pub activations: Vec<String>,
    /// The matrix by which an LSTM's output becomes `h`.
    pub projection: Option<Array>,
    /// Where `h` and then `c` start, if not at zero.
    pub starts: Vec<Array>,
    /// Whether a GRU's `r` scales the recurrent product, as by default, and not the state that goes into it.
    pub resets_product: bool,
}

impl Recurrent {
    /// A layer with these matrices for its input and its state, and no biases.
    pub fn new(kind: Kind, framework: Framework, input: Array, recurrent: Array) -> Self {
        Self {
            kind,
            framework,
            input,
            recurrent,
            input_bias: None,
            recurrent_bias: None,
            activations: Vec::new(),
            projection: None,
            starts: Vec::new(),
            resets_product: true,
        }
    }

    fn layer(&self) -> Result<Layer> {
        let input = matrix(&self.input)?;
        let rows = input.dims[0];
        let gates = self.kind.gates(self.framework).len();
        if rows % gates != 0 {
            bail!("its {rows} rows cannot be shared among {gates} gates");
        }
        let units = rows / gates;
        let projection = self.projection.as_ref().map(matrix).transpose()?;
        if projection.as_ref().is_some_and(|projection| self.kind != Kind::Lstm || projection.dims[1] != units) {
            bail!("a projection is for an LSTM, and has a column for each unit");
        }
        let outputs = projection.as_ref().map_or(units, |projection| projection.dims[0]);

        let mut layer = Layer::new(self.kind, self.framework, input, shaped(&self.recurrent, &[rows, outputs])?);
        layer.projection = projection;
        layer.resets_product = self.resets_product;
        layer.biases = [vector(self.input_bias.as_ref(), rows)?, vector(self.recurrent_bias.as_ref(), rows)?];
        if self.starts.len() > if self.kind == Kind::Lstm { 2 } else { 1 } {
            bail!("it has more starts than states");
        }
        let starts = [vector(self.starts.first(), outputs)?, vector(self.starts.get(1), units)?];
        layer.starts = starts.map(|start| start.filter(|start| !start.is_zero()));
        if self.activations.len() == layer.activations.len() {
            layer.activations = self.activations.iter().map(|formula| Activation::of_formula(formula)).collect();
        } else if !self.activations.is_empty() {
            bail!("it takes {} activations, not {}", layer.activations.len(), self.activations.len());
        }
        Ok(layer)
    }
}

#[derive(Clone, Debug)]
enum Part {
    Recurrent(Box<Recurrent>),
    Linear(Array, Option<Array>),
    Embedding(Array),
    Arithmetic(char, Array),
    Activation(String),
}

/// A chain of named stages, each feeding the next. `Import::network` checks it, and makes a model of it.
#[derive(Clone, Debug, Default)]
pub struct Network(Vec<(String, Part)>);

impl Network {
    /// Adds a recurrent layer.
    pub fn recurrent(&mut self, name: &str, layer: Recurrent) {
        self.0.push((name.to_owned(), Part::Recurrent(Box::new(layer))));
    }

    /// Adds a dense layer, whose matrix has a row for each output.
    pub fn linear(&mut self, name: &str, matrix: Array, bias: Option<Array>) {
        self.0.push((name.to_owned(), Part::Linear(matrix, bias)));
    }

    /// Adds an embedding, whose table has a row for each symbol.
    pub fn embedding(&mut self, name: &str, table: Array) {
        self.0.push((name.to_owned(), Part::Embedding(table)));
    }

    /// Adds one of `+ - * /`, with a scalar or a vector on its right.
    pub fn arithmetic(&mut self, name: &str, sign: char, operand: Array) {
        self.0.push((name.to_owned(), Part::Arithmetic(sign, operand)));
    }

    /// Adds an activation: a call or a parenthesis in which `$` stands for the argument, such as `max($, 0)`.
    pub fn activation(&mut self, name: &str, formula: &str) {
        self.0.push((name.to_owned(), Part::Activation(formula.to_owned())));
    }

    pub(crate) fn write(&self, options: &Options) -> Result<Imported> {
        let named = |(name, part): &(String, Part)| {
            part.stage().map(|stage| (name.clone(), stage)).map_err(|error| error.within(quoted(name)))
        };
        network::write(Chain { stages: self.0.iter().map(named).try_collect()?, notes: Vec::new() }, options)
    }
}

impl Part {
    fn stage(&self) -> Result<Stage> {
        Ok(match self {
            Self::Recurrent(recurrent) => Stage::Layer(Box::new(recurrent.layer()?)),
            Self::Linear(array, bias) => {
                let matrix = matrix(array)?;
                let bias = vector(bias.as_ref(), matrix.dims[0])?;
                Stage::Linear(matrix, bias)
            }
            Self::Embedding(table) => Stage::Embedding(matrix(table)?),
            Self::Arithmetic(sign @ ('+' | '-' | '*' | '/'), operand) => {
                Stage::Arithmetic(Op::infix(&sign.to_string()).expect("it is an operator"), weight(operand)?)
            }
            Self::Arithmetic(sign, _) => bail!("`{sign}` is not one of `+ - * /`"),
            Self::Activation(formula) => Stage::Activation(Activation::of_formula(formula)),
        })
    }
}

fn weight(array: &Array) -> Result<Tensor> {
    let size = tensor::size(&array.shape)?;
    let values = (0..size).map(|position| Value::from(array.get(position)).approximate()).collect_vec();
    Tensor::new(array.shape.clone(), values).into_weight()
}

fn matrix(array: &Array) -> Result<Tensor> {
    if array.shape.len() != 2 {
        bail!("expected a matrix, not the shape {:?}", array.shape);
    }
    weight(array)
}

fn vector(array: Option<&Array>, len: usize) -> Result<Option<Tensor>> {
    array.map(|array| shaped(array, &[len])).transpose()
}

fn shaped(array: &Array, shape: &[usize]) -> Result<Tensor> {
    if array.shape != shape {
        bail!("expected the shape {shape:?}, not {:?}", array.shape);
    }
    weight(array)
}
