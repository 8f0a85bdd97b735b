//! Rows of cells, as a spreadsheet or a script may have saved them.

use std::io::{Chain, Read, Take};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use itertools::Itertools;

use crate::base::error::{Error, Result, bail};

/// The most bytes in one row, which keeps an unclosed quote from reading a whole file into memory.
const MAX_ROW: u64 = 16 << 20;
/// How much is read to find the delimiter.
const SAMPLE: u64 = 1 << 18;

pub struct Row {
    pub line: u64,
    /// Trimmed, and without the empty ones at the end. There is at least one.
    pub cells: Vec<String>,
    /// How many there are with the empty ones at the end.
    pub written: usize,
}

/// A row of empty cells, such as `,,` or `""`. So a spreadsheet writes a blank row, and pandas a row of NaN.
#[derive(Clone, Copy)]
pub struct Blank {
    pub line: u64,
    pub cells: usize,
}

pub struct Sheet<R> {
    name: String,
    reader: csv::Reader<Take<Lines<R>>>,
    record: csv::StringRecord,
    delimiter: u8,
    /// The first of those that the last call of [`Self::row`] passed over.
    pub blank: Option<Blank>,
}

/// Text in which every line ends in one LF, which is all that the CSV reader counts.
struct Lines<R> {
    text: Chain<DecodeReaderBytes<R, Vec<u8>>, &'static [u8]>,
    after_return: bool,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let (read, mut kept) = (self.text.read(buffer)?, 0);
        for at in 0..read {
            let byte = buffer[at];
            if !std::mem::replace(&mut self.after_return, byte == b'\r') || byte != b'\n' {
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
        }
        if kept == 0 && read > 0 { self.read(buffer) } else { Ok(kept) }
    }
}

fn decoded<R: Read>(bytes: R) -> Lines<R> {
    let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
    Lines { text: text.chain(&b"\n"[..]), after_return: false }
}

/// Whether a cell was meant for a number, though it may not be one.
pub fn starts_as_number(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '\u{2212}', '.', ',']).starts_with(|c: char| c.is_ascii_digit())
}

/// What separates the cells: what Excel's line `sep=;` names, or else what most of the first rows have.
pub fn delimiter(bytes: impl Read) -> std::io::Result<u8> {
    let mut sample = Vec::new();
    decoded(bytes).take(SAMPLE).read_to_end(&mut sample)?;
    if let [b's', b'e', b'p', b'=', named, b'\n', ..] = sample.as_slice() {
        return Ok(*named);
    }
    let of_line = |line: &str| {
        let bare = line.trim().split('"').step_by(2).join("0");
        let is_number = |word: &str| starts_as_number(word) && !word.ends_with(',') && word.matches(',').count() < 2;
        let is_spaced = bare.contains(' ') && (!bare.contains(',') || bare.split_whitespace().all(is_number));
        b"\t;".iter().copied().find(|&mark| bare.contains(char::from(mark))).unwrap_or(if is_spaced {
            b' '
        } else {
            b','
        })
    };
    let text = String::from_utf8_lossy(&sample);
    let lines = text.lines().filter(|line| !line.trim().is_empty()).take(200).map(of_line).collect_vec();
    // A title comes first, so the later line wins a tie.
    Ok(lines.iter().copied().max_by_key(|mark| lines.iter().filter(|other| *other == mark).count()).unwrap_or(b','))
}

impl<R: Read> Sheet<R> {
    pub fn new(name: &str, bytes: R, delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(decoded(bytes).take(0));
        Self { name: name.to_owned(), reader, record: csv::StringRecord::new(), delimiter, blank: None }
    }

    /// The next row that is not empty.
    pub fn row(&mut self) -> Result<Option<Row>> {
        self.blank = None;
        loop {
            self.reader.get_mut().set_limit(MAX_ROW);
            let found = self.reader.read_record(&mut self.record);
            let found = found.map_err(|cause| Error::new(format!("cannot read `{}`: {cause}", self.name)))?;
            let line = self.reader.position().line();
            // The reader is past the end of the row, and a row may span lines.
            let line = line.saturating_sub(1 + self.record.as_slice().matches('\n').count() as u64).max(1);
            if self.reader.get_ref().limit() == 0 {
                bail!("{}:{line}: the row is longer than the limit of 16 MiB; is a quote left open?", self.name);
            }
            let cells = self.record.iter().map(str::trim).filter(|cell| self.delimiter != b' ' || !cell.is_empty());
            let mut cells = cells.map(str::to_owned).collect_vec();
            let written = cells.len();
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            if !found || !cells.is_empty() {
                return Ok(found.then_some(Row { line, cells, written }));
            }
            // The reader itself skips a line with nothing on it, so a lone empty cell was quoted.
            let is_quoted = self.record.len() == 1 && self.record[0].is_empty();
            if is_quoted || self.record.len() > 1 && self.delimiter != b' ' {
                self.blank.get_or_insert(Blank { line, cells: self.record.len() });
            }
        }
    }
}

impl<R: Read> Iterator for Sheet<R> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        self.row().transpose()
    }
}
