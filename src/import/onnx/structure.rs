//! How the nodes of a graph connect, whatever flows through them.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::census::decode_graph;
use super::proto::{Graph, Node, ValueInfo};
use crate::base::error::{Result, bail};
use crate::import::message::quoted;

const MAX_ATTRIBUTES: usize = 100;
/// Of subgraphs and functions within each other.
pub const MAX_DEPTH: usize = 12;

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

pub fn is_recurrent(node: &Node) -> bool {
    matches!(node.standard(), "LSTM" | "GRU" | "RNN" | "DynamicQuantizeLSTM")
}

pub struct Structure<'g> {
    pub graph: &'g Graph,
    /// For each node: its inputs, and what its subgraphs take from outside.
    pub reads: Vec<Vec<String>>,
    makers: FxHashMap<&'g str, usize>,
    /// For each value, the nodes that read its elements, each with the position of the input.
    readers: FxHashMap<String, Vec<(usize, usize)>>,
}

impl<'g> Structure<'g> {
    pub fn of(graph: &'g Graph, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            bail!("its subgraphs and functions are nested past the limit of {MAX_DEPTH} levels");
        }
        let mut structure =
            Self { graph, reads: Vec::new(), makers: FxHashMap::default(), readers: FxHashMap::default() };
        for (index, node) in graph.nodes.iter().enumerate() {
            if node.attributes.len() > MAX_ATTRIBUTES {
                bail!("{} has more than the limit of {MAX_ATTRIBUTES} attributes", node.describe());
            }
            let mut reads = node.inputs.clone();
            for attribute in node.attributes.iter().filter(|attribute| !attribute.graph.is_empty()) {
                reads.extend(Structure::of(&decode_graph(&attribute.graph)?, depth + 1)?.taken_from_outside());
            }
            for (position, name) in reads.iter().enumerate().filter(|_| node.standard() != "Shape") {
                structure.readers.entry(name.clone()).or_default().push((index, position));
            }
            structure.reads.push(reads);
            for name in node.outputs.iter().filter(|name| !name.is_empty()) {
                if structure.makers.insert(name, index).is_some() {
                    bail!("two values are called {}; the graph is damaged", quoted(name));
                }
            }
        }
        Ok(structure)
    }

    fn constants(&self) -> FxHashSet<&'g str> {
        let sparse = self.graph.sparse_initializers.iter().filter_map(|tensor| tensor.values.as_deref());
        self.graph.initializers.iter().chain(sparse).map(|tensor| tensor.name.as_str()).collect()
    }

    /// Those that the caller must give. An old file lists its weights among them too.
    pub fn inputs(&self) -> Vec<&'g ValueInfo> {
        let constants = self.constants();
        self.graph.inputs.iter().filter(|input| !constants.contains(&*input.name)).collect()
    }

    /// The names that are read before anything here makes them.
    fn taken_from_outside(&self) -> Vec<String> {
        let mut given = self.constants();
        given.extend(self.graph.inputs.iter().map(|input| input.name.as_str()).chain([""]));
        let of_nodes =
            self.reads.iter().enumerate().flat_map(|(index, reads)| reads.iter().map(move |name| (index, name)));
        let reads = of_nodes.chain(self.graph.outputs.iter().map(|output| (usize::MAX, &output.name)));
        let is_made = |index: usize, name: &str| self.makers.get(name).is_some_and(|maker| *maker < index);
        reads
            .filter(|(index, name)| !given.contains(name.as_str()) && !is_made(*index, name))
            .map(|read| read.1.clone())
            .unique()
            .collect()
    }

    /// ONNX lists the nodes in the order in which they run, which rules out cycles.
    pub fn require_whole(&self) -> Result<()> {
        if let Some(name) = self.graph.inputs.iter().map(|input| &input.name).duplicates().next() {
            bail!("two inputs are called {}; the graph is damaged", quoted(name));
        }
        if let Some(name) = self.taken_from_outside().first() {
            bail!("{} is needed, but nothing before makes it; the graph has a cycle or is damaged", quoted(name));
        }
        if let Some(name) = self
            .constants()
            .into_iter()
            .chain(self.inputs().iter().map(|input| &*input.name))
            .find(|name| self.makers.contains_key(name))
        {
            bail!("two values are called {}; the graph is damaged", quoted(name));
        }
        Ok(())
    }

    pub fn maker(&self, name: &str) -> Option<&'g Node> {
        self.makers.get(name).map(|&index| &self.graph.nodes[index])
    }

    pub fn readers(&self, name: &str) -> &[(usize, usize)] {
        self.readers.get(name).map_or(&[], Vec::as_slice)
    }

    /// The positions of the nodes that `wanted` are made by, in order, and all the names on the way. It ends at what `is_given`.
    pub fn ancestry<'n>(
        &'n self,
        wanted: impl IntoIterator<Item = &'n str>,
        is_given: impl Fn(&str) -> bool,
    ) -> (Vec<usize>, FxHashSet<&'n str>) {
        let (mut open, mut names, mut nodes) = (wanted.into_iter().collect_vec(), FxHashSet::default(), Vec::new());
        while let Some(name) = open.pop() {
            if names.insert(name)
                && !is_given(name)
                && let Some(&maker) = self.makers.get(name)
            {
                nodes.push(maker);
                open.extend(self.reads[maker].iter().map(String::as_str));
            }
        }
        (nodes.into_iter().sorted().dedup().collect(), names)
    }

    /// Where the elements of a value end up once they have been rearranged: each node, with the position of its input.
    pub fn destinations(&self, name: &'g str) -> Vec<(&'g Node, usize)> {
        let (mut open, mut ends) = (vec![name], Vec::new());
        while let Some(name) = open.pop() {
            for &(reader, position) in self.readers(name) {
                let node = &self.graph.nodes[reader];
                if position == 0 && REARRANGING.contains(&node.standard()) {
                    open.extend(node.outputs.iter().map(String::as_str).filter(|name| !name.is_empty()));
                } else {
                    ends.push((node, position));
                }
            }
        }
        ends
    }

    /// How many numbers a recurrent node takes in each step, if its weights tell.
    pub fn inputs_of_layer(&self, layer: &'g Node) -> Option<usize> {
        let weights = self.origins(layer.input(1));
        let mut held = self.graph.initializers.iter().filter(|tensor| weights.contains(&&*tensor.name));
        // A quantised matrix is transposed.
        let from_last = usize::from(layer.operator == "DynamicQuantizeLSTM");
        held.find_map(|tensor| usize::try_from(*tensor.dims.iter().rev().nth(from_last)?).ok())
    }

    /// The number of a constant's data type, if this graph holds it.
    pub fn data_type(&self, name: &str) -> Option<i64> {
        let mut node = self.maker(name);
        let mut name = name;
        while let Some(copy) = node.filter(|node| node.standard() == "Identity") {
            (name, node) = (copy.input(0), self.maker(copy.input(0)));
        }
        let tensor = match node {
            Some(node) if node.standard() == "Constant" => node.attribute("value")?.tensor.as_deref()?,
            _ => self.graph.initializers.iter().find(|tensor| tensor.name == name)?,
        };
        Some(tensor.data_type.into())
    }

    /// Whether nodes of this operator read a value, as their first input, and nothing else does.
    pub fn is_only_for(&self, name: &str, operator: &str) -> bool {
        let is_such =
            |&(reader, position): &(usize, usize)| position == 0 && self.graph.nodes[reader].standard() == operator;
        self.readers(name).iter().all(is_such) && self.graph.outputs.iter().all(|output| output.name != name)
    }

    /// The size of a value's last axis, if that goes into a recurrent node or a matrix of weights.
    pub fn features(&self, name: &'g str) -> Option<usize> {
        let mut open = vec![name];
        while let Some(name) = open.pop() {
            for &(reader, _) in self.readers(name).iter().filter(|(_, position)| *position == 0) {
                let node = &self.graph.nodes[reader];
                let order = node.attribute("perm").map_or(&[][..], |perm| &perm.integers);
                match node.standard() {
                    _ if is_recurrent(node) => return self.inputs_of_layer(node),
                    "MatMul" => {
                        let matrix = self.graph.initializers.iter().find(|tensor| tensor.name == node.input(1))?;
                        return matrix.dims.iter().rev().nth(1).and_then(|&rows| rows.try_into().ok());
                    }
                    "Transpose" if order.last() != Some(&(order.len() as i64 - 1)) => {}
                    "Transpose" | "Identity" | "Cast" => {
                        open.extend(node.outputs.iter().map(String::as_str).filter(|name| !name.is_empty()));
                    }
                    _ => {}
                }
            }
        }
        None
    }

    /// The values that one is put together from, by rearranging and joining.
    pub fn origins(&self, name: &'g str) -> Vec<&'g str> {
        let (mut open, mut seen, mut origins) = (vec![name], FxHashSet::default(), Vec::new());
        while let Some(name) = open.pop() {
            match self.maker(name) {
                _ if !seen.insert(name) => {}
                Some(node) if REARRANGING.contains(&node.standard()) => open.push(node.input(0)),
                Some(node) if node.standard() == "Concat" => open.extend(node.inputs.iter().map(String::as_str)),
                _ => origins.push(name),
            }
        }
        origins
    }
}
