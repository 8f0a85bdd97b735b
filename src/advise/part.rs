//! The parts of a model that a precision can give formats of their own.

use itertools::Itertools;

use crate::cell::{INPUT, Source};
use crate::number::{Format, Op, Precision};
use crate::search::{Criterion, Search};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part<'a> {
    Variable(&'a str),
    Weights,
    Accumulator,
    Store,
}

impl<'a> Part<'a> {
    /// The NAME of `+NAME=F`.
    pub fn name(self) -> &'a str {
        match self {
            Self::Variable(name) => name,
            Self::Weights => "weights",
            Self::Accumulator => "acc",
            Self::Store => "store",
        }
    }

    /// Its format; for an accumulator or a store that has none of its own, FORMAT.
    pub fn format(self, precision: &Precision) -> Format {
        let own = match self {
            Self::Variable(name) => Some(precision.format_of(name)),
            Self::Weights => precision.weights,
            Self::Accumulator => precision.accumulator,
            Self::Store => precision.store,
        };
        own.unwrap_or(precision.format)
    }
}

impl Search {
    /// The parts whose formats can bear on the result: any samples, the variables by their equations, then the rest.
    pub(super) fn parts(&self) -> Vec<Part<'_>> {
        let graph = &self.model.0.graph;
        let sees_states_only = matches!(self.criterion, Criterion::Exact | Criterion::Collapse);
        let equations = graph.all_equations().take(if sees_states_only { graph.equations.len() } else { usize::MAX });
        let equations = equations.collect_vec();
        let adds_up = equations
            .iter()
            .flat_map(|equation| &graph.nodes[equation.nodes.clone()])
            .any(|node| matches!(node.source, Source::MatVec(..) | Source::Fold(Op::Add, _)));
        let samples = graph.reads_samples.then_some(INPUT);
        let names = samples.into_iter().chain(equations.iter().map(|equation| equation.variable.as_str()));
        let names = names.chain(graph.states.iter().map(|state| state.name.as_str())).unique();
        // A precision has no way to name a variable that is called as one of its options is.
        let names = names.filter(|name| !Precision::KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(name)));
        let others = [
            graph.constants().next().map(|_| Part::Weights),
            (adds_up && !self.precision.fused).then_some(Part::Accumulator),
            // Without `+store` a state is kept as its equation gives it, so a wider store would gain nothing.
            self.precision.store.map(|_| Part::Store),
        ];
        names.map(Part::Variable).chain(others.into_iter().flatten()).collect()
    }
}
