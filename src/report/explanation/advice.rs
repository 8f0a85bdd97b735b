//! The remedies, and the table of parts or layers.

use itertools::Itertools;

use super::numbers::Digits;
use super::phrases::{ending, list};
use super::tensors;
use crate::advise::explain::{Advice, Cancellation, Census, Fault, Pace, Recording, Trial, Unwatched};
use crate::advise::lasting::Looped;
use crate::advise::trials::SEEDS;
use crate::base::text::shorten;
use crate::number::{Family, Format, Part, Precision, Storage, Value};
use crate::report::page::aligned;
use crate::search::{Cause, Finding, Outcome, Search};

/// In a longer table, the parts that change nothing share a line.
const MOST_ROWS: usize = 12;
/// So many layers are shown, and so many changes of a remedy are put in words.
const MOST_LAYERS: usize = 4;
const MOST_CHANGES: usize = 4;

fn three_digits(number: f64) -> String {
    Digits(3).show(&Value::Double(format!("{number:.2e}").parse().unwrap_or(number)))
}

fn threshold(search: &Search, advice: &Advice, finding: &Finding) -> String {
    match finding.holds_to() {
        None => "none: every n holds".to_owned(),
        Some(size) if finding.first_failure().is_some() => (size.0 + 1u8).to_string(),
        Some(size) if size < advice.goal => format!("at least {} (the search stopped)", size.0 + 1u8),
        Some(size) if !ending(search, &size).is_empty() => "none: it holds to the end".to_owned(),
        Some(size) => format!("at least {}", size.0 + 1u8),
    }
}

pub fn table(search: &Search, finding: &Finding, advice: &Advice, width: usize) -> Vec<String> {
    let trials = &advice.alone.trials;
    if trials.is_empty() {
        return Vec::new();
    }
    if advice.alone.are_layers {
        return layers(search, advice, width);
    }
    let format = |trial: &Trial| trial.changes.iter().map(|change| &change.1).unique().join(", ");
    let row = |trial: &Trial| [trial.widened.concat(), format(trial), threshold(search, advice, &trial.finding)];
    let is_idle = |trial: &&Trial| trials.len() > MOST_ROWS && trial.finding.first_failure() == finding.first_failure();
    let (idle, shown): (Vec<_>, Vec<_>) = trials.iter().partition(is_idle);
    let mut lines = vec![format!("With one part widened, and the rest as in {}:", search.precision)];
    if !shown.is_empty() {
        lines.extend(aligned(["part", "widened to", "threshold"], shown.into_iter().map(row), width));
    }
    for (format, trials) in
        idle.into_iter().into_group_map_by(|trial| format(trial)).into_iter().sorted_by_key(|group| group.0.clone())
    {
        let parts = trials.iter().map(|trial| trial.widened.concat()).collect_vec();
        lines.push(format!("No change with {format} for {}.", list(&parts)));
    }
    lines
}

fn layers(search: &Search, advice: &Advice, width: usize) -> Vec<String> {
    let trials = &advice.alone.trials;
    let noise = |trial: &Trial| {
        trial.finding.snr_db.map(|snr| if snr.is_nan() { f64::INFINITY } else { 10f64.powf(-snr / 10.0) })
    };
    let total: f64 = trials.iter().filter_map(noise).sum();
    let row = |trial: &Trial| {
        let share = noise(trial).map(|noise| noise / total).filter(|share| share.is_finite());
        [
            shorten(&trial.widened.concat(), 24),
            share.map_or("-".to_owned(), |share| format!("{:.0}%", 100.0 * share)),
            trial.finding.snr_db.map_or("-".to_owned(), three_digits),
            threshold(search, advice, &trial.finding),
        ]
    };
    let heading = format!("With one layer as in {}, and all else wider:", shorten(&search.precision.to_string(), 30));
    let header = ["layer", "share of the error", "snr_db", "threshold"];
    [heading].into_iter().chain(aligned(header, trials.iter().take(MOST_LAYERS).map(row), width)).collect()
}

/// All of them if any has a remedy of its own, and otherwise the worst.
pub fn recordings(recordings: &[Recording], may_ask: bool, width: usize) -> Vec<String> {
    if recordings.is_empty() {
        return Vec::new();
    }
    let failing = recordings.iter().filter(|recording| recording.finding.first_failure().is_some()).count();
    let has_remedies = recordings.iter().any(|recording| recording.remedy.is_some());
    let hint =
        if failing > 0 && may_ask && !has_remedies { "; `--each-recording` seeks a remedy for each" } else { "" };
    let row = |Recording { label, finding, remedy, .. }: &Recording| {
        let verdict = match &finding.outcome {
            Outcome::Fails { size, .. } => format!("fails at {size}"),
            Outcome::Holds(_) => "holds".to_owned(),
            Outcome::Stopped { .. } => "stopped".to_owned(),
        };
        let remedy = remedy.as_ref().map(|remedy| remedy.precision.to_string()).unwrap_or_default();
        [label.clone(), verdict, finding.snr_db.map_or("-".to_owned(), three_digits), remedy]
    };
    let header = ["recording", "verdict", "snr_db", if has_remedies { "remedy" } else { "" }];
    let rows = recordings.iter().take(if has_remedies { usize::MAX } else { MOST_LAYERS }).map(row);
    let heading = format!("Of {} recordings, {failing} fail by themselves{hint}:", recordings.len());
    [heading].into_iter().chain(aligned(header, rows, width)).collect()
}

fn fares(search: &Search, finding: &Finding) -> String {
    match &finding.outcome {
        Outcome::Fails { size, .. } => format!("first fails at {size}"),
        Outcome::Holds(None) => "holds for every n".to_owned(),
        Outcome::Holds(Some(size)) if !ending(search, size).is_empty() => {
            format!("holds to {size}{}", ending(search, size))
        }
        Outcome::Holds(Some(size)) | Outcome::Stopped { holds_to: size, .. } => format!("holds to at least {size}"),
    }
}

pub fn fault(fault: &Fault) -> String {
    let what = match fault {
        Fault::Grows(name, Pace::Geometric(factor)) => format!(
            "{name} grows without bound, by {}% a step, and no format cures that. Scale the state back as it grows, or keep \
             its logarithm",
            three_digits((factor - 1.0) * 100.0)
        ),
        Fault::Grows(name, Pace::Steady(_)) => {
            format!("{name} grows without bound, so more bits only put the failure off. Let it leak, reset or wrap")
        }
        Fault::Cancels(Cancellation { expression, values: [operand, result], .. }) => format!(
            "two large values cancel in `{}`, where {} leaves {}. Rearrange it so that they do not arise",
            shorten(expression, 60),
            three_digits(*operand),
            three_digits(*result)
        ),
        Fault::Sticks(name, value) => format!(
            "{name} sinks to {} and sticks among the subnormals. Scale it up, or flush it to 0 and allow for that",
            Digits(3).show(value)
        ),
        Fault::Ties(expression) => format!(
            "the true value is exactly where `{}` jumps, so that any format is right only by luck. Count in whole numbers, or \
             move the threshold",
            shorten(expression, 60)
        ),
    };
    format!("The equations are at fault: {what}.")
}

/// What a remedy does, as a command.
fn action(search: &Search, trial: &Trial) -> String {
    let (old, new) = (&search.precision, &trial.precision);
    let is_fixed = |name: &str| matches!(name.parse(), Ok(Format { family: Family::Fixed(_), .. }));
    let is_quantised = |name: &str| name.parse().is_ok_and(|storage: Storage| storage.fixed_scale().is_some());
    let mut actions = Vec::new();
    let subject = |name: &Option<String>| name.as_ref().map_or("the format".to_owned(), |name| format!("`{name}`"));
    let by_format = trial.changes.iter().chunk_by(|change| &change.1);
    let groups = by_format
        .into_iter()
        .map(|(format, changes)| (format, list(&changes.map(|change| subject(&change.0)).collect_vec())));
    let groups = groups.map(|(format, subjects)| format!("{subjects} to {format}")).collect_vec();
    let width = |name: &str| name.parse().ok().and_then(|storage: Storage| storage.element().width());
    let keeps_width = |(name, format): &(Option<String>, String)| name.is_none() && width(format) == old.format.width();
    let only_widens = !trial.widened.is_empty()
        && !trial.changes.iter().any(keeps_width)
        && trial.bits(search) > search.footprint().total().unwrap_or(0);
    match trial.changes.len() {
        0 => {}
        _ if trial.widened.is_empty() && trial.changes.iter().all(|change| is_fixed(&change.1)) => {
            actions.push("move the binary point".to_owned());
        }
        _ if trial.widened.is_empty() && trial.changes.iter().all(|change| is_quantised(&change.1)) => {
            actions.push("rescale".to_owned())
        }
        count if count > MOST_CHANGES => actions.push(format!("change the formats of {count} parts or layers")),
        _ => actions.push(format!("{} {}", if only_widens { "widen" } else { "change" }, list(&groups))),
    }
    if new.fused && !old.fused {
        actions.push("round only once in each equation".to_owned());
    }
    let has_accumulator = |precision: &Precision| precision.sets(Part::Accumulator);
    if has_accumulator(new) && !has_accumulator(old) && !trial.widened.contains(&"acc".to_owned()) {
        actions.push("add up in a wider accumulator".to_owned());
    }
    list(&actions)
}

/// How its bits compare with those of the row.
fn price(search: &Search, trial: &Trial) -> String {
    let [old, new] = [search.footprint(), search.at(trial.precision.clone()).footprint()].map(|of| of.total());
    match old.zip(new) {
        _ if trial.widened.is_empty() && new <= old.map(|old| old + old / 100) && new >= old => {
            ", at the same width".to_owned()
        }
        Some((old, new)) if old == new => ", for as many bits".to_owned(),
        Some((old, new)) => format!(", for {new} bits in place of {old}"),
        None => String::new(),
    }
}

/// The words, and the precision as a shell must be given it.
fn offer(search: &Search, opening: &str, action: &str, trial: &Trial) -> [String; 2] {
    let seeds = match search.at(trial.precision.clone()).pinned().is_stochastic() {
        true => format!(", on each of seeds {} to {}", search.seed, search.seed.wrapping_add(SEEDS - 1)),
        false => String::new(),
    };
    let (price, fares, text) = (price(search, trial), fares(search, &trial.finding), trial.precision.to_string());
    let pasted = if text.contains(['<', ' ', '*']) { format!("'{text}'") } else { text };
    [format!("{opening} {action}{price}. It then {fares}{seeds}:"), format!("  -p {pasted}")]
}

pub fn remedies(search: &Search, finding: &Finding, advice: &Advice, census: Option<&Census>) -> Vec<String> {
    if let Some((variable, unwatched)) = finding.zero_reference.as_ref().zip(advice.unwatched.as_ref()) {
        return leave_unwatched(search, variable, unwatched);
    }
    let mut lines = advice.faults.iter().map(fault).collect_vec();
    let others = [
        advice.wider.as_ref().map(|trial| (action(search, trial), trial)),
        advice.rounding.as_ref().map(|trial| ("round to nearest and saturate".to_owned(), trial)),
        advice.stochastic.as_ref().map(|trial| ("round stochastically".to_owned(), trial)),
        advice.scaled.as_ref().map(|trial| ("keep the state in a scaled format".to_owned(), trial)),
    ];
    let offers = advice.remedy.iter().map(|trial| (action(search, trial), trial)).chain(others.into_iter().flatten());
    let offers =
        offers.sorted_by_cached_key(|(_, trial)| (!trial.reaches(&advice.goal), trial.bits(search))).collect_vec();

    let is_cured = offers.first().is_some_and(|(_, trial)| trial.reaches(&advice.goal));
    if advice.is_for_equations && offers.is_empty() {
        lines.push("For a format that lasts to some size all the same, give that as `--max`.".to_owned());
    } else if !is_cured {
        lines.extend(shortfall(search, finding, advice, offers.is_empty()));
    }
    lines.extend(
        offers.first().filter(|_| is_cured).iter().flat_map(|(_, trial)| tensors::lines(search, trial, census)),
    );
    for (position, (action, trial)) in offers.iter().enumerate() {
        let opening = match position {
            0 if !is_cured => "Partial remedy:",
            0 if advice.faults.is_empty() => "Remedy:",
            0 => "If they must stay,",
            _ => "Or",
        };
        lines.extend(offer(search, opening, action, trial));
        let is_looped = |looped: &&Looped| looped.search.precision.to_string() == trial.precision.to_string();
        lines.extend(advice.looped.iter().filter(is_looped).map(looped));
    }
    if advice.is_out_of_time && is_cured {
        lines.push("The search ran out of time, so there may be a cheaper remedy; raise `--timeout`.".to_owned());
    }
    lines
}

pub fn looped(Looped { search, finding }: &Looped) -> String {
    format!("With the signal looped, it {}.", fares(search, finding))
}

/// Why there is no remedy that holds to the goal.
fn shortfall(search: &Search, finding: &Finding, advice: &Advice, is_alone: bool) -> Vec<String> {
    if advice.is_out_of_time {
        return vec!["The search for a remedy ran out of time; raise `--timeout`.".to_owned()];
    }
    if search.is_quantised() && finding.cause != Some(Cause::Model) {
        return vec![format!("No format that its integer kernels can take was found to hold to {}.", advice.goal)];
    }
    let limit = advice.widest.as_ref().map(|Trial { changes, finding, .. }| {
        let format = list(&changes.iter().map(|change| change.1.clone()).unique().collect_vec());
        match &finding.outcome {
            Outcome::Stopped { holds_to, reason } => {
                format!("with every part in {format} the search stopped at {holds_to} ({})", reason.reason())
            }
            _ => format!("with every part in {format} it {}", fares(search, finding)),
        }
    });
    let limit = limit.unwrap_or_else(|| "no part can be widened".to_owned());
    vec![match finding.cause {
        _ if !is_alone => format!("Nothing was shown to hold to {}: {limit}.", advice.goal),
        Some(Cause::Model) if search.against.is_some() => {
            format!("No wider precision helps, since these equations do not give what `--against` has: {limit}.")
        }
        Some(Cause::Model) => format!("No wider precision helps, since the model itself is wrong: {limit}."),
        _ => format!("No wider precision was found to help: {limit}."),
    }]
}

fn leave_unwatched(search: &Search, variable: &str, Unwatched { watch, finding }: &Unwatched) -> Vec<String> {
    vec![
        format!(
            "The reference of `{variable}` is 0 so far, as that of a compensation is. The tolerance is a share of it, so any \
             rounding fails, and more bits would help only by luck."
        ),
        format!("Remedy: do not watch `{variable}`. It then {}:", fares(search, finding)),
        format!("  --watch {}", watch.join(",")),
    ]
}
