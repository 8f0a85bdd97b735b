//! Floats wider than a double, computed by MPFR in the registers themselves, so that a step allocates nothing.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};

use rug::float::Round;
use rug::ops::{AssignRound, Pow};
use rug::{Assign, Float};
use rustc_hash::FxBuildHasher;

use super::accelerator::Accelerator;
use super::kernel::{Call, Outcome};
use super::rows::Rows;
use crate::exec::domain::{Domain, Number, slowly};
use crate::number::{Family, Flags, Format, Function, MAX_ANGLE_BINADE, Op, Real, Rounding, Specials, Value, wide};
use crate::tape::{Action, Tape};

impl Number for Float {
    fn from_value(value: &Value) -> Self {
        match value {
            Value::Double(double) => Self::with_val(53, double),
            Value::Long(real) => real.to_float(real.ratio().numer().significant_bits(), Round::Nearest),
        }
    }

    fn to_value(&self) -> Value {
        let real = Real::from_float(self).filter(|real| !real.is_zero());
        real.map_or_else(|| Value::Double(self.to_f64()), Value::from)
    }

    fn approximate(&self) -> f64 {
        self.to_f64()
    }

    fn identical(&self, other: &Self) -> bool {
        if self.is_nan() {
            other.is_nan()
        } else {
            self.is_sign_negative() == other.is_sign_negative() && self == other
        }
    }

    fn equivalent(&self, other: &Self) -> bool {
        self == other || (self.is_nan() && other.is_nan())
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = FxBuildHasher.build_hasher();
        hasher.write_i32(self.get_exp().unwrap_or(0));
        if let Some(significand) = self.get_significand() {
            // The same value at a higher precision has more limbs of zeros.
            significand
                .as_limbs()
                .iter()
                .filter(|limb| **limb != 0)
                .for_each(|limb| std::hash::Hash::hash(limb, &mut hasher));
        }
        hasher.finish()
    }

    fn bytes(&self) -> u64 {
        64 + u64::from(self.prec()) / 8
    }
}

/// A float format, within whose normal range MPFR's own rounding is the format's.
#[derive(Clone, Copy)]
struct Plain {
    precision: u32,
    round: Round,
    /// The range of MPFR's exponents, well inside the format's.
    exponents: [i32; 2],
}

impl Plain {
    fn new(format: &Format) -> Option<Self> {
        let Family::Float(float) = format.family else { return None };
        let round = match format.rounding {
            Rounding::NearestEven => Round::Nearest,
            Rounding::Zero => Round::Zero,
            Rounding::Up => Round::Up,
            Rounding::Down => Round::Down,
            _ => return None,
        };
        let exponents = [float.min_exp as i32 + 2, float.max_exp as i32];
        let is_plain = float.specials == Specials::Ieee && format.stand_in.is_none();
        is_plain.then_some(Self { precision: float.precision, round, exponents })
    }

    /// Whether a result, which `rounded` that way, is the format's.
    #[inline]
    fn admits(self, result: &Float, rounded: Ordering) -> bool {
        match result.get_exp() {
            Some(exp) => (self.exponents[0]..=self.exponents[1]).contains(&exp),
            None => result.is_zero() && rounded.is_eq(),
        }
    }

    /// Puts the result in `out`, which has the format's precision. Tells whether it could.
    #[inline]
    fn apply(self, op: Op, [a, b, c]: [&Float; 3], out: &mut Float) -> bool {
        let round = self.round;
        let rounded = match op {
            Op::Add => out.assign_round(a + b, round),
            Op::Sub => out.assign_round(a - b, round),
            Op::Mul => out.assign_round(a * b, round),
            Op::Div => out.assign_round(a / b, round),
            Op::Fma => out.assign_round(a.mul_add_ref(b, c), round),
            Op::Copy => out.assign_round(a, round),
            Op::Neg => out.assign_round(-a, round),
            Op::Abs => out.assign_round(a.abs_ref(), round),
            _ if !a.is_finite() || !b.is_finite() => return false,
            Op::Relu | Op::Satlin if *a <= 0 => out.assign_round(0, round),
            Op::Satlin if *a >= 1 => out.assign_round(1, round),
            Op::Relu | Op::Satlin => out.assign_round(a, round),
            Op::Min | Op::Max if a != b => out.assign_round(if (a < b) == (op == Op::Min) { a } else { b }, round),
            Op::Pow => out.assign_round(a.pow(b), round),
            Op::Atan2 => out.assign_round(a.atan2_ref(b), round),
            Op::Min | Op::Max | Op::Floor | Op::Ceil | Op::Trunc | Op::Round | Op::Sign | Op::Mod => return false,
            Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => return false,
            Op::Function(function) => match function {
                Function::Sqrt => out.assign_round(a.sqrt_ref(), round),
                Function::Exp => out.assign_round(a.exp_ref(), round),
                Function::Log => out.assign_round(a.ln_ref(), round),
                Function::Tanh | Function::Sigmoid if wide::squash(function, a, out, round) => Ordering::Less,
                Function::Tanh => out.assign_round(a.tanh_ref(), round),
                Function::Sin | Function::Cos | Function::Tan
                    if a.get_exp().map(i64::from) > Some(MAX_ANGLE_BINADE) =>
                {
                    return false;
                }
                Function::Sin => out.assign_round(a.sin_ref(), round),
                Function::Cos => out.assign_round(a.cos_ref(), round),
                Function::Rsqrt => out.assign_round(a.recip_sqrt_ref(), round),
                Function::Expm1 => out.assign_round(a.exp_m1_ref(), round),
                Function::Log1p => out.assign_round(a.ln_1p_ref(), round),
                Function::Erf => out.assign_round(a.erf_ref(), round),
                Function::Tan => out.assign_round(a.tan_ref(), round),
                Function::Atan => out.assign_round(a.atan_ref(), round),
                Function::Asin => out.assign_round(a.asin_ref(), round),
                Function::Acos => out.assign_round(a.acos_ref(), round),
                Function::Exp2 => out.assign_round(a.exp2_ref(), round),
                Function::Log2 => out.assign_round(a.log2_ref(), round),
                // MPFR has none of these.
                Function::Sigmoid | Function::Softplus | Function::Silu => return false,
            },
        };
        self.admits(out, rounded)
    }
}

#[inline]
fn fit(number: &mut Float, precision: u32) {
    if number.prec() != precision {
        number.set_prec(precision);
    }
}

struct Site {
    format: Format,
    plain: Option<Plain>,
    action: Action,
}

pub struct Mpfr {
    sites: Vec<Site>,
    rows: Rows<Float>,
}

impl Mpfr {
    /// For a tape of binary fractions, some of them in floats wider than a double.
    pub fn new(tape: &Tape) -> Option<Self> {
        let site = |instruction: &crate::tape::Instruction| Site {
            format: instruction.format,
            plain: Plain::new(&instruction.format),
            action: instruction.action.clone(),
        };
        let sites: Vec<Site> = tape.instructions.iter().map(site).collect();
        let is_wide = sites.iter().any(|site| site.plain.is_some_and(|plain| plain.precision > 53));
        // Anything unrounded could be too long, or leave MPFR's range.
        if !is_wide
            || sites.iter().any(|site| site.format.width().is_none() && !site.action.only_moves())
            || tape.envelope.bits > 1 << 20
        {
            return None;
        }
        let mut precisions = vec![0; tape.matrices.len()];
        for site in &sites {
            if let (Action::MatVec { matrix, .. }, Some(plain)) = (&site.action, site.plain) {
                precisions[*matrix] = plain.precision.min(256);
            }
        }
        // MPFR is fastest on operands of the result's precision.
        let rows = Rows::converted(tape, |matrix, value| {
            let mut weight = Float::from_value(value);
            weight.set_prec(weight.prec().max(precisions[matrix]));
            weight
        });
        Some(Self { sites, rows })
    }
}

impl Site {
    #[inline]
    fn apply_into(&self, plain: Plain, op: Op, operands: [&Float; 3], out: &mut Float) {
        if !plain.apply(op, operands, out) {
            out.assign(slowly(op, operands, &self.format, 0).0);
        }
    }
}

impl Domain for Mpfr {
    type Number = Float;

    const SLOW: bool = true;

    fn apply(&self, site: usize, op: Op, operands: [&Float; 3], random: u32) -> (Float, Flags) {
        let Site { format, plain, .. } = &self.sites[site];
        let quick = plain.and_then(|plain| {
            let mut out = Float::new(plain.precision);
            plain.apply(op, operands, &mut out).then_some((out, Flags::empty()))
        });
        quick.unwrap_or_else(|| slowly(op, operands, format, random))
    }

    #[inline]
    fn settle(&self, number: &Float) -> Value {
        number.to_value()
    }

    #[inline(always)]
    fn was_conditional(&self) -> bool {
        false
    }
}

impl Accelerator for Mpfr {
    const KERNEL_FROM: usize = 1;

    fn kernel(&self, site: usize, Call { registers, result, .. }: Call<'_, Float>) -> Option<Outcome> {
        thread_local!(static SPARE: RefCell<[Float; 3]> = RefCell::new([2; 3].map(Float::new)));
        let site = &self.sites[site];
        // What is large is left to the walker, which looks at the deadline on the way.
        let suits = match site.action {
            Action::MatVec { matrix, .. } => self.rows.are_kept(matrix),
            // A kernel raises no flag, and an angle may be too large to compute.
            Action::Map(Op::Function(Function::Sin | Function::Cos | Function::Tan), _) => false,
            Action::Map(..) => result.len() <= 1 << 10,
            _ => false,
        };
        let plain = site.plain.filter(|_| suits)?;
        SPARE.with_borrow_mut(|[total, next, product]| {
            let mut changed = false;
            for (element, result) in result.iter_mut().enumerate() {
                fit(total, plain.precision);
                match site.action {
                    Action::Map(op, operands) => {
                        let [a, b] = operands.map(|operand| &registers[operand.at(element)]);
                        site.apply_into(plain, op, [a, b, b], total);
                    }
                    Action::MatVec { matrix, vector, fma } => {
                        fit(next, plain.precision);
                        fit(product, plain.precision);
                        let row = self.rows.get(matrix, element);
                        let vector = &registers[vector.span.range()];
                        site.apply_into(plain, Op::Mul, [&row[0], &vector[0], &vector[0]], total);
                        for (w, v) in row.iter().zip(vector).skip(1) {
                            if fma {
                                site.apply_into(plain, Op::Fma, [w, v, total], next);
                            } else {
                                site.apply_into(plain, Op::Mul, [w, v, v], product);
                                site.apply_into(plain, Op::Add, [total, product, product], next);
                            }
                            std::mem::swap(total, next);
                        }
                    }
                    _ => unreachable!("no other action suits"),
                }
                changed = changed || !result.identical(total);
                std::mem::swap(result, total);
            }
            Some(if changed { Outcome::Changed } else { Outcome::Unchanged })
        })
    }
}

#[test]
fn every_operation_in_mpfr_agrees_with_the_reference() {
    use crate::number::{reference, samples};
    let mut rng = samples::rng(0);
    let mut answered = 0;
    for (base, mode) in itertools::iproduct!(["fp128", "mpfr70", "e6m60"], ["rne", "rtz", "rup", "rdn"]) {
        let format = samples::format(&format!("{base}:{mode}"));
        let plain = Plain::new(&format).unwrap();
        for (_, &op) in itertools::iproduct!(0..60, Op::ALL) {
            let operands = samples::operands(op, [(); 3].map(|()| samples::value(&mut rng, &format)));
            let mut out = Float::new(plain.precision);
            if plain.apply(op, operands.each_ref().map(Float::from_value).each_ref(), &mut out) {
                let (want, flags) = reference::apply(op, operands.each_ref(), &format, 0);
                assert!(out.to_value().identical(&want) && flags.is_empty(), "{op:?} of {operands:?} in {format:?}");
                answered += 1;
            }
        }
    }
    assert!(answered > 10_000, "{answered}");
}
