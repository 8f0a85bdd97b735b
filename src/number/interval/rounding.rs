//! What a format makes of an interval. Short of an overflow that wraps or gives 0, rounding keeps the order of numbers,
//! so the ends of the result are the rounded ends.

use super::Interval;
use crate::number::double::{DoubleRounding, power_of_two};
use crate::number::{Flags, Format, Overflow, Rounding, Value};

#[derive(Clone)]
pub struct IntervalRounding {
    pub format: Format,
    /// For the low end and for the high one. Under `sr` they are down and up.
    grids: [DoubleRounding; 2],
    /// Down and up.
    neighbours: [DoubleRounding; 2],
    /// Its finite values.
    pub range: Interval,
}

/// Rounds a double, and tells whether it overflowed.
fn round(grid: &DoubleRounding, x: f64) -> (Interval, bool) {
    let (value, flags) = match grid.round_exact(x, 0) {
        Some((rounded, flags)) if rounded.is_finite() => return (Interval::point(rounded), !flags.is_empty()),
        _ => grid.format.round(&Value::Double(x), 0),
    };
    (Interval::of(&value), flags.contains(Flags::OVERFLOW) || !value.is_finite())
}

/// At least 2 to this power.
fn power(exponent: i64) -> f64 {
    if exponent > 1023 { f64::INFINITY } else { power_of_two(exponent.max(-1022) as i32) }
}

impl IntervalRounding {
    pub fn new(format: &Format) -> Self {
        let neighbours =
            [Rounding::Down, Rounding::Up].map(|rounding| DoubleRounding::new(&Format { rounding, ..*format }));
        let grids =
            if format.is_stochastic() { neighbours.clone() } else { [(); 2].map(|()| DoubleRounding::new(format)) };
        let range = match (format.end(true), format.end(false)) {
            (Some(low), Some(high)) => Interval::of(&low).hull(Interval::of(&high)),
            _ => Interval::ALL,
        };
        Self { format: *format, grids, neighbours, range }
    }

    /// The results, and whether one can overflow.
    #[inline]
    pub fn round(&self, before: Interval) -> (Interval, bool) {
        if before.is_broken || self.format.top().is_none() {
            return (before, before.is_broken);
        }
        let [(low, is_too_low), (high, is_too_high)] =
            [round(&self.grids[0], before.low), round(&self.grids[1], before.high)];
        if !is_too_low && !is_too_high {
            return (Interval::new(low.low, high.high), false);
        }
        let is_one_result = before.is_point() && !self.format.is_stochastic();
        let keeps_order = !matches!(self.format.overflow, Overflow::Wrap | Overflow::Zero);
        (if is_one_result || keeps_order { low.hull(high) } else { self.range }, true)
    }

    /// The result less what was rounded. With `is_on_grid`, that needs no rounding unless it overflows.
    pub fn error(&self, before: Interval, is_on_grid: bool) -> Interval {
        let ((after, overflows), format) = (self.round(before), &self.format);
        let wraps = overflows && matches!(format.overflow, Overflow::Wrap | Overflow::Zero);
        if after.is_broken || wraps || !format.has_zero() {
            return after - before;
        }
        // A power of two is on the grid of its own binade, so it is the one below that counts.
        let largest = before.magnitude().min(self.range.magnitude()).next_down().max(f64::MIN_POSITIVE);
        let binade = if before.is_bounded() || self.range.is_bounded() {
            (largest.to_bits() >> 52) as i64 - 1023
        } else {
            1 << 31
        };
        let [unit, half] =
            [0, 1].map(|less| format.unit(binade).filter(|_| !is_on_grid).map_or(0.0, |unit| power(unit - less)));
        let mut error = match format.rounding {
            Rounding::Down => Interval::new(-unit, 0.0),
            Rounding::Up => Interval::new(0.0, unit),
            Rounding::Zero => {
                Interval::new(if before.high > 0.0 { -unit } else { 0.0 }, if before.low < 0.0 { unit } else { 0.0 })
            }
            Rounding::Stochastic => Interval::within(unit),
            Rounding::NearestEven
            | Rounding::NearestAway
            | Rounding::NearestZero
            | Rounding::NearestUp
            | Rounding::NearestDown => Interval::within(half),
        };
        let flushed = before.meet(Interval::within(self.grids[0].flush_below.max(f64::MIN_POSITIVE)));
        if let Some(lost) = flushed.filter(|_| format.flush) {
            error = error.hull(Interval::ZERO - lost);
        }
        if overflows {
            let excess = Interval::new(before.low.min(after.low), before.high.max(after.high));
            // The end of a wide format lies between two doubles.
            let [above, below] = [after.high.next_down(), after.low.next_up()].map(|end| Interval::point(end) - excess);
            error = error.hull(Interval::new(above.low, below.high));
        }
        error.narrowed(after - before)
    }

    /// Two parts of some results of this rounding that leave none out, and share none if the format allows.
    pub fn halves(&self, results: Interval) -> [Interval; 2] {
        let middle = results.middle();
        let [below, above] = [round(&self.neighbours[0], middle), round(&self.neighbours[1], middle.next_up())];
        // A finer grid than that of doubles has numbers between two of them.
        let has_gap = !below.1 && !above.1 && !self.format.flush && above.0.low > middle.next_up();
        let [below, above] = if has_gap { [below.0.high, above.0.low] } else { [middle; 2] };
        [Interval::new(results.low, below.max(results.low)), Interval::new(above.min(results.high), results.high)]
    }
}
