//! What `explain` found, in plain words.

mod advice;
mod census;
mod filter;
mod numbers;
mod phrases;
mod ranges;
mod story;
mod tensors;

use itertools::Itertools;

use self::phrases::ending;
pub use self::phrases::subject;
use super::page::wrap;
use crate::advise::explain::{Explanation, Sign};
use crate::base::text::{printable, shorten};
use crate::judge::Criterion;
use crate::search::{Cause, Outcome};

/// Tables and indented lines are broken only to fit `width`.
pub fn text(explanation: &Explanation, width: usize) -> String {
    let Explanation { search, finding, story, census, ranges, advice, is_network, .. } = explanation;
    let mut sections = vec![verdict(explanation)];
    sections.extend(advice.iter().map(|advice| advice::remedies(search, finding, advice, census.as_ref())));
    sections.extend(explanation.filter.iter().map(|filter| filter::lines(filter, width)));
    let has_remedy = advice.as_ref().is_some_and(|advice| advice.remedy.is_some());
    sections.push(advice::recordings(&explanation.recordings, has_remedy, width));
    sections.push(story::lines(search, finding, story.as_ref(), *is_network));
    sections.extend(advice.iter().map(|advice| advice::table(search, finding, advice, width)));
    if let Some(census) = census {
        // The variables of a network would fill many screens.
        sections.extend((!is_network).then(|| census::table(census, width)));
        sections.push(census::growths(search, census, *is_network));
    }
    sections.extend(ranges.iter().map(|ranges| ranges::table(ranges, *is_network, width)));
    let section = |lines: &Vec<String>| lines.iter().map(|line| wrap(&printable(line), width) + "\n").join("");
    sections.iter().filter(|lines| !lines.is_empty()).map(section).join("\n")
}

fn verdict(
    Explanation { search, finding, story, advice, held_to, looped, is_network, .. }: &Explanation,
) -> Vec<String> {
    let (subject, detail) = (subject(search), &finding.detail);
    let relation = match search.criterion {
        Criterion::Agree => "on all steps but",
        _ if search.options.tolerance.as_ref().is_some_and(|tolerance| tolerance.decibels().is_some()) => {
            "to a signal-to-noise ratio below"
        }
        _ => "by more than",
    };
    let tolerance = search.options.tolerance.as_ref().map(|tolerance| format!(" {relation} {tolerance}"));
    let snr = finding.snr_db.filter(|snr| snr.is_finite()).map(|snr| format!(" The whole run has {snr:.1} dB."));
    let snr = snr.unwrap_or_default();
    let mut lines = vec![
        match &finding.outcome {
            Outcome::Fails { size, .. } if let Some(end) = held_to => format!(
                "{subject} holds to the end of the signal, at n = {end}, but that will not last: with the signal looped, it \
                 fails at n = {size}."
            ),
            Outcome::Fails { size, .. } => format!("{subject} fails at n = {size}.{snr}"),
            Outcome::Holds(Some(size)) => format!("{subject} holds up to n = {size}{}.{snr}", ending(search, size)),
            Outcome::Holds(None) => format!("{subject} holds for every n: {detail}."),
            Outcome::Stopped { holds_to, .. } => {
                format!("{subject} holds to at least n = {holds_to}, where the search stopped: {detail}.")
            }
        },
        format!(
            "Task: {}. Criterion: {}{}.",
            shorten(&search.the_task().name, 60),
            search.criterion,
            tolerance.unwrap_or_default()
        ),
    ];
    if finding.growth_db.is_some() {
        lines.push(format!("But {detail}. {}", looped.iter().map(advice::looped).join("")).trim_end().to_owned());
    }
    if search.against.is_some() {
        let against = shorten(&search.options.against.join(", "), 60);
        lines.push(format!("Against: {against}. The errors below are those from {}.", search.reference()));
    }
    // That of a lone recording would only repeat the threshold.
    let witness = finding.witness().filter(|_| search.the_task().signal().is_none_or(|signal| signal.count() > 1));
    lines.extend(witness.map(|witness| format!("Witness: {}", shorten(witness, 400))));
    lines.extend(finding.cause.map(|cause| {
        let meaning = match cause {
            Cause::Weights => "A weight overflows its format",
            Cause::Nan => "A result is not a number",
            Cause::Overflow => "A value outgrows its format",
            Cause::Underflow => "A value is too small for its format",
            Cause::Collapse => "The state no longer tells one size from another",
            Cause::Model => "The model itself is wrong",
            Cause::Rounding => "The errors grow too large",
            Cause::Unknown => "It could not be found",
        };
        // There the detail is the departure, which has a sentence of its own.
        let departure = story.as_ref().and_then(|story| story.departure.as_ref());
        let is_repeat = cause == Cause::Rounding
            && search.criterion != Criterion::Agree
            && departure.is_some_and(|departure| departure.sign == Sign::Fails);
        // So has a reference of 0, if the remedy is not to watch it.
        let is_advised = advice.as_ref().is_some_and(|advice| advice.unwatched.is_some());
        let is_repeat = is_repeat && (finding.zero_reference.is_none() || is_advised);
        let is_told = *is_network && story.as_ref().is_some_and(|story| story.departure.is_some());
        let is_repeat = is_repeat || is_told;
        let detail = if detail.is_empty() || is_repeat { String::new() } else { format!(" ({detail})") };
        format!("Cause: {cause}. {meaning}{detail}.")
    }));
    lines
}
