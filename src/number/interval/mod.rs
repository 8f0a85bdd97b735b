//! Sets of real numbers between two doubles, in arithmetic that rounds outward.

mod operations;
mod rounding;
mod set;

pub use rounding::IntervalRounding;
pub use set::Interval;

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::number::{Flags, Op, Value, reference, samples};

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
