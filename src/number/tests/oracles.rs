//! The reference against three independent implementations: SoftFloat, `fixed` and MPFR.

use itertools::iproduct;
use rug::Float;
use rug::float::Round;

use super::{assert_same, describe};
use crate::number::{Function, Op, Real, Value, reference, samples};

#[test]
#[cfg(all(feature = "softfloat", target_arch = "x86_64", target_os = "linux"))]
fn softfloat_agrees_in_value_and_overflow() {
    let mut rng = samples::rng(5);
    for (base, mode) in iproduct!(["fp16", "fp32", "fp64", "fp128"], ["rne", "rna", "rtz", "rup", "rdn"]) {
        let name = format!("{base}:{mode}");
        let format = samples::format(&name);
        for (_, op) in iproduct!(0..3000, [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Function(Function::Sqrt), Op::Fma]) {
            let operands = [(); 3].map(|()| samples::value(&mut rng, &format));
            let want = crate::number::softfloat::apply(op, operands.each_ref(), &format).unwrap();
            let got = reference::apply(op, operands.each_ref(), &format, 0);
            assert_same(&got, &want, || describe(&name, op, &operands, 0));
        }
    }
}

/// `fixed` rounds a product down and a quotient toward zero, and has one method for each way to a whole number.
fn agrees_with<F: fixed::traits::Fixed>(base: &str) {
    let mut rng = samples::rng(6);
    let source = samples::format(base);
    let unit = -i64::from(F::FRAC_NBITS);
    let to_value = |x: F| Value::from(Real::new(x.to_bits().to_string().parse::<rug::Integer>().unwrap(), unit));
    let to_fixed = |value: &Value| F::from_bits(value.real().unwrap().in_units(unit).to_string().parse().ok().unwrap());
    for _ in 0..5000 {
        let operands = [(); 3].map(|()| samples::value(&mut rng, &source));
        let (a, b) = (to_fixed(&operands[0]), to_fixed(&operands[1]));
        let whole = base.split('.').next().unwrap();
        let mut cases = vec![
            (Op::Add, format!("{base}:sat"), a.saturating_add(b)),
            (Op::Add, format!("{base}:wrap"), a.wrapping_add(b)),
            (Op::Sub, format!("{base}:sat"), a.saturating_sub(b)),
            (Op::Sub, format!("{base}:wrap"), a.wrapping_sub(b)),
            (Op::Neg, format!("{base}:sat"), a.saturating_neg()),
            (Op::Mul, format!("{base}:rdn:sat"), a.saturating_mul(b)),
            (Op::Mul, format!("{base}:rdn:wrap"), a.wrapping_mul(b)),
            (Op::Floor, format!("{base}:wrap"), a.wrapping_floor()),
            (Op::Copy, format!("{whole}.0:rne:wrap"), a.wrapping_round_ties_even()),
            (Op::Copy, format!("{whole}.0:rna:wrap"), a.wrapping_round()),
            (Op::Copy, format!("{whole}.0:rup:wrap"), a.wrapping_ceil()),
            (Op::Copy, format!("{whole}.0:rtz:wrap"), a.round_to_zero()),
        ];
        if b != F::ZERO {
            cases.push((Op::Div, format!("{base}:rtz:sat"), a.saturating_div(b)));
            cases.push((Op::Div, format!("{base}:rtz:wrap"), a.wrapping_div(b)));
        }
        for (op, name, want) in cases {
            let got = reference::apply(op, operands.each_ref(), &samples::format(&name), 0);
            assert_same(&got, &(to_value(want), got.1), || describe(&name, op, &operands, 0));
        }
    }
}

#[test]
fn the_fixed_crate_agrees() {
    use fixed::types::{I4F4, I8F8, I32F32, I64F64, U8F8};
    agrees_with::<I4F4>("q3.4");
    agrees_with::<I8F8>("q7.8");
    agrees_with::<U8F8>("uq8.8");
    agrees_with::<I32F32>("q31.32");
    agrees_with::<I64F64>("q63.64");
}

fn to_value(float: &Float) -> Value {
    Real::from_float(float).filter(|real| !real.is_zero()).map_or(Value::Double(float.to_f64()), Value::from)
}

#[test]
fn mpfr_agrees_to_the_ends_of_its_range() {
    use rand::prelude::*;
    let mut rng = samples::rng(7);
    let modes = [("rne", Round::Nearest), ("rtz", Round::Zero), ("rup", Round::Up), ("rdn", Round::Down)];
    for (bits, (mode, round)) in iproduct!([2, 12, 53, 128], modes) {
        let name = format!("mpfr{bits}:{mode}");
        let format = samples::format(&name);
        for (_, op) in iproduct!(
            0..300,
            [
                Op::Add,
                Op::Mul,
                Op::Div,
                Op::Function(Function::Sqrt),
                Op::Function(Function::Exp),
                Op::Function(Function::Log),
                Op::Function(Function::Tanh)
            ]
        ) {
            let operands = [(); 3].map(|()| {
                let shift =
                    *[0, 0, 0, 0, 27, 1 << 29, -(1 << 29), (1 << 30) - 8, 4 - (1 << 30)].choose(&mut rng).unwrap();
                let scale = Value::from(Real::new(1, shift));
                reference::apply(Op::Mul, [&samples::value(&mut rng, &format), &scale, &scale], &format, 0).0
            });
            let [a, b, _] = operands.each_ref().map(|value| match value {
                Value::Double(double) => Float::with_val(bits, double),
                Value::Long(real) => real.to_float(bits, round),
            });
            let (want, _) = match op {
                Op::Add => Float::with_val_round(bits, &a + &b, round),
                Op::Mul => Float::with_val_round(bits, &a * &b, round),
                Op::Div => Float::with_val_round(bits, &a / &b, round),
                Op::Function(Function::Sqrt) => Float::with_val_round(bits, a.sqrt_ref(), round),
                Op::Function(Function::Exp) => Float::with_val_round(bits, a.exp_ref(), round),
                Op::Function(Function::Log) => Float::with_val_round(bits, a.ln_ref(), round),
                _ => Float::with_val_round(bits, a.tanh_ref(), round),
            };
            let got = reference::apply(op, operands.each_ref(), &format, 0);
            assert_same(&got, &(to_value(&want), got.1), || describe(&name, op, &operands, 0));
        }
    }
}

#[test]
fn sigmoid_and_softplus_agree_with_their_formulas_at_2000_bits() {
    use rand::prelude::*;
    let mut rng = samples::rng(8);
    for _ in 0..1500 {
        let name = samples::format_name(&mut rng);
        let format = samples::format(&name);
        let x = rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-60..10));
        let e = Float::with_val(2000, x).exp();
        let random = samples::random_bits(&mut rng);
        for (op, want) in [
            (Op::Function(Function::Sigmoid), e.clone() / (e.clone() + 1u32)),
            (Op::Function(Function::Softplus), e.ln_1p()),
        ] {
            let operands = [x; 3].map(Value::Double);
            let got = reference::apply(op, operands.each_ref(), &format, random);
            assert_same(&got, &format.round(&to_value(&want), random), || describe(&name, op, &operands, random));
        }
    }
}
