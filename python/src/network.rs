//! The stages that were read from PyTorch's modules.

use pyo3::prelude::*;
use tarpit::{Framework, Import, LayerKind, Recurrent};

use crate::arrays::{self, Floats};
use crate::error::Error;
use crate::listener::Listener;
use crate::model::Model;

#[pyclass(module = "tarpit._tarpit")]
#[derive(Default)]
pub struct Network(tarpit::Network);

/// The attributes of `stages.Recurrent`.
#[derive(FromPyObject)]
struct Layer<'py> {
    kind: String,
    input: Floats<'py>,
    recurrent: Floats<'py>,
    input_bias: Option<Floats<'py>>,
    recurrent_bias: Option<Floats<'py>>,
    activations: Vec<String>,
    projection: Option<Floats<'py>>,
    starts: Vec<Floats<'py>>,
}

#[pymethods]
impl Network {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn recurrent(&mut self, name: &str, layer: Layer<'_>) -> PyResult<()> {
        let kind = match layer.kind.as_str() {
            "lstm" => LayerKind::Lstm,
            "gru" => LayerKind::Gru,
            "rnn" => LayerKind::Rnn,
            other => return Err(Error::new_err(format!("unknown kind of layer `{other}`"))),
        };
        let mut recurrent =
            Recurrent::new(kind, Framework::PyTorch, layer.input.to_array()?, layer.recurrent.to_array()?);
        recurrent.input_bias = arrays::optional(layer.input_bias)?;
        recurrent.recurrent_bias = arrays::optional(layer.recurrent_bias)?;
        recurrent.activations = layer.activations;
        recurrent.projection = arrays::optional(layer.projection)?;
        recurrent.starts = layer.starts.iter().map(Floats::to_array).collect::<PyResult<_>>()?;
        self.0.recurrent(name, recurrent);
        Ok(())
    }

    fn linear(&mut self, name: &str, matrix: Floats<'_>, bias: Option<Floats<'_>>) -> PyResult<()> {
        self.0.linear(name, matrix.to_array()?, arrays::optional(bias)?);
        Ok(())
    }

    fn embedding(&mut self, name: &str, table: Floats<'_>) -> PyResult<()> {
        self.0.embedding(name, table.to_array()?);
        Ok(())
    }

    fn arithmetic(&mut self, name: &str, sign: char, operand: Floats<'_>) -> PyResult<()> {
        self.0.arithmetic(name, sign, operand.to_array()?);
        Ok(())
    }

    fn activation(&mut self, name: &str, formula: &str) {
        self.0.activation(name, formula);
    }

    #[expect(clippy::too_many_arguments, reason = "one for each keyword")]
    fn model(
        &self,
        name: &str,
        alphabet: Vec<String>,
        logits: Vec<String>,
        threshold: Option<f64>,
        classifier: bool,
        runtime: Option<String>,
        reporter: Bound<'_, PyAny>,
    ) -> PyResult<Model> {
        let mut import = Import::default();
        import.alphabet = alphabet;
        import.logits = logits;
        import.threshold = threshold;
        import.classifier = classifier;
        import.runtime = runtime;
        let (model, _) = Listener::run(reporter, |listener| import.network(name, &self.0, listener))?;
        Ok(Model(model))
    }
}
