//! NumPy's archive of arrays.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use npyz::{DType, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::coded::Coded;

fn write_array(file: &mut impl Write, element: &str, shape: &[u64], mut bytes: impl Read) -> io::Result<()> {
    let dtype = DType::Plain(element.parse().map_err(io::Error::other)?);
    WriteOptions::new_header_only().dtype(dtype).shape(shape).writer(&mut *file).write_header_only()?;
    io::copy(&mut bytes, file).map(drop)
}

/// One array by itself, whose rows have so many doubles.
pub fn write_npy(file: &mut File, doubles: &[f64], width: usize) -> io::Result<()> {
    let bytes: Vec<u8> = doubles.iter().flat_map(|double| double.to_le_bytes()).collect();
    write_array(file, "<f8", &[(doubles.len() / width) as u64, width as u64], bytes.as_slice())
}

pub struct Npz<'a>(ZipWriter<BufWriter<&'a mut File>>);

impl<'a> Npz<'a> {
    pub fn new(file: &'a mut File) -> Self {
        Self(ZipWriter::new(BufWriter::new(file)))
    }

    /// `element` is a type as NumPy writes it, such as `<i2`.
    pub fn add(&mut self, name: &str, element: &str, shape: &[u64], bytes: impl Read) -> io::Result<()> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        self.0.start_file(format!("{name}.npy"), options)?;
        write_array(&mut self.0, element, shape, bytes)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.finish()?.flush()
    }
}

/// Each array, and beside one in fixed point, `NAME.fraction_bits`.
pub fn write_codes(file: &mut File, arrays: &mut [Coded]) -> io::Result<()> {
    let mut npz = Npz::new(file);
    for array in arrays {
        let order = if array.spool.size == 1 { '|' } else { '<' };
        let kind = if array.is_signed() { 'i' } else { 'u' };
        let element = format!("{order}{kind}{}", array.spool.size);
        npz.add(&array.name, &element, &array.shape(), array.spool.bytes()?)?;
        if let Some(bits) = array.fraction_bits() {
            npz.add(&format!("{}.fraction_bits", array.name), "<i8", &[], bits.to_le_bytes().as_slice())?;
        }
    }
    npz.finish()
}
