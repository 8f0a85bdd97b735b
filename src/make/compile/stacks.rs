//! The units of a stack, after Siegelmann and Sontag.
//!
//! A stack is one number in base 4 with the digits 1 and 3, the top first. Each rule has a unit that holds
//! the new number if the rule fires and 0 if not, so the stack is their sum. Likewise for its top symbol.

use super::network::{Condition, Network, Sum};
use super::{Transition, View};
use crate::task::automaton::{Automaton, Move};

pub struct Stack {
    view: View,
    number: Sum,
    /// For each transition, the units that say whether anything is left and what is on top. A push needs none.
    tops: Vec<Option<[usize; 2]>>,
    numbers: Vec<usize>,
}

/// Adds the units of every stack. The numbers come last, so that a row sums its whole-number terms first.
pub fn add(network: &mut Network, automaton: &Automaton, transitions: &[Transition<'_>]) -> Vec<Stack> {
    let mut stacks = Vec::new();
    for (index, name) in automaton.stacks.iter().enumerate() {
        let mut view = View::default();
        let top = |&Transition { unit, effect, .. }: &Transition<'_>| {
            if let Some(symbol) = effect.moves[index].push {
                view.something.terms.push((unit, 1.0));
                view.second.terms.push((unit, symbol as f64));
                return None;
            }
            let units = ["is not empty", "has its second symbol on top"]
                .map(|fact| network.add(format!("unit {unit} is on and {name} {fact}")));
            view.something.terms.push((units[0], 1.0));
            view.second.terms.push((units[1], 1.0));
            Some(units)
        };
        let tops = transitions.iter().map(top).collect();
        stacks.push(Stack { view, number: Sum::default(), tops, numbers: Vec::new() });
    }
    for (stack, name) in stacks.iter_mut().zip(&automaton.stacks) {
        stack.numbers =
            transitions.iter().map(|rule| network.add(format!("{name}, if unit {} is on", rule.unit))).collect();
        stack.number.terms = stack.numbers.iter().map(|&unit| (unit, 1.0)).collect();
    }
    stacks
}

impl Stack {
    pub fn view(&self) -> View {
        self.view.clone()
    }

    /// Sets the units of one transition.
    pub fn set(&self, network: &mut Network, transition: usize, change: Move, fires: &Condition, symbol: usize) {
        let mut number = self.number.clone();
        if change.pop {
            number = number.times(4.0).plus(&self.view.second, -2.0).shifted(-1.0);
        }
        if let Some(top) = change.push {
            number = number.times(0.25).shifted(0.25 + 0.5 * top as f64);
        }
        // The number is 0, or in [1/4, 1/2), or in [3/4, 1).
        let facts = match change.pop {
            true => [(number.times(4.0), 4.0), (number.times(4.0).shifted(-2.0), 2.0)],
            false => [(self.view.something.clone(), 1.0), (self.view.second.clone(), 1.0)],
        };
        for (&unit, fact) in self.tops[transition].iter().flatten().zip(facts) {
            network.set_value(unit, fact, fires, symbol);
        }
        network.set_value(self.numbers[transition], (number, 1.0), fires, symbol);
    }
}
