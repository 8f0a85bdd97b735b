//! Integers with a scale and a zero point that do not depend on the values, as in a quantised network.

use super::{Family, Fixed, Format, Op, Value, reference};
use crate::base::error::{Result, bail};
use crate::base::text::shorten;

/// Each code, and its distance from the zero point, must be a number of fp32.
const MOST_BITS: u32 = 24;

/// The code q stands for `(q - zero) * scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Affine {
    /// Those of a number of fp32.
    scale_bits: u32,
    pub zero: i32,
    /// How many steps the lowest and the highest code are from the zero point.
    pub reach: [i32; 2],
}

impl Affine {
    /// Reads the `scale=S` and any `zero=Z` that follow `element`.
    pub fn parse(element: &Format, parts: &[&str]) -> Result<Self> {
        let value = |part: &str, key: &str| {
            let (own, value) = part.split_once('=')?;
            own.trim().eq_ignore_ascii_case(key).then(|| value.trim().to_owned())
        };
        let given = match parts {
            [scale] => (value(scale, "scale"), Some("0".to_owned())),
            [scale, zero] => (value(scale, "scale"), value(zero, "zero")),
            _ => (None, None),
        };
        let (Some(scale), Some(zero)) = given else {
            bail!("expected INTEGER/scale=S or INTEGER/scale=S/zero=Z, as in `int8/scale=0.05/zero=-3`");
        };
        if !matches!(element.family, Family::Fixed(Fixed { width: ..=MOST_BITS, unit: 0, .. })) {
            bail!("a fixed scale needs integers of at most {MOST_BITS} bits, such as `int8` or `uint16`");
        }
        let [lowest, highest] = element.ends().map(|end| end as i32);
        let Some(zero) = zero.parse().ok().filter(|zero| (lowest..=highest).contains(zero)) else {
            bail!("the zero point must be a whole number from {lowest} to {highest}, not `{}`", shorten(&zero, 30));
        };
        let is_usable = |scale: &f32| *scale >= f32::MIN_POSITIVE && (scale * (highest - lowest) as f32).is_finite();
        let Some(scale) = scale.parse().ok().filter(is_usable) else {
            bail!(
                "the scale must be a decimal above 0 that keeps every step in fp32's normal range, not `{}`",
                shorten(&scale, 30)
            );
        };
        Ok(Self { scale_bits: scale.to_bits(), zero, reach: [lowest - zero, highest - zero] })
    }

    /// The widest integers that round as `element` does, with the same steps on both sides of 0.
    pub fn widest(self, element: &Format) -> (Format, Self) {
        let widest = Format { family: Family::Fixed(Fixed { width: MOST_BITS, signed: true, unit: 0 }), ..*element };
        (widest, Self { zero: 0, reach: widest.ends().map(|end| end as i32), ..self })
    }

    pub fn scale(&self) -> f32 {
        f32::from_bits(self.scale_bits)
    }

    /// Integers that round as `element` does, and reach past either end from any zero point.
    pub fn format_of_steps(element: &Format) -> Format {
        let width = element.width().unwrap_or(MOST_BITS) + 2;
        Format { family: Family::Fixed(Fixed { width, signed: true, unit: 0 }), ..*element }
    }

    /// How many steps from 0 a value is kept, and whether it had to be clamped.
    pub fn steps(&self, element: &Format, value: &Value, random: u32) -> (Value, bool) {
        if value.is_nan() {
            return (Value::NAN, false);
        }
        let scale = Value::Double(self.scale().into());
        let quotient = reference::apply(Op::Div, [value, &scale, &scale], &Format::FP32, 0).0;
        let steps = Self::format_of_steps(element).round(&quotient, random).0.approximate();
        let clamped = steps.clamp(self.reach[0].into(), self.reach[1].into());
        (Value::Double(clamped), clamped != steps)
    }
}
