//! Whether the error of a run still grows at its end.

use itertools::Itertools;

/// A run is cut into so many equal stretches, of which the first quarter may be spent on settling.
const STRETCHES: u64 = 16;
/// A rise counts from so many decibels for each doubling of the steps, and so many standard errors from none.
/// An error that wanders at random gains 3.
const LEAST_RISE: f64 = 2.0;
const SURE: f64 = 4.0;

#[derive(Default)]
pub struct Rise {
    /// Of the whole run. With too few, nothing is marked.
    steps: u64,
    /// Whether an error may grow as the reference does.
    is_relative: bool,
    /// The squared errors and the reference's squares up to the end of each stretch, in decibels.
    marks: Vec<[f64; 2]>,
}

impl Rise {
    pub fn new(steps: u64, is_relative: bool) -> Self {
        Self { steps: if steps >= 4 * STRETCHES { steps } else { 0 }, is_relative, marks: Vec::new() }
    }

    /// The step that ends the present stretch.
    #[inline]
    pub fn next_mark(&self) -> u64 {
        match self.marks.len() as u64 {
            done if done == STRETCHES || self.steps == 0 => u64::MAX,
            done => self.steps / STRETCHES * (done + 1) + self.steps % STRETCHES,
        }
    }

    pub(super) fn mark(&mut self, decibels: [f64; 2]) {
        self.marks.push(decibels);
    }

    /// The decibels that the error gains as the steps double, to one place, if it surely does.
    pub fn decibels(&self) -> Option<f64> {
        let within = |before: f64, after: f64| after + 10.0 * (1.0 - 10f64.powf((before - after) / 10.0)).log10();
        let stretches = self.marks.iter().tuple_windows().map(|(a, b)| [0, 1].map(|at| within(a[at], b[at])));
        let (noises, ratios): (Vec<_>, Vec<_>) = stretches.map(|[noise, signal]| (noise, noise - signal)).unzip();
        let rise = slope(&noises).filter(|_| self.marks.len() as u64 == STRETCHES)?;
        let rise = if self.is_relative { slope(&ratios)?.min(rise) } else { rise };
        Some((rise * 10.0).round() / 10.0)
    }
}

/// Of the levels of the stretches from the second on, against the logarithm of their steps. `None` unless they keep rising.
fn slope(levels: &[f64]) -> Option<f64> {
    let points = (1u32..).zip(levels).skip(3).map(|(at, level)| ((f64::from(at) + 0.5).log2(), *level)).collect_vec();
    let mean = |points: &[(f64, f64)]| {
        let (x, y) = points.iter().fold((0.0, 0.0), |sum, point| (sum.0 + point.0, sum.1 + point.1));
        (x / points.len() as f64, y / points.len() as f64)
    };
    let (middle, level) = mean(&points);
    let spread: f64 = points.iter().map(|point| (point.0 - middle).powi(2)).sum();
    let slope = points.iter().map(|point| (point.0 - middle) * (point.1 - level)).sum::<f64>() / spread;
    let squares: f64 = points.iter().map(|point| (point.1 - level - slope * (point.0 - middle)).powi(2)).sum();
    let error = (squares / (points.len() as f64 - 2.0) / spread).sqrt();
    let [.., earlier, last] = points.chunks(4).map(mean).collect_vec()[..] else { return None };
    let lasts = last.1 - earlier.1 > LEAST_RISE / 2.0 * (last.0 - earlier.0);
    (slope >= LEAST_RISE && slope >= SURE * error && lasts).then_some(slope)
}
