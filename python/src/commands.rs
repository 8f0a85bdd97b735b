//! A function for each command.

use std::ffi::OsString;

use numpy::{PyArray1, PyArrayMethods, PyReadwriteArrayDyn};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tarpit::{Check, Explain, Export, Minimize, Status, Sweep, Trace};

use crate::arrays::{Floats, row_by_row};
use crate::flags::Flags;
use crate::listener::Listener;
use crate::model::Model;
use crate::rows::{Table, table};

/// The rows, whether what was asked for was found to be so, and any exception that cut the command short.
type Answer<'py> = (Table<'py>, bool, Option<Py<PyBaseException>>);

fn answer<'py>(
    reporter: Bound<'py, PyAny>,
    command: impl FnOnce(&mut Listener) -> Result<Status, tarpit::Error> + Send,
) -> PyResult<Answer<'py>> {
    let py = reporter.py();
    let (status, listener) = Listener::run_to_end(reporter, command)?;
    Ok((table(py, &listener)?, status == Status::Met, listener.raised.map(|raised| raised.into_value(py))))
}

#[pyfunction]
pub fn sweep<'py>(flags: Bound<'py, PyDict>, reporter: Bound<'py, PyAny>) -> PyResult<Answer<'py>> {
    let sweep = Flags(flags).asking(|sweep: &mut Sweep| &mut sweep.question)?;
    answer(reporter, |listener| sweep.run(listener))
}

#[pyfunction]
pub fn minimize<'py>(flags: Bound<'py, PyDict>, reporter: Bound<'py, PyAny>) -> PyResult<Answer<'py>> {
    let minimize = Flags(flags).asking(|minimize: &mut Minimize| &mut minimize.question)?;
    answer(reporter, |listener| minimize.run(listener))
}

#[pyfunction]
pub fn bound<'py>(flags: Bound<'py, PyDict>, reporter: Bound<'py, PyAny>) -> PyResult<Answer<'py>> {
    let flags = Flags(flags);
    let mut bound: tarpit::Bound = flags.parse(&["model", "equations"])?;
    bound.models = flags.models()?;
    answer(reporter, |listener| bound.run(listener).map(|()| Status::Met))
}

#[pyfunction]
pub fn check<'py>(flags: Bound<'py, PyDict>, reporter: Bound<'py, PyAny>) -> PyResult<Answer<'py>> {
    let flags = Flags(flags);
    let mut check: Check = flags.parse(&["files", "csv", "model", "signal", "against"])?;
    check.files = flags.list("files")?;
    check.csv = flags.take("csv")?;
    check.models = flags.list::<PyRef<'py, Model>>("model")?.iter().map(|model| model.0.clone()).collect();
    check.signal = flags.signal()?;
    check.against = flags.against()?;
    answer(reporter, |listener| check.run(listener))
}

/// Gives the rows, the text, and the plot if the run was short enough to follow.
#[pyfunction]
pub fn explain<'py>(
    flags: Bound<'py, PyDict>,
    reporter: Bound<'py, PyAny>,
) -> PyResult<(Table<'py>, String, Option<String>)> {
    let py = flags.py();
    let explain = Flags(flags).asking(|explain: &mut Explain| &mut explain.question)?;
    let ((text, svg), listener) = Listener::run(reporter, |listener| {
        let explained = explain.run(listener)?;
        Ok((explained.to_string(), explained.svg().ok()))
    })?;
    Ok((table(py, &listener)?, text, svg))
}

/// Gives the precision, the name and the values of each variable.
#[pyfunction]
pub fn trace<'py>(
    flags: Bound<'py, PyDict>,
    reporter: Bound<'py, PyAny>,
) -> PyResult<Vec<(String, String, Bound<'py, PyAny>)>> {
    let py = flags.py();
    let trace: Trace = Flags(flags).running("trace")?;

    let ((), listener) = Listener::run(reporter, |listener| trace.run(listener))?;
    let mut arrays = Vec::new();
    for series in listener.series {
        let shape = [vec![series.values.len() / series.width], series.shape].concat();
        let values = PyArray1::from_vec(py, series.values).reshape(shape)?;
        arrays.push((series.precision, series.variable, values.into_any()));
    }
    Ok(arrays)
}

#[pyfunction]
pub fn export<'py>(flags: Bound<'py, PyDict>, reporter: Bound<'py, PyAny>) -> PyResult<Table<'py>> {
    let py = flags.py();
    let export: Export = Flags(flags).running("export")?;
    let ((), listener) = Listener::run(reporter, |listener| export.run(listener))?;
    table(py, &listener)
}

/// Fills `rounded`, an array in C's order of the same type and size as `values`.
#[pyfunction]
pub fn round(
    values: Floats<'_>,
    rounded: Bound<'_, PyAny>,
    format: &str,
    seed: u64,
    reporter: Bound<'_, PyAny>,
) -> PyResult<()> {
    match values {
        Floats::Singles(values) => {
            let mut rounded: PyReadwriteArrayDyn<'_, f32> = rounded.extract()?;
            let (values, rounded) = (&row_by_row(&values)?, rounded.as_slice_mut()?);
            Listener::run(reporter, |listener| tarpit::round_f32(values, rounded, format, seed, listener))?;
        }
        Floats::Doubles(values) => {
            let mut rounded: PyReadwriteArrayDyn<'_, f64> = rounded.extract()?;
            let (values, rounded) = (&row_by_row(&values)?, rounded.as_slice_mut()?);
            Listener::run(reporter, |listener| tarpit::round_f64(values, rounded, format, seed, listener))?;
        }
    }
    Ok(())
}

/// Scales `values`, an array in C's order, in place, if `format` is a scaled one. Tells whether it is.
#[pyfunction]
pub fn round_scaled(
    py: Python<'_>,
    mut values: PyReadwriteArrayDyn<'_, f32>,
    columns: usize,
    format: &str,
    seed: u64,
) -> PyResult<bool> {
    let values = values.as_slice_mut()?;
    py.detach(|| tarpit::round_scaled(values, columns, format, seed)).map_err(crate::error::raise)
}

/// Runs the command line, and gives its exit status. `program` is how to start it again.
#[pyfunction]
pub fn command(py: Python<'_>, arguments: Vec<OsString>, program: Vec<OsString>) -> u8 {
    py.detach(|| tarpit::cli::run(arguments, &program))
}
