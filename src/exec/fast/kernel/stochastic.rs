//! Rounds numbers stochastically, as the store of a state does. They are exact, which spares a pair of doubles.

use super::carrier::Carrier;
use super::pair_rounder::reciprocal;
use super::simd::{Isa, LANES};
use crate::number::double::{DoubleRounding, power_of_two};
use crate::number::random::Stream;
use crate::number::{Envelope, Family};

/// Arrays have an entry for each sign, plus first.
#[derive(Clone, Copy)]
pub struct Stochastic {
    /// A magnitude that overflows, but is small enough to round.
    cap: f64,
    /// From a binade to its unit; 0 in fixed point.
    to_unit: f64,
    least_unit: f64,
    flush_below: f64,
    ends: [f64; 2],
    /// This mode can round outward, so an infinity gives the same.
    beyond: [f64; 2],
    /// Added to every result: 0 turns -0 into 0, and -0 changes nothing.
    zero: f64,
}

impl Stochastic {
    pub fn new(grid: &DoubleRounding) -> Option<Self> {
        let target = Envelope::of(&grid.format);
        if !grid.format.has_zero() || target.bits > 50 || target.unit < -900 || target.top > 900 {
            return None;
        }
        let power = |exp: i64| power_of_two(exp as i32);
        Some(Self {
            cap: power(target.top + 1),
            to_unit: if matches!(grid.format.family, Family::Float(_)) { power(1 - target.bits) } else { 0.0 },
            least_unit: power(target.unit),
            flush_below: grid.flush_below,
            ends: grid.ends,
            beyond: grid.beyond?,
            zero: grid.minus_zero,
        })
    }

    /// There is a stream for each lane.
    pub fn run<T: Carrier>(self, isa: Isa, numbers: &[T], streams: &[Stream], result: &mut [T]) {
        if let &[stream] = streams {
            let is_plain = self.flush_below == 0.0 && self.zero.is_minus() && self.ends[0] == self.ends[1];
            return match is_plain {
                true => isa.run(
                    #[inline(always)]
                    move || self.of_one_word::<T, true>(numbers, stream, result),
                ),
                false => isa.run(
                    #[inline(always)]
                    move || self.of_one_word::<T, false>(numbers, stream, result),
                ),
            };
        }
        isa.run(
            #[inline(always)]
            move || {
                for (element, (numbers, result)) in numbers.chunks(LANES).zip(result.chunks_mut(LANES)).enumerate() {
                    self.of_one_element(numbers, streams, element, result);
                }
            },
        );
    }

    #[inline(always)]
    fn of_one_word<T: Carrier, const PLAIN: bool>(self, numbers: &[T], stream: Stream, result: &mut [T]) {
        for (element, (result, number)) in result.iter_mut().zip(numbers).enumerate() {
            *result = T::narrow(self.round::<PLAIN>(number.widen(), stream.pivot(element, 0)));
        }
    }

    #[inline(always)]
    fn of_one_element<T: Carrier>(self, numbers: &[T], streams: &[Stream], element: usize, result: &mut [T]) {
        for ((result, number), stream) in result.iter_mut().zip(numbers).zip(streams) {
            *result = T::narrow(self.round::<false>(number.widen(), stream.pivot(element, 0)));
        }
    }

    /// With `PLAIN`, the format is the same on both sides of zero, and flushes nothing.
    #[inline(always)]
    fn round<const PLAIN: bool>(self, x: f64, pivot: f64) -> f64 {
        let side = |pair: [f64; 2]| x.by_sign(pair);
        let size = if x.abs() > self.cap { self.cap } else { x.abs() };
        let unit = size.binade() * self.to_unit;
        let unit = if unit > self.least_unit { unit } else { self.least_unit };
        // Where this underflows, it is below every pivot in any case.
        let units = size * reciprocal(unit);
        let whole = units.floor();
        let size = (if units - whole >= pivot { whole + 1.0 } else { whole }) * unit;
        if PLAIN {
            return (if size > self.ends[0] { self.beyond[0] } else { size }).copysign(x);
        }
        let within = (if size < self.flush_below { 0.0 } else { size }).copysign(x) + self.zero;
        if size > side(self.ends) { side(self.beyond) } else { within }
    }
}
