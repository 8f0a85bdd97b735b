//! Accounts for a graph: where the model ends, why it goes no further, and which outputs and layers it lacks.
//!
//! This works back from the graph's outputs, so it holds whatever `follow` did or did not notice on the way to them.

use itertools::Itertools;

use super::data;
use super::follow::{Stop, Tree};
use super::halt::describe;
use super::proto::{self, Node};
use super::recurrent;
use crate::base::error::{Result, bail};
use crate::base::text::shorten;
use crate::import::message::{Note, listed, quoted};
use crate::import::network::Stage;
use crate::import::options::Options;

/// How many places are shown at which the graph could not be followed.
const STOPS_SHOWN: usize = 5;

/// `path` is the stages that were taken, and `layers` is every recurrent node. A model that is less than the graph
/// is refused, unless the flags ask for that.
pub fn notes(
    file: &proto::Graph,
    tree: &Tree<'_>,
    path: &[usize],
    layers: &[&Node],
    options: &Options,
) -> Result<Vec<Note>> {
    let Some(&end) = path.last() else { return Ok(Vec::new()) };
    let mut notes = Vec::new();

    let fed = path.iter().flat_map(|&stage| tree.found[stage].fed.iter().copied()).collect_vec();
    if !fed.is_empty() {
        notes
            .push(Note::Remark(format!("the states that the graph takes as inputs start at zero: {}", listed(fed, 8))));
    }
    let (taken, left): (Vec<&Node>, Vec<&Node>) = layers.iter().partition(|node| tree.has(path, node));
    let lengths = taken.iter().map(|node| node.input(4)).filter(|name| !name.is_empty()).collect_vec();
    if !lengths.is_empty() {
        let lengths = listed(lengths, 8);
        if !options.unpadded {
            bail!(
                "the graph skips the steps past the sequence lengths {lengths}, and a model runs them all; \
                 cut any padding off the signals, and add `--unpadded`"
            );
        }
        notes.push(Note::LeftOut(format!("the sequence lengths {lengths}: every step is run")));
    }

    let is_passed = |node: &&Node| node.outputs.iter().any(|name| tree.passes(path, name));
    let casts = file.nodes.iter().filter(|node| data::narrows(node)).filter(is_passed).map(Node::label).collect_vec();
    if !casts.is_empty() {
        notes.push(Note::LeftOut(format!("the casts to 16 bits {}: `-p` gives the formats", listed(casts, 8))));
    }

    // Those at the end come first, since they are why it is the end.
    let stops = tree.stops.iter().filter(|stop| path.contains(&stop.after));
    let stops = stops.sorted_by_key(|stop| stop.after != end).collect_vec();
    for stop in stops.iter().take(STOPS_SHOWN) {
        notes.push(Note::LeftOut(format!("{} and all after it: {}", describe(stop.node), stop.reason)));
    }
    if !left.is_empty() {
        let left = listed(left.iter().map(|node| node.label()), 8);
        notes.push(Note::LeftOut(format!("the recurrent nodes {left}; `--layers` can start at one")));
    }

    let outputs = || file.outputs.iter().map(|output| output.name.as_str());
    let is_end = |name: &str| tree.flows.get(name).is_some_and(|flow| flow.stage == end);
    let is_taken_layer = |stage: usize| path.contains(&stage) && matches!(tree.found[stage].stage, Stage::Layer(_));
    let is_state = |name: &str| !is_end(name) && tree.stage_of(name).is_some_and(is_taken_layer);
    let lacking = outputs().filter(|name| !is_end(name) && !is_state(name)).collect_vec();
    // A layer's output may be only a state that is handed back, beside the true result.
    let is_result =
        outputs().find(|name| !is_state(name)).is_some_and(is_end) && (lacking.is_empty() || !is_taken_layer(end));
    if is_result {
        if !lacking.is_empty() {
            notes.push(Note::LeftOut(format!("the graph's outputs {}", listed(lacking, usize::MAX))));
        }
        return Ok(notes);
    }
    let is_unlisted = |stop: &&Stop<'_>| {
        stop.after == end
            && recurrent::kind(stop.node).is_some()
            && !options.layers.iter().any(|name| stop.node.is_called(name))
    };
    let is_cut_by_layers = !options.layers.is_empty() && stops.iter().any(is_unlisted);
    let reason = match stops.first() {
        _ if options.head.is_some() => "`--head` ends it there".to_owned(),
        _ if is_cut_by_layers => "`--layers` ends it there".to_owned(),
        Some(stop) => format!("it stops at {}: {}", describe(stop.node), stop.reason),
        None if outputs().any(|name| tree.stage_of(name).is_some()) => "the graph gives out other values".to_owned(),
        None => "no output is computed from it".to_owned(),
    };
    let wanted = match listed(if lacking.is_empty() { outputs().collect() } else { lacking }, 8) {
        names if names.is_empty() => "an output of the graph, which has none".to_owned(),
        names => format!("the graph's output {names}"),
    };
    let last = tree.found[end].node.label();
    let ending = format!("the output of {}, not {wanted}: {reason}", quoted(last));
    if options.head.is_none() && !is_cut_by_layers {
        bail!("`y` would be {ending}. To end the model there, add `--head {}`", shorten(last, 100));
    }
    notes.push(Note::Remark(format!("`y` is {ending}")));
    Ok(notes)
}
