//! The rows of `bound`: their columns, and the words in which a terminal is shown them.

use itertools::Itertools;
use rug::Float;
use rug::float::Round;

use super::page::{aligned, wrap};
use super::row::{Column, Datum, Row};
use super::rows::{identity, integer, number, text};
use crate::base::text::{printable, shorten};
use crate::number::Value;
use crate::search::bound::Bounds;
use crate::search::{Options, Search};

pub const COLUMNS: &[Column] = &[
    text("model"),
    text("params"),
    text("options"),
    text("precision"),
    text("variable"),
    number("bound"),
    number("reached"),
    number("error_bound"),
    number("error_reached"),
    text("overflow"),
    integer("first_overflow"),
    number("limit_cycle"),
    text("witness"),
    text("error_witness"),
    text("overflow_witness"),
    text("cycle_witness"),
    integer("cycle_period"),
    text("detail"),
    text("digest"),
    integer("weight_bits"),
    integer("state_bits"),
];

const DIGITS: usize = 4;
const MOST_NAMED: usize = 100;
const LARGEST: &str = "the largest is";
const CLAUSES: &str = "; ";

/// `paths` are those of its [signals](Bounds::signals), or empty.
pub fn row(search: &Search, bounds: &Bounds, paths: [String; 4]) -> Row {
    let Bounds { variable, proved, never_overflows, obstacle, found } = bounds;
    let Options { max, input_range, .. } = search.options.clone();
    let [model, params, _, _, options, precision, _] =
        identity(search, &Options { max, input_range, ..Options::default() });
    let graph = &search.model.0.graph;
    let reached = |measure: usize| Some(&found.reached[measure]).filter(|witness| !witness.signal.is_empty());
    let shape = graph.shape_of(variable).filter(|shape| shape.len() > 1);
    let clauses = [
        found.overflow.as_ref().map(|overflow| format!("the overflow is in {}", overflow.what)),
        shape.as_ref().filter(|_| !found.overflowing.is_empty()).map(|shape| {
            let mut names = found.overflowing.iter().map(|element| format!("{variable}{}", shape.subscript(*element)));
            let named = names.by_ref().take(MOST_NAMED).join(", ");
            let others = Some(names.count()).filter(|others| *others > 0).map(|others| format!(" and {others} more"));
            format!("signals were found that overflow {named}{}", others.unwrap_or_default())
        }),
        shape
            .zip(reached(0))
            .map(|(shape, witness)| format!("{LARGEST} {variable}{}", shape.subscript(witness.element))),
        reached(0).filter(|witness| witness.value.is_infinite()).map(|witness| {
            format!(
                "a signal leaves {variable} infinite or with no value at step {}",
                witness.signal.len() / graph.inputs
            )
        }),
        obstacle.as_ref().map(|obstacle| {
            format!(
                "{} is proved, since {obstacle}",
                if proved[0].is_finite() { "no bound on the error" } else { "no bound" }
            )
        }),
        found.is_cut_short.then(|| "the search ran out of time".to_owned()),
    ];
    let mut data = Vec::from([model, params, options, precision, variable.clone()].map(Datum::Text));
    for (measure, bound) in proved.iter().enumerate() {
        data.extend([Datum::double(*bound), reached(measure).map(|witness| Datum::double(witness.value)).into()]);
    }
    data.extend([
        Datum::text(if found.overflow.is_some() {
            "found"
        } else if *never_overflows {
            "never"
        } else {
            "unknown"
        }),
        found.overflow.as_ref().map(|overflow| Datum::integer(overflow.signal.len() / graph.inputs)).into(),
        found.cycle.as_ref().map(|cycle| Datum::double(cycle.0.value)).into(),
    ]);
    data.extend(paths.map(Datum::text));
    let footprint = search.footprint();
    data.extend([
        found.cycle.as_ref().map(|cycle| Datum::integer(cycle.1)).into(),
        Datum::text(clauses.into_iter().flatten().join(CLAUSES)),
        Datum::text(search.model.digest()),
        footprint.weight_bits.map(Datum::integer).into(),
        footprint.state_bits.map(Datum::integer).into(),
    ]);
    Row::new(COLUMNS, data).with_params(&search.params)
}

/// In a few digits, and still true: a bound goes up, and what was reached goes down.
fn rounded(number: f64, round: Round) -> String {
    let digits = Float::with_val(64, number).to_string_radix_round(10, Some(DIGITS), round);
    Value::Double(digits.parse().unwrap_or(number)).to_string()
}

pub fn rounded_up(number: f64) -> String {
    rounded(number, Round::Up)
}

fn figure(row: &Row, column: &str) -> Option<f64> {
    if let Some(Datum::Number(number)) = row.get(column) { Some(number.to_f64()) } else { None }
}

/// What is proved, what was found, and the gap between.
fn sides(row: &Row, [bound, reached]: [&str; 2]) -> [String; 3] {
    let (bound, reached) = (figure(row, bound).unwrap_or(f64::INFINITY), figure(row, reached));
    let gap = match reached.map(|reached| (bound == reached, bound / reached)) {
        Some((true, _)) => "none".to_owned(),
        Some((_, ratio)) if ratio < 1.0995 => format!("{:.1}%", (100.0 * (ratio - 1.0)).max(0.1)),
        Some((_, ratio)) if ratio < 2.0 => format!("{:.0}%", 100.0 * (ratio - 1.0)),
        Some((_, ratio)) if ratio < 1000.0 => format!("{ratio:.*} times", usize::from(ratio < 10.0)),
        _ => "open".to_owned(),
    };
    [
        if bound.is_finite() { format!("at most {}", rounded_up(bound)) } else { "no bound".to_owned() },
        reached.map_or("nothing".to_owned(), |reached| format!("reaches {}", rounded(reached, Round::Down))),
        gap,
    ]
}

fn of_variable(row: &Row) -> Vec<[String; 5]> {
    let line =
        |name: String, what: &str, [proved, found, gap]: [String; 3]| [name, what.to_owned(), proved, found, gap];
    let cycle = figure(row, "limit_cycle").map(|peak| {
        let verb = if row.text("cycle_period") == "1" { "sticks at" } else { "swings to" };
        line(
            String::new(),
            "in silence",
            [String::new(), format!("{verb} {}", rounded(peak, Round::Down)), String::new()],
        )
    });
    let size = line(shorten(&row.text("variable"), 24), "size", sides(row, ["bound", "reached"]));
    [size, line(String::new(), "error", sides(row, ["error_bound", "error_reached"]))]
        .into_iter()
        .chain(cycle)
        .collect()
}

/// The rows of one model at one precision.
fn of_precision(rows: &[Row], width: usize) -> Vec<String> {
    let (first, options) = (&rows[0], rows[0].text("options").parse().unwrap_or_default());
    let Options { max, input_range, .. } = options;
    let params = first
        .params
        .0
        .iter()
        .filter(|param| param.is_set)
        .map(|param| format!(" {}={}", param.name, param.text))
        .join("");
    let length = max.map_or("any length".to_owned(), |max| format!("up to {max} steps"));
    let (model, precision, range) =
        (shorten(&first.text("model"), 60), first.text("precision"), input_range.join(", "));
    let soonest = rows
        .iter()
        .filter_map(|row| Some((row.text("first_overflow").parse::<u64>().ok()?, row)))
        .min_by_key(|found| found.0);
    let overflow = match soonest {
        Some((0, _)) => "A constant overflows.".to_owned(),
        Some((step, _)) => format!("A signal was found that overflows at step {step}."),
        None if first.text("overflow") == "never" => "It is proved that nothing overflows.".to_owned(),
        None => "No overflow was found, and none is ruled out.".to_owned(),
    };
    let clauses = |row: &Row| {
        row.text("detail").split(CLAUSES).filter(|clause| !clause.is_empty()).map(str::to_owned).collect_vec()
    };
    let is_of_overflow = |clause: &String| clause.starts_with("the overflow");
    let others = rows.iter().flat_map(clauses).filter(|clause| !is_of_overflow(clause) && !clause.starts_with(LARGEST));
    let clauses = soonest.iter().flat_map(|found| clauses(found.1)).filter(is_of_overflow).chain(others).unique();
    let sentences = clauses.map(|clause| format!(" {}{}.", clause[..1].to_uppercase(), &clause[1..])).join("");
    let prose =
        [format!("{model}{params} in {precision}, on signals of {length} within {range}:"), overflow + &sentences];
    let table = aligned(["variable", "what", "proved", "found", "gap"], rows.iter().flat_map(of_variable), width);
    prose.iter().map(|line| wrap(&printable(line), width)).chain(table).collect()
}

pub fn lines(rows: &[Row], width: usize) -> Vec<String> {
    let is_alike =
        |a: &Row, b: &Row| ["model", "params", "precision"].iter().all(|column| a.get(column) == b.get(column));
    rows.chunk_by(is_alike).map(|rows| of_precision(rows, width)).collect_vec().join(&String::new())
}
