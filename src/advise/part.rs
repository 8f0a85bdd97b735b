//! The parts of a model that a precision can give formats of their own.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::graph::{INPUT, Shape, Source};
use crate::judge::Criterion;
use crate::number::{self, Precision, Storage};
use crate::search::Search;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Input,
    Variable,
    Weight,
    /// Of a state that the precision gives one.
    Store,
    /// Of a variable that the precision gives one.
    Accumulator,
}

impl Kind {
    /// The option for all the parts of this kind, if it has one.
    pub fn keyword(self) -> Option<&'static str> {
        match self {
            Self::Input | Self::Variable => None,
            Self::Weight => Some("weights"),
            Self::Store => Some("store"),
            Self::Accumulator => Some("acc"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Part {
    pub kind: Kind,
    pub name: String,
    pub shape: Shape,
    /// The variable in whose equations it is first used.
    pub variable: String,
    /// Whether it is what lasts from step to step.
    pub is_state: bool,
    /// Whether it chooses an entry of a table, so that more bits would need a larger table.
    pub is_index: bool,
    /// In a quantised network, all the other formats that it can have. Within a kernel there are none.
    pub choices: Option<Vec<String>>,
}

impl Part {
    pub fn storage(&self, precision: &Precision) -> Storage {
        match self.kind {
            Kind::Input => precision.input(&self.name),
            Kind::Variable => precision.variable(&self.name),
            Kind::Weight => precision.weight(&self.name),
            Kind::Store => precision.state(&self.name),
            Kind::Accumulator => precision.accumulator(&self.name).unwrap_or(precision.format).into(),
        }
    }

    /// With any scales. `None` in `exact`, unless the model pins that for a value of a step, which only spares it a rounding.
    pub fn bits(&self, storage: Storage, precision: &Precision) -> Option<u64> {
        let is_spared = || !self.is_state && self.kind != Kind::Weight && self.is_pinned(precision);
        storage.bits(self.shape.rows(), self.shape.columns()).or_else(|| is_spared().then_some(0))
    }

    /// Whether no converter can change its format.
    pub fn is_in_kernel(&self) -> bool {
        self.choices.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether the model has chosen its format.
    pub fn is_pinned(&self, precision: &Precision) -> bool {
        let pins = |part| precision.is_pinned(part, &self.name);
        match self.kind {
            Kind::Input => pins(number::Part::Variable) || precision.is_pinned(number::Part::Variable, INPUT),
            Kind::Variable => pins(number::Part::Variable),
            Kind::Weight => pins(number::Part::Weights),
            Kind::Store => pins(number::Part::Store),
            Kind::Accumulator => pins(number::Part::Accumulator),
        }
    }

    /// A precision has no way to name a variable that is called as one of its options is.
    pub fn can_be_named(&self) -> bool {
        self.kind.keyword().is_some() || !Precision::KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(&self.name))
    }
}

impl Search {
    /// Without those of a readout that the criterion does not look at.
    pub(super) fn parts_that_matter(&self) -> Vec<Part> {
        let (graph, mut parts) = (&self.model.0.graph, self.parts());
        if matches!(self.criterion, Criterion::Exact | Criterion::Collapse) {
            let is_state = |name: &String| graph.states.iter().any(|state| state.name == *name);
            let readouts = graph.all_equations().skip(graph.equations.len()).map(|equation| &equation.variable);
            let readouts = readouts.filter(|name| !is_state(name)).collect_vec();
            parts.retain(|part| !readouts.contains(&&part.variable));
        }
        parts
    }

    /// The precision with `+fused`, if it lacks that and can have it.
    pub(super) fn fused(&self) -> Option<Precision> {
        let precision = self.pinned();
        let is_plain =
            !(precision.fused || precision.fma || precision.bias || precision.sets(number::Part::Accumulator));
        format!("{}+fused", self.precision).parse().ok().filter(|_| is_plain && !self.is_quantised())
    }

    /// Any samples, the variables in the order of their equations, and then the rest. A param counts as a weight.
    pub(super) fn parts(&self) -> Vec<Part> {
        let (graph, precision) = (&self.model.0.graph, self.pinned());
        let indices = graph.table_indices(&precision);
        let mut parts = Vec::new();
        let mut positions = FxHashMap::default();
        let mut add = |kind, name: &str, shape: Shape, variable: &str, is_index: bool| {
            let position = *positions.entry((kind, name.to_owned())).or_insert_with(|| {
                let (name, variable) = (name.to_owned(), variable.to_owned());
                parts.push(Part { kind, name, shape, variable, is_state: false, is_index, choices: None });
                parts.len() - 1
            });
            let part = &mut parts[position];
            part.is_index |= is_index;
            if shape.len() > part.shape.len() {
                part.shape = shape;
            }
        };
        for input in graph.named_inputs.iter().filter(|_| graph.reads_samples) {
            add(Kind::Input, &input.name, input.shape, &input.name, false);
        }
        for equation in graph.all_equations() {
            let (variable, last) = (&equation.variable, equation.nodes.end - 1);
            add(Kind::Variable, variable, graph.nodes[last].shape, variable, indices.contains(variable.as_str()));
            for node in &graph.nodes[equation.nodes.clone()] {
                match &node.source {
                    Source::Constant(name) => add(Kind::Weight, name, node.shape, variable, false),
                    Source::MatVec(name, vector) => {
                        let shape = Shape::Matrix(node.shape.len(), graph.nodes[*vector].shape.len());
                        add(Kind::Weight, name, shape, variable, false);
                    }
                    _ => {}
                }
            }
            if !precision.fused && precision.accumulator(variable).is_some() && graph.accumulates(equation) {
                add(Kind::Accumulator, variable, Shape::Scalar, variable, false);
            }
        }
        for state in &graph.states {
            add(Kind::Variable, &state.name, state.shape, &state.name, false);
            if precision.has_store(&state.name) {
                add(Kind::Store, &state.name, state.shape, &state.name, false);
            }
        }
        for state in &graph.states {
            let kind = if precision.has_store(&state.name) { Kind::Store } else { Kind::Variable };
            let part = &mut parts[positions[&(kind, state.name.clone())]];
            (part.is_state, part.shape) = (true, state.shape);
        }
        if let Some(choices) = &self.model.0.choices {
            for part in parts.iter_mut().filter(|part| part.storage(&precision).fixed_scale().is_none()) {
                let listed = choices.iter().find(|listed| part.kind == Kind::Variable && listed.0 == part.name);
                part.choices = listed.map(|listed| listed.1.clone()).or(part.is_pinned(&precision).then(Vec::new));
            }
        }
        parts.into_iter().sorted_by_key(|part| part.kind as u8).collect()
    }
}
