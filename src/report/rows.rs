//! The columns of each CSV file. Scripts rely on them, so they never change.

use super::changed::digest;
use super::{Layout, Recorded};
use crate::advise::explain::Explanation;
use crate::base::alphabet::Alphabet;
use crate::exec::Sample;
use crate::number::{Family, Format, Precision, Value};
use crate::search::{Finding, Outcome, Search, Stop, Tally};

pub const SWEEP: Layout = Layout {
    columns: &[
        "model",
        "params",
        "task",
        "criterion",
        "options",
        "precision",
        "bits",
        "significand",
        "seed",
        "status",
        "first_failure",
        "log2_first_failure",
        "holds_to",
        "method",
        "cause",
        "witness",
        "max_error",
        "rms_error",
        "detail",
        "digest",
    ],
    numeric: &[
        "bits",
        "significand",
        "seed",
        "first_failure",
        "log2_first_failure",
        "holds_to",
        "max_error",
        "rms_error",
    ],
    hidden: &["options", "bits", "significand", "log2_first_failure", "method", "task", "criterion", "digest"],
    if_varied: &["params", "seed"],
};

pub const EACH: Layout = Layout {
    columns: &["model", "params", "precision", "seed", "n", "words", "correct", "error"],
    numeric: &["seed", "n", "words", "correct", "error"],
    hidden: &[],
    if_varied: &["params", "seed"],
};

pub const EXPLAIN: Layout = Layout::plain(
    &["role", "widened", "precision", "status", "first_failure", "holds_to", "witness"],
    &["first_failure", "holds_to"],
);

pub const CHECK: Layout = Layout {
    columns: &["row", "model", "params", "precision", "was", "now"],
    numeric: &[],
    hidden: &[],
    if_varied: &["params"],
};

pub const TRACE: Layout = Layout {
    columns: &["precision", "step", "symbol", "variable", "index", "value", "exact"],
    numeric: &["step", "index", "value", "exact"],
    hidden: &[],
    if_varied: &["index"],
};

pub const CALC: Layout = Layout {
    columns: &["expression", "precision", "value", "exact"],
    numeric: &["value", "exact"],
    hidden: &[],
    if_varied: &[],
};

pub const TRAIN: Layout = Layout::plain(
    &["cell", "task", "hidden", "max", "seed", "status", "updates", "loss"],
    &["hidden", "max", "seed", "updates", "loss"],
);

pub const LOSS: Layout = Layout::plain(&["updates", "loss"], &["updates", "loss"]);

pub fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// The four cells that `check` compares: `status`, `first_failure`, `holds_to` and `witness`.
pub fn verdict(finding: &Finding) -> [String; 4] {
    let status = match finding.outcome {
        Outcome::Fails { .. } => "fails",
        Outcome::Holds(_) => "holds",
        Outcome::Stopped { .. } => "stopped",
    };
    let holds_to = finding.holds_to().map_or("inf".to_owned(), |size| size.to_string());
    [status.to_owned(), text(finding.first_failure()), holds_to, text(finding.witness())]
}

/// The cells that say which row it is: `model`, `params`, `task`, `criterion`, `options`, `precision` and `seed`.
pub fn identity(search: &Search) -> [String; 7] {
    let Search { model, params, criterion, options, precision, seed, .. } = search;
    let cells: [&dyn ToString; 7] =
        [&model.0.name, params, &search.the_task().name, criterion, options, precision, seed];
    cells.map(|cell| cell.to_string())
}

pub fn sweep(search: &Search, finding: &Finding) -> Vec<String> {
    sweep_with_digest(search, finding, digest(search))
}

pub fn sweep_with_digest(search: &Search, finding: &Finding, digest: String) -> Vec<String> {
    let [status, first_failure, holds_to, witness] = verdict(finding);
    let cause = match finding.outcome {
        Outcome::Stopped { reason: Stop::Timeout | Stop::OutOfReach | Stop::Spent, .. } => "timeout".to_owned(),
        Outcome::Stopped { .. } => "memory".to_owned(),
        _ => text(finding.cause),
    };
    let error = |which: usize| text(finding.errors.map(|errors| Value::Double(errors[which])));
    let [model, params, task, criterion, options, precision, seed] = identity(search);
    vec![
        model,
        params,
        task,
        criterion,
        options,
        precision,
        text(search.precision.format.width()),
        text(search.precision.format.significand()),
        seed,
        status,
        first_failure,
        text(finding.first_failure().map(|size| Value::Double(size.log2()))),
        holds_to,
        if finding.proved { "proved" } else { "exhaustive" }.to_owned(),
        cause,
        witness,
        error(0),
        error(1),
        finding.detail.clone(),
        digest,
    ]
}

pub fn each(search: &Search, tally: &Tally) -> Vec<String> {
    vec![
        search.model.0.name.clone(),
        search.params.to_string(),
        search.precision.to_string(),
        search.seed.to_string(),
        tally.size.to_string(),
        tally.words.to_string(),
        tally.correct.to_string(),
        text(tally.error.map(Value::Double)),
    ]
}

/// A row that has moved, and its verdict `now`.
pub fn check(Recorded { origin, search, verdict, .. }: &Recorded, now: &[String; 4]) -> Vec<String> {
    let [was, now] = in_words([verdict, now]);
    vec![origin.clone(), search.model.0.name.clone(), search.params.to_string(), search.precision.to_string(), was, now]
}

/// Two verdicts that differ, each in a few words.
fn in_words(verdicts: [&[String; 4]; 2]) -> [String; 2] {
    let brief = |[status, first_failure, holds_to, witness]: &[String; 4]| match status.as_str() {
        "fails" => format!("fails at {first_failure} on {witness}"),
        "holds" => format!("holds to {holds_to}"),
        _ => format!("holds to at least {holds_to}"),
    };
    if brief(verdicts[0]) == brief(verdicts[1]) { verdicts.map(|cells| cells.join(", ")) } else { verdicts.map(brief) }
}

/// The row as given, each part widened alone, and then the remedies.
pub fn explain(explanation: &Explanation) -> Vec<Vec<String>> {
    let Explanation { search, finding, advice, .. } = explanation;
    let row = |role: &str, widened: &[String], precision: &Precision, finding: &Finding| {
        let widened = if widened.is_empty() { "none".to_owned() } else { widened.join(" ") };
        [role.to_owned(), widened, precision.to_string()].into_iter().chain(verdict(finding)).collect()
    };
    let trials = advice.iter().flat_map(|advice| {
        let alone = advice.alone.iter().map(|trial| ("alone", trial));
        let remedies = advice.moved_point.iter().chain(&advice.remedy);
        let remedies = ["remedy", "wider"].into_iter().zip(remedies);
        alone.chain(remedies).chain(advice.rounding.iter().map(|trial| ("rounding", trial)))
    });
    let trials = trials.map(|(role, trial)| row(role, &trial.widened, &trial.precision, &trial.finding));
    [row("given", &[], &search.precision, finding)].into_iter().chain(trials).collect()
}

fn exact(value: &Value, format: &Format) -> String {
    value.exact_text(format.family == Family::Exact)
}

/// A row for each element.
pub fn trace(precision: &Precision, alphabet: &Alphabet, sample: &Sample<'_>) -> impl Iterator<Item = Vec<String>> {
    sample.values.iter().enumerate().map(|(index, value)| {
        vec![
            precision.to_string(),
            sample.step.to_string(),
            text(sample.symbol.map(|symbol| alphabet.name(symbol))),
            sample.variable.name.clone(),
            index.to_string(),
            value.to_string(),
            exact(value, &sample.variable.format),
        ]
    })
}

pub fn calc(expression: &str, precision: &Precision, value: &Value) -> Vec<String> {
    vec![
        expression.to_owned(),
        precision.to_string(),
        value.to_string(),
        exact(value, &precision.format_of(crate::cell::READOUT)),
    ]
}
