//! Settles the elements that have an infinite operand, which pairs of doubles leave in doubt.

use super::carrier::Carrier;
use super::pair_rounder::Block;
use crate::number::double::DoubleRounding;
use crate::number::{Function, Op, random};

pub struct AtInfinity {
    op: Op,
    /// What becomes of an infinity of each sign, plus first. NaN if that raises a flag or depends on a draw.
    results: [f64; 2],
}

impl AtInfinity {
    pub fn new(op: Op, grid: &DoubleRounding) -> Option<Self> {
        let of_infinity = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Copy => Op::Copy,
            Op::Function(Function::Sigmoid | Function::Tanh) => op,
            _ => return None,
        };
        let result = |x: f64| match [0, (1 << random::BITS) - 1].map(|draw| grid.apply(of_infinity, [x; 3], draw)) {
            [Some(least), Some(most)] if least.0.to_bits() == most.0.to_bits() && (least.1 | most.1).is_empty() => {
                least.0
            }
            _ => f64::NAN,
        };
        Some(Self { op, results: [f64::INFINITY, f64::NEG_INFINITY].map(result) })
    }

    /// Replaces the results of infinite operands. Tells whether any other is still in doubt.
    ///
    /// A NaN that plain doubles give too is a true result. Where it can stand for a fault, the caller must doubt it.
    #[inline(always)]
    pub fn settle(&self, [a, b]: [&Block; 2], results: &mut Block) -> bool {
        let mut doubts = 0;
        for ((result, &a), &b) in results.0.iter_mut().zip(&a.0).zip(&b.0) {
            let (plain, has_infinity) = match self.op {
                Op::Add => (a + b, a.is_infinite() | b.is_infinite()),
                Op::Sub => (a - b, a.is_infinite() | b.is_infinite()),
                Op::Mul => (a * b, a.is_infinite() | b.is_infinite()),
                // The function itself is already in `self.results`.
                _ => (a, true),
            };
            *result = if has_infinity & plain.is_infinite() { plain.by_sign(self.results) } else { *result };
            doubts |= u64::from(result.is_nan() & !plain.is_nan());
        }
        doubts != 0
    }
}
