//! A number of any format, held exactly.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use rug::float::Round;
use rug::{Integer, Rational};

use super::Real;
use crate::base::array::Scalar;

/// A rational, a signed zero, an infinity or NaN. Each has one representation.
#[derive(Clone, Debug)]
pub enum Value {
    /// Whatever an `f64` can hold.
    Double(f64),
    /// Any other rational.
    Long(Arc<Real>),
}

impl Value {
    pub const ZERO: Self = Self::Double(0.0);
    pub const ONE: Self = Self::Double(1.0);
    pub const NAN: Self = Self::Double(f64::NAN);

    pub fn zero(negative: bool) -> Self {
        Self::Double(if negative { -0.0 } else { 0.0 })
    }

    #[inline]
    pub fn as_double(&self) -> Option<f64> {
        match self {
            Self::Double(double) => Some(*double),
            Self::Long(_) => None,
        }
    }

    /// The value as a rational, if it is finite.
    pub fn real(&self) -> Option<Cow<'_, Real>> {
        match self {
            Self::Long(real) => Some(Cow::Borrowed(real)),
            Self::Double(double) if double.is_finite() => {
                let (biased, stored) =
                    ((double.to_bits() >> 52) as i64 & 0x7ff, double.to_bits() as i64 & ((1 << 52) - 1));
                let significand = if biased == 0 { stored } else { stored | 1 << 52 };
                let signed = if *double < 0.0 { -significand } else { significand };
                Some(Cow::Owned(Real::new(signed, biased.max(1) - 1075)))
            }
            Self::Double(_) => None,
        }
    }

    /// An `f64` of the same sign and kind: zero, finite, infinite or NaN.
    pub fn kind(&self) -> f64 {
        match self {
            Self::Double(double) if *double == 0.0 || !double.is_finite() => *double,
            Self::Double(double) => double.signum(),
            Self::Long(real) if real.is_negative() => -1.0,
            Self::Long(_) => 1.0,
        }
    }

    pub fn is_nan(&self) -> bool {
        self.kind().is_nan()
    }

    pub fn is_finite(&self) -> bool {
        self.kind().is_finite()
    }

    pub fn is_zero(&self) -> bool {
        self.kind() == 0.0
    }

    /// Whether the sign is minus, as it is for -0.
    pub fn is_negative(&self) -> bool {
        self.kind().is_sign_negative()
    }

    pub fn neg(&self) -> Self {
        match self {
            Self::Double(double) => Self::Double(-double),
            Self::Long(real) => Self::Long(Arc::new(real.neg())),
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    /// Whether the two are the same datum: -0 is not 0, and NaN is NaN.
    #[inline]
    pub fn identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Double(a), Self::Double(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Self::Long(a), Self::Long(b)) => a == b,
            _ => false,
        }
    }

    /// The nearest `f64`, give or take one unit among the subnormals.
    #[inline]
    pub fn approximate(&self) -> f64 {
        match self {
            Self::Double(double) => *double,
            Self::Long(real) => real.to_float(53, Round::Nearest).to_f64(),
        }
    }

    /// Text that loses nothing: a normalised hex float, or `p/q` if asked for or if there is none.
    pub fn exact_text(&self, as_fraction: bool) -> String {
        let Some(real) = self.real() else {
            return self.to_string();
        };
        if as_fraction || !real.is_dyadic() {
            let fraction = real.in_units(0);
            return format!("{}/{}", fraction.numer(), fraction.denom());
        }
        let sign = if self.is_negative() { "-" } else { "" };
        if real.is_zero() {
            return format!("{sign}0x0p+0");
        }
        let significand = real.ratio().numer().as_abs();
        let padding = (4 - (significand.significant_bits() - 1) % 4) % 4;
        let digits = format!("{:x}", Integer::from(&*significand << padding));
        let point = if digits.len() > 1 { "." } else { "" };
        format!("{sign}0x1{point}{}p{:+}", &digits[1..], real.binade())
    }
}

impl From<Real> for Value {
    fn from(real: Real) -> Self {
        if real.is_zero() {
            return Self::ZERO;
        }
        let significand = real.ratio().numer();
        if real.is_dyadic() && significand.significant_bits() <= 53 && real.exp() >= -1074 && real.binade() <= 1023 {
            // In two steps, since 2^exp alone may be subnormal. Both products are exact.
            let (first, second) = (real.exp() / 2, real.exp() - real.exp() / 2);
            let power = |exp: i64| super::double::power_of_two(exp as i32);
            return Self::Double(significand.to_f64() * power(first) * power(second));
        }
        Self::Long(Arc::new(real))
    }
}

impl From<Scalar> for Value {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Float(double) => Self::Double(double),
            Scalar::Integer(whole) if whole.abs() < 1 << 53 => Self::Double(whole as f64),
            Scalar::Integer(whole) => Real::new(whole, 0).into(),
        }
    }
}

impl From<Rational> for Value {
    fn from(ratio: Rational) -> Self {
        Real::new(ratio, 0).into()
    }
}

/// Compares as IEEE 754 does: -0 equals 0, and NaN equals nothing.
impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        if let (Self::Double(a), Self::Double(b)) = (self, other) {
            return a.partial_cmp(b);
        }
        match (self.real(), other.real()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => self.kind().partial_cmp(&other.kind()),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

/// Decimal: the shortest that reads back as the same `f64`, or else up to 40 digits.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let real = match self {
            Self::Double(double) if double.is_nan() => return f.write_str("nan"),
            Self::Double(double) if *double == 0.0 || (1e-5..1e16).contains(&double.abs()) => {
                return write!(f, "{double}");
            }
            Self::Double(double) => return write!(f, "{double:e}"),
            Self::Long(real) => real,
        };
        let bits = if real.is_dyadic() { real.ratio().numer().significant_bits() } else { 0 };
        let wanted = (bits as usize * 302 / 1000 + 2).clamp(17, 40);
        let (negative, digits, exp) = real.to_float(192, Round::Nearest).to_sign_string_exp(10, Some(wanted));
        let (sign, digits) = (if negative { "-" } else { "" }, digits.trim_end_matches('0'));
        match exp.unwrap_or(0) {
            exp @ -4..=0 => write!(f, "{sign}0.{}{digits}", "0".repeat(-exp as usize)),
            exp @ 1..=40 if digits.len() > exp as usize => {
                write!(f, "{sign}{}.{}", &digits[..exp as usize], &digits[exp as usize..])
            }
            exp if (1..=wanted as i32).contains(&exp) => write!(f, "{sign}{digits:0<width$}", width = exp as usize),
            exp => write!(
                f,
                "{sign}{}{}{}e{}",
                &digits[..1],
                if digits.len() > 1 { "." } else { "" },
                &digits[1..],
                exp - 1
            ),
        }
    }
}
