//! Sets of real numbers between two doubles, in arithmetic that rounds outward.

mod functions;
mod rounding;

pub use rounding::IntervalRounding;

use super::double::Pair;
use super::{Op, Value};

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

    /// Of a function that never falls, and that doubles compute exactly.
    fn rising(self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(function(self.low), function(self.high))
    }

    fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.magnitude())
    }

    /// Of an operation whose extremes lie at the corners.
    #[inline]
    fn corners(self, other: Self, op: impl Fn(f64, f64) -> Self) -> Self {
        let edge = |a: f64| if other.is_point() { op(a, other.low) } else { op(a, other.low).hull(op(a, other.high)) };
        if self.is_point() { edge(self.low) } else { edge(self.low).hull(edge(self.high)) }
    }

    /// A member times itself.
    pub fn square(self) -> Self {
        if self.is_broken { Self::BROKEN } else { self.abs() * self.abs() }
    }

    /// 1 where `always` holds, 0 where `never` does, and else either.
    fn truth(always: bool, never: bool) -> Self {
        Self::new(f64::from(always), f64::from(!never))
    }

    /// The true results of an operation on two members, or on one. `Fma` is a product and a sum.
    #[inline]
    pub fn apply(op: Op, a: Self, b: Self) -> Self {
        if a.is_broken | b.is_broken {
            return Self::BROKEN;
        }
        let (is_same, is_apart) = (a.is_point() && a == b, a.high < b.low || b.high < a.low);
        match op {
            Op::Copy => a,
            Op::Neg => Self::new(-a.high, -a.low),
            Op::Add => Self::new(sum(a.low, b.low).low, sum(a.high, b.high).high),
            Op::Sub => Self::new(sum(a.low, -b.high).low, sum(a.high, -b.low).high),
            Op::Mul => a.corners(b, product),
            Op::Div if b.contains(0.0) => Self::BROKEN,
            Op::Div => a.corners(b, quotient),
            Op::Abs => a.abs(),
            Op::Floor => a.rising(f64::floor),
            Op::Ceil => a.rising(f64::ceil),
            Op::Trunc => a.rising(f64::trunc),
            Op::Round => a.rising(f64::round_ties_even),
            Op::Sign => a.rising(super::op::sign),
            Op::Relu => a.rising(|x| x.max(0.0)),
            Op::Satlin => a.rising(|x| x.clamp(0.0, 1.0)),
            Op::Min => Self::new(a.low.min(b.low), a.high.min(b.high)),
            Op::Max => Self::new(a.low.max(b.low), a.high.max(b.high)),
            Op::Less => Self::truth(a.high < b.low, a.low >= b.high),
            Op::LessEqual => Self::truth(a.high <= b.low, a.low > b.high),
            Op::Greater => Self::truth(a.low > b.high, a.high <= b.low),
            Op::GreaterEqual => Self::truth(a.low >= b.high, a.high < b.low),
            Op::Equal => Self::truth(is_same, is_apart),
            Op::NotEqual => Self::truth(is_apart, is_same),
            Op::Mod => functions::remainder(a, b),
            Op::Pow => functions::power(a, b),
            Op::Atan2 => Self::within(std::f64::consts::PI.next_up()),
            Op::Function(function) => functions::apply(function, a),
            Op::Fma => unreachable!("it has three operands"),
        }
    }
}

macro_rules! operator {
    ($($name:ident $method:ident),*) => {$(
        impl std::ops::$name for Interval {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self::apply(Op::$name, self, other)
            }
        }
    )*};
}

operator!(Add add, Sub sub, Mul mul, Div div);

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::number::{Flags, reference, samples};

    /// An interval, and a member of it.
    fn draw(rng: &mut impl Rng) -> (Interval, f64) {
        let scale = *[1e-300, 1e-9, 0.3, 1.0, 1.0, 4.0, 40.0, 1e5, 1e300].choose(rng).unwrap();
        let mut three = [(); 3].map(|()| match scale * rng.random_range(-1.0..1.0f64) {
            number if rng.random_bool(0.3) => (2.0 * number).round() / 2.0,
            number => number,
        });
        three.sort_by(f64::total_cmp);
        match rng.random_range(0..8) {
            0 | 1 => (Interval::point(three[1]), three[1]),
            2 => (Interval::new(three[0], f64::INFINITY), three[1]),
            3 => (Interval::new(f64::NEG_INFINITY, three[2]), three[1]),
            _ => (Interval::new(three[0], three[2]), *three.choose(rng).unwrap()),
        }
    }

    fn holds(interval: Interval, value: &Value) -> bool {
        interval.is_broken || (Value::Double(interval.low) <= *value && *value <= Value::Double(interval.high))
    }

    #[test]
    fn each_operation_covers_the_true_result_of_any_members() {
        let (mut rng, wide, mut bounded) = (samples::rng(0), samples::format("mpfr200"), 0);
        for &op in Op::ALL.iter().filter(|op| **op != Op::Fma) {
            for _ in 0..1500 {
                let ((a, x), (b, y)) = (draw(&mut rng), draw(&mut rng));
                let (result, [x, y]) = (Interval::apply(op, a, b), [x, y].map(Value::Double));
                let (truth, flags) = reference::apply(op, [&x, &y, &y], &wide, 0);
                assert!(holds(result, &truth), "{op:?} of {x} in {a:?} and {y} in {b:?} is {truth}, not in {result:?}");
                assert!(truth.is_finite() || result.is_broken || !flags.is_empty(), "{op:?} of {x} and {y}");
                bounded += usize::from(result.is_bounded());
            }
        }
        assert!(bounded > 40_000, "{bounded}");
    }

    #[test]
    fn a_rounding_covers_the_result_the_error_and_the_overflow_of_any_member() {
        let (mut rng, mut safe) = (samples::rng(1), 0);
        for _ in 0..1500 {
            let name = samples::format_name(&mut rng);
            let (format, rounding) = (samples::format(&name), IntervalRounding::new(&samples::format(&name)));
            for _ in 0..40 {
                let (before, x) = draw(&mut rng);
                let (after, overflows) = rounding.round(before);
                let (rounded, flags) = format.round(&Value::Double(x), rng.random_range(0..1 << 28));
                let case = format!("{x} in {before:?} rounds to {rounded} in {name}");
                assert!(holds(after, &rounded) && (rounded.is_finite() || after.is_broken), "{case}: {after:?}");
                assert!(overflows || !flags.contains(Flags::OVERFLOW), "{case}");
                let error = reference::unrounded(Op::Sub, &rounded, &Value::Double(x));
                assert!(error.is_none_or(|error| holds(rounding.error(before, false), &error)), "{case}");
                safe += usize::from(!overflows);
            }
        }
        assert!(safe > 15_000, "{safe}");
    }
}
