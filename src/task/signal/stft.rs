//! From samples to frames and spectra, and from spectra back to samples. Each way keeps one frame in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::izip;
use realfft::num_complex::Complex64;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use super::frames::{Frames, Spectrum, Window};
use super::layout::Rows;
use crate::base::error::{Result, bail};
use crate::number::Value;

/// The frames of some rows of one sample each. What is left after the last whole frame is dropped.
pub struct Analysis<'a> {
    name: &'a str,
    samples: Box<dyn Rows + 'a>,
    frames: Frames,
    weights: Vec<f64>,
    transform: Option<Arc<dyn RealToComplex<f64>>>,
    /// The last frame, as it was read.
    frame: Vec<Value>,
}

impl<'a> Analysis<'a> {
    pub fn new(name: &'a str, samples: Box<dyn Rows + 'a>, frames: Frames) -> Self {
        let transform = frames.spectrum.map(|_| RealFftPlanner::new().plan_fft_forward(frames.len));
        Self { name, samples, frames, weights: frames.weights(), transform, frame: Vec::new() }
    }

    /// Moves on to the next frame, unless the samples end first.
    fn advance(&mut self) -> Result<bool> {
        let Frames { len, hop, .. } = self.frames;
        let mut passed = 0;
        if !self.frame.is_empty() {
            self.frame.drain(..hop.min(len));
            passed = hop.saturating_sub(len);
        }
        while self.frame.len() < len {
            if !self.samples.next(&mut self.frame)? {
                return Ok(false);
            }
            if passed > 0 {
                passed -= 1;
                self.frame.clear();
            }
        }
        Ok(true)
    }

    fn in_doubles(&self) -> Vec<f64> {
        let mut frame: Vec<f64> =
            self.frame.iter().zip(&self.weights).map(|(sample, weight)| sample.approximate() * weight).collect();
        let Some(transform) = &self.transform else { return frame };
        let mut bins = transform.make_output_vec();
        transform.process(&mut frame, &mut bins).expect("both have the lengths of the plan");
        if self.frames.spectrum == Some(Spectrum::Magnitude) {
            return bins.iter().map(|bin| pxfm::f_hypot(bin.re, bin.im)).collect();
        }
        bins.iter().flat_map(|bin| [bin.re, bin.im]).collect()
    }
}

impl Rows for Analysis<'_> {
    fn next(&mut self, row: &mut Vec<Value>) -> Result<bool> {
        if !self.advance()? {
            return Ok(false);
        }
        // A plain frame keeps the exact values of its samples.
        if self.transform.is_none() && self.frames.window == Window::None {
            row.extend_from_slice(&self.frame);
            return Ok(true);
        }
        let numbers = self.in_doubles();
        if !numbers.iter().all(|number| number.is_finite()) {
            bail!("a frame of `{}` is too large for doubles; scale the samples down", self.name);
        }
        row.extend(numbers.into_iter().map(Value::Double));
        Ok(true)
    }
}

/// Samples from complex spectra, as `torch.istft` makes them: the sum of the windowed frames, over that of the windows' squares.
pub struct Synthesis {
    frames: Frames,
    weights: Vec<f64>,
    transform: Arc<dyn ComplexToReal<f64>>,
    /// Those two sums, for each sample that a later frame may add to.
    sums: VecDeque<(f64, f64)>,
    /// The least divisor at each place in a hop. Where the first and the last window die away, to divide by their
    /// squares would turn any change of a spectrum into a loud click.
    floors: Vec<f64>,
}

impl Synthesis {
    pub fn new(frames: Frames) -> Result<Self> {
        let weights = frames.weights();
        let squares = |place: usize| weights.iter().skip(place).step_by(frames.hop).map(|w| w * w).sum::<f64>();
        if (0..frames.hop).any(|place| squares(place) < 1e-11) {
            bail!("with `{frames}`, some samples are in no window, so the spectra have no inverse; lower `--hop`");
        }
        let floors = (0..frames.hop).map(|place| squares(place) / 10.0).collect();
        let transform = RealFftPlanner::new().plan_fft_inverse(frames.len);
        Ok(Self { frames, weights, transform, sums: VecDeque::new(), floors })
    }

    /// Adds a row, and gives the hop of samples that it completes.
    pub fn push(&mut self, row: &[f64]) -> Vec<f64> {
        let Frames { len, hop, .. } = self.frames;
        let mut bins: Vec<_> = row.chunks(2).map(|bin| Complex64::new(bin[0], bin[1])).collect();
        // No real signal has these parts, so PyTorch and NumPy ignore them too.
        bins[0].im = 0.0;
        if len.is_multiple_of(2) {
            bins[len / 2].im = 0.0;
        }
        let mut frame = self.transform.make_output_vec();
        self.transform.process(&mut bins, &mut frame).expect("both have the lengths of the plan");
        self.sums.resize(len, (0.0, 0.0));
        for (sums, sample, weight) in izip!(&mut self.sums, frame, &self.weights) {
            sums.0 += sample / len as f64 * weight;
            sums.1 += weight * weight;
        }
        self.take(hop)
    }

    /// The rest of the last frame.
    pub fn finish(mut self) -> Vec<f64> {
        self.take(self.sums.len())
    }

    fn take(&mut self, samples: usize) -> Vec<f64> {
        let sums = self.sums.drain(..samples).zip(self.floors.iter().cycle());
        sums.map(|((sum, squares), floor)| sum / squares.max(*floor)).collect()
    }
}
