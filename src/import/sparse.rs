//! Sparse tensors, filled out with their zeros.

use itertools::Itertools;

use super::tensor::{Tensor, limit_growth, size};
use crate::base::error::{Error, Result};
use crate::graph::strides;

fn damaged() -> Error {
    Error::new("its indices do not fit its shape and its values; the file is damaged")
}

/// `indices` has a row for each of the first axes, and a column for each element, or block, of `values`.
pub fn from_coordinates(dims: &[usize], indices: &Tensor, values: &Tensor) -> Result<Tensor> {
    let size = size(dims)?;
    limit_growth(size, values.values.len(), "to_dense")?;
    let &[axes, entries] = indices.dims.as_slice() else { return Err(damaged()) };
    let block: usize = dims.get(axes..).ok_or_else(damaged)?.iter().product();
    if values.values.len() != entries * block {
        return Err(damaged());
    }
    let strides = strides(dims);
    let mut dense = vec![0.0; size];
    for (entry, block) in values.values.chunks(block.max(1)).enumerate() {
        let mut start = 0;
        for axis in 0..axes {
            let index = indices.values[axis * entries + entry];
            if !(0.0..dims[axis] as f64).contains(&index) {
                return Err(damaged());
            }
            start += index as usize * strides[axis];
        }
        // An index that comes twice stands for the sum.
        for (element, value) in dense[start..].iter_mut().zip(block) {
            *element += value;
        }
    }
    Ok(Tensor::new(dims.to_vec(), dense))
}

/// A matrix whose row `r` has the entries from `starts[r]` up to `starts[r + 1]`.
pub fn from_rows(dims: &[usize], starts: &Tensor, columns: &Tensor, values: &Tensor) -> Result<Tensor> {
    let entries = columns.values.len();
    if !starts.values.is_sorted() || starts.values.last() != Some(&(entries as f64)) {
        return Err(damaged());
    }
    let row = |entry: usize| starts.values.partition_point(|&start| start <= entry as f64) as f64 - 1.0;
    let indices = (0..entries).map(row).chain(columns.values.iter().copied()).collect_vec();
    from_coordinates(dims, &Tensor::new(vec![2, entries], indices), values)
}
