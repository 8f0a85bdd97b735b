//! Rows as a table for people.

use super::layout::{self, TextColumn};
use super::row::{Column, Row, Shown};
use super::seeds;
use crate::base::text::{printable, shorten};

/// The longest text that is shown in one cell.
const MOST_CHARACTERS: usize = 400;

/// The lines of a table of `rows`, all of one kind, fitted to `width`. `style` is given the header.
///
/// Rows of a sweep that differ only in their seed share a line, which has their median and range.
pub fn table(rows: &[Row], width: usize, style: fn(&str) -> String) -> Vec<String> {
    let groups: Vec<&[Row]> = rows.chunk_by(Row::is_another_seed_of).collect();
    let has_seeds = groups.len() < rows.len();
    let columns = if has_seeds { seeds::columns(&groups) } else { columns(rows) };
    let shown: Vec<_> = columns.into_iter().filter_map(|(column, when)| shown(column, when)).collect();
    let mut lines = layout::lines(&shown, width, style);
    if has_seeds {
        lines.extend(layout::fill(seeds::KEY, width, ""));
    }
    lines
}

fn columns(rows: &[Row]) -> Vec<(TextColumn<'static>, Shown)> {
    let with_cells = |column: &Column| {
        let cells = rows.iter().map(|row| row.text(column.name)).collect();
        (TextColumn { name: column.name, is_numeric: column.is_numeric(), cells }, column.shown)
    };
    let columns = rows.first().map_or(&[][..], Row::columns);
    columns.iter().filter(|column| column.shown != Shown::Never).map(with_cells).collect()
}

/// A column as a terminal is shown it, unless it would tell a reader nothing.
fn shown(column: TextColumn<'static>, when: Shown) -> Option<TextColumn<'static>> {
    let cells = &column.cells;
    let is_constant = when == Shown::IfVaried && cells.iter().all(|cell| *cell == cells[0]);
    if is_constant || cells.iter().all(String::is_empty) {
        return None;
    }
    let cells = cells.iter().map(|cell| if column.is_numeric { printable(cell) } else { abridge(cell) }).collect();
    Some(TextColumn { cells, ..column })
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
