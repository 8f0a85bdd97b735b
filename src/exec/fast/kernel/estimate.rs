//! `sigmoid` and `tanh` within a bound on the error, without branches or tables.

use super::carrier::Carrier;
use crate::number::double::power_of_two;

/// A bound on the relative error of [`estimate`]: the series leaves 2^-50, and the roundings a few 2^-53.
pub const ERROR: f64 = power_of_two(-46);
/// The same for [`rough_estimate`], whose roundings leave a few 2^-24.
pub const ROUGH_ERROR: f32 = power_of_two(-21) as f32;

/// Beyond this a result is within 2^-900 of its limit, on the same side as at this argument.
const FLAT: f64 = 700.0;
/// And beyond this, within 2^-115.
pub const ROUGHLY_FLAT: f32 = 80.0;

/// The Taylor series of (exp(r) - 1) / r.
const SERIES: [f64; 12] = {
    let (mut terms, mut at) = ([1.0; 12], 1);
    while at < terms.len() {
        terms[at] = terms[at - 1] / (at + 1) as f64;
        at += 1;
    }
    terms
};

#[inline(always)]
pub fn estimate<const TANH: bool>(x: f64) -> f64 {
    /// Its last place is 1, and its low bits are those of the exponent's bias.
    const MAGIC: f64 = 1.5 * power_of_two(52) + 1023.0;
    /// What the double nearest log 2 lacks.
    const LN_2_LOW: f64 = 2.319_046_813_846_299_6e-17;
    let t = if TANH { 2.0 * x.abs() } else { -x }.limit(-FLAT, FLAT);
    let shifted = t.mul_add(std::f64::consts::LOG2_E, MAGIC);
    let (halvings, power) = (MAGIC - shifted, f64::from_bits(shifted.to_bits() << 52));
    let r = halvings.mul_add(LN_2_LOW, halvings.mul_add(std::f64::consts::LN_2, t));
    // By Estrin's scheme, whose parts do not wait for each other.
    let (square, fourth) = (r * r, (r * r) * (r * r));
    let series =
        four_terms(r, square, 8).mul_add(fourth, four_terms(r, square, 4)).mul_add(fourth, four_terms(r, square, 0));
    quotient::<f64, TANH>(x, power, r * series)
}

#[inline(always)]
pub fn rough_estimate<const TANH: bool>(x: f32) -> f32 {
    const MAGIC: f32 = 1.5 * power_of_two(23) as f32 + 127.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - std::f32::consts::LN_2 as f64) as f32;
    let t = if TANH { 2.0 * x.abs() } else { -x }.limit(-ROUGHLY_FLAT, ROUGHLY_FLAT);
    let shifted = t.mul_add(std::f32::consts::LOG2_E, MAGIC);
    let (halvings, power) = (MAGIC - shifted, f32::from_bits(shifted.to_bits() << 23));
    let r = halvings.mul_add(LN_2_LOW, halvings.mul_add(std::f32::consts::LN_2, t));
    let square = r * r;
    let series = four_terms(r, square, 4).mul_add(square * square, four_terms(r, square, 0));
    quotient::<f32, TANH>(x, power, r * series)
}

/// Those of the series from `first` on, as if they were its first.
#[inline(always)]
fn four_terms<T: Carrier>(r: T, square: T, first: usize) -> T {
    let two = |at: usize| r.mul_add(T::narrow(SERIES[at + 1]), T::narrow(SERIES[at]));
    two(first + 2).mul_add(square, two(first))
}

/// From exp(t), which is `power * (1 + growth)`.
#[inline(always)]
fn quotient<T: Carrier, const TANH: bool>(x: T, power: T, growth: T) -> T {
    // exp(t) - 1 and exp(t) + 1, neither with cancellation.
    let one = T::narrow(1.0);
    let (less, more) = (power.mul_add(growth, power - one), power.mul_add(growth, power + one));
    if TANH { (less / more).copysign(x) } else { one / more }
}

#[test]
fn the_estimate_is_well_within_its_bound() {
    use rand::prelude::*;
    let mut rng = crate::number::samples::rng(0);
    for _ in 0..100_000 {
        let x = rng.random_range(-1.0..1.0) * *[1e-30, 0.01, 0.4, 1.0, 5.0, 40.0, FLAT].choose(&mut rng).unwrap();
        let exact = rug::Float::with_val(100, x);
        for (got, want) in
            [(estimate::<true>(x), exact.clone().tanh()), (estimate::<false>(x), ((-exact).exp() + 1u32).recip())]
        {
            assert!((got / want - 1u32).abs() < ERROR / 4.0, "{x}");
        }
    }
}

/// On every operand of up to 18 bits, which are all that have a table, from where the series is its first term.
#[test]
fn the_rough_estimate_is_well_within_its_bound() {
    let sizes = (1e-9f32.to_bits() >> 6..=ROUGHLY_FLAT.to_bits() >> 6).map(|bits| f32::from_bits(bits << 6));
    for x in sizes.flat_map(|size| [size, -size]) {
        let pairs = [
            (rough_estimate::<true>(x), estimate::<true>(x.into())),
            (rough_estimate::<false>(x), estimate::<false>(x.into())),
        ];
        for (got, want) in pairs {
            assert!((f64::from(got) / want - 1.0).abs() < f64::from(ROUGH_ERROR) * 0.6, "{x}");
        }
    }
}
