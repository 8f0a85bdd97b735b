//! The kernel of last resort, for any format, mode and type of register.
//!
//! It takes the operands as pairs of doubles, and leaves NaN wherever that does not settle a result.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::call::{Call, Outcome};
use super::carrier::has_nan;
use super::infinities::AtInfinity;
use super::loops::{self, Spread};
use super::pair_ops::{PairOps, Pairs};
use super::pair_rounder::{Block, PairRounder};
use super::simd::{Isa, LANES};
use super::squash::bits_below_one;

use crate::base::aligned::Aligned;
use crate::exec::domain::{Held, Number};
use crate::number::double::DoubleRounding;
use crate::number::{Entries, Function, Matrix, Op};
use crate::tape::{Action, Instruction, Operand, Tape};

/// With more bits than this, the estimate of `sigmoid` or `tanh` would too often be in doubt.
const MOST_ESTIMATED_BITS: i64 = 42;

pub struct PairKernel {
    action: Action,
    matrix: Option<Arc<Matrix>>,
    /// For an operation that makes no new bits.
    exactly: Option<loops::Map<f64>>,
    at_infinity: Option<AtInfinity>,
    rounder: PairRounder,
    /// Whether a NaN can be a fault.
    can_be_invalid: bool,
}

/// All the numbers of an operand.
#[derive(Default)]
struct Parts {
    highs: Aligned<f64>,
    lows: Aligned<f64>,
    held: Held,
}

/// The operands of an instruction, and which of its results a block holds.
struct Operands<'a> {
    parts: &'a [Parts; 3],
    lanes: usize,
    /// Whether a NaN may stand for something else: a fault, or an operand that is no double.
    doubts_nan: bool,
    /// Those of one word, or one element of all the words.
    elements: Range<usize>,
}

impl Operands<'_> {
    /// `place` tells which of the operand's numbers an element meets.
    #[inline(always)]
    fn fetch(&self, operand: usize, place: impl Fn(usize) -> usize, block: &mut Pairs) {
        let Parts { highs, lows, held } = &self.parts[operand];
        self.fetch_part(highs, &place, &mut block.highs);
        block.has_lows = held.has_lows;
        if held.has_lows {
            self.fetch_part(lows, &place, &mut block.lows);
        }
    }

    #[inline(always)]
    fn fetch_part(&self, doubles: &[f64], place: impl Fn(usize) -> usize, block: &mut Block) {
        if self.lanes == LANES {
            block.0.copy_from_slice(&doubles[place(self.elements.start) * LANES..][..LANES]);
        } else {
            block.0.iter_mut().zip(self.elements.clone()).for_each(|(slot, element)| *slot = doubles[place(element)]);
        }
    }

    #[inline(always)]
    fn broadcast(&self, operands: &[Operand], blocks: &mut [Pairs]) {
        for (position, (operand, block)) in operands.iter().zip(blocks).enumerate() {
            self.fetch(position, |element| operand.at(element) - operand.span.start, block);
        }
    }

    /// One column of the rows that the elements stand for.
    #[inline(always)]
    fn weights(&self, matrix: &Matrix, column: usize, Pairs { highs: block, has_lows, .. }: &mut Pairs) {
        *has_lows = false;
        matrix.column(self.elements.start, column, &mut block.0[..self.elements.len()]);
        if self.lanes == LANES {
            block.0 = [block.0[0]; LANES];
        }
    }
}

impl PairKernel {
    pub fn new(isa: Isa, tape: &Tape, instruction: &Instruction, grid: &DoubleRounding) -> Option<Self> {
        let (mut matrix, mut exactly) = (None, None);
        match instruction.action {
            Action::Map(Op::Function(Function::Sigmoid | Function::Tanh), _) => {
                if bits_below_one(&grid.format) > MOST_ESTIMATED_BITS {
                    return None;
                }
            }
            Action::Map(Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Copy | Op::Function(Function::Sqrt), _) => {}
            Action::Map(Op::Mod | Op::Pow | Op::Atan2 | Op::Fma | Op::Function(_), _) => return None,
            Action::Fold(Op::Add, ..) | Action::Fma(_) | Action::Product { .. } => {}
            Action::Map(op, _) | Action::Fold(op, ..) => exactly = Some(loops::unrounded(isa, op)),
            Action::MatVec { matrix: position, .. } => {
                let is_packed = matches!(tape.matrices[position].entries, Entries::Singles(_) | Entries::Doubles(_));
                matrix = Some(is_packed.then(|| tape.matrices[position].clone())?);
            }
            Action::Move { .. } | Action::Select(_) | Action::Lookup(_) | Action::Scale { .. } => return None,
        }
        let (action, can_be_invalid) = (instruction.action.clone(), instruction.can_be_invalid);
        let at_infinity = if let Action::Map(op, _) = action { AtInfinity::new(op, grid) } else { None };
        Some(Self { action, matrix, exactly, at_infinity, rounder: PairRounder::new(grid)?, can_be_invalid })
    }

    pub fn run<N: Number>(&self, isa: Isa, call: Call<'_, N>) -> Outcome {
        thread_local!(static SCRATCH: RefCell<([Parts; 3], [Pairs; 5])> = RefCell::new((Default::default(), [Pairs::ONES; 5])));
        let (lanes, streams) = (call.lanes, call.streams);
        SCRATCH.with_borrow_mut(|(parts, blocks)| {
            let mut doubts_nan = self.can_be_invalid;
            for (Parts { highs, lows, held }, operand) in parts.iter_mut().zip(self.action.operands()) {
                let numbers = call.numbers(operand.span);
                if highs.len() < numbers.len() {
                    [*highs, *lows] = [(); 2].map(|()| Aligned::new(vec![0.0; numbers.len()]));
                }
                isa.run(
                    #[inline(always)]
                    || *held = N::to_pairs(numbers, highs, lows),
                );
                doubts_nan |= held.has_lows || held.has_others;
            }
            let mut ops = PairOps::new(isa, &self.rounder);
            // The lanes past a short block are computed too, and must raise no doubt.
            if lanes < LANES {
                blocks.iter_mut().for_each(|block| *block = Pairs::ONES);
            }
            for (position, result) in call.result.chunks_mut(LANES).enumerate() {
                let elements = if lanes == LANES {
                    position..position + 1
                } else {
                    position * LANES..position * LANES + result.len()
                };
                let [total, rest @ ..] = blocks;
                isa.run(
                    #[inline(always)]
                    || {
                        match streams {
                            [stream] => ops.start_block(result.len(), |lane| stream.starting_at(elements.start + lane)),
                            _ => ops.start_block(result.len(), |lane| streams[lane].starting_at(position)),
                        }
                        self.compute(&mut ops, &Operands { parts, lanes, doubts_nan, elements }, total, rest);
                        ops.has_doubts |= doubts_nan && has_nan(&total.highs.0[..result.len()]);
                    },
                );
                let highs = &total.highs.0[..result.len()];
                isa.run(
                    #[inline(always)]
                    || match total.has_lows {
                        true => N::from_pairs(highs, &total.lows.0, result),
                        false => N::from_doubles(highs, result),
                    },
                );
            }
            if ops.has_doubts { Outcome::InDoubt } else { Outcome::Changed }
        })
    }

    #[inline(always)]
    fn compute(&self, ops: &mut PairOps<'_>, operands: &Operands<'_>, total: &mut Pairs, spare: &mut [Pairs; 4]) {
        match &self.action {
            Action::Map(op, both) => {
                operands.broadcast(both, spare);
                let [a, b, ..] = spare;
                let had_doubts = std::mem::take(&mut ops.has_doubts);
                ops.draw(0);
                self.apply(ops, *op, [a, b], operands.doubts_nan, total);
                if let Some(at_infinity) = self.at_infinity.as_ref().filter(|_| ops.has_doubts) {
                    ops.has_doubts = at_infinity.settle([&a.highs, &b.highs], &mut total.highs);
                }
                ops.has_doubts |= had_doubts;
            }
            Action::Fma(all) => {
                operands.broadcast(all, spare);
                ops.draw(0);
                ops.fma([&spare[0], &spare[1], &spare[2]], total);
            }
            Action::Fold(op, _, lines) => {
                let [term, before, ..] = spare;
                operands.fetch(0, |line| lines.place(line, 0), total);
                for turn in 1..lines.terms {
                    operands.fetch(0, |line| lines.place(line, turn), term);
                    before.clone_from(total);
                    ops.draw(turn);
                    self.apply(ops, *op, [before, term], operands.doubts_nan, total);
                }
            }
            Action::MatVec { vector, fma, .. } => {
                let matrix = self.matrix.as_ref().expect("a product has its weights");
                dot(
                    ops,
                    vector.span.len,
                    *fma,
                    (total, spare),
                    #[inline(always)]
                    |term, a, b| {
                        operands.weights(matrix, term, a);
                        operands.fetch(0, |_| term, b);
                    },
                );
            }
            Action::Product { terms, columns, fma, .. } => {
                let (mut rows, mut in_row) = ([0; LANES], [0; LANES]);
                for element in operands.elements.clone() {
                    (rows[element % LANES], in_row[element % LANES]) = (element / columns, element % columns);
                }
                dot(
                    ops,
                    *terms,
                    *fma,
                    (total, spare),
                    #[inline(always)]
                    |term, a, b| {
                        operands.fetch(0, |element| rows[element % LANES] * terms + term, a);
                        operands.fetch(1, |element| term * columns + in_row[element % LANES], b);
                    },
                );
            }
            Action::Move { .. } | Action::Select(_) | Action::Lookup(_) | Action::Scale { .. } => {
                unreachable!("it has no such kernel")
            }
        }
    }

    fn apply(&self, ops: &mut PairOps<'_>, op: Op, [a, b]: [&mut Pairs; 2], doubts_nan: bool, result: &mut Pairs) {
        if let Some(exactly) = &self.exactly {
            return ops.copy(&make_no_bits(exactly, op, [a, b], doubts_nan), result);
        }
        match op {
            Op::Copy => ops.copy(a, result),
            Op::Add => ops.add(a, 1.0, b, result),
            Op::Sub => ops.add(a, -1.0, b, result),
            Op::Mul => ops.mul(a, b, result),
            Op::Div => ops.div(a, b, result),
            Op::Function(Function::Sqrt) => {
                a.lose_lows();
                ops.sqrt(a, result);
            }
            Op::Function(Function::Sigmoid) => ops.squash::<false>(a, result),
            Op::Function(Function::Tanh) => ops.squash::<true>(a, result),
            _ => unreachable!("{op:?} has no such kernel"),
        }
    }
}

/// The true results of an operation that makes no new bits, which `exactly` gives for doubles.
fn make_no_bits(exactly: &loops::Map<f64>, op: Op, [a, b]: [&mut Pairs; 2], doubts_nan: bool) -> Pairs {
    if !matches!(op, Op::Neg | Op::Abs | Op::Relu) {
        a.lose_lows();
        b.lose_lows();
    }
    let mut exact = Pairs { has_lows: a.has_lows, ..Pairs::ONES };
    exactly(&[Spread::whole(&a.highs.0), Spread::whole(&b.highs.0)], LANES, &mut exact.highs.0);
    // These go by the sign alone, so the low part shares the fate of the high one.
    for lane in (0..LANES).filter(|_| a.has_lows) {
        let low = a.lows.0[lane];
        exact.lows.0[lane] = if low == 0.0 { 0.0 } else { low * (exact.highs.0[lane] / a.highs.0[lane]) };
    }
    // A comparison would hide an operand that is no double.
    for lane in (0..LANES).filter(|_| doubts_nan) {
        let is_lost = a.highs.0[lane].is_nan() | b.highs.0[lane].is_nan();
        exact.highs.0[lane] = if is_lost { f64::NAN } else { exact.highs.0[lane] };
    }
    exact
}

/// The sum of the products that `factors` gives for each term, with the turns of the reference.
#[inline(always)]
fn dot(
    ops: &mut PairOps<'_>,
    terms: usize,
    fma: bool,
    (result, [a, b, product, other]): (&mut Pairs, &mut [Pairs; 4]),
    factors: impl Fn(usize, &mut Pairs, &mut Pairs),
) {
    // The two take turns, so that the last sum lands in the result.
    let (mut total, mut next) = if terms % 2 == 1 { (result, other) } else { (other, result) };
    factors(0, a, b);
    ops.draw(0);
    ops.mul(a, b, total);
    for term in 1..terms {
        factors(term, a, b);
        if fma {
            ops.draw(2 * term + 1);
            ops.fma([a, b, total], next);
        } else if !ops.add_product([total, a, b], 2 * term, next) {
            ops.draw(2 * term);
            ops.mul(a, b, product);
            ops.draw(2 * term + 1);
            ops.add(total, 1.0, product, next);
        }
        std::mem::swap(&mut total, &mut next);
    }
}
