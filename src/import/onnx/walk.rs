//! Goes through the nodes of a graph, and keeps their values.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::flow::Flow;
use super::modules;
use super::operators::{Operation, Reader};
use super::proto::Node;
use super::structure::Structure;
use super::{control, data};
use crate::base::error::{Error, Result, bail};
use crate::import::builder::Value;
use crate::import::message::quoted;

/// The most nodes that are read, each turn of a loop counted.
const MAX_VISITS: usize = 200_000;

/// The values of one graph, and of those around it.
#[derive(Default)]
pub struct Scope<'s> {
    values: FxHashMap<String, Flow>,
    outer: Option<&'s Scope<'s>>,
    depth: usize,
}

impl Scope<'_> {
    fn get(&self, name: &str) -> Option<&Flow> {
        self.values.get(name).or_else(|| self.outer?.get(name))
    }
}

/// Works out the values called `wanted`, from those that are `given`.
pub fn walk(
    reader: &mut Reader<'_>,
    structure: &Structure<'_>,
    given: Vec<(String, Flow)>,
    wanted: &[&str],
    outer: &Scope<'_>,
) -> Result<Vec<Flow>> {
    let mut scope = Scope { values: given.into_iter().collect(), outer: Some(outer), depth: outer.depth + 1 };
    let graph = structure.graph;
    let (nodes, names) = structure.ancestry(wanted.iter().copied(), |name| scope.values.contains_key(name));
    let dense = graph.initializers.iter().map(|tensor| (tensor, None));
    let sparse = graph.sparse_initializers.iter().filter_map(|sparse| Some((sparse.values.as_deref()?, Some(sparse))));
    for (tensor, sparse) in dense.chain(sparse).filter(|each| names.contains(&*each.0.name)) {
        let loaded = reader.builder.admit(&data::dims(&tensor.dims)?).and_then(|()| match sparse {
            Some(sparse) => reader
                .builder
                .reserve(&data::dims(&sparse.dims)?)
                .and_then(|()| data::load_sparse(sparse, reader.file.folder)),
            None => data::load(tensor, reader.file.folder),
        });
        let loaded = loaded.map_err(|error| {
            let user = structure.readers(&tensor.name).first().map(|reader| graph.nodes[reader.0].describe());
            let of_user = user.map(|user| format!(" of {user}")).unwrap_or_default();
            error.within(format!("tensor {}{of_user}", quoted(&tensor.name)))
        })?;
        let name = modules::is_parameter(&tensor.name).then(|| tensor.name.as_str().into());
        scope.values.entry(tensor.name.clone()).or_insert(Value::Known(loaded, name).into());
    }
    let around = std::mem::take(&mut reader.builder.module);
    let modules = modules::names(graph, &around);
    for index in nodes {
        let node = &graph.nodes[index];
        reader.builder.module.clone_from(&modules[index].own);
        let results = visit(reader, structure, node, &scope).map_err(|error| error.within(node.describe()))?;
        for (position, name) in
            node.outputs.iter().enumerate().filter(|output| names.contains(&**output.1) && !output.1.is_empty())
        {
            let Some(flow) = results.get(position) else {
                bail!("{}: its output {} is not supported", node.describe(), quoted(name));
            };
            let readers = structure.readers(name);
            // A product waits for its bias.
            let next =
                readers.first().filter(|first| (node.standard(), graph.nodes[first.0].standard()) != ("MatMul", "Add"));
            let count = readers.len() + wanted.iter().filter(|wanted| **wanted == name).count();
            let stays = next.is_none_or(|next| modules[next.0].module == modules[index].module);
            let value = reader.builder.settled(&flow.value, count, stays);
            scope.values.insert(name.clone(), flow.with(value));
        }
        reader.note(node, &results);
    }
    reader.builder.module = around;
    wanted.iter().map(|name| found(&scope, name).cloned()).collect()
}

fn found<'s>(scope: &'s Scope<'_>, name: &str) -> Result<&'s Flow> {
    scope
        .get(name)
        .ok_or_else(|| Error::new(format!("it depends on {}, which is no part of what is taken", quoted(name))))
}

fn visit(reader: &mut Reader<'_>, structure: &Structure<'_>, node: &Node, scope: &Scope<'_>) -> Result<Vec<Flow>> {
    reader.visits += 1;
    if reader.visits > MAX_VISITS {
        bail!("with its loops written out, the graph has more than the limit of {MAX_VISITS} nodes");
    }
    let input = |name: &String| if name.is_empty() { Ok(None) } else { found(scope, name).cloned().map(Some) };
    let is_fed = |position| {
        structure.origins(node.input(position)).iter().any(|origin| reader.starts.iter().any(|start| start == origin))
    };
    let is_fed = super::structure::is_recurrent(node) && [5, 6].into_iter().any(is_fed);
    let mut operation =
        Operation { inputs: node.inputs.iter().map(input).try_collect()?, reader, structure, node, is_fed };
    let run = |reader: &mut Reader<'_>, graph: &super::proto::Graph, inputs: Vec<Option<Flow>>| {
        let inner = Structure::of(graph, scope.depth)?;
        let given =
            graph.inputs.iter().zip(inputs).filter_map(|(input, flow)| Some((input.name.clone(), flow?))).collect();
        walk(reader, &inner, given, &graph.outputs.iter().map(|output| &*output.name).collect_vec(), scope)
    };
    match control::apply(&mut operation, &run)? {
        Some(results) => Ok(results),
        None => operation.apply(),
    }
}
