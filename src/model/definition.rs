//! A model that has been read and checked.

use std::path::PathBuf;
use std::sync::Arc;

use super::equations::Equations;
use super::inputs::Inputs;
use super::params::Params;
use super::ranges::Ranges;
use super::tapes::Tapes;
use super::tensors;
use super::weights::Weights;
use crate::base::alphabet::Alphabet;
use crate::base::digest::Digest;
use crate::base::error::{Place, Result, bail};
use crate::base::text::shorten;
use crate::graph::{self, Graph};
use crate::number::{Allowance, Format, Pins, Precision};
use crate::tape::{self, Constants, Tape};

/// A recurrent model: equations, weights, params, and perhaps a readout.
///
/// ```
/// let counter = tarpit::Model::open("lstm-counter")?;
/// let clock = tarpit::Model::from_equations("state t; t = t + 0.1")?;
/// # Ok::<(), tarpit::Error>(())
/// ```
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Definition>);

#[derive(Clone)]
pub(crate) struct Definition {
    /// The built-in name, path or equations by which it was asked for.
    pub name: String,
    /// The text of its file. A bare recurrence has none.
    pub source: Option<Place>,
    pub description: String,
    /// Empty if the input is numeric.
    pub alphabet: Alphabet,
    pub graph: Graph,
    pub predictor: Option<Predictor>,
    /// The state of a machine that each element of the readout stands for.
    pub classes: Option<Vec<String>>,
    pub pins: Pins,
    /// If its pins are those of integer kernels: the pinned variables that may have other formats, and which.
    pub choices: Option<Vec<(String, Vec<String>)>>,
    /// The formats in which it stands for a runtime, if that is not all. A `*` ends the start of a name.
    pub checked_in: Vec<String>,
    pub params: Params,
    /// The params that belong to the user's layer, and so have a default on noise alone.
    pub(super) layer_params: Vec<String>,
    pub(super) ranges: Ranges,
    /// The default task.
    pub task: Option<String>,
    /// The files it was read from.
    pub files: Vec<PathBuf>,
    pub digest: Digest,
    pub warnings: Vec<String>,
    pub inputs: Inputs,
    pub(super) equations: Arc<Equations>,
    pub(super) weights: Arc<Weights>,
    pub(super) tapes: Tapes,
}

/// What the elements of a next-symbol predictor's readout stand for.
#[derive(Clone, Debug)]
pub struct Predictor {
    /// The element for each symbol of the alphabet, then that for the end of the word.
    pub logits: Vec<Option<usize>>,
    /// The probability that each symbol of an accepted word must exceed.
    pub threshold: Option<rug::Rational>,
}

impl Model {
    /// The built-in name, path or equations by which it was asked for, or the name that it was built with.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A digest of all that bears on its results, which is the first half of a row's `digest`.
    pub fn digest(&self) -> String {
        self.0.digest.to_string()
    }

    /// The same model with its sizes taken from a signal, of which `width_of` tells the width of each named input.
    pub(crate) fn sized(&self, width_of: impl Fn(&str) -> Option<usize>) -> Result<Self> {
        let inputs = self.0.inputs.sized(width_of)?;
        if inputs == self.0.inputs {
            return Ok(self.clone());
        }
        let graph = self.0.equations.check(&inputs, &self.0.weights, &self.0.params)?;
        let graph = Graph { reads_samples: self.0.graph.reads_samples, ..graph };
        Ok(Self(Arc::new(Definition { graph, inputs, ..Definition::clone(&self.0) })))
    }

    /// The same model, which works out each of `expressions` after a step.
    pub(crate) fn asserting(&self, expressions: &[String]) -> Result<Self> {
        if self.0.graph.assertions.iter().map(|assertion| &assertion.variable).eq(expressions) {
            return Ok(self.clone());
        }
        let parse =
            |text: &String| Ok(graph::parse_expression(&Place::new("--assert", text.as_str()))?.assigned_to(text));
        let mut equations = Equations::clone(&self.0.equations);
        equations.cell.assertions = expressions.iter().map(parse).collect::<Result<_>>()?;
        let graph = equations.check(&self.0.inputs, &self.0.weights, &self.0.params)?;
        let graph = Graph { reads_samples: self.0.graph.reads_samples, ..graph };
        Ok(Self(Arc::new(Definition { graph, equations: Arc::new(equations), ..Definition::clone(&self.0) })))
    }

    /// The same model, fed a signal's samples or else one-hot symbols.
    pub(crate) fn reading(&self, samples: bool) -> Result<Self> {
        if samples && self.0.graph.halt.is_some() {
            bail!("`{}` halts after its input, so it reads words and not a signal", self.0.name);
        }
        let mut model = self.clone();
        if samples != self.0.graph.reads_samples {
            Arc::make_mut(&mut model.0).graph.reads_samples = samples;
        }
        Ok(model)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.0.name).finish()
    }
}

impl Definition {
    /// The weights that the equations use.
    pub fn tensors(&self) -> impl Iterator<Item = &tensors::Tensor> {
        self.weights.iter().map(|weight| &weight.tensor)
    }

    /// The exact weights for these params.
    pub fn constants(&self, params: &Params) -> Result<Constants> {
        self.ranges.admit(params)?;
        let (values, mut allowance) = (params.values(), Allowance::default());
        let constants =
            self.weights.evaluate(&values).map(|weights| Constants { params: values, weights }).and_then(|constants| {
                (0..self.graph.states.len())
                    .try_for_each(|state| self.graph.start(state, &constants, &mut allowance).map(drop))?;
                Ok(constants)
            });
        constants.map_err(|error| if params.is_empty() { error } else { error.within(format!("with {params}")) })
    }

    pub fn tape(&self, params: &Params, precisions: &[&Precision]) -> Result<Arc<Tape>> {
        let name = format!("{params:?} {precisions:?} {}", self.graph.reads_samples);
        self.tapes.get(name, || self.lower(&self.graph, params, precisions))
    }

    /// A tape whose state holds nothing but the model's states.
    pub fn tape_of_states(&self, params: &Params, precision: &Precision) -> Result<Arc<Tape>> {
        if self.graph.carried.is_empty() {
            return self.tape(params, &[precision]);
        }
        self.lower(&self.graph.without_readout(), params, &[precision]).map(Arc::new)
    }

    fn lower(&self, graph: &Graph, params: &Params, precisions: &[&Precision]) -> Result<Tape> {
        let pinned: Vec<Precision> = precisions.iter().map(|precision| precision.pinned(&self.pins)).collect();
        pinned.iter().try_for_each(|precision| self.graph.admit(precision))?;
        tape::lower(graph, &self.constants(params)?, &pinned.iter().collect::<Vec<_>>())
    }

    /// What to tell the user if the runtime that it stands for is not known to round so in the FORMAT of `precision`.
    pub fn unchecked(&self, precision: &Precision) -> Option<String> {
        let covers = |name: &String| match name.strip_suffix('*') {
            Some(start) => precision.format_name().starts_with(start),
            None => name.parse().is_ok_and(|format: Format| format == precision.format),
        };
        (!self.checked_in.is_empty() && !self.checked_in.iter().any(covers)).then(|| {
            format!(
                "`{}` has the roundings of its runtime in {}; in any other format, such as those of this command, \
                 the runtime may round elsewhere",
                shorten(&self.name, 60),
                self.checked_in.join(" and ")
            )
        })
    }

    /// The alphabet, for a model that reads words.
    pub fn symbols(&self) -> Result<&Alphabet> {
        if self.alphabet.0.is_empty() {
            bail!(
                "`{}` takes numeric `inputs`, so it cannot read words; give it a `--signal`, or an `alphabet`",
                self.name
            );
        }
        Ok(&self.alphabet)
    }
}
