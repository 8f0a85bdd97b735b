//! Models: equations, weights, and what the readout means.

mod digest;
mod file;

mod params;
pub mod tensors;
mod weights;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use file::{KEYS, parse_equations, predictor, read_with_tensors};
pub use params::{Param, Params, parse_setting};
use weights::Weights;

use crate::base::alphabet::Alphabet;
use crate::base::builtin::MODELS;
use crate::base::digest::Digest;
use crate::base::error::{Place, Result, bail};
use crate::base::{document, text, text_file};
use crate::cell::{self, Constants, Graph, Scope, Tape};
use crate::number::{Allowance, Pins, Precision};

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
pub pins: Pins,
    pub params: Params,
    /// The default task.
    pub task: Option<String>,
    /// The files it was read from.
    pub files: Vec<PathBuf>,
    pub digest: Digest,
    pub warnings: Vec<String>,
    weights: Arc<Weights>,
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
    /// Opens a built-in model by name, or a model file by path.
    pub fn open(name: &str) -> Result<Self> {
        Self::open_in(name, Path::new(""))
    }

    /// As [`Self::open`], with a relative path starting at `folder`.
    pub(crate) fn open_in(name: &str, folder: &Path) -> Result<Self> {
        if let Some(file) = MODELS.get(name) {
            return file::read(name, &file, None);
        }
        let path = folder.join(name);
        if !path.exists() && !name.contains(['/', '.']) {
            let builtin = text::nearest(name, MODELS.names()).map(|near| format!("did you mean `{near}`?"));
            let hint = match builtin.or_else(|| text_file::suggest_file(&path)) {
                _ if name.contains('=') => "to give equations, put `-e` before them".to_owned(),
                Some(hint) => hint,
                None => text::suggest(name, MODELS.names()),
            };
            bail!("`{name}` is neither a built-in model nor a file; {hint} (`tarpit models` lists the built-in ones)");
        }
        file::read(name, &document::read("model", &path)?, Some(&path))
    }

    /// Reads the text of a model file.
    pub(crate) fn from_text(text: &str) -> Result<Self> {
        file::read("model", &Place::new("model", text), None)
    }

    /// A bare recurrence, with the alphabet `a` and the task `a^n`.
    pub fn from_equations(equations: &str) -> Result<Self> {
        Self::recurrence(equations, 1)
    }

    /// A bare recurrence whose `x` has `inputs` elements, for a signal of that many columns.
    pub(crate) fn recurrence(equations: &str, inputs: usize) -> Result<Self> {
        let source = Place::new("equations", equations);
        let graph = cell::check(&file::parse_equations(&source)?, None, &Scope::of_input(inputs))?;
        Ok(Self(Arc::new(Definition {
            name: equations.to_owned(),
            source: None,
            description: String::new(),
            alphabet: Alphabet(vec!["a".to_owned()]),
            graph,
            predictor: None,
pins: Pins::default(),
            params: Params::default(),
            task: Some("a^n".to_owned()),
            files: Vec::new(),
            digest: digest::of_equations(equations),
            warnings: Vec::new(),
            weights: Arc::default(),
        })))
    }

    /// The built-in name, path or equations by which it was asked for, or the name that it was built with.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A digest of all that bears on its results, which is the first half of a row's `digest`.
    pub fn digest(&self) -> String {
        self.0.digest.to_string()
    }

    /// A bare recurrence takes any number of inputs. Any other model stays as it is.
    pub(crate) fn with_inputs(&self, inputs: usize) -> Result<Self> {
        if self.0.source.is_some() { Ok(self.clone()) } else { Self::recurrence(&self.0.name, inputs) }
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
        let (values, mut allowance) = (params.values(), Allowance::default());
        let constants =
            self.weights.evaluate(&values).map(|weights| Constants { params: values, weights }).and_then(|constants| {
                (0..self.graph.states.len())
                    .try_for_each(|state| self.graph.start(state, &constants, &mut allowance).map(drop))?;
                Ok(constants)
            });
        constants.map_err(|error| if params.is_empty() { error } else { error.within(format!("with {params}")) })
    }

    pub fn tape(&self, params: &Params, precisions: &[&Precision]) -> Result<Tape> {
        self.lower(&self.graph, params, precisions)
}

/// A tape whose state holds nothing but the model's states.
pub fn tape_of_states(&self, params: &Params, precision: &Precision) -> Result<Tape> {
    if self.graph.carried.is_empty() {
        return self.tape(params, &[precision]);
    }
    self.lower(&self.graph.without_readout(), params, &[precision])
}

fn lower(&self, graph: &Graph, params: &Params, precisions: &[&Precision]) -> Result<Tape> {
    let pinned: Vec<Precision> = precisions.iter().map(|precision| precision.pinned(&self.pins)).collect();
    pinned.iter().try_for_each(|precision| self.graph.admit(precision))?;
    cell::lower(graph, &self.constants(params)?, &pinned.iter().collect::<Vec<_>>())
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
