//! Signals in npy files.

use std::io::Read;

use super::layout::{Layout, Rows};
use super::source::Source;
use super::view::{Axis, View};
use crate::base::array::Element;
use crate::base::error::{Result, bail};
use crate::number::{Numbers, Value};

/// About how many samples are read at a time.
const BLOCK: usize = 1 << 13;

/// In Fortran's order each column takes a read of its own, which should not be for one sample.
const LEAST_ROWS: usize = 8;

/// Pieces that start at most so many bytes apart are read together, up to so many bytes at a time.
const NEAR: usize = 1 << 12;
const SPAN: usize = 1 << 16;

pub struct Npy {
    /// Of `[steps, inputs]`.
    view: View,
    pub steps: u64,
    may_be_batch: bool,
}

impl Npy {
    /// Beyond two, an axis of length 1 is a batch of one.
    pub fn new(name: &str, whole: View) -> Result<Self> {
        let (shape, mut view) = (whole.shape(), whole.squeezed(2));
        match view.shape()[..] {
            [_] => view.axes.push(Axis::UNIT),
            [steps, width] if steps > 0 && width > 0 => {}
            _ => bail!(
                "{name} has the shape {shape:?}; a signal's is [steps], [steps, inputs] or [recordings, steps, inputs], \
                 or it has an axis for `--heads`"
            ),
        }
        let may_be_batch = matches!(shape[..], [rows, columns, 1] if rows > 1 && columns > 1);
        Ok(Self { steps: view.axes[0].len, view, may_be_batch })
    }

    /// Whether the samples of a column lie closer together than those of a step.
    fn is_by_column(&self) -> bool {
        self.width() == 1 || self.view.axes[0].stride < self.view.axes[1].stride
    }

    /// Fills `block` with the samples of the steps from `first` on: column by column if it is so laid out.
    fn read(&self, source: &Source, first: u64, block: &mut [u8]) -> std::io::Result<()> {
        let (down, across, bytes) = (self.view.axes[0].stride, self.view.axes[1].stride, self.view.element.bytes());
        let (start, row_len) = (self.view.start + first * down, self.width() * bytes);
        let (line_len, between_lines, within_line) = if self.is_by_column() {
            (block.len() / self.width(), across, down)
        } else if across == bytes as u64 {
            return read_spaced(source, start, down, row_len, block);
        } else {
            (row_len, down, across)
        };
        let mut lines = (0..).zip(block.chunks_mut(line_len));
        lines.try_for_each(|(at, line)| read_spaced(source, start + at * between_lines, within_line, bytes, line))
    }
}

struct NpyRows<'a> {
    npy: &'a Npy,
    source: &'a Source,
    columns: &'a [usize],
    /// Whether the samples of a step are one run of machine floats.
    is_plain: bool,
    step: u64,
    /// The samples of some steps, in the file's own order.
    block: Vec<u8>,
}

impl Layout for Npy {
    fn width(&self) -> usize {
        self.view.axes[1].len as usize
    }

    fn may_be_batch(&self) -> bool {
        self.may_be_batch
    }

    fn rows<'a>(&'a self, source: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>> {
        let is_float = matches!(self.view.element, Element::F32 | Element::F64) && !self.view.is_big_endian;
        let is_plain = is_float && !self.is_by_column() && columns.iter().copied().eq(0..self.width());
        Ok(Box::new(NpyRows { npy: self, source, columns, is_plain, step: 0, block: Vec::new() }))
    }
}

/// Fills `pieces`, of `len` bytes each, from those of a file that start `stride` bytes apart.
fn read_spaced(source: &Source, start: u64, stride: u64, len: usize, pieces: &mut [u8]) -> std::io::Result<()> {
    let stride = stride as usize;
    if stride <= len {
        return source.cursor(start).read_exact(pieces);
    }
    let (together, mut spread) = (if stride <= NEAR { SPAN / stride } else { 1 }, Vec::new());
    for (at, pieces) in pieces.chunks_mut(together * len).enumerate() {
        spread.resize((pieces.len() / len - 1) * stride + len, 0);
        source.cursor(start + (at * together * stride) as u64).read_exact(&mut spread)?;
        for (piece, read) in pieces.chunks_mut(len).zip(spread.chunks(stride)) {
            piece.copy_from_slice(&read[..len]);
        }
    }
    Ok(())
}

impl NpyRows<'_> {
    /// Moves on a step, and tells its row in the block.
    fn advance(&mut self) -> Result<Option<usize>> {
        let Npy { view, steps, .. } = self.npy;
        if self.step == *steps {
            return Ok(None);
        }
        let (bytes, width) = (view.element.bytes(), self.npy.width());
        let per_block = BLOCK.div_ceil(width).max(LEAST_ROWS);
        let row = (self.step % per_block as u64) as usize;
        if row == 0 {
            let rows = (steps - self.step).min(per_block as u64) as usize;
            self.block.resize(rows * width * bytes, 0);
            self.npy.read(self.source, self.step, &mut self.block).map_err(|cause| self.source.failed(&cause))?;
        }
        self.step += 1;
        Ok(Some(row))
    }
}

impl Rows for NpyRows<'_> {
    fn next_doubles(&mut self, samples: &mut Numbers) -> Option<Result<bool>> {
        let (element, len) = (self.npy.view.element, self.npy.width() * self.npy.view.element.bytes());
        let row = self.is_plain.then(|| self.advance())?;
        let read = |row: usize| match &self.block[row * len..][..len] {
            bytes if element == Element::F32 => {
                samples.extend(bytes.as_chunks().0.iter().map(|of| f32::from_le_bytes(*of).into()))
            }
            bytes => samples.extend(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes)),
        };
        Some(row.map(|row| row.map(read).is_some()))
    }

    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool> {
        let Some(row) = self.advance()? else { return Ok(false) };
        let (view, width) = (&self.npy.view, self.npy.width());
        let bytes = view.element.bytes();
        let (rows, is_by_column) = (self.block.len() / (width * bytes), self.npy.is_by_column());
        let place = |column: &usize| if is_by_column { column * rows + row } else { row * width + column };
        let sample = |column| Value::from(view.element.read(&self.block[place(column) * bytes..], view.is_big_endian));
        samples.extend(self.columns.iter().map(sample));
        Ok(true)
    }
}
