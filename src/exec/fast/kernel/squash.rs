//! `sigmoid` and `tanh`. An approximation with a bound on its error settles nearly every result. The rest go the slow way.

use super::carrier::Carrier;
use super::estimate::{ERROR, ROUGH_ERROR, ROUGHLY_FLAT, estimate, rough_estimate};
use super::simd::{Isa, LANES};
use crate::base::aligned::Buffer;
use crate::number::double::{DoubleRounding, nearest_squashes, power_of_two};
use crate::number::{Envelope, Family, Format, Function, Rounding};

/// The most bits of a format for which each estimate is seldom in doubt.
const ROUGH_BITS: i64 = 12;
const NARROW_BITS: i64 = 40;

pub struct Squash {
    is_tanh: bool,
    way: Way,
}

enum Way {
    /// In `f32`, which is quicker than a table.
    Rough(Test<f32>),
    /// In doubles.
    Narrow(Test<f64>),
    /// In pairs of doubles, for fp64.
    Double,
}

/// Rounds an estimate within [-1, 1] from both ends of its error. Each is added to a number whose last place is the format's.
#[derive(Clone, Copy)]
struct Test<E> {
    error: E,
    /// From a binade to that number, and the least that it can be.
    scale: E,
    least_magic: E,
    /// Whether the mode is to nearest, 1 and -1 are in range, and nothing is flushed. The next four are needless then.
    is_plain: bool,
    /// For each sign, plus first: the share of that number, about half a unit, by which a directed mode moves the estimate.
    shifts: [E; 2],
    range: [E; 2],
    /// See [`almost_one`].
    almost_one: E,
    flush_below: E,
    /// Below this a sigmoid is cut short, and the format can tell.
    least_argument: E,
    /// Added to every result: 0 turns -0 into 0, and -0 changes nothing.
    zero: E,
}

/// Those that matter to a result within [-1, 1].
pub fn bits_below_one(format: &Format) -> i64 {
    let envelope = Envelope::of(format);
    if matches!(format.family, Family::Fixed(_)) { -envelope.unit } else { envelope.bits }
}

/// A quarter of a unit below 1. No result reaches 1, so in any mode but `sr` those beyond this round as it does.
/// An estimate alone could not tell, since its error reaches past 1.
pub fn almost_one(format: &Format) -> f64 {
    let unit = (-bits_below_one(format)).max(Envelope::of(format).unit).clamp(-51, 0);
    1.0 - power_of_two(unit as i32 - 2)
}

impl<E: Carrier> Test<E> {
    /// The estimate is cut short at an argument of `flat`, where it is below 2^`least`.
    fn new(grid: &DoubleRounding, error: f64, flat: f64, least: i64) -> Option<Self> {
        let (format, target, bits) = (&grid.format, Envelope::of(&grid.format), E::ENVELOPE.bits);
        if !format.has_zero() || target.unit > 0 || (format.flush && grid.flush_below == 0.0) {
            return None;
        }
        let shifts = match format.rounding {
            Rounding::Down => [-0.5, -0.5],
            Rounding::Up => [0.5, 0.5],
            Rounding::Zero => [-0.5, 0.5],
            Rounding::Stochastic => return None,
            // A tie is in doubt in any case.
            _ => [0.0; 2],
        };
        let power = |exp: i64| power_of_two(exp as i32);
        let (range, is_nearest) = ([-grid.ends[1], grid.ends[0]], shifts == [0.0; 2]);
        Some(Self {
            error: E::narrow(error),
            scale: E::narrow(if matches!(format.family, Family::Float(_)) {
                1.5 * power(bits - target.bits)
            } else {
                0.0
            }),
            // No smaller estimate than this allows for is ever trusted.
            least_magic: E::narrow(1.5 * power((target.unit + bits - 1).max(least - 4))),
            is_plain: is_nearest && range[0] <= -1.0 && range[1] >= 1.0 && !format.flush,
            shifts: shifts.map(|shift| E::narrow(shift / 1.5 * power(1 - bits))),
            range: range.map(E::narrow),
            almost_one: E::narrow(almost_one(format)),
            flush_below: E::narrow(grid.flush_below),
            least_argument: E::narrow(if is_nearest && target.unit > least + 1 { f64::NEG_INFINITY } else { -flat }),
            zero: E::narrow(grid.minus_zero),
        })
    }

    /// Leaves NaN where a result is in doubt, and tells whether any is.
    fn run<T: Carrier, const TANH: bool>(
        &self,
        isa: Isa,
        operands: &[T],
        result: &mut [T],
        estimate: impl Fn(E) -> E,
    ) -> bool {
        let mut has_doubts = false;
        match self.is_plain {
            true => isa.run(
                #[inline(always)]
                || has_doubts = self.each::<T, TANH, true>(operands, result, estimate),
            ),
            false => isa.run(
                #[inline(always)]
                || has_doubts = self.each::<T, TANH, false>(operands, result, estimate),
            ),
        }
        has_doubts
    }

    #[inline(always)]
    fn each<T: Carrier, const TANH: bool, const PLAIN: bool>(
        self,
        operands: &[T],
        result: &mut [T],
        estimate: impl Fn(E) -> E,
    ) -> bool {
        let mut doubts = 0u32;
        for (result, x) in result.iter_mut().zip(operands) {
            let x = E::narrow(x.widen());
            let y = if PLAIN { estimate(x) } else { estimate(x).limit(-self.almost_one, self.almost_one) };
            // The bound on the error of a tiny result would underflow.
            let is_lost =
                if TANH { (x.abs() < E::narrow(power_of_two(-100))) & (x != E::ZERO) } else { x < self.least_argument };
            let (rounded, is_sure) = self.round::<PLAIN>(y);
            // The result at an infinity is exact, and so rounds otherwise than those near it.
            let is_sure = is_sure & !is_lost & (PLAIN | (x.abs() < E::narrow(f64::INFINITY)));
            doubts |= u32::from(!is_sure);
            *result = T::narrow(if is_sure { (rounded.copysign(y) + self.zero).widen() } else { f64::NAN });
        }
        doubts != 0
    }

    /// A result just across a power of two from its estimate rounds to that power to nearest, and is in doubt otherwise.
    #[inline(always)]
    fn round<const PLAIN: bool>(self, y: E) -> (E, bool) {
        let (one, magic) = (E::narrow(1.0), y.binade() * self.scale);
        let magic = if magic > self.least_magic { magic } else { self.least_magic };
        if PLAIN {
            let (inner, outer) = (y.mul_add(one - self.error, magic), y.mul_add(one + self.error, magic));
            return (inner - magic, inner == outer);
        }
        let shift = y.by_sign(self.shifts) * magic;
        // The second term covers the roundings of the shift, and of the sums with it.
        let margin = (y.abs() + shift.abs()) * self.error;
        let (below, above) = (((y - margin) + shift) + magic, ((y + margin) + shift) + magic);
        let rounded = below - magic;
        let flushed = if rounded.abs() < self.flush_below { E::ZERO } else { rounded };
        (flushed, (below == above) & (rounded >= self.range[0]) & (rounded <= self.range[1]))
    }
}

impl Squash {
    pub fn new(function: Function, grid: &DoubleRounding) -> Option<Self> {
        let way = match (Format { flush: false, ..grid.format }) {
            Format::FP64 => Way::Double,
            format if bits_below_one(&format) <= NARROW_BITS => Way::Narrow(Test::new(grid, ERROR, 600.0, -860)?),
            _ => return None,
        };
        Self::by(function, way)
    }

    /// For `operands` that have a table.
    pub fn rough(function: Function, operands: &Envelope, grid: &DoubleRounding) -> Option<Self> {
        let suits = bits_below_one(&grid.format) <= ROUGH_BITS && operands.within(&Envelope::F32);
        let test = suits.then(|| Test::new(grid, ROUGH_ERROR.into(), ROUGHLY_FLAT.into(), -115))??;
        Self::by(function, Way::Rough(test))
    }

    fn by(function: Function, way: Way) -> Option<Self> {
        matches!(function, Function::Sigmoid | Function::Tanh)
            .then_some(Self { is_tanh: function == Function::Tanh, way })
    }

    /// `result[i] = function(operands[i])`. `slowly` gives any one result.
    #[inline]
    pub fn run<T: Carrier>(&self, isa: Isa, operands: &[T], result: &mut [T], slowly: &dyn Fn(T) -> T) {
        match self.is_tanh {
            true => self.run_as::<T, true>(isa, operands, result, slowly),
            false => self.run_as::<T, false>(isa, operands, result, slowly),
        }
    }

    fn run_as<T: Carrier, const TANH: bool>(
        &self,
        isa: Isa,
        operands: &[T],
        result: &mut [T],
        slowly: &dyn Fn(T) -> T,
    ) {
        // Whole vectors leave no scalar tail.
        let whole = operands.len() - operands.len() % 8;
        let mut has_doubts = whole > 0 && self.settle::<T, TANH>(isa, &operands[..whole], &mut result[..whole]);
        if whole < operands.len() {
            let [Buffer(padded), Buffer(settled)] = &mut [(); 2].map(|()| Buffer([T::narrow(1.0); 8]));
            padded.iter_mut().zip(&operands[whole..]).for_each(|(slot, x)| *slot = *x);
            has_doubts |= self.settle::<T, TANH>(isa, padded, settled);
            result[whole..].iter_mut().zip(settled).for_each(|(slot, y)| *slot = *y);
        }
        if !has_doubts {
            return;
        }
        for (operands, result) in operands.chunks(LANES).zip(result.chunks_mut(LANES)) {
            let mut doubts = isa.nans(result);
            while doubts != 0 {
                let lane = doubts.trailing_zeros() as usize;
                result[lane] = slowly(operands[lane]);
                doubts &= doubts - 1;
            }
        }
    }

    /// Leaves NaN where a result is in doubt, and tells whether any is.
    #[inline(always)]
    fn settle<T: Carrier, const TANH: bool>(&self, isa: Isa, operands: &[T], result: &mut [T]) -> bool {
        match &self.way {
            Way::Rough(test) => test.run::<T, TANH>(isa, operands, result, rough_estimate::<TANH>),
            Way::Narrow(test) => test.run::<T, TANH>(isa, operands, result, estimate::<TANH>),
            Way::Double => {
                let (operands, result) = T::as_doubles(operands, result).expect("only doubles carry fp64");
                let mut has_doubts = false;
                isa.run(
                    #[inline(always)]
                    || has_doubts = nearest_squashes::<TANH>(operands.as_chunks().0, result.as_chunks_mut().0),
                );
                has_doubts
            }
        }
    }
}
