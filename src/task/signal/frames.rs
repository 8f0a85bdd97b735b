//! How a recording of one column becomes rows: the flags, and the options of a row.

use std::fmt;

use clap::ValueEnum;

use super::columns::MAX_WIDTH;
use crate::base::error::{Result, bail};

/// A complex spectrum of it is still within the limit on columns.
const MAX_FRAME: usize = MAX_WIDTH / 2;

/// The flags that cut a recording into frames. By default it is not cut.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Framing {
    /// Cut a signal of one column into frames of N samples, one for each step
    #[arg(long, value_name = "N")]
    pub frame: Option<usize>,
    /// The samples from the start of one frame to the next [default: N; a spectrum needs it]
    #[arg(long, value_name = "H")]
    pub hop: Option<usize>,
    /// Make each frame a spectrum of N/2 + 1 bins, as torch.stft does with center=False. A complex bin is its real and then
    /// its imaginary part
    #[arg(long, value_enum, ignore_case = true)]
    pub spectrum: Option<Spectrum>,
    /// The periodic window that multiplies each frame [default: hann for a spectrum, else none]
    #[arg(long, value_enum, ignore_case = true)]
    pub window: Option<Window>,
}

/// What a row has of each bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
#[allow(missing_docs, reason = "a comment would spread the help over many lines")]
pub enum Spectrum {
    Magnitude,
    Complex,
}

/// What multiplies a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
#[allow(missing_docs, reason = "a comment would spread the help over many lines")]
pub enum Window {
    Hann,
    SqrtHann,
    None,
}

/// A [`Framing`] that is checked, with its defaults filled in. It is displayed as a row's options have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frames {
    pub len: usize,
    pub hop: usize,
    pub spectrum: Option<Spectrum>,
    pub window: Window,
}

impl Framing {
    /// Takes one of the options that [`Frames`] displays.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let is_read = match name {
            "frame" => value.parse().map(|len| self.frame = Some(len)).is_ok(),
            "hop" => value.parse().map(|hop| self.hop = Some(hop)).is_ok(),
            "spectrum" => Spectrum::from_str(value, true).map(|spectrum| self.spectrum = Some(spectrum)).is_ok(),
            _ => Window::from_str(value, true).map(|window| self.window = Some(window)).is_ok(),
        };
        if !is_read {
            bail!("`{name}={value}` is not a value that `--{name}` takes; restore it");
        }
        Ok(())
    }

    pub(crate) fn frames(&self) -> Result<Option<Frames>> {
        let Some(len) = self.frame else {
            let others =
                [("hop", self.hop.is_some()), ("spectrum", self.spectrum.is_some()), ("window", self.window.is_some())];
            if let Some((flag, _)) = others.into_iter().find(|other| other.1) {
                bail!("`--{flag}` is for frames; give their length in samples, as in `--frame 512`");
            }
            return Ok(None);
        };
        if self.spectrum.is_some() && self.hop.is_none() {
            bail!("`--spectrum` needs the `--hop` that the model was trained with, as in `--frame 512 --hop 256`");
        }
        let window = self.window.unwrap_or(if self.spectrum.is_some() { Window::Hann } else { Window::None });
        let least = if window == Window::None { 1 } else { 2 };
        if !(least..=MAX_FRAME).contains(&len) {
            bail!("`--frame` must be from {least} to 2^19 samples");
        }
        let hop = self.hop.unwrap_or(len);
        if hop == 0 {
            bail!("`--hop` must be at least 1 sample");
        }
        Ok(Some(Frames { len, hop, spectrum: self.spectrum, window }))
    }
}

impl Frames {
    /// How many numbers a row has.
    pub fn width(&self) -> usize {
        let bins = self.len / 2 + 1;
        match self.spectrum {
            None => self.len,
            Some(Spectrum::Magnitude) => bins,
            Some(Spectrum::Complex) => 2 * bins,
        }
    }

    /// What multiplies each sample of a frame.
    pub fn weights(&self) -> Vec<f64> {
        let sine = |index: usize| pxfm::f_sinpi(index as f64 / self.len as f64);
        let weight = |index| match self.window {
            Window::Hann => sine(index) * sine(index),
            Window::SqrtHann => sine(index),
            Window::None => 1.0,
        };
        (0..self.len).map(weight).collect()
    }
}

fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("none is hidden").get_name().to_owned()
}

impl fmt::Display for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "frame={} hop={}", self.len, self.hop)?;
        if let Some(spectrum) = self.spectrum {
            write!(f, " spectrum={}", name_of(spectrum))?;
        }
        if self.spectrum.is_some() || self.window != Window::None {
            write!(f, " window={}", name_of(self.window))?;
        }
        Ok(())
    }
}
