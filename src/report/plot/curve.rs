//! Thins a long run of points as it comes, keeping what a plot of them would show.

use itertools::Itertools;

use super::figure::Series;
use crate::judge::worse;

/// About how many stretches a curve is cut into: more than it has pixels.
const STRETCHES: u64 = 800;
/// So many of those make one stretch of an envelope.
const WIDE: u64 = 4;

/// The lowest and highest point of each stretch of x, and a gap where a y is not finite.
pub struct Curve {
    stretch: u64,
    points: Vec<(f64, f64)>,
    /// The stretch being read, and its extremes so far.
    open: Option<(u64, [(f64, f64); 2])>,
    /// The latest y, whether the curve last moved up, and how often it has turned.
    latest: f64,
    rises: bool,
    turns: u64,
}

impl Curve {
    /// A curve whose x will cover about `len` whole numbers.
    pub fn new(len: u64) -> Self {
        Self { stretch: len / STRETCHES + 1, points: Vec::new(), open: None, latest: 0.0, rises: true, turns: 0 }
    }

    pub fn push(&mut self, x: u64, y: f64) {
        if (self.rises && y < self.latest) || (!self.rises && y > self.latest) {
            (self.rises, self.turns) = (!self.rises, self.turns + 1);
        }
        self.latest = y;
        let (stretch, point) = (x / self.stretch, (x as f64, y));
        match &mut self.open {
            Some((open, [low, high])) if *open == stretch => {
                *low = if y < low.1 || !low.1.is_finite() { point } else { *low };
                *high = if y >= high.1 || !y.is_finite() { point } else { *high };
            }
            _ => {
                self.close();
                self.open = Some((stretch, [point; 2]));
            }
        }
    }

    fn close(&mut self) {
        if let Some((_, [low, high])) = self.open.take() {
            self.points.extend(if low.0 <= high.0 { [low, high] } else { [high, low] });
        }
    }

    pub fn into_points(mut self) -> Vec<(f64, f64)> {
        self.close();
        self.points
    }

    /// A line, or an envelope if it swings up and down so often that a line would be a blot, as audio does.
    pub fn into_series(self) -> Series {
        let turns_often = self.stretch > 1 && self.turns >= 2 * STRETCHES / WIDE;
        let points = self.into_points();
        let range = |points: &[(f64, f64)]| {
            let greatest = |sign: f64| points.iter().map(|point| sign * point.1).fold(f64::NEG_INFINITY, worse);
            (points[0].0.midpoint(points[points.len() - 1].0), -greatest(-1.0), greatest(1.0))
        };
        let ranges = points.chunks(2 * WIDE as usize).map(range).collect_vec();
        // A random walk turns as often, but its swings are small beside its whole height.
        let ends = points.iter().map(|point| point.1).filter(|y| y.is_finite()).minmax().into_option();
        let swings_far = |(low, high): (f64, f64)| ranges.iter().any(|range| range.2 - range.1 > (high - low) / 2.0);
        if turns_often && ends.is_some_and(swings_far) {
            return Series { ranges, is_envelope: true, ..Series::default() };
        }
        Series { points, ..Series::default() }
    }
}
