//! Signals in npy files.

use std::io::Read;

use super::layout::{Layout, Rows};
use super::source::Source;

use crate::base::array::npy::Header;
use crate::base::error::{Result, bail};
use crate::number::Value;

/// About how many samples are read at a time.
const BLOCK: usize = 1 << 13;

/// In Fortran's order each column takes a read of its own, which should not be for one sample.
const LEAST_ROWS: usize = 8;

pub struct Npy {
    header: Header,
    pub steps: u64,
    width: usize,
    /// In Fortran's order, how many recordings have their samples interleaved.
    spacing: usize,
}

/// Beyond two, an axis of length 1 is a batch of one.
fn long_axes(header: &Header) -> Vec<u64> {
    let mut shape = header.shape.clone();
    while let Some(axis) = shape.iter().position(|len| *len == 1).filter(|_| shape.len() > 2) {
        shape.remove(axis);
    }
    shape
}

impl Npy {
    /// How many recordings it holds, if its shape is `[recordings, steps, inputs]`.
    pub fn recordings(header: &Header) -> Option<u64> {
        match long_axes(header)[..] {
            [recordings, steps, width] if recordings.min(steps).min(width) > 0 => Some(recordings),
            _ => None,
        }
    }

    /// One of those.
    pub fn recording(header: &Header, index: u64) -> Self {
        let [recordings, steps, width] = long_axes(header)[..] else { unreachable!("it holds several recordings") };
        let (first, spacing) = if header.is_fortran { (index, recordings) } else { (index * steps * width, 1) };
        let header = Header { len: header.len + first * header.element.bytes() as u64, ..header.clone() };
        Self { header, steps, width: width as usize, spacing: spacing as usize }
    }

    pub fn with_header(name: &str, header: Header) -> Result<Self> {
        match long_axes(&header)[..] {
            [steps] => Ok(Self { header, steps, width: 1, spacing: 1 }),
            [steps, width] if steps > 0 && width > 0 => Ok(Self { header, steps, width: width as usize, spacing: 1 }),
            _ => bail!(
                "{name} has the shape {:?}; a signal's is [steps], [steps, inputs] or [recordings, steps, inputs]",
                header.shape
            ),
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

    fn may_be_batch(&self) -> bool {
        matches!(self.header.shape[..], [rows, columns, 1] if rows > 1 && columns > 1)
    }

    fn rows<'a>(&'a self, source: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>> {
        Ok(Box::new(NpyRows { npy: self, source, columns, step: 0, block: Vec::new() }))
    }
}

/// Fills `elements`, of `bytes` bytes each, from those of a file that lie `spacing` elements apart.
fn read_spaced(mut file: impl Read, spacing: usize, bytes: usize, elements: &mut [u8]) -> std::io::Result<()> {
    if spacing == 1 {
        return file.read_exact(elements);
    }
    let mut spread = vec![0; (elements.len() - bytes) * spacing + bytes];
    file.read_exact(&mut spread)?;
    for (element, group) in elements.chunks_mut(bytes).zip(spread.chunks(spacing * bytes)) {
        element.copy_from_slice(&group[..bytes]);
    }
    Ok(())
}

impl Rows for NpyRows<'_> {
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool> {
        let Npy { header, steps, width, spacing } = self.npy;
        if self.step == *steps {
            return Ok(false);
        }
        let (bytes, per_block) = (header.element.bytes(), BLOCK.div_ceil(*width).max(LEAST_ROWS));
        let row = (self.step % per_block as u64) as usize;
        if row == 0 {
            let rows = (steps - self.step).min(per_block as u64) as usize;
            self.block.resize(rows * width * bytes, 0);
            let stretch = if header.is_fortran { rows } else { rows * width };
            for (column, stretch) in (0..).zip(self.block.chunks_mut(stretch * bytes)) {
                let first = if header.is_fortran { column * steps + self.step } else { self.step * *width as u64 };
                let cursor = self.source.cursor(header.len + first * (spacing * bytes) as u64);
                let read = read_spaced(cursor, *spacing, bytes, stretch);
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
