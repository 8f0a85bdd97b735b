//! The parts of a model that a precision can give formats of their own.

use itertools::Itertools;

use crate::graph::INPUT;
use crate::judge::Criterion;
use crate::number::{self, Format, Precision};
use crate::search::Search;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part<'a> {
    Input(&'a str),
    Variable(&'a str),
    Weights,
    Accumulator,
    Store,
}

impl<'a> Part<'a> {
    /// The NAME of `+NAME=F`.
    pub fn name(self) -> &'a str {
        match self {
            Self::Input(name) | Self::Variable(name) => name,
            Self::Weights => "weights",
            Self::Accumulator => "acc",
            Self::Store => "store",
        }
    }

    /// Whether the model has chosen its format, or that of some of it.
    pub fn is_pinned(self, search: &Search) -> bool {
        let (graph, precision) = (&search.model.0.graph, search.pinned());
        let pins = |part, name: &str| precision.is_pinned(part, name);
        match self {
            Self::Input(name) => pins(number::Part::Variable, name) || pins(number::Part::Variable, INPUT),
            Self::Variable(name) => pins(number::Part::Variable, name),
            Self::Weights => graph.operand_constants().any(|name| pins(number::Part::Weights, name)),
            Self::Accumulator => {
                graph.all_equations().any(|equation| pins(number::Part::Accumulator, &equation.variable))
            }
            Self::Store => graph.states.iter().any(|state| pins(number::Part::Store, &state.name)),
        }
    }

    /// Its format, or the one of fewest significant bits if it has several. Of a scaled format, that of the elements.
    pub fn format(self, search: &Search) -> Format {
        let (graph, precision) = (&search.model.0.graph, search.pinned());
        let formats = match self {
            Self::Input(name) => vec![precision.input(name).element()],
            Self::Variable(name) => vec![precision.variable(name).element()],
            Self::Weights => graph.operand_constants().map(|name| precision.weight(name).element()).collect(),
            Self::Accumulator => {
                let variables = graph.all_equations().map(|equation| &equation.variable);
                variables.map(|name| precision.accumulator(name).unwrap_or(precision.format)).collect()
            }
            Self::Store => {
                let stored = graph.states.iter().filter(|state| precision.has_store(&state.name));
                stored.map(|state| precision.state(&state.name).element()).collect()
            }
        };
        let narrowest = formats.into_iter().min_by_key(|format| format.significand().unwrap_or(u32::MAX));
        narrowest.unwrap_or(precision.format)
    }
}

impl Search {
    /// The parts whose formats can bear on the result: any samples, the variables by their equations, then the rest.
    pub(super) fn parts(&self) -> Vec<Part<'_>> {
        let (graph, precision) = (&self.model.0.graph, self.pinned());
        let sees_states_only = matches!(self.criterion, Criterion::Exact | Criterion::Collapse);
        let equations = graph.all_equations().take(if sees_states_only { graph.equations.len() } else { usize::MAX });
        let equations = equations.collect_vec();
        let adds_up = equations.iter().any(|equation| graph.accumulates(equation));
        let variables = equations.iter().map(|equation| equation.variable.as_str());
        let variables = variables.chain(graph.states.iter().map(|state| state.name.as_str())).map(Part::Variable);
        let named = graph.sample_names().map(Part::Input).chain(variables).unique_by(|part| part.name());
        // A precision has no way to name a variable that is called as one of its options is.
        let named =
            named.filter(|part| !Precision::KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(part.name())));
        let others = [
            graph.operand_constants().next().map(|_| Part::Weights),
            (adds_up && !precision.fused).then_some(Part::Accumulator),
            // Without `+store` a state is kept as its equation gives it, so a wider store would gain nothing.
            precision.sets(number::Part::Store).then_some(Part::Store),
        ];
        named.chain(others.into_iter().flatten()).collect()
    }
}
