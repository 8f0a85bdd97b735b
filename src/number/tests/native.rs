//! Each scalar path in machine numbers against the reference, in value and in flags.

use itertools::{Itertools, iproduct};
use rand::prelude::*;
use rayon::prelude::*;

use super::{assert_same, describe};
use crate::number::samples::{self, MODES};
use crate::number::{Envelope, Function, Op, Value, double, fixed_point, reference};

/// Compares one operation, and tells whether the doubles answered.
fn compare(name: &str, grid: &double::DoubleRounding, op: Op, operands: [f64; 3], random: u32) -> bool {
    let Some((got, flags)) = grid.apply(op, operands, random) else {
        return false;
    };
    let operands = operands.map(Value::Double);
    let want = reference::apply(op, operands.each_ref(), &grid.format, random);
    assert_same(&(Value::Double(got), flags), &want, || describe(name, op, &operands, random));
    true
}

fn in_every_mode(bases: &[&str]) -> Vec<String> {
    iproduct!(bases, MODES).map(|(base, mode)| format!("{base}:{mode}")).collect()
}

#[test]
fn all_pairs_of_8_bit_operands_in_every_mode() {
    let bases = ["e5m2", "e4m3:ftz", "e4m3fn", "e4m3fnuz:sat", "e2m3fn", "e3m2fn", "e2m1fn", "q3.4", "uq4.4:wrap"];
    in_every_mode(&bases).par_iter().for_each(|name| {
        let grid = double::DoubleRounding::new(&samples::format(name));
        let values = samples::all_values(&grid.format);
        assert!(values.len() > 1 << (grid.format.width().unwrap() - 1), "{name}");
        let mut rng = samples::rng(1);
        for (&a, &b, op) in iproduct!(&values, &values, [Op::Add, Op::Sub, Op::Mul, Op::Div]) {
            assert!(
                compare(name, &grid, op, [a, b, a], samples::random_bits(&mut rng)),
                "{name} declined {op:?} {a} {b}"
            );
        }
        for (&a, op) in iproduct!(&values, Op::ALL.iter().copied()) {
            let others = [a, *values.choose(&mut rng).unwrap(), *values.choose(&mut rng).unwrap()];
            compare(name, &grid, op, samples::operands(op, others), samples::random_bits(&mut rng));
        }
    });
}

#[test]
fn every_16_bit_input_of_sigmoid_and_tanh_in_every_mode() {
    in_every_mode(&["fp16", "bf16", "q5.10"]).par_iter().for_each(|name| {
        let grid = double::DoubleRounding::new(&samples::format(name));
        let values = samples::all_values(&grid.format);
        assert!(values.len() > 63_000);
        let mut rng = samples::rng(2);
        let declined = iproduct!(&values, [Op::Function(Function::Sigmoid), Op::Function(Function::Tanh)])
            .filter(|&(&x, op)| !compare(name, &grid, op, [x; 3], samples::random_bits(&mut rng)))
            .count();
        assert!(declined < 1000, "{name} declined {declined}");
    });
}

#[test]
fn doubles_at_the_edges_of_random_formats() {
    let answered: usize = (0..4000u64)
        .into_par_iter()
        .map(|seed| {
            let mut rng = samples::rng(seed);
            let name = if seed % 50 == 0 { "exact".to_owned() } else { samples::format_name(&mut rng) };
            let grid = double::DoubleRounding::new(&samples::format(&name));
            let source = if seed % 3 == 0 { samples::format(&samples::format_name(&mut rng)) } else { grid.format };
            let ops = Op::ALL.iter().copied().filter(|op| name != "exact" || !op.is_irrational()).collect_vec();
            iproduct!(0..10, ops)
                .filter(|&(_, op)| {
                    let operands =
                        samples::operands(op, [(); 3].map(|()| samples::value(&mut rng, &source).approximate()));
                    let is_slow = matches!(op, Op::Function(Function::Exp | Function::Expm1))
                        && operands[0] > 1e4
                        && name.contains("WRAP");
                    !is_slow && compare(&name, &grid, op, operands, samples::random_bits(&mut rng))
                })
                .count()
        })
        .sum();
    assert!(answered > 4000 * 10 * Op::ALL.len() * 8 / 10, "only {answered} answered");
}

#[test]
fn fp64_functions_are_right_and_rarely_decline() {
    in_every_mode(&["fp64", "fp32"]).par_iter().for_each(|name| {
        let grid = double::DoubleRounding::new(&samples::format(name));
        let mut rng = samples::rng(3);
        let declined = iproduct!(
            0..10_000,
            [Op::Function(Function::Sigmoid), Op::Function(Function::Tanh), Op::Function(Function::Exp)]
        )
        .filter(|&(_, op)| {
            let x = rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-12..7));
            !compare(name, &grid, op, [x; 3], rng.random_range(0..1 << 28))
        })
        .count();
        assert!(declined < 300, "{name} declined {declined}");
    });
}

#[test]
fn to_nearest_the_other_functions_and_powers_rarely_decline() {
    use Function::{Acos, Asin, Atan, Cos, Erf, Exp2, Expm1, Log1p, Log2, Rsqrt, Silu, Sin, Tan};
    let ops = [Sin, Cos, Silu, Rsqrt, Expm1, Log1p, Erf, Tan, Atan, Asin, Acos, Exp2, Log2];
    let ops = ops.map(Op::Function).into_iter().chain([Op::Pow, Op::Atan2]);
    iproduct!(["fp64", "fp32"], ops).par_bridge().for_each(|(name, op)| {
        let grid = double::DoubleRounding::new(&samples::format(name));
        let mut rng = samples::rng(10);
        let mut declined = 0;
        for _ in 0..5000 {
            let x: f64 = rng.random_range(-1.0..1.0) * 2f64.powi(rng.random_range(-45..7));
            let base = if op == Op::Pow { x.abs() } else { x };
            let operands = samples::operands(op, [base, rng.random_range(-2.5..2.5), 0.0]);
            declined += usize::from(!compare(name, &grid, op, operands, 0));
        }
        assert!(declined < 100, "{name} declined {op:?} {declined} times");
    });
}

#[test]
fn the_wide_fixed_carrier_at_the_edges_of_random_formats() {
    let mut answered = 0;
    for seed in 0..2000 {
        let mut rng = samples::rng(seed);
        let name = samples::fixed_name(&mut rng, 100);
        let format = samples::format(&name);
        let source = if seed % 3 == 0 { samples::format(&samples::fixed_name(&mut rng, 100)) } else { format };
        let (Some(grid), true) =
            (fixed_point::FixedRounding::new(&format), Envelope::of(&source).within(&fixed_point::CARRIED))
        else {
            continue;
        };
        for (_, op) in iproduct!(0..10, Op::ALL.iter().copied()) {
            let operands = samples::operands(op, [(); 3].map(|()| samples::value(&mut rng, &source)));
            let random = samples::random_bits(&mut rng);
            if let Some((got, flags)) = grid.apply(op, operands.each_ref().map(fixed_point::from_value), random) {
                let want = reference::apply(op, operands.each_ref(), &format, random);
                assert_same(&(fixed_point::to_value(got), flags), &want, || describe(&name, op, &operands, random));
                answered += 1;
            }
        }
    }
    assert!(answered > 150_000, "only {answered} answered");
}

#[test]
fn an_envelope_holds_every_unrounded_result() {
    let mut rng = samples::rng(4);
    for _ in 0..3000 {
        let formats = [(); 2].map(|()| samples::format(&samples::format_name(&mut rng)));
        for op in Op::ALL.iter().copied().filter(|op| !op.is_irrational() && !matches!(op, Op::Fma | Op::Pow)) {
            let [a, b] = formats.map(|format| samples::value(&mut rng, &format));
            let Some(result) = reference::unrounded(op, &a, &b) else { continue };
            let envelope = Envelope::of_result(op, Envelope::of(&formats[0]), Envelope::of(&formats[1]));
            if let Some(real) = result.real().filter(|real| !real.is_zero()) {
                let seen = Envelope::of_value(&result);
                let at_top = result.abs() == crate::number::Real::new(1, envelope.top).into();
                assert!(seen.within(&envelope) || at_top, "{op:?} of {a} and {b} is {real:?}, outside {envelope:?}");
            }
        }
    }
}
