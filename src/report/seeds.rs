//! The rows of a sweep that differ only in their seed, as the cells of one line. A lone row gives its own.

use itertools::Itertools;

use super::row::{Datum, Row};
use super::summary::Summary;

/// What goes under the table.
pub const KEY: &str = "Median (least..greatest) over seeds; the CSV has each.";

/// The word that all rows have, or else each word with its count.
pub fn tally(rows: &[Row], column: &str) -> String {
    let words = rows.iter().map(|row| row.text(column)).filter(|word| !word.is_empty()).sorted();
    match &words.dedup_with_count().collect_vec()[..] {
        [(count, word)] if *count == rows.len() => word.clone(),
        counts => counts.iter().map(|(count, word)| format!("{word}:{count}")).join(" "),
    }
}

fn with_range(Summary { least, median, greatest }: Summary<String>) -> String {
    if least == median && median == greatest { median } else { format!("{median} ({least}..{greatest})") }
}

pub fn threshold(rows: &[Row]) -> String {
    let summary = Summary::of_thresholds(&rows.iter().filter_map(Row::finding).collect_vec());
    summary.map(|summary| with_range(summary.map(|threshold| threshold.to_string()))).unwrap_or_default()
}

pub fn measure(rows: &[Row], column: &str) -> String {
    let Some(summary) = Summary::of_column(rows, column) else { return String::new() };
    let is_count = rows.iter().any(|row| matches!(row.get(column), Some(Datum::Integer(_))));
    let text = with_range(summary.map(|number| if is_count { number.to_string() } else { three_digits(number) }));
    let measured = rows.iter().filter(|row| row.get(column) != Some(&Datum::Empty)).count();
    if measured < rows.len() { format!("{text} of {measured}") } else { text }
}

fn three_digits(number: f64) -> String {
    let scientific = format!("{number:.2e}");
    match scientific.split_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok()) {
        _ if number == 0.0 => "0".to_owned(),
        Some(exponent @ -3..=2) => format!("{number:.*}", (2 - exponent) as usize),
        _ => scientific.to_lowercase(),
    }
}

/// The detail that all rows have, or else the first that gives advice.
pub fn detail(rows: &[Row]) -> String {
    if let Ok(shared) = rows.iter().map(|row| row.text("detail")).all_equal_value() {
        return shared;
    }
    let advises = |row: &&Row| row.finding().is_some_and(|found| found.is_stopped() || found.zero_reference.is_some());
    rows.iter()
        .find(advises)
        .map(|row| format!("seed {}: {}", row.text("seed"), row.text("detail")))
        .unwrap_or_default()
}
