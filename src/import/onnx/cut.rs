//! The part of a graph to take: all of it, unless `--layers`, `--head` or `--logits` say otherwise.

use itertools::Itertools;

use super::inputs::Input;
use super::proto::Node;
use super::states::Roles;
use super::structure::{Structure, is_recurrent};
use crate::base::error::{Result, bail};
use crate::import::message::{Note, listed, quoted};
use crate::import::options::{NO_HEAD, Options};

/// How many candidates a message lists.
const SHOWN: usize = 40;

impl<'g> Structure<'g> {
    /// Narrows `roles` to the part that the flags ask for, and tells what that leaves out.
    pub fn cut(&self, roles: &mut Roles<'g>, options: &Options) -> Result<Vec<Note>> {
        let (mut notes, whole) = (Vec::new(), roles.results.clone());
        let all = self.graph.nodes.iter().filter(|node| is_recurrent(node)).collect_vec();
        let find = |name: &String| match all.iter().find(|node| node.is_called(name)) {
            Some(node) => Ok(*node),
            None => {
                let known = listed(all.iter().map(|node| node.label()), SHOWN);
                bail!("`--layers`: no recurrent node is called {}; the graph has {known}", quoted(name))
            }
        };
        let chosen: Vec<&Node> = options.layers.iter().map(find).try_collect()?;
        if let Some(first) = chosen.first() {
            self.start_at(first, roles, &mut notes)?;
        }
        let is_signal = |name: &str| roles.signals.iter().any(|signal| signal.name == name);
        let layers_of = |result: &'g str| {
            let nodes = self.ancestry([result], is_signal).0.into_iter().map(|index| &self.graph.nodes[index]);
            nodes.filter(|node| is_recurrent(node)).collect_vec()
        };
        let is_chosen = |node: &&Node| chosen.iter().any(|other| std::ptr::eq(*node, *other));
        let output = |node: &'g Node| node.outputs.iter().map(String::as_str).find(|name| !name.is_empty());
        let end = match options.head.as_deref() {
            Some(NO_HEAD) => chosen.last().or(all.last()).and_then(|node| output(node)),
            Some(name) => self.value_called(name),
            None if !chosen.is_empty() && !layers_of(whole[0]).iter().all(is_chosen) => {
                chosen.last().and_then(|node| output(node))
            }
            None => Some(whole[0]),
        };
        let Some(mut end) = end else {
            let computing = self.graph.nodes.iter().rev().filter(|node| node.standard() != "Constant");
            let known = listed(computing.map(Node::label), SHOWN);
            bail!(
                "`--head`: the graph has no node or value {}; it ends in {known}",
                quoted(options.head.as_deref().unwrap_or_default())
            );
        };
        let taken = layers_of(end);
        if !chosen.is_empty() && (taken.len() != chosen.len() || !taken.iter().all(is_chosen)) {
            bail!(
                "`--layers`: from the first to {}, the graph goes through {}",
                quoted(end),
                listed(taken.iter().map(|node| node.label()), SHOWN)
            );
        }
        if options.head.is_some() || !chosen.is_empty() {
            roles.results = vec![end];
            let lacking = listed(whole.iter().copied().filter(|output| *output != end), 8);
            if !lacking.is_empty() {
                notes.push(Note::LeftOut(format!("the graph's outputs {lacking}: `y` is {}", quoted(end))));
            }
            self.drop_idle_inputs(roles);
        }
        if let Some(softmax) = self.maker(end).filter(|node| node.standard() == "Softmax" && !options.logits.is_empty())
        {
            notes.push(Note::softmax_left_out(softmax.label()));
            end = softmax.input(0);
        }
        roles.results[0] = end;
        Ok(notes)
    }

    fn value_called(&self, name: &str) -> Option<&'g str> {
        let mut values = self.graph.nodes.iter().flat_map(|node| &node.outputs).filter(|value| !value.is_empty());
        let node = self.graph.nodes.iter().find(|node| node.name == name);
        let of_node = node.and_then(|node| node.outputs.iter().find(|value| !value.is_empty()));
        of_node.or_else(|| values.find(|value| *value == name)).map(String::as_str)
    }

    /// Makes the input of a recurrent node the signal, unless it is that already, or its embedding.
    fn start_at(&self, first: &'g Node, roles: &mut Roles<'g>, notes: &mut Vec<Note>) -> Result<()> {
        let (name, origins) = (first.input(0), self.origins(first.input(0)));
        let is_table = |origin: &&str| self.maker(origin).is_none();
        if origins.iter().all(is_table) {
            return Ok(());
        }
        let Some(width) = self.inputs_of_layer(first) else {
            bail!("`--layers`: the weights of {} do not tell how many inputs it has", first.describe());
        };
        let dims = vec![(None, ""), (None, ""), (Some(width), "")];
        roles.signals = vec![Input { name, dims, is_integer: false, constant: None }];
        notes.push(Note::LeftOut(format!("all before {}: `x` is its input, {}", first.describe(), quoted(name))));
        Ok(())
    }

    /// Drops the states and signals on which the results do not depend.
    fn drop_idle_inputs(&self, roles: &mut Roles<'g>) {
        let mut wanted = roles.results.clone();
        loop {
            let read = self.ancestry(wanted.clone(), |name| roles.signals.iter().any(|signal| signal.name == name)).1;
            let is_read = |input: &Input<'_>| read.contains(input.name);
            let more = roles.pairs.iter().filter(|pair| is_read(&pair.input) && !wanted.contains(&pair.output));
            let more = more.map(|pair| pair.output).collect_vec();
            if more.is_empty() {
                roles.pairs.retain(|pair| is_read(&pair.input));
                roles.starts.retain(is_read);
                return;
            }
            wanted.extend(more);
        }
    }
}
