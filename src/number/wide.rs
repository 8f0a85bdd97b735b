//! `sigmoid` and `tanh` for floats wider than a double.
//!
//! Up to about 160 bits they come from tables and a short series in fixed point. MPFR's own functions take
//! several times as long, since they serve every precision.

use std::cell::RefCell;
use std::sync::LazyLock;

use rug::float::Round;
use rug::integer::Order;
use rug::ops::{AssignRound, NegAssign};
use rug::{Float, Integer};
use ruint::aliases::U192;

use super::Function;

/// A number in [0, 1), in units of 2^-192.
type Fraction = U192;

/// No result is off by as much as 2 to this power of those units.
const ERROR_BITS: u32 = 14;

/// `exp(-t)` is taken for `t` below this, with 8 whole bits and 184 of fraction.
const RANGE: i32 = 7;

/// The product, short by less than 4 units.
#[inline(always)]
fn mul(a: Fraction, b: Fraction) -> Fraction {
    let ([a0, a1, a2], [b0, b1, b2]) = (a.into_limbs().map(u128::from), b.into_limbs().map(u128::from));
    let (high, low) = (|x: u128| x >> 64, |x: u128| x & u128::from(u64::MAX));
    let (left, right) = (a2 * b1, a1 * b2);
    let lowest = high(a2 * b0) + high(a1 * b1) + high(a0 * b2) + low(left) + low(right);
    let upper = a2 * b2 + high(left) + high(right) + high(lowest);
    Fraction::from_limbs([lowest as u64, upper as u64, high(upper) as u64])
}

/// The fraction just below a number in (0, 1].
fn fraction(x: Float) -> Fraction {
    let units: Integer = (x << 192u32).to_integer().unwrap_or_default() - 1;
    Fraction::from_limbs_slice(&units.max(Integer::ZERO).to_digits(Order::Lsf))
}

struct Tables {
    /// For each of the top four bytes of `t`, `exp` of minus its value.
    powers: [[Fraction; 256]; 4],
    /// 1/2!, 1/3!, and so on.
    series: [Fraction; 6],
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let power = |byte: usize, value: usize| fraction((-(Float::with_val(200, value) >> (8 * byte as u32))).exp());
    let term = |k: usize| fraction(Float::with_val(200, Float::factorial(k as u32 + 2)).recip());
    Tables {
        powers: std::array::from_fn(|byte| std::array::from_fn(|value| power(byte, value))),
        series: std::array::from_fn(term),
    }
});

/// `exp(-t)` for `t` in units of 2^-184, within 30 units.
fn decay(t: U192) -> Fraction {
    let tables = &*TABLES;
    // The rest is below 2^-24, so the first term left out is below 2^-207.
    let rest = (t << 32usize) >> 24usize;
    let series = tables.series[..5].iter().rev().fold(tables.series[5], |sum, term| *term - mul(rest, sum));
    let power = |byte: usize| tables.powers[byte][t.byte(23 - byte) as usize];
    let whole = mul(mul(power(0), power(1)), mul(power(2), power(3)));
    whole - mul(whole, rest - mul(mul(rest, rest), series))
}

/// `e / (1 + e)`, within 30 units.
fn share(e: Fraction) -> Fraction {
    // q = (1 - q) e. Newton's step adds to q the defect times 1 - q, and squares its error: 2^-50, 2^-100, 2^-200.
    let rough = e.as_limbs()[2] as f64 / 2f64.powi(64);
    let mut q = Fraction::from_limbs([0, 0, (rough / (1.0 + rough) * 2f64.powi(64)) as u64]);
    for _ in 0..2 {
        let target = mul(!q, e);
        q = if target >= q { q + mul(target - q, !q) } else { q.saturating_sub(mul(q - target, !q)) };
    }
    q
}

/// Sets `out` to `function(x)`, correctly rounded, if that can be told. Tells whether it could.
pub fn squash(function: Function, x: &Float, out: &mut Float, round: Round) -> bool {
    thread_local!(static SPARE: RefCell<Integer> = const { RefCell::new(Integer::new()) });
    let (Some(exp), Some(significand)) = (x.get_exp(), x.get_significand()) else { return false };
    let exp = exp + i32::from(function == Function::Tanh);
    if out.prec() > 164 || !(-40..=RANGE).contains(&exp) || significand.significant_digits::<u64>() > 3 {
        return false;
    }
    let mut limbs = [0u64; 3];
    significand.write_digits(&mut limbs, Order::Lsf);
    let t = U192::from_limbs(limbs);
    // Cutting `t` moves the result by less than 2^-184, which is the largest part of the error.
    let q = share(decay((t << t.leading_zeros()) >> (8 - exp) as usize));
    let magnitude = if function == Function::Tanh {
        !(q << 1usize)
    } else if x.is_sign_negative() {
        q
    } else {
        !q
    };
    // The result is sure unless a number of the format, or a midpoint, is within the error.
    let Some(midpoint) = magnitude.bit_len().checked_sub(out.prec() as usize + 1) else { return false };
    let error = U192::ONE << ERROR_BITS;
    let ends = magnitude.checked_sub(error).zip(magnitude.checked_add(error));
    if ends.is_none_or(|(low, high)| low >> midpoint != high >> midpoint) {
        return false;
    }
    SPARE.with_borrow_mut(|units| {
        units.assign_digits(magnitude.as_limbs(), Order::Lsf);
        if function == Function::Tanh && x.is_sign_negative() {
            units.neg_assign();
        }
        out.assign_round(&*units, round);
    });
    *out >>= 192u32;
    true
}

#[test]
fn agrees_with_the_reference_and_rarely_declines() {
    use rand::prelude::*;

    use super::{Real, Value, reference, samples};
    let (mut rng, mut answered) = (samples::rng(0), 0);
    for _ in 0..40_000 {
        let bits = *[54, 64, 113, 128, 160, 164].choose(&mut rng).unwrap();
        let (mode, round) =
            *[("rne", Round::Nearest), ("rtz", Round::Zero), ("rup", Round::Up)].choose(&mut rng).unwrap();
        let scale = *[1e-12, 1e-3, 0.1, 1.0, 1.0, 8.0, 8.0, 200.0].choose(&mut rng).unwrap();
        let x = Float::with_val(bits, rng.random_range(-1.0..1.0) * scale) / *[1u32, 3].choose(&mut rng).unwrap();
        let (function, mut out) = (*[Function::Sigmoid, Function::Tanh].choose(&mut rng).unwrap(), Float::new(bits));
        if squash(function, &x, &mut out, round) {
            let value = |float: &Float| Value::from(Real::from_float(float).unwrap());
            let want = reference::apply(
                super::Op::Function(function),
                [&value(&x); 3],
                &samples::format(&format!("mpfr{bits}:{mode}")),
                0,
            )
            .0;
            assert!(value(&out).identical(&want), "{function:?}({x}) in {bits} bits, {mode}");
            answered += 1;
        }
    }
    assert!(answered > 30_000, "{answered}");
}
