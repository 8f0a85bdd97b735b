//! Finds the feedback loops of a step, and an order in which each part comes after all that it reads.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::flow::Flow;

pub enum Part {
    /// An instruction that takes all the steps of a block at once.
    Wide(usize),
    /// Instructions that go step by step together, in the order of the tape.
    Narrow(Vec<usize>),
}

impl Part {
    pub fn sites(&self) -> &[usize] {
        match self {
            Self::Wide(site) => std::slice::from_ref(site),
            Self::Narrow(sites) => sites,
        }
    }
}

/// An instruction that is not `wide` goes step by step even if it is in no loop.
pub fn parts(flow: &Flow<'_>, is_wide: impl Fn(usize) -> bool) -> Vec<Part> {
    let mut reads = DiGraph::<usize, ()>::new();
    flow.sites.iter().for_each(|site| _ = reads.add_node(*site));
    for (reader, &site) in flow.sites.iter().enumerate() {
        let writers = flow.read_by(site).flatten().filter_map(|origin| flow.site_of(origin)).dedup().unique();
        for writer in writers.map(|writer| flow.sites.partition_point(|earlier| *earlier < writer)) {
            reads.add_edge(NodeIndex::new(reader), NodeIndex::new(writer), ());
        }
    }
    // Wide stages are even and narrow ones odd. Within one, the order of the tape keeps values short-lived.
    let (mut places, mut components) = (vec![(0, 0); flow.sites.len()], Vec::new());
    for component in kosaraju_scc(&reads) {
        let read = || component.iter().flat_map(|node| reads.neighbors(*node));
        let is_narrow = component.len() > 1 || read().contains(&component[0]) || !is_wide(reads[component[0]]);
        let latest = |(stage, site): (usize, usize), node: NodeIndex| {
            (stage.max(places[node.index()].0), site.max(places[node.index()].1))
        };
        let (stage, site) = read().fold((0, reads[component[0]]), latest);
        let place = (stage + (stage + usize::from(is_narrow)) % 2, site);
        component.iter().for_each(|node| places[node.index()] = place);
        components.extend(component.iter().map(|node| (place, reads[*node])));
    }
    components.sort_by_key(|each| each.0);
    let of_stage = |stage: &[((usize, usize), usize)]| match stage[0].0.0 % 2 {
        0 => stage.iter().map(|each| Part::Wide(each.1)).collect(),
        _ => vec![Part::Narrow(stage.iter().map(|each| each.1).sorted().collect())],
    };
    components.chunk_by(|a, b| a.0.0 == b.0.0).flat_map(of_stage).collect()
}
