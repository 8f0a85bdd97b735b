//! Tells a number that grows without bound from one that wanders or settles, in constant memory.

use itertools::Itertools;

/// A run is cut into at least this many equal stretches, and fewer than twice as many.
const STRETCHES: usize = 32;
/// How many standard errors from 0 a mean or a slope must be. A random walk gets that far once in 50,000 times.
const SURE: f64 = 5.0;

#[derive(Clone, Copy)]
pub enum Pace {
    /// This much is added in a step.
    Steady(f64),
    /// The magnitude is multiplied by this in a step.
    Geometric(f64),
}

/// The value at the end of each stretch, for as long as it was finite.
pub struct Trend {
    marks: Vec<f64>,
    stretch: u64,
    next: u64,
}

impl Trend {
    pub fn new(start: f64) -> Self {
        Self { marks: vec![start], stretch: 1, next: 1 }
    }

    #[inline]
    pub fn add(&mut self, step: u64, value: f64) {
        if step == self.next && value.is_finite() {
            self.marks.push(value);
            if self.marks.len() > 2 * STRETCHES {
                self.marks = self.marks.iter().copied().step_by(2).collect();
                self.stretch *= 2;
            }
            self.next += self.stretch;
        }
    }

    /// The last step that was marked, and the value after it.
    pub fn last(&self) -> (f64, f64) {
        ((self.next - self.stretch) as f64, self.marks[self.marks.len() - 1])
    }

    /// `None` unless it grows, and shows no sign of stopping.
    pub fn pace(&self) -> Option<Pace> {
        if self.marks.len() <= STRETCHES {
            return None;
        }
        // The first quarter may be spent on getting away from the start.
        let settled = self.marks.len() / 4;
        let logs = gains(self.marks[settled..].iter().map(|mark| mark.abs().ln()));
        let (early, late) = logs.split_at(logs.len() / 2);
        if logs.iter().sum::<f64>() > 2.0 && keeps_rising(&logs, 0) && mean(late) > 0.9 * mean(early) {
            return Some(Pace::Geometric((mean(late) / self.stretch as f64).exp()));
        }
        let distance = self.last().1 - self.marks[0];
        let peak = self.marks.iter().fold(0.0, |peak, mark| (mark - self.marks[0]).abs().max(peak));
        let gains = gains(self.marks.iter().map(|mark| mark / distance));
        (distance.abs() > peak / 10.0 && keeps_rising(&gains, settled)).then(|| Pace::Steady(distance / self.last().0))
    }
}

fn gains(marks: impl Iterator<Item = f64>) -> Vec<f64> {
    marks.tuple_windows().map(|(from, to)| to - from).collect()
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}

/// Whether the gains are above 0 by more than chance, last to the end, and from `settled` on do not dwindle.
fn keeps_rising(gains: &[f64], settled: usize) -> bool {
    let (len, average) = (gains.len() as f64, mean(gains));
    let variance = gains.iter().map(|gain| (gain - average).powi(2)).sum::<f64>() / (len - 1.0);
    let lasts = mean(&gains[gains.len() * 2 / 3..]) > average / 2.0;
    average > SURE * (variance / len).sqrt() && lasts && !dwindle(&gains[settled..])
}

/// Whether the line that fits the gains falls by more than chance, and than the reference's own roundings.
fn dwindle(gains: &[f64]) -> bool {
    let (len, average) = (gains.len() as f64, mean(gains));
    let points = || gains.iter().enumerate().map(|(at, gain)| (at as f64 - (len - 1.0) / 2.0, gain - average));
    let spread: f64 = points().map(|(x, _)| x * x).sum();
    let slope = points().map(|(x, y)| x * y).sum::<f64>() / spread;
    let variance = points().map(|(x, y)| (y - slope * x).powi(2)).sum::<f64>() / (len - 2.0);
    -slope > SURE * (variance / spread).sqrt() && -slope * len > 1e-4 * average
}
