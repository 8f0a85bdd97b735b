//! What is wrong with the tensors of a quantised network, going by what a remedy does to them.

use itertools::Itertools;

use super::numbers::Digits;
use crate::advise::explain::{Census, Stall, Stretch, Trial};
use crate::base::text::count;
use crate::number::{Storage, Value};
use crate::search::Search;

const MOST_TENSORS: usize = 4;

fn show(number: f64) -> String {
    Digits(3).show(&Value::Double(format!("{number:.2e}").parse().unwrap_or(number)))
}

/// The least and the greatest value.
fn ends(storage: Storage) -> [f64; 2] {
    match storage {
        Storage::Scaled(scaled) => scaled.ends().unwrap_or_default().map(f64::from),
        Storage::Plain(format) => format.ends(),
    }
}

/// Of a tensor that goes from `old` to `new`.
fn fault(name: &str, [old, new]: [Storage; 2], census: Option<&Census>) -> Option<String> {
    let (ratio, bits) = (new.step()? / old.step()?, old.element().width()?);
    let summary = census.and_then(|census| census.variables.iter().find(|summary| summary.variable.name == name));
    let [low, high] = ends(old).map(show);
    let saturates = summary.and_then(|summary| summary.first_overflow).map_or(String::new(), |step| {
        format!("`{name}` saturates at its int{bits} limits of {low} and {high}, first at step {step}. ")
    });
    Some(if new.element().width()? > bits {
        format!("{saturates}No scale was found at which {bits} bits will do for `{name}`.")
    } else if ratio > 1.0 {
        let more = count(ratio.log2().ceil() as usize, "more integer bit");
        format!("{saturates}The range of `{name}` is too narrow: give it {ratio} times its scale, or {more}.")
    } else if ratio < 1.0 {
        format!(
            "The range of `{name}` is too wide, and so its step too coarse: 1/{} of its scale will do.",
            1.0 / ratio
        )
    } else {
        return None;
    })
}

fn stall(Stall { element, stretch: Stretch { steps, value, reference } }: &Stall) -> String {
    format!(
        "{} stalls at {} from step {} to step {}, while the reference goes on to {}: each change is below half a step.",
        element.name(),
        show(*value),
        steps[0],
        steps[1],
        show(reference[1])
    )
}

pub fn lines(search: &Search, remedy: &Trial, census: Option<&Census>) -> Vec<String> {
    let (old, new) = (search.pinned(), search.at(remedy.precision.clone()).pinned());
    let changes =
        search.model.0.graph.variables().unique().map(|name| (name, [&old, &new].map(|of| of.variable(name))));
    let changes = changes.filter(|(_, [old, _])| search.is_quantised() || old.fixed_scale().is_some()).collect_vec();
    let is_finer = changes.iter().any(|(_, [old, new])| new.step().is_some() && new.step() < old.step());
    let stalled = census.and_then(|census| census.stall.as_ref()).filter(|_| is_finer).map(stall);
    let faults = changes.into_iter().filter_map(|(name, storages)| fault(name, storages, census));
    stalled.into_iter().chain(faults.take(MOST_TENSORS)).collect()
}
