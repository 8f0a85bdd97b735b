//! The comparisons, choices and tables at which a run takes another way than its reference.
//!
//! No slope leads back through one, so the leap of its result is laid to the small differences in its operands.

use itertools::Itertools;
use rug::Integer;

use crate::number::Op;
use crate::tape::{Action, Instruction, slope};

pub struct Flip {
    pub step: Integer,
    pub expression: String,
    /// Its result, and then the operand that differs the most: each in the model's run and in the reference's.
    pub results: [f64; 2],
    pub operands: [f64; 2],
    /// Whether the reference is exactly at the jump.
    pub is_tie: bool,
}

/// How far the result of one element has leapt, and the registers that decide that.
pub struct Leap {
    pub size: f64,
    deciders: Vec<usize>,
}

impl Leap {
    /// Between the registers of a step in the run and in the reference, if there is one.
    pub fn find(instruction: &Instruction, element: usize, [own, shadow]: [&[f64]; 2]) -> Option<Self> {
        let result = instruction.result.span.start + element;
        let moved = |register: usize| own[register] - shadow[register];
        let (size, deciders) = match &instruction.action {
            Action::Map(op, operands) if op.jumps() => {
                let [a, b] = operands.map(|operand| operand.at(element));
                let [by_a, by_b] = slope::slopes(*op, shadow[a], shadow[b], shadow[result]);
                (moved(result) - by_a * moved(a) - by_b * moved(b), vec![a, b])
            }
            Action::Select([condition, ..]) => {
                let at = condition.at(element);
                (if (own[at] == 0.0) == (shadow[at] == 0.0) { 0.0 } else { moved(result) }, vec![at])
            }
            Action::Lookup([_, index]) => (moved(result), vec![index.at(element)]),
            _ => return None,
        };
        let deciders = deciders.into_iter().dedup().filter(|at| moved(*at) != 0.0).collect_vec();
        (size.abs() > moved(result).abs() / 2.0 && size.is_finite() && !deciders.is_empty())
            .then_some(Self { size, deciders })
    }

    /// Adds to the influence of each decider what makes its difference account for its share of the leap.
    pub fn pass_on(&self, influence: f64, [own, shadow]: [&[f64]; 2], influences: &mut [f64]) {
        let total: f64 = self.deciders.iter().map(|at| (own[*at] - shadow[*at]).abs()).sum();
        for &at in &self.deciders {
            influences[at] += influence * self.size / total * (own[at] - shadow[at]).signum();
        }
    }

    pub fn describe(&self, instruction: &Instruction, element: usize, frames: [&[f64]; 2], step: &Integer) -> Flip {
        let distance = |at: &&usize| (frames[0][**at] - frames[1][**at]).abs();
        let decider = *self.deciders.iter().max_by(|a, b| distance(a).total_cmp(&distance(b))).expect("a leap has one");
        let is_tie = match &instruction.action {
            Action::Map(op, [a, b]) if op.is_comparison() => frames[1][a.at(element)] == frames[1][b.at(element)],
            Action::Map(Op::Floor | Op::Ceil | Op::Trunc, _) => frames[1][decider].fract() == 0.0,
            _ => false,
        };
        Flip {
            is_tie,
            step: step.clone(),
            expression: instruction.place.text().split_whitespace().join(" "),
            results: frames.map(|frame| frame[instruction.result.span.start + element]),
            operands: frames.map(|frame| frame[decider]),
        }
    }
}
