//! An array of any rank, whatever file it came from.

use std::rc::Rc;

use crate::base::array::Element;
use crate::base::error::{Result, bail};
use crate::graph::{MAX_WEIGHTS, positions, strides};
use crate::number::Value;

/// The largest file that is read, which is also the most that Protocol Buffers allow.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

pub const MAX_RANK: usize = 8;

/// A small file may stand for this many elements for each one that it holds, plus the allowance.
pub const MAX_GROWTH: usize = 16;
pub const ALLOWANCE: usize = 1 << 22;

#[derive(Clone)]
pub struct Tensor {
    pub dims: Vec<usize>,
    /// Row by row. Every float type fits a double; an integer past 2^53 does not, and is refused as a weight.
    pub values: Rc<[f64]>,
    pub is_integer: bool,
}

/// The number of elements. Within the limit, no product of some of `dims` can overflow either.
pub fn size(dims: &[usize]) -> Result<usize> {
    if dims.len() > MAX_RANK {
        bail!("it has more than the limit of {MAX_RANK} dimensions");
    }
    if dims.iter().fold(1usize, |size, &dim| size.saturating_mul(dim.max(1))) > MAX_WEIGHTS {
        bail!("its shape {dims:?} is past the limit of 10^8 weights");
    }
    Ok(dims.iter().product())
}

/// Refuses a huge tensor that is made of few numbers. PyTorch's `method` would store them all.
pub fn limit_growth(size: usize, held: usize, method: &str) -> Result<()> {
    if size > held.saturating_mul(MAX_GROWTH).saturating_add(ALLOWANCE) {
        bail!("it makes {size} elements out of {held}, which is past the limit; save it after `.{method}()`");
    }
    Ok(())
}

/// Elements as a file keeps them.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub bytes: &'a [u8],
    pub element: Element,
    pub is_big_endian: bool,
}

impl Stored<'_> {
    pub fn dense(self, dims: &[usize]) -> Result<Tensor> {
        size(dims)?;
        self.view(dims, 0, &strides(dims))
    }

    /// With the first index varying fastest, as in Fortran.
    pub fn by_columns(self, dims: &[usize]) -> Result<Tensor> {
        let reversed = |dims: &[usize]| dims.iter().rev().copied().collect::<Vec<_>>();
        self.view(dims, 0, &reversed(&strides(&reversed(dims))))
    }

    /// `offset` and `strides` count elements.
    pub fn view(self, dims: &[usize], offset: usize, strides: &[usize]) -> Result<Tensor> {
        let (size, width) = (size(dims)?, self.element.bytes());
        if strides.len() != dims.len() {
            bail!("its shape and its strides differ in length; the file is damaged");
        }
        let reach = dims.iter().zip(strides).map(|(dim, stride)| dim.saturating_sub(1).saturating_mul(*stride));
        let needed = reach.fold(offset, usize::saturating_add).saturating_add(1);
        let held = self.bytes.len() / width;
        if size > 0 && needed > held {
            bail!("its shape {dims:?} needs {needed} elements, but the file holds {held}; it is cut short or damaged");
        }
        // A stride of 0 repeats an element.
        limit_growth(size, held, "contiguous")?;
        let read = |position: usize| {
            Value::from(self.element.read(&self.bytes[(offset + position) * width..], self.is_big_endian))
        };
        let values = positions(dims, |axis, index| index * strides[axis]).map(|position| read(position).approximate());
        let is_integer = matches!(self.element, Element::Signed(_) | Element::Unsigned(_));
        Ok(Tensor { dims: dims.to_vec(), values: values.collect(), is_integer })
    }
}

impl Tensor {
    pub fn new(dims: Vec<usize>, values: impl Into<Rc<[f64]>>) -> Self {
        Self { dims, values: values.into(), is_integer: false }
    }

    /// The same elements under `dims`, which must have the same product.
    pub fn reshaped(&self, dims: Vec<usize>) -> Self {
        Self { dims, ..self.clone() }
    }

    /// One of `parts` equal runs of rows.
    pub fn part(&self, index: usize, parts: usize) -> Self {
        let (mut dims, len) = (self.dims.clone(), self.values.len() / parts);
        dims[0] /= parts;
        Self { dims, values: self.values[index * len..][..len].into(), ..*self }
    }

    /// A tensor of the elements at [`positions`].
    pub fn select(&self, dims: Vec<usize>, along: impl Fn(usize, usize) -> usize) -> Self {
        let values = positions(&dims, along).map(|position| self.values[position]).collect();
        Self { dims, values, ..*self }
    }

    /// `order` must name each axis once.
    pub fn permuted(&self, order: &[usize]) -> Self {
        let strides = strides(&self.dims);
        self.select(order.iter().map(|&axis| self.dims[axis]).collect(), |axis, index| index * strides[order[axis]])
    }

    pub fn is_zero(&self) -> bool {
        self.values.iter().all(|value| value.to_bits() == 0)
    }

    /// Refuses what cannot be a weight.
    pub fn into_weight(self) -> Result<Self> {
        if self.values.is_empty() {
            bail!("it has no elements");
        }
        if let Some(position) = self.values.iter().position(|value| !value.is_finite()) {
            bail!("element {position} is {}; weights must be finite", self.values[position]);
        }
        if self.is_integer && self.values.iter().any(|value| value.abs() >= 2f64.powi(53)) {
            bail!("it holds integers past 2^53; save it as floats");
        }
        Ok(self)
    }
}
