//! A function for each command.

use std::ffi::OsString;

use numpy::{PyArray1, PyArrayMethods, PyReadwriteArrayDyn};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tarpit::{Check, Explain, Export, Minimize, Status, Sweep, Trace};

use crate::arrays::{Floats, row_by_row};
use crate::error::Error;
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
    let flags = Flags(flags);
    let mut sweep = Sweep::default();
    sweep.precisions = flags.list("precision")?;
    sweep.question = flags.question("max")?;
    sweep.each = flags.is_set("each")?;
    sweep.require = flags.parse("require")?;
    sweep.resume = flags.list("resume")?;
    sweep.shard = flags.parse("shard")?;
    sweep.outputs = flags.outputs()?;
    flags.finish()?;
    answer(reporter, |listener| sweep.run(listener))
}

#[pyfunction]
pub fn minimize<'py>(flags: Bound<'py, PyDict>, reporter: Bound<'py, PyAny>) -> PyResult<Answer<'py>> {
    let flags = Flags(flags);
    let mut minimize = Minimize::default();
    minimize.family = flags.parse("family")?;
    minimize.mixed = flags.is_set("mixed")?;
    minimize.max_bits = flags.parse("max_bits")?.unwrap_or(minimize.max_bits);
    minimize.question = flags.question("holds_to")?;
    minimize.among = flags.list("among")?;
    minimize.widths = flags.list("widths")?;
    minimize.headroom = flags.parse("headroom")?;
    minimize.output = flags.take("output")?;
    minimize.plot = flags.take("plot")?;
    minimize.title = flags.take("title")?;
    flags.finish()?;
    answer(reporter, |listener| minimize.run(listener))
}

#[pyfunction]
pub fn check<'py>(flags: Bound<'py, PyDict>, reporter: Bound<'py, PyAny>) -> PyResult<Answer<'py>> {
    let flags = Flags(flags);
    let mut check = Check::default();
    check.files = flags.list("files")?;
    check.csv = flags.take("csv")?;
    check.models = flags.list::<PyRef<'py, Model>>("model")?.iter().map(|model| model.0.clone()).collect();
    check.signal = flags.signal()?;
    check.against = flags.against()?;
    check.update = flags.is_set("update")?;
    check.engine = flags.parse("engine")?.unwrap_or_default();
    check.threads = flags.parse("threads")?;
    flags.finish()?;
    answer(reporter, |listener| check.run(listener))
}

/// Gives the rows, the text, and the plot if the run was short enough to follow.
#[pyfunction]
pub fn explain<'py>(
    flags: Bound<'py, PyDict>,
    reporter: Bound<'py, PyAny>,
) -> PyResult<(Table<'py>, String, Option<String>)> {
    let py = flags.py();
    let flags = Flags(flags);
    let mut explain = Explain::default();
    explain.precisions = flags.list("precision")?;
    explain.question = flags.question("max")?;
    explain.outputs = flags.outputs()?;
    flags.finish()?;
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
    let flags = Flags(flags);
    let mut models = flags.models()?;
    if models.len() > 1 {
        return Err(Error::new_err(format!("`trace` takes one model, not {}", models.len())));
    }
    let mut trace = Trace::default();
    trace.model = models.pop();
    trace.precisions = flags.list("precision")?;
    trace.word = flags.take("word")?;
    trace.signal = flags.signal()?;
    trace.repeat = flags.is_set("repeat")?;
    trace.columns = flags.list("columns")?;
    trace.max = flags.parse("max")?;
    trace.watch = flags.list("watch")?;
    trace.set = flags.list("set")?;
    trace.seed = flags.parse("seed")?.unwrap_or_default();
    trace.engine = flags.parse("engine")?.unwrap_or_default();
    trace.outputs = flags.outputs()?;
    flags.finish()?;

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
    let flags = Flags(flags);
    let mut models = flags.models()?;
    if models.len() > 1 {
        return Err(Error::new_err(format!("`export` takes one model, not {}", models.len())));
    }
    let mut export = Export::default();
    export.model = models.pop();
    export.precisions = flags.list("precision")?;
    export.word = flags.take("word")?;
    export.signal = flags.signal()?;
    export.repeat = flags.is_set("repeat")?;
    export.columns = flags.list("columns")?;
    export.max = flags.parse("max")?;
    export.watch = flags.list("watch")?;
    export.set = flags.list("set")?;
    export.seed = flags.parse("seed")?.unwrap_or_default();
    export.engine = flags.parse("engine")?.unwrap_or_default();
    export.outputs = flags.list("files")?;
    flags.finish()?;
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
