//! Rows as a table for people.

use itertools::Itertools;

use super::layout::{self, TextColumn, abridge};
use super::row::{Column, Row};
use super::verdicts;
use crate::base::text::printable;

/// The lines of a table of `rows`, all of one kind, fitted to `width`. `style` is given the header.
///
/// A row of `sweep` or `minimize` takes one line, without the columns that do not fit. Those that differ only in
/// their seed share a line, which has their median and range.
pub fn table(rows: &[Row], width: usize, style: fn(&str) -> String) -> Vec<String> {
    let columns = rows.first().map_or(&[][..], Row::columns);
    if columns.iter().any(|column| column.name == "error_bound") {
        return super::bounds::lines(rows, width);
    }
    if columns.iter().any(|column| column.name == "digest") {
        return verdicts::lines(rows, width, style);
    }
    layout::lines(&columns.iter().filter_map(|column| shown(column, rows)).collect_vec(), width, style)
}

/// A column as a terminal is shown it, unless it would tell a reader nothing.
fn shown(column: &Column, rows: &[Row]) -> Option<TextColumn<'static>> {
    let (cells, is_numeric) = (rows.iter().map(|row| row.text(column.name)).collect_vec(), column.is_numeric());
    if (column.is_shown_if_varied && cells.iter().all_equal()) || cells.iter().all(String::is_empty) {
        return None;
    }
    let cells = cells.iter().map(|cell| if is_numeric { printable(cell) } else { abridge(cell) }).collect();
    Some(TextColumn { name: column.name, is_numeric, cells })
}
