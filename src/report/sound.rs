//! One variable of a trace, as a WAV of 32-bit floats.

use std::fs::File;
use std::io::BufWriter;

use hound::{SampleFormat, WavSpec, WavWriter};

use super::destination::{Destination, Draft};
use crate::base::error::{Error, Result, bail};
use crate::base::text::count;
use crate::exec::Sample;
use crate::number::Value;
use crate::task::{Recording, Spectrum, Synthesis};

/// They take 2 GB, which every reader of WAV can count.
const MOST_SAMPLES: u64 = 500_000_000;

pub struct Sound {
    destination: Destination,
    draft: Draft,
    writer: WavWriter<BufWriter<File>>,
    synthesis: Option<Synthesis>,
}

/// How the elements of a step become sound.
enum Reading {
    /// One sample of each channel.
    Channels,
    /// Samples in a row.
    Hop,
    Spectrum(Synthesis),
}

fn reading(variable: &str, width: usize, input: Option<&Recording>) -> Result<Reading> {
    let has = format!("`{variable}` has {}", count(width, "element"));
    let Some(frames) = input.and_then(Recording::frames) else {
        if width == 1 || input.is_some_and(|input| input.rate().is_some() && input.columns.len() == width) {
            return Ok(Reading::Channels);
        }
        bail!("{has}, but a WAV takes one a step, or one for each channel of the input; `--watch` another variable");
    };
    match frames.spectrum {
        Some(Spectrum::Complex) if width == frames.width() => Synthesis::new(frames).map(Reading::Spectrum),
        Some(Spectrum::Magnitude) if width == frames.width() => {
            bail!("{has}, one for each bin, and magnitudes have no phase to make sound of; write an npz")
        }
        _ if width == frames.hop => Ok(Reading::Hop),
        _ if width == 1 => Ok(Reading::Channels),
        _ => bail!(
            "{has}, but a WAV takes one a step, a hop of {}, or a complex spectrum like the input's; \
             `--watch` another variable, or write an npz",
            frames.hop
        ),
    }
}

fn failed(destination: &Destination, cause: hound::Error) -> Error {
    destination.failed(&std::io::Error::other(cause))
}

impl Sound {
    /// For `steps` steps of a variable of `width` elements, in a run that reads `input`, or else a word.
    pub fn begin(
        destination: Destination,
        (variable, width): (&str, usize),
        input: Option<&Recording>,
        steps: u64,
        given_rate: Option<u32>,
    ) -> Result<Self> {
        if destination.is_stream() {
            bail!("a WAV's header is written last, so `-o` must name a file, and no pipe");
        }
        let reading = reading(variable, width, input)?;
        let hop = input.and_then(Recording::frames).map_or(1, |frames| frames.hop);
        let (channels, per_step, samples_in) = match reading {
            Reading::Channels => (width, width, hop),
            Reading::Hop | Reading::Spectrum(_) => (1, hop, 1),
        };
        let rate = match (given_rate, input.and_then(Recording::rate)) {
            (Some(0), _) => bail!("`--rate` is a number of samples a second, from 1"),
            (Some(rate), _) => f64::from(rate),
            (None, Some(rate)) => f64::from(rate) / samples_in as f64,
            (None, None) => bail!("the input has no sample rate; give that of the WAV, as in `--rate 48000`"),
        };
        if rate.fract() != 0.0 {
            bail!(
                "there are {rate} steps a second, and a WAV's rate is whole; give one with `--rate`, or write an npz"
            );
        }
        if steps.saturating_mul(per_step as u64) > MOST_SAMPLES {
            bail!("the sound is past the 2 GB of a WAV; shorten the run");
        }
        if channels > 1024 || rate * channels as f64 > MOST_SAMPLES as f64 {
            bail!("a WAV cannot hold {} at {rate} Hz; write an npz", count(channels, "channel"));
        }
        let spec = WavSpec {
            channels: channels as u16,
            sample_rate: rate as u32,
            bits_per_sample: 32,
            sample_format: SampleFormat::Float,
        };
        let draft = destination.draft()?;
        let file = draft.file.try_clone().map_err(|cause| destination.failed(&cause))?;
        let writer = WavWriter::new(BufWriter::new(file), spec).map_err(|cause| failed(&destination, cause))?;
        let synthesis = if let Reading::Spectrum(synthesis) = reading { Some(synthesis) } else { None };
        Ok(Self { destination, draft, writer, synthesis })
    }

    /// The start state makes no sound.
    pub fn push(&mut self, sample: &Sample<'_>) -> Result<()> {
        if sample.step == 0 {
            return Ok(());
        }
        let mut numbers: Vec<f64> = sample.values.iter().map(Value::approximate).collect();
        if let Some(number) = numbers.iter().find(|&&number| !(number as f32).is_finite()) {
            bail!(
                "at step {}, `{}` is {number:e}, which is no sound; end the run before that with `--max`, or write an npz",
                sample.step,
                sample.variable.name
            );
        }
        if let Some(synthesis) = &mut self.synthesis {
            numbers = synthesis.push(&numbers);
        }
        self.write(&numbers)
    }

    fn write(&mut self, samples: &[f64]) -> Result<()> {
        for &sample in samples {
            if !(sample as f32).is_finite() {
                bail!("the spectra add up to {sample:e}, which a WAV cannot hold; write an npz");
            }
            self.writer.write_sample(sample as f32).map_err(|cause| failed(&self.destination, cause))?;
        }
        Ok(())
    }

    /// Puts the file in its place.
    pub fn finish(mut self) -> Result<()> {
        if let Some(synthesis) = self.synthesis.take() {
            self.write(&synthesis.finish())?;
        }
        self.writer.finalize().map_err(|cause| failed(&self.destination, cause))?;
        self.draft.publish()
    }
}
