//! The header of NumPy's `.npy` format.

use std::io::Read;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::dense::Array;
use super::element::Element;
use crate::base::error::{Error, Result, bail};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit.
const MAX_HEADER: u64 = 10_000;

#[derive(Clone, Debug)]
pub struct Header {
    pub shape: Vec<u64>,
    /// Whether the first index varies fastest.
    pub is_fortran: bool,
    pub element: Element,
    pub is_big_endian: bool,
    /// The bytes before the data.
    pub len: u64,
}

impl Header {
    /// Of little-endian elements that lie row by row, from the byte `start` on.
    pub fn plain(shape: &[usize], element: Element, start: u64) -> Self {
        let shape = shape.iter().map(|&len| len as u64).collect();
        Self { shape, is_fortran: false, element, is_big_endian: false, len: start }
    }

    /// An array in memory is laid out as a file whose header takes no room.
    pub fn of_array(array: &Array) -> Self {
        Self::plain(&array.shape, array.element, 0)
    }

    /// Reads up to the data, of a file that has `size` bytes in all, and checks that the data is whole.
    pub fn read(mut file: impl Read, size: u64) -> Result<Self> {
        let damaged = || Error::new("the npy header is damaged; save the array again");
        let mut bytes = Vec::new();
        let mut take = |count: u64| {
            file.by_ref().take(count).read_to_end(&mut bytes).map(|_| bytes.clone()).map_err(|_| damaged())
        };
        let len = match *take(12)?.strip_prefix(MAGIC).ok_or_else(damaged)? {
            [1, _, a, b, _, _] => 10 + u64::from(u16::from_le_bytes([a, b])),
            [_, _, a, b, c, d] => 12 + u64::from(u32::from_le_bytes([a, b, c, d])),
            _ => return Err(damaged()),
        };
        let bytes = take(len.checked_sub(12).filter(|rest| *rest <= MAX_HEADER).ok_or_else(damaged)?)?;
        // The parser trusts its input not to nest deeply, and the shape not to overflow.
        let count = |is: fn(&u8) -> bool| bytes.iter().skip(10).filter(|byte| is(byte)).count();
        if count(|byte| b"([{".contains(byte)) > 2 {
            bail!("the array holds records; save one field as a plain array");
        }
        if count(u8::is_ascii_digit) > 19 || count(|byte| b"+-".contains(byte)) > 0 {
            return Err(damaged());
        }
        let header = NpyHeader::from_reader(bytes.as_slice()).map_err(|_| damaged())?;
        let DType::Plain(kind) = header.dtype() else { return Err(damaged()) };
        let element = match (kind.type_char(), kind.size_field() as usize) {
            (TypeChar::Float, 2) => Element::F16,
            (TypeChar::Float, 4) => Element::F32,
            (TypeChar::Float, 8) => Element::F64,
            (TypeChar::Int, bytes @ 1..=8) => Element::Signed(bytes),
            (TypeChar::Uint | TypeChar::Bool, bytes @ 1..=8) => Element::Unsigned(bytes),
            (TypeChar::RawData, _) => bail!(
                "the array's type is `{kind}`: NumPy saves ml_dtypes arrays such as bfloat16 without their type; \
                 save `array.astype(np.float32)`"
            ),
            _ => bail!("the array's type `{kind}` is not read; save it as floats or integers"),
        };
        let needed = header.len().saturating_mul(element.bytes() as u64);
        if needed > size.saturating_sub(len) {
            let (shape, found) = (header.shape(), size.saturating_sub(len));
            bail!("an array of shape {shape:?} needs {needed} bytes, but only {found} follow; the file is cut short");
        }
        let (is_fortran, is_big_endian) = (header.order() == Order::Fortran, kind.endianness() == Endianness::Big);
        Ok(Self { shape: header.shape().to_vec(), is_fortran, element, is_big_endian, len })
    }
}
