//! Refuses what a graph cannot be asked to do.

use itertools::Itertools;

use super::nodes::{Graph, INPUT, NodeId, Source};
use crate::base::error::{Result, bail};
use crate::base::text::{shorten, suggest};
use crate::number::{Family, Op, Part, Precision, Role, Setting, matches};

impl Graph {
    /// The equations that `precision` runs.
    pub fn for_precision(&self, precision: &Precision) -> &Self {
        self.reference.as_deref().filter(|_| precision.role == Role::Reference).unwrap_or(self)
    }

    /// Refuses a precision that these equations cannot run in.
    pub fn admit(&self, precision: &Precision) -> Result<()> {
        let graph = self.for_precision(precision);
        for setting in precision.settings.iter().filter(|setting| !setting.is_pinned) {
            graph
                .admit_setting(setting, self.reads_samples)
                .map_err(|error| error.within(format!("precision `{precision}`")))?;
        }
        let equations = graph.all_equations();
        for equation in equations.filter(|equation| precision.format_of(&equation.variable).family == Family::Exact) {
            for node in &graph.nodes[equation.nodes.clone()] {
                if let Source::Map(op, _) = node.source
                    && let Some(name) = op.name().filter(|_| op.is_irrational())
                {
                    bail!(at node.place, "`exact` cannot run `{name}`, whose values are irrational; use a wide format such as `mpfr256`");
                }
                // Its fault would be taken for one of the run that is judged.
                if let Source::Map(Op::Pow, [_, exponent]) = node.source
                    && precision.role == Role::Reference
                    && graph.is_fraction(exponent)
                {
                    bail!(at node.place, "`exact` cannot run this `**`, whose values are irrational; use a wide format such as `mpfr256`");
                }
            }
        }
        Ok(())
    }

    /// Whether a node is a literal that is not whole, with or without a sign.
    fn is_fraction(&self, node: NodeId) -> bool {
        match &self.nodes[node].source {
            Source::Literal { value, .. } => value.approximate().fract() != 0.0,
            Source::Map(Op::Neg, [operand, _]) => self.is_fraction(*operand),
            _ => false,
        }
    }

    /// Refuses an option whose name matches nothing. Inputs have formats only if they are samples.
    pub fn admit_setting(&self, setting: &Setting, reads_samples: bool) -> Result<()> {
        let Some(name) = &setting.name else { return Ok(()) };
        let states = self.states.iter().map(|state| state.name.as_str());
        let assigned = self.all_equations().map(|equation| equation.variable.as_str());
        let (known, problem): (Vec<&str>, _) = match setting.part {
            Part::Variable => {
                let inputs = self.named_inputs.iter().map(|input| input.name.as_str()).chain([INPUT]);
                (states.chain(assigned).chain(inputs.filter(|_| reads_samples)).collect(), "no equation assigns")
            }
            Part::Weights => (self.operand_constants().collect(), "no weight or param matches"),
            Part::Store => (states.collect(), "no state matches"),
            Part::Accumulator => (assigned.collect(), "no equation assigns a variable that matches"),
        };
        if !known.iter().any(|known| setting.applies_to(known)) {
            let keywords = Precision::KEYWORDS.into_iter().filter(|_| setting.part == Part::Variable);
            bail!("{problem} `{name}`; {}", suggest(name, known.into_iter().chain(keywords)));
        }
        Ok(())
    }

    /// The variables that the `patterns` of `--watch` stand for, each once. One that matches none stays, to be refused.
    pub fn matching<'a>(&'a self, patterns: &'a [String]) -> Vec<&'a str> {
        let mut names = Vec::new();
        for pattern in patterns {
            let before = names.len();
            if pattern.contains('*') {
                names.extend(self.variables().filter(|name| matches(pattern, name)));
            }
            if names.len() == before {
                names.push(pattern.as_str());
            }
        }
        names.into_iter().unique().collect()
    }

    /// Refuses a name in `--watch` that is no variable.
    pub fn admit_watched<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
        if let Some(name) = names.find(|name| !self.variables().any(|known| known == *name)) {
            bail!("`--watch`: unknown variable `{name}`; {}", suggest(name, self.variables()));
        }
        Ok(())
    }

    /// Refuses a name in `--watch` that the reference's equations lack, or give another shape.
    pub fn admit_compared<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
        let Some(reference) = &self.reference else { return Ok(()) };
        if let Some(name) = names.find(|name| self.shape_of(name) != reference.shape_of(name)) {
            bail!(
                "`--watch`: `reference_equations` has no `{name}` of the same shape to compare it with; watch another variable"
            );
        }
        Ok(())
    }

    /// Has the reference run other equations, which must keep the same states.
    pub fn with_reference(self, reference: Self) -> Result<Self> {
        let kept = |graph: &Self| {
            let states = graph.states.iter().map(|state| (state.name.clone(), state.shape));
            let carried = graph.carried.iter().map(|(name, node)| (name.clone(), graph.nodes[*node].shape));
            states.chain(carried).collect::<Vec<_>>()
        };
        if kept(&self) != kept(&reference) {
            let list = |graph| {
                kept(graph)
                    .iter()
                    .map(|(name, shape)| format!("{name}{:?}", shape.dims()).replace("[]", ""))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            bail!(
                "the reference keeps `{}` but the model `{}`; give both the same states, in the same order",
                shorten(&list(&reference), 200),
                shorten(&list(&self), 200)
            );
        }
        Ok(Self { reference: Some(Box::new(reference)), ..self })
    }
}
