//! Finds a model by its name, or makes one of bare equations.

use std::path::Path;
use std::sync::Arc;

use super::definition::{Definition, Model};
use super::equations::{Equations, parse_equations};
use super::inputs::Inputs;
use super::params::Params;
use super::ranges::Ranges;
use super::weights::Weights;
use super::{digest, file, tensors};
use crate::base::alphabet::Alphabet;
use crate::base::builtin::MODELS;
use crate::base::error::{Place, Result, bail};
use crate::base::{document, text, text_file};
use crate::number::Pins;

impl Model {
    /// Opens a built-in model by name, or a model file by path.
    pub fn open(name: &str) -> Result<Self> {
        Self::open_in(name, Path::new(""))
    }

    /// As [`Self::open`], with a relative path starting at `folder`.
    pub(crate) fn open_in(name: &str, folder: &Path) -> Result<Self> {
        if let Some(file) = MODELS.find(name, folder)? {
            return match MODELS.beside(name, ".safetensors") {
                Some(weights) => file::read_with_tensors(name, &file, tensors::unpack(weights)?),
                None => file::read(name, &file, None),
            };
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

    /// Whether `name` stands for a model, where it might also be a file of another kind.
    pub(crate) fn is_named(name: &str) -> bool {
        MODELS.get(name).is_some() || Path::new(name).extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"))
    }

    /// The model that `text` makes of this one's weights and task.
    pub(crate) fn rewritten(&self, name: &str, text: String) -> Result<Self> {
        let tensors = self.0.tensors().cloned().collect();
        let mut model = file::read_with_tensors(name, &Place::new(name, text), tensors)?;
        let definition = Arc::make_mut(&mut model.0);
        definition.task.clone_from(&self.0.task);
        definition.files.clone_from(&self.0.files);
        Ok(model)
    }

    /// A bare recurrence, with the alphabet `a` and the task `a^n`.
    pub fn from_equations(equations: &str) -> Result<Self> {
        Self::recurrence(equations, 1)
    }

    /// A bare recurrence whose `x` has `inputs` elements, for a signal of that many columns.
    pub(crate) fn recurrence(equations: &str, inputs: usize) -> Result<Self> {
        let source = Place::new("equations", equations);
        let (inputs, cell) = (Inputs::of_width(inputs), parse_equations(&source)?);
        let parsed = Equations { cell, reference: None, readout: None };
        let graph = parsed.check(&inputs, &Weights::default(), &Params::default())?;
        Ok(Self(Arc::new(Definition {
            name: equations.to_owned(),
            source: None,
            description: String::new(),
            alphabet: Alphabet(vec!["a".to_owned()]),
            graph,
            predictor: None,
            classes: None,
            pins: Pins::default(),
            choices: None,
            checked_in: Vec::new(),
            params: Params::default(),
            layer_params: Vec::new(),
            ranges: Ranges::default(),
            task: Some("a^n".to_owned()),
            files: Vec::new(),
            digest: digest::of_equations(equations),
            warnings: Vec::new(),
            inputs,
            equations: Arc::new(parsed),
            weights: Arc::default(),
            tapes: Default::default(),
        })))
    }

    /// A bare recurrence takes any number of inputs. Any other model stays as it is.
    pub(crate) fn with_inputs(&self, inputs: usize) -> Result<Self> {
        if self.0.source.is_some() { Ok(self.clone()) } else { Self::recurrence(&self.0.name, inputs) }
    }
}
