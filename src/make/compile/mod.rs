//! Compiles a machine into one layer of a cell.
//!
//! Each rule gets a unit that is on just after the rule has fired, so the machine's state is the sum of the
//! units of the rules that lead to it. Counters and stacks add units of their own, and all that a test
//! looks at is a sum of units too. A rule's unit is then one threshold over the previous step.

mod counters;
mod network;
mod stacks;
mod target;

#[cfg(test)]
mod tests;

use itertools::Itertools;
use network::{Condition, Network, Sum};
pub use target::Target;
use target::Units;

use crate::base::error::{Result, bail};
use crate::model::blueprint::{Blueprint, Entry};
use crate::task::ALL;
use crate::task::automaton::{Automaton, Count, Effect, Readings};

/// The weights grow as the square of this.
const MAX_UNITS: usize = 2000;

/// At this gain a sigmoid is 1 in every format up to fp64.
const GATE_GAIN: u32 = 40;
/// What a reset subtracts from a ReLU counter: the largest power of two in fp16.
const RESET_GAIN: u32 = 1 << 15;

pub struct Compiled {
    pub text: String,
    pub units: usize,
    pub caveat: Option<&'static str>,
}

/// What tests can see of a store, each as 0 or 1.
#[derive(Clone, Default)]
struct View {
    something: Sum,
    /// Whether a stack's second symbol is on top.
    second: Sum,
}

/// A unit for all the rules with one effect, and the states that they start from.
struct Transition<'a> {
    unit: usize,
    effect: &'a Effect,
    from: Vec<usize>,
}

/// `name` is how the model will refer to the machine.
pub fn compile(automaton: &Automaton, name: &str, target: &Target) -> Result<Compiled> {
    target.admit(automaton)?;
    let is_linear = matches!(target.units, Units::Relu | Units::Satlin);
    let halts = automaton.rules.iter().any(|rule| rule.effect.read == automaton.end());
    let mut network = Network::new(target.units, automaton.end() + usize::from(halts), !automaton.stacks.is_empty());
    let mut views = automaton.counters.iter().map(|counter| counters::add(&mut network, counter)).collect_vec();

    let mut sources = automaton.rules.iter().map(|rule| (&rule.effect, rule.from)).into_group_map();
    let mut states = vec![Sum::default(); automaton.states.len()];
    let mut transitions = Vec::new();
    for effect in automaton.rules.iter().map(|rule| &rule.effect).unique() {
        let (to, read) = (&automaton.states[effect.to], automaton.alphabet.name(effect.read));
        let unit = network.add(format!("entered {to} on {read}"));
        states[effect.to].terms.push((unit, 1.0));
        transitions.push(Transition { unit, effect, from: sources.remove(effect).unwrap_or_default() });
    }
    // Any unit that leads to the start state will do at the start, unless it also tells of a push.
    if states[automaton.start].terms.is_empty() || !automaton.stacks.is_empty() {
        let unit = network.add("nothing read yet".to_owned());
        network.set(unit, &Condition::never(), None);
        states[automaton.start].terms.insert(0, (unit, 1.0));
    }
    network.start_on(states[automaton.start].terms[0].0);
    if network.len() + 3 * automaton.stacks.len() * transitions.len() > MAX_UNITS {
        bail!("the network would have more than the limit of {MAX_UNITS} units; use a machine with fewer rules");
    }
    let stacks = stacks::add(&mut network, automaton, &transitions);
    views.extend(stacks.iter().map(stacks::Stack::view));

    let condition = |from: &[usize], tests: &[Readings]| {
        let mut condition =
            Condition::of(from.iter().fold(Sum::default(), |sum, &state| sum.plus(&states[state], 1.0)));
        for (&test, view) in tests.iter().zip(&views) {
            match test {
                Readings::NOTHING => condition.forbid(&view.something),
                Readings::SOMETHING => condition.require(&view.something),
                Readings::FIRST => condition.require(&view.something.clone().plus(&view.second, -1.0)),
                Readings::SECOND => condition.require(&view.second),
                _ => {}
            }
        }
        condition
    };
    let mut after_end = Vec::new();
    for (index, Transition { unit, effect, from }) in transitions.iter().enumerate() {
        let fires = condition(from, &effect.tests);
        network.set(*unit, &fires, Some(effect.read));
        stacks
            .iter()
            .zip(&effect.moves)
            .for_each(|(stack, change)| stack.set(&mut network, index, *change, &fires, effect.read));
        after_end.extend((effect.read == automaton.end()).then_some(fires));
    }
    let accepting = automaton
        .accept
        .iter()
        .unique()
        .map(|(state, tests)| (tests, *state))
        .sorted_by_key(|entry| entry.0.iter().map(Readings::bits).collect_vec());
    let by_tests = accepting.chunk_by(|entry| entry.0);
    let accepts =
        by_tests.into_iter().map(|(tests, group)| condition(&group.map(|entry| entry.1).collect_vec(), tests));
    let accepts = accepts.pad_using(1, |_| Condition::never()).map(|accepts| network.sign(&accepts)).collect_vec();

    let resets = automaton.counters.iter().any(|counter| counter.on.contains(&Count::Reset));
    let mut file = Blueprint::new(&format!("The machine {name}, compiled into {}", target.cell));
    file.set("cell", &*target.cell).set("alphabet", automaton.alphabet.0.iter().map(String::as_str).collect::<Entry>());
    file.set("task", &*format!("{ALL}{name}")).set("readout", "max(V @ h + v)");
    if halts {
        file.set("halt", "H @ h + k").set("max_extra_steps", Entry::number(automaton.max_extra_steps));
    }
    let gain = [GATE_GAIN, if resets { RESET_GAIN } else { 1 }][usize::from(is_linear)];
    file.table("params").set("gain", Entry::number(gain)).table("weights");
    network.write(&mut file, target);
    network.write_sums(&mut file, ["V", "v"], &accepts);
    if halts {
        network.write_sums(&mut file, ["H", "k"], &after_end.iter().map(Condition::shortfall).collect_vec());
    }
    let caveat = (is_linear && resets).then_some(
        "a ReLU unit has no gate, so a reset subtracts `gain` and clears only counts up to it; raise `gain` for wide formats",
    );
    Ok(Compiled { text: file.into_text(), units: network.len(), caveat })
}
