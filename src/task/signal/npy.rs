//! Signals in npy files.

use std::io::Read;

use super::source::Source;
use super::{Layout, Rows};
use crate::base::array::Array;
use crate::base::array::npy::Header;
use crate::base::error::{Result, bail};
use crate::number::Value;

/// About how many samples are read at a time.
const BLOCK: usize = 1 << 16;

pub struct Npy {
    header: Header,
    pub steps: u64,
    width: usize,
}

impl Npy {
    pub fn new(source: &Source) -> Result<Self> {
        let name = format!("`{}`", source.name);
        let header = Header::read(source.reader(0), source.size).map_err(|error| error.within(&name))?;
        Self::with_header(&name, header)
    }

    pub fn of_array(source: &Source, array: &Array) -> Result<Self> {
        Self::with_header(&format!("`{}`", source.name), Header::of_array(array))
    }

    pub fn with_header(name: &str, header: Header) -> Result<Self> {
        // Beyond two, an axis of length 1 is a batch of one.
        let mut shape = header.shape.clone();
        while let Some(axis) = shape.iter().position(|len| *len == 1).filter(|_| shape.len() > 2) {
            shape.remove(axis);
        }
        match shape[..] {
            [steps] => Ok(Self { header, steps, width: 1 }),
            [steps, width] if steps > 0 && width > 0 => Ok(Self { header, steps, width: width as usize }),
            _ => bail!("{name} has the shape {:?}; a signal's is [steps] or [steps, inputs]", header.shape),
        }
    }
}

struct NpyRows<'a> {
    npy: &'a Npy,
    source: &'a Source,
    columns: &'a [usize],
    step: u64,
    /// The samples of some steps, in the file's own order.
    block: Vec<u8>,
}

impl Layout for Npy {
    fn width(&self) -> usize {
        self.width
    }

    fn rows<'a>(&'a self, source: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>> {
        Ok(Box::new(NpyRows { npy: self, source, columns, step: 0, block: Vec::new() }))
    }
}

impl Rows for NpyRows<'_> {
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool> {
        let Npy { header, steps, width } = self.npy;
        if self.step == *steps {
            return Ok(false);
        }
        let (bytes, per_block) = (header.element.bytes(), BLOCK.div_ceil(*width));
        let row = (self.step % per_block as u64) as usize;
        if row == 0 {
            let rows = (steps - self.step).min(per_block as u64) as usize;
            self.block.resize(rows * width * bytes, 0);
            let stretch = if header.is_fortran { rows } else { rows * width };
            for (column, stretch) in (0..).zip(self.block.chunks_mut(stretch * bytes)) {
                let first = if header.is_fortran { column * steps + self.step } else { self.step * *width as u64 };
                let read = self.source.cursor(header.len + first * bytes as u64).read_exact(stretch);
                read.map_err(|cause| self.source.failed(&cause))?;
            }
        }
        let rows = self.block.len() / (width * bytes);
        let place = |column: &usize| if header.is_fortran { column * rows + row } else { row * width + column };
        let sample =
            |column| Value::from(header.element.read(&self.block[place(column) * bytes..], header.is_big_endian));
        samples.extend(self.columns.iter().map(sample));
        self.step += 1;
        Ok(true)
    }
}
