//! Thresholds against significant bits, or against a param.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::figure::{Figure, Panel, Scale, Series, Style};
use super::labels::{differences, parts};
use crate::number::{Family, Precision};
use crate::search::{Finding, Search};

/// The kind of a precision without its size: `float`, `fixed point:rtz+fma`.
fn family(precision: &Precision) -> String {
    let text = precision.to_string();
    let kind = match precision.format.family {
        Family::Float(float) if float.subnormals => "float",
        Family::Float(_) => "MPFR",
        _ if text.to_lowercase().starts_with("ap_") => "ap_fixed",
        _ => "fixed point",
    };
    format!("{kind}{}", &text[text.find([':', '+']).unwrap_or(text.len())..])
}

/// The param that takes the most values within one model, if any takes more than one.
fn swept_param(rows: &[(Search, Finding)]) -> Option<&str> {
    let settings = rows
        .iter()
        .flat_map(|(search, _)| search.params.0.iter().map(|param| ((&param.name, &search.model.0.name), &param.text)));
    let counts = settings.unique().map(|setting| setting.0).counts();
    counts
        .into_iter()
        .filter(|count| count.1 > 1)
        .max_by_key(|&(key, count)| (count, key))
        .map(|((name, _), _)| name.as_str())
}

pub fn thresholds(rows: &[(Search, Finding)]) -> Figure {
    let param = swept_param(rows);
    let x_of = |search: &Search| match param {
        Some(name) => search.params.0.iter().find(|param| param.name == name).map(|param| param.value.approximate()),
        None => search.precision.format.significand().map(f64::from),
    };
    let placed = rows
        .iter()
        .filter_map(|(search, finding)| Some((search, finding, x_of(search).filter(|x| x.is_finite())?)))
        .collect_vec();
    // A series is the rows that differ in x alone.
    let identity = |search: &Search| {
        let mut parts = parts(search);
        match param {
            Some(name) => {
                parts[1] = search
                    .params
                    .0
                    .iter()
                    .filter(|param| param.name != name)
                    .map(|param| format!("{}={}", param.name, param.text))
                    .join(" ")
            }
            None => parts[2] = family(&search.precision),
        }
        parts
    };
    let identities = placed.iter().map(|row| identity(row.0)).collect_vec();
    let (labels, shared) = differences(&identities);
    let one_model = identities.iter().map(|parts| &parts[..2]).all_equal();
    let all_ys = placed.iter().filter_map(|row| row.1.holds_to()).map(|size| size.log2());
    let top = all_ys.fold(3.0, f64::max) + 1.0;

    let mut numbers: [FxHashMap<&[String], usize>; 3] = Default::default();
    let mut series: Vec<Series> = Vec::new();
    for (((_, finding, x), parts), label) in placed.iter().zip(&identities).zip(labels) {
        let mut number = |table: usize, key| {
            let next = numbers[table].len();
            *numbers[table].entry(key).or_insert(next)
        };
        let (index, model, kind) = (number(0, &parts[..]), number(1, &parts[..2]), number(2, &parts[2..3]));
        if index == series.len() {
            let style = Style { colour: if one_model { index } else { model }, marker: Some(kind) };
            let label = if label.is_empty() { parts[2].clone() } else { label };
            series.push(Series { label, style, points: Vec::new(), lower_bounds: Vec::new() });
        }
        match (finding.first_failure(), finding.holds_to()) {
            (Some(size), _) => series[index].points.push((*x, size.log2())),
            (None, holds_to) => {
                series[index].lower_bounds.push((*x, holds_to.map_or(top, |size| size.log2().max(0.0))))
            }
        }
    }
    series
        .iter_mut()
        .for_each(|series| series.points.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)));

    let x_label = param.map_or("significant bits".to_owned(), str::to_owned);
    let notes = [
        series
            .iter()
            .any(|series| !series.lower_bounds.is_empty())
            .then(|| "triangle: holds at least this far".to_owned()),
        (placed.len() < rows.len())
            .then(|| format!("not shown: {} without an x", crate::base::text::count(rows.len() - placed.len(), "row"))),
    ];
    let tasks = rows.iter().map(|row| &row.0.the_task().name).unique().join(", ");
    let criteria = rows.iter().map(|row| row.0.criterion.to_string()).unique().join(", ");
    Figure {
        title: format!("Where it first fails, against {x_label}"),
        subtitle: [shared, format!("task {tasks}"), format!("criterion {criteria}")]
            .iter()
            .filter(|part| !part.is_empty())
            .join("; "),
        x_label,
        columns: 1,
        panels: vec![Panel {
            heading: String::new(),
            y_label: "first failing size n (log scale)".to_owned(),
            scale: Scale::Log2,
            series,
        }],
        notes: notes.into_iter().flatten().collect(),
    }
}
