//! The operators that work on the vector of each step by itself, after a layer or between two.

use super::axes;
use super::flow::Flow;
use super::graph::Graph;
use super::halt::{Outcome, stop};
use super::proto::Node;
use crate::import::activation::{Activation, literal};
use crate::import::network::Stage;
use crate::import::tensor::Tensor;

/// The stage that `node` is, given that its input number `side` is `flow`, and the flow that it gives.
pub fn stage<'a>(graph: &mut Graph<'a>, node: &'a Node, side: usize, flow: &Flow) -> Outcome<(Stage, Flow)> {
    let mut after = flow.clone();
    let stage = match (node.standard(), side) {
        ("Add" | "Sub" | "Mul" | "Div", _) if node.attribute("axis").is_some() => {
            stop!("its `axis`, from before opset 7, is not supported")
        }
        ("MatMul" | "Gemm", 0) => linear(graph, node, &mut after)?,
        ("Add", 0 | 1) => Stage::Arithmetic('+', operand(graph, node.input(1 - side), flow)?),
        ("Mul", 0 | 1) => Stage::Arithmetic('*', operand(graph, node.input(1 - side), flow)?),
        ("Sub", 0) => Stage::Arithmetic('-', operand(graph, node.input(1), flow)?),
        ("Div", 0) => Stage::Arithmetic('/', operand(graph, node.input(1), flow)?),
        ("MatMul" | "Gemm" | "Sub" | "Div", _) => stop!("the layer's output is not its first operand"),
        ("Clip", 0) => {
            let mut bound = |name, index, default| match (node.float(name), node.input(index)) {
                (Some(bound), _) => Ok(bound.into()),
                (None, "") => Ok(default),
                (None, input) => graph.fixed(input).map(|bound| bound.values.first().copied().unwrap_or(default)),
            };
            Stage::Activation(Activation::clip(bound("min", 1, f64::NEG_INFINITY)?, bound("max", 2, f64::INFINITY)?)?)
        }
        (operator @ ("Softmax" | "LogSoftmax"), 0) => {
            // Before opset 13, it took every axis from its own to the last as one.
            let is_early = graph.opset < 13;
            let axis = axes::axis(node, if is_early { 1 } else { -1 }, flow.dims.len())?;
            let spans_feature = axes::product(&flow.dims[axis..]) == flow.width && flow.feature >= Some(axis);
            if !(if is_early { spans_feature } else { flow.has_feature_at(axis) }) {
                stop!("it is not over the vector of one step");
            }
            Stage::Activation(Activation::softmax(operator == "LogSoftmax"))
        }
        (operator, _) => {
            let (mut alpha, mut beta) = (node.float("alpha").into_iter(), node.float("beta").into_iter());
            match Activation::of_onnx(operator, &mut alpha, &mut beta)? {
                Some(activation) => Stage::Activation(activation),
                None => stop!("that operator is not supported"),
            }
        }
    };
    Ok((stage, after))
}

fn linear<'a>(graph: &mut Graph<'a>, node: &'a Node, flow: &mut Flow) -> Outcome<Stage> {
    let matrix = graph.weight(node.input(1))?;
    if matrix.dims.len() != 2 || !flow.ends_in_feature() || node.is_set("transA") {
        stop!("it is not a matrix times the vector of each step");
    }
    let matrix = if node.is_set("transB") { matrix } else { matrix.permuted(&[1, 0]) };
    if matrix.dims[1] != flow.width {
        return Err(axes::misfit(node).into());
    }
    let last = flow.dims.len() - 1;
    (flow.width, flow.dims[last], flow.feature) = (matrix.dims[0], matrix.dims[0], Some(last));
    flow.time = flow.time.filter(|&time| time != last);
    let bias = match (node.input(2), node.float("beta").unwrap_or(1.0)) {
        ("", _) | (_, 0.0) => None,
        (name, 1.0) => Some(operand(graph, name, flow)?),
        _ => stop!("a `beta` other than 1 is not supported"),
    };
    let factor = node.float("alpha").filter(|&alpha| alpha != 1.0).map(|alpha| literal(alpha.into())).transpose()?;
    Ok(Stage::Linear(matrix, factor, bias))
}

/// A constant that is the same at every step: a scalar, or a vector along that of `flow`.
fn operand<'a>(graph: &mut Graph<'a>, name: &'a str, flow: &Flow) -> Outcome<Tensor> {
    let tensor = graph.weight(name)?;
    let len = tensor.values.len();
    match (flow.dims.len().checked_sub(tensor.dims.len()), tensor.dims.iter().position(|&dim| dim == len)) {
        (Some(_), _) if len == 1 => Ok(tensor.reshaped(Vec::new())),
        (Some(added), Some(axis)) if len == flow.width && flow.has_feature_at(added + axis) => {
            Ok(tensor.reshaped(vec![len]))
        }
        _ => stop!("its constant of shape {:?} does not go with the vector of one step", tensor.dims),
    }
}
