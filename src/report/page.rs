//! Sets the prose and the tables of an explanation: to the width of a terminal, and always alike in a file.

use super::grid::{self, Column};
use super::terminal;

/// Longer lines of prose are hard to read.
const PROSE_WIDTH: usize = 100;
const INDENT: &str = "  ";

/// Breaks a line at spaces. An indented one is broken only to fit a terminal, and flags to be pasted never.
pub fn wrap(line: &str) -> String {
    let screen = terminal::width().unwrap_or(usize::MAX);
    let lines = match line.strip_prefix(INDENT) {
        None => terminal::fill(line, screen.min(PROSE_WIDTH), ""),
        Some(flags) if flags.starts_with('-') => return line.to_owned(),
        Some(_) => terminal::fill(line, screen, &INDENT.repeat(2)),
    };
    lines.join("\n")
}

/// The lines of a table, indented.
pub fn aligned<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let mut columns = header.map(|name| Column { name, is_numeric: false, cells: Vec::new() });
    for row in rows {
        for (column, cell) in columns.iter_mut().zip(row) {
            column.cells.push(cell);
        }
    }
    let width = terminal::width().unwrap_or(usize::MAX).saturating_sub(INDENT.len());
    grid::lines(&columns, width, str::to_owned).iter().map(|line| format!("{INDENT}{line}")).collect()
}
