//! Fits a model's inputs to a signal.

use std::sync::Arc;

use itertools::Itertools;

use super::definition::Model;
use super::inputs::{Inputs, NamedInput};
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::graph::INPUT;
use crate::task::open_signal::OpenSignal;
use crate::task::{Bound, Range, Recording, Request, Requested, Signal, Task};

impl Model {
    /// The task of reading `signal`: the arrays or columns that the inputs name, within their ranges.
    pub(crate) fn task_on(&self, signal: &OpenSignal) -> Result<Arc<Task>> {
        let named = if is_plain(&self.0.inputs) { &[][..] } else { &self.0.inputs.0 };
        let requested = |input: &NamedInput| Requested {
            name: input.name.clone(),
            width: input.width,
            is_sized: input.size.is_some(),
        };
        let params = self.0.params.names().map(str::to_owned).collect_vec();
        let request = if named.is_empty() && params.is_empty() {
            Request::Plain
        } else {
            Request::Model { inputs: named.iter().map(requested).collect(), params }
        };
        let task = signal.task(&request)?;
        if self.bounds().is_empty() {
            return Ok(task);
        }
        let fitted = self.fitted(task.signal().expect("it was read as a signal"))?;
        signal.bounded_task(&request, &fitted.bounds())
    }

    /// What the model asks of an input.
    pub(crate) fn range_of(&self, input: &str) -> Option<&Range> {
        self.0.ranges.of(input)
    }

    fn bounds(&self) -> Vec<Bound> {
        self.0.ranges.bounds(&self.0.inputs)
    }

    /// As [`Self::fitted`], to a signal that was read for another model. Its own params become those of the signal.
    pub(crate) fn fitted_beside(&self, signal: &Signal) -> Result<Self> {
        let mut model = self.fitted(signal)?;
        signal.admit_bounds(&model.bounds())?;
        Arc::make_mut(&mut model.0).params = self.params_on(&self.0.params, signal)?;
        Ok(model)
    }

    /// The same model, fed `signal`, and with its sizes taken from that.
    pub(crate) fn fitted(&self, signal: &Signal) -> Result<Self> {
        let (model, signal) = (self.reading(true)?, signal.typical());
        let widths =
            if signal.widths.is_empty() { widths_in_columns(&self.0.inputs, signal)? } else { signal.widths.clone() };
        let width_of = |name: &str| widths.iter().find(|input| input.0 == name).map(|input| input.1);
        let model = model.sized(width_of).map_err(|error| error.within(format!("`{}`", signal.name())))?;
        signal.admit(model.0.graph.inputs)?;
        Ok(model)
    }
}

fn is_plain(inputs: &Inputs) -> bool {
    matches!(inputs.0.as_slice(), [only] if only.name == INPUT)
}

/// The width of each input whose size must change for the inputs to take all the columns. Only one size can be found so.
fn widths_in_columns(inputs: &Inputs, signal: &Recording) -> Result<Vec<(String, usize)>> {
    let columns = signal.columns.len();
    let (free, fixed): (Vec<_>, Vec<_>) = inputs.0.iter().partition(|input| input.size.is_some());
    let is_generated = columns == 0;
    if is_generated || columns == inputs.width() || is_plain(inputs) && free.is_empty() {
        return Ok(Vec::new());
    }
    let left = columns.saturating_sub(fixed.iter().map(|input| input.width).sum());
    let sizes = free.iter().map(|input| &input.size).unique().count();
    if sizes == 1 && left > 0 && left.is_multiple_of(free.len()) {
        signal.admit_equations()?;
        return Ok(free.iter().map(|input| (input.name.clone(), left / free.len())).collect());
    }
    if signal.frames().is_some() {
        signal.admit(inputs.width())?;
    }
    let describe = |input: &NamedInput| match &input.size {
        Some(size) => format!("{} ({size} = {})", input.name, input.width),
        None => format!("{} ({})", input.name, input.width),
    };
    let way_out = match sizes {
        0 if signal.rate().is_some() && columns < inputs.width() => {
            "give it those columns, or cut audio into rows with `--frame` and any `--spectrum`"
        }
        0 => "give it those columns, in that order",
        1 => "no value of its size fits that many",
        _ => "for other sizes, give the inputs by name, as npz or safetensors",
    };
    bail!(
        "`{}` gives {}, but the model has {}: {}; {way_out}",
        signal.name(),
        count(columns, "column"),
        count(inputs.width(), "input"),
        shorten(&inputs.0.iter().map(describe).join(", "), 200)
    )
}
