//! The LSTM, GRU and RNN operators.

use itertools::Itertools;

use super::fold;
use super::graph::{Graph, MAX_DEPTH, Source};
use super::halt::{Halt, Outcome, describe, stop};
use super::proto::Node;
use crate::base::error::{Result, bail};
use crate::import::activation::Activation;
use crate::import::layer::{Framework, Kind, Layer};
use crate::import::message::quoted;
use crate::import::tensor::Tensor;

/// The operators whose output holds only elements of their first input.
pub const REARRANGING: [&str; 12] = [
    "Identity",
    "Cast",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Slice",
    "Split",
    "Gather",
    "Expand",
    "Tile",
];

pub fn kind(node: &Node) -> Option<Kind> {
    match node.standard() {
        "LSTM" => Some(Kind::Lstm),
        "GRU" => Some(Kind::Gru),
        "RNN" => Some(Kind::Rnn),
        _ => None,
    }
}

/// The layer, but for its first states.
pub fn weights<'a>(graph: &mut Graph<'a>, node: &'a Node, kind: Kind) -> Result<Layer> {
    let layer = tensors(graph, node, kind).map_err(Halt::into_error);
    layer
        .and_then(|mut layer| attributes(node, &mut layer).map(|()| layer))
        .map_err(|error| error.within(describe(node)))
}

/// Sets where the states start. Tells the inputs of the graph that it would take them from.
pub fn first_states<'a>(graph: &mut Graph<'a>, node: &'a Node, layer: &mut Layer) -> Outcome<Vec<&'a str>> {
    let (units, states, mut fed) = (layer.outputs(), if layer.kind == Kind::Lstm { 2 } else { 1 }, Vec::new());
    for (start, input) in layer.starts.iter_mut().zip([5, 6]).take(states) {
        *start = first_state(graph, node.input(input), units, &mut fed)?;
    }
    Ok(fed)
}

fn tensors<'a>(graph: &mut Graph<'a>, node: &'a Node, kind: Kind) -> Outcome<Layer> {
    if let Some(direction) = node.attribute("direction").filter(|direction| direction.text != b"forward") {
        let direction = if direction.text == b"reverse" { "runs in reverse" } else { "is bidirectional" };
        stop!("it {direction}, so it has no state to follow through time; only forward layers can be imported");
    }
    let (input, recurrent) = (graph.weight(node.input(1))?, graph.weight(node.input(2))?);
    let (inputs, units) = (*input.dims.last().unwrap_or(&1), *recurrent.dims.last().unwrap_or(&1));
    let rows = kind.gates(Framework::Onnx).len() * units;
    if node.integer("hidden_size").is_some_and(|size| size != units as i64) {
        stop!("its `hidden_size` is not the {units} that R has; the graph is damaged");
    }
    // Each has a first axis for the direction.
    let shaped = |role: &str, tensor: Tensor, dims: &[usize]| {
        if tensor.dims.split_first() != Some((&1, dims)) {
            stop!("its {role} has the shape {:?}, not {:?}; the graph is damaged", tensor.dims, [&[1], dims].concat());
        }
        Ok(tensor.reshaped(dims.to_vec()))
    };
    let mut layer = Layer::new(
        kind,
        Framework::Onnx,
        shaped("W", input, &[rows, inputs])?,
        shaped("R", recurrent, &[rows, units])?,
    );
    if !node.input(3).is_empty() {
        let both = shaped("B", graph.weight(node.input(3))?, &[2 * rows])?;
        layer.biases = [0, 1].map(|half| Some(both.part(half, 2)));
    }
    if kind == Kind::Lstm && !node.input(7).is_empty() {
        layer.peepholes = Some(shaped("P", graph.weight(node.input(7))?, &[3 * units])?);
    }
    Ok(layer)
}

fn attributes(node: &Node, layer: &mut Layer) -> Result<()> {
    layer.is_coupled = node.is_set("input_forget");
    layer.resets_product = node.is_set("linear_before_reset");
    layer.clip = node.float("clip").map(|bound| Activation::clip((-bound).into(), bound.into())).transpose()?;
    let Some(names) = node.attribute("activations") else { return Ok(()) };
    if names.texts.len() < layer.activations.len() {
        bail!("it lists too few activations; the graph is damaged");
    }
    let floats = |name| node.attribute(name).into_iter().flat_map(|list| list.floats.iter().copied());
    let (mut alphas, mut betas) = (floats("activation_alpha"), floats("activation_beta"));
    for (activation, name) in layer.activations.iter_mut().zip(&names.texts) {
        let name = String::from_utf8_lossy(name);
        let Some(known) = Activation::of_onnx(&name, &mut alphas, &mut betas)? else {
            bail!("its activation {} is not supported; write this layer's equations by hand", quoted(&name));
        };
        *activation = known;
    }
    Ok(())
}

/// `None` for zero. A state that the caller feeds back from run to run starts at zero too, and is added to `fed`.
fn first_state<'a>(
    graph: &mut Graph<'a>,
    name: &'a str,
    units: usize,
    fed: &mut Vec<&'a str>,
) -> Outcome<Option<Tensor>> {
    // Where it comes from says more than its shape, which may depend on a batch size that the file leaves open.
    let mut origin = name;
    for _ in 0..MAX_DEPTH {
        match graph.source(origin) {
            None => return Ok(None),
            Some(Source::Input) => {
                fed.push(origin);
                return Ok(None);
            }
            Some(Source::Node(node, _)) if REARRANGING.contains(&node.standard()) => origin = node.input(0),
            Some(Source::Node(node, _)) if node.standard() == "ConstantOfShape" => {
                let value = fold::fill(graph, node)?.into_weight()?;
                return Ok((!value.is_zero()).then(|| value.select(vec![units], |_, _| 0)));
            }
            _ if graph.constant(origin).is_ok_and(|tensor| tensor.is_zero()) => return Ok(None),
            _ => break,
        }
    }
    let state = graph.weight(name)?;
    if state.dims.last() != Some(&units) || !state.values.chunks(units).all_equal() {
        stop!("its first state {} is not one vector of {units} for the whole batch", quoted(name));
    }
    Ok(Some(Tensor::new(vec![units], &state.values[..units])))
}
