//! Instructions in fp32 for several words side by side, forward for values and backward for derivatives.
//!
//! The usual operations of a cell have loops of their own. Any other goes word by word through `tape::slope`.

use std::ops::Range;

use itertools::izip;

use super::lane::{Lanes, WORDS};
use crate::number::{Function, Op};
use crate::tape::{Action, Instruction, Operand, slope};

/// A matrix, and its transpose, row by row.
#[derive(Clone, Default)]
pub struct Weights {
    pub by_row: Vec<f32>,
    pub by_column: Vec<f32>,
}

/// How many sums are formed at once, so that none waits for its own last addition.
const SUMS: usize = 5;

/// Hands `take` each row of `matrix` times `vector`.
#[inline(always)]
fn multiply(matrix: &[f32], vector: &[Lanes], results: &mut [Lanes], take: impl Fn(&mut Lanes, Lanes)) {
    let terms = vector.len();
    let (groups, rest) = results.as_chunks_mut::<SUMS>();
    let (grouped, other_rows) = matrix.split_at(groups.len() * SUMS * terms);
    for (results, rows) in groups.iter_mut().zip(grouped.chunks_exact(SUMS * terms)) {
        let rows: [&[f32]; SUMS] = std::array::from_fn(|row| &rows[row * terms..][..terms]);
        let mut sums = [Lanes::ZERO; SUMS];
        for term in 0..terms {
            for row in 0..SUMS {
                sums[row] += Lanes::all(rows[row][term]) * vector[term];
            }
        }
        results.iter_mut().zip(sums).for_each(|(result, sum)| take(result, sum));
    }
    for (result, row) in rest.iter_mut().zip(other_rows.chunks_exact(terms)) {
        let mut sum = Lanes::ZERO;
        row.iter().zip(vector).for_each(|(weight, term)| sum += Lanes::all(*weight) * *term);
        take(result, sum);
    }
}

#[inline(always)]
fn each(operands: &[Operand; 2], read: &[Lanes], results: &mut [Lanes], op: impl Fn(Lanes, Lanes) -> Lanes) {
    let [a, b] = operands.each_ref().map(|operand| &read[operand.span.range()]);
    if a.len() == results.len() && b.len() == results.len() {
        for (result, a, b) in izip!(results, a, b) {
            *result = op(*a, *b);
        }
    } else {
        for (at, result) in results.iter_mut().enumerate() {
            *result = op(read[operands[0].at(at)], read[operands[1].at(at)]);
        }
    }
}

#[inline(always)]
pub fn run(instructions: &[Instruction], matrices: &[Weights], frame: &mut [Lanes]) {
    for instruction in instructions {
        let (read, written) = frame.split_at_mut(instruction.result.span.start);
        let results = &mut written[..instruction.result.span.len];
        macro_rules! each {
            ($operands:expr, |$a:pat_param, $b:pat_param| $value:expr) => {
                each(
                    $operands,
                    read,
                    results,
                    #[inline(always)]
                    |$a, $b| $value,
                )
            };
        }
        match &instruction.action {
            Action::MatVec { matrix, vector, .. } => {
                multiply(&matrices[*matrix].by_row, &read[vector.span.range()], results, |result, sum| *result = sum);
            }
            Action::Map(Op::Add, operands) => each!(operands, |a, b| a + b),
            Action::Map(Op::Sub, operands) => each!(operands, |a, b| a - b),
            Action::Map(Op::Mul, operands) => each!(operands, |a, b| a * b),
            Action::Map(Op::Relu, operands) => each!(operands, |a, _| a.map(|a| if a > 0.0 { a } else { 0.0 })),
            Action::Map(Op::Function(Function::Sigmoid), operands) => each!(operands, |a, _| a.sigmoid()),
            Action::Map(Op::Function(Function::Tanh), operands) => each!(operands, |a, _| a.tanh()),
            _ => run_slowly(instruction, frame),
        }
    }
}

/// Passes the derivatives in `adjoint` from each result to its operands, but not to the one-hot `input`.
#[inline(always)]
pub fn run_back(
    instructions: &[Instruction],
    (matrices, matrix_adjoints): (&[Weights], &mut [Vec<Lanes>]),
    (frame, adjoint): (&[Lanes], &mut [Lanes]),
    input: &Range<usize>,
) {
    for instruction in instructions.iter().rev() {
        let span = instruction.result.span;
        let (inner, rest) = adjoint.split_at_mut(span.start);
        let (outer, results) = (&rest[..span.len], &frame[span.range()]);
        // Adds the derivative of each result, times a slope, to the operand that it met.
        macro_rules! pass {
            ($operand:expr, |$at:pat_param, $result:pat_param, $outer:ident| $value:expr) => {
                for (at, (&$result, &$outer)) in results.iter().zip(outer).enumerate() {
                    let $at = at;
                    inner[$operand.at(at)] += $value;
                }
            };
        }
        match &instruction.action {
            Action::MatVec { matrix, vector, .. } => {
                let terms = &frame[vector.span.range()];
                for (row, outer) in matrix_adjoints[*matrix].chunks_exact_mut(terms.len()).zip(outer) {
                    row.iter_mut().zip(terms).for_each(|(slope, term)| *slope += *outer * *term);
                }
                if vector.span.range() != *input {
                    let slopes = &mut inner[vector.span.range()];
                    multiply(&matrices[*matrix].by_column, outer, slopes, |slope, sum| *slope += sum);
                }
            }
            Action::Map(Op::Add, [a, b]) => {
                pass!(a, |_, _, outer| outer);
                pass!(b, |_, _, outer| outer);
            }
            Action::Map(Op::Sub, [a, b]) => {
                pass!(a, |_, _, outer| outer);
                pass!(b, |_, _, outer| Lanes::ZERO - outer);
            }
            Action::Map(Op::Mul, [a, b]) => {
                pass!(a, |at, _, outer| outer * frame[b.at(at)]);
                pass!(b, |at, _, outer| outer * frame[a.at(at)]);
            }
            Action::Map(Op::Relu, [a, _]) => pass!(a, |_, y, outer| outer.masked(y)),
            Action::Map(Op::Function(Function::Sigmoid), [a, _]) => {
                pass!(a, |_, y, outer| outer * y * (Lanes::ONE - y))
            }
            Action::Map(Op::Function(Function::Tanh), [a, _]) => pass!(a, |_, y, outer| outer * (Lanes::ONE - y * y)),
            _ => run_back_slowly(instruction, frame, adjoint),
        }
    }
}

/// The registers that an instruction reads or writes, of one word, among others that are 0.
fn of_word(instruction: &Instruction, registers: &[Lanes], word: usize) -> Vec<f64> {
    let mut doubles = vec![0.0; instruction.result.span.range().end];
    for register in instruction.operands().iter().chain([&instruction.result]).flat_map(|used| used.span.range()) {
        doubles[register] = registers[register].0[word].into();
    }
    doubles
}

#[inline(never)]
fn run_slowly(instruction: &Instruction, frame: &mut [Lanes]) {
    for word in 0..WORDS {
        let mut values = of_word(instruction, frame, word);
        slope::run(std::slice::from_ref(instruction), &[], &mut values);
        instruction.result.span.range().for_each(|register| frame[register].0[word] = values[register] as f32);
    }
}

#[inline(never)]
fn run_back_slowly(instruction: &Instruction, frame: &[Lanes], adjoint: &mut [Lanes]) {
    for word in 0..WORDS {
        let (values, mut slopes) = (of_word(instruction, frame, word), of_word(instruction, adjoint, word));
        let local = |op, [a, b, result]: [usize; 3]| slope::slopes(op, values[a], values[b], values[result]);
        slope::run_back(std::slice::from_ref(instruction), [&mut [], &mut []], &values, &mut slopes, local);
        for register in instruction.operands().iter().flat_map(|operand| operand.span.range()) {
            adjoint[register].0[word] = slopes[register] as f32;
        }
    }
}
