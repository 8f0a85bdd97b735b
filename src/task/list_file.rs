//! The files of a list of words: a table of words and labels, or a file of each.

use std::path::{Path, PathBuf};

use itertools::{EitherOrBoth, Itertools};

use crate::base::error::{Error, Result, bail};
use crate::base::sheet::{self, Row, Sheet};
use crate::base::text::shorten;
use crate::base::text_file;

/// What a header may call the column of words, and that of labels.
const WORD_NAMES: [&str; 6] = ["word", "words", "string", "sequence", "input", "text"];
const LABEL_NAMES: [&str; 7] = ["label", "labels", "class", "target", "member", "accept", "accepted"];

/// A word and its label as they were written, or perhaps a title.
pub struct Entry {
    pub line: u64,
    pub text: String,
    pub mark: String,
    /// The whole row as a word, if nothing in the file says that its last cell is no symbol.
    pub without_label: Option<String>,
}

pub fn label(cell: &str) -> Option<bool> {
    match (cell.to_lowercase().as_str(), cell.replace(',', ".").parse::<f64>()) {
        ("true" | "yes", _) | (_, Ok(1.0)) => Some(true),
        ("false" | "no", _) | (_, Ok(0.0)) => Some(false),
        _ => None,
    }
}

fn is_among(names: &[&str], cell: &str) -> bool {
    names.contains(&cell.to_lowercase().as_str())
}

fn read(what: &str, path: &Path) -> Result<String> {
    text_file::require_file(what, path)?;
    text_file::read(path)
}

/// `files` is a table, or the words and then their labels.
pub fn each_entry(files: &[PathBuf], take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    match files.get(1) {
        Some(labels) => each_line(&files[0], labels, take),
        None => each_row(&files[0], take),
    }
}

fn each_row(path: &Path, mut take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let (content, name) = (read("words", path)?, path.display().to_string());
    let delimiter = sheet::delimiter(content.as_bytes()).map_err(|cause| Error::io("read", path, &cause))?;
    // Spaced digits and a label, as in `0 1 1,0`, look like numbers with decimal commas.
    let ends_in_label = |line: &str| line.trim_end().ends_with(",0") || line.trim_end().ends_with(",1");
    let delimiter = if delimiter == b' ' && content.lines().any(ends_in_label) { b',' } else { delimiter };
    let (mut columns, mut has_header, mut has_begun) = (None, false, false);
    for row in Sheet::new(&name, content.as_bytes(), delimiter) {
        let Row { line, cells, .. } = row?;
        let named = |names: &[&str]| cells.iter().position(|cell| is_among(names, cell));
        if let (Some(at), false) = (named(&LABEL_NAMES), has_begun) {
            columns = named(&WORD_NAMES).map(|word| [word, at]).filter(|_| delimiter != b' ');
            has_header = true;
            continue;
        }
        let cell = |column: usize| cells.get(column).cloned().unwrap_or_default();
        let [text, mark] = match (columns, cells.as_slice()) {
            (Some(columns), _) => columns.map(cell),
            (None, [word @ .., mark]) if delimiter == b' ' && !word.is_empty() => [word.join(" "), mark.clone()],
            (None, [mark]) if label(mark).is_some() && delimiter == b' ' => [String::new(), mark.clone()],
            (None, [word]) => [word.clone(), String::new()],
            (None, [left @ .., word, mark]) if left.iter().all(String::is_empty) => [word.clone(), mark.clone()],
            _ if !has_begun && !cells.iter().any(|cell| label(cell).is_some()) => continue,
            _ => bail!("{name}:{line}: expected a word and a label; name those columns `word` and `label` in a header"),
        };
        has_begun |= label(&mark).is_some();
        // Symbols are set apart in one way, so a word that has spaces ends at a comma.
        let is_set_apart = delimiter != b' ' && (text.is_empty() || text.contains(' '));
        let without_label = (!has_header && !is_set_apart).then(|| cells.join(" "));
        take(Entry { line, text, mark, without_label })?;
    }
    Ok(())
}

/// Lines are paired by their numbers, since an empty one may be the empty word.
fn each_line(words: &Path, labels: &Path, mut take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let (texts, marks) = (read("words", words)?, read("labels", labels)?);
    let (words, labels) = (words.display(), labels.display());
    let unquoted = |line: &str| {
        let line = line.trim();
        line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(line).split_whitespace().join(" ")
    };
    for (line, pair) in (1..).zip(texts.lines().map(unquoted).zip_longest(marks.lines().map(unquoted))) {
        let is_past_words = matches!(pair, EitherOrBoth::Right(_));
        let (text, mark) = pair.or_default();
        let is_header = line == 1 && is_among(&WORD_NAMES, &text) && is_among(&LABEL_NAMES, &mark);
        if is_header || text.is_empty() && mark.is_empty() {
            continue;
        }
        if is_past_words || mark.is_empty() {
            let (has, lacks) = if is_past_words { (&labels, &words) } else { (&words, &labels) };
            bail!("line {line} of `{has}` has no partner in `{lacks}`; put each label on the same line as its word");
        }
        if label(&mark).is_none() {
            bail!("{labels}:{line}: the label is `{}`; write 1 for a member, or 0", shorten(&mark, 40));
        }
        take(Entry { line, text, mark, without_label: None })?;
    }
    Ok(())
}
