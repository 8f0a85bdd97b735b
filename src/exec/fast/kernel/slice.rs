//! Rounds each number of a slice to a format.

use super::carrier::Carrier;
use super::rounder::{Round, Rounder, with_rounder};
use super::simd::Isa;
use crate::number::double::DoubleRounding;
use crate::number::random::Stream;
use crate::number::{Format, Value};

/// Fills `rounded`, which is as long as `values`. Stops at a result that is no `T`, and gives its position and value.
///
/// Positions count from `first`, so that a slice may be rounded in pieces.
pub fn round_slice<T: Carrier>(
    values: &[T],
    rounded: &mut [T],
    first: usize,
    format: &Format,
    seed: u64,
) -> Result<(), (usize, Value)> {
    let grid = DoubleRounding::new(format);
    if with_kernel(Isa::best(), &grid, values, rounded).is_some() {
        return Ok(());
    }
    for (position, (value, rounded)) in (first..).zip(values.iter().zip(rounded)) {
        let random = if format.is_stochastic() { random_bits(seed, position) } else { 0 };
        let result = match grid.round_exact(value.widen(), random) {
            Some((double, _)) => Value::Double(double),
            None => format.round(&Value::Double(value.widen()), random).0,
        };
        *rounded = result.as_double().and_then(held).ok_or((position, result))?;
    }
    Ok(())
}

/// Rounds many doubles to one format that is not stochastic.
pub struct SliceRounder {
    grid: DoubleRounding,
    kernel: Option<(Rounder<f64>, [f64; 3])>,
}

impl SliceRounder {
    pub fn new(grid: &DoubleRounding) -> Self {
        // What stands in for the true values keeps every double as it is.
        let grid = if grid.format.stand_in.is_some() { DoubleRounding::new(&Format::FP64) } else { grid.clone() };
        Self { kernel: kernel(&grid), grid }
    }

    /// Fills `rounded`, which is as long as `values`. `None` if doubles do not settle some result.
    pub fn round(&self, values: &[f64], rounded: &mut [f64]) -> Option<()> {
        if let Some(kernel) = self.kernel {
            run(Isa::best(), kernel, values, rounded);
            return Some(());
        }
        for (value, rounded) in values.iter().zip(rounded) {
            *rounded = self.grid.round_exact(*value, 0)?.0;
        }
        Some(())
    }
}

/// Each element is rounded as if in a step of its own.
fn random_bits(seed: u64, position: usize) -> u32 {
    Stream::new(seed, position as u64, 0).draw(0, 0)
}

/// `double` as a `T`, if that loses nothing.
fn held<T: Carrier>(double: f64) -> Option<T> {
    Some(T::narrow(double)).filter(|narrow| narrow.widen() == double || double.is_nan())
}

/// Declines a format for which `T` has no rounder.
fn with_kernel<T: Carrier>(isa: Isa, grid: &DoubleRounding, values: &[T], rounded: &mut [T]) -> Option<()> {
    kernel(grid).map(|kernel| run(isa, kernel, values, rounded))
}

/// A rounder, and the results of plus infinity, minus infinity and NaN.
fn kernel<T: Carrier>(grid: &DoubleRounding) -> Option<(Rounder<T>, [T; 3])> {
    if grid.format.is_stochastic() {
        return None;
    }
    let rounder = Rounder::<T>::new(grid, &T::ENVELOPE)?;
    let [plus, minus, nan] = grid.specials.map(|special| held::<T>(special?.0));
    Some((rounder, [plus?, minus?, nan?]))
}

fn run<T: Carrier>(isa: Isa, (rounder, specials): (Rounder<T>, [T; 3]), values: &[T], rounded: &mut [T]) {
    with_rounder!(rounder, round => isa.run(#[inline(always)] || each(round, specials, values, rounded)));
}

/// A rounder need not know what to do with an infinity, or with a NaN that no operation would give.
#[inline(always)]
fn each<T: Carrier>(round: impl Round<T>, [plus, minus, nan]: [T; 3], values: &[T], rounded: &mut [T]) {
    for (&value, rounded) in values.iter().zip(rounded) {
        let infinite = if value.is_minus() { minus } else { plus };
        let special = if value.is_nan() { nan } else { infinite };
        let finite = round.round(value);
        *rounded = if value.abs() < T::narrow(f64::INFINITY) { finite } else { special };
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::number::Precision;

    fn formats() -> Vec<(String, Format)> {
        let named = Format::named().map(|(names, _)| names[0]);
        let others = ["e2m1", "e11m3", "e8m22", "mpfr5", "q7.8", "uq4.4", "q0.31", "q40.40", "ap_fixed<8,3>", "exact"];
        let modes = ["", ":rna", ":rtz", ":rup", ":rdn", ":halfdown", ":sr", ":sat", ":wrap", ":ftz", ":rtz:sat"];
        let names = iproduct!(named.chain(others), modes).map(|(format, mode)| format!("{format}{mode}"));
        names.filter_map(|name| Some((name.clone(), name.parse::<Precision>().ok()?.format))).collect()
    }

    /// Any encoding, numbers of few bits that are often ties, and the neighbours of those.
    fn singles() -> Vec<f32> {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut values = vec![0.0, f32::INFINITY, f32::MAX, 448.0, 464.0, 65504.0, 65520.0];
        values.extend([1, 0x7f80_0001, 0x7fff_ffff].map(f32::from_bits));
        for _ in 0..100 {
            let short = random.random_range(1..1 << 13) >> random.random_range(0..12);
            let short = short as f32 * 2f32.powi(random.random_range(-30..10));
            values.extend([f32::from_bits(random.random()), short, short.next_up(), short.next_down()]);
        }
        values.iter().flat_map(|&value| [value, -value]).collect()
    }

    /// Tells how many formats had a kernel.
    fn compare<T: Carrier>(values: &[T]) -> usize {
        let mut kernels = 0;
        for (name, format) in formats() {
            let reference = |at: usize| format.round(&Value::Double(values[at].widen()), random_bits(7, at)).0;
            let wanted: Vec<Value> = (0..values.len()).map(reference).collect();
            let check = |rounded: &[T]| {
                for ((got, wanted), value) in rounded.iter().zip(&wanted).zip(values) {
                    let (got, value) = (got.widen(), value.widen());
                    assert!(wanted.identical(&Value::Double(got)), "{value:e} in {name} is {wanted}, not {got:e}");
                }
            };
            let mut rounded = vec![T::ZERO; values.len()];
            let unheld = wanted.iter().position(|value| value.as_double().and_then(held::<T>).is_none());
            assert_eq!(round_slice(values, &mut rounded, 0, &format, 7).err().map(|error| error.0), unheld, "{name}");
            check(&rounded[..unheld.unwrap_or(values.len())]);
            for isa in Isa::available() {
                if with_kernel(isa, &DoubleRounding::new(&format), values, &mut rounded).is_some() {
                    check(&rounded);
                    kernels += usize::from(isa == Isa::best());
                }
            }
        }
        kernels
    }

    #[test]
    fn singles_round_as_in_the_reference() {
        assert!(compare(&singles()) > 50);
    }

    #[test]
    fn doubles_round_as_in_the_reference() {
        let near = singles().into_iter().map(f64::from).flat_map(|value| [value, value.next_up()]);
        let extremes = [f64::MAX, f64::MIN, 1e-310, -1e-310, f64::from_bits(u64::MAX)];
        assert!(compare(&near.chain(extremes).collect::<Vec<_>>()) > 50);
    }

    #[test]
    fn the_usual_formats_have_kernels() {
        for name in ["e4m3fn", "e5m2", "bf16", "fp16", "q7.8"] {
            let grid = DoubleRounding::new(&name.parse::<Precision>().unwrap().format);
            assert!(with_kernel(Isa::best(), &grid, &[1f32], &mut [0.0]).is_some(), "{name}");
        }
    }
}
