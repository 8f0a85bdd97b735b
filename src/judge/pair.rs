//! A watched variable, in the run and in its reference.

use itertools::izip;

use super::errors::{difference, distance, worse};
use super::history::Memory;
use super::reference::DOUBT;
use super::row::Row;
use crate::number::Value;
use crate::tape::{Span, Variable};

pub(super) struct Pair {
    pub variable: Variable,
    /// Where the run, the reference and its shadow keep it.
    pub spans: [Span; 3],
    /// Whether it has a value before the first step.
    pub from_start: bool,
}

impl Pair {
    #[inline(always)]
    pub fn values<R: Row>(&self, rows: [&R; 3], element: usize) -> [Value; 3] {
        [0, 1, 2].map(|run| rows[run].value(self.spans[run].start + element))
    }

    /// Shows each element's reference, error and doubt, to the nearest double.
    #[inline(always)]
    pub fn look<R: Row>(&self, rows: [&R; 3], mut see: impl FnMut([f64; 3])) {
        if rows.iter().all(|row| row.are_doubles()) {
            let [own, references, shadows] = self.spans;
            for (own, reference, shadow) in
                izip!(rows[0].doubles(own), rows[1].doubles(references), rows[2].doubles(shadows))
            {
                see([reference, distance(own, reference), DOUBT * distance(shadow, reference)]);
            }
            return;
        }
        for element in 0..self.variable.span.len {
            let [own, reference, shadow] = self.values(rows, element);
            let [error, gap] = [own, shadow].map(|value| difference(&value, &reference).abs());
            see([reference.approximate(), error, DOUBT * gap]);
        }
    }

    /// The reference of the largest magnitude, the largest error and the largest doubt. NaN is the largest of all.
    #[inline(always)]
    pub fn extremes<R: Row>(&self, rows: [&R; 3]) -> [f64; 3] {
        // With the sign moved last, magnitudes are ordered as their bits are.
        let mut largest = [0; 3];
        self.look(
            rows,
            #[inline(always)]
            |numbers| largest = [0, 1, 2].map(|at| numbers[at].to_bits().rotate_left(1).max(largest[at])),
        );
        largest.map(|bits| f64::from_bits(bits.rotate_right(1)))
    }

    #[inline(always)]
    pub fn raise_peak<R: Row>(&self, rows: [&R; 3], top: f64, memory: &mut Memory) {
        if top.abs() < memory.rough_peak {
            return;
        }
        if rows[1].are_doubles() && top.is_finite() && memory.peak.as_double().is_some() {
            (memory.peak, memory.rough_peak) = (Value::Double(top.abs()), top.abs());
            return;
        }
        for place in self.spans[1].range() {
            let magnitude = rows[1].value(place).abs();
            if magnitude.is_finite() && magnitude > memory.peak {
                (memory.rough_peak, memory.peak) = (magnitude.approximate(), magnitude);
            }
        }
    }

    pub fn furthest_off<R: Row>(&self, rows: [&R; 3]) -> usize {
        let mut errors = Vec::new();
        self.look(rows, |[_, error, _]| errors.push(error));
        let largest = errors.iter().copied().fold(0.0, worse);
        errors.iter().position(|error| *error == largest || error.is_nan()).unwrap_or(0)
    }
}
