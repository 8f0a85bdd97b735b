//! Rules out overflow cheaply. Kernels report none, so a result that is not cleared is computed again with its flags.

use super::partial_sums::PartialSums;
use crate::number::double::power_of_two;
use crate::number::{Family, Function, Op, Overflow};
use crate::tape::{Action, Instruction, Tape, slope};

/// What rules out an overflow in one element of an instruction.
pub enum Screen {
    /// A result strictly between the ends: one that overflows lands on an end or beyond, or is NaN.
    Between([f64; 2]),
    /// For each element, the magnitude of the vector's terms below which no partial sum can reach an end.
    Terms(Vec<f64>, Drift),
    /// What wraps or becomes 0 can look like any other result, so the true one must be between the ends.
    Truly(Op, [f64; 2]),
    None,
}

/// How far the rounded partial sums of a product can be from the true ones, until one overflows.
#[derive(Clone, Copy)]
pub struct Drift {
    /// A share of the sum of the terms' magnitudes, and an amount.
    share: f64,
    amount: f64,
    ends: [f64; 2],
}

impl Drift {
    /// Whether a row of a product overflows, if its true partial sums settle that.
    pub fn verdict(self, PartialSums { size, sums, terms, .. }: PartialSums) -> Option<bool> {
        // It is not finite if any term is not, and then neither test holds.
        let (margin, [low, high]) = (size * self.share + self.amount, self.ends);
        let is_clear = low + margin < sums.union(terms).low && sums.union(terms).high < high - margin;
        let overflows = sums.low < low - margin || sums.high > high + margin;
        (is_clear || overflows).then_some(overflows)
    }
}

impl Screen {
    pub fn new(tape: &Tape, Instruction { action, format, result, .. }: &Instruction) -> Self {
        let [low, high] = format.ends();
        let hides_overflow = matches!(format.overflow, Overflow::Wrap | Overflow::Zero);
        let (terms, norms) = match *action {
            // These cannot overflow, and are never asked about.
            Action::Move { .. } | Action::Select(_) | Action::Lookup(_) | Action::Scale { .. } => return Self::None,
            Action::Map(Op::Function(Function::Sigmoid | Function::Tanh), _) if low <= -1.0 && high >= 1.0 => {
                return Self::Between([f64::NEG_INFINITY, f64::INFINITY]);
            }
            Action::Map(op @ (Op::Add | Op::Sub | Op::Mul | Op::Copy), _) if hides_overflow => {
                return Self::Truly(op, [low, high]);
            }
            Action::Map(..) | Action::Fma(_) if hides_overflow => return Self::None,
            Action::Map(..) | Action::Fma(_) => return Self::Between([low, high]),
            Action::Fold(_, _, lines) => (lines.terms, vec![lines.terms as f64; result.span.len]),
            Action::Product { terms, .. } => (terms, vec![terms as f64; result.span.len]),
            Action::MatVec { matrix, vector, .. } => (vector.span.len, tape.matrices[matrix].norms().0.clone()),
        };
        // In any mode, a rounding adds at most a share of the magnitude, or the least unit.
        let (share, unit) = match format.family {
            Family::Float(float) => {
                ((1.0 - f64::from(float.precision)).exp2(), format.unit(float.min_exp - 1).unwrap_or_default() as f64)
            }
            Family::Fixed(fixed) => (0.0, fixed.unit as f64),
            Family::Exact | Family::Unrounded { .. } => (0.0, f64::NEG_INFINITY),
        };
        let roundings = terms as f64 + 1.0;
        let room = high.min(-low) / (1.0 + share + 1e-12).powf(roundings) - 2.0 * roundings * unit.exp2();
        // A flush takes away at most the least normal number.
        let unit =
            if let (Family::Float(float), true) = (format.family, format.flush) { float.min_exp as f64 } else { unit };
        let growth = (1.0 + share + 1e-12).powf(roundings);
        let amount =
            if format.has_zero() { 2.0 * roundings * growth * unit.exp2() + f64::MIN_POSITIVE } else { f64::NAN };
        let drift = Drift { share: growth - 1.0, amount, ends: [low, high] };
        Self::Terms(norms.into_iter().map(|norm: f64| room / norm).collect(), drift)
    }

    pub fn needs_terms(&self) -> bool {
        matches!(self, Self::Terms(..))
    }

    /// Whether an element with this `result` cannot have overflowed. `largest` is the product of each operand's largest
    /// magnitude, and `operands` gives about the two that the element meets.
    #[inline]
    pub fn clears(&self, element: usize, result: f64, largest: f64, operands: impl Fn() -> [f64; 2]) -> bool {
        match self {
            Self::Between([low, high]) => *low < result && result < *high,
            Self::Terms(limits, _) => largest < limits[element],
            Self::Truly(op, [low, high]) => {
                let [a, b] = operands();
                let near = slope::value(*op, a, b);
                // It covers the last places that the operands and their result lose in doubles, many times over.
                let margin = (a.abs() + b.abs() + near.abs()) * power_of_two(-48);
                *low < near - margin && near + margin < *high
            }
            Self::None => false,
        }
    }
}
