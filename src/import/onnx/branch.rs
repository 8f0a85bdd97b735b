//! An If that only squeezes, which is how PyTorch exports `squeeze` when the sizes are left open.

use prost::Message;

use super::axes;
use super::flow::Flow;
use super::graph::Graph;
use super::halt::{Outcome, stop};
use super::proto::{self, Node};

/// Such a branch is small, and a larger one is not decoded.
const MAX_BRANCH_BYTES: usize = 1 << 16;

/// The output of `node`, which has subgraphs. `flow` finds the flow that a value holds.
pub fn taken<'a>(graph: &mut Graph<'a>, node: &'a Node, flow: impl Fn(&str) -> Option<Flow>) -> Outcome<Flow> {
    if node.standard() != "If" || node.outputs.len() != 1 {
        stop!("its subgraphs are not followed");
    }
    let name = if graph.fixed(node.input(0))?.is_zero() { "else_branch" } else { "then_branch" };
    let bytes = node.attribute(name).map(|branch| branch.graph.as_slice());
    let branch =
        bytes.filter(|bytes| bytes.len() <= MAX_BRANCH_BYTES).and_then(|bytes| proto::Graph::decode(bytes).ok());
    match branch.and_then(|branch| squeezed(graph, &branch, flow)) {
        Some(flow) => Ok(flow),
        None => stop!("a branch is followed only if it does no more than squeeze"),
    }
}

fn squeezed(graph: &mut Graph<'_>, branch: &proto::Graph, flow: impl Fn(&str) -> Option<Flow>) -> Option<Flow> {
    let (last, before) = branch.nodes.split_last()?;
    let gives_output = last.outputs.first()? == &branch.outputs.first()?.name;
    let input = flow(last.input(0)).filter(|_| gives_output)?;
    let list = match (last.standard(), last.attribute("axes"), before) {
        ("Identity", _, []) => return Some(input),
        ("Squeeze", Some(axes), []) => axes.integers.clone(),
        ("Squeeze", None, [constant]) if constant.standard() == "Constant" && constant.outputs == [last.input(1)] => {
            let axes = graph.load(constant.attribute("value")?.tensor.as_ref()?).ok()?;
            axes.values.iter().map(|&axis| axis as i64).collect()
        }
        _ => return None,
    };
    input.reshaped(axes::squeezed(last, &input.dims, &list).ok()?).ok()
}
