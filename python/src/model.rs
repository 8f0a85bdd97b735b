//! A model that is open.

use std::path::PathBuf;

use clap::ValueEnum;
use pyo3::prelude::*;
use tarpit::{Import, ModelBuilder, Nonlinearity};

use crate::arrays::Floats;
use crate::error::{Error, raise};
use crate::listener::Listener;

type Pairs<T> = Vec<(String, T)>;

/// The keys of a model file, sorted by what they hold: text, a list, a number or a table.
#[derive(FromPyObject)]
struct Keys(Pairs<String>, Pairs<Vec<String>>, Pairs<String>, Pairs<Pairs<String>>);

/// The flags of `import`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ImportKeywords {
    shape: Vec<String>,
    state: Vec<String>,
    constant: Vec<String>,
    layers: Vec<String>,
    head: Option<String>,
    activation: Option<String>,
    zero_biases: bool,
    unpadded: bool,
    alphabet: Vec<String>,
    logits: Vec<String>,
    threshold: Option<f64>,
    classifier: bool,
    runtime: Option<String>,
}

impl ImportKeywords {
    fn into_import(self) -> PyResult<Import> {
        let activation = self.activation.map(|name| Nonlinearity::from_str(&name, false)).transpose();
        let mut import = Import::default();
        import.shape = self.shape;
        import.state = self.state;
        import.constant = self.constant;
        import.layers = self.layers;
        import.head = self.head;
        import.activation = activation.map_err(|_| Error::new_err("`activation` is `tanh` or `relu`"))?;
        import.zero_biases = self.zero_biases;
        import.unpadded = self.unpadded;
        import.alphabet = self.alphabet;
        import.logits = self.logits;
        import.threshold = self.threshold;
        import.classifier = self.classifier;
        import.runtime = self.runtime;
        Ok(import)
    }
}

#[pyclass(frozen, module = "tarpit._tarpit")]
pub struct Model(pub tarpit::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn open(py: Python<'_>, name: &str) -> PyResult<Self> {
        py.detach(|| tarpit::Model::open(name)).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn recurrence(equations: &str) -> PyResult<Self> {
        tarpit::Model::from_equations(equations).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn build(
        py: Python<'_>,
        name: &str,
        keys: Keys,
        params: Vec<(String, String)>,
        ranges: Pairs<[String; 2]>,
        weights: Vec<(String, Floats<'_>)>,
    ) -> PyResult<Self> {
        let Keys(texts, lists, numbers, tables) = keys;
        let mut builder = ModelBuilder::new(name);
        for (key, entries) in tables {
            builder = builder.table(&key, &entries);
        }
        for (key, text) in texts {
            builder = builder.text(&key, &text);
        }
        for (key, items) in lists {
            builder = builder.list(&key, &items);
        }
        for (key, number) in numbers {
            builder = builder.number(&key, number);
        }
        for (name, number) in params {
            builder = builder.param(&name, number);
        }
        for (name, [low, high]) in ranges {
            builder = builder.range(&name, low, high);
        }
        for (name, floats) in weights {
            builder = builder.weight(&name, floats.to_array()?);
        }
        py.detach(|| builder.build()).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn imported(file: PathBuf, name: &str, keywords: ImportKeywords, reporter: Bound<'_, PyAny>) -> PyResult<Self> {
        let import = keywords.into_import()?;
        let (model, _) = Listener::run(reporter, |listener| import.open_as(name, &file, listener))?;
        Ok(Self(model))
    }

    fn in_runtime(&self, runtime: String, reporter: Bound<'_, PyAny>) -> PyResult<Self> {
        let mut import = Import::default();
        import.runtime = Some(runtime);
        let (model, _) = Listener::run(reporter, |listener| import.model(&self.0, listener))?;
        Ok(Self(model))
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn digest(&self) -> String {
        self.0.digest()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(raise)
    }
}
