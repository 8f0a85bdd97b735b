//! Runs a command without the GIL, and keeps what it gives.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use tarpit::{Column, Monitor, Progress, Row, Snapshot, printable};

use crate::error::raise;

/// One variable of a trace at one precision, a step after another.
pub struct Series {
    pub precision: String,
    pub variable: String,
    pub width: usize,
    /// The axes of one step. A scalar has one, of length 1.
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

pub struct Listener {
    /// It has the methods `progress`, `warning` and `note`.
    reporter: Py<PyAny>,
    cancel: Arc<AtomicBool>,
    /// What Python raised meanwhile, such as `KeyboardInterrupt`.
    pub raised: Option<PyErr>,
    pub columns: &'static [Column],
    pub rows: Vec<Row>,
    pub series: Vec<Series>,
}

impl Listener {
    pub fn run<T: Send>(
        reporter: Bound<'_, PyAny>,
        command: impl FnOnce(&mut Self) -> Result<T, tarpit::Error> + Send,
    ) -> PyResult<(T, Self)> {
        let (result, mut listener) = Self::run_to_end(reporter, command)?;
        listener.raised.take().map_or(Ok((result, listener)), Err)
    }

    /// The same, but a result that the command gives after an exception is kept, and so is the exception.
    pub fn run_to_end<T: Send>(
        reporter: Bound<'_, PyAny>,
        command: impl FnOnce(&mut Self) -> Result<T, tarpit::Error> + Send,
    ) -> PyResult<(T, Self)> {
        let py = reporter.py();
        let mut listener = Self {
            reporter: reporter.unbind(),
            cancel: Arc::default(),
            raised: None,
            columns: &[],
            rows: Vec::new(),
            series: Vec::new(),
        };
        match py.detach(|| command(&mut listener)) {
            Ok(result) => Ok((result, listener)),
            Err(error) => Err(listener.raised.unwrap_or_else(|| raise(error))),
        }
    }

    /// Python runs its signal handlers only here, so this is also where Ctrl-C is noticed.
    fn tell(&mut self, call: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>) {
        let told = Python::attach(|py| py.check_signals().and_then(|()| call(self.reporter.bind(py)).map(drop)));
        if let Err(raised) = told {
            self.raised.get_or_insert(raised);
            self.cancel.store(true, Ordering::Relaxed);
        }
    }

    fn start_series(&mut self, snapshot: &Snapshot<'_>) -> Result<(), tarpit::Error> {
        let width = snapshot.values().len();
        let len = usize::try_from(snapshot.steps).unwrap_or(usize::MAX).saturating_mul(width);
        let mut values = Vec::new();
        values.try_reserve_exact(len).map_err(|_| out_of_memory(snapshot))?;
        let precision = snapshot.precision.to_owned();
        let shape = Some(snapshot.shape()).filter(|shape| !shape.is_empty()).unwrap_or(vec![1]);
        self.series.push(Series { precision, variable: snapshot.variable.to_owned(), width, shape, values });
        Ok(())
    }
}

fn out_of_memory(snapshot: &Snapshot<'_>) -> tarpit::Error {
    let action = format!("keep {} steps of", snapshot.steps);
    tarpit::Error::io(&action, snapshot.variable.as_ref(), &ErrorKind::OutOfMemory.into())
}

impl Monitor for Listener {
    fn begin_rows(&mut self, columns: &'static [Column]) {
        self.columns = columns;
    }

    fn row(&mut self, row: Row) -> Result<(), tarpit::Error> {
        self.rows.push(row);
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot<'_>) -> Result<(), tarpit::Error> {
        // Only states have a value at the start, and the rows of all variables must line up.
        if snapshot.step == 0 {
            return Ok(());
        }
        let is_its = |series: &Series| series.variable == snapshot.variable && series.precision == snapshot.precision;
        let known = self.series.iter().rposition(is_its);
        if known.is_none() {
            self.start_series(snapshot)?;
        }
        let position = known.unwrap_or(self.series.len() - 1);
        let series = &mut self.series[position];
        series.values.try_reserve(series.width).map_err(|_| out_of_memory(snapshot))?;
        series.values.extend(snapshot.values());
        Ok(())
    }

    fn warning(&mut self, message: &str) {
        self.tell(|reporter| reporter.call_method1("warning", (printable(message),)));
    }

    fn note(&mut self, message: &str) {
        self.tell(|reporter| reporter.call_method1("note", (printable(message),)));
    }

    fn progress(&mut self, progress: &Progress) {
        let state = (progress.done, progress.total, progress.unit, printable(&progress.message));
        self.tell(|reporter| reporter.call_method1("progress", state));
    }

    fn cancel_flag(&mut self) -> Option<Arc<AtomicBool>> {
        Some(self.cancel.clone())
    }
}
