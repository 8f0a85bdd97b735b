//! NumPy's arrays, as the library's.

use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use tarpit::Array;

use crate::error::raise;

/// The package makes every array one of these, row by row and without gaps.
#[derive(FromPyObject)]
pub enum Floats<'py> {
    Singles(PyReadonlyArrayDyn<'py, f32>),
    Doubles(PyReadonlyArrayDyn<'py, f64>),
}

impl Floats<'_> {
    pub fn to_array(&self) -> PyResult<Array> {
        let array = match self {
            Self::Singles(array) => Array::of_f32(array.shape(), array.as_slice()?),
            Self::Doubles(array) => Array::of_f64(array.shape(), array.as_slice()?),
        };
        array.map_err(raise)
    }
}

pub fn optional(floats: Option<Floats<'_>>) -> PyResult<Option<Array>> {
    floats.as_ref().map(Floats::to_array).transpose()
}
