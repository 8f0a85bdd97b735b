//! The units of a counter.
//!
//! The units that tell its sign work from the count before the symbol and from the symbol, so they are up
//! to date in the same step as the count.

use super::View;
use super::network::{Network, Sum, Unit, Weight};
use super::target::Units;
use crate::task::automaton::{Count, Counter};

pub fn add(network: &mut Network, counter: &Counter) -> View {
    let something = if network.kind == Units::Gated { gated(network, counter) } else { difference(network, counter) };
    View { something, ..View::default() }
}

const SIDES: [(f64, &str); 2] = [(1.0, ">"), (-1.0, "<")];

/// One cell, which shows tanh of the count.
fn gated(network: &mut Network, Counter { name, on }: &Counter) -> Sum {
    let cell = network.push(format!("counter {name}"), Unit { counts: Some(on.clone()), ..Unit::default() });
    SIDES.iter().fold(Sum::default(), |nonzero, &(side, relation)| {
        // 64 tanh(count) is 0, 48.7 and 61.7 at 0, 1 and 2. Each pivot lies between two of those, and has three bits.
        let pivot = |count: &Count| match f64::from(count.step()) * side {
            _ if *count == Count::Reset => 80.0,
            1.0 => -24.0,
            0.0 => 24.0,
            _ => 56.0,
        };
        let input = on.iter().map(|count| Weight::plain(-pivot(count))).collect();
        let unit = Unit { input, plain: Sum::of(cell).times(64.0 * side), ..Unit::default() };
        nonzero.plus(&Sum::of(network.push(format!("{name} {relation} 0"), unit)), 1.0)
    })
}

/// Two units that only grow, whose difference is the count.
fn difference(network: &mut Network, Counter { name, on }: &Counter) -> Sum {
    let input = |step: &dyn Fn(f64) -> f64| {
        let weight = |count: &Count| match count {
            Count::Reset => Weight::gains(-1.0),
            _ => Weight::plain(step(count.step().into())),
        };
        on.iter().map(weight).collect()
    };
    let count = [(1.0, "increments"), (-1.0, "decrements")].iter().fold(Sum::default(), |count, &(side, noun)| {
        let unit =
            Unit { input: input(&|step| (step * side).max(0.0)), plain: Sum::of(network.len()), ..Unit::default() };
        count.plus(&Sum::of(network.push(format!("{noun} of {name}"), unit)), side)
    });
    // relu(k) - relu(k - 1) is 1 if the whole number k is above 0, and otherwise 0.
    itertools::iproduct!(SIDES, [0.0, 1.0]).fold(Sum::default(), |nonzero, ((side, relation), past)| {
        let unit = Unit { input: input(&|step| step * side - past), plain: count.times(side), ..Unit::default() };
        let unit = network.push(format!("by how much {name} {relation} {}", side * past + 0.0), unit);
        nonzero.plus(&Sum::of(unit), 1.0 - 2.0 * past)
    })
}
