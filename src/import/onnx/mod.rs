//! ONNX models. A graph says how its parts connect, so it is followed rather than asked about.

mod account;
mod axes;
mod branch;
mod census;
mod data;
mod entry;
mod flow;
mod fold;
mod follow;
mod graph;
mod halt;
mod head;
mod proto;
mod recurrent;
mod subgraph;

use itertools::Itertools;
use prost::Message;

pub use data::Folder;

use super::message::{Note, keras_refusal, listed, quoted};
use super::network::{Chain, Stage};
use super::options::{NO_HEAD, Options};
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use census::Census;
use follow::Tree;
use graph::Graph;
use halt::describe;
use proto::Node;

const MAX_NODES: usize = 100_000;
const MAX_RECURRENT_NODES: usize = 1000;
const MAX_PARTS: usize = 2_000_000;

/// How many candidates a message lists.
const SHOWN: usize = 40;

/// The format has no signature, but every writer starts with the first field, the version of the format.
pub fn is_likely(bytes: &[u8]) -> bool {
    bytes.first() == Some(&0x08)
}

pub fn chain(bytes: &[u8], mut folder: Option<&mut Folder>, options: &Options) -> Result<Chain> {
    if options.activation.is_some() {
        bail!("an ONNX model records its activations; leave `--activation` out");
    }
    let damaged =
        |cause: &str| Error::new(format!("the ONNX model is cut short or damaged ({cause}); export or copy it again"));
    let census = Census::of(bytes).map_err(|cause| damaged(&cause.to_string()))?;
    for (found, most, what) in
        [(census.nodes, MAX_NODES, "nodes"), (census.parts, MAX_PARTS, "names, attributes and tensors")]
    {
        if found > most {
            bail!("the graph has more than the limit of {most} {what}; export the recurrent layers alone");
        }
    }
    let model = proto::Model::decode(bytes).map_err(|cause| damaged(&cause.to_string()))?;
    let file = model.graph.as_ref().ok_or_else(|| damaged("it has no graph"))?;
    let opset = model.opsets.iter().find(|opset| matches!(&*opset.domain, "" | "ai.onnx"));
    let opset = opset.ok_or_else(|| damaged("it has no opset"))?.version;
    if let Some(folder) = &mut folder {
        let literals = file.nodes.iter().flat_map(|node| &node.attributes).filter_map(|value| value.tensor.as_deref());
        let sparse = file.sparse_initializers.iter().flat_map(|tensor| [&tensor.values, &tensor.indices]);
        let tensors = file.initializers.iter().chain(literals).chain(sparse.filter_map(Option::as_deref));
        let places = tensors.filter_map(|tensor| tensor.external("location"));
        places.unique().try_for_each(|location| folder.admit(location))?;
    }
    let graph = Graph::new(file, opset, folder.as_deref(), fold::output)?;

    let mut chain = Chain::default();
    let all = graph.nodes.iter().filter(|node| recurrent::kind(node).is_some()).collect_vec();
    if all.is_empty() {
        return Err(without_layers(&String::from_utf8_lossy(&model.producer), file));
    }
    let layers = choose_layers(&all, options)?;
    let end = options.head.as_deref().filter(|name| *name != NO_HEAD);
    let tree = follow::follow(graph, &layers, end, &mut chain)?;
    let path = ancestry(&tree, choose_end(&tree, options)?);
    if let (Some(Note::LeftOut(front)), []) = (chain.notes.first(), options.layers.as_slice()) {
        let taken = layers.iter().filter(|node| tree.has(&path, node)).map(|node| node.label()).join(",");
        bail!(
            "the graph cannot be followed from its input, so the model would lack {front}; \
             to start there, add `--layers {}`",
            shorten(&taken, 200)
        );
    }
    if let Some(node) = layers.iter().find(|node| !options.layers.is_empty() && !tree.has(&path, node)) {
        let stop = tree.stops.first().map(|stop| format!(" (stopped at {}: {})", describe(stop.node), stop.reason));
        bail!(
            "`--layers`: the graph cannot be followed to {}{}; import it by itself",
            describe(node),
            stop.unwrap_or_default()
        );
    }
    chain
        .stages
        .extend(path.iter().map(|&stage| (tree.found[stage].node.label().to_owned(), tree.found[stage].stage.clone())));

    chain.notes.extend(account::notes(file, &tree, &path, &all, options)?);
    Ok(chain)
}

/// Why a graph has no recurrent node, and the way out for whoever made it.
fn without_layers(producer: &str, file: &proto::Graph) -> Error {
    let operators = || file.nodes.iter().map(|node| node.operator.as_str());
    if operators().any(|operator| operator == "DynamicQuantizeLSTM") {
        return Error::new("its `DynamicQuantizeLSTM` is not supported; import the model from before quantising");
    }
    let recurrence = match operators().find(|operator| matches!(*operator, "Loop" | "Scan")) {
        Some(operator) => format!("a recurrence in a `{operator}`"),
        None => format!("a recurrence made of other operators ({})", listed(operators(), 12)),
    };
    let cause = format!("the graph has no LSTM, GRU or RNN node, and {recurrence} is not supported");
    // Keras exports through its back end, but names the input itself.
    let has_keras_input = file.inputs.iter().any(|input| input.name.starts_with("keras_tensor"));
    if has_keras_input || producer.contains("keras") || producer == "tf2onnx" {
        keras_refusal(&format!("{cause}: that is how Keras exports it"))
    } else if producer == "pytorch" {
        Error::new(format!("{cause}; if it is PyTorch's own LSTM, GRU or RNN, or a cell of one, import the state dict"))
    } else {
        Error::new(format!("{cause}; write the cell's equations in a model file"))
    }
}

/// Those of `all` the recurrent nodes that may be taken.
fn choose_layers<'a>(all: &[&'a Node], options: &Options) -> Result<Vec<&'a Node>> {
    if all.len() > MAX_RECURRENT_NODES {
        bail!("the graph has more than the limit of {MAX_RECURRENT_NODES} recurrent nodes; export fewer layers");
    }
    let find = |name: &String| match all.iter().find(|node| node.is_called(name)) {
        Some(node) => Ok(*node),
        None => {
            let known = listed(all.iter().map(|node| node.label()), SHOWN);
            bail!("`--layers`: no recurrent node is called {}; the graph has {known}", quoted(name))
        }
    };
    if options.layers.is_empty() { Ok(all.to_vec()) } else { options.layers.iter().map(find).collect() }
}

/// The stage whose output is the readout.
fn choose_end(tree: &Tree<'_>, options: &Options) -> Result<usize> {
    let (stages, label) = (0..tree.found.len(), |stage: usize| tree.found[stage].node.label());
    let mut ends = stages.clone().collect_vec();
    match options.head.as_deref() {
        Some(NO_HEAD) => ends.retain(|&stage| matches!(tree.found[stage].stage, Stage::Layer(_))),
        Some(name) => {
            let named = stages.clone().find(|&stage| tree.found[stage].node.is_called(name));
            return named.or(tree.flows.get(name).map(|flow| flow.stage)).ok_or_else(|| {
                let known = listed(stages.map(label), SHOWN);
                Error::new(format!("`--head`: the graph cannot be followed to {}; it can to {known}", quoted(name)))
            });
        }
        None => {}
    }
    let passed = ends.iter().flat_map(|&end| ancestry(tree, end).into_iter().rev().skip(1)).unique().collect_vec();
    ends.retain(|end| !passed.contains(end));
    match *ends {
        [end] => Ok(end),
        _ => bail!(
            "the graph branches, and ends at {}; choose with `--head NAME`",
            listed(ends.into_iter().map(label), SHOWN)
        ),
    }
}

/// The stages from the first to `end`.
fn ancestry(tree: &Tree<'_>, end: usize) -> Vec<usize> {
    let mut path = std::iter::successors(Some(end), |&stage| tree.found[stage].parent).collect_vec();
    path.reverse();
    path
}
