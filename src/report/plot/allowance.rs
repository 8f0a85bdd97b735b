//! The line that shows how much error a tolerance allows, against time.

use super::figure::{Series, Style};
use crate::judge::{Criterion, Spread, Tolerance};
use crate::search::Search;

/// That of `search`, if it is a bound on errors.
pub fn tolerance_of(search: &Search) -> Option<&Tolerance> {
    search.options.tolerance.as_ref().filter(|_| search.criterion == Criterion::Drift)
}

pub fn guide(tolerance: &Tolerance, points: Vec<(f64, f64)>) -> Series {
    Series { label: format!("tolerance {tolerance}"), style: Style::REQUIRED, points, ..Series::default() }
}

/// `stretches` have the x and the magnitudes of the reference, for each stretch of steps.
pub fn allowed(tolerance: &Tolerance, stretches: &[(f64, Spread)]) -> Vec<(f64, f64)> {
    let (mut whole, mut so_far) = (Spread::default(), Spread::default());
    stretches.iter().for_each(|stretch| whole.merge(stretch.1));
    let point = |&(x, present): &(f64, Spread)| {
        so_far.merge(present);
        (x, tolerance.roughly(present, so_far, whole))
    };
    stretches.iter().map(point).collect()
}
