//! Bounds on all that a model can do. `docs/proofs.md` has the argument.
//!
//! `flatten` writes the rounded run and the true one into a `circuit`, and `errors` adds their differences. `ranges`
//! bounds each of those three parts in turn, by boxes that `split` makes tight and by the `linear` part's `response`.

mod circuit;
mod errors;
mod flatten;
mod linear;
mod ranges;
mod response;
mod split;

use std::sync::Arc;

use itertools::Itertools;

use self::circuit::{Circuit, Id, Node};
use self::errors::Errors;
use self::flatten::Flat;
use self::ranges::Ranges;
use self::split::End;
use super::query::Query;
use crate::exec::{Abort, Deadline};
use crate::number::{Interval, Op, Precision, Role, Value};
use crate::tape::{Action, Tape};

/// The most operations in a step, and the most for which an error is followed through each of them.
pub const MOST_OPERATIONS: u64 = 100_000;
const MOST_FOR_ERRORS: u64 = 20_000;

pub struct Proof {
    circuit: Circuit,
    ranges: Ranges,
    /// The rounded run and the true one.
    runs: [(Arc<Tape>, Flat); 2],
    /// For each node of the rounded run, that of its error, if the two runs go step for step.
    errors: Vec<Id>,
    /// For each variable in question, the differences between the runs.
    differences: Vec<Vec<Id>>,
    pub never_overflows: bool,
}

fn operations(tape: &Tape) -> u64 {
    let tables = tape.instructions.iter().map(|instruction| match &instruction.action {
        Action::Lookup([table, _]) => (table.span.len * instruction.result.span.len) as u64 / 16,
        _ => 0,
    });
    tape.cost() + tables.sum::<u64>()
}

/// Why nothing can be proved of a tape, if that is so.
fn obstacle(tape: &Tape) -> Option<String> {
    if operations(tape) > MOST_OPERATIONS {
        return Some(format!("a step has {} operations, and proofs are for up to {MOST_OPERATIONS}", operations(tape)));
    }
    let mut instructions = tape.instructions.iter();
    let scaled =
        instructions.find(|of| matches!(of.action, Action::Scale { scaled, .. } if scaled.affine().is_none()))?;
    Some(format!("the scale of `{}` follows its values, and proofs are for fixed scales", scaled.variable))
}

impl Proof {
    /// Or else why there is none.
    pub fn new(query: &Query, deadline: &Deadline) -> Result<Result<Self, String>, Abort> {
        Self::with_change(query, deadline, |_| ())
    }

    /// `change` is for tests, which must notice a prover that is wrong.
    pub(super) fn with_change(
        query: &Query,
        deadline: &Deadline,
        change: impl FnOnce(&mut Circuit),
    ) -> Result<Result<Self, String>, Abort> {
        let (search, own) = (&query.search, query.search.own_tape()?);
        if let Some(obstacle) = obstacle(&own) {
            return Ok(Err(obstacle));
        }
        let is_twin = search.model.0.graph.reference.is_none() && own.runs[0].scales.is_empty();
        let mut ideal =
            Precision::rational(1 << 12, false).in_role(if is_twin { Role::Final } else { Role::Reference });
        ideal.bias = is_twin && search.pinned().bias;
        let ideal = search.model.0.tape(&search.params, &[&ideal])?;
        if let Some(obstacle) = obstacle(&ideal) {
            return Ok(Err(obstacle));
        }

        let (mut circuit, mut ranges) = (Circuit::default(), Ranges::new(query.steps));
        let inputs = query.inputs.outer.iter().map(|range| circuit.add(Node::Input(*range))).collect_vec();
        let rounded = Flat::new(&mut circuit, &own, (&own.start(Value::clone), &own.matrices), &inputs, true);
        change(&mut circuit);
        ranges.extend(&circuit, true, deadline)?;
        let never_overflows =
            !query.has_overflowing_constant(&own) && never_overflows(&circuit, &ranges, &rounded, query);

        let (true_tape, start) =
            if is_twin { (own.clone(), own.start_as_in(&ideal)) } else { (ideal.clone(), ideal.start(Value::clone)) };
        let truth = Flat::new(&mut circuit, &true_tape, (&start, &ideal.matrices), &inputs, false);
        ranges.extend(&circuit, true, deadline)?;

        let has_errors = is_twin && operations(&own) <= MOST_FOR_ERRORS;
        let errors = if has_errors { Errors::add(&mut circuit, &rounded, &truth) } else { Vec::new() };
        let mut differences = |name: &String| {
            let pairs = rounded.variable(&own, name).into_iter().zip(truth.variable(&true_tape, name));
            pairs.filter(|_| !has_errors).map(|(own, truth)| circuit.apply(Op::Sub, own, truth)).collect()
        };
        let differences = query.variables.iter().map(&mut differences).collect();
        ranges.extend(&circuit, false, deadline)?;
        let runs = [(own, rounded), (true_tape, truth)];
        Ok(Ok(Self { circuit, ranges, runs, errors, differences, never_overflows }))
    }

    /// Why a variable lacks a bound on its size or its error.
    pub fn lack(&self, name: &str) -> &'static str {
        let mut nodes = self.runs.iter().flat_map(|(tape, flat)| flat.variable(tape, name));
        match nodes.any(|node| self.ranges.known[node].is_broken) {
            true => "an infinity, or an operation with no value, cannot be ruled out",
            false => "no range was found that the states are sure to keep to",
        }
    }

    /// The largest magnitude and the largest error of the variable at a position among those in question.
    pub fn bounds(&self, name: &str, position: usize) -> [f64; 2] {
        let [own, truth] = self.runs.each_ref().map(|(tape, flat)| flat.variable(tape, name));
        let errors = match self.errors.as_slice() {
            [] => self.differences[position].clone(),
            errors => own.iter().map(|node| errors[node - self.runs[0].1.nodes.start]).collect(),
        };
        let is_broken = own.iter().chain(&truth).any(|node| self.ranges.known[*node].is_broken);
        let error = if is_broken { f64::INFINITY } else { self.ranges.magnitude(&self.circuit, &errors) };
        [self.ranges.magnitude(&self.circuit, &own), error]
    }
}

fn never_overflows(circuit: &Circuit, ranges: &Ranges, rounded: &Flat, query: &Query) -> bool {
    let mut doubts = Vec::new();
    for node in rounded.nodes.clone().filter(|node| query.samples_overflow || !rounded.samples.contains(node)) {
        let Node::Round(operand, rounding) = circuit.nodes[node] else { continue };
        let (grid, range) = (circuit.grid(rounding), ranges.known[operand]);
        if !grid.round(range).1 {
            continue;
        }
        // The ends of a wide format lie between two doubles.
        let [low, high] = [grid.range.low.next_up(), grid.range.high.next_down()];
        let safe = if grid.round(grid.range).1 { Interval::new(low, high) } else { grid.range };
        if !range.is_bounded() || grid.round(safe).1 {
            return false;
        }
        doubts.extend(End::both(operand).map(|end| (end, end.of(safe))));
    }
    ranges.prove(circuit, &doubts)
}
