//! A tape in plain doubles, whatever its formats, run forward for values and backward for derivatives.

use super::{Action, Instruction};
use crate::number::Op;

pub fn value(op: Op, a: f64, b: f64) -> f64 {
    (op.entry().value)([a, b, b])
}

/// The derivatives of `result = op(a, b)`.
pub fn slopes(op: Op, a: f64, b: f64, result: f64) -> [f64; 2] {
    let [by_a, by_b, _] = (op.entry().slopes)([a, b, b], result);
    [by_a, by_b]
}

pub fn add_scaled(totals: &mut [f64], factor: f64, terms: &[f64]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += factor * term);
}

pub fn run(instructions: &[Instruction], matrices: &[Vec<f64>], frame: &mut [f64]) {
    for instruction in instructions {
        let (read, written) = frame.split_at_mut(instruction.result.span.start);
        let results = written[..instruction.result.span.len].iter_mut().enumerate();
        match instruction.action {
            Action::Map(op, [a, b]) => {
                results.for_each(|(at, result)| {
                    *result = value(op, read[a.span.broadcast(at)], read[b.span.broadcast(at)])
                });
            }
            Action::MatVec { matrix, vector, .. } => {
                for ((_, result), row) in results.zip(matrices[matrix].chunks_exact(vector.span.len)) {
                    *result = row.iter().zip(&read[vector.span.range()]).map(|(w, v)| w * v).sum();
                }
            }
            Action::Fold(op, vector) => {
                written[0] = read[vector.span.range()].iter().copied().reduce(|a, b| value(op, a, b)).unwrap_or(0.0);
            }
        }
    }
}

/// Passes the derivatives in `adjoint` from each result to its operands. `slopes` is given an operation, and the
/// registers of its operands and its result.
pub fn run_back(
    instructions: &[Instruction],
    matrices: [&mut [Vec<f64>]; 2],
    frame: &[f64],
    adjoint: &mut [f64],
    slopes: impl Fn(Op, [usize; 3]) -> [f64; 2],
) {
    let [matrices, matrix_adjoints] = matrices;
    for instruction in instructions.iter().rev() {
        let (span, results) = (instruction.result.span, &frame[instruction.result.span.range()]);
        let (operands, rest) = adjoint.split_at_mut(span.start);
        // Skipping a 0 keeps the infinite slope of a branch not taken out of the sum.
        for (at, &outer) in rest[..span.len].iter().enumerate().filter(|outer| *outer.1 != 0.0) {
            match instruction.action {
                Action::Map(op, pair) => {
                    let [a, b] = pair.map(|operand| operand.span.broadcast(at));
                    let [by_a, by_b] = slopes(op, [a, b, span.start + at]);
                    operands[a] += outer * by_a;
                    operands[b] += outer * by_b;
                }
                Action::MatVec { matrix, vector, .. } => {
                    let row = at * vector.span.len..(at + 1) * vector.span.len;
                    add_scaled(&mut operands[vector.span.range()], outer, &matrices[matrix][row.clone()]);
                    add_scaled(&mut matrix_adjoints[matrix][row], outer, &frame[vector.span.range()]);
                }
                Action::Fold(Op::Add, vector) => {
                    operands[vector.span.range()].iter_mut().for_each(|inner| *inner += outer)
                }
                Action::Fold(_, vector) => {
                    let chosen = vector.span.range().find(|&register| frame[register] == results[0]);
                    operands[chosen.unwrap_or(vector.span.start)] += outer;
                }
            }
        }
    }
}
