//! Rules out overflow cheaply. Kernels report none, so a result that is not cleared is computed again with its flags.

use crate::cell::{Action, Instruction, Tape};
use crate::number::{Family, Overflow};

/// What rules out an overflow in one element of an instruction.
pub enum Screen {
    /// A result strictly between the ends: one that overflows lands on an end or beyond, or is NaN.
    Between([f64; 2]),
    /// For each element, the magnitude of the vector's terms below which no partial sum can reach an end.
    Terms(Vec<f64>),
    /// What wraps or becomes 0 can look like any other result.
    None,
}

impl Screen {
    pub fn new(tape: &Tape, Instruction { action, format, result, .. }: &Instruction) -> Self {
        let [low, high] = format.ends();
        let (terms, norms) = match *action {
            // No kernel runs these.
            Action::Move { .. }
            | Action::Select(_)
            | Action::Lookup(_)
            | Action::Scale { .. }
            | Action::Fold(..)
            | Action::Fma(_) => return Self::None,
            Action::Map(..) if matches!(format.overflow, Overflow::Wrap | Overflow::Zero) => return Self::None,
            Action::Map(..) => return Self::Between([low, high]),
            Action::Product { terms, .. } => (terms, vec![terms as f64; result.span.len]),
            Action::MatVec { matrix, vector, .. } => (vector.span.len, tape.matrices[matrix].norms().0),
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
        Self::Terms(norms.into_iter().map(|norm: f64| room / norm).collect())
    }

    pub fn needs_terms(&self) -> bool {
        matches!(self, Self::Terms(_))
    }

    /// Whether an element with this `result` cannot have overflowed. `largest` is the product of each operand's largest magnitude.
    #[inline]
    pub fn clears(&self, element: usize, result: f64, largest: f64) -> bool {
        match self {
            Self::Between([low, high]) => *low < result && result < *high,
            Self::Terms(limits) => largest < limits[element],
            Self::None => false,
        }
    }
}
