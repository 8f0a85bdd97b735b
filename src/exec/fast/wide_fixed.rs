//! Fixed point too wide for a double.

use fixed::types::I64F64;

use super::accelerator::Accelerator;
use super::in_pairs::kernels_in_doubles;
use super::kernel::{Call, Fallbacks, Isa, Outcome};
use crate::exec::domain::{Domain, Number, formats, in_doubles};
use crate::number::{Flags, Op, Value, double, fixed_point};
use crate::tape::Tape;

pub struct WideFixed {
    roundings: Vec<(Option<fixed_point::FixedRounding>, double::DoubleRounding)>,
    kernels: Option<Fallbacks>,
}

impl WideFixed {
    pub fn new(tape: &Tape, isa: Isa) -> Self {
        let grids = double::DoubleRounding::for_each(formats(tape));
        let kernels = kernels_in_doubles(tape, &grids, isa);
        Self { roundings: formats(tape).map(fixed_point::FixedRounding::new).zip(grids).collect(), kernels }
    }
}

impl Domain for WideFixed {
    type Number = I64F64;

    const SLOW: bool = false;

    #[inline]
    fn apply(&self, site: usize, op: Op, operands: [&I64F64; 3], random: u32) -> (I64F64, Flags) {
        let (fixed, doubles) = &self.roundings[site];
        let in_fixed = fixed.as_ref().and_then(|grid| grid.apply(op, operands.map(|operand| *operand), random));
        in_fixed.unwrap_or_else(|| in_doubles(doubles, op, operands, random))
    }

    #[inline]
    fn settle(&self, number: &I64F64) -> Value {
        number.to_value()
    }

    #[inline(always)]
    fn was_conditional(&self) -> bool {
        false
    }
}

impl Accelerator for WideFixed {
    fn lanes(&self) -> usize {
        self.kernels.as_ref().map_or(1, |kernels| kernels.lanes)
    }

    fn kernel(&self, site: usize, call: Call<'_, I64F64>) -> Option<Outcome> {
        self.kernels.as_ref()?.run(site, call)
    }
}
