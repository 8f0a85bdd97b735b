//! ONNX models, whole.
//!
//! `structure` knows how the nodes connect, and `states` pairs inputs with outputs. `cut` is the part to take. `attempt`
//! reads that with one axis, or none, as time: `walk` goes through the nodes, and hands each to one of the `operators`.

mod attempt;
mod census;
mod control;
mod cut;
mod data;
mod flow;
mod inputs;
mod modules;
mod operators;
mod proto;
mod states;
mod structure;
mod walk;

use itertools::Itertools;

pub use data::Folder;

use super::model_file::Imported;
use super::options::Options;
use crate::base::error::{Result, bail};
use census::{damaged, decode_model};
use operators::File;
use structure::Structure;

/// The format has no signature, but every writer starts with the first field, the version of the format.
pub fn is_likely(bytes: &[u8]) -> bool {
    bytes.first() == Some(&0x08)
}

pub fn read(bytes: &[u8], mut folder: Option<&mut Folder>, options: &Options) -> Result<Imported> {
    if options.activation.is_some() {
        bail!("an ONNX model records its activations; leave `--activation` out");
    }
    let model = decode_model(bytes)?;
    let graph = model.graph.as_ref().ok_or_else(|| damaged("it has no graph"))?;
    let opset = model.opsets.iter().find(|opset| matches!(&*opset.domain, "" | "ai.onnx"));
    let opset = opset.ok_or_else(|| damaged("it has no opset"))?.version;
    if let Some(folder) = &mut folder {
        let literals = graph.nodes.iter().flat_map(|node| &node.attributes).filter_map(|value| value.tensor.as_deref());
        let sparse = graph.sparse_initializers.iter().flat_map(|tensor| [&tensor.values, &tensor.indices]);
        let tensors = graph.initializers.iter().chain(literals).chain(sparse.filter_map(Option::as_deref));
        let places = tensors.filter_map(|tensor| tensor.external("location"));
        places.unique().try_for_each(|location| folder.admit(location))?;
    }
    let structure = Structure::of(graph, 0)?;
    structure.require_whole()?;
    attempt::import(&structure, File { opset, functions: &model.functions, folder: folder.as_deref(), options })
}
