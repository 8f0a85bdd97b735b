//! Functions, powers, remainders and steps against MPFR itself, and at their edges.

use itertools::iproduct;
use rand::prelude::*;
use rayon::prelude::*;
use rug::Float;
use rug::float::{Constant, Round};
use rug::ops::Pow;

use super::{assert_same, describe};
use crate::number::Function::{Acos, Asin, Atan, Cos, Erf, Exp2, Expm1, Log1p, Log2, Rsqrt, Silu, Sin, Tan};
use crate::number::double::DoubleRounding;
use crate::number::samples::{self, MODES};
use crate::number::{Flags, Format, Function, Op, Real, Value, reference};

const FUNCTIONS: [Function; 13] = [Sin, Cos, Silu, Rsqrt, Expm1, Log1p, Erf, Tan, Atan, Asin, Acos, Exp2, Log2];

/// Enough to tell `sin` of the least bf16 from its argument.
const BITS: u32 = 400;

fn to_value(float: &Float) -> Value {
    Real::from_float(float).filter(|real| !real.is_zero()).map_or(Value::Double(float.to_f64()), Value::from)
}

/// MPFR's value. Past 200 the exponentials are taken there, where no narrow format sees them change.
fn by_mpfr(function: Function, x: &Float) -> Value {
    let within = if x.is_finite() { x.clone().clamp(&-200, &200) } else { x.clone() };
    to_value(&match function {
        Sin => Float::with_val(BITS, x.sin_ref()),
        Cos => Float::with_val(BITS, x.cos_ref()),
        // MPFR gives +inf at -0, where IEEE 754 gives -inf.
        Rsqrt if x.is_zero() => x.clone().recip(),
        Rsqrt => Float::with_val(BITS, x.recip_sqrt_ref()),
        Expm1 => Float::with_val(BITS, within.exp_m1_ref()),
        Log1p => Float::with_val(BITS, x.ln_1p_ref()),
        Tan => Float::with_val(BITS, x.tan_ref()),
        Atan => Float::with_val(BITS, x.atan_ref()),
        Asin => Float::with_val(BITS, x.asin_ref()),
        Acos => Float::with_val(BITS, x.acos_ref()),
        Log2 => Float::with_val(BITS, x.log2_ref()),
        Exp2 => Float::with_val(BITS, within.exp2_ref()),
        // From 12 on it is within 2^-200 of 1, which it must not reach.
        Erf if x.is_finite() => Float::with_val(BITS, x.clone().clamp(&-12, &12).erf_ref()),
        Erf => Float::with_val(BITS, x.erf_ref()),
        Silu if x.is_infinite() && *x < 0 => -Float::new(2),
        Silu => {
            Float::with_val(BITS, if *x < 0 { &within } else { x }) / (Float::with_val(BITS, -&within).exp() + 1u32)
        }
        other => unreachable!("{other:?} has tests of its own"),
    })
}

#[test]
fn every_16_bit_input_agrees_with_mpfr_in_every_mode() {
    iproduct!(["fp16", "bf16", "q5.10"], FUNCTIONS).par_bridge().for_each(|(base, function)| {
        let names = MODES.map(|mode| format!("{base}:{mode}"));
        let grids = names.each_ref().map(|name| DoubleRounding::new(&samples::format(name)));
        let (op, mut rng) = (Op::Function(function), samples::rng(11));
        let inputs = samples::all_values(&grids[0].format);
        assert!(inputs.len() > 63_000);
        for (index, x) in inputs.into_iter().enumerate() {
            let precise = by_mpfr(function, &Float::with_val(53, x));
            let operands = [x; 3].map(Value::Double);
            for (mode, (name, grid)) in names.iter().zip(&grids).enumerate() {
                let random = samples::random_bits(&mut rng);
                let want = grid.format.round(&precise, random);
                let context = || describe(name, op, &operands, random);
                let fast = grid.apply(op, [x; 3], random);
                if let Some((got, flags)) = fast {
                    assert_same(&(Value::Double(got), flags), &want, context);
                }
                // The reference answers whatever the doubles decline, and each input in one mode besides.
                if fast.is_none() || index % MODES.len() == mode {
                    assert_same(&reference::apply(op, operands.each_ref(), &grid.format, random), &want, context);
                }
            }
        }
    });
}

#[test]
fn functions_agree_with_mpfr_at_turning_points_and_zeros() {
    let pi = Float::with_val(BITS, Constant::Pi);
    let least_silu = Float::with_val(BITS, Float::parse("-1.2784645427610737951093587390229801554394774886").unwrap());
    let points = [pi.clone() / 2u32, pi.clone(), pi * -1001i32 / 2u32, least_silu, Float::with_val(BITS, 1e300)];
    for (point, bits, function, mode) in iproduct!(points, [24, 53, 113], [Sin, Cos, Silu, Tan, Atan], MODES) {
        let name = format!("mpfr{bits}:{mode}");
        let (format, op, x) = (samples::format(&name), Op::Function(function), Float::with_val(bits, &point));
        if function != Silu || x > -200 {
            let operands = [(); 3].map(|()| to_value(&x));
            let got = reference::apply(op, operands.each_ref(), &format, 77);
            assert_same(&got, &format.round(&by_mpfr(function, &x), 77), || describe(&name, op, &operands, 77));
        }
    }
}

#[test]
fn doubles_agree_with_mpfr_in_every_mode() {
    let edges = [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let ops = [Erf, Tan, Atan, Asin, Acos, Exp2, Log2].map(Op::Function).into_iter().chain([Op::Atan2]);
    iproduct!(["fp64", "fp32"], ops).par_bridge().for_each(|(base, op)| {
        let names = MODES.map(|mode| format!("{base}:{mode}"));
        let grids = names.each_ref().map(|name| DoubleRounding::new(&samples::format(name)));
        let mut rng = samples::rng(13);
        for _ in 0..1500 {
            let [a, b] = [(); 2].map(|()| match rng.random_range(0..6) {
                0 => *edges.choose(&mut rng).unwrap(),
                1 => 1.0 - rng.random_range(0.0..1.0) * 2f64.powi(rng.random_range(-53..0)),
                2 => rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-80..0)),
                _ => rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-3..8)),
            });
            let [x, y] = [a, b].map(|double| Float::with_val(53, double));
            let precise = match op {
                Op::Function(function) => by_mpfr(function, &x),
                _ => to_value(&Float::with_val(BITS, x.atan2_ref(&y))),
            };
            let operands = [a, b, b].map(Value::Double);
            for (name, grid) in names.iter().zip(&grids) {
                let random = samples::random_bits(&mut rng);
                let (want, context) = (grid.format.round(&precise, random), || describe(name, op, &operands, random));
                assert_same(&reference::apply(op, operands.each_ref(), &grid.format, random), &want, context);
                if let Some((got, flags)) = grid.apply(op, [a, b, b], random) {
                    assert_same(&(Value::Double(got), flags), &want, context);
                }
            }
        }
    });
}

#[test]
fn powers_remainders_and_steps_agree_with_mpfr() {
    let mut rng = samples::rng(12);
    let modes = [("rne", Round::Nearest), ("rtz", Round::Zero), ("rup", Round::Up), ("rdn", Round::Down)];
    let short = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, -0.5, 0.25, 1.5, 2.5, 9.0, 81.0, 2.25, 34.0, 1e300];
    for (bits, (mode, round), _) in iproduct!([2, 11, 53, 113], modes, 0..500) {
        let name = format!("mpfr{bits}:{mode}");
        let format = samples::format(&name);
        let [a, b] = [(); 2].map(|()| match rng.random() {
            true => *short.choose(&mut rng).unwrap(),
            false => samples::value(&mut rng, &Format::FP64).approximate(),
        });
        let [x, y] = [a, b].map(|double| Float::with_val(2200, double));
        let mut remainder = x.clone() % &y;
        if remainder.is_zero() {
            remainder.copysign_mut(&y);
        } else if remainder.is_sign_negative() != y.is_sign_negative() {
            remainder += &y;
        }
        let rounded = |exact: Float| Float::with_val_round(bits, exact, round).0;
        for (op, want) in [
            (Op::Pow, Float::with_val_round(bits, (&x).pow(&y), round).0),
            (Op::Atan2, Float::with_val_round(bits, x.atan2_ref(&y), round).0),
            (Op::Mod, rounded(remainder)),
            (Op::Ceil, rounded(x.clone().ceil())),
            (Op::Trunc, rounded(x.clone().trunc())),
            (Op::Round, rounded(x.clone().round_even())),
        ] {
            let operands = [a, b, b].map(Value::Double);
            let got = reference::apply(op, operands.each_ref(), &format, 0);
            assert_same(&got, &(to_value(&want), got.1), || describe(&name, op, &operands, 0));
        }
    }
}

/// A fraction, a double, or `MxE` for M times 2^E.
fn number(text: &str) -> Value {
    match text.split_once('x') {
        Some((significand, exp)) => Real::new(significand.parse::<i64>().unwrap(), exp.parse().unwrap()).into(),
        None if text.contains('/') => text.parse::<rug::Rational>().unwrap().into(),
        None => Value::Double(text.parse().unwrap()),
    }
}

#[test]
fn exact_and_extreme_cases_end_with_the_right_result() {
    let (none, call) = (Flags::empty(), Op::Function);
    for (op, a, b, name, want, flags) in [
        (call(Sin), "1x65536", "0", "fp32", "nan", Flags::TOO_LARGE),
        (call(Sin), "1x65535", "0", "int2:rtz", "0", none),
        (call(Sin), "1x-999999", "0", "mpfr2:rtz", "3x-1000001", none),
        (call(Cos), "1x-999999", "0", "bf16:rdn", "0.99609375", none),
        (call(Silu), "1x999999", "0", "mpfr2:rdn", "3x999997", none),
        (call(Silu), "-1x999999", "0", "fp16:rdn", "-1x-24", none),
        (call(Silu), "1x-999999", "0", "mpfr2:rup", "3x-1000001", none),
        (call(Expm1), "-1x999999", "0", "bf16:rup", "-0.99609375", none),
        (call(Expm1), "1x999999", "0", "fp16", "inf", Flags::OVERFLOW),
        (call(Expm1), "1e9", "0", "q40.0:wrap", "nan", Flags::TOO_LARGE),
        (call(Log1p), "1x-999999", "0", "mpfr2:rdn", "3x-1000001", none),
        (call(Rsqrt), "1/9", "0", "fp16:rup", "3", none),
        (call(Rsqrt), "1x-1000000", "0", "mpfr8:rtz", "1x500000", none),
        (call(Tan), "1x65536", "0", "fp32", "nan", Flags::TOO_LARGE),
        (call(Tan), "1x-999999", "0", "mpfr2:rup", "3x-1000000", none),
        (call(Tan), "355/226", "0", "fp32", "-7497258", none),
        (call(Atan), "-1x999999999", "0", "fp16", "-1.5703125", none),
        (call(Asin), "-1x-999999", "0", "mpfr2:rdn", "-3x-1000000", none),
        (call(Acos), "1x-999999999", "0", "fp16", "1.5703125", none),
        (call(Acos), "4/3", "0", "q7.8", "nan", Flags::INVALID),
        (call(Erf), "-1x-999999", "0", "mpfr4", "-9x-1000002", none),
        (call(Erf), "1x999999", "0", "bf16:rtz", "0.99609375", none),
        (call(Exp2), "-999999", "0", "mpfr2:rup", "1x-999999", none),
        (call(Exp2), "1x999999", "0", "fp16", "inf", Flags::OVERFLOW),
        (call(Exp2), "-1x999999", "0", "fp16:rup", "1x-24", none),
        (call(Exp2), "1000", "0", "q40.0:wrap", "0", Flags::OVERFLOW),
        (call(Exp2), "1e9", "0", "q40.0:wrap", "nan", Flags::TOO_LARGE),
        (call(Exp2), "2000000001/2", "0", "q40.0:wrap", "nan", Flags::TOO_LARGE),
        (call(Log2), "1x-999999", "0", "fp32:rup", "-999999", none),
        (Op::Atan2, "-1x-999999999", "-1", "fp16", "-3.140625", none),
        (Op::Atan2, "1x-999999", "1", "mpfr2:rtz", "3x-1000001", none),
        (Op::Atan2, "1/3", "-1/3", "fp16", "2.35546875", none),
        (Op::Pow, "8/27", "-2/3", "exact", "9/4", none),
        (Op::Pow, "2", "0.5", "exact", "nan", Flags::INVALID),
        (Op::Pow, "0", "-1", "exact", "nan", Flags::INVALID),
        (Op::Pow, "3", "1e9", "exact", "nan", Flags::TOO_LARGE),
        (Op::Pow, "3", "1e9", "int32:wrap", "nan", Flags::TOO_LARGE),
        (Op::Pow, "3", "1000", "uint8:wrap", "33", Flags::OVERFLOW),
        (Op::Pow, "3", "7", "fp16", "2188", none),
        (Op::Pow, "3", "7", "fp16:halfzero", "2186", none),
        (Op::Pow, "3", "1x-999999", "bf16:rup", "1.0078125", none),
        (Op::Pow, "0.75", "1x999999", "fp16:rup", "1x-24", none),
        (Op::Mod, "1x999999999", "-7", "fp16", "-6", none),
        (Op::Mod, "-1x-999999999", "1", "bf16:rtz", "0.99609375", none),
        (Op::Mod, "-7/3", "1/2", "exact", "1/6", none),
        (Op::Mod, "1", "0", "q7.8", "nan", Flags::INVALID),
        (Op::Sign, "-0", "0", "fp16", "0", none),
        (Op::Sign, "-1x-999999", "0", "fp16", "-1", none),
        (Op::Sign, "nan", "0", "fp16", "nan", none),
    ] {
        let operands = [a, b, b].map(number);
        let got = reference::apply(op, operands.each_ref(), &samples::format(name), 0);
        assert_same(&got, &(number(want), flags), || format!("{op:?} of {a} and {b} in {name}"));
    }
}

#[test]
fn comparisons_are_those_of_doubles_and_never_invalid() {
    let values = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 1e-300, f64::INFINITY, f64::NAN];
    let comparisons: Vec<Op> = Op::ALL.iter().copied().filter(|op| op.is_comparison()).collect();
    assert_eq!(comparisons.len(), 6);
    for (op, a, b) in iproduct!(comparisons, values, values) {
        let got = reference::apply(op, [a, b, b].map(Value::Double).each_ref(), &samples::format("uq1.0"), 0);
        assert_eq!(got, (Value::Double((op.entry().value)([a, b, b])), Flags::empty()), "{op:?} of {a} and {b}");
    }
}

#[test]
fn the_table_has_each_value_and_slope() {
    for (&op, point) in iproduct!(Op::ALL, [[0.7, 1.9, 0.3], [2.3, -0.9, -1.1], [-0.6, 1.3, 0.2]]) {
        let entry = op.entry();
        let value = (entry.value)(point);
        let want = reference::apply(op, point.map(Value::Double).each_ref(), &Format::FP64, 0).0.approximate();
        assert!((value - want).abs() < 1e-14 || (value.is_nan() && want.is_nan()), "{op:?} at {point:?}");
        for operand in (0..3).filter(|_| !value.is_nan()) {
            let mut moved = point;
            moved[operand] += 1e-7;
            let slope = ((entry.value)(moved) - value) / 1e-7;
            assert!((slope - (entry.slopes)(point, value)[operand]).abs() < 1e-5, "{op:?} at {point:?} by {operand}");
        }
    }
}

#[test]
fn the_table_keeps_the_digits_of_a_small_result() {
    for (&op, x) in iproduct!(Op::ALL, [1e-20, -3e-9, -40.0]) {
        let point = [x, 1.5, 0.0];
        let value = (op.entry().value)(point);
        let want = reference::apply(op, point.map(Value::Double).each_ref(), &Format::FP64, 0).0.approximate();
        assert!((value - want).abs() <= 1e-15 * want.abs() || (value.is_nan() && want.is_nan()), "{op:?} at {x}");
    }
}
