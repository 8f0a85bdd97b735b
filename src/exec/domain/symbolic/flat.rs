//! Where `sigmoid` and `tanh` go flat in a format.

use crate::number::{Family, Fixed, Format, Function, Op, Overflow, Value, reference};

/// From here on both functions are nearer to their limits than any format can tell.
const FAR: u64 = 1 << 40;

/// The whole number nearest to zero, on one side, from which `function` has one result.
pub fn flat_from(function: Function, format: &Format, negative: bool) -> Value {
    // Results that differ can wrap to the same value, so they are compared before any overflow.
    let format = match format.family {
        Family::Fixed(Fixed { unit, .. }) => {
            let family = Family::Fixed(Fixed { width: (4 - unit).max(4) as u32, signed: true, unit });
            Format { family, overflow: Overflow::Saturate, ..*format }
        }
        _ => *format,
    };
    let signed = |magnitude: u64| Value::Double(if negative { -1.0 } else { 1.0 } * magnitude as f64);
    let result = |magnitude| reference::apply(Op::Function(function), [&signed(magnitude); 3], &format, 0).0;
    // Not the result at infinity, which a mode that rounds inward never reaches.
    let limit = result(FAR);
    let mut flat = 1;
    while !result(flat).identical(&limit) {
        flat *= 2;
    }
    let mut sloped = flat / 2;
    while flat - sloped > 1 {
        let middle = sloped.midpoint(flat);
        if result(middle).identical(&limit) { flat = middle } else { sloped = middle }
    }
    signed(flat)
}
