//! A function's correctly rounded results for every operand of a narrow format, filled in as they are met.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::carrier::{Carrier, has_nan};
use super::simd::{Isa, LANES};
use crate::number::Envelope;
use crate::number::double::power_of_two;

/// The most entries for one sign.
const MOST: i64 = 1 << 17;

/// An entry is an `f32`, and NaN until it is known. So a result that is NaN is computed each time.
const UNKNOWN: u32 = f32::NAN.to_bits();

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
    pub fn look_up<T: Carrier>(&self, isa: Isa, operands: &[T], result: &mut [T], function: &dyn Fn(T) -> T) {
        let (reader, mut has_gaps) = (self.reader(), false);
        isa.run(
            #[inline(always)]
            || {
                reader.read_all(operands, result);
                has_gaps = has_nan(result);
            },
        );
        if has_gaps {
            self.fill(operands, result, function);
        }
    }

    /// Replaces each result that is NaN by its entry, which `function` gives if it is not yet known.
    ///
    /// Every function of NaN is NaN, so that result is right already.
    #[inline(never)]
    pub fn fill<T: Carrier>(&self, operands: &[T], result: &mut [T], function: &dyn Fn(T) -> T) {
        for (result, x) in result.iter_mut().zip(operands).filter(|(result, x)| result.is_nan() && !x.is_nan()) {
            *result = self.get(*x, function);
        }
    }

    #[inline]
    pub fn get<T: Carrier>(&self, x: T, function: &dyn Fn(T) -> T) -> T {
        let reader = self.reader();
        let (place, [known]) = (reader.place(x), reader.read([x]));
        if !known.is_nan() {
            return known;
        }
        let result = function(x);
        if place >> 1 < self.last {
            reader.entries[place as usize].store((result.widen() as f32).to_bits(), Relaxed);
        }
        result
    }

    #[inline]
    pub fn reader<T: Carrier>(&self) -> Reader<'_, T> {
        let empty = || (0..2 * (self.last + 1)).map(|_| AtomicU32::new(UNKNOWN)).collect();
        let Self { lift, dropped, first, last, .. } = *self;
        Reader { entries: self.entries.get_or_init(empty), lift: T::narrow(lift), dropped, first, last }
    }
}

/// A table that has its entries.
#[derive(Clone, Copy)]
pub struct Reader<'a, T> {
    entries: &'a [AtomicU32],
    lift: T,
    dropped: u32,
    first: u32,
    last: u32,
}

impl<T: Carrier> Reader<'_, T> {
    #[inline(always)]
    fn place(self, x: T) -> u32 {
        let size = (x.abs() + self.lift).leading_bits(self.dropped).saturating_sub(self.first).min(self.last);
        size << 1 | u32::from(x.is_minus())
    }

    /// Plain loads are no slower than the processor's gathers.
    #[inline(always)]
    pub fn read<const WIDTH: usize>(self, mut numbers: [T; WIDTH]) -> [T; WIDTH] {
        let mut places = [0; WIDTH];
        for lane in 0..WIDTH {
            places[lane] = self.place(numbers[lane]);
        }
        // Unless the places are in memory, the compiler takes them out of their vectors one by one.
        for (number, place) in numbers.iter_mut().zip(std::hint::black_box(&places)) {
            *number = T::narrow(f32::from_bits(self.entries[*place as usize].load(Relaxed)).into());
        }
        numbers
    }

    #[inline(always)]
    fn read_all(self, operands: &[T], result: &mut [T]) {
        let ((whole, rest), (results, rest_of_result)) = (operands.as_chunks::<LANES>(), result.as_chunks_mut());
        for (result, operands) in results.iter_mut().zip(whole) {
            *result = self.read(*operands);
        }
        let ((whole, rest), (results, rest_of_result)) = (rest.as_chunks::<8>(), rest_of_result.as_chunks_mut());
        for (result, operands) in results.iter_mut().zip(whole) {
            *result = self.read(*operands);
        }
        for (result, operand) in rest_of_result.iter_mut().zip(rest) {
            [*result] = self.read([*operand]);
        }
    }
}
