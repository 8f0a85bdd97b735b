//! Arrays of dilated convolutions, each with a residual and a share in the output.

use itertools::{Itertools, izip};
use serde_json::{Value as Json, json};

use super::weights::Weights;
use crate::base::error::{Result, bail};
use crate::base::text::count;
use crate::graph::Stretch;
use crate::import::builder::{Builder, Value};
use crate::import::message::{Note, quoted};
use crate::import::settings::{Settings, Size, unread};
use crate::import::tensor::Tensor;
use crate::number::Op;

/// The name in a file, that in a runtime, the formula, and its parameters with their defaults.
type Function = (&'static str, &'static str, &'static str, &'static [(&'static str, f64)]);

const FUNCTIONS: [Function; 6] = [
    ("Tanh", "tanh", "tanh(A)", &[]),
    ("Sigmoid", "sigmoid", "sigmoid(A)", &[]),
    ("ReLU", "relu", "relu(A)", &[]),
    ("Softsign", "softsign", "A / (1 + abs(A))", &[]),
    ("Hardtanh", "clip", "min(max(A, min_val), max_val)", &[("min_val", -1.0), ("max_val", 1.0)]),
    ("LeakyReLU", "leaky_relu", "where(A < 0, negative_slope * A, A)", &[("negative_slope", 0.01)]),
];

/// Parts of a layer that are not read, and so must be switched off.
const EXTRAS: [&str; 9] = [
    "head1x1",
    "conv_pre_film",
    "conv_post_film",
    "input_mixin_pre_film",
    "input_mixin_post_film",
    "activation_pre_film",
    "activation_post_film",
    "layer1x1_post_film",
    "head1x1_post_film",
];

/// A column of channels, and the constant that it is after a long silence.
#[derive(Clone)]
struct Signal {
    now: Value,
    silent: Value,
}

/// Its kernel is `[outputs, inputs, taps]`.
struct Convolution {
    kernel: Value,
    bias: Option<Value>,
    dilation: usize,
}

struct Array {
    channels: usize,
    /// How many channels an activation has.
    bottleneck: usize,
    layers: Vec<Residual>,
    head_channels: usize,
    head_taps: usize,
    has_head_bias: bool,
}

struct Residual {
    taps: usize,
    dilation: usize,
    activation: Json,
    gate: Option<Json>,
}

struct Reader<'a, 'o> {
    weights: &'a mut Weights,
    builder: &'a mut Builder<'o>,
}

pub fn build(
    mut config: Settings,
    weights: &mut Weights,
    builder: &mut Builder<'_>,
    notes: &mut Vec<Note>,
) -> Result<Value> {
    let arrays: Vec<Settings> = config.take("layers")?;
    config.only("head", &[])?;
    config.only("condition_dsp", &[])?;
    config.only("in_channels", &[1.into()])?;
    // The last weight is the scale too, and is the one that counts.
    config.finish(&["head_scale"])?;
    let input = Signal { now: builder.input(None, vec![1, 1])?, silent: Tensor::new(vec![1, 1], [0.0]).into() };
    let (mut reader, mut trunk, mut head) = (Reader { weights, builder }, input.clone(), None);
    let last = arrays.len();
    for (number, settings) in (1..).zip(arrays) {
        let name = format!("array{number}");
        let array = Array::of(settings, trunk.now.len()).map_err(|error| error.within(quoted(&name)))?;
        let [layers, channels] = [count(array.layers.len(), "dilated convolution"), count(array.channels, "channel")];
        notes.push(Note::Took(format!("`{name}`: {layers} of {channels}")));
        let made = reader.array(&name, &array, [&input, &trunk], head, number == last);
        (trunk, head) = made.map_err(|error| error.within(quoted(&name)))?;
    }
    let Some(head) = head else { bail!("`layers` is empty; export the model again") };
    "head".clone_into(&mut builder.module);
    builder.map(Op::Mul, &[&Value::Known(weights.take(&[])?, Some("head_scale".into())), &head.now])
}

impl Array {
    fn of(mut settings: Settings, inputs: usize) -> Result<Self> {
        if settings.size("input_size")? != inputs {
            bail!("`input_size` should be {inputs}, the channels that come before it; export the model again");
        }
        for key in ["condition_size", "groups_input", "groups_input_mixin"] {
            settings.only(key, &[1.into()])?;
        }
        settings.only("layer1x1", &[json!({"active": true, "groups": 1})])?;
        settings.only("slimmable", &[])?;
        if let Some(extra) =
            EXTRAS.iter().find(|key| !settings.peek(key).is_null() && settings.peek(key)["active"] != false)
        {
            return Err(unread(&format!("an active `{extra}`")));
        }
        let channels = settings.size("channels")?;
        let bottleneck = settings.optional::<Size>("bottleneck")?.map_or(channels, |size| size.0);
        let (head_channels, head_taps, has_head_bias) = match settings.optional::<Settings>("head")? {
            Some(mut head) => {
                let sizes = (head.size("out_channels")?, head.size("kernel_size")?, head.take("bias")?);
                head.finish(&[])?;
                sizes
            }
            None => (settings.size("head_size")?, 1, settings.take("head_bias")?),
        };
        let layers = Residual::all(&mut settings)?;
        settings.finish(&EXTRAS)?;
        Ok(Self { channels, bottleneck, layers, head_channels, head_taps, has_head_bias })
    }
}

impl Residual {
    fn all(settings: &mut Settings) -> Result<Vec<Self>> {
        let dilations: Vec<Size> = settings.take("dilations")?;
        let layers = dilations.len();
        let taps = if settings.peek("kernel_sizes").is_null() { "kernel_size" } else { "kernel_sizes" };
        let taps: Vec<Size> = settings.each(taps, layers)?;
        let activations: Vec<Json> = settings.each("activation", layers)?;
        let modes: Vec<Option<String>> = settings.each("gating_mode", layers)?;
        let gates: Vec<Option<Json>> = settings.each("secondary_activation", layers)?;
        let usual = if settings.optional("gated")? == Some(true) { "gated" } else { "none" };
        let layer = |(Size(taps), Size(dilation), activation, mode, gate): (_, _, _, Option<String>, Option<Json>)| {
            let gate = match mode.as_deref().unwrap_or(usual) {
                "none" => None,
                "gated" => Some(gate.unwrap_or_else(|| "Sigmoid".into())),
                other => return Err(unread(&format!("`gating_mode` of {}", quoted(other)))),
            };
            Ok(Self { taps, dilation, activation, gate })
        };
        izip!(taps, dilations, activations, modes, gates).map(layer).try_collect()
    }
}

impl Reader<'_, '_> {
    /// Gives the trunk and the head for the next array.
    fn array(
        &mut self,
        name: &str,
        array: &Array,
        [input, trunk]: [&Signal; 2],
        mut head: Option<Signal>,
        is_last: bool,
    ) -> Result<(Signal, Option<Signal>)> {
        let &Array { channels, bottleneck, .. } = array;
        if array.layers.is_empty() {
            bail!("`dilations` is empty; export the model again");
        }
        if let Some(head) = head.as_ref().filter(|head| head.now.len() != bottleneck) {
            bail!("it has {bottleneck} channels, and the head before it {}; export the model again", head.now.len());
        }
        self.builder.module = format!("{name}_input");
        let widening = self.take([channels, trunk.now.len(), 1], false, 1)?;
        let mut trunk = self.convolve(&widening, trunk)?;
        trunk = self.named(trunk);
        for (number, layer) in (1..).zip(&array.layers) {
            let module = |part: &str| format!("{name}_layer{number}_{part}");
            let wide = if layer.gate.is_some() { 2 * bottleneck } else { bottleneck };
            let dilated = self.take([wide, channels, layer.taps], true, layer.dilation)?;
            let mixer = self.take([wide, 1, 1], false, 1)?;
            let residual = self.take([channels, bottleneck, 1], true, 1)?;

            self.builder.module = module("conv");
            let convolved = self.convolve(&dilated, &trunk)?;
            let convolved = self.named(convolved);
            self.builder.module = module("mix");
            let mixed = self.convolve(&mixer, input)?;
            let sum = self.add(&convolved, &mixed)?;
            self.builder.module = module("activation");
            let active = Signal { now: self.activate(layer, &sum.now)?, silent: self.activate(layer, &sum.silent)? };
            let active = self.named(active);
            self.builder.module = module("skip");
            head = Some(match head {
                Some(head) => self.add(&head, &active)?,
                None => active.clone(),
            });
            // Nothing reads the trunk after the very last layer.
            if !is_last || number < array.layers.len() {
                self.builder.module = module("residual");
                let change = self.convolve(&residual, &active)?;
                trunk = self.add(&trunk, &change)?;
            }
        }
        self.builder.module = format!("{name}_head");
        let narrowing = self.take([array.head_channels, bottleneck, array.head_taps], array.has_head_bias, 1)?;
        let head = head.map(|head| self.convolve(&narrowing, &head)).transpose()?;
        Ok((trunk, head.map(|head| self.named(head))))
    }

    fn take(&mut self, dims: [usize; 3], has_bias: bool, dilation: usize) -> Result<Convolution> {
        let kernel = self.weights.take(&dims)?.into();
        let bias = if has_bias { Some(self.weights.take(&[dims[0], 1])?.into()) } else { None };
        Ok(Convolution { kernel, bias, dilation })
    }

    fn named(&mut self, signal: Signal) -> Signal {
        Signal { now: self.builder.named(&signal.now), ..signal }
    }

    fn add(&mut self, a: &Signal, b: &Signal) -> Result<Signal> {
        let now = self.builder.map(Op::Add, &[&a.now, &b.now])?;
        let silent = self.builder.map(Op::Add, &[&a.silent, &b.silent])?;
        Ok(self.named(Signal { now, silent }))
    }

    fn convolve(&mut self, Convolution { kernel, bias, dilation }: &Convolution, signal: &Signal) -> Result<Signal> {
        let builder = &mut *self.builder;
        let now = builder.convolve_causally(kernel, &signal.now, bias.as_ref(), *dilation, 1, Some(&signal.silent))?;
        // In silence, each tap meets the same column.
        let products = builder.map(Op::Mul, &[kernel, &signal.silent])?;
        let mut silent = builder.reduce(Op::Add, &products, &[1, 2])?.reshaped(now.dims().to_vec());
        if let Some(bias) = bias {
            silent = builder.map(Op::Add, &[&silent, bias])?;
        }
        Ok(Signal { now, silent })
    }

    /// With a gate, the second half of the channels scales the first.
    fn activate(&mut self, layer: &Residual, value: &Value) -> Result<Value> {
        let Some(gate) = &layer.gate else { return self.apply(&layer.activation, value.clone()) };
        let half = value.len() / 2;
        let [first, second] = [0, half].map(|start| self.builder.part(value, 0, Stretch::of(start, half)));
        let (first, second) = (self.apply(&layer.activation, first?)?, self.apply(gate, second?)?);
        self.builder.map(Op::Mul, &[&first, &second])
    }

    /// `activation` is a name, or an object with a `type` and parameters.
    fn apply(&mut self, activation: &Json, value: Value) -> Result<Value> {
        let object = if activation.is_object() { activation.clone() } else { json!({"type": activation}) };
        let mut settings: Settings = serde_json::from_value(object).expect("it is an object");
        let kind: String = settings.take("type").map_err(|error| error.within("`activation`"))?;
        let Some((_, name, formula, parameters)) = FUNCTIONS.iter().find(|function| function.0 == kind) else {
            return Err(unread(&format!("the activation {}", quoted(&kind))));
        };
        let mut given = vec![("A", value)];
        for (key, default) in *parameters {
            given.push((key, Value::scalar(settings.optional(key)?.unwrap_or(*default))));
        }
        settings.finish(&[])?;
        self.builder.activation(name, formula, &given, &[])
    }
}
