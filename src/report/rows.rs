//! Each kind of row: its columns, and what goes in them. Scripts rely on the columns, so new ones go at the end.

use super::arrays::Coded;
use super::changed::digest;
use super::results::Recorded;
use super::row::{Column, ColumnType, Datum, Row};
use crate::advise::explain::{Explanation, Recording};
use crate::advise::trials::Candidate;
use crate::exec::Sample;
use crate::number::{Family, Format, Precision, Value};
use crate::search::{Finding, Options, Outcome, Search, Stop, Tally};

pub(super) const fn text(name: &'static str) -> Column {
    Column::new(name, ColumnType::Text)
}

pub(super) const fn integer(name: &'static str) -> Column {
    Column::new(name, ColumnType::Integer)
}

pub(super) const fn number(name: &'static str) -> Column {
    Column::new(name, ColumnType::Number)
}

const fn digits(name: &'static str) -> Column {
    Column::new(name, ColumnType::Digits)
}

pub const SWEEP: &[Column] = &[
    text("model"),
    text("params"),
    text("task"),
    text("criterion"),
    text("options"),
    text("precision"),
    integer("bits"),
    integer("significand"),
    integer("seed"),
    text("status"),
    integer("first_failure"),
    number("log2_first_failure"),
    integer("holds_to"),
    text("method"),
    text("cause"),
    text("witness"),
    number("max_error"),
    number("rms_error"),
    text("detail"),
    text("digest"),
    number("snr_db"),
    integer("flips"),
    integer("weight_bits"),
    integer("state_bits"),
    integer("value_bits"),
    number("growth_db"),
    text("recording"),
];

pub const EXPORT: &[Column] =
    &[text("name"), text("role"), text("format"), text("shape"), integer("bits"), integer("fraction_bits")];

pub const EACH: &[Column] = &[
    text("model"),
    text("params").if_varied(),
    text("precision"),
    integer("seed").if_varied(),
    integer("n"),
    integer("words"),
    integer("correct"),
    number("error"),
];

pub const EXPLAIN: &[Column] = &[
    text("role"),
    text("widened"),
    text("precision"),
    text("status"),
    integer("first_failure"),
    integer("holds_to"),
    text("witness"),
    number("snr_db"),
    integer("total_bits"),
    text("recording"),
];

pub const CHECK: &[Column] =
    &[text("row"), text("model"), text("params").if_varied(), text("precision"), text("was"), text("now")];

pub const TRACE: &[Column] = &[
    text("precision"),
    integer("step"),
    text("symbol"),
    text("variable"),
    integer("index").if_varied(),
    number("value"),
    digits("exact"),
];

pub const CALC: &[Column] = &[text("expression"), text("precision"), number("value"), digits("exact")];

pub const TRAIN: &[Column] = &[
    text("cell"),
    text("task"),
    integer("hidden"),
    integer("max"),
    integer("seed"),
    text("status"),
    integer("updates"),
    digits("loss"),
];

pub const LOSS: &[Column] = &[integer("updates"), number("loss")];

pub const FORMATS: &[Column] = &[
    text("name"),
    integer("bits"),
    integer("significand"),
    digits("largest"),
    digits("smallest"),
    text("description"),
];

pub const MODELS: &[Column] = &[text("name"), text("task"), text("params"), text("description")];

pub const TASKS: &[Column] = &[text("name"), text("members"), text("near_misses"), text("description")];

pub const MACHINES: &[Column] =
    &[text("name"), integer("states"), integer("counters"), integer("stacks"), text("description")];

pub const RUNTIMES: &[Column] = &[text("name"), text("recipes"), text("checked"), text("matched"), text("description")];

/// `status`, `first_failure`, `holds_to` and `witness`.
pub fn verdict(finding: &Finding) -> [Datum; 4] {
    let status = match finding.outcome {
        Outcome::Fails { .. } => "fails",
        Outcome::Holds(_) => "holds",
        Outcome::Stopped { .. } => "stopped",
    };
    [
        Datum::text(status),
        finding.first_failure().cloned().map(Datum::Integer).into(),
        finding.holds_to().map_or(Datum::Infinite, Datum::Integer),
        finding.witness().map(Datum::text).into(),
    ]
}

/// The cells that say which row it is: `model`, `params`, `task`, `criterion`, `options`, `precision` and `seed`.
pub fn identity(search: &Search, options: &Options) -> [String; 7] {
    let Search { model, params, criterion, precision, seed, .. } = search;
    let set = params.0.iter().filter(|param| param.is_set).map(|param| param.name.clone()).collect();
    let options = &Options { set, ..options.clone() };
    let cells: [&dyn ToString; 7] =
        [&model.0.name, params, &search.the_task().name, criterion, options, precision, seed];
    cells.map(|cell| cell.to_string())
}

/// `options` are those of the search, unless the row is one of an earlier release.
pub fn sweep(search: &Search, options: &Options, finding: &Finding) -> Row {
    sweep_with_digest(search, options, finding, &digest(search))
}

pub fn sweep_with_digest(search: &Search, options: &Options, finding: &Finding, digest: &str) -> Row {
    let [status, first_failure, holds_to, witness] = verdict(finding);
    let cause = match finding.outcome {
        Outcome::Stopped { reason: Stop::Timeout | Stop::OutOfReach | Stop::Spent, .. } => Datum::text("timeout"),
        Outcome::Stopped { reason: Stop::Ended, .. } => Datum::text("ended"),
        Outcome::Stopped { reason: Stop::Reference, .. } => Datum::text("reference"),
        Outcome::Stopped { reason: Stop::Memory | Stop::TooLarge, .. } => Datum::text("memory"),
        _ => finding.cause.map(Datum::text).into(),
    };
    let footprint = search.footprint();
    let error = |which: usize| finding.errors.map(|errors| Datum::double(errors[which])).into();
    let [model, params, task, criterion, options, precision, _] = identity(search, options).map(Datum::Text);
    let data = vec![
        model,
        params,
        task,
        criterion,
        options,
        precision,
        search.precision.format.width().map(Datum::integer).into(),
        search.precision.format.significand().map(Datum::integer).into(),
        Datum::integer(search.seed),
        status,
        first_failure,
        finding.first_failure().map(|size| Datum::double(size.log2())).into(),
        holds_to,
        Datum::text(if finding.proved { "proved" } else { "exhaustive" }),
        cause,
        witness,
        error(0),
        error(1),
        Datum::text(&finding.detail),
        Datum::text(digest),
        finding.snr_db.map(Datum::double).into(),
        finding.flips.map(Datum::integer).into(),
        footprint.weight_bits.map(Datum::integer).into(),
        footprint.state_bits.map(Datum::integer).into(),
        footprint.value_bits.map(Datum::integer).into(),
        finding.growth_db.map(Datum::double).into(),
        search.recording_label().map(Datum::text).into(),
    ];
    let mut row = Row::new(SWEEP, data).with_params(&search.params).with_finding(finding);
    row.joins_recordings = search.the_task().signal().is_some() && search.recordings().len() > 1;
    row
}

/// A row records no headroom that it lacks.
pub fn minimize(Candidate { search, finding, headroom }: &Candidate, options: &Options) -> Row {
    let (mut finding, mut options) = (finding.clone(), options.clone());
    if let Some(lack) = headroom.lack() {
        finding.detail = format!("refused by `--headroom`: {lack}");
        options.headroom = None;
    }
    let mut row = sweep(search, &options, &finding);
    row.shows_bits = true;
    row
}

pub fn each(search: &Search, tally: Tally) -> Row {
    let data = vec![
        Datum::text(&search.model.0.name),
        Datum::text(&search.params),
        Datum::text(&search.precision),
        Datum::integer(search.seed),
        Datum::integer(tally.size),
        Datum::integer(tally.words),
        Datum::integer(tally.correct),
        tally.error.map(Datum::double).into(),
    ];
    Row::new(EACH, data).with_params(&search.params)
}

/// A row that has moved, with what it was and is now, in words.
pub fn check(Recorded { origin, search, .. }: &Recorded, [was, now]: [String; 2]) -> Row {
    let data = vec![
        Datum::text(origin),
        Datum::text(&search.model.0.name),
        Datum::text(&search.params),
        Datum::text(&search.precision),
        Datum::Text(was),
        Datum::Text(now),
    ];
    Row::new(CHECK, data).with_params(&search.params)
}

/// The row as given, each part widened alone, and then the remedies.
pub fn explain(explanation: &Explanation) -> Vec<Row> {
    let Explanation { search, finding, advice, recordings, .. } = explanation;
    let row = |role: &str, widened: &[String], precision: &Precision, finding: &Finding, label: Option<&String>| {
        let widened = if widened.is_empty() { "none".to_owned() } else { widened.join(" ") };
        let mut data = vec![Datum::text(role), Datum::Text(widened), Datum::text(precision)];
        data.extend(verdict(finding));
        let bits = search.at(precision.clone()).footprint().total();
        data.extend([
            finding.snr_db.map(Datum::double).into(),
            bits.map(Datum::integer).into(),
            label.map(Datum::text).into(),
        ]);
        Row::new(EXPLAIN, data).with_finding(finding)
    };
    let trials = advice.iter().flat_map(|advice| {
        let role = if advice.alone.are_layers { "layer" } else { "alone" };
        let alone = advice.alone.trials.iter().map(move |trial| (role, trial));
        let remedies = [
            ("remedy", &advice.remedy),
            ("wider", &advice.wider),
            ("rounding", &advice.rounding),
            ("stochastic", &advice.stochastic),
            ("scaled", &advice.scaled),
        ];
        alone.chain(remedies.into_iter().filter_map(|(role, trial)| Some((role, trial.as_ref()?))))
    });
    let trials = trials.map(|(role, trial)| row(role, &trial.widened, &trial.precision, &trial.finding, None));
    let recordings = recordings.iter().flat_map(|Recording { label, finding, remedy, .. }| {
        let remedy =
            remedy.iter().map(|of| row("recording_remedy", &of.widened, &of.precision, &of.finding, Some(label)));
        [row("recording", &[], &search.precision, finding, Some(label))].into_iter().chain(remedy).collect::<Vec<_>>()
    });
    [row("given", &[], &search.precision, finding, None)].into_iter().chain(trials).chain(recordings).collect()
}

fn exact(value: &Value, format: &Format) -> Datum {
    Datum::Digits(value.exact_text(format.family == Family::Exact))
}

/// A row for each element.
pub fn trace(precision: &str, symbol: Option<&str>, sample: &Sample<'_>) -> impl Iterator<Item = Row> {
    sample.values.iter().enumerate().map(move |(index, value)| {
        let data = vec![
            Datum::Text(precision.to_owned()),
            Datum::integer(sample.step),
            symbol.map(Datum::text).into(),
            Datum::Text(sample.variable.name.clone()),
            Datum::integer(index),
            Datum::number(value.clone()),
            exact(value, &sample.variable.format),
        ];
        Row::new(TRACE, data)
    })
}

pub fn export(array: &Coded) -> Row {
    let data = vec![
        Datum::text(&array.name),
        Datum::text(array.role.name()),
        Datum::text(&array.format_name),
        Datum::text(array.shape_text()),
        Datum::integer(array.bits),
        array.fraction_bits().map(Datum::integer).into(),
    ];
    Row::new(EXPORT, data)
}

pub fn calc(expression: &str, precision: &Precision, value: Value) -> Row {
    let exact = exact(&value, &precision.format_of(crate::graph::READOUT));
    Row::new(CALC, vec![Datum::text(expression), Datum::text(precision), Datum::number(value), exact])
}
