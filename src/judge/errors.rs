//! Distances from the reference, in doubles.

use super::reference::DOUBT;
use super::rise::Rise;
use super::squares::Squares;
use crate::exec::Isa;
use crate::number::{Format, Op, Value, reference};

/// `a - b`, rounded only once it is known.
#[inline]
pub fn difference(a: &Value, b: &Value) -> f64 {
    match (a, b) {
        _ if a == b => 0.0,
        (Value::Double(a), Value::Double(b)) => a - b,
        _ => reference::apply(Op::Sub, [a, b, b], &Format::FP64, 0).0.approximate(),
    }
}

#[inline(always)]
pub fn distance(own: f64, reference: f64) -> f64 {
    if own == reference { 0.0 } else { (own - reference).abs() }
}

/// The largest [`distance`], and the largest magnitude among the references. NaN is the largest of all.
#[inline(always)]
fn largest_distance(own: &[f64], references: &[f64]) -> [f64; 2] {
    // Magnitudes are ordered as their bits are.
    let (mut error, mut size) = (0, 0);
    for (own, reference) in own.iter().zip(references) {
        error = distance(*own, *reference).to_bits().max(error);
        size = reference.abs().to_bits().max(size);
    }
    [error, size].map(f64::from_bits)
}

/// The larger error, where NaN is the largest of all.
pub fn worse(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}

/// The largest and the root mean square of many errors.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    largest: f64,
    /// The sum of squares in units of `largest`, which can neither overflow nor vanish.
    squares: f64,
    count: u64,
}

impl Spread {
    #[inline]
    pub fn add(&mut self, error: f64) {
        let largest = worse(self.largest, error);
        if largest > 0.0 {
            if largest != self.largest {
                self.squares *= (self.largest / largest).powi(2);
            }
            self.squares += (error / largest).powi(2);
        }
        (self.largest, self.count) = (largest, self.count + 1);
    }

    /// Adds the errors of another run.
    pub fn merge(&mut self, other: Self) {
        let largest = worse(self.largest, other.largest);
        let rescaled = |of: &Self| if largest > 0.0 { of.squares * (of.largest / largest).powi(2) } else { 0.0 };
        *self = Self { largest, squares: rescaled(self) + rescaled(&other), count: self.count + other.count };
    }

    pub fn summary(&self) -> [f64; 2] {
        let share = if self.largest.is_finite() { (self.squares / self.count.max(1) as f64).sqrt() } else { 1.0 };
        [self.largest, self.largest * share]
    }
}

/// The errors of a whole run, over all that is watched.
#[derive(Default)]
pub struct Errors {
    pub spread: Spread,
    noise: Squares,
    signal: Squares,
    /// Under `agree`, how many decisions differ.
    pub flips: u64,
    /// The largest doubt about the reference, and whether it may have taken the wrong side of a jump.
    doubt: f64,
    pub(super) is_lost: bool,
    /// That of the worst recording, once several have been merged.
    least_snr_db: Option<f64>,
    most_growth_db: Option<f64>,
    pub rise: Rise,
}

impl Errors {
    /// Takes an element's reference, its error and its doubt.
    #[inline]
    pub(super) fn add(&mut self, [reference, error, doubt]: [f64; 3]) {
        self.spread.add(error);
        self.noise.add(error);
        if reference.is_finite() {
            self.signal.add(reference);
            self.doubt = worse(self.doubt, doubt);
        }
    }

    /// Adds the doubles of a run, its reference and the shadow in turn, with the same roundings as [`Self::add`].
    /// Tells whether it did, which it does unless a reference is not finite.
    pub fn add_all(&mut self, [own, references, shadows]: [&[f64]; 3]) -> bool {
        const STRETCH: usize = 64;
        let mut is_done = false;
        Isa::best().run(
            #[inline(always)]
            || {
                let [gap, largest] = largest_distance(shadows, references);
                if !largest.is_finite() {
                    return;
                }
                self.doubt = worse(self.doubt, DOUBT * gap);
                for (own, references) in own.chunks(STRETCH).zip(references.chunks(STRETCH)) {
                    if self.add_steady::<STRETCH>(own, references).is_none() {
                        own.iter().zip(references).for_each(|(own, of)| self.add([*of, distance(*own, *of), 0.0]));
                    }
                }
                is_done = true;
            },
        );
        is_done
    }

    /// The same where no sum changes its unit, so that all but the additions can be made in vectors.
    #[inline(always)]
    fn add_steady<const MOST: usize>(&mut self, own: &[f64], references: &[f64]) -> Option<()> {
        let [largest_error, largest_reference] = largest_distance(own, references);
        let largest = Some(self.spread.largest).filter(|largest| largest_error <= *largest && largest.is_finite())?;
        let (noise_scale, signal_scale) =
            (self.noise.steady_scale(largest_error)?, self.signal.steady_scale(largest_reference)?);
        // Without an error so far, any divisor gives 0.
        let divisor = if largest > 0.0 { largest } else { 1.0 };
        let (mut squares, len) = ([[0.0; MOST]; 3], own.len().min(references.len()).min(MOST));
        for at in 0..len {
            let error = distance(own[at], references[at]);
            squares[0][at] = (error / divisor).powi(2);
            squares[1][at] = (error * noise_scale).powi(2);
            squares[2][at] = (references[at] * signal_scale).powi(2);
        }
        let (mut spread, mut noise, mut signal) = (self.spread.squares, self.noise, self.signal);
        for (first, second, third) in itertools::izip!(&squares[0][..len], &squares[1], &squares[2]) {
            spread += first;
            noise.add_scaled(*second);
            signal.add_scaled(*third);
        }
        self.spread = Spread { largest, squares: spread, count: self.spread.count + len as u64 };
        (self.noise, self.signal) = (noise, signal);
        Some(())
    }

    /// Is told once the errors up to `step` have been added.
    #[inline]
    pub fn reach(&mut self, step: u64) {
        if step == self.rise.next_mark() {
            self.rise.mark([self.noise.decibels(), self.signal.decibels()]);
        }
    }

    /// See [`Rise::decibels`]. Of several recordings, the most.
    pub fn growth_db(&self) -> Option<f64> {
        // So small an error may be the reference's own, and no run is long enough for it to matter.
        const NEGLIGIBLE_DB: f64 = 240.0;
        self.most_growth_db.or_else(|| self.rise.decibels().filter(|_| self.snr_db() < NEGLIGIBLE_DB))
    }

    /// Whether the reference has surely gone astray, so that the rest of the run need not be measured against it.
    pub fn is_astray(&self) -> bool {
        let largest = self.spread.largest;
        largest.is_finite() && (self.is_lost || !(self.doubt <= self.signal_rms() || self.doubt <= largest / DOUBT))
    }

    /// Whether these are the errors from the true values, to two digits or more. A reference that `is_wide` is far
    /// better than its shadow shows, for as long as that stays near it.
    pub fn are_true(&self, is_wide: bool) -> bool {
        let largest = self.spread.largest;
        let is_near = self.doubt <= largest / DOUBT || (is_wide && self.doubt <= 1e-3 * self.signal_rms());
        let knows_signal = self.doubt <= self.signal_rms();
        !largest.is_finite() || (is_near && knows_signal && !self.is_lost)
    }

    fn signal_rms(&self) -> f64 {
        10f64.powf(self.signal.decibels() / 20.0) / (self.spread.count.max(1) as f64).sqrt()
    }

    /// Adds the errors of another recording.
    pub fn merge(&mut self, other: &Self) {
        self.spread.merge(other.spread);
        self.flips += other.flips;
        self.most_growth_db = self.most_growth_db.into_iter().chain(other.growth_db()).reduce(f64::max);
        self.least_snr_db = Some(-worse(-self.least_snr_db.unwrap_or(f64::INFINITY), -other.snr_db()));
    }

    /// The signal-to-noise ratio, to four decimals. With no error it is infinite.
    pub fn snr_db(&self) -> f64 {
        if let Some(least) = self.least_snr_db {
            return least;
        }
        if self.noise.is_zero() {
            return f64::INFINITY;
        }
        let decibels = self.signal.decibels() - self.noise.decibels();
        // Adding 0 drops the sign of a zero.
        (decibels * 1e4).round() / 1e4 + 0.0
    }
}
