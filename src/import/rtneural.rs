//! RTNeural's JSON: a list of Keras's layers, each with its weights, and each feeding the next.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::builder::{Builder, Outputs, Steps, Value};
use super::layer::{Framework, Kind, Layer};
use super::message::{Note, quoted};
use super::model_file::Imported;
use super::options::Options;
use super::settings::{Settings, Size, unread};
use super::tensor::{Tensor, size};
use crate::base::error::{Result, bail};
use crate::number::Op;

pub const SIGN: &str = "in_shape";

const ACTIVATIONS: [(&str, &str); 5] = [
    ("tanh", "tanh(A)"),
    ("sigmoid", "sigmoid(A)"),
    ("relu", "relu(A)"),
    ("elu", "where(A > 0, A, exp(min(A, 0)) - 1)"),
    ("softmax", "E = exp(A - max(A))\nresult = E / sum(E)"),
];

pub fn is_likely(file: &Settings) -> bool {
    file.peek(SIGN).is_array() && file.peek("layers").is_array()
}

pub fn read(mut file: Settings, options: &Options) -> Result<Imported> {
    options.require_none_for("an RTNeural file")?;
    let (mut builder, mut notes) = (Builder::new(options), Vec::new());
    let mut y = builder.input(None, vec![width(&mut file, SIGN)?])?;
    let layers: Vec<Settings> = file.take("layers")?;
    if layers.is_empty() {
        bail!("`layers` is empty; save the network again");
    }
    // Players of amplifier models add these. The gains are in decibels.
    for key in ["in_skip", "in_gain", "out_gain"] {
        file.only(key, &[json!(0), json!(0.0)])?;
    }
    file.finish(&["metadata", "samplerate", "input_batch", "output_batch"])?;
    let last = layers.len();
    for (number, mut layer) in (1..).zip(layers) {
        let kind: String = layer.take("type").map_err(|error| error.within(format!("layer {number}")))?;
        let kind = if kind == "time-distributed-dense" { "dense" } else { &kind };
        let (name, inputs) = (format!("{kind}_{number}"), y.len());
        builder.module.clone_from(&name);
        // `logits` are what goes into a softmax.
        if number == last && !options.logits.is_empty() && layer.peek("activation") == "softmax" {
            layer.take::<String>("activation")?;
            notes.push(Note::softmax_left_out(&name));
        }
        y = build(kind, layer, &y, &mut builder).map_err(|error| error.within(quoted(&name)))?;
        notes.push(Note::Took(format!("`{name}`: from {inputs} to {}", y.len())));
    }
    builder.finish(Outputs { y, others: Vec::new() }, "Network from RTNeural", notes)
}

/// How many numbers a shape has in each step. The axes before the last are the batch and time.
fn width(settings: &mut Settings, key: &str) -> Result<usize> {
    match settings.take::<Vec<Option<Size>>>(key)?[..] {
        [Some(width)] | [_, Some(width)] | [_, _, Some(width)] => Ok(width.0),
        _ => Err(unread(&format!("a `{key}` other than `[batch, time, channels]`"))),
    }
}

/// What a layer makes of the vector `x`.
fn build(kind: &str, mut layer: Settings, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
    let build = match kind {
        "dense" => dense,
        "conv1d" => convolution,
        "lstm" | "gru" => recurrent,
        "batchnorm" => batch_norm,
        "prelu" => prelu,
        "activation" => identity,
        _ => return Err(unread(&format!("a layer of the type {}", quoted(kind)))),
    };
    let outputs = width(&mut layer, "shape")?;
    let weights = layer.optional::<Vec<Json>>("weights")?.unwrap_or_default();
    let weights: Vec<Tensor> = weights.iter().map(tensor).try_collect()?;
    weights.iter().try_for_each(|tensor| builder.admit(&tensor.dims))?;
    let mut saved = Saved { kind, settings: layer, weights, outputs };
    let mut y = build(&mut saved, x, builder)?;
    if y.len() != outputs {
        bail!("its `shape` has {outputs} channels, and its input {}; save the network again", y.len());
    }
    y = y.reshaped(vec![outputs]);
    if let Some(name) = saved.settings.optional::<String>("activation")?.filter(|name| !name.is_empty()) {
        let Some((_, formula)) = ACTIVATIONS.iter().find(|activation| activation.0 == name) else {
            return Err(unread(&format!("the activation {}", quoted(&name))));
        };
        y = builder.activation(&name, formula, &[("A", y)], &[0])?;
    }
    saved.settings.finish(&["name"])?;
    Ok(builder.named(&y))
}

/// Nested lists of numbers.
fn tensor(nested: &Json) -> Result<Tensor> {
    let (mut dims, mut items) = (Vec::new(), vec![nested]);
    while let Some(first) = items.first().and_then(|first| first.as_array()) {
        if items.iter().any(|item| item.as_array().is_none_or(|row| row.len() != first.len())) {
            bail!("the rows of its `weights` differ in length; save the network again");
        }
        dims.push(first.len());
        items = items.into_iter().filter_map(Json::as_array).flatten().collect();
    }
    size(&dims)?;
    match items.into_iter().map(Json::as_f64).collect::<Option<Vec<f64>>>() {
        Some(values) => Ok(Tensor::new(dims, values)),
        None => bail!("its `weights` hold what is no finite number; weights must be finite"),
    }
}

/// A layer as the file has it.
struct Saved<'a> {
    kind: &'a str,
    settings: Settings,
    weights: Vec<Tensor>,
    outputs: usize,
}

impl Saved<'_> {
    /// The weights, which must have these shapes. If there are only `fewer` of them, the last ones are absent.
    fn weights(&self, shapes: &[&[usize]], fewer: usize) -> Result<&[Tensor]> {
        let found = self.weights.iter().map(|tensor| &tensor.dims[..]).collect_vec();
        if found != shapes && found != shapes[..fewer] {
            bail!("its `weights` have the shapes {found:?}, and should have {shapes:?}; save the network again");
        }
        Ok(&self.weights)
    }

    /// A size along the one axis of a convolution, which may stand in a list.
    fn length(&mut self, key: &str) -> Result<usize> {
        Ok(self.settings.each::<Size>(key, 1)?[0].0)
    }
}

fn identity(layer: &mut Saved<'_>, x: &Value, _: &mut Builder<'_>) -> Result<Value> {
    layer.weights(&[], 0)?;
    Ok(x.clone())
}

fn dense(layer: &mut Saved<'_>, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
    let weights = layer.weights(&[&[x.len(), layer.outputs], &[layer.outputs]], 1)?;
    builder.affine(weights[0].permuted(&[1, 0]), weights.get(1).cloned(), x)
}

fn convolution(layer: &mut Saved<'_>, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
    let (taps, dilation) = (layer.length("kernel_size")?, layer.length("dilation")?);
    let groups = layer.settings.optional::<Size>("groups")?.map_or(1, |groups| groups.0);
    layer.settings.only("strides", &[json!(1), json!([1])])?;
    layer.settings.only("padding", &[json!("causal")])?;
    let weights = layer.weights(&[&[taps, x.len() / groups, layer.outputs], &[layer.outputs]], 1)?;
    let (kernel, bias) = (weights[0].permuted(&[2, 1, 0]).into(), weights.get(1).cloned().map(Value::from));
    builder.convolve_causally(&kernel, &x.reshaped(vec![x.len(), 1]), bias.as_ref(), dilation, groups, None)
}

fn recurrent(saved: &mut Saved<'_>, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
    // This is the activation within the layer, where RTNeural always has tanh.
    saved.settings.only("activation", &[json!("tanh"), json!("")])?;
    let kind = if saved.kind == "lstm" { Kind::Lstm } else { Kind::Gru };
    let rows = saved.outputs * kind.gates(Framework::Keras).len();
    let biases = if kind == Kind::Lstm { vec![rows] } else { vec![2, rows] };
    let weights = saved.weights(&[&[x.len(), rows], &[saved.outputs, rows], &biases], 3)?;
    let layer = Layer::of_keras(kind, &weights[0], &weights[1], Some(&weights[2]));
    let [h, ..] = builder.recurrent(&builder.module.clone(), &layer, &x.reshaped(vec![1, 1, x.len()]), Steps::Kept)?;
    Ok(h)
}

fn batch_norm(layer: &mut Saved<'_>, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
    let epsilon = Value::scalar(layer.settings.take("epsilon")?);
    let weights = layer.weights(&[[x.len()].as_slice(); 4], 2)?.iter().cloned().map(Value::from).collect_vec();
    // A scale and a shift come before the mean and the variance, if it has them.
    let (learnt, statistics) = weights.split_at(weights.len() - 2);
    let scale = learnt.first().cloned().unwrap_or_else(|| Value::scalar(1.0));
    let given = [("scale", scale), ("variance", statistics[1].clone()), ("epsilon", epsilon)];
    let factor = builder.formula("scale / sqrt(variance + epsilon)", &given, &[])?;
    let mean = Value::Known(layer.weights[learnt.len()].clone(), Some(format!("{}_mean", builder.module).into()));
    let centred = builder.map(Op::Sub, &[x, &mean])?;
    let scaled = builder.map(Op::Mul, &[&factor, &centred])?;
    match learnt.get(1) {
        Some(shift) => builder.map(Op::Add, &[&scaled, shift]),
        None => Ok(scaled),
    }
}

fn prelu(layer: &mut Saved<'_>, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
    let slopes = match &layer.weights[..] {
        [slopes] if slopes.dims.iter().rev().skip(1).all(|dim| *dim == 1) => slopes.reshaped(vec![slopes.values.len()]),
        _ => return Err(unread("a PReLU whose `weights` are not one row of slopes")),
    };
    if ![1, x.len()].contains(&slopes.dims[0]) {
        bail!("it has {} slopes for {} channels; save the network again", slopes.dims[0], x.len());
    }
    builder.activation("prelu", "where(A < 0, slope * A, A)", &[("A", x.clone()), ("slope", slopes.into())], &[])
}
