//! What sets a run apart from its yardstick, if that is no rounding: `reference_equations`, or what `--against` names.

use itertools::Itertools;
use rug::Integer;

use super::departure::Departure;
use super::replay::{Replay, Step};
use crate::base::error::Result;
use crate::judge::{Criterion, Tolerance, difference};
use crate::number::{Role, Value};
use crate::search::{Budget, Finding};

/// Doubles that differ by less than this share are taken to differ by their roundings.
const ROUNDING: f64 = 1e-9;

/// The first variable to which the model's equations and `reference_equations` give other values, from the same state.
pub struct OtherEquation {
    pub step: Integer,
    pub element: String,
    pub values: [f64; 2],
}

/// How a run departs from what `--against` names.
pub struct Against {
    /// What that has where the run departs.
    pub value: Value,
    /// Whether it is the run that is far from the true value there.
    pub is_own_fault: bool,
    /// Of a recording: where it first differs at all, if that is sooner.
    pub first_difference: Option<String>,
}

impl OtherEquation {
    /// At the latest of `steps` that has one.
    pub(super) fn find(replay: &Replay, steps: &[Step]) -> Result<Option<Self>> {
        let graph = &replay.search.model.0.graph;
        if graph.reference.is_none() {
            return Ok(None);
        }
        let mut runs = [replay.search.in_doubles(Role::Final)?, replay.search.in_doubles(Role::Reference)?];
        let doubles = |values: &[Value]| values.iter().map(Value::approximate).collect_vec();
        for step in steps.iter().rev() {
            let one_hot = || (0..graph.inputs).map(|symbol| f64::from(symbol == step.symbol)).collect();
            let input = if step.samples.is_empty() { one_hot() } else { doubles(&step.samples) };
            for run in &mut runs {
                run.load(&doubles(&step.before[replay.width()..]));
                run.step(&input);
            }
            let found = graph.all_equations().find_map(|equation| {
                let [own, other] = runs.each_ref().map(|run| run.tape.runs[0].variable(&equation.variable));
                let (own, other) = own.zip(other).filter(|(own, other)| own.shape == other.shape)?;
                let pairs = runs[0].frame[own.span.range()].iter().zip(&runs[1].frame[other.span.range()]).enumerate();
                let apart = pairs.filter(|(_, (a, b))| (*a - *b).abs() > ROUNDING * a.abs().max(b.abs()));
                let (element, (a, b)) =
                    apart.max_by(|(_, x), (_, y)| (x.0 - x.1).abs().total_cmp(&(y.0 - y.1).abs()))?;
                Some(Self { step: step.number.clone(), element: own.element_name(element), values: [*a, *b] })
            });
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

impl Against {
    pub(super) fn find(
        replay: &Replay,
        finding: &Finding,
        departure: &Departure,
        budget: &Budget<'_>,
    ) -> Result<Option<Self>> {
        let expected = finding.leaving.as_ref().and_then(|leaving| leaving.expected.clone());
        let Some((against, value)) = replay.search.against.as_ref().zip(expected) else { return Ok(None) };
        let [own, truth] = &departure.values;
        let is_own_fault = !own.is_finite() || 2.0 * difference(own, truth).abs() >= difference(&value, truth).abs();
        let mut first_difference = None;
        if against.recorded().is_some() {
            let mut exactly = replay.search.clone().criterion(Criterion::Drift);
            (exactly.options.tolerance, exactly.options.level) = (Some(Tolerance::none()), None);
            let leaving = exactly.diagnosed(budget)?.leaving.filter(|leaving| leaving.step < departure.step);
            first_difference = leaving.map(|leaving| leaving.text);
        }
        Ok(Some(Self { value, is_own_fault, first_difference }))
    }
}
