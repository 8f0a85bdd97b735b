//! The table of the intermediates that overflow or come near it.

use itertools::Itertools;

use super::numbers::Digits;
use crate::advise::explain::{Intermediate, Kind, Ranges};
use crate::base::text::{count, shorten};
use crate::number::Value;
use crate::report::page::aligned;

/// The table fits so many columns, by shortening the names and the expressions.
const COLUMNS: usize = 80;
const MOST_NAME_CHARACTERS: usize = 24;
/// Of a network, so many variables are shown.
const MOST_BRIEF_ROWS: usize = 3;
/// The indent, and each gap between two columns.
const GAP: usize = 2;

const HEADER: [&str; 6] = ["variable", "what", "true range", "needs", "has", "overflows"];
const WHAT: usize = 1;

fn cells(intermediate: &Intermediate) -> [String; 6] {
    let Intermediate { variable, kind, range, overflows, .. } = intermediate;
    let what = match kind {
        Kind::Samples => "samples".to_owned(),
        Kind::Weight => "weight".to_owned(),
        Kind::Store => "store".to_owned(),
        Kind::PreActivation => "pre-activation".to_owned(),
        Kind::Sums(expression) => format!("sums in {expression}"),
        Kind::Result(expression) => expression.clone(),
    };
    let [low, high] = [range.low, range.high].map(|end| {
        // Rounded first, since a whole number would be written in full.
        let end: f64 = format!("{end:.3e}").parse().unwrap_or(end);
        if end.abs() < 1e7 { Digits(4).show(&Value::Double(end + 0.0)) } else { format!("{end:e}") }
    });
    let range = if range.is_empty() { "none".to_owned() } else { format!("{low} to {high}") };
    let [needs, has] =
        [intermediate.needs(), intermediate.has()].map(|bits| bits.map_or("-".to_owned(), |bits| bits.to_string()));
    [shorten(variable, MOST_NAME_CHARACTERS), what, range, needs, has, overflows.to_string()]
}

pub fn table(Ranges { steps, stop, tight }: &Ranges, is_brief: bool, width: usize) -> Vec<String> {
    let mut rows = tight.iter().map(cells).collect_vec();
    if is_brief {
        let overflowing = tight.iter().filter(|intermediate| intermediate.overflows > 0);
        let lack = |of: &&Intermediate| std::cmp::Reverse(of.needs().zip(of.has()).map(|(needs, has)| needs - has));
        rows = overflowing.sorted_by_key(lack).unique_by(|of| &of.variable).take(MOST_BRIEF_ROWS).map(cells).collect();
    }
    if rows.is_empty() {
        return Vec::new();
    }
    let widest =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).fold(HEADER[column].len(), usize::max);
    let others: usize = (0..HEADER.len()).filter(|&column| column != WHAT).map(widest).sum();
    let room = COLUMNS.saturating_sub(others + GAP * HEADER.len());
    for row in &mut rows {
        row[WHAT] = shorten(&row[WHAT], room.max(HEADER[WHAT].len()));
    }

    let extent = count(*steps as usize, "step");
    let extent = stop.map_or(extent.clone(), |stop| format!("the first {extent} only ({})", stop.advice()));
    let what = if is_brief { "overflows the most" } else { "overflows or has less than a bit to spare" };
    let mut lines = vec![format!("What {what}, over {extent}:")];
    lines.extend(aligned(HEADER, rows.into_iter(), width));
    lines.push("`needs` and `has` are integer bits, the I of qI.F; `ap_fixed` counts one more.".to_owned());
    lines
}
