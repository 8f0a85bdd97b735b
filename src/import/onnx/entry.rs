//! What comes before the first recurrent node: an embedding, and the size of the input.

use super::graph::{ANY_STEPS, Graph, MAX_DEPTH, Source};
use super::halt::{Halt, describe};
use super::proto::Node;
use super::{axes, data};
use crate::base::error::{Result, bail};
use crate::import::message::{Note, quoted};
use crate::import::network::{Chain, Stage};

/// Adds what feeds `first` to `chain`. Tells the number of steps and the size of the batch.
pub fn trace<'a>(graph: &mut Graph<'a>, first: &'a Node, inputs: usize, chain: &mut Chain) -> Result<[usize; 2]> {
    // Each value on the way back, with its axes of the steps and of the batch.
    let mut values = Vec::new();
    let (mut name, mut place) = (first.input(0), if first.is_set("layout") { [1, 0] } else { [0, 1] });
    for depth in 1.. {
        values.push((name, place));
        let node = match graph.source(name) {
            Some(Source::Node(node, _)) => node,
            Some(Source::Input) => break,
            _ => bail!("{} does not read an input of the graph; export it with its sequence as one", describe(first)),
        };
        match node.standard() {
            _ if depth == MAX_DEPTH => {
                chain.notes.push(left_out(node, name));
                break;
            }
            "Identity" => {}
            "Cast" if data::casts_to_float(node) => {}
            "Dropout" if !graph.is_training(node) => {}
            "Transpose" if let Ok(order) = axes::permutation(node, 3) => place = place.map(|axis| order[axis]),
            _ => {
                match embedding(graph, node, inputs).filter(|_| !place.contains(&2)) {
                    Some(table) => {
                        chain.stages.push((node.input(0).to_owned(), table?));
                        values.push((node.input(1), place));
                        chain.notes.extend(before_symbols(graph, node.input(1)));
                    }
                    None => chain.notes.push(left_out(node, name)),
                }
                break;
            }
        }
        name = node.input(0);
    }
    let size = |which: usize| {
        let mut sizes = values.iter().filter_map(|(name, place)| graph.declared.get(name)?.get(place[which]).copied());
        sizes.find(|&size| size > 0)
    };
    let sizes = [size(0).unwrap_or(ANY_STEPS), size(1).unwrap_or(1)];
    for (name, place) in values {
        let mut dims = vec![inputs; graph.declared.get(name).map_or(3, Vec::len)];
        if place.iter().all(|&axis| axis < dims.len()) {
            (dims[place[0]], dims[place[1]]) = (sizes[0], sizes[1]);
            graph.shapes.insert(name, dims);
        }
    }
    Ok(sizes)
}

fn left_out(node: &Node, output: &str) -> Note {
    Note::LeftOut(format!("{} and all before it: `x` is its output, {}", describe(node), quoted(output)))
}

/// What computes the symbols that an embedding reads, unless they are an input of the graph.
fn before_symbols<'a>(graph: &Graph<'a>, mut name: &'a str) -> Option<Note> {
    loop {
        match graph.source(name)? {
            Source::Input => return None,
            Source::Node(node, _) if matches!(node.standard(), "Identity" | "Cast" | "Transpose") => {
                name = node.input(0)
            }
            Source::Node(node, _) => return Some(left_out(node, name)),
            _ => return Some(Note::LeftOut(format!("the constant {}: `x` takes its place", quoted(name)))),
        }
    }
}

fn embedding<'a>(graph: &mut Graph<'a>, node: &'a Node, inputs: usize) -> Option<Result<Stage>> {
    if node.standard() != "Gather" || node.is_set("axis") {
        return None;
    }
    match graph.weight(node.input(0)) {
        Ok(table) => matches!(*table.dims, [_, width] if width == inputs).then_some(Ok(Stage::Embedding(table))),
        Err(Halt::Stop(_)) => None,
        Err(Halt::Fail(error)) => Some(Err(error)),
    }
}
