//! A recurrent layer, and its equations in the order of operations of the framework that made it.

use itertools::Itertools;
use minijinja::{Environment, context};

use super::activation::Activation;
use super::equations::Equations;
use super::tensor::Tensor;
use crate::base::builtin;
use crate::base::error::{Error, Place, Result};
use crate::base::text::count;
use crate::graph::{INPUT, rename};
use crate::import::runtime::{Namer, Runtime};

/// The kind of a recurrent layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// With the states `h` and `c`.
    Lstm,
    /// With a reset gate and an update gate.
    Gru,
    /// With no gates.
    Rnn,
}

/// Whose order of gates and of operations a layer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framework {
    /// The gates are `i f g o`, or `r z n`.
    PyTorch,
    /// The gates are `i o f g`, or `z r n`.
    Onnx,
    /// The gates are `i f g o`, or `z r n`.
    Keras,
}

impl Kind {
    /// The gates, in the order of their rows.
    pub(super) fn gates(self, framework: Framework) -> &'static [&'static str] {
        match (self, framework) {
            (Self::Lstm, Framework::PyTorch | Framework::Keras) => &["i", "f", "g", "o"],
            (Self::Lstm, Framework::Onnx) => &["i", "o", "f", "g"],
            (Self::Gru, Framework::PyTorch) => &["r", "z", "n"],
            (Self::Gru, Framework::Onnx | Framework::Keras) => &["z", "r", "n"],
            (Self::Rnn, _) => &[""],
        }
    }

    /// The default for the gates, the candidate and the output, as far as it has them.
    pub(super) fn activations(self) -> Vec<Activation> {
        let names: &[&str] = match self {
            Self::Lstm => &["sigmoid", "tanh", "tanh"],
            Self::Gru => &["sigmoid", "tanh"],
            Self::Rnn => &["tanh"],
        };
        names.iter().copied().map(Activation::call).collect()
    }
}

/// Whoever builds one has checked its shapes. Matrices and biases hold the gates one under the other.
#[derive(Clone)]
pub struct Layer {
    pub kind: Kind,
    pub framework: Framework,
    pub input: Tensor,
    pub recurrent: Tensor,
    /// That of the input, then that of the state.
    pub biases: [Option<Tensor>; 2],
    pub activations: Vec<Activation>,
    pub projection: Option<Tensor>,
    /// For i, o and f.
    pub peepholes: Option<Tensor>,
    /// Where h and c start, if not at zero.
    pub starts: [Option<Tensor>; 2],
    pub clip: Option<Activation>,
    /// Whether f is 1 - i.
    pub is_coupled: bool,
    /// Whether r scales the recurrent product, rather than the state that goes into it.
    pub resets_product: bool,
}

impl Layer {
    pub fn new(kind: Kind, framework: Framework, input: Tensor, recurrent: Tensor) -> Self {
        Self {
            kind,
            framework,
            input,
            recurrent,
            biases: [None, None],
            activations: kind.activations(),
            projection: None,
            peepholes: None,
            starts: [None, None],
            clip: None,
            is_coupled: false,
            resets_product: true,
        }
    }

    /// From weights as Keras keeps them: a column for each gate's unit, and perhaps a second row of biases for the state.
    pub fn of_keras(kind: Kind, kernel: &Tensor, recurrent: &Tensor, bias: Option<&Tensor>) -> Self {
        let mut layer = Self::new(kind, Framework::Keras, kernel.permuted(&[1, 0]), recurrent.permuted(&[1, 0]));
        layer.biases = match bias {
            Some(bias) if bias.dims.len() == 2 => {
                [0, 1].map(|row| Some(bias.part(row, 2).reshaped(vec![bias.dims[1]])))
            }
            _ => [bias.cloned(), None],
        };
        layer
    }

    pub fn inputs(&self) -> usize {
        self.input.dims[1]
    }

    pub fn outputs(&self) -> usize {
        self.recurrent.dims[1]
    }

    pub fn units(&self) -> usize {
        self.input.dims[0] / self.kind.gates(self.framework).len()
    }

    pub fn describe(&self) -> String {
        let kind = match self.kind {
            Kind::Lstm => "LSTM".to_owned(),
            Kind::Gru => "GRU".to_owned(),
            Kind::Rnn => format!("{} RNN", self.activations[0].name),
        };
        let units = count(self.units(), "unit");
        let projection = self.projection.as_ref().map(|_| format!(", projected to {}", self.outputs()));
        let peepholes = if self.peepholes.is_some() { ", with peepholes" } else { "" };
        format!("{kind} of {units} on {}{}{peepholes}", count(self.inputs(), "input"), projection.unwrap_or_default())
    }

    /// The name of the recipe that a runtime needs for it.
    fn recipe(&self, runtime: &Runtime) -> Result<String> {
        let names = |activations: &[Activation]| activations.iter().map(|each| each.name.clone()).collect::<Vec<_>>();
        let has_own_activations = self.kind != Kind::Rnn && names(&self.activations) != names(&self.kind.activations());
        let oddities = [
            (self.projection.is_some(), "a projection"),
            (self.peepholes.is_some(), "peepholes"),
            (self.clip.is_some(), "a clip"),
            (self.is_coupled, "coupled gates"),
            (has_own_activations, "other activations than sigmoid and tanh"),
        ];
        if let Some((_, oddity)) = oddities.into_iter().find(|oddity| oddity.0) {
            return Err(runtime.refusal(&format!("a layer with {oddity}")));
        }
        Ok(match self.kind {
            Kind::Lstm => "lstm".to_owned(),
            Kind::Gru if self.resets_product => "gru".to_owned(),
            Kind::Gru => "gru-reset-before".to_owned(),
            Kind::Rnn => format!("rnn-{}", self.activations[0].name),
        })
    }

    /// As [`Self::write`] of one row that is kept, and also as `runtime` computes it.
    pub fn write_in(&self, runtime: &Runtime, x: &str, name: Namer<'_>, out: &mut Equations) -> Result<String> {
        let recipe = runtime.recipe(&self.recipe(runtime)?)?;
        let earlier = out.weights.len();
        self.write_alone(x, name, 1, true, out)?.lines().for_each(|line| out.line(line.to_owned()));
        let gates = self.kind.gates(self.framework);
        let weight = |own: &str| {
            let is_bias = own.strip_prefix("bx").or(own.strip_prefix("bh")).is_some_and(|gate| gates.contains(&gate));
            let is_kept = out.weights[earlier..].iter().any(|weight| weight.0 == name(own));
            if is_kept { Some(name(own)) } else { is_bias.then(|| "0".to_owned()) }
        };
        let written = recipe.write(x, name, weight)?;
        let has_start = self.starts[0].as_ref().is_some_and(|start| !start.is_zero());
        if let Some(line) = written.reference_output(name, has_start)? {
            out.line(line);
        }
        Ok(out.follow(written))
    }

    /// Writes the layer's equations on `x`, which has so many `rows`. Tells its output.
    pub fn write(&self, x: &str, name: Namer<'_>, rows: usize, declares: bool, out: &mut Equations) -> Result<String> {
        self.write_alone(x, name, rows, declares, out)?.lines().for_each(|line| out.shared_line(line.to_owned()));
        Ok(name("h"))
    }

    /// The line that declares its states. Their starts become weights.
    pub fn declaration(&self, name: Namer<'_>, rows: usize, out: &mut Equations) -> Result<String> {
        let states = [("h", self.outputs()), ("c", self.units())].into_iter().zip(&self.starts);
        let mut declared = Vec::new();
        for ((state, units), start) in states.take(if self.kind == Kind::Lstm { 2 } else { 1 }) {
            start.as_ref().map(|start| out.weight(format!("{}0", name(state)), start.clone())).transpose()?;
            declared.push(if rows == 1 { name(state) } else { format!("{}[{rows}, {units}]", name(state)) });
        }
        Ok(format!("state {}", declared.join(", ")))
    }

    /// Each weight of its equations, under its name there.
    fn weights(&self) -> Vec<(String, Tensor)> {
        let gates = self.kind.gates(self.framework);
        let [input_bias, state_bias] = self.biases.each_ref().map(Option::as_ref);
        let of_gates = [("W", Some(&self.input)), ("U", Some(&self.recurrent)), ("bx", input_bias), ("bh", state_bias)];
        let of_gates = of_gates.into_iter().map(|(prefix, tensor)| (prefix, tensor, gates));
        let mut weights = Vec::from_iter(self.projection.clone().map(|projection| ("Wp".to_owned(), projection)));
        for (prefix, tensor, gates) in of_gates.chain([("p", self.peepholes.as_ref(), ["i", "o", "f"].as_slice())]) {
            for (index, gate) in gates.iter().enumerate().filter(|gate| !self.is_coupled || *gate.1 != "f") {
                weights.extend(tensor.map(|tensor| (format!("{prefix}{gate}"), tensor.part(index, gates.len()))));
            }
        }
        weights
    }

    /// The equations, whose weights are added to `out`.
    fn write_alone(
        &self,
        x: &str,
        name: Namer<'_>,
        rows: usize,
        declares: bool,
        out: &mut Equations,
    ) -> Result<String> {
        let declaration = if declares { self.declaration(name, rows, out)? + "\n" } else { String::new() };
        let weights = self.weights();
        let mut templates = Environment::new();
        templates.add_filter("of", |formula: String, argument: String| Activation::of_formula(&formula).of(&argument));
        let context = context! {
            kind => format!("{:?}", self.kind),
            framework => format!("{:?}", self.framework),
            has => weights.iter().map(|weight| weight.0.clone()).collect_vec(),
            activations => self.activations.iter().map(|each| each.of("$")).collect_vec(),
            repeats => self.activations.iter().map(Activation::repeats_its_argument).collect_vec(),
            clip => self.clip.as_ref().map(|clip| clip.of("$")),
            is_batched => rows > 1,
            is_coupled => self.is_coupled,
            resets_product => self.resets_product,
        };
        let template = builtin::file("layers/equations.jinja").expect("it is built in");
        let text = templates.render_str(template, context).map_err(|cause| Error::new(cause.to_string()))?;
        for (own, tensor) in weights {
            let tensor = if rows > 1 && tensor.dims.len() == 2 { tensor.permuted(&[1, 0]) } else { tensor };
            out.weight(name(&own), tensor)?;
        }
        let renamed = |own: &str| Some(if own == INPUT { x.to_owned() } else { name(own) });
        Ok(declaration + &rename(&Place::new("layer", text), renamed)?)
    }
}
