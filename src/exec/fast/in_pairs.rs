//! The arithmetic of a tape whose values need not be doubles, but are nearly always doubles or pairs of them.
//!
//! Those of `mpfr12` are, and so are the unrounded sums of `fp32+fused`.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::accelerator::Accelerator;
use super::kernel::{Call, Fallbacks, Isa, Outcome};
use crate::exec::domain::{Domain, Held, Number, formats, in_doubles};
use crate::number::double::DoubleRounding;
use crate::number::{Family, Flags, Format, Op, Real, Value, reference};
use crate::tape::Tape;

/// Kernels for a tape that does not fit doubles, if nearly all its values will be doubles or pairs of them all the same.
pub(super) fn kernels_in_doubles(tape: &Tape, grids: &[DoubleRounding], isa: Isa) -> Option<Fallbacks> {
    /// Leaves a double room for the integer bits of a usual value.
    const MOST_FRACTION_BITS: i64 = 40;
    let is_short = |format: &Format| match format.family {
        Family::Float(float) => float.precision <= 53,
        Family::Fixed(fixed) => fixed.unit >= -MOST_FRACTION_BITS,
        Family::Exact | Family::Unrounded { .. } => true,
    };
    // A state that is never rounded keeps growing.
    let mut states = tape.runs.iter().flat_map(|run| &run.states);
    let suits = formats(tape).all(is_short) && states.all(|state| state.format.width().is_some());
    suits.then(|| Fallbacks::plan(tape, grids, isa))
}

pub struct InPairs {
    grids: Vec<DoubleRounding>,
    kernels: Fallbacks,
}

impl InPairs {
    pub fn new(tape: &Tape, isa: Isa) -> Option<Self> {
        let grids = DoubleRounding::for_each(formats(tape));
        Some(Self { kernels: kernels_in_doubles(tape, &grids, isa)?, grids })
    }
}

impl Domain for InPairs {
    type Number = Wide;

    const SLOW: bool = true;

    #[inline]
    fn apply(&self, site: usize, op: Op, operands: [&Wide; 3], random: u32) -> (Wide, Flags) {
        in_doubles(&self.grids[site], op, operands, random)
    }

    #[inline]
    fn settle(&self, number: &Wide) -> Value {
        number.to_value()
    }

    #[inline(always)]
    fn was_conditional(&self) -> bool {
        false
    }
}

impl Accelerator for InPairs {
    fn lanes(&self) -> usize {
        self.kernels.lanes
    }

    fn kernel(&self, site: usize, call: Call<'_, Wide>) -> Option<Outcome> {
        self.kernels.run(site, call)
    }
}

/// Any value. A double is always a `Pair`. A sum of two doubles is a `Pair` from a kernel, but `Long` from the reference.
#[derive(Clone)]
pub enum Wide {
    /// The nearest double with its bits inverted, which leaves the kind no room of its own, and what that double lacks.
    Pair(NonZeroU64, f64),
    Long(Arc<Real>),
}

const _: () = assert!(size_of::<Wide>() == 16);

impl Wide {
    #[inline(always)]
    fn pair(high: f64, low: f64) -> Self {
        // Only a NaN has all its bits set, and another will do.
        Self::Pair(NonZeroU64::new(!high.to_bits()).unwrap_or(NonZeroU64::MIN), low)
    }

    /// NaN and 0 for one that is long.
    #[inline(always)]
    fn parts(&self) -> (f64, f64) {
        match self {
            Self::Pair(inverted, low) => (f64::from_bits(!inverted.get()), *low),
            Self::Long(_) => (f64::from_bits(!0), 0.0),
        }
    }

    /// Whether two numbers are the same, of which at least one is long. A double is never long.
    #[cold]
    fn has_value_of(&self, other: &Self) -> bool {
        self.as_double().or(other.as_double()).is_none() && self.to_value().identical(&other.to_value())
    }
}

impl Number for Wide {
    fn from_value(value: &Value) -> Self {
        match value {
            Value::Double(double) => Self::from_double(*double),
            Value::Long(real) => Self::Long(real.clone()),
        }
    }

    #[inline]
    fn to_value(&self) -> Value {
        match (self, self.parts()) {
            (Self::Long(real), _) => Value::Long(real.clone()),
            (_, (high, 0.0)) => Value::Double(high),
            (_, (high, low)) => reference::unrounded(Op::Add, &Value::Double(high), &Value::Double(low))
                .expect("two doubles have a short sum"),
        }
    }

    #[inline(always)]
    fn from_double(double: f64) -> Self {
        Self::pair(double, 0.0)
    }

    #[inline(always)]
    fn as_double(&self) -> Option<f64> {
        matches!(self, Self::Pair(_, 0.0)).then(|| self.parts().0)
    }

    #[inline]
    fn approximate(&self) -> f64 {
        if let Self::Pair(..) = self { self.parts().0 } else { self.to_value().approximate() }
    }

    #[inline(always)]
    fn to_pairs(numbers: &[Self], highs: &mut [f64], lows: &mut [f64]) -> Held {
        let (mut any_low, mut any_long) = (0, 0);
        for ((high, low), number) in highs.iter_mut().zip(lows).zip(numbers) {
            (*high, *low) = number.parts();
            any_low |= u64::from(*low != 0.0);
            any_long |= u64::from(matches!(number, Self::Long(_)));
        }
        Held { has_lows: any_low != 0, has_others: any_long != 0 }
    }

    #[inline(always)]
    fn from_pairs(highs: &[f64], lows: &[f64], numbers: &mut [Self]) {
        overwrite(numbers, highs.iter().zip(lows).map(|(high, low)| Self::pair(*high, *low)));
    }

    #[inline(always)]
    fn from_doubles(doubles: &[f64], numbers: &mut [Self]) {
        overwrite(numbers, doubles.iter().map(|double| Self::from_double(*double)));
    }

    #[inline(always)]
    fn identical(&self, other: &Self) -> bool {
        match (self, other, self.parts(), other.parts()) {
            (Self::Pair(..), Self::Pair(..), a, b) => a.0.identical(&b.0) & (a.1 == b.1),
            _ => self.has_value_of(other),
        }
    }

    fn equivalent(&self, other: &Self) -> bool {
        self.identical(other) || [self, other].map(Self::as_double) == [Some(0.0); 2]
    }

    fn fingerprint(&self) -> u64 {
        self.to_value().fingerprint()
    }

    fn bytes(&self) -> u64 {
        if let Self::Pair(..) = self { size_of::<Self>() as u64 } else { self.to_value().bytes() }
    }
}

/// It first looks whether any number is long. If none is, there is nothing to drop, and the loop can take whole vectors.
#[inline(always)]
fn overwrite(numbers: &mut [Wide], new: impl Iterator<Item = Wide>) {
    if numbers.iter().fold(0, |any, number| any | u64::from(matches!(number, Wide::Long(_)))) != 0 {
        numbers.fill(Wide::from_double(0.0));
    }
    for (number, new) in numbers.iter_mut().zip(new) {
        std::mem::forget(std::mem::replace(number, new));
    }
}
