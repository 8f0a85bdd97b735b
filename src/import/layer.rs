//! A recurrent layer, and its equations in the order of operations of the framework that made it.

use super::activation::Activation;
use super::equations::Equations;
use super::tensor::Tensor;
use crate::base::error::Result;
use crate::base::text::count;
use crate::import::runtime::Runtime;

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

    pub fn inputs(&self) -> usize {
        self.input.dims[1]
    }

    pub fn outputs(&self) -> usize {
        self.recurrent.dims[1]
    }

    pub fn describe(&self) -> String {
        let kind = match self.kind {
            Kind::Lstm => "LSTM".to_owned(),
            Kind::Gru => "GRU".to_owned(),
            Kind::Rnn => format!("{} RNN", self.activations[0].name),
        };
        let units = count(self.input.dims[0] / self.kind.gates(self.framework).len(), "unit");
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

    /// As [`Self::write`], and also as `runtime` computes it.
    pub fn write_in(&self, runtime: &Runtime, x: &str, tag: &str, out: &mut Equations) -> Result<String> {
        let recipe = runtime.recipe(&self.recipe(runtime)?)?;
        let earlier = out.weights.len();
        self.write(x, tag, out)?;
        let gates = self.kind.gates(self.framework);
        let weight = |name: &str| {
            let tagged = format!("{name}{tag}");
            let is_bias = name.strip_prefix("bx").or(name.strip_prefix("bh")).is_some_and(|gate| gates.contains(&gate));
            let is_kept = out.weights[earlier..].iter().any(|weight| weight.0 == tagged);
            if is_kept { Some(tagged) } else { is_bias.then(|| "0".to_owned()) }
        };
        let written = recipe.write(x, tag, weight)?;
        let has_start = self.starts[0].as_ref().is_some_and(|start| !start.is_zero());
        if let Some(line) = written.reference_output(tag, has_start)? {
            out.line(line);
        }
        Ok(out.follow(written))
    }

    /// Writes the layer's equations on the variable `x`, with `tag` after every name. Tells its output.
    pub fn write(&self, x: &str, tag: &str, out: &mut Equations) -> Result<String> {
        let [h, c, i, f, g, o, r, z, n] =
            ["h", "c", "i", "f", "g", "o", "r", "z", "n"].map(|name| format!("{name}{tag}"));
        let states = if self.kind == Kind::Lstm { vec![&h, &c] } else { vec![&h] };
        out.line(format!("state {}", itertools::join(&states, ", ")));
        for (state, start) in states.into_iter().zip(&self.starts) {
            start.as_ref().map(|start| out.weight(format!("{state}0"), start.clone())).transpose()?;
        }
        let mut writer = Writer { layer: self, x, tag, out };
        match self.kind {
            Kind::Rnn => writer.gate("", &h, 0)?,
            Kind::Gru => {
                writer.gate("r", &r, 0)?;
                writer.gate("z", &z, 0)?;
                writer.gate("n", &n, 1)?;
                out.line(match self.framework {
                    Framework::PyTorch => format!("{h} = ({h} - {n}) * {z} + {n}"),
                    Framework::Onnx => format!("{h} = (1 - {z}) * {n} + {z} * {h}"),
                    Framework::Keras => format!("{h} = {z} * {h} + (1 - {z}) * {n}"),
                });
            }
            Kind::Lstm => {
                writer.gate("i", &i, 0)?;
                match self.is_coupled {
                    true => writer.out.line(format!("{f} = 1 - {i}")),
                    false => writer.gate("f", &f, 0)?,
                }
                writer.gate("g", &g, 1)?;
                writer.out.line(format!("{c} = {f} * {c} + {i} * {g}"));
                // After c, since its peephole sees the new one.
                writer.gate("o", &o, 0)?;
                let mut output = format!("{o} * {}", self.activations[2].of(&c));
                if let Some(projection) = &self.projection {
                    output = format!("{} @ ({output})", out.weight(format!("Wp{tag}"), projection.clone())?);
                }
                out.line(format!("{h} = {output}"));
            }
        }
        Ok(h)
    }
}

struct Writer<'a> {
    layer: &'a Layer,
    x: &'a str,
    tag: &'a str,
    out: &'a mut Equations,
}

impl Writer<'_> {
    fn gate(&mut self, gate: &str, variable: &str, activation: usize) -> Result<()> {
        let (mut sum, activation) = (self.sum(gate)?, &self.layer.activations[activation]);
        if let Some(clip) = &self.layer.clip {
            sum = clip.of(&sum);
        }
        if activation.repeats_its_argument() {
            self.out.line(format!("{variable} = {sum}"));
            sum = variable.to_owned();
        }
        self.out.line(format!("{variable} = {}", activation.of(&sum)));
        Ok(())
    }

    /// What goes into a gate's activation.
    fn sum(&mut self, gate: &str) -> Result<String> {
        let Self { layer, x, tag, .. } = *self;
        // The gate's rows of `tensor`, as a term to add.
        let mut term = |prefix: &str, tensor: Option<&Tensor>, gates: &[&str], factor: &str| {
            let Some((tensor, index)) = tensor.zip(gates.iter().position(|known| *known == gate)) else {
                return Ok(String::new());
            };
            let name = self.out.weight(format!("{prefix}{gate}{tag}"), tensor.part(index, gates.len()));
            name.map(|name| format!("{}{name}{factor}", if matches!(prefix, "W" | "U") { "" } else { " + " }))
        };
        let (gates, is_reset) = (layer.kind.gates(layer.framework), gate == "n");
        let state = if is_reset && !layer.resets_product { format!("(r{tag} * h{tag})") } else { format!("h{tag}") };
        let wx = term("W", Some(&layer.input), gates, &format!(" @ {x}"))?;
        let uh = term("U", Some(&layer.recurrent), gates, &format!(" @ {state}"))?;
        let bx = term("bx", layer.biases[0].as_ref(), gates, "")?;
        let bh = term("bh", layer.biases[1].as_ref(), gates, "")?;
        let pc = term("p", layer.peepholes.as_ref(), &["i", "o", "f"], &format!(" * c{tag}"))?;
        Ok(match layer.framework {
            _ if is_reset && layer.resets_product => format!("{wx}{bx} + r{tag} * ({uh}{bh})"),
            Framework::Keras if layer.kind == Kind::Lstm => format!("{wx} + {uh}{bx}{bh}"),
            Framework::PyTorch | Framework::Keras if !bh.is_empty() => format!("{wx}{bx} + ({uh}{bh})"),
            Framework::PyTorch | Framework::Keras => format!("{wx}{bx} + {uh}"),
            Framework::Onnx => format!("{wx} + {uh}{pc}{bx}{bh}"),
        })
    }
}
