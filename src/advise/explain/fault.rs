//! What the equations do that no choice of format should have to make up for.

use itertools::Itertools;

use super::blame::{Blame, Cancellation};
use super::source::Origin;
use super::story::Story;
use crate::advise::survey;
use crate::advise::trend::Pace;
use crate::base::error::Result;
use crate::number::{Family, Overflow, Value};
use crate::search::{Budget, Cause, Finding, Search};

pub enum Fault {
    /// This element of a state grows without bound.
    Grows(String, Pace),
    Cancels(Cancellation),
    /// This state has sunk to a subnormal, whose steps are soon too coarse for it to shrink.
    Sticks(String, Value),
    /// The true value is exactly where this expression jumps, so that the least error can tip it.
    Ties(String),
}

impl Fault {
    /// Those that the failure of `row` is blamed on.
    pub(super) fn find(
        row: &Search,
        finding: &Finding,
        story: Option<&Story>,
        budget: &Budget<'_>,
    ) -> Result<Vec<Self>> {
        // A network that reads words counts by design.
        let is_blamed = row.criterion.watches() && finding.cause != Some(Cause::Model);
        let Some(story) = story.filter(|_| is_blamed) else { return Ok(Vec::new()) };
        let blamed = story.blames.roundings.iter().filter_map(|blame| match &blame.rounded.origin {
            // A state that wraps, and is not what is judged, is meant to.
            Origin::Operation { variable, .. }
                if blame.rounded.storage.format().overflow == Overflow::Wrap
                    && !row.watched().contains(&variable.as_str()) =>
            {
                None
            }
            Origin::Operation { variable, element: None, .. } => Some(variable.clone()),
            Origin::Operation { variable, element: Some(at), .. } => {
                Some(format!("{variable}[{}]", at.trim_matches(['[', ']'])))
            }
            Origin::Store(element) => Some(element.clone()),
            _ => None,
        });
        let pace =
            |name: String| Ok(survey::pace(&story.replay.search, &name, budget)?.map(|pace| Self::Grows(name, pace)));
        let growth = blamed.unique().map(pace).find_map(Result::transpose).transpose()?;

        let rounds = matches!(finding.cause, Some(Cause::Rounding | Cause::Collapse));
        let cancellation = story.blames.cancellation.clone().filter(|_| rounds).map(Self::Cancels);
        let tie = story
            .blames
            .flip
            .as_ref()
            .filter(|flip| flip.is_tie && rounds)
            .map(|flip| Self::Ties(flip.expression.clone()));

        let is_state = |name: &str| row.model.0.graph.states.iter().any(|state| state.name == name);
        let sticking = story.blames.roundings.first().and_then(|Blame { rounded, .. }| {
            let name = match &rounded.origin {
                Origin::Operation { variable, .. } if is_state(variable) => variable,
                Origin::Store(element) => element,
                _ => return None,
            };
            let Family::Float(float) = rounded.storage.element().family else { return None };
            let is_subnormal =
                rounded.result.real().is_some_and(|real| !real.is_zero() && real.binade() < float.min_exp);
            (is_subnormal && finding.cause == Some(Cause::Underflow))
                .then(|| Self::Sticks(name.clone(), rounded.result.clone()))
        });
        // What grows is not to blame for a tie.
        Ok(tie.or(growth).into_iter().chain(cancellation).chain(sticking).collect())
    }

    /// Whether it takes the place of any format that is not proved to last. On an input that ends, only what soon overflows any format does.
    pub fn rules_out_widening(&self, row: &Search) -> bool {
        row.options.max.is_none() && (row.end().is_none() || matches!(self, Self::Grows(_, Pace::Geometric(_))))
    }
}
