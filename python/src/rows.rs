//! Rows, as columns of Python's values.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tarpit::{ColumnType, Datum, Row};

use crate::listener::Listener;

#[derive(IntoPyObject)]
pub struct Table<'py> {
    /// The name of each, what it holds, and its cells.
    columns: Vec<(&'static str, &'static str, Vec<Bound<'py, PyAny>>)>,
    /// For each row.
    params: Vec<Vec<(String, f64)>>,
}

pub fn table<'py>(py: Python<'py>, listener: &Listener) -> PyResult<Table<'py>> {
    let mut columns = Vec::new();
    for (position, column) in listener.columns.iter().enumerate() {
        let holds = match column.holds {
            ColumnType::Integer => "integer",
            ColumnType::Number => "number",
            _ => "text",
        };
        let cells = listener.rows.iter().map(|row| cell(py, &row.data()[position]));
        columns.push((column.name, holds, cells.collect::<PyResult<_>>()?));
    }
    let params = |row: &Row| row.params().map(|(name, value)| (name.to_owned(), value)).collect();
    Ok(Table { columns, params: listener.rows.iter().map(params).collect() })
}

fn cell<'py>(py: Python<'py>, datum: &Datum) -> PyResult<Bound<'py, PyAny>> {
    match datum {
        Datum::Empty => py.None().into_bound_py_any(py),
        Datum::Integer(_) => integer(py, &datum.to_string()),
        Datum::Infinite => f64::INFINITY.into_bound_py_any(py),
        Datum::Number(number) => number.to_f64().into_bound_py_any(py),
        _ => datum.to_string().into_bound_py_any(py),
    }
}

fn integer<'py>(py: Python<'py>, digits: &str) -> PyResult<Bound<'py, PyAny>> {
    match digits.parse::<i64>() {
        Ok(small) => small.into_bound_py_any(py),
        // `int` refuses text of more than 4,300 digits.
        Err(_) => py.import("decimal")?.call_method1("Decimal", (digits,))?.call_method0("__int__"),
    }
}
