//! What the equations do that no choice of format should have to make up for.

use super::{Origin, Story};
use crate::advise::survey::{Cancellation, Survey};
use crate::advise::trend::Pace;
use crate::number::{Family, Value};
use crate::search::{Cause, Finding, Search};

pub enum Fault {
    /// This element of a state grows without bound.
    Grows(String, Pace),
    Cancels(Cancellation),
    /// In this variable, a subnormal that should shrink is rounded back to itself.
    Sticks(String, Value),
}

impl Fault {
    /// Those that the failure of `row` is blamed on.
    pub(super) fn find(row: &Search, finding: &Finding, story: Option<&Story>, survey: &Survey) -> Vec<Self> {
        // A network that reads words counts by design.
        let is_blamed = row.criterion.watches() && finding.cause != Some(Cause::Model);
        let Some(story) = story.filter(|_| is_blamed) else { return Vec::new() };
        let blamed = story.blames.iter().filter_map(|blame| match &blame.rounded.origin {
            Origin::Operation { variable, .. } => Some(variable.as_str()),
            Origin::Store(element) => element.split('[').next(),
            _ => None,
        });
        let growth = blamed.filter_map(|name| survey.growths.iter().find(|growth| growth.0 == name)).next();
        let growth = growth.map(|(_, element, pace)| Self::Grows(element.clone(), *pace));

        // A difference of two numbers in fixed point is exact, and so is as good as they are.
        let is_float = |name: &str| matches!(row.pinned().format_of(name).family, Family::Float(_));
        let cancellation = survey.cancellation.clone().filter(|found| is_float(&found.variable));
        let cancellation = cancellation.filter(|_| matches!(finding.cause, Some(Cause::Rounding | Cause::Collapse)));

        let sticking = story.blames.first().and_then(|blame| {
            let rounded = &blame.rounded;
            let Origin::Operation { variable, applied: Some((_, operands)), .. } = &rounded.origin else { return None };
            let Family::Float(float) = rounded.storage.element().family else { return None };
            let is_subnormal =
                rounded.result.real().is_some_and(|real| !real.is_zero() && real.binade() < float.min_exp);
            let is_stuck = operands.contains(&rounded.result) && rounded.truth != rounded.result;
            (is_subnormal && is_stuck).then(|| Self::Sticks(variable.clone(), rounded.result.clone()))
        });
        growth.into_iter().chain(cancellation.map(Self::Cancels)).chain(sticking).collect()
    }

    /// Whether any format would soon overflow, so that a wider one is no cure.
    pub fn is_beyond_formats(&self) -> bool {
        matches!(self, Self::Grows(_, Pace::Geometric(_)))
    }
}
