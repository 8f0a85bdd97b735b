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

/// For an input that is no audio file.
const DEFAULT_RATE: u32 = 48_000;
/// They take 2 GB, which every reader of WAV can count.
const MOST_SAMPLES: u64 = 500_000_000;

pub struct Sound {
    destination: Destination,
    draft: Draft,
    writer: WavWriter<BufWriter<File>>,
    synthesis: Option<Synthesis>,
    /// How many samples were not finite, and are silence in the file.
    silenced: usize,
    warnings: Vec<String>,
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
    ) -> Result<Self> {
        if destination.is_stream() {
            bail!("a WAV's header is written last, so `-o` must name a file, and no pipe");
        }
        let reading = reading(variable, width, input)?;
        let hop = input.and_then(Recording::frames).map_or(1, |frames| frames.hop);
        let mut warnings = Vec::new();
        let input_rate = input.and_then(Recording::rate).unwrap_or_else(|| {
            warnings.push(format!("the input has no sample rate, so the WAV takes it for {DEFAULT_RATE} Hz"));
            DEFAULT_RATE
        });
        let (channels, per_step, exact_rate) = match reading {
            Reading::Channels => (width, width, f64::from(input_rate) / hop as f64),
            Reading::Hop | Reading::Spectrum(_) => (1, hop, f64::from(input_rate)),
        };
        let rate = exact_rate.round().max(1.0);
        if rate != exact_rate {
            warnings.push(format!("there are {exact_rate} steps a second, and the WAV says {rate}"));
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
        Ok(Self { destination, draft, writer, synthesis, silenced: 0, warnings })
    }

    /// The start state makes no sound.
    pub fn push(&mut self, sample: &Sample<'_>) -> Result<()> {
        if sample.step == 0 {
            return Ok(());
        }
        let mut numbers: Vec<f64> = sample.values.iter().map(Value::approximate).collect();
        if let Some(synthesis) = &mut self.synthesis {
            numbers = synthesis.push(&numbers);
        }
        self.write(&numbers)
    }

    fn write(&mut self, samples: &[f64]) -> Result<()> {
        for &sample in samples {
            let mut sample = sample as f32;
            if !sample.is_finite() {
                self.silenced += 1;
                sample = 0.0;
            }
            self.writer.write_sample(sample).map_err(|cause| failed(&self.destination, cause))?;
        }
        Ok(())
    }

    /// Puts the file in its place, and gives any warnings.
    pub fn finish(mut self) -> Result<Vec<String>> {
        if let Some(synthesis) = self.synthesis.take() {
            self.write(&synthesis.finish())?;
        }
        self.writer.finalize().map_err(|cause| failed(&self.destination, cause))?;
        self.draft.publish()?;
        if self.silenced > 0 {
            self.warnings
                .push(format!("the WAV has 0 for {} that had no finite value", count(self.silenced, "sample")));
        }
        Ok(self.warnings)
    }
}
