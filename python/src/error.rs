//! The library's errors, as exceptions.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pyo3::create_exception!(tarpit, Error, PyValueError, "Bad usage or input. Its text is the command's message.");

pub fn raise(error: tarpit::Error) -> PyErr {
    Error::new_err(error.to_string())
}
