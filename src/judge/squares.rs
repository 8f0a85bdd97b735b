//! A sum of squares in doubles.

use crate::number::double::power_of_two;

/// A term this many units large makes the unit grow.
const LARGE: f64 = 1e30;
/// Keeps a unit and its inverse normal.
const MOST_EXPONENT: i32 = 1000;

/// The terms are scaled by a power of two, which changes no bit, so that their squares neither overflow nor vanish.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Squares {
    /// In units of 4^`exponent`.
    sum: f64,
    exponent: i32,
    /// 2^-`exponent`.
    scale: f64,
}

impl Default for Squares {
    fn default() -> Self {
        Self { sum: 0.0, exponent: 0, scale: 1.0 }
    }
}

impl Squares {
    #[inline]
    pub fn add(&mut self, term: f64) {
        let needs_unit = term.abs() * self.scale > LARGE || self.sum == 0.0;
        if needs_unit && term != 0.0 && term.is_finite() {
            self.take_unit_from(term);
        }
        let scaled = term * self.scale;
        self.sum += scaled * scaled;
    }

    /// What scales each term, if none up to this magnitude would change it.
    #[inline]
    pub fn steady_scale(&self, largest: f64) -> Option<f64> {
        (largest == 0.0 || (self.sum != 0.0 && largest * self.scale <= LARGE)).then_some(self.scale)
    }

    /// Adds the square of a term that has been scaled.
    #[inline(always)]
    pub fn add_scaled(&mut self, square: f64) {
        self.sum += square;
    }

    fn take_unit_from(&mut self, term: f64) {
        let binade = (term.abs().to_bits() >> 52) as i32 - 1023;
        let exponent = binade.clamp(-MOST_EXPONENT, MOST_EXPONENT);
        self.sum = self.in_units(exponent);
        self.exponent = exponent;
        self.scale = 2f64.powi(-exponent);
    }

    fn in_units(&self, exponent: i32) -> f64 {
        if exponent == self.exponent || self.is_zero() || !self.is_finite() {
            self.sum
        } else {
            self.sum * power_of_four(self.exponent - exponent)
        }
    }

    pub fn is_zero(&self) -> bool {
        self.sum == 0.0
    }

    pub fn is_finite(&self) -> bool {
        self.sum.is_finite()
    }

    /// Whether `other` is at least `ratio` times as much.
    #[inline]
    pub fn is_within(&self, other: &Self, ratio: f64) -> bool {
        self.in_units(other.exponent) * ratio <= other.sum
    }

    pub fn decibels(&self) -> f64 {
        10.0 * (self.sum.log10() + f64::from(self.exponent) * 4f64.log10())
    }
}

#[inline]
fn power_of_four(exponent: i32) -> f64 {
    if exponent.abs() < 500 { power_of_two(2 * exponent) } else { 4f64.powi(exponent) }
}

#[cfg(test)]
mod tests {
    use super::Squares;

    fn of(terms: &[f64]) -> Squares {
        let mut squares = Squares::default();
        terms.iter().for_each(|&term| squares.add(term));
        squares
    }

    #[test]
    fn sums_compare_alike_at_every_scale() {
        for unit in [-1040, -600, 0, 600, 1010].map(|exponent| 2f64.powi(exponent / 2) * 2f64.powi(exponent / 2)) {
            let (noise, signal) = (of(&[0.0, 3.0 * unit, -4.0 * unit]), of(&[50.0 * unit]));
            assert!(noise.is_within(&signal, 100.0) && !noise.is_within(&signal, 100.001));
            assert!((signal.decibels() - noise.decibels() - 20.0).abs() < 1e-9);
        }
        assert!((of(&[1e-300, 1e300]).decibels() - 6000.0).abs() < 1e-9);
        assert!(!of(&[f64::NAN, 1.0]).is_within(&of(&[1e300]), 1.0));
    }
}
