//! What an export holds: the constants of a tape, and the values of each step.

use std::sync::Arc;

use itertools::Itertools;

use super::tensor::Tensor;
use crate::base::error::Result;
use crate::exec::Sample;
use crate::graph::INPUT;
use crate::model::Model;
use crate::number::{Allowance, Family, Fixed, Format, Matrix, Precision, Storage, Value};
use crate::report::arrays::{Coded, Role};
use crate::tape::{Action, Constants, Tape, Variable};

/// A model, lowered at one precision.
pub struct Source<'a> {
    pub model: &'a Model,
    pub constants: &'a Constants,
    /// With the model's pins.
    pub precision: &'a Precision,
    pub tape: &'a Tape,
}

/// Takes the values of each step as [`crate::exec::trace`] shows them.
#[derive(Default)]
pub struct Recorder {
    /// The index of each symbol, if a word is read.
    symbols: Option<Tensor>,
    tracks: Vec<Track>,
    /// The track that the next sample is for.
    next: usize,
    pub steps: u64,
}

/// One variable through the steps.
struct Track {
    tensor: Tensor,
    variable: Variable,
    /// Where a scaled variable is before it is scaled. A state that no equation assigns has no such place.
    before_scaling: Option<Variable>,
    /// The values that were last there, or else those of the start.
    unscaled: Vec<Value>,
}

impl Source<'_> {
    /// The weights and params that the equations use, and then the start states.
    pub fn constants(&self) -> Result<Vec<Tensor>> {
        let run = &self.tape.runs[0];
        let mut tensors = Vec::new();
        for (name, _, shape) in run.weights.iter().unique_by(|weight| &weight.0) {
            let storage = self.precision.weight(name).for_constants();
            let mut tensor = Tensor::new(name, Role::Weight, *shape, storage, self.precision)?;
            let exact = self.constants.before_rounding(name, self.precision)?;
            let unscaled = if tensor.is_scaled() { in_fp32(&exact, shape.len())? } else { Vec::new() };
            tensor.push(&exact.stored(&storage)?.values().collect_vec(), &unscaled, None)?;
            tensors.push(tensor);
        }
        for state in run.states.iter().filter(|state| !state.is_carried) {
            let name = format!("{}.start", state.name);
            let storage = self.precision.state(&state.name).for_constants();
            let mut tensor = Tensor::new(&name, Role::Start, state.shape, storage, self.precision)?;
            tensor.push(&self.tape.start(Value::clone)[state.span.range()], &self.unscaled_start(state)?, None)?;
            tensors.push(tensor);
        }
        Ok(tensors)
    }

    /// For the inputs, and then for the other variables of `watched`.
    pub fn recorder(&self, watched: &[String]) -> Result<Recorder> {
        let graph = &self.model.0.graph;
        let inputs = graph.sample_names().map(|name| (name, Role::Input));
        let expected = watched.iter().map(|name| (name.as_str(), Role::Expected));
        let tracks = inputs.chain(expected).unique_by(|track| track.0).map(|(name, role)| self.track(name, role));
        let symbols = (!graph.reads_samples).then(|| symbol_indices(graph.inputs)).transpose()?;
        Ok(Recorder { symbols, tracks: tracks.try_collect()?, ..Recorder::default() })
    }

    fn track(&self, name: &str, role: Role) -> Result<Track> {
        let variable = self.tape.runs[0].variable(name).expect("the graph has admitted the name").clone();
        // A state is a copy of registers that the step has computed.
        let store = self.tape.stores.iter().find(|store| store.1 == variable.span);
        let computed = store.map_or(variable.span, |store| store.0);
        let scaling = self.tape.instructions.iter().find_map(|instruction| match instruction.action {
            Action::Scale { operand, scaled, .. } if variable.is_scaled && instruction.result.span == computed => {
                Some((operand.span, scaled))
            }
            _ => None,
        });
        let storage = match scaling {
            Some((_, scaled)) => Storage::Scaled(scaled),
            None if variable.is_scaled => self.precision.state(name).for_constants(),
            None => variable.format.into(),
        };
        Ok(Track {
            tensor: Tensor::new(name, role, variable.shape, storage, self.precision)?,
            before_scaling: scaling.map(|(span, _)| Variable::new(name, span, variable.shape, Format::FP32.into())),
            unscaled: self.unscaled_start(&variable)?,
            variable,
        })
    }

    /// Empty unless `variable` is a scaled state.
    fn unscaled_start(&self, variable: &Variable) -> Result<Vec<Value>> {
        let graph = &self.model.0.graph;
        let state = graph.states.iter().position(|state| state.name == variable.name);
        let Some(state) = state.filter(|_| variable.is_scaled) else { return Ok(Vec::new()) };
        in_fp32(&graph.start(state, self.constants, &mut Allowance::default())?, variable.shape.len())
    }
}

/// One value stands for all `len`.
fn in_fp32(exact: &Arc<Matrix>, len: usize) -> Result<Vec<Value>> {
    let singles = exact.stored(&Format::FP32.into())?;
    Ok((0..len).map(|element| singles.get(element % singles.len())).collect())
}

/// An empty array, in the fewest bits that tell `count` symbols apart.
fn symbol_indices(count: usize) -> Result<Tensor> {
    let width = count.next_power_of_two().ilog2().max(1);
    let format = Format::of(Family::Fixed(Fixed { width, signed: false, unit: 0 }));
    Coded::new(INPUT.to_owned(), Role::Input, format, "symbol", Vec::new()).map(Tensor::plain)
}

impl Recorder {
    /// What it must be shown after each step, in order.
    pub fn watched(&self) -> Vec<Variable> {
        self.tracks.iter().flat_map(|track| track.before_scaling.iter().chain([&track.variable])).cloned().collect()
    }

    pub fn push(&mut self, sample: &Sample<'_>) -> Result<()> {
        if sample.step == 0 {
            return Ok(());
        }
        if sample.step > self.steps {
            self.steps = sample.step;
            self.next = 0;
            if let Some((symbols, symbol)) = self.symbols.as_mut().zip(sample.symbol) {
                symbols.push(&[Value::Double(symbol as f64)], &[], Some(sample.step))?;
            }
        }
        let track = &mut self.tracks[self.next];
        if sample.variable.span != track.variable.span {
            sample.values.clone_into(&mut track.unscaled);
            return Ok(());
        }
        self.next += 1;
        track.tensor.push(sample.values, &track.unscaled, Some(sample.step))
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.symbols.iter().chain(self.tracks.iter().map(|track| &track.tensor))
    }

    pub fn into_tensors(self) -> impl Iterator<Item = Tensor> {
        self.symbols.into_iter().chain(self.tracks.into_iter().map(|track| track.tensor))
    }
}
