//! Rows as a table for people.

use super::layout::{self, TextColumn};
use super::row::{Column, Row, Shown};
use crate::base::text::{printable, shorten};

/// The longest text that is shown in one cell.
const MOST_CHARACTERS: usize = 400;

/// The lines of a table of `rows`, all of one kind, fitted to `width`. `style` is given the header.
pub fn table(rows: &[Row], width: usize, style: fn(&str) -> String) -> Vec<String> {
    let columns = rows.first().map_or(&[][..], Row::columns);
    let shown: Vec<_> = columns.iter().filter_map(|column| shown(column, rows)).collect();
    layout::lines(&shown, width, style)
}

/// The cells of a column, unless they would tell a reader nothing.
fn shown(column: &Column, rows: &[Row]) -> Option<TextColumn<'static>> {
    if column.shown == Shown::Never {
        return None;
    }
    let text = |row: &Row| row.get(column.name).map(ToString::to_string).unwrap_or_default();
    let cells: Vec<String> = rows.iter().map(text).collect();
    let is_constant = column.shown == Shown::IfVaried && cells.iter().all(|cell| *cell == cells[0]);
    if is_constant || cells.iter().all(String::is_empty) {
        return None;
    }
    let is_numeric = column.is_numeric();
    let cells = cells.iter().map(|cell| if is_numeric { printable(cell) } else { abridge(cell) }).collect();
    Some(TextColumn { name: column.name, is_numeric, cells })
}

/// Text as a terminal is shown it. A long one is cut at a space, so that no number loses digits.
fn abridge(text: &str) -> String {
    let whole = printable(text);
    let short = shorten(&whole, MOST_CHARACTERS);
    match short.rsplit_once(' ') {
        Some((words, _)) if short != whole => format!("{words} ..."),
        _ => short,
    }
}
