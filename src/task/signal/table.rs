//! Signals in text. Whatever could be read in two ways is refused.

use std::io::BufReader;
use std::ops::Range;

use itertools::Itertools;

use super::layout::{Layout, Rows};
use super::source::{Cursor, Source};
use crate::base::error::{Result, bail};
use crate::base::sheet::{self, Blank, Row, Sheet, starts_as_number};
use crate::base::text::{count, is_control, shorten};
use crate::number::{Allowance, Value, literal};

/// How many rows are looked at to find the header and the width.
const SAMPLE: usize = 200;

pub struct Table {
    delimiter: u8,
    /// The rows above the samples, the empty cells left of them, and the cells of a row from there on.
    above: usize,
    left: usize,
    width: usize,
    headers: Vec<Vec<String>>,
    /// Whether its two columns of whole numbers could be one with decimal commas.
    may_be_decimal: bool,
    /// How many columns at the left are an index, and whether they could be inputs instead.
    index: usize,
    is_index_in_doubt: bool,
    /// `first` or `last`, if that column is empty and no header tells whether it is a margin.
    empty_column: Option<&'static str>,
}

fn is_missing(cell: &str) -> bool {
    let word = cell.trim_start_matches(['+', '-', '#']).to_lowercase();
    let is_spreadsheet_error = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    is_spreadsheet_error || ["nan", "inf", "infinity", "na", "n/a", "null", "none"].contains(&word.as_str())
}

fn has_number(row: &Row) -> bool {
    row.cells.iter().any(|cell| starts_as_number(cell) || is_missing(cell))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether rows split at commas could be numbers split at their decimal commas, and if so, whether they surely are.
fn as_decimals(rows: &[&Row]) -> Option<bool> {
    let is_sure = |row: &&Row| {
        let whole = Some(row.cells[0].trim_start_matches(['-', '\u{2212}'])).filter(|whole| is_digits(whole))?;
        match &row.cells[1..] {
            [] => Some(false),
            [fraction] => {
                let digits = fraction.split(['e', 'E']).next().filter(|digits| is_digits(digits))?;
                // No whole number is written as 05 or -0.
                Some(digits.len() > 1 && digits.starts_with('0') || whole == "0" && whole != row.cells[0])
            }
            _ => None,
        }
    };
    Some(rows.iter().map(is_sure).collect::<Option<Vec<bool>>>()?.contains(&true))
}

impl Table {
    pub fn new(source: &Source) -> Result<Self> {
        Self::with(source, sheet::delimiter(source.reader(0)).map_err(|cause| source.failed(&cause))?)
    }

    fn with(source: &Source, delimiter: u8) -> Result<Self> {
        let (name, mut cells) = (&source.name, 0);
        let sheet = Sheet::new(name, source.reader(0), delimiter).take(SAMPLE);
        let has_room = |row: &Result<Row>| {
            cells += row.as_ref().map_or(0, |row| row.cells.len());
            cells < 1 << 16
        };
        let rows: Vec<Row> = sheet.take_while_inclusive(has_room).try_collect()?;
        if rows
            .iter()
            .flat_map(|row| &row.cells)
            .any(|cell| cell.contains(|c: char| is_control(c) && !c.is_whitespace()))
        {
            bail!("`{name}` is not CSV, npy, WAV or FLAC, nor npz or safetensors; convert it to one of those");
        }
        let numeric = rows.iter().filter(|row| has_number(row)).collect_vec();
        let like = |len: &usize| numeric.iter().filter(|row| row.cells.len() == *len).count();
        let Some(cells) = numeric.iter().map(|row| row.cells.len()).max_by_key(like) else {
            bail!("`{name}` has no rows of numbers");
        };
        // A title may have numbers in it, but it has words too, and it does not fit the columns.
        let is_word = |cell: &String| cell.contains(char::is_alphabetic) && !is_missing(cell) && !is_number(cell);
        let is_title = |row: &Row| {
            row.cells[0].starts_with('#') && !is_missing(&row.cells[0])
                || row.cells.iter().any(is_word)
                    && (row.cells.len() != cells || cells == 1 && row.cells[0].contains(' '))
        };
        let above = rows.iter().take_while(|row| !has_number(row) || is_title(row)).count();
        // The row just above the samples may be the first of them, spoilt.
        let is_spoilt = |cell: &String| match cell.contains(char::is_alphabetic) {
            true => cell.split(' ').any(|word| word.contains('.') && is_number(word)),
            false => cell.contains(char::is_numeric),
        };
        let last = rows[..above].last().filter(|row| row.cells.len() == cells && !row.cells[0].starts_with('#'));
        let above = above - usize::from(last.is_some_and(|row| row.cells.iter().all(is_spoilt)));
        let above = above + rows_of_numbered_names(&rows[above..]);
        // Above an index, the numbers of the columns cannot be samples.
        let above = above + usize::from(is_indexed(&rows[above..]) && is_numbering(&rows[above]));
        let data = rows[above..].iter().collect_vec();
        let left = data.iter().filter_map(|row| row.cells.iter().position(|cell| !cell.is_empty())).min().unwrap_or(0);
        let left = left.min(cells - 1);
        // A column with a name is one of the signal's, though its cells be empty.
        let written = data.iter().map(|row| row.written).min().unwrap_or(0);
        let header = rows[..above].last().filter(|row| (cells..=written).contains(&row.cells.len()));
        let first_named = header.and_then(|row| row.cells.iter().position(|cell| !cell.is_empty() && cell != "#"));
        let left = left.min(first_named.unwrap_or(left));
        let cells = header.map_or(cells, |row| row.cells.len());
        let empty_column = match header {
            None if left > 0 => Some("first"),
            None if written > cells => Some("last"),
            _ => None,
        };

        let names = |row: &Row| {
            let cells = row.cells.iter().skip(left).filter(|cell| *cell != "#");
            cells.map(|cell| cell.trim_start_matches("# ").to_owned()).collect_vec()
        };
        let headers = rows[..above].iter().map(names).filter(|names| names.len() == cells - left).collect_vec();
        let decimals = (delimiter == b',' && cells <= 2 && headers.iter().all(|names| names.len() < 2))
            .then(|| as_decimals(&data));
        if decimals == Some(Some(true)) {
            return Self::with(source, b';');
        }
        if headers.is_empty() {
            refuse_doubtful_header(name, &rows[above..])?;
        }
        let (index, is_index_in_doubt) = find_index(&headers, &data, left..cells);
        let (width, may_be_decimal) = (cells - left, decimals.flatten().is_some());
        Ok(Self { delimiter, above, left, width, headers, may_be_decimal, index, is_index_in_doubt, empty_column })
    }
}

/// How many of `columns` may be an index as pandas and R write it, and whether that is in doubt.
fn find_index(headers: &[Vec<String>], data: &[&Row], columns: Range<usize>) -> (usize, bool) {
    let cells = |column: usize| data.iter().filter_map(move |row| row.cells.get(columns.start + column));
    let names = |column: usize| headers.iter().map(move |names| names[column].as_str());
    let is_unnamed = |column: usize| names(column).all(|name| name.is_empty() || name.starts_with("Unnamed: "));
    let unnamed = (0..columns.len()).position(|column| !is_unnamed(column)).unwrap_or(0);
    if unnamed > 0 {
        // A title that is not in the first cell leaves columns of samples unnamed too.
        let counts_from_1 = |column: usize| cells(column).zip(1..).all(|(cell, row)| *cell == row.to_string());
        let is_text = |column: usize| cells(column).all(|cell| !is_number(cell) && !is_missing(cell));
        return (
            unnamed,
            !(0..unnamed).all(|column| counts_up(cells(column)) || counts_from_1(column) || is_text(column)),
        );
    }
    let may_be_index =
        columns.len() > 1 && data.len() > 2 && names(0).all(|name| name == "index") && counts_up(cells(0));
    (usize::from(may_be_index), may_be_index)
}

/// How many of `rows` are a header with names that start with a digit, such as `100Hz`, and any rows of units below it.
fn rows_of_numbered_names(rows: &[Row]) -> usize {
    let is_names = |row: &Row| {
        let names = || row.cells.iter().filter(|cell| !cell.is_empty());
        // Alone in its row, `1.5x` is likelier a slip of the finger.
        let letters = names().flat_map(|cell| cell.chars()).filter(|c| c.is_alphabetic()).count();
        letters > 1
            && names().any(|cell| starts_as_number(cell))
            && names().all(|cell| cell.contains(char::is_alphabetic) && !is_number(cell) && !is_missing(cell))
    };
    let [first, rest @ ..] = rows else { return 0 };
    match rest.iter().find_position(|row| has_number(row)) {
        Some((between, samples)) if is_names(first) && !is_names(samples) => 1 + between,
        _ => 0,
    }
}

/// Refuses a first row that could be samples, or a header with numbers for names.
fn refuse_doubtful_header(name: &str, rows: &[Row]) -> Result<()> {
    let [first, second, ..] = rows else { return Ok(()) };
    let line = first.line;
    if is_numbering(first) || is_selection(rows) {
        bail!(
            "{name}:{line}: this row could be samples, or a header that numbers the columns, as pandas writes; \
             remove it if it is a header, and if not, write its `{0}` as `{0}.0`",
            shorten(&first.cells[0], 40)
        );
    }
    let is_name = |cell: &String| cell.starts_with(char::is_alphabetic) && !is_missing(cell);
    let mut pairs = first.cells.iter().zip(&second.cells);
    if let Some((cell, _)) = pairs.find(|(cell, below)| is_name(cell) && starts_as_number(below)) {
        bail!(
            "{name}:{line}: `{}` is not a number, but the row has some; mend it, or if it is a header, start it with `# `",
            shorten(cell, 40)
        );
    }
    Ok(())
}

/// Whether `cells` are 0, 1, 2 and so on.
fn counts_up<'a>(cells: impl Iterator<Item = &'a String>) -> bool {
    cells.zip(0..).all(|(cell, number)| *cell == number.to_string())
}

fn is_numbering(row: &Row) -> bool {
    counts_up(row.cells.iter().skip(usize::from(row.cells[0].is_empty())))
}

fn is_fraction(cell: &str) -> bool {
    cell.contains(['.', ',', 'e'])
}

/// Whether `rows` could be some of the numbered columns of a frame: whole numbers that differ, above floats alone.
fn is_selection(rows: &[Row]) -> bool {
    match rows {
        [header, data @ ..] if !data.is_empty() => {
            let is_numbered = header.cells.iter().all(|cell| is_digits(cell)) && header.cells.iter().all_unique();
            is_numbered && data.iter().flat_map(|row| &row.cells).all(|cell| is_fraction(cell))
        }
        _ => false,
    }
}

/// Whether `rows` are a header and samples as pandas writes them with their index.
fn is_indexed(rows: &[Row]) -> bool {
    match rows {
        [header, data @ ..] if !data.is_empty() => {
            header.cells[0].is_empty() && data.iter().all(|row| is_digits(&row.cells[0]))
        }
        _ => false,
    }
}

/// A number with a decimal point or a decimal comma, as a literal.
fn as_literal(cell: &str) -> String {
    cell.trim_matches('"').replace('\u{2212}', "-").replacen(',', ".", 1)
}

fn is_number(cell: &str) -> bool {
    literal::is_number(&as_literal(cell))
}

struct TableRows<'a> {
    table: &'a Table,
    name: &'a str,
    sheet: Sheet<BufReader<Cursor<'a>>>,
    columns: &'a [usize],
    /// The first line with a decimal point, and the first with a comma.
    marks: [Option<u64>; 2],
    /// A number such as `1,234`, for as long as no other has shown that a comma is no mark of thousands.
    doubt: Option<(u64, String)>,
    allowance: Allowance,
}

impl Layout for Table {
    fn width(&self) -> usize {
        self.width
    }

    fn rows<'a>(&'a self, source: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>> {
        let mut sheet = Sheet::new(&source.name, source.reader(0), self.delimiter);
        sheet.by_ref().take(self.above).try_for_each(|row| row.map(drop))?;
        let (name, allowance) = (&source.name, Allowance::default());
        Ok(Box::new(TableRows { table: self, name, sheet, columns, marks: [None; 2], doubt: None, allowance }))
    }

    fn default_columns(&self) -> Result<Range<usize>> {
        let width = self.width;
        if let Some(which) = self.empty_column {
            bail!(
                "the {which} column is empty, and could be a margin, or NaN as pandas writes it; \
                 fill it, name the others in a header, or read only those with `--columns 1..{width}`"
            );
        }
        if self.is_index_in_doubt {
            bail!(
                "column 1 could be an input, or the index that pandas writes; \
                 leave it out with `--columns {}..{width}`, or keep it with `--columns 1..{width}`",
                self.index + 1
            );
        }
        Ok(self.index..width)
    }

    fn headers(&self) -> &[Vec<String>] {
        &self.headers
    }

    fn hint(&self) -> &'static str {
        if self.may_be_decimal { ", or if the commas are decimal, add a first line `sep=;`" } else { "" }
    }
}

impl TableRows<'_> {
    fn sample(&mut self, line: u64, cell: &str) -> Result<Value> {
        match cell {
            "" => bail!("the cell is empty; fill it, remove the row, or leave its column out with `--columns`"),
            _ if is_missing(cell) => bail!("the sample is `{cell}`; samples must be finite"),
            _ => {}
        }
        let Ok(value) = literal::parse(&as_literal(cell)) else {
            let hint = if starts_as_number(cell) {
                "write it with no units or marks of thousands, or if the row is a header, start it with `# `"
            } else {
                "mend it, or leave its column out with `--columns`"
            };
            bail!("`{}` is not a number; {hint}", shorten(cell, 40));
        };
        self.allowance.spend(&value)?;
        if let Some((whole, fraction)) = cell.trim_start_matches(['+', '-']).split_once(',') {
            let could_group =
                whole.len() <= 3 && !whole.starts_with('0') && fraction.len() == 3 && self.table.delimiter != b';';
            match (could_group, self.marks[1]) {
                (true, None) => self.doubt = Some((line, cell.to_owned())),
                (true, Some(_)) => {}
                (false, _) => self.doubt = None,
            }
        }
        for (first, mark) in self.marks.iter_mut().zip(['.', ',']) {
            *first = first.or(cell.contains(mark).then_some(line));
        }
        if let [Some(point), Some(comma)] = self.marks {
            bail!(
                "line {point} has a decimal point and line {comma} a comma, so one may mark thousands; use one throughout"
            );
        }
        Ok(value)
    }
}

impl Rows for TableRows<'_> {
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool> {
        let (name, Table { left, width, .. }) = (self.name, self.table);
        let row = self.sheet.row()?;
        if let Some(Blank { line, cells }) = self.sheet.blank {
            if cells == 1 && *width == 1 {
                bail!("{name}:{line}: the cell is empty, as pandas writes NaN; fill it, or remove the row");
            }
            if row.is_some() {
                bail!(
                    "{name}:{line}: a row of empty cells could be a gap, or NaN as pandas writes it; fill it, or remove it"
                );
            }
        }
        let Some(Row { line, cells, written }) = row else {
            return match &self.doubt {
                Some((line, cell)) => {
                    bail!("{name}:{line}: the comma of `{cell}` may be decimal or mark thousands; use a point, or none")
                }
                None => Ok(false),
            };
        };
        // Cells that are not read may be missing from the end.
        let is_short = self.columns.iter().any(|column| left + column >= written);
        let is_long = cells.len() > left + width || cells.iter().take(*left).any(|cell| !cell.is_empty());
        if is_short || is_long {
            let found = count(cells.iter().skip_while(|cell| cell.is_empty()).count(), "cell");
            bail!("{name}:{line}: this row has {found}, but the others have {width}; mend it{}", self.table.hint());
        }
        for column in self.columns {
            let sample = self.sample(line, cells.get(left + column).map_or("", String::as_str));
            samples.push(sample.map_err(|error| error.within(format!("{name}:{line}, column {}", column + 1)))?);
        }
        Ok(true)
    }
}
