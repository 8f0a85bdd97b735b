//! Seeded formats and operands for tests.

use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use rug::Integer;

use super::{Envelope, Family, Format, Op, Real, Value};

pub const MODES: [&str; 9] = ["rne", "rna", "halfzero", "halfup", "halfdown", "rtz", "rup", "rdn", "sr"];

pub fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn format(name: &str) -> Format {
    name.parse().unwrap()
}

/// The operands of `op`, with the first repeated in the places that it ignores.
pub fn operands<T: Clone>(op: Op, [a, b, c]: [T; 3]) -> [T; 3] {
    match op.entry().operands {
        3 => [a, b, c],
        2 => [a.clone(), b, a],
        _ => [a.clone(), a.clone(), a],
    }
}

/// Random bits for `sr`, with the two extremes more often than chance.
pub fn random_bits(rng: &mut impl Rng) -> u32 {
    let any = rng.random_range(0..1 << super::random::BITS);
    *[0, (1 << super::random::BITS) - 1, 1 << (super::random::BITS - 1), any, any, any].choose(rng).unwrap()
}

/// The name of a fixed-point format of up to `widest` bits, in any mode.
pub fn fixed_name(rng: &mut impl Rng, widest: i64) -> String {
    let width = rng.random_range(1..=widest);
    let (kind, whole) = (["ap_fixed", "ap_fixed", "ap_ufixed"].choose(rng).unwrap(), rng.random_range(-2..=width + 2));
    let overflow = ["AP_WRAP", "AP_SAT", "AP_SAT", "AP_SAT_SYM", "AP_SAT_ZERO"].choose(rng).unwrap();
    format!("{kind}<{width},{whole},AP_TRN,{overflow}>:{}", mode(rng))
}

fn mode(rng: &mut impl Rng) -> &'static str {
    if rng.random_bool(0.4) { "rne" } else { MODES.choose(rng).unwrap() }
}

/// The name of a format of any family, in any mode.
pub fn format_name(rng: &mut impl Rng) -> String {
    let base = match rng.random_range(0..10) {
        0..=2 => {
            let widest = *[10, 26, 70].choose(rng).unwrap();
            return fixed_name(rng, widest);
        }
        3..=5 => Format::named().choose(rng).unwrap().0[0].to_owned(),
        6..=7 => format!("e{}m{}", rng.random_range(2..=8), rng.random_range(1..=12)),
        8 => format!("e{}m{}", rng.random_range(2..=12), rng.random_range(1..=56)),
        _ => format!("mpfr{}", rng.random_range(2..=70)),
    };
    format!("{base}:{}{}", mode(rng), ["", "", "", ":sat", ":ftz", ":sat:ftz"].choose(rng).unwrap())
}

/// A value of `format`, often at an edge of its range or with a long run of equal bits.
pub fn value(rng: &mut impl Rng, format: &Format) -> Value {
    let envelope = Envelope::of(format);
    let (least, top, bits) = (envelope.unit.max(-1200), envelope.top.min(1200), envelope.bits.min(130) as u32);
    let binade = match rng.random_range(0..10) {
        0 => least + rng.random_range(0..=i64::from(bits)),
        1 => top - rng.random_range(1..=3),
        2 => rng.random_range(least..=top),
        3 => rng.random_range(-70..12),
        _ => rng.random_range(-8..7),
    };
    let one = Integer::from(1) << (bits - 1);
    let noise = ((Integer::from(rng.random::<u128>()) << 8u32) + rng.random::<u8>()).keep_bits(bits - 1);
    let cut = rng.random_range(0..bits);
    let significand = match rng.random_range(0..8) {
        0 => one,
        1 => one * 2u32 - 1u32,
        2 => one + 1u32,
        3 | 4 => one + (noise >> cut << cut),
        _ => one + noise,
    };
    let magnitude = match rng.random_range(0..40) {
        0 | 1 => Value::ZERO,
        2 => Value::Double(f64::INFINITY),
        3 => Value::NAN,
        _ => Real::new(significand, binade - i64::from(bits) + 1).into(),
    };
    let (value, flags) = format.round(&if rng.random() { magnitude.neg() } else { magnitude }, 0);
    if flags.contains(super::Flags::INVALID) { Value::ZERO } else { value }
}

/// Every value of a format of at most 16 bits.
pub fn all_values(format: &Format) -> Vec<f64> {
    let end = |negative| format.end(negative).unwrap().approximate();
    let mut values = vec![0.0];
    let mut x = 0f64;
    while x < end(false).max(-end(true)) {
        let binade = if x == 0.0 { -2000 } else { (x.to_bits() >> 52) as i64 - 1023 };
        x += 2f64.powi(format.unit(binade).unwrap() as i32);
        values.extend([x, -x].into_iter().filter(|x| (end(true)..=end(false)).contains(x)));
    }
    if matches!(format.family, Family::Float(_)) {
        let held = |x: &f64| {
            let (value, flags) = format.round(&Value::Double(*x), 0);
            flags.is_empty() && value.identical(&Value::Double(*x))
        };
        values.extend([-0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN].into_iter().filter(held));
    }
    values
}
