//! A graph's values by name, and those among them that are constant.

use rustc_hash::{FxHashMap, FxHashSet};

use super::data::{self, Folder};
use super::halt::{Halt, Outcome, describe, stop};
use super::proto::{self, Node};
use crate::base::error::{Error, Result, bail};
use crate::graph::MAX_WEIGHTS;
use crate::import::message::quoted;
use crate::import::sparse;
use crate::import::tensor::{ALLOWANCE, MAX_GROWTH, MAX_RANK, Tensor, size};

const MAX_ATTRIBUTES: usize = 100;

/// How many operators a constant may be from the tensors that it is made of.
pub const MAX_DEPTH: usize = 64;

/// Stands for a number of steps that the file leaves open. It is prime, so no other size can be taken for it.
pub const ANY_STEPS: usize = 999_983;

/// Works out one output of a node whose inputs are constant, for which it asks the graph in turn.
type Fold<'a> = fn(&mut Graph<'a>, &'a Node, usize) -> Outcome<Tensor>;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Input,
    Initializer(&'a proto::Tensor),
    Sparse(&'a proto::SparseTensor),
    /// With the position among its outputs.
    Node(&'a Node, usize),
}

/// What folding makes of a size that the file leaves open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum OpenSizes {
    /// A stand-in, which is good enough to work out other shapes.
    Guessed,
    /// NaN, which spreads to every number that depends on it.
    Unknown,
}

pub struct Graph<'a> {
    pub nodes: &'a [Node],
    pub opset: i64,
    /// The shapes that the file declares, with 0 for a size that it leaves open.
    pub declared: FxHashMap<&'a str, Vec<usize>>,
    /// The shapes of the values that vary, as far as they have been followed.
    pub shapes: FxHashMap<&'a str, Vec<usize>>,
    sources: FxHashMap<&'a str, Source<'a>>,
    folder: Option<&'a Folder>,
    fold: Fold<'a>,
    /// Failures too, so that nothing is worked out twice.
    constants: FxHashMap<(&'a str, OpenSizes), Outcome<Tensor>>,
    /// The values that are worked out from a shape.
    measured: FxHashSet<&'a str>,
    open_sizes: OpenSizes,
    depth: usize,
    loaded: usize,
    made: usize,
}

impl<'a> Graph<'a> {
    pub fn new(graph: &'a proto::Graph, opset: i64, folder: Option<&'a Folder>, fold: Fold<'a>) -> Result<Self> {
        let mut sources: FxHashMap<_, _> = graph.inputs.iter().map(|input| (&*input.name, Source::Input)).collect();
        sources.extend(graph.initializers.iter().map(|tensor| (&*tensor.name, Source::Initializer(tensor))));
        for tensor in &graph.sparse_initializers {
            sources.extend(tensor.values.as_ref().map(|values| (&*values.name, Source::Sparse(tensor))));
        }
        sources.remove("");
        let mut measured = FxHashSet::default();
        // ONNX lists the nodes in the order in which they run, which rules out cycles.
        for node in &graph.nodes {
            if node.attributes.len() > MAX_ATTRIBUTES {
                bail!("{} has more than the limit of {MAX_ATTRIBUTES} attributes", describe(node));
            }
            if let Some(name) = node.inputs.iter().find(|name| !name.is_empty() && !sources.contains_key(&***name)) {
                let (node, name) = (describe(node), quoted(name));
                bail!("{node} reads {name}, which nothing before it makes; the graph has a cycle or is damaged");
            }
            if node.standard() == "Shape" || node.inputs.iter().any(|name| measured.contains(&**name)) {
                measured.extend(node.outputs.iter().map(String::as_str).filter(|name| !name.is_empty()));
            }
            for (index, name) in node.outputs.iter().enumerate().filter(|output| !output.1.is_empty()) {
                if sources.insert(name, Source::Node(node, index)).is_some() {
                    bail!("two values are called {}; the graph is damaged", quoted(name));
                }
            }
        }
        if let Some(output) = graph.outputs.iter().find(|output| !sources.contains_key(&*output.name)) {
            bail!("nothing makes the output {}; the graph is damaged", quoted(&output.name));
        }
        let declared = graph.values.iter().chain(&graph.inputs).filter_map(|value| {
            let dims = &value.kind.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dims;
            let sizes = dims.iter().map(|dim| u32::try_from(dim.size).unwrap_or(0) as usize);
            (dims.len() <= MAX_RANK).then(|| (&*value.name, sizes.collect()))
        });
        let (declared, shapes, constants) = (declared.collect(), FxHashMap::default(), FxHashMap::default());
        Ok(Self {
            nodes: &graph.nodes,
            opset,
            declared,
            shapes,
            sources,
            folder,
            fold,
            constants,
            measured,
            open_sizes: OpenSizes::Guessed,
            depth: 0,
            loaded: 0,
            made: 0,
        })
    }

    pub fn source(&self, name: &str) -> Option<Source<'a>> {
        self.sources.get(name).copied()
    }

    pub fn load(&mut self, tensor: &proto::Tensor) -> Result<Tensor> {
        self.loaded += size(&data::dims(&tensor.dims)?)?;
        if self.loaded > MAX_WEIGHTS {
            bail!("it takes the network past the limit of 10^8 weights");
        }
        data::load(tensor, self.folder)
    }

    fn load_sparse(&mut self, tensor: &proto::SparseTensor) -> Result<Tensor> {
        let (Some(values), Some(indices)) = (&tensor.values, &tensor.indices) else {
            bail!("it has no indices; the graph is damaged");
        };
        let (values, indices, dims) = (self.load(values)?, self.load(indices)?, data::dims(&tensor.dims)?);
        self.reserve(&dims)?;
        // An index is a row of coordinates, or one position among all the elements.
        match *indices.dims {
            [_, _] => sparse::from_coordinates(&dims, &indices.permuted(&[1, 0]), &values),
            _ => {
                let positions = indices.reshaped(vec![1, indices.values.len()]);
                Ok(sparse::from_coordinates(&[size(&dims)?], &positions, &values)?.reshaped(dims))
            }
        }
    }

    /// Asks for room for a new tensor.
    pub fn reserve(&mut self, dims: &[usize]) -> Result<()> {
        // An empty tensor can still have a long axis to go through.
        self.made += size(dims)?.max(dims.iter().copied().max().unwrap_or(0));
        if self.made > (self.loaded * MAX_GROWTH + ALLOWANCE).min(4 * MAX_WEIGHTS) {
            bail!(
                "the graph's constants grow past the limit of {MAX_GROWTH} times its weights; export it with them folded"
            );
        }
        Ok(())
    }

    /// A constant, which may rest on a guess at a size. What the model computes with must be [`Self::fixed`].
    pub fn constant(&mut self, name: &'a str) -> Outcome<Tensor> {
        let key = (name, if self.measured.contains(name) { self.open_sizes } else { OpenSizes::Guessed });
        if let Some(known) = self.constants.get(&key) {
            return known.clone();
        }
        self.depth += 1;
        let outcome = match self.source(name) {
            _ if self.depth > MAX_DEPTH => {
                Err(Error::new(format!("a constant is more than the limit of {MAX_DEPTH} operators deep")).into())
            }
            None => Err(Error::new("a node lacks an input that it needs; the graph is damaged").into()),
            Some(Source::Input) => Err(Halt::Stop(format!("it also depends on the input {}", quoted(name)))),
            Some(_) if self.shapes.contains_key(name) => {
                Err(Halt::Stop(format!("it also depends on {}, which is not constant", quoted(name))))
            }
            Some(Source::Initializer(tensor)) => {
                self.load(tensor).map_err(|error| error.within(format!("tensor {}", quoted(name))).into())
            }
            Some(Source::Sparse(tensor)) => {
                self.load_sparse(tensor).map_err(|error| error.within(format!("tensor {}", quoted(name))).into())
            }
            Some(Source::Node(node, output)) => (self.fold)(self, node, output),
        };
        self.depth -= 1;
        self.constants.insert(key, outcome.clone());
        outcome
    }

    fn constant_with(&mut self, open_sizes: OpenSizes, name: &'a str) -> Outcome<Tensor> {
        let outer = std::mem::replace(&mut self.open_sizes, open_sizes);
        let outcome = self.constant(name);
        self.open_sizes = outer;
        outcome
    }

    /// A constant whose values are the same however many steps there are.
    pub fn fixed(&mut self, name: &'a str) -> Outcome<Tensor> {
        let guessed = self.constant_with(OpenSizes::Guessed, name)?;
        if self.measured.contains(name) {
            let known = self.constant_with(OpenSizes::Unknown, name)?;
            if known.values.iter().zip(&*guessed.values).any(|(known, guessed)| known.is_nan() && !guessed.is_nan()) {
                stop!("it computes with the number of steps, or another size that the file leaves open");
            }
        }
        Ok(guessed)
    }

    /// A list of indices. It may be guessed when it picks from the steps, but not on the way to a fixed constant.
    pub fn indices(&mut self, name: &'a str) -> Outcome<Tensor> {
        match self.open_sizes {
            OpenSizes::Guessed => self.constant(name),
            OpenSizes::Unknown => self.fixed(name),
        }
    }

    /// Whether a Dropout may drop anything.
    pub fn is_training(&mut self, dropout: &'a Node) -> bool {
        !dropout.input(2).is_empty() && !self.fixed(dropout.input(2)).is_ok_and(|mode| mode.is_zero())
    }

    pub fn weight(&mut self, name: &'a str) -> Outcome<Tensor> {
        let tensor = self.fixed(name)?;
        // Any number of nodes may share a weight, and each will have a copy.
        self.reserve(&tensor.dims)?;
        Ok(tensor.into_weight().map_err(|error| error.within(format!("tensor {}", quoted(name))))?)
    }

    /// A list that early opsets give as the attribute `name`, and later ones as input number `index`.
    pub fn integers(&mut self, node: &'a Node, name: &str, index: usize) -> Outcome<Option<Vec<i64>>> {
        Ok(match (node.attribute(name), node.input(index)) {
            (Some(attribute), _) => Some(attribute.integers.clone()),
            (None, "") => None,
            (None, input) => {
                let picks = matches!(node.standard(), "Slice" | "Split");
                let list = if picks { self.indices(input)? } else { self.constant_with(OpenSizes::Guessed, input)? };
                self.reserve(&list.dims)?;
                Some(list.values.iter().map(|&value| value as i64).collect())
            }
        })
    }

    /// The sizes that a Shape node gives.
    pub fn measure(&mut self, name: &'a str) -> Outcome<Vec<f64>> {
        let dims = self.shape(name)?;
        let is_open = |axis: usize| match (self.shapes.get(name), self.declared.get(name)) {
            (Some(dims), _) => dims[axis].is_multiple_of(ANY_STEPS),
            (None, Some(dims)) => dims[axis] == 0,
            (None, None) => self.measured.contains(name),
        };
        let is_unknown = |axis: usize| self.open_sizes == OpenSizes::Unknown && is_open(axis);
        Ok((0..dims.len()).map(|axis| if is_unknown(axis) { f64::NAN } else { dims[axis] as f64 }).collect())
    }

    /// The shape of any value. A size that the file leaves open is that of a batch of one.
    fn shape(&mut self, name: &'a str) -> Outcome<Vec<usize>> {
        match (self.shapes.get(name), self.declared.get(name)) {
            (Some(dims), _) => Ok(dims.clone()),
            (None, Some(dims)) => Ok(dims.iter().map(|&dim| dim.max(1)).collect()),
            (None, None) => match self.constant_with(OpenSizes::Guessed, name) {
                Err(Halt::Stop(_)) => {
                    stop!("it depends on the shape of {}, which the file does not give", quoted(name))
                }
                outcome => outcome.map(|tensor| tensor.dims),
            },
        }
    }
}
