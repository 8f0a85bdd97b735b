//! Decides how a carrier can compute an operation so that rounding its result keeps every bit.

use super::Carrier;
use super::rounder::Rounder;
use crate::number::double::DoubleRounding;
use crate::number::{Envelope, Family, Float, Format, Function, Op, Rounding};

#[derive(Clone, Copy)]
pub struct Method<T> {
    pub rounder: Rounder<T>,
    /// Whether the carrier's result must be rounded to odd, since its nearest could round wrongly.
    pub odd: bool,
    pub fma: bool,
    /// Whether the processor's conversion to fp16 can do the rounding.
    pub is_half: bool,
}

impl<T: Carrier> Method<T> {
    pub fn for_map(op: Op, a: Envelope, b: Envelope, grid: &DoubleRounding) -> Option<Self> {
        if matches!(op, Op::Fma | Op::Mod | Op::Pow | Op::Atan2 | Op::Function(_)) && op != Op::Function(Function::Sqrt)
        {
            return None;
        }
        let rounder = Rounder::new(grid, &Envelope::of_result(op, a, b))?;
        let odd = !is_direct::<T>(op, a, b, &grid.format);
        let is_half = !odd && grid.format == Format::of(Family::Float(Float::ieee(5, 10)));
        (!odd || can_be_odd::<T>(op, a, b, &grid.format)).then_some(Self { rounder, odd, fma: false, is_half })
    }

    /// For rows within `weights` times a vector, where every rounded product and sum is within `total`.
    pub fn for_dot(
        weights: Envelope,
        vector: Envelope,
        total: Envelope,
        fma: bool,
        grid: &DoubleRounding,
    ) -> Option<Self> {
        let format = &grid.format;
        let product = Envelope::of_result(Op::Mul, weights, vector);
        let addend = if fma { product } else { total };
        let rounder = Rounder::new(grid, &product.union(Envelope::of_result(Op::Add, total, addend)))?;
        if matches!(format.family, Family::Exact | Family::Unrounded { .. }) {
            // `total` is within the carrier, or the tape would not be in it.
            return Some(Self { rounder, odd: false, fma: false, is_half: false });
        }
        if is_own::<T>(format) {
            return Some(Self { rounder, odd: false, fma, is_half: false });
        }
        let steps = [(Op::Mul, weights, vector), (Op::Add, total, addend)];
        let odd = fma || !steps.iter().all(|&(op, a, b)| is_direct::<T>(op, a, b, format));
        let is_sound = !odd || steps.iter().all(|&(op, a, b)| can_be_odd::<T>(op, a, b, format));
        (is_sound && (!fma || product.within(&T::ENVELOPE))).then_some(Self { rounder, odd, fma, is_half: false })
    }
}

/// Whether the carrier rounds as the format does, before any flush to zero.
fn is_own<T: Carrier>(format: &Format) -> bool {
    Format { flush: false, ..*format } == Format::of(T::FAMILY)
}

/// Whether the carrier's own result of `op` rounds to `format` as the true result does.
fn is_direct<T: Carrier>(op: Op, a: Envelope, b: Envelope, format: &Format) -> bool {
    let (carrier, target, result) = (T::ENVELOPE, Envelope::of(format), Envelope::of_result(op, a, b));
    if is_own::<T>(format) || result.within(&carrier) {
        return true;
    }
    if !matches!(format.family, Family::Float(_)) || format.rounding != Rounding::NearestEven {
        return false;
    }
    // In both cases an overflow of the carrier is one of the format too.
    match op {
        // Rounding a sum of p-bit numbers to 2p + 2 bits and then to p is innocuous (Figueroa, 1995).
        Op::Add | Op::Sub => {
            a.bits.max(b.bits) <= target.bits && result.unit >= target.unit && 2 * target.bits + 2 <= carrier.bits
        }
        // The product is exact unless it underflows, and then it is under half the format's least value.
        Op::Mul => result.bits <= carrier.bits && carrier.unit + result.bits <= target.unit,
        // A quotient or a root is on a midpoint, or further from it than the carrier's rounding can move it (Figueroa, 1995).
        Op::Div | Op::Function(Function::Sqrt) => {
            let bits = a.bits.max(b.bits).max(target.bits);
            target.bits + bits + 2 <= carrier.bits && carrier.unit + bits + 2 <= target.unit
        }
        Op::Copy | Op::Neg | Op::Abs | Op::Floor | Op::Relu | Op::Satlin | Op::Min | Op::Max => false,
        Op::Ceil | Op::Trunc | Op::Round | Op::Sign => false,
        Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => false,
        Op::Mod | Op::Pow | Op::Atan2 | Op::Fma | Op::Function(_) => false,
    }
}

/// Whether the error of the carrier's result is itself a carrier, and the format has two bits fewer.
fn can_be_odd<T: Carrier>(op: Op, a: Envelope, b: Envelope, format: &Format) -> bool {
    let (carrier, target, result) = (T::ENVELOPE, Envelope::of(format), Envelope::of_result(op, a, b));
    matches!(op, Op::Add | Op::Sub | Op::Mul)
        && result.unit >= carrier.unit
        && result.top < carrier.top
        && target.bits + 2 <= carrier.bits
        && target.unit - 2 >= carrier.unit
}

#[cfg(test)]
mod tests {
    use super::super::loops::{self, Spread};
    use super::super::simd::Isa;
    use super::*;
    use crate::number::{Value, reference, samples};

    /// Compares each operation that has a method, and tells how many have.
    fn compare<T: Carrier>(seed: u64) -> usize {
        let mut rng = samples::rng(seed);
        let [source, other] = [(); 2].map(|()| samples::format(&samples::format_name(&mut rng)));
        let formats = [source, other, source.unrounded(), samples::format("uq1.0")];
        let (format, operands) = (formats[seed as usize % formats.len()], Envelope::of(&source));
        if format.is_stochastic() || !operands.within(&T::ENVELOPE) {
            return 0;
        }
        let grid = DoubleRounding::new(&format);
        let [a, b] = [(); 2].map(|()| [(); 16].map(|()| T::narrow(samples::value(&mut rng, &source).approximate())));
        let mut compared = 0;
        for &op in Op::ALL {
            let fits = Envelope::of_result(op, operands, operands).rounded(&format).within(&T::ENVELOPE);
            if !fits || operands.can_be_invalid(op, &format) {
                continue;
            }
            let Some(method) = Method::for_map(op, operands, operands, &grid) else { continue };
            let mut results = a;
            loops::map(Isa::best(), op, &method)(&[Spread::whole(&a), Spread::whole(&b)], a.len(), &mut results);
            for (a, b, got) in itertools::izip!(a, b, results) {
                let [a, b, got] = [a, b, got].map(|x| Value::Double(x.widen()));
                let want = reference::apply(op, [&a, &b, &b], &format, 0).0;
                assert!(got.identical(&want), "{op:?} of {a} and {b} in {format:?} is {got}, not {want}");
            }
            compared += 1;
        }
        compared
    }

    #[test]
    fn every_method_agrees_with_the_reference() {
        let compared: usize = (0..1000).map(|seed| compare::<f32>(seed) + compare::<f64>(seed)).sum();
        assert!(compared > 10_000, "{compared}");
    }
}
