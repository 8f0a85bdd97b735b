//! Where one run keeps all that is judged of it.

use super::recent::last_bits;
use crate::tape::{Jump, Run, Span, Variable};

#[derive(Clone, Default)]
pub struct Watched {
    /// Each with whether it has a value before the first step.
    pub variables: Vec<(Variable, bool)>,
    pub assertions: Vec<Variable>,
    pub assertion_jumps: Vec<[Jump; 2]>,
    pub jumps: Vec<Jump>,
    pub needs_readout: bool,
    /// An error of up to this much is only the last bits of the run's formats.
    pub last_bits: f64,
}

impl Watched {
    pub fn named(run: &Run, names: &[&str]) -> Self {
        Self::of(run, names.iter().filter_map(|name| run.variable(name)))
    }

    pub fn states(run: &Run) -> Self {
        Self::of(run, run.states.iter().filter(|state| !state.is_carried))
    }

    fn of<'r>(run: &Run, variables: impl Iterator<Item = &'r Variable>) -> Self {
        let variables: Vec<_> = variables.map(|variable| (variable.clone(), run.has_start_value(variable))).collect();
        let has_readout = run.readout.iter().any(|readout| variables.iter().any(|each| each.0.span == readout.span));
        let all = run.states.iter().chain(&run.locals).chain(&run.readout);
        Self {
            variables,
            assertions: run.assertions.clone(),
            assertion_jumps: run.assertion_jumps.clone(),
            jumps: run.jumps.iter().filter(|jump| has_readout || !jump.is_in_readout).copied().collect(),
            needs_readout: has_readout || !run.assertions.is_empty(),
            last_bits: all.map(|variable| last_bits(&variable.format)).fold(0.0, f64::max),
        }
    }

    /// What a device has put out: the same variables, with no row for the start.
    pub fn recorded(&self) -> Self {
        Self { variables: self.variables.iter().map(|each| (each.0.clone(), false)).collect(), ..Self::default() }
    }

    /// Moves every span to its place in a row that holds them in turn, the variables first. Gives the registers that they were.
    pub fn pack(&mut self) -> Vec<Span> {
        let variables = self.variables.iter_mut().map(|each| &mut each.0).chain(&mut self.assertions);
        let operands =
            self.jumps.iter_mut().chain(self.assertion_jumps.as_flattened_mut()).flat_map(|jump| &mut jump.operands);
        let (mut registers, mut start) = (Vec::new(), 0);
        for span in variables.map(|variable| &mut variable.span).chain(operands.map(|operand| &mut operand.span)) {
            registers.push(*span);
            span.start = start;
            start += span.len;
        }
        registers
    }
}
