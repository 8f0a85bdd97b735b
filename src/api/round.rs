//! Rounds numbers in memory.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::monitor::{Monitor, Progress, REFRESH};
use crate::base::error::{Error, Result, bail};
use crate::exec::{Carrier, round_slice};
use crate::number::random::Stream;
use crate::number::{Precision, Quantizer, Scaled};

/// So many numbers are rounded between two looks at the monitor.
const PIECE: usize = 1 << 16;

/// Rounds each of `values` to `format`, into `rounded`. `seed` is for `sr`.
///
/// NaN stands in for what the format can neither hold nor saturate. A result that is no `f32` is an error.
pub fn round_f32(
    values: &[f32],
    rounded: &mut [f32],
    format: &str,
    seed: u64,
    monitor: &mut dyn Monitor,
) -> Result<()> {
    round(values, rounded, format, seed, monitor, "which 32-bit floats cannot hold; round 64-bit floats instead")
}

/// As [`round_f32`], for `f64`.
pub fn round_f64(
    values: &[f64],
    rounded: &mut [f64],
    format: &str,
    seed: u64,
    monitor: &mut dyn Monitor,
) -> Result<()> {
    round(values, rounded, format, seed, monitor, "which 64-bit floats cannot hold; `calc` gives every digit")
}

/// Brings `values`, which are rows of `columns` numbers, into a scaled format such as `int8/row` or `mxfp8`.
///
/// Gives `false`, and changes nothing, if `format` is not written as a scaled one.
pub fn round_scaled(values: &mut [f32], columns: usize, format: &str, seed: u64) -> Result<bool> {
    let Some(scaled) = Scaled::parse(format.trim())? else { return Ok(false) };
    if !values.len().is_multiple_of(columns) {
        bail!("{} numbers do not make rows of {columns}", values.len());
    }
    if !values.is_empty() {
        let stream = scaled.is_stochastic().then(|| Stream::new(seed, 0, 0));
        Quantizer::new(&scaled).apply(values, columns, stream);
    }
    Ok(true)
}

fn round<T: Carrier>(
    values: &[T],
    rounded: &mut [T],
    format: &str,
    seed: u64,
    monitor: &mut dyn Monitor,
    if_unheld: &str,
) -> Result<()> {
    let precision: Precision = format.parse()?;
    if format.contains('+') {
        bail!("`{precision}` has options for a model; to round numbers, give a format alone, such as `bf16:rtz`");
    }
    if values.len() != rounded.len() {
        bail!("there are {} numbers to round, but room for {}", values.len(), rounded.len());
    }
    let cancel = monitor.cancel_flag();
    let mut progress = Progress::new(Some(values.len() as u64), "numbers");
    let mut next_refresh = Instant::now();
    for (piece, rounded) in values.chunks(PIECE).zip(rounded.chunks_mut(PIECE)) {
        if Instant::now() >= next_refresh {
            monitor.progress(&progress);
            next_refresh = Instant::now() + REFRESH;
        }
        if cancel.as_ref().is_some_and(|cancel| cancel.load(Relaxed)) {
            return Err(Error::interrupted());
        }
        round_slice(piece, rounded, progress.done as usize, &precision.format, seed).map_err(
            |(position, result)| Error::new(format!("element {position} is {result} in `{precision}`, {if_unheld}")),
        )?;
        progress.done += piece.len() as u64;
    }
    Ok(())
}
