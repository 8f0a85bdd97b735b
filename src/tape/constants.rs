//! The exact values of weights, params and start values, and their rounding.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::error::{Place, Result, bail};
use crate::graph::{Graph, Start};
use crate::number::{Allowance, Flags, Matrix, Precision, Storage, Value};

/// The exact values of a graph's weights and params.
#[derive(Clone, Default)]
pub struct Constants {
    pub params: Vec<(String, Value)>,
    pub weights: FxHashMap<String, Arc<Matrix>>,
}

impl Constants {
    pub fn get(&self, name: &str) -> Result<Arc<Matrix>> {
        match self.params.iter().find(|param| param.0 == name) {
            Some((_, value)) => scalar(value),
            None => Ok(self.weights[name].clone()),
        }
    }

    /// A weight or param as it reaches the rounding to its format in `precision`.
    pub fn before_rounding(&self, name: &str, precision: &Precision) -> Result<Arc<Matrix>> {
        let exact = self.get(name)?;
        match precision.printed_places(name) {
            Some(places) => exact.printed(places).map(Arc::new),
            None => Ok(exact),
        }
    }
}

pub fn scalar(value: &Value) -> Result<Arc<Matrix>> {
    Matrix::new(1, 1, |_| value.clone()).map(Arc::new)
}

/// Rounds constants, and tells whether one overflowed.
pub fn round_all(values: &Arc<Matrix>, storage: Storage, place: &Place) -> Result<(Arc<Matrix>, bool)> {
    let rounded = values.stored(&storage.for_constants()).map_err(|error| error.at(place))?;
    if rounded.flags.contains(Flags::TOO_LARGE) {
        bail!(at place, "the exact value needs more than the limit of 2^24 bits");
    }
    let overflowed = rounded.flags.contains(Flags::OVERFLOW);
    Ok((rounded, overflowed))
}

impl Graph {
    /// The exact start values of a state: one, or one for each element.
    pub fn start(&self, state: usize, constants: &Constants, allowance: &mut Allowance) -> Result<Arc<Matrix>> {
        let state = &self.states[state];
        match &state.start {
            Start::Zero => scalar(&Value::ZERO),
            Start::Weight(name) => constants.get(name),
            Start::Formula(formula) => match formula.evaluate_elements(&constants.params, allowance)?.as_slice() {
                [value] => scalar(value),
                values => Matrix::new(state.shape.rows(), state.shape.columns(), |at| values[at].clone()).map(Arc::new),
            },
        }
    }
}
