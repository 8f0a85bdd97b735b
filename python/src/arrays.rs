//! NumPy's arrays, as the library's.

use std::borrow::Cow;

use numpy::{Element, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use tarpit::Array;

use crate::error::raise;

/// The package makes every array one of these.
#[derive(FromPyObject)]
pub enum Floats<'py> {
    Singles(PyReadonlyArrayDyn<'py, f32>),
    Doubles(PyReadonlyArrayDyn<'py, f64>),
}

impl Floats<'_> {
    pub fn to_array(&self) -> PyResult<Array> {
        let array = match self {
            Self::Singles(array) => Array::of_f32(array.shape(), &row_by_row(array)?),
            Self::Doubles(array) => Array::of_f64(array.shape(), &row_by_row(array)?),
        };
        array.map_err(raise)
    }
}

/// `as_slice` alone would give a transposed array column by column.
pub fn row_by_row<'a, T: Element + Copy>(array: &'a PyReadonlyArrayDyn<'_, T>) -> PyResult<Cow<'a, [T]>> {
    if array.is_c_contiguous() {
        return Ok(array.as_slice()?.into());
    }
    Ok(array.as_array().iter().copied().collect())
}

pub fn optional(floats: Option<Floats<'_>>) -> PyResult<Option<Array>> {
    floats.as_ref().map(Floats::to_array).transpose()
}

pub fn named(arrays: Vec<(String, Floats<'_>)>) -> PyResult<Vec<(String, Array)>> {
    arrays.into_iter().map(|(name, floats)| Ok((name, floats.to_array()?))).collect()
}
