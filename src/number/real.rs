//! Rationals with a binary exponent kept apart, so that 2^-1000000000 is a small object.

use std::cmp::Ordering;

use rug::{Integer, Rational};

/// The most bits that an exact value may take. GMP aborts when memory runs out, so sizes are checked first.
pub const MAX_EXACT_BITS: i64 = 1 << 24;

/// `ratio * 2^exp`, where the numerator and denominator are odd, or `ratio` and `exp` are 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Real {
    ratio: Rational,
    exp: i64,
}

impl Real {
    pub fn new(ratio: impl Into<Rational>, exp: i64) -> Self {
        let mut ratio = ratio.into();
        let Some(above) = ratio.numer().find_one(0) else {
            return Self { ratio, exp: 0 };
        };
        let twos = above as i32 - ratio.denom().find_one(0).unwrap_or(0) as i32;
        ratio >>= twos;
        Self { ratio, exp: exp + i64::from(twos) }
    }

    /// The value of a finite MPFR number.
    pub fn from_float(float: &rug::Float) -> Option<Self> {
        float.to_integer_exp().map(|(significand, exp)| Self::new(significand, exp.into()))
    }

    pub fn ratio(&self) -> &Rational {
        &self.ratio
    }

    /// For a dyadic value, the exponent of its lowest set bit.
    pub fn exp(&self) -> i64 {
        self.exp
    }

    pub fn is_zero(&self) -> bool {
        self.ratio.is_zero()
    }

    pub fn is_negative(&self) -> bool {
        self.ratio.is_negative()
    }

    pub fn is_dyadic(&self) -> bool {
        self.ratio.is_integer()
    }

    /// The bits that the plain fraction would take.
    pub fn size(&self) -> i64 {
        bits(self.ratio.numer()) + bits(self.ratio.denom()) + self.exp.abs()
    }

    /// The floor of log2 of the magnitude, which must not be 0.
    pub fn binade(&self) -> i64 {
        let guess = bits(self.ratio.numer()) - bits(self.ratio.denom());
        let below = !self.is_dyadic() && Rational::from(&self.ratio >> guess as i32).abs() < 1;
        self.exp + guess - i64::from(below)
    }

    /// How many times 2^`unit` this is. The caller keeps the two exponents near each other.
    pub fn in_units(&self, unit: i64) -> Rational {
        if self.is_zero() { Rational::new() } else { Rational::from(&self.ratio << (self.exp - unit) as isize) }
    }

    pub fn neg(&self) -> Self {
        Self { ratio: Rational::from(-&self.ratio), exp: self.exp }
    }

    /// The sum, or `None` if the terms are too far apart to write it down.
    pub fn add(&self, other: &Self) -> Option<Self> {
        if self.is_zero() || other.is_zero() {
            return Some(if self.is_zero() { other } else { self }.clone());
        }
        let (low, high) = if self.exp <= other.exp { (self, other) } else { (other, self) };
        (high.exp - low.exp <= MAX_EXACT_BITS).then(|| Self::new(high.in_units(low.exp) + &low.ratio, low.exp))
    }

    pub fn mul(&self, other: &Self) -> Self {
        Self::new(&self.ratio * &other.ratio, self.exp + other.exp)
    }

    /// The quotient by a value that is not 0.
    pub fn div(&self, other: &Self) -> Self {
        Self::new(&self.ratio / &other.ratio, self.exp - other.exp)
    }

    pub fn floor(&self) -> Self {
        if self.is_whole() {
            self.clone()
        } else if self.binade() < 0 {
            Self::new(-i32::from(self.is_negative()), 0)
        } else {
            Self::new(self.in_units(0).floor(), 0)
        }
    }

    pub fn ceil(&self) -> Self {
        self.neg().floor().neg()
    }

    pub fn trunc(&self) -> Self {
        if self.is_negative() { self.ceil() } else { self.floor() }
    }

    /// The nearest whole number, ties to even.
    pub fn round(&self) -> Self {
        if self.is_whole() {
            return self.clone();
        }
        if self.binade() < -1 {
            return Self::new(0, 0);
        }
        let (fraction, below) = self.in_units(0).fract_floor(Integer::new());
        let side = fraction.cmp(&Rational::from((1, 2)));
        let goes_up = side.is_gt() || (side.is_eq() && below.is_odd());
        Self::new(below + u8::from(goes_up), 0)
    }

    pub fn is_whole(&self) -> bool {
        self.is_dyadic() && self.exp >= 0
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    /// The remainder with the sign of `divisor`, which is not 0 and not larger in magnitude.
    pub fn remainder(&self, divisor: &Self) -> Self {
        // Over a common denominator and the lower exponent, both are whole.
        let mut dividend = Integer::from(self.ratio.numer() * divisor.ratio.denom());
        let mut modulus = Integer::from(divisor.ratio.numer() * self.ratio.denom());
        let denominator = Integer::from(self.ratio.denom() * divisor.ratio.denom());
        let gap = self.exp - divisor.exp;
        if gap >= 0 {
            // 2^gap may be too long to write down.
            dividend *= Integer::from(2).pow_mod(&gap.into(), &modulus.as_abs()).expect("the divisor is not 0");
        } else {
            modulus <<= -gap as usize;
        }
        Self::new((dividend.div_rem_floor(modulus).1, denominator), self.exp.min(divisor.exp))
    }

    /// The nearest MPFR number of `precision` bits in the given direction.
    pub fn to_float(&self, precision: u32, round: rug::float::Round) -> rug::Float {
        rug::Float::with_val_round(precision, &self.ratio, round).0 << self.exp as isize
    }
}

fn bits(integer: &Integer) -> i64 {
    integer.significant_bits().into()
}

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        let signs = self.ratio.cmp0().cmp(&other.ratio.cmp0());
        if signs.is_ne() || self.is_zero() {
            return signs;
        }
        let binades = self.binade().cmp(&other.binade());
        let by_binade = if self.is_negative() { binades.reverse() } else { binades };
        by_binade.then_with(|| self.in_units(other.exp).cmp(&other.ratio))
    }
}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
