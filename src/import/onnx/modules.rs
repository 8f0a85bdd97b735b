//! The module that each node came from, as far as the file tells.

use itertools::Itertools;

use super::proto::{Graph, Node};
use crate::import::builder::plain;

/// Whether a constant is called as PyTorch or Keras calls a parameter: `encoder.0.weight` or `dense/kernel:0`.
pub fn is_parameter(name: &str) -> bool {
    name.contains(['.', '/']) && !name.starts_with(['/', '.']) && !name.contains("::") && !name.contains("const")
}

/// The path of modules that leads to a node, the outermost first.
fn path<'g>(node: &'g Node, is_constant: &impl Fn(&str) -> bool) -> Vec<&'g str> {
    let scopes = node.metadata.iter().find(|pair| pair.key == "pkg.torch.onnx.name_scopes");
    let parameter = node.inputs.iter().find(|name| is_constant(name) && is_parameter(name));
    let before_last = |name: &'g str, mark: char| name.rsplit_once(mark).map_or("", |parts| parts.0);
    let text = match (scopes, parameter) {
        // A list in Python's spelling, whose last entry is the operation.
        (Some(scopes), _) => {
            scopes.value.split('\'').skip(1).step_by(2).collect_vec().into_iter().rev().nth(1).unwrap_or_default()
        }
        _ if node.name.trim_start_matches('/').contains('/') => before_last(&node.name, '/'),
        (None, Some(name)) => before_last(name, if name.contains('/') { '/' } else { '.' }),
        (None, None) => "",
    };
    // The older exporter repeats the name of a list of modules: `encoder/encoder.0`.
    let mut words = text.split(['/', '.']).filter(|word| !word.is_empty()).collect_vec();
    words.dedup_by(|next, word| next == word && !word.starts_with(|c: char| c.is_ascii_digit()));
    words
}

/// What a node's result is called, and the module that it lies in, as far as that is known.
pub struct Name {
    pub own: String,
    pub module: String,
}

/// A name for what each node computes. One that tells nothing is named after its operator, within the modules of its neighbours.
pub fn names(graph: &Graph, outer: &str) -> Vec<Name> {
    let constants: rustc_hash::FxHashSet<&str> = graph.initializers.iter().map(|tensor| &*tensor.name).collect();
    let mut paths = graph.nodes.iter().map(|node| path(node, &|name| constants.contains(name))).collect_vec();
    // A module around the whole network tells nothing.
    let told = || paths.iter().filter(|path| !path.is_empty());
    if told().map(|path| path[0]).all_equal() && told().any(|path| path.len() > 1) {
        paths.iter_mut().filter(|path| !path.is_empty()).for_each(|path| _ = path.remove(0));
    }
    let has_scopes = graph.nodes.iter().any(|node| node.name.contains('/') || !node.metadata.is_empty());
    let (mut next, mut nexts): (&[&str], Vec<&[&str]>) = (&[], Vec::new());
    for path in paths.iter().rev() {
        next = if path.is_empty() { next } else { path };
        nexts.push(next);
    }
    let mut previous: &[&str] = &[];
    let mut names = Vec::new();
    for ((node, path), next) in graph.nodes.iter().zip(&paths).zip(nexts.into_iter().rev()) {
        let shared = previous.iter().zip(next).take_while(|(a, b)| a == b).count();
        let around = match next {
            _ if has_scopes => &[],
            // Only a module that has others in it can have this node too.
            [] => &previous[..usize::from(previous.len() > 1)],
            _ => &next[..shared.max(1).min(next.len() - 1)],
        };
        let own = if path.is_empty() {
            around.iter().chain([&&*node.operator.to_lowercase()]).join("_")
        } else {
            path.join("_")
        };
        let own = plain(&if outer.is_empty() || !path.is_empty() { own } else { format!("{outer}_{own}") });
        names.push(Name { own, module: if path.is_empty() { around } else { path }.join(".") });
        previous = if path.is_empty() { previous } else { path };
    }
    names
}
