//! The error of a run against time, in a few hundred numbers however long the run.

use super::errors::Spread;

/// Steps share a stretch if they agree in this many leading bits, which makes 16 stretches for each doubling.
const LEADING_BITS: u32 = 5;

/// The root-mean-square error over each stretch of steps. All runs have the same stretches.
#[derive(Default)]
pub struct ErrorCurve {
    /// The latest step of each, its errors, and the magnitudes of the reference.
    stretches: Vec<(u64, [Spread; 2])>,
}

fn ends_stretch(step: u64) -> bool {
    step.trailing_ones() >= (u64::BITS - step.leading_zeros()).saturating_sub(LEADING_BITS)
}

impl ErrorCurve {
    /// Moves on to the next step, and gives what takes the error and the reference of each watched element there.
    pub fn at(&mut self, step: u64) -> &mut [Spread; 2] {
        if ends_stretch(step - 1) {
            self.stretches.push((step, Default::default()));
        }
        let (last, spread) = self.stretches.last_mut().expect("step 1 has started a stretch");
        *last = step;
        spread
    }

    /// Adds the errors of another recording.
    pub fn merge(&mut self, other: &Self) {
        self.stretches.resize(self.stretches.len().max(other.stretches.len()), Default::default());
        for ((last, spread), (other_last, other_spread)) in self.stretches.iter_mut().zip(&other.stretches) {
            *last = (*last).max(*other_last);
            spread.iter_mut().zip(other_spread).for_each(|(own, other)| own.merge(*other));
        }
    }

    /// The last step and the error of the stretch of this number, if the run reached it.
    pub fn stretch(&self, index: usize) -> Option<(u64, f64)> {
        self.stretches.get(index).map(|(last, spread)| (*last, spread[0].summary()[1]))
    }

    /// The last step of each stretch, and the magnitudes of the reference in it.
    pub fn references(&self) -> impl ExactSizeIterator<Item = (u64, Spread)> {
        self.stretches.iter().map(|(last, spread)| (*last, spread[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_is_a_few_root_mean_squares() {
        let mut curve = ErrorCurve::default();
        for step in 1..=100_000 {
            let [spread, _] = curve.at(step);
            [step as f64, 7.0 * step as f64].into_iter().for_each(|error| spread.add(error));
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
