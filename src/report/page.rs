//! Sets the prose and the tables of an explanation: to the width of a terminal, and always alike in a file.

use super::layout::{self, TextColumn, fill};

/// Longer lines of prose are hard to read.
const PROSE_WIDTH: usize = 100;
const INDENT: &str = "  ";

/// Breaks a line at spaces. An indented one is broken only to fit a terminal, and flags to be pasted never.
pub fn wrap(line: &str, screen: usize) -> String {
    let lines = match line.strip_prefix(INDENT) {
        None => fill(line, screen.min(PROSE_WIDTH), ""),
        Some(flags) if flags.starts_with('-') => return line.to_owned(),
        Some(_) => fill(line, screen, &INDENT.repeat(2)),
    };
    lines.join("\n")
}

/// The lines of a table, indented.
pub fn aligned<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    screen: usize,
) -> Vec<String> {
    let mut columns = header.map(|name| TextColumn { name, is_numeric: false, cells: Vec::new() });
    for row in rows {
        for (column, cell) in columns.iter_mut().zip(row) {
            column.cells.push(cell);
        }
    }
    let width = screen.saturating_sub(INDENT.len());
    layout::lines(&columns, width, str::to_owned).iter().map(|line| format!("{INDENT}{line}")).collect()
}
