//! The types of the elements of an array.

use half::{bf16, f16};
use safetensors::Dtype;

use crate::base::error::{Result, bail};

/// The exact value of an element.
#[derive(Clone, Copy)]
pub enum Scalar {
    Float(f64),
    Integer(i128),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
    /// With its size in bytes, from 1 to 8.
    Signed(usize),
    Unsigned(usize),
}

impl Element {
    /// That of a tensor in a safetensors file.
    pub fn of_dtype(dtype: Dtype) -> Result<Self> {
        Ok(match dtype {
            Dtype::F64 => Self::F64,
            Dtype::F32 => Self::F32,
            Dtype::F16 => Self::F16,
            Dtype::BF16 => Self::Bf16,
            Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Self::Signed(dtype.bitsize() / 8),
            Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Self::Unsigned(dtype.bitsize() / 8),
            other => bail!("type {other} is not read; save it as F16, BF16, F32 or F64"),
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
        }
    }

    /// The exact value of the element that `bytes` starts with.
    #[inline]
    pub fn read(self, bytes: &[u8], is_big_endian: bool) -> Scalar {
        let (bytes, append) = (bytes[..self.bytes()].iter(), |bits: u64, byte: &u8| bits << 8 | u64::from(*byte));
        let bits = if is_big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };

        match self {
            Self::F16 => Scalar::Float(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Scalar::Float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Scalar::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Scalar::Float(f64::from_bits(bits)),
            Self::Signed(bytes) => Scalar::Integer(((bits << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes)).into()),
            Self::Unsigned(_) => Scalar::Integer(bits.into()),
        }
    }
}
