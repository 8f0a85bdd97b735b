//! Wherever the guards hold, each operation on forms gives what the reference gives.

use itertools::iproduct;
use rand::prelude::*;
use rayon::prelude::*;
use rug::{Integer, Rational};

use super::{Form, Guard, Guards, Line, Symbolic};
use crate::exec::domain::{Domain, Number};
use crate::number::samples::{MODES, rng};
use crate::number::{Flags, Format, Op, Value, reference};

fn format(rng: &mut impl Rng) -> Format {
    let bases = [
        "e2m1",
        "e3m2",
        "e4m3",
        "e2m3:ftz",
        "e3m2:ftz",
        "e3m2:sat",
        "e4m3fn",
        "e2m1fn",
        "e4m3fnuz",
        "e8m0",
        "mpfr3",
        "q2.2",
        "q0.3",
        "q3.1:wrap",
        "uq2.1",
        "uq0.2:wrap",
        "ap_fixed<2,-2>",
        "ap_fixed<3,5>",
        "ap_fixed<4,2,AP_RND,AP_SAT_SYM>",
        "ap_fixed<4,2,AP_RND,AP_SAT_ZERO>",
    ];
    let modes = MODES.iter().filter(|mode| **mode != "sr");
    let (base, mode) = (bases.choose(rng).unwrap(), if rng.random() { "rne" } else { modes.choose(rng).unwrap() });
    match rng.random_range(0..20) {
        0 => Format::EXACT,
        1 => Format::UNROUNDED,
        _ => format!("{base}:{mode}").parse().or_else(|_| base.parse()).unwrap(),
    }
}

fn form(rng: &mut impl Rng) -> Form {
    let (scale, thirds) = (rng.random_range(-6..=3), if rng.random_bool(0.05) { 3 } else { 1 });
    let mut number =
        |most: i32, shift: i32| Rational::from((rng.random_range(-most..=most), thirds)) << (scale + shift);
    let line = Line { base: number(40, -1), per_size: number(2, 1), per_step: number(3, 0) };
    match rng.random_range(0..20) {
        0 => Form::Constant(Value::Double(*[f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 0.0].choose(rng).unwrap())),
        1..=3 => Form::Constant(Value::Double(*[1.0, -1.0, 2.0, 0.5].choose(rng).unwrap())),
        4..=7 => Line::flat(line.base).into(),
        8..=13 => Line { per_step: Rational::new(), ..line }.into(),
        _ => line.into(),
    }
}

fn at(form: &Form, (i, k): (u32, u32)) -> Value {
    match form {
        Form::Constant(value) => value.clone(),
        Form::Line(line) => (line.base.clone() + line.per_size.clone() * i + line.per_step.clone() * k).into(),
    }
}

/// The points near the origin at which every guard holds. The origin itself must be one.
fn covered(guards: &Guards) -> Vec<(u32, u32)> {
    let guards = guards.take();
    let value =
        |guard: &Guard, (i, k)| -> Integer { guard.per_size.clone() * i + guard.per_step.clone() * k + &guard.base };
    let points = iproduct!([0, 1, 2, 3, 5, 9, 40], [0, 1, 2, 7]);
    let points: Vec<_> = points.filter(|&point| guards.iter().all(|guard| value(guard, point) >= 0)).collect();
    assert_eq!(points[0], (0, 0));
    points
}

#[test]
fn every_operation_is_right_wherever_its_guards_hold() {
    // A copy tests the rounding alone, which has the most rules.
    let ops = [Op::ALL, &[Op::Copy; 4]].concat();
    let covered: usize = (0..400u64)
        .into_par_iter()
        .map(|seed| {
            let mut rng = rng(seed);
            let (format, mut count) = (format(&mut rng), 0);
            let symbolic = Symbolic::new(vec![format]);
            for _ in 0..550 {
                let op = *ops.choose(&mut rng).unwrap();
                let (a, b, c) = (form(&mut rng), form(&mut rng), form(&mut rng));
                let operands = match op.entry().operands {
                    _ if op.is_irrational() && format.top().is_none() => continue,
                    3 => [&a, &b, &c],
                    2 => [&a, &b, &b],
                    _ => [&a; 3],
                };
                let (result, flags) = symbolic.apply(0, op, operands, 0);
                let points = covered(&symbolic.guards);
                if flags.contains(Flags::TOO_LARGE) {
                    continue;
                }
                for &point in &points {
                    let want = reference::apply(op, operands.map(|form| at(form, point)).each_ref(), &format, 0);
                    let context =
                        || format!("{op:?} of {operands:?} at {point:?} in {format:?}: {result:?}, not {want:?}");
                    assert!(at(&result, point).equivalent(&want.0) && flags == want.1, "{}", context());
                }
                count += usize::from(points.len() > 1 && operands.iter().any(|form| form.as_constant().is_none()));
            }
            count
        })
        .sum();
    assert!(covered > 50_000, "{covered}");
}

#[test]
fn a_comparison_holds_exactly_as_far_as_its_guards() {
    let (mut rng, guards) = (rng(0), Guards::default());
    for _ in 0..3000 {
        let (a, b) = (form(&mut rng), form(&mut rng));
        let answer = guards.is_above(&a, &b);
        let all = covered(&Guards::default()).into_iter();
        assert_eq!(
            covered(&guards),
            all.filter(|&point| (at(&a, point) > at(&b, point)) == answer).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_zero_divisor_is_a_fault_since_its_sign_is_unknown() {
    let symbolic = Symbolic::new(vec![Format::FP64]);
    let zero = Form::from(Line { per_size: 1.into(), ..Line::default() });
    assert_eq!(symbolic.apply(0, Op::Div, [&Form::Constant(Value::ONE), &zero, &zero], 0).1, Flags::TOO_LARGE);
}
