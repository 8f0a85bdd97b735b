//! The range of each operation. That of a function comes from its correctly rounded values at the ends.

use std::sync::LazyLock;

use super::Interval;
use crate::number::double::DoubleRounding;
use crate::number::{Family, Float, Format, Function, Op, Rounding, Value, reference};

/// Less than pi, so that a sine turns at most once within it.
const SHORT_ARC: f64 = 3.0;
/// `silu` has its least value between these, and that is above the third.
const SILU_DIP: [f64; 3] = [-1.279, -1.278, -0.2785];

/// Down and up, in so few bits that doubles settle nearly every result.
static OUTWARD: LazyLock<[DoubleRounding; 2]> = LazyLock::new(|| {
    let format = Format::of(Family::Float(Float::ieee(11, 39)));
    [Rounding::Down, Rounding::Up].map(|rounding| DoubleRounding::new(&Format { rounding, ..format }))
});

/// A number at or below the true result, or on `side` 1, at or above it.
fn end(side: usize, op: Op, a: f64, b: f64) -> f64 {
    let (grid, [x, y]) = (&OUTWARD[side], [a, b].map(Value::Double));
    let slowly = || reference::apply(op, [&x, &y, &y], &grid.format, 0).0.approximate();
    grid.apply(op, [a, b, b], 0).map_or_else(slowly, |result| result.0)
}

fn at(op: Op, a: f64, b: f64) -> Interval {
    Interval::new(end(0, op, a, b).min(f64::MAX), end(1, op, a, b).max(f64::MIN))
}

fn of_function(function: Function, a: Interval) -> Interval {
    use Function::*;
    let op = Op::Function(function);
    let rising = || Interval::new(end(0, op, a.low, 0.0), end(1, op, a.high, 0.0));
    let at_ends = || at(op, a.low, 0.0).hull(at(op, a.high, 0.0));
    let is_short = a.high - a.low < SHORT_ARC;
    match function {
        Exp | Exp2 | Expm1 | Sigmoid | Tanh | Softplus | Erf | Atan => rising(),
        Sqrt if a.low >= 0.0 => rising(),
        Log | Log2 if a.low > 0.0 => rising(),
        Log1p if a.low > -1.0 => rising(),
        Rsqrt if a.low > 0.0 => at_ends(),
        Asin | Acos if a.magnitude() <= 1.0 => at_ends(),
        Tan if is_short && !of_function(Cos, a).contains(0.0) => rising(),
        Sqrt | Log | Log2 | Log1p | Rsqrt | Asin | Acos | Tan => Interval::BROKEN,
        Silu if a.low <= SILU_DIP[1] && a.high >= SILU_DIP[0] => at_ends().hull(Interval::point(SILU_DIP[2])),
        Silu => at_ends(),
        Sin | Cos if !is_short => Interval::within(1.0),
        Sin | Cos => {
            let slope = |x: f64| match function {
                Sin => at(Op::Function(Cos), x, 0.0),
                _ => at(Op::Function(Sin), -x, 0.0),
            };
            let ([first, last], ends) = ([a.low, a.high].map(slope), at_ends());
            let (has_trough, has_crest) = (first.low < 0.0 && last.high > 0.0, first.high > 0.0 && last.low < 0.0);
            Interval::new(if has_trough { -1.0 } else { ends.low }, if has_crest { 1.0 } else { ends.high })
        }
    }
}

fn power(base: Interval, exponent: Interval) -> Interval {
    let corners = || base.corners(exponent, |a, b| at(Op::Pow, a, b));
    let is_whole = exponent.is_point() && exponent.low.fract() == 0.0;
    match base.contains(0.0) {
        _ if exponent == Interval::ZERO => Interval::ONE,
        false if is_whole || base.low > 0.0 => corners(),
        true if exponent.low > 0.0 && (is_whole || base.low == 0.0) => corners().hull(Interval::ZERO),
        _ => Interval::BROKEN,
    }
}

fn remainder(a: Interval, b: Interval) -> Interval {
    if b.contains(0.0) {
        return Interval::BROKEN;
    }
    let (turns, any) = ((a / b).rising(f64::floor), b.hull(Interval::ZERO));
    if turns.is_point() { (a - turns * b).narrowed(any) } else { any }
}

impl Interval {
    /// Of a function that never falls, and that doubles compute exactly.
    fn rising(self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(function(self.low), function(self.high))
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
            Op::Add => a + b,
            Op::Sub => a - b,
            Op::Mul => a * b,
            Op::Div => a / b,
            Op::Abs => a.abs(),
            Op::Floor => a.rising(f64::floor),
            Op::Ceil => a.rising(f64::ceil),
            Op::Trunc => a.rising(f64::trunc),
            Op::Round => a.rising(f64::round_ties_even),
            Op::Sign => a.rising(crate::number::op::sign),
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
            Op::Mod => remainder(a, b),
            Op::Pow => power(a, b),
            Op::Atan2 => Self::within(std::f64::consts::PI.next_up()),
            Op::Function(function) => of_function(function, a),
            Op::Fma => unreachable!("it has three operands"),
        }
    }
}
