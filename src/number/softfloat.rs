//! Berkeley SoftFloat's `+ - * / sqrt fma`, as a second opinion on the IEEE formats.

use super::{Family, Float, Format, Overflow, Precision, Rounding};
use crate::base::error::{Result, bail};

pub use backend::apply;

const BINARY: [Float; 4] = [Float::ieee(5, 10), Float::ieee(8, 23), Float::ieee(11, 52), Float::ieee(15, 112)];
const MODES: [Rounding; 5] =
    [Rounding::NearestEven, Rounding::NearestAway, Rounding::Zero, Rounding::Up, Rounding::Down];

fn supports(format: &Format) -> bool {
    matches!(format.family, Family::Float(float) if BINARY.contains(&float))
        && MODES.contains(&format.rounding)
        && format.overflow == Overflow::Escape
        && !format.flush
        && format.stand_in.is_none()
}

/// Refuses a precision that SoftFloat cannot run.
pub fn require(precision: &Precision) -> Result<()> {
    if !cfg!(all(feature = "softfloat", target_arch = "x86_64", target_os = "linux")) {
        bail!(
            "this build has no SoftFloat engine: it needs x86-64 Linux and the `softfloat` feature; use `--engine reference`"
        );
    }
    if precision.fused || !supports(&precision.format) || precision.formats().any(|format| format != precision.format) {
        bail!(
            "`--engine softfloat` cannot run `{precision}`: it takes unmixed fp16, fp32, fp64 or fp128 \
             under rne, rna, rtz, rup or rdn; use `--engine reference`"
        );
    }
    Ok(())
}

#[cfg(not(all(feature = "softfloat", target_arch = "x86_64", target_os = "linux")))]
mod backend {
    use crate::number::{Flags, Format, Op, Value};

    /// Declines every operation: SoftFloat is not in this build.
    pub fn apply(_: Op, _: [&Value; 3], _: &Format) -> Option<(Value, Flags)> {
        None
    }
}

#[cfg(all(feature = "softfloat", target_arch = "x86_64", target_os = "linux"))]
mod backend {
    use softfloat_wrapper::{ExceptionFlags, F16, F32, F64, F128, RoundingMode};

    use crate::number::{Family, Flags, Float, Format, Function, Op, Real, Rounding, Value};

    /// Applies `op`, unless SoftFloat lacks it or an operand (such as a long integer) is not in the format.
    pub fn apply(op: Op, operands: [&Value; 3], format: &Format) -> Option<(Value, Flags)> {
        let (Family::Float(float), true) = (format.family, super::supports(format)) else {
            return None;
        };
        let bits = [encode(operands[0], &float)?, encode(operands[1], &float)?, encode(operands[2], &float)?];
        let mode = match format.rounding {
            Rounding::NearestAway => RoundingMode::TiesToAway,
            Rounding::Zero => RoundingMode::TowardZero,
            Rounding::Up => RoundingMode::TowardPositive,
            Rounding::Down => RoundingMode::TowardNegative,
            _ => RoundingMode::TiesToEven,
        };
        // The flags and the mode are SoftFloat's thread-local state, so both are set for each call.
        let mut raised = ExceptionFlags::default();
        raised.set();
        let result = match float.width {
            16 => run::<F16>(op, bits, mode),
            32 => run::<F32>(op, bits, mode),
            64 => run::<F64>(op, bits, mode),
            _ => run::<F128>(op, bits, mode),
        }?;
        raised.get();
        Some((decode(result, &float), if raised.is_overflow() { Flags::OVERFLOW } else { Flags::empty() }))
    }

    fn run<F>(op: Op, bits: [u128; 3], mode: RoundingMode) -> Option<u128>
    where
        F: softfloat_wrapper::Float<Payload: TryFrom<u128> + Into<u128>>,
    {
        let [a, b, c] = bits.map(|bits| bits.try_into().ok().map(F::from_bits));
        let result = match op {
            Op::Add => a?.add(b?, mode),
            Op::Sub => a?.sub(b?, mode),
            Op::Mul => a?.mul(b?, mode),
            Op::Div => a?.div(b?, mode),
            Op::Function(Function::Sqrt) => a?.sqrt(mode),
            Op::Fma => a?.fused_mul_add(b?, c?, mode),
            Op::Copy | Op::Neg | Op::Abs | Op::Relu | Op::Satlin | Op::Min | Op::Max => return None,
            Op::Floor | Op::Ceil | Op::Trunc | Op::Round | Op::Sign | Op::Mod | Op::Pow | Op::Atan2 => return None,
            Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual | Op::Equal | Op::NotEqual => return None,
            Op::Function(_) => return None,
        };
        Some(result.to_bits().into())
    }

    fn encode(value: &Value, float: &Float) -> Option<u128> {
        let stored = float.precision - 1;
        let infinity = ((2 * float.max_exp + 1) as u128) << stored;
        let magnitude = match value.real() {
            None => infinity | u128::from(value.is_nan()) << (stored - 1),
            Some(real) if real.is_zero() => 0,
            Some(real) => {
                let binade = real.binade().max(float.min_exp);
                let unit = binade - i64::from(stored);
                if binade > float.max_exp || real.exp() < unit || !real.is_dyadic() {
                    return None;
                }
                // The hidden bit of a normal number carries into the exponent field.
                (((binade - float.min_exp) as u128) << stored) + real.in_units(unit).abs().numer().to_u128()?
            }
        };
        Some(u128::from(value.is_negative()) << (float.width - 1) | magnitude)
    }

    fn decode(bits: u128, float: &Float) -> Value {
        let stored = float.precision - 1;
        let (field, fraction) = ((bits >> stored) as i64 & (2 * float.max_exp + 1), bits & ((1 << stored) - 1));
        let magnitude = match field {
            0 => Real::new(fraction, float.least_unit()).into(),
            _ if field > 2 * float.max_exp => Value::Double(if fraction == 0 { f64::INFINITY } else { f64::NAN }),
            _ => Real::new(fraction | 1 << stored, float.least_unit() + field - 1).into(),
        };
        if bits >> (float.width - 1) == 1 { magnitude.neg() } else { magnitude }
    }
}
