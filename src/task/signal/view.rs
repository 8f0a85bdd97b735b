//! Where the numbers of an array lie in a file, or those of one slice of it.

use crate::base::array::Element;
use crate::base::array::npy::Header;

#[derive(Clone, Copy)]
pub struct Axis {
    pub len: u64,
    /// The bytes from one index to the next.
    pub stride: u64,
}

#[derive(Clone)]
pub struct View {
    pub element: Element,
    pub is_big_endian: bool,
    /// The position of its first number.
    pub start: u64,
    pub axes: Vec<Axis>,
}

impl Axis {
    pub const UNIT: Self = Self { len: 1, stride: 0 };
}

impl View {
    pub fn of(header: &Header) -> Self {
        let mut axes: Vec<Axis> = header.shape.iter().map(|&len| Axis { len, stride: 0 }).collect();
        let (mut stride, rank) = (header.element.bytes() as u64, axes.len());
        for nth_fastest in 0..rank {
            let axis = &mut axes[if header.is_fortran { nth_fastest } else { rank - 1 - nth_fastest }];
            axis.stride = stride;
            stride = stride.saturating_mul(axis.len);
        }
        Self { element: header.element, is_big_endian: header.is_big_endian, start: header.len, axes }
    }

    pub fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The slice at `index` of an axis, without that axis.
    pub fn pick(mut self, axis: usize, index: u64) -> Self {
        let offset = self.axes.remove(axis).stride.saturating_mul(index);
        self.moved(offset)
    }

    pub fn moved(self, bytes: u64) -> Self {
        Self { start: self.start.saturating_add(bytes), ..self }
    }

    /// Without its first axes of length 1, for as long as it has more axes than `rank`.
    pub fn squeezed(mut self, rank: usize) -> Self {
        while let Some(axis) = self.axes.iter().position(|axis| axis.len == 1).filter(|_| self.axes.len() > rank) {
            self.axes.remove(axis);
        }
        self
    }

    /// How many of its axes have a length other than 1.
    pub fn long_axes(&self) -> usize {
        self.axes.iter().filter(|axis| axis.len != 1).count()
    }
}
