//! The kernels that serve any type of register.

use super::call::{Call, Outcome};
use super::pairs::PairKernel;
use super::scale::Scale;
use super::simd::{Isa, LANES};
use crate::exec::domain::Number;
use crate::number::double::DoubleRounding;
use crate::number::{Envelope, Quantizer};
use crate::tape::{Action, Instruction, Span, Tape};

enum Fallback {
    Pairs(Box<PairKernel>),
    Scale(Span, Box<Scale>),
}

/// The kernel, if any, for each instruction of a tape.
pub struct Fallbacks {
    kernels: Vec<Option<Fallback>>,
    /// One if many results will be in doubt. Each that is must be computed again, even in a lane that has no word.
    pub lanes: usize,
    isa: Isa,
}

/// A pair of doubles has 106 bits. These leave it room for terms of different sizes.
const MOST_PRODUCT_BITS: i64 = 90;

/// Whether an instruction adds up products without rounding, and those of usual values outgrow a pair.
fn has_long_products(tape: &Tape, instruction: &Instruction) -> bool {
    let factors = match &instruction.action {
        Action::MatVec { matrix, vector, .. } => [tape.matrices[*matrix].envelope, vector.envelope],
        Action::Product { operands, .. } => operands.map(|operand| operand.envelope),
        _ => return false,
    };
    // Values near 1 use a fixed point's fraction, or a float's significand in a few binades.
    let usual_bits = |factor: Envelope| (factor.bits + 3).min(1 - factor.unit);
    instruction.format.width().is_none() && factors.map(usual_bits).iter().sum::<i64>() > MOST_PRODUCT_BITS
}

impl Fallbacks {
    pub fn plan(tape: &Tape, grids: &[DoubleRounding], isa: Isa) -> Self {
        let plan = |(instruction, grid): (&Instruction, &DoubleRounding)| match &instruction.action {
            Action::Scale { operand, scaled, columns } => {
                let scale = Scale { quantizer: Quantizer::new(scaled), columns: *columns };
                Some(Fallback::Scale(operand.span, Box::new(scale)))
            }
            _ if instruction.format.stand_in.is_some() => None,
            _ => Some(Fallback::Pairs(Box::new(PairKernel::new(isa, tape, instruction, grid)?))),
        };
        let lanes =
            if tape.instructions.iter().any(|instruction| has_long_products(tape, instruction)) { 1 } else { LANES };
        Self { kernels: tape.instructions.iter().zip(grids).map(plan).collect(), lanes, isa }
    }

    pub fn has(&self, site: usize) -> bool {
        self.kernels[site].is_some()
    }

    #[inline(never)]
    pub fn run<N: Number>(&self, site: usize, call: Call<'_, N>) -> Option<Outcome> {
        Some(match self.kernels[site].as_ref()? {
            Fallback::Pairs(kernel) => kernel.run(self.isa, call),
            Fallback::Scale(span, scale) => {
                scale.run(self.isa, call.numbers(*span), call.lanes, call.streams, call.result);
                Outcome::Changed
            }
        })
    }
}
