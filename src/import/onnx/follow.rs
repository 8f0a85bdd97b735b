//! Follows the output of the first recurrent node through the graph, along every branch.

use rustc_hash::FxHashMap;

use super::flow::{Flow, single_index};
use super::graph::{ANY_STEPS, Graph, Source};
use super::halt::{Halt, Outcome, describe, stop};
use super::proto::Node;
use super::{axes, branch, data, entry, head, recurrent, subgraph};
use crate::base::error::{Result, bail};
use crate::import::layer::Layer;
use crate::import::network::{Chain, MAX_STAGES, Stage};

/// A stage, and the one that feeds it.
pub struct Found<'a> {
    pub node: &'a Node,
    pub stage: Stage,
    pub parent: Option<usize>,
    /// The inputs of the graph that hold its first states.
    pub fed: Vec<&'a str>,
}

/// A node that reads a stage's output and could not be followed.
pub struct Stop<'a> {
    pub node: &'a Node,
    pub after: usize,
    pub reason: String,
}

pub struct Tree<'a> {
    pub found: Vec<Found<'a>>,
    pub stops: Vec<Stop<'a>>,
    /// The values that hold the output of a stage.
    pub flows: FxHashMap<&'a str, Flow>,
    /// The last states of several layers, one under the other.
    stacks: FxHashMap<&'a str, Vec<Flow>>,
    /// The values that hold an LSTM's last c, perhaps joined to other last states, with the stage of one.
    cells: FxHashMap<&'a str, usize>,
    graph: Graph<'a>,
}

/// `layers` are the recurrent nodes that may be taken, the first of which starts the tree. `end` is a node or value
/// past which nothing is wanted.
pub fn follow<'a>(mut graph: Graph<'a>, layers: &[&'a Node], end: Option<&str>, chain: &mut Chain) -> Result<Tree<'a>> {
    let (first, nodes) = (layers[0], graph.nodes);
    let Some(kind) = recurrent::kind(first) else { bail!("{} is not recurrent", describe(first)) };
    let layer = recurrent::weights(&mut graph, first, kind)?;
    let sizes = entry::trace(&mut graph, first, layer.inputs(), chain)?;
    let mut tree = Tree {
        found: Vec::new(),
        stops: Vec::new(),
        flows: FxHashMap::default(),
        stacks: FxHashMap::default(),
        cells: FxHashMap::default(),
        graph,
    };
    tree.add_layer(first, layer, None, sizes).map_err(|halt| halt.into_error().within(describe(first)))?;

    for node in nodes.iter().skip_while(|node| !std::ptr::eq(*node, first)).skip(1) {
        if end.is_some_and(|end| {
            tree.flows.contains_key(end) || tree.found.last().is_some_and(|last| last.node.is_called(end))
        }) {
            break;
        }
        if let Some(after) = subgraph::find_read(node, |name| tree.stage_of(name)) {
            match branch::taken(&mut tree.graph, node, |name| tree.flows.get(name).cloned()) {
                Ok(flow) => tree.give(node, 0, flow),
                Err(Halt::Stop(reason)) => tree.stops.push(Stop { node, after, reason }),
                Err(Halt::Fail(error)) => return Err(error.within(describe(node))),
            }
            continue;
        }
        let reads = |(side, name): (usize, &String)| {
            tree.flows.get(&**name).or_else(|| tree.stacks.get(&**name)?.last()).map(|flow| (side, flow.clone()))
        };
        let Some((side, flow)) = node.inputs.iter().enumerate().find_map(reads) else {
            tree.watch_cells(node);
            continue;
        };
        match tree.visit(node, side, &flow, layers) {
            Ok(()) => {}
            Err(Halt::Stop(reason)) => tree.stops.push(Stop { node, after: flow.stage, reason }),
            Err(Halt::Fail(error)) => return Err(error),
        }
    }
    Ok(tree)
}

impl<'a> Tree<'a> {
    /// The stage whose output or state a value holds.
    pub fn stage_of(&self, name: &str) -> Option<usize> {
        let flow = self.flows.get(name).or_else(|| self.stacks.get(name)?.last());
        flow.map(|flow| flow.stage).or(self.cells.get(name).copied())
    }

    /// Whether `node` is one of the stages of `path`.
    pub fn has(&self, path: &[usize], node: &Node) -> bool {
        path.iter().any(|&stage| std::ptr::eq(self.found[stage].node, node))
    }

    /// Whether a value was passed on the way from the input to the end of `path`.
    pub fn passes(&self, path: &[usize], name: &str) -> bool {
        self.graph.shapes.contains_key(name) && self.stage_of(name).is_none_or(|stage| path.contains(&stage))
    }

    fn give(&mut self, node: &'a Node, output: usize, flow: Flow) {
        if let Some(name) = node.outputs.get(output).filter(|name| !name.is_empty()) {
            self.graph.shapes.insert(name, flow.dims.clone());
            self.flows.insert(name, flow);
        }
    }

    fn add(&mut self, found: Found<'a>) -> Result<usize> {
        if self.found.len() == MAX_STAGES {
            bail!("the network has more than the limit of {MAX_STAGES} stages; end it sooner with `--head`");
        }
        self.found.push(found);
        Ok(self.found.len() - 1)
    }

    fn add_layer(
        &mut self,
        node: &'a Node,
        mut layer: Layer,
        parent: Option<usize>,
        [steps, batch]: [usize; 2],
    ) -> Outcome<()> {
        let (fed, width) = (recurrent::first_states(&mut self.graph, node, &mut layer)?, layer.outputs());
        let stage = self.add(Found { node, stage: Stage::Layer(layer.into()), parent, fed })?;
        let every = Flow { stage, width, dims: vec![steps, 1, batch, width], time: Some(0), feature: Some(3), steps };
        let last = Flow { dims: vec![1, batch, width], time: None, feature: Some(2), ..every };
        let is_batch_first = node.is_set("layout");
        self.give(node, 0, if is_batch_first { every.transposed(&[2, 0, 1, 3]) } else { every });
        self.give(node, 1, if is_batch_first { last.transposed(&[1, 0, 2]) } else { last });
        self.cells.extend(node.outputs.get(2).filter(|name| !name.is_empty()).map(|name| (&**name, stage)));
        Ok(())
    }

    /// Input number `side` of `node` is `flow`.
    fn visit(&mut self, node: &'a Node, side: usize, flow: &Flow, layers: &[&'a Node]) -> Outcome<()> {
        let graph = &mut self.graph;
        let after = match (node.standard(), side) {
            ("Shape", _) => return Ok(()),
            ("Concat", _) => return self.stack(node, flow.stage),
            _ if let Some(stack) = self.stacks.get(node.input(side)) => {
                if (node.standard(), side) != ("Gather", 0) || node.is_set("axis") {
                    stop!("it reads the states of several layers");
                }
                let (index, is_scalar) = single_index(graph, node, stack.len())?;
                stack[index].reshaped(stack[index].dims[usize::from(is_scalar)..].to_vec())?
            }
            _ if let Some(kind) = recurrent::kind(node) => {
                let time = usize::from(node.is_set("layout"));
                if !layers.iter().any(|layer| std::ptr::eq(*layer, node)) {
                    stop!("it is not among `--layers`");
                }
                if side != 0 || flow.dims.len() != 3 || !flow.has_time_at(time) || !flow.ends_in_feature() {
                    stop!("it does not run over the same steps as the layer before it");
                }
                let layer = recurrent::weights(graph, node, kind)?;
                if layer.inputs() != flow.width {
                    return Err(axes::misfit(node).into());
                }
                return self.add_layer(node, layer, Some(flow.stage), [flow.steps, flow.dims[1 - time]]);
            }
            // Which float a value is held in is for the precision to say.
            ("Cast", 0) if data::casts_to_float(node) => flow.clone(),
            ("Dropout", 0) if graph.is_training(node) => stop!("it is in training mode"),
            ("Identity" | "Dropout", 0) => flow.clone(),
            ("Transpose", 0) => flow.transposed(&axes::permutation(node, flow.dims.len())?),
            ("Reshape" | "Flatten" | "Squeeze" | "Unsqueeze", 0) => {
                flow.reshaped(axes::reshaped(graph, node, &flow.dims).map_err(|halt| halt.if_guessed(flow))?)?
            }
            ("Slice" | "Gather", 0) => flow.picked(graph, node)?,
            _ => {
                let (stage, after) = head::stage(graph, node, side, flow)?;
                Flow { stage: self.add(Found { node, stage, parent: Some(flow.stage), fed: Vec::new() })?, ..after }
            }
        };
        self.give(node, 0, after);
        Ok(())
    }

    /// A c that is only handed back to the caller needs no mention, but one that is computed with does.
    fn watch_cells(&mut self, node: &'a Node) {
        let Some(&after) = node.inputs.iter().find_map(|name| self.cells.get(&**name)) else { return };
        let joins_states = node.standard() == "Concat" && node.inputs.iter().all(|name| self.stage_of(name).is_some());
        match node.standard() {
            "Shape" => {}
            operator if joins_states || recurrent::REARRANGING.contains(&operator) => {
                self.cells.extend(node.outputs.iter().filter(|name| !name.is_empty()).map(|name| (&**name, after)));
            }
            _ => self.stops.push(Stop {
                node,
                after,
                reason: "it reads c or joined states, and only h is followed".to_owned(),
            }),
        }
    }

    /// PyTorch joins the last states of its layers, for a head to pick one or for the caller to feed back.
    fn stack(&mut self, node: &'a Node, stage: usize) -> Outcome<()> {
        let is_state = |name: &String| {
            let source = self.graph.source(name);
            matches!(source, Some(Source::Node(node, 1..)) if recurrent::kind(node).is_some())
        };
        if node.is_set("axis") || !node.inputs.iter().all(is_state) {
            stop!("joining vectors is not supported");
        }
        let parts = node.inputs.iter().map(|name| self.flows.get(&**name).filter(|flow| flow.dims[0] == 1).cloned());
        match (parts.collect(), node.outputs.first()) {
            (Some(parts), Some(name)) => _ = self.stacks.insert(name, parts),
            (None, Some(name)) => _ = self.cells.insert(name, stage),
            (_, None) => {}
        }
        Ok(())
    }
}

impl Halt {
    /// A shape that does not fit is no damage if it rests on a number of steps that the file left open.
    fn if_guessed(self, flow: &Flow) -> Self {
        match self {
            Self::Fail(_) if flow.steps == ANY_STEPS => {
                Self::Stop("it needs a number of steps that the file does not give".to_owned())
            }
            other => other,
        }
    }
}
