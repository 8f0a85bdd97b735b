//! Double-double arithmetic.

/// 2^`exp`, for an exponent of a normal double.
#[inline(always)]
pub const fn power_of_two(exp: i32) -> f64 {
    f64::from_bits(((exp + 1023) as u64) << 52)
}

/// The number `high + low`, where `high` is that number rounded to a double.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub high: f64,
    pub low: f64,
}

impl From<f64> for Pair {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Pair {
    /// `a + b`, exactly, barring overflow (Knuth's two-sum).
    #[inline(always)]
    pub fn sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// `a * b`, exactly, barring overflow and underflow.
    #[inline(always)]
    pub fn product(a: f64, b: f64) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    /// The product with a power of two, or with minus one.
    #[inline(always)]
    pub fn scale(self, factor: f64) -> Self {
        Self { high: self.high * factor, low: self.low * factor }
    }

    /// The sum, within 2^-104 of the larger term.
    #[inline(always)]
    pub fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self::sum(sum.high, sum.low + (self.low + other.low))
    }

    /// The product, within a relative 2^-102.
    #[inline(always)]
    pub fn mul(self, other: Self) -> Self {
        let product = Self::product(self.high, other.high);
        Self::sum(product.high, product.low + (self.high * other.low + self.low * other.high))
    }

    /// The quotient, within a relative 2^-100.
    #[inline(always)]
    pub fn div(self, other: Self) -> Self {
        let high = self.high / other.high;
        let remainder = (-high).mul_add(other.high, self.high) + (self.low - high * other.low);
        Self::sum(high, remainder / other.high)
    }
}
