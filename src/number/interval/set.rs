//! An interval, and the four operations of arithmetic.

use crate::number::Value;
use crate::number::double::Pair;

/// Below this, the error of a product or a quotient need not be a double.
const TINY: f64 = 1e-280;

/// The reals from `low` to `high`. An infinite end means that there is no bound, and not that a value is infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    /// Whether a value may be an infinity or NaN.
    pub is_broken: bool,
}

/// The doubles on either side of a true result, from the `nearest` and the sign of what that lacks.
#[inline]
fn around(nearest: f64, error: f64) -> Interval {
    let low = if error < 0.0 { nearest.next_down() } else { nearest };
    let high = if error > 0.0 { nearest.next_up() } else { nearest };
    Interval::new(low.min(f64::MAX), high.max(f64::MIN))
}

#[inline]
fn sum(a: f64, b: f64) -> Interval {
    let Pair { high, low } = Pair::sum(a, b);
    if low.is_finite() || !high.is_finite() { around(high, low) } else { both_ways(high) }
}

fn both_ways(nearest: f64) -> Interval {
    Interval::new(nearest.next_down(), nearest.next_up())
}

#[inline]
fn product(a: f64, b: f64) -> Interval {
    match a * b {
        _ if a == 0.0 || b == 0.0 => Interval::ZERO,
        nearest if nearest.abs() < TINY => keeping_sign(nearest),
        nearest => around(nearest, a.mul_add(b, -nearest)),
    }
}

/// For a result that may have underflowed.
fn keeping_sign(nearest: f64) -> Interval {
    let Interval { low, high, .. } = both_ways(nearest);
    if nearest.is_sign_negative() { Interval::new(low, high.min(0.0)) } else { Interval::new(low.max(0.0), high) }
}

fn quotient(a: f64, b: f64) -> Interval {
    match a / b {
        // Of two ends without a bound, the other corners give the extremes.
        _ if a == 0.0 || b.is_infinite() => Interval::ZERO,
        nearest if nearest.abs() < TINY || a.abs() < TINY => keeping_sign(nearest),
        nearest => around(nearest, (-nearest).mul_add(b, a) * b.signum()),
    }
}

impl Interval {
    pub const ZERO: Self = Self::point(0.0);
    pub const ONE: Self = Self::point(1.0);
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    /// All that can be said of any value.
    pub const BROKEN: Self = Self { is_broken: true, ..Self::ALL };

    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high, is_broken: false }
    }

    pub const fn point(number: f64) -> Self {
        Self::new(number, number)
    }

    /// From minus `radius` to `radius`.
    pub const fn within(radius: f64) -> Self {
        Self::new(-radius, radius)
    }

    pub fn of(value: &Value) -> Self {
        if !value.is_finite() {
            return Self::BROKEN;
        }
        let nearest = value.approximate();
        let order = value.partial_cmp(&Value::Double(nearest));
        around(nearest, order.map_or(0.0, |order| f64::from(order as i8)))
    }

    pub fn is_point(self) -> bool {
        self.low == self.high
    }

    pub fn is_bounded(self) -> bool {
        self.magnitude().is_finite()
    }

    /// The largest that a member has.
    pub fn magnitude(self) -> f64 {
        self.high.max(-self.low)
    }

    /// A member, of a set that is bounded.
    pub fn middle(self) -> f64 {
        self.low.midpoint(self.high)
    }

    /// How far a member can be from [`Self::middle`].
    pub fn radius(self) -> f64 {
        (self - Self::point(self.middle())).magnitude()
    }

    pub fn contains(self, number: f64) -> bool {
        self.low <= number && number <= self.high
    }

    pub fn covers(self, other: Self) -> bool {
        self.hull(other) == self
    }

    /// What is known of a value that is in one of the two.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            is_broken: self.is_broken | other.is_broken,
        }
    }

    /// What is known of a value that is in both, if one can be.
    #[inline]
    pub fn meet(self, other: Self) -> Option<Self> {
        if self.is_broken & other.is_broken {
            return Some(Self::BROKEN);
        }
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Self::new(low, high))
    }

    /// The same for two that are known to overlap, or where nothing is gained by knowing that they do not.
    #[inline]
    pub fn narrowed(self, other: Self) -> Self {
        self.meet(other).unwrap_or(self)
    }

    pub(super) fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.magnitude())
    }

    /// Of an operation whose extremes lie at the corners.
    #[inline]
    pub(super) fn corners(self, other: Self, op: impl Fn(f64, f64) -> Self) -> Self {
        let edge = |a: f64| if other.is_point() { op(a, other.low) } else { op(a, other.low).hull(op(a, other.high)) };
        if self.is_point() { edge(self.low) } else { edge(self.low).hull(edge(self.high)) }
    }

    /// A member times itself.
    pub fn square(self) -> Self {
        if self.is_broken { Self::BROKEN } else { self.abs() * self.abs() }
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, |$a:ident, $b:ident| $result:expr) => {
        impl std::ops::$name for Interval {
            type Output = Self;

            #[inline]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                if $a.is_broken || $b.is_broken { Self::BROKEN } else { $result }
            }
        }
    };
}

operator!(Add, add, |a, b| Self::new(sum(a.low, b.low).low, sum(a.high, b.high).high));
operator!(Sub, sub, |a, b| Self::new(sum(a.low, -b.high).low, sum(a.high, -b.low).high));
operator!(Mul, mul, |a, b| a.corners(b, product));
operator!(Div, div, |a, b| if b.contains(0.0) { Self::BROKEN } else { a.corners(b, quotient) });
