//! The cells of a result file, which may have been through a spreadsheet.

use std::path::Path;
use std::sync::Arc;

use rug::Integer;

use super::escape::unescape;
use crate::base::error::{Result, bail};
use crate::base::sheet::{Row, Sheet};
use crate::base::text::{count, shorten, suggest};
use crate::number::MAX_ROWS;
use crate::search::Size;

/// The columns of `bound` that `check` compares.
pub const FINDINGS: [&str; 7] =
    ["bound", "reached", "error_bound", "error_reached", "overflow", "first_overflow", "limit_cycle"];

/// The columns that are read back: those that say which row it is, as [`identity`](super::rows::identity) gives them, and then what was found.
pub const COLUMNS: [&str; 16] = [
    "model",
    "params",
    "task",
    "criterion",
    "options",
    "precision",
    "seed",
    "status",
    "first_failure",
    "holds_to",
    "witness",
    "method",
    "cause",
    "max_error",
    "rms_error",
    "detail",
];

pub struct Record {
    /// The file and the line.
    pub origin: String,
    pub place: RowPlace,
    cells: Vec<String>,
}

/// Where a row stands in its file, and how it is laid out.
#[derive(Clone)]
pub struct RowPlace {
    /// The first, if it has several.
    pub line: u64,
    pub header: Arc<[String]>,
    pub delimiter: u8,
}

impl Record {
    /// Empty if the file has no such column.
    pub fn cell(&self, column: &str) -> String {
        let named = self.place.header.iter().zip(&self.cells).find(|(name, _)| *name == column);
        named.map(|(_, cell)| unescape(cell)).unwrap_or_default()
    }

    /// A spreadsheet may have given it a decimal comma.
    pub fn number(&self, column: &str) -> Option<f64> {
        self.cell(column).replace(',', ".").parse().ok()
    }
}

/// Each row of the file at `path`, which must have `columns`.
pub fn records(path: &Path, content: &str, columns: &[&str]) -> Result<Vec<Record>> {
    let (name, mut records) = (path.display().to_string(), Vec::new());
    let (sheet, RowPlace { mut header, delimiter, .. }) = below_header(&name, content, columns)?;
    for row in sheet {
        let Row { line, cells, .. } = row?;
        // Files that were joined end to end repeat the header, and an older one has fewer columns.
        if columns.iter().all(|column| cells.iter().any(|cell| cell.eq_ignore_ascii_case(column))) {
            header = cells.iter().map(|cell| cell.to_lowercase()).collect();
            continue;
        }
        let origin = format!("{name}:{line}");
        if cells.len() > header.len() {
            bail!(
                "{origin}: the row has {} but the header has {}; mend or remove it",
                count(cells.len(), "cell"),
                header.len()
            );
        }
        // A file that was left unsorted has each row that was carried on twice.
        if records.len() == 2 * MAX_ROWS {
            bail!("{origin}: more than the limit of {MAX_ROWS} rows for one command; split the file");
        }
        records.push(Record { origin, place: RowPlace { line, header: header.clone(), delimiter }, cells });
    }
    Ok(records)
}

/// The rows below the header, whatever separates their cells, and the header itself.
fn below_header<'a>(name: &str, content: &'a str, needed: &[&str]) -> Result<(Sheet<&'a [u8]>, RowPlace)> {
    let mut missing = needed.to_vec();
    for delimiter in *b",;\t" {
        let mut sheet = Sheet::new(name, content.as_bytes(), delimiter);
        for _ in 0..20 {
            let Some(Row { line, cells, .. }) = sheet.row()? else { break };
            let header: Vec<String> = cells.iter().map(|cell| cell.to_lowercase()).collect();
            let absent: Vec<_> =
                needed.iter().copied().filter(|name| !header.iter().any(|found| found == name)).collect();
            if absent.is_empty() {
                return Ok((sheet, RowPlace { line, header: header.into(), delimiter }));
            }
            missing = std::cmp::min_by_key(missing, absent, Vec::len);
        }
    }
    bail!("`{name}` has no column `{}`; give the CSV that `sweep` writes without `--each`", missing[0])
}

/// The sizes as `sweep` writes them, which a spreadsheet may have grouped or given a decimal point.
pub fn checked_verdict(verdict: [String; 4], max: Option<&Size>) -> Result<[String; 4]> {
    let [status, first_failure, holds_to, witness] = verdict;
    let statuses = ["fails", "holds", "stopped"];
    if !statuses.contains(&status.as_str()) {
        bail!("unknown status `{}`; {}", shorten(&status, 40), suggest(&status, statuses));
    }
    if status == "holds" && holds_to.eq_ignore_ascii_case("inf") {
        return Ok([status, first_failure, "inf".to_owned(), witness]);
    }
    let first = (status == "fails").then(|| whole("first_failure", &first_failure)).transpose()?;
    let last = whole("holds_to", &holds_to)?;
    // A spreadsheet keeps 15 digits, and writes zeros for the rest.
    let due =
        first.as_ref().map(|first| first.clone() - 1).or(max.filter(|_| status == "holds").map(|max| max.0.clone()));
    if holds_to.len() > 15 && holds_to.ends_with('0') && due.is_some_and(|due| due != last) {
        bail!("`holds_to` is `{}`, which does not fit the row; {ROUNDED}", shorten(&holds_to, 40));
    }
    Ok([status, first.map(|first| first.to_string()).unwrap_or_default(), last.to_string(), witness])
}

const ROUNDED: &str = "a spreadsheet may have rounded it, so restore all its digits";

pub fn whole(column: &str, cell: &str) -> Result<Integer> {
    let mut groups: Vec<&str> = cell.split([',', '.', ' ', '\u{a0}', '\u{202f}']).collect();
    // `257.0` is how pandas writes a column that has gaps.
    if groups.len() > 1 && groups.pop_if(|last| matches!(*last, "0" | "00")).is_some() && groups.concat().len() > 15 {
        bail!("`{column}` is `{}`; {ROUNDED}", shorten(cell, 40));
    }
    let is_grouped = groups.iter().skip(1).all(|group| group.len() == 3) && cell.len() < 1 << 20;
    match groups.concat().parse::<Integer>() {
        Ok(size) if is_grouped && size >= -1 => Ok(size),
        _ => {
            let hint = if cell.replace(',', ".").parse::<f64>().is_ok() { ROUNDED } else { "restore the size" };
            bail!("`{column}` is `{}`, not a whole number; {hint}", shorten(cell, 40))
        }
    }
}
