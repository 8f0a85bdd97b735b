//! The table of variables over a whole signal, and the elements that grow.

use itertools::Itertools;

use super::numbers::Digits;
use super::phrases::list;
use crate::advise::explain::{Census, Estimate, Growth, Limit, Pace, Summary};
use crate::base::text::count;
use crate::number::Value;
use crate::report::page::aligned;
use crate::search::Search;

/// How many growing elements are described, and how many more are named.
const MOST_GROWTHS: usize = 3;
const MOST_NAMES: usize = 12;

fn show(number: f64, digits: usize) -> String {
    Digits(digits).show(&Value::Double(number + 0.0))
}

pub fn table(Census { recordings, steps, stop, variables, .. }: &Census, width: usize) -> Vec<String> {
    let of_several = if *recordings > 1 { format!(" of {recordings} recordings") } else { String::new() };
    let extent = count(*steps as usize, "step") + &of_several;
    let heading = match stop {
        None => format!("Over all {extent}:"),
        Some(stop) => format!("Over the first {extent} only ({}):", stop.advice()),
    };
    let row = |Summary { variable, ranges, errors, overflows, first_overflow }: &Summary| {
        let [own, reference] = ranges.map(|[low, high]| format!("{} to {}", show(low, 5), show(high, 5)));
        let [largest, rms] = errors.summary().map(|error| show(error, 3));
        let first =
            first_overflow.filter(|_| *recordings == 1).map(|step| format!(", from step {step}")).unwrap_or_default();
        [variable.name.clone(), own, reference, largest, rms, format!("{overflows}{first}")]
    };
    let header = ["variable", "range", "in the reference", "max error", "rms error", "overflows"];
    [heading].into_iter().chain(aligned(header, variables.iter().map(row), width)).collect()
}

pub fn growths(search: &Search, Census { growths, .. }: &Census, is_brief: bool) -> Vec<String> {
    if is_brief {
        // Of thousands of elements, some will seem to grow by chance.
        return growths
            .iter()
            .filter(|growth| growth.met.is_some())
            .take(1)
            .flat_map(|growth| describe(search, growth).into_iter().take(1))
            .collect();
    }
    if growths.is_empty() {
        return vec!["No state element is seen to grow without bound.".to_owned()];
    }
    let (first, rest) = growths.split_at(growths.len().min(MOST_GROWTHS));
    let mut lines = first.iter().flat_map(|growth| describe(search, growth)).collect_vec();
    let mut names = rest.iter().take(MOST_NAMES).map(|growth| growth.element.name()).collect_vec();
    names.extend((rest.len() > MOST_NAMES).then(|| count(rest.len() - MOST_NAMES, "other")));
    lines.extend((!rest.is_empty()).then(|| format!("Also growing: {}.", list(&names))));
    lines
}

fn fate(Limit { step, stall }: &Limit) -> String {
    // More digits would claim more than an estimate knows.
    let step = show(format!("{step:.2e}").parse().unwrap_or(*step), 3);
    stall.map_or(format!("overflow near step {step}"), |value| format!("stall at {} near step {step}", show(value, 5)))
}

fn describe(search: &Search, Growth { element, recording, pace, reaches, estimate, met }: &Growth) -> Vec<String> {
    let pace = match *pace {
        Pace::Steady(rate) => format!("it counts by {}{} a step", if rate > 0.0 { "+" } else { "" }, show(rate, 3)),
        Pace::Geometric(factor) => format!("it gains {}% a step", show((factor - 1.0) * 100.0, 3)),
    };
    let (name, reaches) = (element.name(), show(*reaches, 5));
    let estimate = estimate.map(|Estimate { format, soonest, latest }| {
        let precision = search.pinned();
        let format = precision.name_of(format).unwrap_or("its format");
        let fates = [soonest, latest].iter().map(fate).dedup().join(", or at the latest ");
        format!("  estimate: in {format} it would {fates}")
    });
    let met = match *met {
        Some(Limit { step, stall: Some(value) }) => {
            format!("it stalls, and from step {step} on never passes {}", show(value, 5))
        }
        Some(Limit { step, stall: None }) => format!("it overflows at step {step}"),
        None => "it has not stalled or overflowed by the end".to_owned(),
    };
    let on = recording.as_ref().map(|recording| format!(" on {recording}")).unwrap_or_default();
    let opening = format!("{name} keeps growing{on}: in the reference {pace}, and reaches {reaches}.");
    [opening].into_iter().chain(estimate).chain([format!("  measured: {met}")]).collect()
}
