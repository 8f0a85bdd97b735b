//! What a comparison tells of a step, beside its verdict.

use super::comparison::{Comparison, Test};
use super::errors::{Errors, worse};
use super::pair::Pair;
use super::readout::decision;
use super::row::Row;

impl Comparison {
    /// Shows the reference of each watched element and its distance from that, to the nearest double.
    #[inline]
    pub fn errors<R: Row>(&self, rows: [&R; 3], step: u64, mut see: impl FnMut(f64, f64)) {
        let present = self.pairs.iter().filter(|pair| step > 0 || pair.from_start);
        present.for_each(|pair| pair.look(rows, |[reference, error, _]| see(reference, error)));
    }

    /// `None` if no variable is watched.
    #[inline]
    pub fn largest_error<R: Row>(&self, rows: [&R; 3], step: u64) -> Option<f64> {
        let mut largest = 0.0;
        self.errors(rows, step, |_, error| largest = worse(largest, error));
        (!self.pairs.is_empty()).then_some(largest)
    }

    /// Adds a step to the errors of a whole run.
    #[inline(always)]
    pub fn measure<R: Row>(&self, rows: [&R; 3], errors: &mut Errors) {
        errors.is_lost |= !self.is_sure_of_jumps(rows, 1);
        if let Test::Agree { level, .. } = &self.test {
            let is_flip = self.is_flip(rows, level);
            errors.is_lost |= is_flip.is_none();
            errors.flips += u64::from(is_flip == Some(true));
        }
        for pair in &self.pairs {
            pair.look(
                rows,
                #[inline(always)]
                |numbers @ [reference, ..]| {
                    errors.is_lost |= !self.is_sure_of_specials && !reference.is_finite();
                    errors.add(numbers);
                },
            );
        }
    }

    /// Whether [`Self::measure`] needs nothing but the watched variables.
    pub fn measures_plainly(&self) -> bool {
        self.jumps.is_empty() && matches!(self.test, Test::Drift(_))
    }

    /// Shows whether each variable of the reference is other than 0, or else what it decides.
    pub fn show_reference<R: Row>(&self, reference: &R, mut see: impl FnMut(Option<usize>)) {
        for Pair { spans: [_, span, _], .. } in &self.pairs {
            see(match &self.test {
                Test::Agree { level, .. } => decision(reference, *span, level),
                Test::Drift(_) => Some(span.range().any(|place| !reference.value(place).is_zero()).into()),
            });
        }
    }
}
