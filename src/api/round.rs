//! Rounds numbers in memory.

use crate::base::error::{Error, Result, bail};
use crate::exec::{Carrier, round_slice};
use crate::number::Precision;

/// Rounds each of `values` to `format`, into `rounded`. `seed` is for `sr`.
///
/// NaN stands in for what the format can neither hold nor saturate. A result that is no `f32` is an error.
pub fn round_f32(values: &[f32], rounded: &mut [f32], format: &str, seed: u64) -> Result<()> {
    round(values, rounded, format, seed, "which 32-bit floats cannot hold; round 64-bit floats instead")
}

/// As [`round_f32`], for `f64`.
pub fn round_f64(values: &[f64], rounded: &mut [f64], format: &str, seed: u64) -> Result<()> {
    round(values, rounded, format, seed, "which 64-bit floats cannot hold; `calc` gives every digit")
}

fn round<T: Carrier>(values: &[T], rounded: &mut [T], format: &str, seed: u64, if_unheld: &str) -> Result<()> {
    let precision: Precision = format.parse()?;
    if format.contains('+') {
        bail!("`{precision}` has options for a model; to round numbers, give a format alone, such as `bf16:rtz`");
    }
    if values.len() != rounded.len() {
        bail!("there are {} numbers to round, but room for {}", values.len(), rounded.len());
    }
    round_slice(values, rounded, &precision.format, seed).map_err(|(position, result)| {
        Error::new(format!("element {position} is {result} in `{precision}`, {if_unheld}"))
    })
}
