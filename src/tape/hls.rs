//! Division as HLS does it: the type of a quotient follows from that of its numerator.

use crate::graph::{Graph, Source};
use crate::number::{Envelope, Family, Fixed, Format, Op, Precision, Rounding};

/// More bits than a quotient of fixed-point values needs. Only an operand in a wide float can ask for more.
const WIDEST: i64 = 1 << 16;

fn last_place(format: Format) -> Option<i64> {
    match format.family {
        Family::Fixed(fixed) => Some(fixed.unit),
        Family::Float(_) | Family::Exact | Family::Unrounded { .. } => None,
    }
}

/// For each node under `+fused`, the exponent of the last place of its type. A float has none.
pub fn last_places(graph: &Graph, precision: &Precision, reads_samples: bool) -> Vec<Option<i64>> {
    let weight = |name: &str| last_place(precision.weight(name).format());
    let mut places: Vec<Option<i64>> = Vec::with_capacity(graph.nodes.len());
    for equation in graph.all_equations() {
        let own = last_place(precision.format_of(&equation.variable));
        let product = |a: Option<i64>, b: Option<i64>| Some((a? + b?).clamp(-WIDEST / 2, WIDEST / 2));
        let finer = |a: Option<i64>, b: Option<i64>| Some(a?.min(b?));
        for node in &graph.nodes[equation.nodes.clone()] {
            places.push(match node.source {
                Source::Input(input) if reads_samples => {
                    last_place(precision.input(&graph.named_inputs[input].name).format())
                }
                Source::Input(_) | Source::Literal { exact: true, .. } => Some(0),
                Source::State(state) => last_place(precision.state(&graph.states[state].name).format()),
                Source::Carried(index) => places[graph.carried[index].1],
                Source::Constant(ref name) => weight(name),
                Source::Literal { .. } => own,
                Source::Assign(_) => last_place(precision.variable(&equation.variable).format()),
                Source::Scale(_, a) | Source::View(a, _) | Source::Fold(_, a, _) | Source::Lookup([a, _]) => places[a],
                Source::Move { ref parts, .. } => parts.iter().map(|&part| places[part]).reduce(finer).flatten(),
                Source::Select([_, a, b]) => finer(places[a], places[b]),
                Source::MatVec(ref name, vector) => product(weight(name), places[vector]),
                Source::Product([a, b]) => product(places[a], places[b]),
                Source::Fma([a, b, c]) => finer(product(places[a], places[b]), places[c]),
                Source::Map(op, [a, b]) => match op {
                    Op::Mul | Op::Fma => product(places[a], places[b]),
                    Op::Div if precision.is_hls(&equation.variable) => finer(places[a], own).or(own),
                    Op::Div | Op::Pow | Op::Atan2 | Op::Function(_) => own,
                    Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => Some(0),
                    Op::Ceil | Op::Trunc | Op::Round | Op::Sign => places[a],
                    Op::Add | Op::Sub | Op::Mod | Op::Min | Op::Max => finer(places[a], places[b]),
                    Op::Copy | Op::Neg | Op::Abs | Op::Floor | Op::Relu | Op::Satlin => places[a],
                },
            });
        }
    }
    places
}

/// The format of a quotient in an equation of `format`. It truncates toward zero, and has room for any finite result.
pub fn quotient(format: Format, numerator_place: Option<i64>, numerator: Envelope, divisor: Envelope) -> Format {
    let Family::Fixed(fixed) = format.family else { return format };
    let unit = numerator_place.map_or(fixed.unit, |place| place.min(fixed.unit));
    // No divisor but 0 is smaller than its own last place.
    let top = (numerator.top - divisor.unit).max(fixed.unit + i64::from(fixed.width)) + 1;
    let width = (top + 1 - unit).min(WIDEST) as u32;
    Format { family: Family::Fixed(Fixed { width, signed: true, unit }), rounding: Rounding::Zero, ..format }
}
