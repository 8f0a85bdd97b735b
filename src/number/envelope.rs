//! What is known about a value before a run: enough to choose a machine number that holds it.

use super::{Family, Format, Op, Value};

/// A set of numbers: multiples of 2^`unit`, with at most `bits` significant bits, of magnitude at
/// most 2^`top`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub bits: i64,
    pub unit: i64,
    pub top: i64,
    /// Whether 2^`top` itself can occur.
    reaches_top: bool,
    pub minus_zero: bool,
    /// Whether an infinity or NaN can occur.
    pub not_finite: bool,
}

/// Stands for "no bound", with room to add a few without overflow.
const ENDLESS: i64 = 1 << 40;

impl Envelope {
    pub const F32: Self = Self::float(24, -149, 128);
    pub const F64: Self = Self::float(53, -1074, 1024);
    /// Only zero.
    pub const ZERO: Self = Self { bits: 0, ..Self::grid(ENDLESS, -ENDLESS) };
    const ANY: Self = Self { reaches_top: true, ..Self::float(ENDLESS, -ENDLESS, ENDLESS) };

    /// The multiples of 2^`unit` below 2^`top`.
    pub const fn grid(unit: i64, top: i64) -> Self {
        Self { bits: top - unit, unit, top, reaches_top: false, minus_zero: false, not_finite: false }
    }

    const fn float(bits: i64, unit: i64, top: i64) -> Self {
        Self { bits, minus_zero: true, not_finite: true, ..Self::grid(unit, top) }
    }

    pub fn of(format: &Format) -> Self {
        let top = format.top().unwrap_or(ENDLESS);
        match format.family {
            Family::Float(float) => Self {
                minus_zero: format.has_minus_zero(),
                not_finite: format.has_nan(),
                ..Self::float(float.precision.into(), float.least_unit(), top)
            },
            Family::Fixed(fixed) => {
                Self { reaches_top: fixed.signed, bits: (top - fixed.unit).max(1), ..Self::grid(fixed.unit, top) }
            }
            Family::Exact => Self { minus_zero: false, not_finite: false, ..Self::ANY },
            Family::Unrounded { .. } => Self::ANY,
        }
    }

    pub fn of_value(value: &Value) -> Self {
        value.as_double().map_or_else(|| Self::of_any(value), Self::of_double)
    }

    #[inline]
    pub fn of_double(double: f64) -> Self {
        if double == 0.0 {
            return Self { minus_zero: double.is_sign_negative(), ..Self::ZERO };
        }
        if !double.is_normal() {
            return Self::of_any(&Value::Double(double));
        }
        let (bits, binade) = (double.to_bits(), (double.to_bits() >> 52 & 0x7ff) as i64 - 1023);
        Self::grid(binade - 52 + i64::from(bits.trailing_zeros().min(52)), binade + 1)
    }

    pub fn of_all(values: impl Iterator<Item = Value>) -> Self {
        values.map(|value| Self::of_value(&value)).fold(Self::ZERO, Self::union)
    }

    /// As [`Self::of_value`], with no shortcut for a double.
    pub fn of_any(value: &Value) -> Self {
        match value.real() {
            Some(real) if real.is_zero() => Self { minus_zero: value.is_negative(), ..Self::ZERO },
            Some(real) if real.is_dyadic() => Self::grid(real.exp(), real.binade() + 1),
            Some(_) => Self::of(&Format::EXACT),
            None => Self { not_finite: true, ..Self::ZERO },
        }
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        let (top, reaches_top) = (self.top, self.reaches_top).max((other.top, other.reaches_top));
        let (bits, unit) = (self.bits.max(other.bits), self.unit.min(other.unit));
        let (minus_zero, not_finite) = (self.minus_zero || other.minus_zero, self.not_finite || other.not_finite);
        Self { bits, unit, top, reaches_top, minus_zero, not_finite }
    }

    /// Whether every member is also one of `other`.
    pub fn within(&self, other: &Self) -> bool {
        self.union(*other) == *other
    }

    /// The unrounded results of `op`, but for the sign of zero. The second operand of a function of one is ignored.
    pub fn of_result(op: Op, a: Self, b: Self) -> Self {
        let on_grid = |unit: i64, top: i64, like: Self| {
            let (unit, top) = (unit.clamp(-ENDLESS, ENDLESS), top.clamp(-ENDLESS, ENDLESS));
            Self { bits: (top - unit).clamp(1, ENDLESS), unit, top, ..like }
        };
        match op {
            Op::Copy | Op::Neg | Op::Abs | Op::Relu => a,
            Op::Satlin => a.union(Self::of_value(&Value::ONE)),
            Op::Sign => Self { not_finite: a.not_finite, ..Self::grid(0, 1) },
            Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => Self::grid(0, 1),
            Op::Mod => {
                // The remainder by an infinity is the dividend, and by 0 it is NaN.
                let top = if b.not_finite { a.top.max(b.top) } else { b.top };
                on_grid(a.unit.min(b.unit), top, Self { not_finite: true, ..a.union(b) })
            }
            Op::Floor | Op::Ceil | Op::Trunc | Op::Round => {
                Self { bits: a.bits.max(1), unit: a.unit.max(0), top: a.top.max(0), reaches_top: true, ..a }
            }
            Op::Min | Op::Max => a.union(b),
            Op::Add | Op::Sub => on_grid(a.unit.min(b.unit), a.top.max(b.top) + 1, a.union(b)),
            Op::Mul if a.bits == 0 || b.bits == 0 => Self { not_finite: a.not_finite || b.not_finite, ..Self::ZERO },
            Op::Mul => {
                let product = on_grid(a.unit + b.unit, a.top + b.top, a.union(b));
                // A factor of one bit is a power of two.
                let bits = if a.bits.min(b.bits) == 1 { a.bits.max(b.bits) } else { a.bits + b.bits };
                Self { bits: bits.min(product.bits), reaches_top: a.reaches_top && b.reaches_top, ..product }
            }
            Op::Div | Op::Pow | Op::Atan2 | Op::Fma | Op::Function(_) => Self::ANY,
        }
    }

    /// The unrounded sums of up to `terms` members.
    pub fn of_sum(self, terms: usize) -> Self {
        (0..terms.next_power_of_two().trailing_zeros()).fold(self, |sum, _| Self::of_result(Op::Add, sum, sum))
    }

    /// What is left of these true results once they are rounded to `format`.
    pub fn rounded(self, format: &Format) -> Self {
        match format.family {
            Family::Exact => Self { minus_zero: false, not_finite: false, ..self },
            Family::Unrounded { minus_zero } => Self { minus_zero, ..self },
            Family::Float(_) | Family::Fixed(_) => Self::of(format),
        }
    }

    /// Whether `op` on operands from this set can give a result that `format` can neither hold nor saturate.
    pub fn can_be_invalid(&self, op: Op, format: &Format) -> bool {
        !format.has_nan() && !op.is_comparison() && (self.not_finite || op.entry().has_poles)
    }
}
