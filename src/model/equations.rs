//! A model's equations as they were written, which can be checked for inputs of any size.

use super::inputs::Inputs;
use super::params::Params;
use super::weights::Weights;
use crate::base::error::{Place, Result, bail};
use crate::graph::{self, Cell, Equation, Graph, Scope};

#[derive(Clone)]
pub struct Equations {
    pub cell: Cell,
    /// What the reference runs in their place, and where that was written.
    pub reference: Option<(Cell, Place)>,
    pub readout: Option<Equation>,
}

impl Equations {
    pub fn check(&self, inputs: &Inputs, weights: &Weights, params: &Params) -> Result<Graph> {
        let constants = weights.dims().chain(params.names().map(|name| (name, &[][..]))).collect();
        let scope = Scope { inputs: inputs.for_cell(), constants, sizes: inputs.sizes().collect() };
        if let Some(input) = inputs.0.iter().find(|input| scope.constants.contains_key(input.name.as_str())) {
            bail!("`{}` is both an input and a weight or param; give one of them another name", input.name);
        }
        let graph = graph::check(&self.cell, self.readout.as_ref(), &scope)?;
        let Some((reference, place)) = &self.reference else { return Ok(graph) };
        graph.with_reference(graph::check(reference, self.readout.as_ref(), &scope)?).map_err(|error| error.at(place))
    }
}

pub fn parse_equations(source: &Place) -> Result<Cell> {
    let cell = graph::parse_cell(source)?;
    if cell.states.is_empty() {
        let name = cell.equations.last().map_or("s", |equation| &equation.variable);
        bail!(at source.slice(0..0), "the equations have no state; declare one first, as in `state {name}`");
    }
    Ok(cell)
}
