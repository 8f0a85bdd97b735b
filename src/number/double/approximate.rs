//! The irrational functions, each as an approximation with a bound on its error.

use std::f64::consts::{LN_2, LOG2_E};
use std::sync::LazyLock;

use rug::Float;
use rug::float::Constant;

use super::{DoubleRounding, Pair, power_of_two};
use crate::number::{Flags, Function, Overflow, Rounding, shake};

/// Relative error bounds of a double and of a pair, each at least 8 times the error that the analysis gives.
const ROUGH: f64 = power_of_two(-47);
const FINE: f64 = power_of_two(-64);

/// Up to here `exp` and the low part of its pair are normal doubles: exp(-600) is about 2^-865.
pub(super) const EXP_RANGE: f64 = 600.0;

impl DoubleRounding {
    pub(super) fn function(&self, function: Function, x: f64, random: u32) -> Option<(f64, Flags)> {
        if let Some(exact) = exact_case(function, x) {
            return self.round_exact(exact, random);
        }
        if function == Function::Sqrt {
            return self.root(x, random);
        }
        if let Some(result) = self.round_from_nearest(function, x) {
            return Some((result, Flags::empty()));
        }
        let x = self.clamp(function, x)?;
        let attempt = |(near, error): (Pair, f64)| self.round_within(near, error, random);
        near_zero(function, x).and_then(attempt).or_else(|| attempt(approximate(function, x)?))
    }

    /// The common case, for the functions that `pxfm` rounds correctly to a double.
    #[inline]
    fn round_from_nearest(&self, function: Function, x: f64) -> Option<f64> {
        let nearest: fn(f64) -> f64 = match function {
            _ if self.rounding() != Rounding::NearestEven => return None,
            Function::Sin => pxfm::f_sin,
            Function::Cos => pxfm::f_cos,
            Function::Rsqrt => pxfm::f_rsqrt,
            Function::Expm1 => pxfm::f_expm1,
            Function::Log1p => pxfm::f_log1p,
            Function::Erf => pxfm::f_erf,
            Function::Tan => pxfm::f_tan,
            Function::Atan => pxfm::f_atan,
            Function::Asin => pxfm::f_asin,
            Function::Acos => pxfm::f_acos,
            Function::Exp2 => pxfm::f_exp2,
            Function::Log2 => pxfm::f_log2,
            Function::Sqrt | Function::Exp | Function::Log => return None,
            Function::Sigmoid | Function::Tanh | Function::Softplus | Function::Silu => return None,
        };
        self.round_nearest_double(nearest(x))
    }

    /// `atan2(a, b)`.
    pub(super) fn angle(&self, a: f64, b: f64, random: u32) -> Option<(f64, Flags)> {
        if a.is_nan() || b.is_nan() {
            return self.round_exact(f64::NAN, random);
        }
        if a == 0.0 && b.is_sign_positive() {
            return self.round_exact(a, random);
        }
        let nearest = pxfm::f_atan2(a, b);
        if nearest.abs() < power_of_two(-900) {
            return None;
        }
        match self.round_nearest_double(nearest) {
            Some(result) => Some((result, Flags::empty())),
            None => self.round_within(nearest.into(), nearest.abs() * ROUGH, random),
        }
    }

    /// `a ** b` as `exp(b * log|a|)`, where both are within [`EXP_RANGE`].
    pub(super) fn power(&self, a: f64, b: f64, random: u32) -> Option<(f64, Flags)> {
        let rough_log = pxfm::f_log(a.abs());
        let is_in_range = rough_log.abs() <= EXP_RANGE && (rough_log * b).abs() <= EXP_RANGE && b.abs() < 1e12;
        if !is_in_range || (a < 0.0 && b.fract() != 0.0) {
            return None;
        }
        let exponent = log(a.abs(), rough_log).mul(b.into());
        let magnitude = exp(&EXP_TABLE, exponent.high, false).mul(Pair::sum(1.0, exponent.low));
        let sign = if a < 0.0 && b % 2.0 != 0.0 { -1.0 } else { 1.0 };
        self.round_within(magnitude.scale(sign), magnitude.high * FINE * (1.0 + 2.0 * b.abs()), random)
    }

    /// An argument whose exponential is within [`EXP_RANGE`], and whose result rounds as that of `x` does.
    fn clamp(&self, function: Function, x: f64) -> Option<f64> {
        let range = match function {
            Function::Tanh => EXP_RANGE / 2.0,
            Function::Exp2 => EXP_RANGE * LOG2_E,
            Function::Erf => EXP_RANGE.sqrt(),
            _ => EXP_RANGE,
        };
        let unseen = match function {
            _ if x.abs() <= range => return Some(x),
            Function::Log | Function::Log1p | Function::Sqrt | Function::Rsqrt => return Some(x),
            Function::Sin | Function::Cos | Function::Tan | Function::Log2 => return Some(x),
            Function::Atan | Function::Asin | Function::Acos => return Some(x),
            Function::Softplus | Function::Silu if x > 0.0 => return Some(x),
            Function::Exp | Function::Expm1 | Function::Exp2 if x > 0.0 => {
                self.format.overflow != Overflow::Wrap && self.format.top()? < 800
            }
            // The distance from 1 or -1. A format fine enough to see it is refused by `round_within`.
            Function::Tanh | Function::Expm1 | Function::Erf => true,
            Function::Sigmoid if x > 0.0 => true,
            Function::Exp | Function::Exp2 | Function::Sigmoid | Function::Softplus | Function::Silu => {
                self.least_unit > -800
            }
        };
        unseen.then(|| range.copysign(x))
    }
}

fn exact_case(function: Function, x: f64) -> Option<f64> {
    let is_limit = x == 0.0 || x.is_infinite();
    match function {
        _ if x.is_nan() => Some(x),
        Function::Sqrt => (is_limit || x < 0.0).then(|| x.sqrt()),
        Function::Log => (is_limit || x < 0.0 || x == 1.0).then(|| x.ln()),
        Function::Log2 if shake::is_rational_at(function, x) => Some((x.to_bits() >> 52) as f64 - 1023.0),
        Function::Log2 => (is_limit || x < 0.0).then(|| x.ln()),
        Function::Exp2 if x.fract() == 0.0 && x.abs() <= 1022.0 => Some(power_of_two(x as i32)),
        Function::Exp | Function::Exp2 => is_limit.then(|| x.exp()),
        Function::Asin | Function::Acos if x.abs() > 1.0 => Some(f64::NAN),
        Function::Atan | Function::Asin => (x == 0.0).then_some(x),
        Function::Acos => (x == 1.0).then_some(0.0),
        Function::Tanh | Function::Erf => is_limit.then(|| x.clamp(-1.0, 1.0)),
        Function::Sigmoid => is_limit.then(|| 0.5 + x.clamp(-0.5, 0.5)),
        Function::Softplus => x.is_infinite().then(|| x.max(0.0)),
        Function::Rsqrt => (is_limit || x < 0.0).then(|| 1.0 / x.sqrt()),
        Function::Sin | Function::Tan => is_limit.then(|| x.sin()),
        Function::Cos => is_limit.then(|| x.cos()),
        Function::Silu => is_limit.then_some(if x < 0.0 { -0.0 } else { x }),
        Function::Expm1 => is_limit.then(|| x.exp_m1()),
        Function::Log1p => (is_limit || x <= -1.0).then(|| x.ln_1p()),
    }
}

/// Near 0 a function hugs a short number, and only its series tells on which side.
fn near_zero(function: Function, x: f64) -> Option<(Pair, f64)> {
    // The third term is below 2^-40 of the second.
    let has_every_term = function.is_exponential() || function == Function::Log1p;
    if !(power_of_two(-900)..power_of_two(if has_every_term { -40 } else { -20 })).contains(&x.abs()) {
        return None;
    }
    // Below 2^-100 of the first term, even stochastic rounding sees only the sign of the second.
    let seen = |share: f64| share.max(power_of_two(-100));
    let (first, second) = match function {
        Function::Exp => (1.0, x),
        Function::Sigmoid => (0.5, x / 4.0),
        Function::Exp2 => (1.0, x * LN_2),
        Function::Tanh | Function::Atan => (x, -x * seen(x * x / 3.0)),
        Function::Tan => (x, x * seen(x * x / 3.0)),
        Function::Asin => (x, x * seen(x * x / 6.0)),
        Function::Sin => (x, -x * seen(x * x / 6.0)),
        Function::Cos => (1.0, -seen(x * x / 2.0)),
        Function::Silu => (x / 2.0, x.abs() * seen(x.abs() / 4.0)),
        Function::Expm1 => (x, x.abs() * seen(x.abs() / 2.0)),
        Function::Log1p => (x, -x.abs() * seen(x.abs() / 2.0)),
        Function::Sqrt | Function::Rsqrt | Function::Log | Function::Softplus => return None,
        Function::Erf | Function::Acos | Function::Log2 => return None,
    };
    Some((Pair::sum(first, second), second.abs() * power_of_two(-38)))
}

/// `limit + gap`, with the error of `gap` alone, so that the side of the limit is never in doubt.
fn beside(limit: f64, gap: Pair, relative: f64) -> (Pair, f64) {
    let near = Pair::from(limit).add(gap);
    (near, gap.high.abs() * relative + near.low.abs() * f64::EPSILON)
}

/// Within 2^-66, by one step of Newton's method from the nearest double, which is within [`EXP_RANGE`].
fn log(x: f64, rough: f64) -> Pair {
    let ratio = Pair::from(x).div(exp(&EXP_TABLE, rough, false));
    Pair::sum(rough, (ratio.high - 1.0) + ratio.low)
}

/// `log(1 + x)` for `x` from -1/2 to 1, within a relative 2^-65, in the same way.
fn log1p(x: Pair) -> Pair {
    let rough = pxfm::f_log1p(x.high);
    let near = exp(&EXP_TABLE, rough, true);
    Pair::sum(rough, x.add(near.scale(-1.0)).high / (1.0 + near.high))
}

/// The value, and a bound on its error.
fn approximate(function: Function, x: f64) -> Option<(Pair, f64)> {
    // `sigmoid` and `tanh` come from `exp` or `exp - 1` of a negative argument, with no cancellation.
    let ratio = |t: f64, minus_one: bool| {
        let e = exp(&EXP_TABLE, t, minus_one);
        e.div(e.add(Pair::from(if minus_one { 2.0 } else { 1.0 })))
    };
    let sign = x.signum();
    Some(match function {
        Function::Sqrt => return None,
        Function::Exp => beside(0.0, exp(&EXP_TABLE, x, false), FINE),
        Function::Log if (0.5..=2.0).contains(&x) => beside(0.0, log1p((x - 1.0).into()), 4.0 * FINE),
        Function::Log if (1e-260..1e260).contains(&x) => beside(0.0, log(x, pxfm::f_log(x)), 4.0 * FINE),
        Function::Log => beside(0.0, pxfm::f_log(x).into(), ROUGH),
        Function::Softplus => beside(x.max(0.0), log1p(exp(&EXP_TABLE, (-x.abs()).max(-EXP_RANGE), false)), 4.0 * FINE),
        Function::Expm1 if x < -1.0 => beside(-1.0, exp(&EXP_TABLE, x, false), FINE),
        Function::Log2 => beside(0.0, pxfm::f_log2(x).into(), ROUGH),
        Function::Acos => beside(0.0, pxfm::f_acos(x).into(), ROUGH),
        Function::Rsqrt => beside(0.0, pxfm::f_rsqrt(x).into(), ROUGH),
        _ if x.abs() < power_of_two(-900) => return None,
        Function::Erf if x.abs() > 1.0 => beside(sign, (-sign * pxfm::f_erfc(x.abs())).into(), ROUGH),
        Function::Erf => beside(0.0, pxfm::f_erf(x).into(), ROUGH),
        Function::Tan => beside(0.0, pxfm::f_tan(x).into(), ROUGH),
        Function::Atan => beside(0.0, pxfm::f_atan(x).into(), ROUGH),
        Function::Asin => beside(0.0, pxfm::f_asin(x).into(), ROUGH),
        Function::Exp2 => beside(0.0, pxfm::f_exp2(x).into(), ROUGH),
        Function::Sin => beside(0.0, pxfm::f_sin(x).into(), ROUGH),
        Function::Cos => beside(0.0, pxfm::f_cos(x).into(), ROUGH),
        Function::Expm1 => beside(0.0, pxfm::f_expm1(x).into(), ROUGH),
        Function::Log1p => beside(0.0, pxfm::f_log1p(x).into(), ROUGH),
        Function::Sigmoid | Function::Tanh | Function::Silu if x.abs() < power_of_two(-40) => return None,
        Function::Silu if x < 0.0 => beside(0.0, ratio(x, false).mul(x.into()), FINE),
        Function::Silu => {
            // Further out, only the side of `x` can be seen.
            let within = x.min(EXP_RANGE);
            beside(x, ratio(-within, false).mul((-within).into()), FINE)
        }
        Function::Sigmoid if x < 0.0 => beside(0.0, ratio(x, false), FINE),
        Function::Sigmoid => beside(1.0, ratio(-x, false).scale(-1.0), FINE),
        Function::Tanh if x.abs() < 1.0 => beside(0.0, ratio(-2.0 * x.abs(), true).scale(-sign), FINE),
        Function::Tanh => beside(sign, ratio(-2.0 * x.abs(), false).scale(-2.0 * sign), FINE),
    })
}

pub(super) struct ExpTable {
    /// log(2) / 128. The first part has 35 bits, so its product with a count of steps is exact.
    pub step: [f64; 2],
    /// 2^(j / 128).
    pub powers: [Pair; 128],
}

pub(super) static EXP_TABLE: LazyLock<ExpTable> = LazyLock::new(|| {
    let split = |x: Float, bits: u32| {
        let high = Float::with_val(bits, &x).to_f64();
        Pair { high, low: (x - high).to_f64() }
    };
    let step = split(Float::with_val(160, Constant::Log2) >> 7u32, 35);
    let powers = std::array::from_fn(|j| split((Float::with_val(160, j) >> 7u32).exp2(), 53));
    ExpTable { step: [step.high, step.low], powers }
});

/// `exp(x)`, or `exp(x) - 1`, within a relative 2^-67.
#[inline(always)]
fn exp(table: &ExpTable, x: f64, minus_one: bool) -> Pair {
    /// Its last place is 1, so a sum with it has a whole number in its low bits.
    const MAGIC: f64 = 1.5 * power_of_two(52);
    let shifted = x * (128.0 * LOG2_E) + MAGIC;
    let (steps, bits) = (shifted - MAGIC, shifted.to_bits());
    // |r| < 2^-8.5, within 2^-77.
    let r = Pair::sum(x - steps * table.step[0], -steps * table.step[1]);
    let t = r.high;
    let square = Pair::product(t, t);
    let cubic = t * square.high * (1.0 / 6.0 + t * (1.0 / 24.0 + t * (1.0 / 120.0 + t * (1.0 / 720.0 + t / 5040.0))));
    let leading = Pair::sum(t, square.high / 2.0);
    let growth = Pair::sum(leading.high, leading.low + (r.low + square.low / 2.0 + t * r.low) + cubic);
    let power = table.powers[(bits & 127) as usize].scale(f64::from_bits(((bits >> 7) + 1023) << 52));
    let base = power.add(Pair::from(if minus_one { -1.0 } else { 0.0 }));
    base.add(power.mul(growth))
}
