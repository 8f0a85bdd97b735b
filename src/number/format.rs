//! A format is a record of a few numbers.

use std::cmp::Ordering;

use rug::Integer;

use super::{Real, Value};

/// A set of numbers, and how a true result is brought into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub family: Family,
    pub rounding: Rounding,
    pub overflow: Overflow,
    /// Whether a subnormal result is flushed to zero.
    pub flush: bool,
    pub stand_in: Option<StandIn>,
}

/// How a format that no user can name stands in for real arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StandIn {
    /// fp64, with each inexact result [shaken](super::shake).
    ShakenDouble,
    /// A result is exact while it is a rational of up to `bits` bits. Any other is rounded to as many.
    Rational { bits: u32, is_shaken: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Float(Float),
    Fixed(Fixed),
    /// The rationals.
    Exact,
    /// The rationals with infinities and NaN: what lies between two roundings.
    Unrounded {
        minus_zero: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Float {
    pub width: u32,
    /// Significant bits, the hidden one included.
    pub precision: u32,
    /// The least normal value is 2^`min_exp`.
    pub min_exp: i64,
    /// The top binade starts at 2^`max_exp`.
    pub max_exp: i64,
    pub subnormals: bool,
    pub specials: Specials,
}

/// What a float format holds besides finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Specials {
    /// Infinities and NaN.
    Ieee,
    /// NaN, in place of the largest significand of the top binade.
    NanAtTop,
    /// NaN, in place of -0.
    NanAtMinusZero,
    /// NaN, in place of zero and every negative number.
    NanUnlessPositive,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fixed {
    pub width: u32,
    pub signed: bool,
    /// One unit in the last place is 2^`unit`.
    pub unit: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    NearestZero,
    NearestUp,
    NearestDown,
    Zero,
    Up,
    Down,
    Stochastic,
}

/// What becomes of a result beyond the finite range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overflow {
    /// Infinity, or NaN where there is none; the largest value if the mode rounds inward.
    Escape,
    Saturate,
    /// Saturates at plus or minus the largest value.
    Symmetric,
    Zero,
    Wrap,
}

impl Rounding {
    /// Whether an inexact magnitude goes to the neighbour further from zero. `fraction` orders the
    /// discarded fraction against one half, or under `sr` against the random pivot.
    #[inline]
    pub fn goes_outward(self, negative: bool, odd: bool, fraction: Ordering) -> bool {
        let on_tie = match self {
            Self::Zero => return false,
            Self::Up => return !negative,
            Self::Down => return negative,
            Self::NearestEven => odd,
            Self::NearestAway | Self::Stochastic => true,
            Self::NearestZero => false,
            Self::NearestUp => !negative,
            Self::NearestDown => negative,
        };
        fraction == Ordering::Greater || (fraction == Ordering::Equal && on_tie)
    }
}

impl Float {
    /// The IEEE-style format `eXmY`.
    pub const fn ieee(exponent_bits: u32, stored_bits: u32) -> Self {
        let bias = (1 << (exponent_bits - 1)) - 1;
        Self {
            width: 1 + exponent_bits + stored_bits,
            precision: stored_bits + 1,
            min_exp: 1 - bias,
            max_exp: bias,
            subnormals: true,
            specials: Specials::Ieee,
        }
    }

    /// `precision` bits over MPFR's default exponent range.
    pub const fn mpfr(precision: u32) -> Self {
        let (min_exp, max_exp) = (-(1 << 30), (1 << 30) - 2);
        Self { width: precision, precision, min_exp, max_exp, subnormals: false, specials: Specials::Ieee }
    }

    /// The powers of two that serve as scales in OCP Microscaling.
    pub const E8M0: Self = Self {
        width: 8,
        precision: 1,
        min_exp: -127,
        max_exp: 127,
        subnormals: false,
        specials: Specials::NanUnlessPositive,
    };

    /// The exponent of the last place in the lowest binade.
    pub fn least_unit(&self) -> i64 {
        self.min_exp - i64::from(self.precision) + 1
    }
}

impl Format {
    pub const FP32: Self = Self::of(Family::Float(Float::ieee(8, 23)));
    pub const FP64: Self = Self::of(Family::Float(Float::ieee(11, 52)));
    /// The result of a comparison: 0 or 1.
    pub const TRUTH: Self = Self::of(Family::Fixed(Fixed { width: 1, signed: false, unit: 0 }));
    pub const EXACT: Self = Self::of(Family::Exact);
    pub const UNROUNDED: Self = Self::of(Family::Unrounded { minus_zero: true });

    /// A family's format without modifiers.
    pub const fn of(family: Family) -> Self {
        let overflow = match family {
            Family::Fixed(_) | Family::Float(Float { specials: Specials::None, .. }) => Overflow::Saturate,
            _ => Overflow::Escape,
        };
        Self { family, rounding: Rounding::NearestEven, overflow, flush: false, stand_in: None }
    }

    pub fn standing_in(stand_in: StandIn) -> Self {
        let plain = if stand_in == StandIn::ShakenDouble { Self::FP64 } else { Self::UNROUNDED };
        Self { stand_in: Some(stand_in), ..plain }
    }

    /// The format that rounds literals, weights and start values, which is never stochastic.
    pub fn for_constants(self) -> Self {
        if self.is_stochastic() { Self { rounding: Rounding::NearestEven, ..self } } else { self }
    }

    /// No rounding at all, but zeros signed as in this format.
    pub fn unrounded(self) -> Self {
        match (self.family, self.rounding) {
            (Family::Exact, _) => self,
            _ if !self.has_minus_zero() => Self::of(Family::Unrounded { minus_zero: false }),
            (_, Rounding::Down) => Self { rounding: Rounding::Down, ..Self::UNROUNDED },
            _ => Self::UNROUNDED,
        }
    }

    pub fn is_stochastic(&self) -> bool {
        self.rounding == Rounding::Stochastic
    }

    pub fn width(&self) -> Option<u32> {
        match self.family {
            Family::Float(Float { width, .. }) | Family::Fixed(Fixed { width, .. }) => Some(width),
            Family::Exact | Family::Unrounded { .. } => None,
        }
    }

    /// Significant bits; in fixed point, all but the sign.
    pub fn significand(&self) -> Option<u32> {
        match self.family {
            Family::Float(float) => Some(float.precision),
            Family::Fixed(fixed) => Some(fixed.width - u32::from(fixed.signed)),
            Family::Exact | Family::Unrounded { .. } => None,
        }
    }

    pub fn has_nan(&self) -> bool {
        match self.family {
            Family::Float(float) => float.specials != Specials::None,
            family => matches!(family, Family::Unrounded { .. }),
        }
    }

    /// Whether it holds 0. One that does not holds no negative number either.
    pub fn has_zero(&self) -> bool {
        !matches!(self.family, Family::Float(Float { specials: Specials::NanUnlessPositive, .. }))
    }

    pub fn has_minus_zero(&self) -> bool {
        match self.family {
            Family::Float(float) => matches!(float.specials, Specials::Ieee | Specials::NanAtTop | Specials::None),
            family => family == Family::Unrounded { minus_zero: true },
        }
    }

    /// The exponent of the spacing between neighbours in the binade from 2^`binade`.
    pub fn unit(&self, binade: i64) -> Option<i64> {
        match self.family {
            Family::Float(float) if binade >= float.min_exp => Some(binade - i64::from(float.precision) + 1),
            Family::Float(float) if float.subnormals => Some(float.least_unit()),
            Family::Float(float) => Some(float.min_exp),
            Family::Fixed(fixed) => Some(fixed.unit),
            Family::Exact | Family::Unrounded { .. } => None,
        }
    }

    /// Every finite value is at most 2^`top` in magnitude.
    pub fn top(&self) -> Option<i64> {
        match self.family {
            Family::Float(float) => Some(float.max_exp + 1),
            Family::Fixed(fixed) => Some(fixed.unit + i64::from(fixed.width) - i64::from(fixed.signed)),
            Family::Exact | Family::Unrounded { .. } => None,
        }
    }

    /// The lowest and the highest finite value, as doubles.
    pub fn ends(&self) -> [f64; 2] {
        let low = self.end(true).map_or(f64::NEG_INFINITY, |end| end.approximate());
        let high = self.end(false).map_or(f64::INFINITY, |end| end.approximate());
        [low, high]
    }

    /// The same last places and rounding, with a range that only a value that grows without bound will leave.
    ///
    /// A narrow format stays within a double, so that kernels can run it.
    pub fn without_overflow(self) -> Self {
        let family = match self.family {
            Family::Float(float) => {
                let max_exp = (4 * float.max_exp).clamp(512, Float::mpfr(2).max_exp);
                Family::Float(Float { max_exp, ..float })
            }
            Family::Fixed(fixed) => Family::Fixed(Fixed { width: (fixed.width + 32).max(48), signed: true, ..fixed }),
            Family::Exact | Family::Unrounded { .. } => self.family,
        };
        Self { family, ..self }
    }

    /// The same significand and rounding, with exponents so low that only a value that keeps shrinking will underflow.
    ///
    /// A narrow format stays within a double, and so do its products.
    pub fn without_underflow(self) -> Self {
        let Family::Float(float) = self.family else { return self };
        let min_exp = (3 * float.min_exp).clamp(Float::mpfr(2).min_exp, -400);
        Self { family: Family::Float(Float { min_exp, ..float }), ..self }
    }

    /// The same last places and rounding, in a range that is `bits` bits shorter, if it has so many.
    pub fn with_less_range(self, bits: u32) -> Option<Self> {
        let family = match self.family {
            Family::Float(float) => {
                let max_exp = float.max_exp - i64::from(bits);
                (max_exp >= float.min_exp).then_some(Family::Float(Float { max_exp, ..float }))?
            }
            Family::Fixed(fixed) => {
                Family::Fixed(Fixed { width: fixed.width.checked_sub(bits).filter(|width| *width > 0)?, ..fixed })
            }
            Family::Exact | Family::Unrounded { .. } => self.family,
        };
        Some(Self { family, ..self })
    }

    /// The lowest (`negative`) or highest finite value.
    pub fn end(&self, negative: bool) -> Option<Value> {
        let bits = self.significand()?;
        let short = match self.family {
            Family::Float(Float { specials: Specials::NanAtTop, .. }) => 2,
            Family::Float(float) if negative && !self.has_zero() => return Some(Real::new(1, float.min_exp).into()),
            Family::Fixed(Fixed { signed: false, .. }) if negative => return Some(Value::ZERO),
            Family::Fixed(_) if negative && self.overflow != Overflow::Symmetric => 0,
            _ => 1,
        };
        let units: Integer = (Integer::from(1) << bits) - short;
        Some(Real::new(if negative { -units } else { units }, self.top()? - i64::from(bits)).into())
    }
}
