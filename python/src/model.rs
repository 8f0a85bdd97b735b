//! A model that is open.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tarpit::{Import, ModelBuilder};

use crate::arrays::Floats;
use crate::error::raise;
use crate::flags::Flags;
use crate::listener::Listener;

type Pairs<T> = Vec<(String, T)>;

/// The keys of a model file, sorted by what they hold: text, a list, a number or a table.
#[derive(FromPyObject)]
struct Keys(Pairs<String>, Pairs<Vec<String>>, Pairs<String>, Pairs<Pairs<String>>);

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
    fn imported(file: PathBuf, name: &str, flags: Bound<'_, PyDict>, reporter: Bound<'_, PyAny>) -> PyResult<Self> {
        // A symbol or a name may have a comma, at which the command line would split it.
        let flags = Flags(flags);
        let mut import: Import = flags.parse(&["layers", "alphabet", "logits"])?;
        import.layers = flags.list("layers")?;
        import.alphabet = flags.list("alphabet")?;
        import.logits = flags.list("logits")?;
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
