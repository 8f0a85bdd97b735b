//! Any operation in any format, on operands that fit an `f64`.
//!
//! A result is computed as a pair of doubles, exactly or with a bound on its error, and the pair is
//! rounded once. Where that cannot settle the result, the answer is `None` and the reference is asked.

mod approximate;
mod pair;
mod rounding;
mod squash;

pub use pair::{Pair, power_of_two};
pub use rounding::DoubleRounding;
pub use squash::nearest_squashes;

use std::sync::LazyLock;

use super::{Flags, Format, Op, Rounding, StandIn, op, shake};

/// From here up, the error of a product or quotient is itself a double.
const SAFE: f64 = power_of_two(-900);

/// The larger operand, with -0 below +0 and NaN passed on.
#[inline(always)]
fn max(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b || (a == b && b.is_sign_negative()) { a } else { b }
}

impl DoubleRounding {
    /// Applies `op` to as many of the operands as it takes. `random` is used only under `sr`.
    #[inline(always)]
    pub fn apply(&self, op: Op, [a, b, c]: [f64; 3], random: u32) -> Option<(f64, Flags)> {
        let nearest = match op {
            Op::Add => a + b,
            Op::Sub => a - b,
            Op::Mul => a * b,
            Op::Div => a / b,
            Op::Copy => a,
            Op::Neg
            | Op::Abs
            | Op::Floor
            | Op::Ceil
            | Op::Trunc
            | Op::Round
            | Op::Sign
            | Op::Relu
            | Op::Satlin
            | Op::Min
            | Op::Max
            | Op::Mod
            | Op::Pow
            | Op::Atan2
            | Op::Fma
            | Op::Less
            | Op::LessEqual
            | Op::Greater
            | Op::GreaterEqual
            | Op::Equal
            | Op::NotEqual
            | Op::Function(_) => {
                return self.apply_in_full(op, a, b, c, random);
            }
        };
        match self.round_nearest_double(nearest) {
            Some(result) => Some((result, Flags::empty())),
            None => self.apply_in_full(op, a, b, c, random),
        }
    }

    #[inline(never)]
    fn apply_in_full(&self, op: Op, a: f64, b: f64, c: f64, random: u32) -> Option<(f64, Flags)> {
        if self.format.stand_in != Some(StandIn::ShakenDouble) {
            return self.round_result(op, a, b, c, random);
        }
        static PLAIN: LazyLock<DoubleRounding> = LazyLock::new(|| DoubleRounding::new(&Format::FP64));
        let shaken = |op, nearest| Some((shake::double(op, [a, b, c], nearest), Flags::empty()));
        match op {
            Op::Add => shaken(Op::Add, a + b),
            Op::Sub => shaken(Op::Sub, a - b),
            Op::Mul => shaken(Op::Mul, a * b),
            _ => shaken(op, PLAIN.round_result(op, a, b, c, random)?.0),
        }
    }

    #[inline(always)]
    fn round_result(&self, op: Op, a: f64, b: f64, c: f64, random: u32) -> Option<(f64, Flags)> {
        match op {
            Op::Add => self.sum(a, b, random),
            Op::Sub => self.sum(a, -b, random),
            Op::Mul if is_special(a) || is_special(b) => self.round_exact(a * b, random),
            Op::Mul => self.round(product(a, b)?, random),
            Op::Div if is_special(a) || is_special(b) => self.round_exact(a / b, random),
            Op::Div => {
                let high = a / b;
                let remainder = (-high).mul_add(b, a);
                (a.abs() > SAFE && high.abs() > SAFE).then(|| self.round_residual(high, remainder, b, random))?
            }
            Op::Fma if is_special(a) || is_special(b) => self.sum(a * b, c, random),
            Op::Fma => {
                let product = product(a, b)?;
                if product.low == 0.0 || !c.is_finite() {
                    return self.sum(product.high, c, random);
                }
                let sum = Pair::sum(product.high, c);
                let total = Pair::sum(sum.high, sum.low + product.low);
                self.round_within(total, (sum.low.abs() + product.low.abs()) * f64::EPSILON, random)
            }
            Op::Mod => {
                let [first, second] = op::remainder_terms(a, b);
                self.sum(first, second, random)
            }
            Op::Pow if b == 0.0 || a == 1.0 => self.round_exact(1.0, random),
            Op::Pow if b == 1.0 => self.round_exact(a, random),
            Op::Pow if b == 2.0 && is_special(a) => self.round_exact(a * a, random),
            Op::Pow if b == 2.0 => self.round(product(a, a)?, random),
            Op::Pow if a == 0.0 && a.is_sign_positive() && b > 0.0 => self.round_exact(0.0, random),
            Op::Pow => self.power(a, b, random),
            Op::Atan2 => self.angle(a, b, random),
            Op::Function(function) => self.function(function, a, random),
            // The rest make no new bits.
            Op::Copy => self.round_exact(a, random),
            Op::Neg => self.round_exact(-a, random),
            Op::Abs => self.round_exact(a.abs(), random),
            Op::Floor => self.round_exact(a.floor(), random),
            Op::Ceil => self.round_exact(a.ceil(), random),
            Op::Trunc => self.round_exact(a.trunc(), random),
            Op::Round => self.round_exact(a.round_ties_even(), random),
            Op::Sign => self.round_exact(op::sign(a), random),
            Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => {
                self.round_exact(op.holds_for(a.partial_cmp(&b)).into(), random)
            }
            Op::Relu => self.round_exact(max(a, 0.0), random),
            Op::Satlin => self.round_exact(-max(-max(a, 0.0), -1.0), random),
            Op::Min => self.round_exact(-max(-a, -b), random),
            Op::Max => self.round_exact(max(a, b), random),
        }
    }

    /// The square root of a finite number above 0.
    fn root(&self, a: f64, random: u32) -> Option<(f64, Flags)> {
        let high = a.sqrt();
        (a > SAFE).then(|| self.round_residual(high, (-high).mul_add(high, a), 2.0 * high, random))?
    }

    fn sum(&self, a: f64, b: f64, random: u32) -> Option<(f64, Flags)> {
        if !a.is_finite() || !b.is_finite() {
            return self.round_exact(a + b, random);
        }
        if a + b == 0.0 {
            return self.round_exact(if self.rounding() == Rounding::Down { -(-a - b) } else { a + b }, random);
        }
        self.round(Pair::sum(a, b), random)
    }

    /// Rounds `high + remainder / slope`, whose second term is right to a few units in its last place.
    fn round_residual(&self, high: f64, remainder: f64, slope: f64, random: u32) -> Option<(f64, Flags)> {
        let low = remainder / slope;
        if remainder == 0.0 {
            self.round(Pair::from(high), random)
        } else {
            low.is_normal().then(|| self.round_within(Pair { high, low }, low.abs() * f64::EPSILON, random))?
        }
    }
}

/// Whether `x` decides a product or quotient whatever the size of the other operand.
#[inline(always)]
fn is_special(x: f64) -> bool {
    x == 0.0 || !x.is_finite()
}

#[inline(always)]
fn product(a: f64, b: f64) -> Option<Pair> {
    Some(Pair::product(a, b)).filter(|product| product.high.abs() > SAFE && product.high.is_finite())
}
