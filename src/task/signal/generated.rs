//! Signals that are made, and not read: noise, an impulse, a step and a sine.

use crate::base::digest::Digest;
use crate::base::error::{Result, bail};
use crate::number::literal;
use crate::number::random::{self, Stream};

#[derive(Clone, Copy)]
pub enum Generator {
    /// With its own seed, if it has one.
    Noise(Option<u64>),
    Impulse,
    Step,
    /// So many cycles in so many steps.
    Sine(u64, u64),
}

impl Generator {
    /// The generator that `name` stands for, if it stands for one, and its number of steps.
    pub fn named(name: &str) -> Result<Option<(Self, u64)>> {
        let mut parts = name.splitn(3, ':');
        let (Some(kind), Some(steps), last) = (parts.next(), parts.next(), parts.next()) else { return Ok(None) };
        let generator = match (kind, last) {
            ("noise", seed) => match seed.map(str::parse).transpose() {
                Ok(seed) => Self::Noise(seed),
                Err(_) => bail!("the seed of noise is one number from 0 to 2^64 - 1, as in `noise:1000:7`"),
            },
            ("impulse", None) => Self::Impulse,
            ("step", None) => Self::Step,
            ("impulse" | "step", Some(_)) => bail!("`{kind}` takes only a number of steps, as in `{kind}:1000`"),
            ("sine", frequency) => match frequency.and_then(fraction) {
                Some((cycles, steps)) => Self::Sine(cycles, steps),
                None => bail!(
                    "a sine needs its cycles per step, above 0 and below 0.5, in up to 19 places: \
                     the frequency over the sample rate, as in `sine:1000:0.01` or `sine:1000:440/48000`"
                ),
            },
            _ => return Ok(None),
        };
        match steps.parse::<f64>() {
            Ok(steps @ 1.0..=1e15) if steps.fract() == 0.0 => Ok(Some((generator, steps as u64))),
            _ => bail!("{kind} needs a number of steps from 1 to 10^15, as in `{kind}:1000`"),
        }
    }

    /// Noise has that of its own seed, or none.
    pub fn digest(self) -> Option<Digest> {
        match self {
            Self::Noise(seed) => seed.as_ref().map(Digest::of),
            Self::Impulse => Some(Digest::of("impulse")),
            Self::Step => Some(Digest::of("step")),
            Self::Sine(cycles, steps) => Some(Digest::of(&("sine".to_owned(), (cycles, steps)))),
        }
    }

    /// Gives the sample of each input at one position, counted from 0. Only those of noise differ.
    #[inline(always)]
    pub fn fill(self, seed: u64, position: u64, row: &mut [f64]) {
        match self {
            Self::Noise(own) => {
                // No operation of a tape has this number.
                let stream = Stream::new(own.unwrap_or(seed), position, u64::MAX);
                for (input, slot) in row.iter_mut().enumerate() {
                    *slot = f64::from(stream.draw(input, 0)) / f64::from(1 << (random::BITS - 1)) - 1.0;
                }
            }
            Self::Impulse => row.fill(if position == 0 { 1.0 } else { 0.0 }),
            Self::Step => row.fill(1.0),
            Self::Sine(cycles, steps) => {
                // The phase is reduced exactly, so a late cycle is as pure as the first.
                let phase = u128::from(cycles) * u128::from(position) % u128::from(steps);
                // Adding 0 makes a -0 positive.
                row.fill(pxfm::f_sinpi(2.0 * phase as f64 / steps as f64) + 0.0);
            }
        }
    }
}

/// A number or a ratio of two, in its lowest terms, if it is a frequency that samples can hold.
fn fraction(text: &str) -> Option<(u64, u64)> {
    let exact = |text: &str| {
        let value = literal::parse(text).ok()?;
        if !(1e-19..1e19).contains(&value.approximate()) {
            return None;
        }
        Some(value.real()?.in_units(0))
    };
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    let ratio = exact(above)? / exact(below)?;
    if ratio >= 0.5 {
        return None;
    }
    ratio.numer().to_u64().zip(ratio.denom().to_u64())
}
