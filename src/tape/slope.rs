//! A tape in plain doubles, whatever its formats, run forward for values and backward for derivatives.

use super::instruction::{Action, Instruction, Span, table_position};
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
        match &instruction.action {
            Action::Map(op, [a, b]) => {
                results.for_each(|(at, result)| *result = value(*op, read[a.at(at)], read[b.at(at)]))
            }
            Action::Fma([a, b, c]) => {
                results.for_each(|(at, result)| *result = read[a.at(at)] * read[b.at(at)] + read[c.at(at)])
            }
            Action::MatVec { matrix, vector, .. } => {
                multiply(&matrices[*matrix], &read[vector.span.range()], &mut written[..instruction.result.span.len])
            }
            Action::Product { operands, terms, columns, .. } => {
                for (at, result) in results {
                    *result = Action::factors(operands, *terms, *columns, at).map(|[a, b]| read[a] * read[b]).sum();
                }
            }
            Action::Fold(op, operand, lines) => {
                for (at, result) in results {
                    let terms = lines.registers(operand, at).map(|register| read[register]);
                    *result = terms.reduce(|a, b| value(*op, a, b)).unwrap_or(0.0);
                }
            }
            action @ (Action::Move { .. } | Action::Select(_) | Action::Lookup(_) | Action::Scale { .. }) => {
                results.for_each(|(at, result)| *result = origin(action, at, read).map_or(f64::NAN, |from| read[from]));
            }
        }
    }
}

/// Four rows at a time, since each sum of a row waits for the one before.
fn multiply(matrix: &[f64], vector: &[f64], results: &mut [f64]) {
    let last = results.len() - 1;
    for (block, results) in results.chunks_mut(4).enumerate() {
        let rows = [0, 1, 2, 3].map(|row| &matrix[last.min(4 * block + row) * vector.len()..][..vector.len()]);
        // Adding to -0 changes no number.
        let mut totals = [-0.0; 4];
        for (term, factor) in vector.iter().enumerate() {
            totals.iter_mut().zip(rows).for_each(|(total, row)| *total += row[term] * factor);
        }
        results.iter_mut().zip(totals).for_each(|(result, total)| *result = total);
    }
}

/// The register that an element is a copy of, rounding aside.
fn origin(action: &Action, element: usize, frame: &[f64]) -> Option<usize> {
    match action {
        Action::Move { registers, .. } => Some(registers[element] as usize),
        Action::Select([condition, a, b]) => Some(if frame[condition.at(element)] != 0.0 { a } else { b }.at(element)),
        Action::Lookup([table, index]) => {
            Some(table.span.start + table_position(frame[index.at(element)], table.span.len)?)
        }
        Action::Scale { operand, .. } => Some(operand.at(element)),
        Action::Map(..) | Action::Fma(_) | Action::MatVec { .. } | Action::Product { .. } | Action::Fold(..) => None,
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
            match &instruction.action {
                Action::Map(op, pair) => {
                    let [a, b] = pair.map(|operand| operand.at(at));
                    let [by_a, by_b] = slopes(*op, [a, b, span.start + at]);
                    operands[a] += outer * by_a;
                    operands[b] += outer * by_b;
                }
                Action::MatVec { matrix, vector, .. } => {
                    let row = at * vector.span.len..(at + 1) * vector.span.len;
                    add_scaled(&mut operands[vector.span.range()], outer, &matrices[*matrix][row.clone()]);
                    add_scaled(&mut matrix_adjoints[*matrix][row], outer, &frame[vector.span.range()]);
                }
                Action::Fma(three) => {
                    let [a, b, c] = three.map(|operand| operand.at(at));
                    operands[a] += outer * frame[b];
                    operands[b] += outer * frame[a];
                    operands[c] += outer;
                }
                Action::Product { operands: pair, terms, columns, .. } => {
                    for [a, b] in Action::factors(pair, *terms, *columns, at) {
                        operands[a] += outer * frame[b];
                        operands[b] += outer * frame[a];
                    }
                }
                Action::Fold(Op::Add, operand, lines) => {
                    lines.registers(operand, at).for_each(|register| operands[register] += outer)
                }
                Action::Fold(_, operand, lines) => {
                    let chosen = lines.registers(operand, at).find(|&register| frame[register] == results[at]);
                    operands[chosen.unwrap_or(operand.span.start)] += outer;
                }
                action @ (Action::Move { .. } | Action::Select(_) | Action::Lookup(_) | Action::Scale { .. }) => {
                    if let Some(from) = origin(action, at, frame) {
                        operands[from] += outer;
                    }
                }
            }
        }
    }
}

/// Ends a step. One state's new value may be another's old one, so all are read before any is written.
pub fn store(stores: &[(Span, Span)], frame: &mut [f64]) {
    let stored: Vec<f64> = stores.iter().flat_map(|(new, _)| &frame[new.range()]).copied().collect();
    for (register, value) in stores.iter().flat_map(|(_, old)| old.range()).zip(stored) {
        frame[register] = value;
    }
}
