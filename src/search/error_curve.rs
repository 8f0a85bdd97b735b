//! The error of a run against time, in a few hundred numbers however long the run.

use super::walk::Spread;

/// Steps share a stretch if they agree in this many leading bits, which makes 16 stretches for each doubling.
const LEADING_BITS: u32 = 5;

/// The root-mean-square error over each stretch of steps. All runs have the same stretches.
#[derive(Default)]
pub struct ErrorCurve {
    /// The last step of each, and its error.
    closed: Vec<(u64, f64)>,
    /// The stretch being read, and its latest step.
    open: Option<(u64, Spread)>,
}

fn ends_stretch(step: u64) -> bool {
    step.trailing_ones() >= (u64::BITS - step.leading_zeros()).saturating_sub(LEADING_BITS)
}

fn root_mean_square(spread: &Spread) -> f64 {
    spread.summary()[1]
}

impl ErrorCurve {
    /// Takes the error of each watched element after the next step.
    pub(super) fn add(&mut self, step: u64, errors: impl Iterator<Item = f64>) {
        let mut spread = self.open.take().map(|(_, spread)| spread).unwrap_or_default();
        errors.for_each(|error| spread.add(error));
        if ends_stretch(step) {
            self.closed.push((step, root_mean_square(&spread)));
        } else {
            self.open = Some((step, spread));
        }
    }

    /// The last step and the error of the stretch of this number, if the run reached it.
    pub fn stretch(&self, index: usize) -> Option<(u64, f64)> {
        let open = self.open.as_ref().filter(|_| index == self.closed.len());
        self.closed.get(index).copied().or(open.map(|(step, spread)| (*step, root_mean_square(spread))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_is_a_few_root_mean_squares() {
        let mut curve = ErrorCurve::default();
        for step in 1..=100_000 {
            curve.add(step, [step as f64, 7.0 * step as f64].into_iter());
        }
        let stretches: Vec<_> = (0..).map_while(|index| curve.stretch(index)).collect();
        assert_eq!(stretches.len(), 31 + 11 * 16 + 9);
        assert_eq!(stretches.last().unwrap().0, 100_000);
        let mut first = 1;
        for (last, error) in stretches {
            let squares: f64 = (first..=last).map(|step| 25.0 * (step * step) as f64).sum();
            assert!((error / (squares / (last - first + 1) as f64).sqrt() - 1.0).abs() < 1e-9, "{last}");
            first = last + 1;
        }
    }
}
