//! Lays a table out in a given width. Cells break only at spaces, so a number is always whole.
//!
//! A table that is too wide gives way in this order:
//! 1. Its first columns, if they are the same in every row, are said once, above it.
//! 2. Its prose wraps.
//! 3. Columns move to lines under each row, as `name: value`: prose first, and from the right.
//!
//! A single row that is too wide becomes a list of its cells.

use console::{Alignment, measure_text_width, pad_str};
use itertools::Itertools;

use crate::base::text::{printable, shorten};

/// The longest text that is shown in one cell.
const MOST_CHARACTERS: usize = 400;
const GAP: &str = "  ";
/// Prose is not squeezed into fewer columns than this, nor into many more lines than that.
const LEAST_PROSE_WIDTH: usize = 20;
const MOST_PROSE_LINES: usize = 3;
/// A cell of fewer words, such as `a^9 b^9 c^9`, is not prose.
const LEAST_PROSE_WORDS: usize = 4;

pub struct TextColumn<'a> {
    pub name: &'a str,
    pub is_numeric: bool,
    /// One for each row.
    pub cells: Vec<String>,
}

impl TextColumn<'_> {
    pub fn full_width(&self) -> usize {
        self.cells.iter().map(String::as_str).chain([self.name]).map(measure_text_width).max().unwrap_or(0)
    }

    /// The narrowest that it still reads well.
    fn least_width(&self) -> usize {
        let words = self.cells.iter().flat_map(|cell| unbroken_parts(cell)).chain([self.name]);
        let longest_word = words.map(measure_text_width).max().unwrap_or(0);
        let full = self.full_width();
        longest_word.max(full.min(LEAST_PROSE_WIDTH)).max(full.div_ceil(MOST_PROSE_LINES))
    }

    fn is_prose(&self) -> bool {
        self.least_width() < self.full_width()
    }

    fn labelled(&self, row: usize) -> String {
        format!("{}: {}", self.name, self.cells[row])
    }
}

/// Text as a terminal is shown it. A long one is cut at a space, so that no number loses digits.
pub fn abridge(text: &str) -> String {
    let whole = printable(text);
    let short = shorten(&whole, MOST_CHARACTERS);
    match short.rsplit_once(' ') {
        Some((words, _)) if short != whole => format!("{words} ..."),
        _ => short,
    }
}

/// What a column should be wide enough for: each word of prose, and the whole of any other cell.
fn unbroken_parts(cell: &str) -> Vec<&str> {
    let words = cell.split(' ').collect_vec();
    if words.len() < LEAST_PROSE_WORDS { vec![cell] } else { words }
}

/// The lines of a cell. In a list that is too wide, such as `a^n b^n; b^n a^n`, each item starts a line.
fn wrap(cell: &str, width: usize) -> Vec<String> {
    if measure_text_width(cell) <= width {
        return vec![cell.to_owned()];
    }
    cell.split_inclusive("; ").flat_map(|item| fill(item.trim_end(), width, "")).collect()
}

/// The lines of the table, none wider than `width` unless a single word is. `style` is given the header.
pub fn lines(columns: &[TextColumn], width: usize, style: fn(&str) -> String) -> Vec<String> {
    let rows = columns.first().map_or(0, |column| column.cells.len());
    let is_too_wide = span(columns.iter().map(TextColumn::full_width)) > width;
    if is_too_wide && rows == 1 {
        return columns.iter().flat_map(|column| fill(&column.labelled(0), width, GAP)).collect();
    }
    let is_heading = |column: &&TextColumn| is_too_wide && rows > 1 && column.cells.iter().all_equal();
    let headings = columns.iter().dropping_back(1).take_while(is_heading).count();
    let (above, columns) = columns.split_at(headings);
    let (beside, below) = divide(columns, width);
    let widths = share(&beside, width);

    let mut lines = notes(above.iter(), 0, width, "");
    let header = side_by_side(&beside, &widths, |column| column.name);
    lines.extend(header.iter().map(|line| style(line)));
    for row in 0..rows {
        lines.extend(side_by_side(&beside, &widths, |column| &column.cells[row]));
        lines.extend(notes(below.iter().copied(), row, width, GAP));
    }
    lines
}

/// The width of columns with gaps between them.
pub fn span(widths: impl Iterator<Item = usize>) -> usize {
    widths.map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

/// The columns that fit side by side, and those that go under each row. The first names the row, and stays.
fn divide<'a>(columns: &'a [TextColumn<'a>], width: usize) -> (Vec<&'a TextColumn<'a>>, Vec<&'a TextColumn<'a>>) {
    let least = columns.iter().map(TextColumn::least_width).collect_vec();
    let mut staying = (0..columns.len()).collect_vec();
    let leaving = (1..columns.len()).sorted_by_cached_key(|&index| (columns[index].is_prose(), index)).rev();
    for index in leaving {
        if span(staying.iter().map(|&index| least[index])) <= width {
            break;
        }
        staying.retain(|&other| other != index);
    }
    let (beside, below): (Vec<_>, Vec<_>) = (0..columns.len()).partition(|index| staying.contains(index));
    let pick = |indices: Vec<usize>| indices.into_iter().map(|index| &columns[index]).collect();
    (pick(beside), pick(below))
}

/// The width of each column. The room to spare goes first to those that need the least to be whole.
fn share(columns: &[&TextColumn], width: usize) -> Vec<usize> {
    let mut widths = columns.iter().map(|column| column.least_width().min(width)).collect_vec();
    let mut spare = width.saturating_sub(span(widths.iter().copied()));
    let wants = columns.iter().zip(&widths).map(|(column, least)| column.full_width() - least);
    for (index, want) in wants.enumerate().sorted_by_key(|&(_, want)| want) {
        let given = want.min(spare);
        widths[index] += given;
        spare -= given;
    }
    widths
}

/// The lines of one row, or of the header.
fn side_by_side<'a>(
    columns: &[&'a TextColumn<'a>],
    widths: &[usize],
    text: impl Fn(&'a TextColumn<'a>) -> &'a str,
) -> Vec<String> {
    let cells = columns.iter().zip(widths).map(|(column, &width)| wrap(text(column), width)).collect_vec();
    let height = cells.iter().map(Vec::len).max().unwrap_or(0);
    let line = |line: usize| {
        let mut parts = itertools::izip!(columns, widths, &cells).map(|(column, &width, cell)| {
            let alignment = if column.is_numeric { Alignment::Right } else { Alignment::Left };
            pad_str(cell.get(line).map_or("", String::as_str), width, alignment, None)
        });
        parts.join(GAP).trim_end().to_owned()
    };
    (0..height).map(line).collect()
}

/// The cells of a row as `name: value`. Short ones share a line.
pub fn notes<'a>(
    columns: impl Iterator<Item = &'a TextColumn<'a>>,
    row: usize,
    width: usize,
    indent: &str,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut may_share = false;
    for column in columns.filter(|column| !column.cells[row].is_empty()) {
        let note = column.labelled(row);
        let is_short = !column.is_prose();
        let has_room = |line: &str| measure_text_width(line) + GAP.len() + measure_text_width(&note) <= width;
        match lines.last_mut() {
            Some(line) if may_share && is_short && has_room(line) => line.extend([GAP, &note]),
            _ => lines.extend(fill(&format!("{indent}{note}"), width, &format!("{indent}{GAP}"))),
        }
        may_share = is_short;
    }
    lines
}

/// Splits `text` at the spaces that are not between backticks.
fn phrases(text: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let is_break = |c: char| {
        is_quoted ^= c == '`';
        c == ' ' && !is_quoted
    };
    text.split(is_break).collect()
}

/// Breaks `text` at spaces, and only there: a word wider than `width` has a line to itself.
/// What is in backticks stays together, if a line can hold it. Every line but the first starts with `indent`.
pub fn fill(text: &str, width: usize, indent: &str) -> Vec<String> {
    let body = text.trim_start_matches(' ');
    let room = width.saturating_sub(measure_text_width(indent));
    let mut words = phrases(body)
        .into_iter()
        .flat_map(|phrase| if measure_text_width(phrase) <= room { vec![phrase] } else { phrase.split(' ').collect() });
    let mut line = format!("{}{}", &text[..text.len() - body.len()], words.next().unwrap_or_default());
    let mut lines = Vec::new();
    for word in words {
        if word.is_empty() || measure_text_width(&line) + measure_text_width(word) < width {
            line.extend([" ", word]);
        } else {
            lines.push(line.trim_end().to_owned());
            line = format!("{indent}{word}");
        }
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_is_broken_only_if_no_line_could_hold_it() {
        assert_eq!(fill("so try `--watch s`, or not", 16, " "), ["so try", " `--watch s`, or", " not"]);
        assert_eq!(fill("so `s = s + x + 1` fails", 10, ""), ["so `s = s", "+ x + 1`", "fails"]);
    }
}
