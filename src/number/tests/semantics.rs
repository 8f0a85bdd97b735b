//! Rules of the arithmetic that no other library can vouch for.

use rug::Rational;

use crate::number::random::Stream;
use crate::number::samples::format;
use crate::number::softmax::Softmax;
use crate::number::{Flags, Function, Op, Real, Value, literal, reference};

fn number(text: &str) -> Value {
    literal::parse(text).unwrap_or_else(|_| Value::Double(text.parse().unwrap()))
}

fn apply(op: Op, a: &str, b: &str, name: &str) -> (String, Flags) {
    let (value, flags) = reference::apply(op, [&number(a), &number(b), &number(b)], &format(name), 0);
    (value.to_string(), flags)
}

#[test]
fn zeros_take_their_signs() {
    for (op, a, b, name, want) in [
        (Op::Sub, "1", "1", "fp16", "0"),
        (Op::Sub, "1", "1", "fp16:rdn", "-0"),
        (Op::Add, "0", "0", "fp16:rdn", "0"),
        (Op::Add, "-0.0", "-0.0", "fp16", "-0"),
        (Op::Mul, "-1e-9", "1e-9", "fp16", "-0"),
        (Op::Mul, "-1e-9", "1e-9", "e4m3fnuz", "0"),
        (Op::Mul, "-1e-9", "1e-9", "q7.8", "0"),
        (Op::Copy, "-1e-6", "0", "fp16:ftz", "-0"),
        (Op::Min, "0", "-0.0", "fp16", "-0"),
        (Op::Max, "-0.0", "0", "fp16", "0"),
        (Op::Relu, "-0.0", "0", "fp16", "0"),
        (Op::Satlin, "-3", "0", "fp16:rdn", "0"),
    ] {
        assert_eq!(apply(op, a, b, name).0, want, "{op:?} {a} {b} in {name}");
    }
}

#[test]
fn nan_passes_through_the_selections() {
    for op in [Op::Min, Op::Max, Op::Relu, Op::Satlin] {
        assert_eq!(apply(op, "nan", "1", "fp16").0, "nan");
    }
    assert_eq!(apply(Op::Min, "1", "nan", "fp16").0, "nan");
    assert_eq!(apply(Op::Max, "1", "nan", "fp16").0, "nan");
}

#[test]
fn each_format_meets_overflow_in_its_own_way() {
    for (a, name, want, flags) in [
        ("1e9", "fp16", "inf", Flags::OVERFLOW),
        ("-1e9", "fp16:rup", "-65504", Flags::OVERFLOW),
        ("inf", "fp16:rtz", "inf", Flags::empty()),
        ("inf", "fp16:sat", "65504", Flags::OVERFLOW),
        ("1e9", "e4m3fn:rtz", "448", Flags::OVERFLOW),
        ("inf", "e4m3fn:rtz", "nan", Flags::OVERFLOW),
        ("-inf", "e2m1fn", "-6", Flags::OVERFLOW),
        ("nan", "e2m1fn", "nan", Flags::INVALID),
        ("nan", "q7.8", "nan", Flags::INVALID),
        ("inf", "q7.8:wrap", "nan", Flags::INVALID),
        ("inf", "exact", "nan", Flags::INVALID),
        ("-8", "ap_fixed<4,4,AP_TRN,AP_SAT>", "-8", Flags::empty()),
        ("-8", "ap_fixed<4,4,AP_TRN,AP_SAT_SYM>", "-7", Flags::OVERFLOW),
        ("9", "ap_fixed<4,4,AP_TRN,AP_SAT_ZERO>", "0", Flags::OVERFLOW),
        ("-1", "uq4.0", "0", Flags::OVERFLOW),
        ("-0.25", "uq4.0", "0", Flags::empty()),
        ("-1", "uq4.0:wrap", "15", Flags::OVERFLOW),
    ] {
        assert_eq!(apply(Op::Copy, a, a, name), (want.to_owned(), flags), "{a} in {name}");
    }
}

#[test]
fn functions_of_extreme_arguments_end() {
    for (op, a, name, want) in [
        (Op::Function(Function::Tanh), "1e999999", "bf16:rtz", "0.99609375"),
        (Op::Function(Function::Tanh), "0x1p-999999", "mpfr2:rtz", "0x1.8p-1000000"),
        (Op::Function(Function::Sigmoid), "-1e999999", "fp16:rup", "0x1p-24"),
        (Op::Function(Function::Sigmoid), "-1e-999999", "bf16:rdn", "0.498046875"),
        (Op::Function(Function::Sigmoid), "-1e30", "mpfr8", "0"),
        (Op::Function(Function::Exp), "1e-999999", "bf16:rup", "1.0078125"),
        (Op::Function(Function::Exp), "1e999999", "q7.8", "127.99609375"),
        (Op::Function(Function::Softplus), "0x1p999999", "mpfr2:rup", "0x1.8p999999"),
        (Op::Function(Function::Softplus), "0x1p20", "bf16:rup", "0x1.02p20"),
        (Op::Function(Function::Softplus), "-1e999999", "bf16", "0"),
    ] {
        assert_eq!(apply(op, a, a, name).0, number(want).to_string(), "{op:?} {a} in {name}");
    }
    assert_eq!(apply(Op::Function(Function::Exp), "1e9", "0", "q40.0:wrap").1, Flags::TOO_LARGE);
}

#[test]
fn stochastic_rounding_goes_up_as_often_as_the_fraction() {
    let (value, format) = (Value::Double(256.5), format("bf16:sr"));
    let ups = (0..20_000).filter(|&step| format.round(&value, Stream::new(0, step, 0).draw(0, 0)).0 > value).count();
    assert!((4750..5250).contains(&ups), "{ups} of 20000 went up, not a quarter");
}

#[test]
fn the_random_bits_are_frozen() {
    let draws =
        [(0, 1, 0, 0, 0), (1, 1, 0, 0, 0), (0, 2, 0, 0, 0), (0, 1, 7, 0, 0), (0, 1, 0, 3, 0), (9, 1 << 40, 5, 3, 2)]
            .map(|(seed, step, operation, element, turn)| Stream::new(seed, step, operation).draw(element, turn));
    assert_eq!(draws, [109758008, 234159703, 138590565, 153768381, 171426655, 49312344]);
}

#[test]
fn softmax_is_judged_exactly() {
    let decide = |threshold: (i32, i32), logits: &[Value]| {
        Softmax::new(&Rational::from(threshold), logits.len()).decide(logits, 0)
    };
    let tiny = Value::from(Real::new(1, -900_000_000));
    assert_eq!(decide((1, 3), &[Value::ONE, Value::ONE, Value::ONE]), Some(false));
    assert_eq!(decide((33, 100), &[Value::ONE, Value::ONE, Value::ONE]), Some(true));
    assert_eq!(decide((1, 2), &[tiny.clone(), Value::ZERO]), Some(true));
    assert_eq!(decide((1, 2), &[Value::ZERO, tiny]), Some(false));
    assert_eq!(decide((1, 2), &[Value::ZERO, Value::ZERO, number("-1e300")]), Some(false));
    assert_eq!(decide((1, 2), &[number("1e300"), number("-1e300")]), Some(true));
    assert_eq!(decide((0, 1), &[number("-1e300"), number("1e300")]), Some(true));
    // As in PyTorch, -inf has probability 0, and +inf leaves no probability at all.
    assert_eq!(decide((99, 100), &[Value::ONE, number("-inf")]), Some(true));
    assert_eq!(decide((1, 2), &[Value::ONE, Value::ONE, number("-inf")]), Some(false));
    assert_eq!(decide((0, 1), &[number("-inf"), Value::ONE]), Some(false));
    assert_eq!(decide((0, 1), &[Value::ONE, number("inf")]), Some(false));
    // log(3) lies between these two doubles.
    assert_eq!(decide((1, 4), &[Value::ZERO, number("0x1.193ea7aad030ap+0")]), Some(true));
    assert_eq!(decide((1, 4), &[Value::ZERO, number("0x1.193ea7aad030bp+0")]), Some(false));
}

#[test]
fn the_softmax_estimate_never_contradicts_the_exact_verdict() {
    use rand::prelude::*;
    let mut rng = crate::number::samples::rng(9);
    let mut clear = 0;
    for _ in 0..5000 {
        let logits: Vec<f64> =
            (0..rng.random_range(1..5)).map(|_| f64::from(rng.random_range(-12..12)) / 2.0).collect();
        let softmax = Softmax::new(&Rational::from((rng.random_range(0..12), 12)), logits.len());
        if let Some(verdict) = softmax.estimate(logits.iter().copied(), 0, logits[0]) {
            assert_eq!(Some(verdict), softmax.decide(&logits.iter().map(|&y| Value::Double(y)).collect::<Vec<_>>(), 0));
            clear += 1;
        }
    }
    assert!(clear > 4900);
}
