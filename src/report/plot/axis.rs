//! What an axis spans, and how its ticks are labelled.

use std::ops::Range;

use itertools::{Itertools, MinMaxResult};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scale {
    #[default]
    Linear,
    /// From 0 to 100.
    Percent,
    /// The values are logarithms to base 2, and the labels are the powers.
    Log2,
    /// Likewise to base 10.
    Log10,
}

/// An x axis that a panel has to itself.
#[derive(Clone, Default)]
pub struct Axis {
    pub label: String,
    pub scale: Scale,
    /// The names of the places 0, 1, 2 and so on, if x is not a number.
    pub categories: Vec<String>,
}

impl Scale {
    pub fn range(self, values: impl Iterator<Item = f64>) -> Range<f64> {
        match self {
            Self::Linear => span(values, 0.0),
            Self::Percent => -4.0..104.0,
            Self::Log2 => span(values, 3.0),
            // Wide enough for two labels.
            Self::Log10 => span(values, 2.0),
        }
    }

    /// How many ticks to ask for, where there is room for `most`.
    pub fn ticks(self, range: &Range<f64>, most: usize) -> usize {
        let powers = (range.end.floor() - range.start.ceil()) as usize;
        if self == Self::Log10 { (powers + 1).min(most) } else { most }
    }

    pub fn label(self, value: f64, range: &Range<f64>) -> String {
        match (self, value.round()) {
            (Self::Linear | Self::Percent, _) => tick(value, range),
            (_, power) if (value - power).abs() > 1e-6 => String::new(),
            (Self::Log2, ..0.0) => String::new(),
            (Self::Log2, power @ ..=20.0) => format!("{}", 1 << power as u32),
            (Self::Log2, power) => format!("2^{power}"),
            (Self::Log10, power @ 0.0..=4.0) => format!("{}", 10_u32.pow(power as u32)),
            (Self::Log10, power) => format!("1e{power}"),
        }
    }
}

/// A range that holds `values` with a margin, and is never empty.
fn span(values: impl Iterator<Item = f64>, least_width: f64) -> Range<f64> {
    let (low, high) = match values.filter(|value| value.is_finite()).map(|value| value.clamp(-1e300, 1e300)).minmax() {
        MinMaxResult::NoElements => (0.0, 1.0),
        MinMaxResult::OneElement(only) => (only, only),
        MinMaxResult::MinMax(low, high) => (low, high),
    };
    let size = low.abs().max(high.abs());
    let width = if high - low > 1e-300 { (high - low).max(size * 1e-9) } else { size.max(1.0) / 2.0 };
    let margin = (width.max(least_width) * 1.08 - (high - low)) / 2.0;
    low - margin..high + margin
}

fn tick(value: f64, range: &Range<f64>) -> String {
    // Enough digits to tell neighbouring ticks apart, and no more.
    let step = (range.end - range.start) / 100.0;
    let digits = (value.abs() / step).log10().ceil().clamp(0.0, 15.0) as usize;
    let rounded: f64 = if value.abs() < step { 0.0 } else { format!("{value:.digits$e}").parse().unwrap_or(value) };
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}
