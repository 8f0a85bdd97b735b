//! A function's correctly rounded results for every operand of a narrow format, filled in as they are met.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Carrier, Isa, LANES};
use crate::base::aligned::Buffer;
use crate::number::Envelope;
use crate::number::double::power_of_two;

/// The most entries for one sign.
const MOST: i64 = 1 << 17;

/// An entry is an `f32` xor this NaN, which no operation makes, so that 0 means "not yet known".
const UNKNOWN: u32 = 0x7fa5_a5a5;

/// An operand's place in the table is the leading bits of the carrier of its magnitude plus `lift`.
pub struct Table {
    /// In fixed point, a power of two that brings every magnitude into one binade. For floats, 0.
    lift: f64,
    dropped: u32,
    /// The leading bits that have place 0, and the place of whatever is not finite, which stays empty.
    first: u32,
    last: u32,
    entries: OnceLock<Box<[AtomicU32]>>,
}

impl Table {
    pub fn new<T: Carrier>(operands: &Envelope) -> Option<Self> {
        let carrier = T::ENVELOPE;
        let power = |exp: i64| T::narrow(power_of_two(exp as i32));
        let span = operands.top - operands.unit;
        if !(-900..=900).contains(&operands.unit) || !(1..=900).contains(&span) {
            return None;
        }
        let is_linear = span <= operands.bits + 1;
        let (lift, bits) = if is_linear { (power(operands.top + 1), span + 2) } else { (T::ZERO, operands.bits) };
        let dropped = carrier.bits - bits;
        // Every bit of every operand must be among the leading ones.
        if bits > 18 || operands.unit < carrier.unit + dropped || (is_linear && operands.top + 2 > carrier.top) {
            return None;
        }
        let leading = |x: T| (x + lift).leading_bits(dropped as u32);
        let first = leading(power(operands.unit)) - 1;
        let highest = power(operands.top);
        let last = leading(highest) + u32::from(highest.widen().is_finite()) - first;
        (i64::from(last) <= MOST).then(|| Self {
            lift: lift.widen(),
            dropped: dropped as u32,
            first,
            last,
            entries: OnceLock::new(),
        })
    }

    /// `result[i] = function(operands[i])`.
    pub fn look_up<T: Carrier>(&self, isa: Isa, operands: &[T], result: &mut [T], function: impl Fn(T) -> T) {
        let entries = &**self.entries.get_or_init(|| (0..2 * (self.last + 1)).map(|_| AtomicU32::new(0)).collect());
        let (lift, dropped, first, last) = (T::narrow(self.lift), self.dropped, self.first, self.last);
        isa.run(
            #[inline(always)]
            move || {
                for (operands, result) in operands.chunks(LANES).zip(result.chunks_mut(LANES)) {
                    let [Buffer(places), Buffer(found)] = &mut [Buffer([0; LANES]), Buffer([0; LANES])];
                    for (place, x) in places.iter_mut().zip(operands) {
                        let size = (x.abs() + lift).leading_bits(dropped).saturating_sub(first).min(last);
                        *place = size << 1 | u32::from(x.is_minus());
                    }
                    isa.gather(entries, places, operands.len(), found);
                    for (result, found) in result.iter_mut().zip(&*found) {
                        *result = T::narrow(f32::from_bits(found ^ UNKNOWN).into());
                    }
                    if found[..operands.len()].iter().fold(false, |any, found| any | (*found == 0)) {
                        for at in (0..operands.len()).filter(|&at| found[at] == 0) {
                            result[at] =
                                fill(&entries[places[at] as usize], places[at] >> 1 < last, function(operands[at]));
                        }
                    }
                }
            },
        );
    }
}

#[cold]
fn fill<T: Carrier>(entry: &AtomicU32, keep: bool, value: T) -> T {
    if keep {
        entry.store((value.widen() as f32).to_bits() ^ UNKNOWN, Relaxed);
    }
    value
}
