//! Lists of labelled words, as benchmarks of formal languages publish them.

use std::path::PathBuf;

use itertools::Itertools;

use super::list_file::{Entry, each_entry, label};
use super::{MAX_COUNT, Pattern, Word};
use crate::base::alphabet::Alphabet;
use crate::base::error::{Place, Result, bail};
use crate::base::text::shorten;

const LABELS_APART: &str = "if the labels are in a file of their own, give that with `--labels`";

#[derive(Debug)]
pub struct Listed {
    pub len: u64,
    pub is_member: bool,
    /// As written, which takes far less memory than its blocks.
    pub(super) text: Box<str>,
}

/// By length, members first, and then in the order of the file. It is not empty.
#[derive(Debug)]
pub struct WordList(pub Vec<Listed>);

/// A pattern without n, or a plain string with a symbol for each character.
fn parse(text: &str, alphabet: &Alphabet) -> Result<Word> {
    let symbols = text.chars().map(|c| alphabet.position(c.encode_utf8(&mut [0; 4])));
    if let Some(word) = symbols.collect::<Option<Word>>().filter(|_| alphabet.position(text).is_none()) {
        return Ok(word);
    }
    let place = Place::new("word", text);
    let is_plain = !text.contains([' ', '^', '<']) && alphabet.0.iter().all(|symbol| symbol.chars().count() == 1);
    for (at, c) in text.char_indices().filter(|_| is_plain) {
        alphabet.find(&place.slice(at..at + c.len_utf8()), "model")?;
    }
    Word::parse(&place, alphabet)
}

impl Listed {
    /// `alphabet` is the one that the list was read with.
    pub fn word(&self, alphabet: &Alphabet) -> Word {
        parse(&self.text, alphabet).expect("the word has been read once")
    }
}

impl WordList {
    /// The symbols that the words of a file use, in order. A plain string has one for each character, unless a pattern
    /// has it as a whole symbol.
    pub fn alphabet_of(files: &[PathBuf]) -> Result<Alphabet> {
        let mut alphabet = Alphabet::default();
        let mut plain = Vec::new();
        Self::read_with(files, None, |text, is_labelled| {
            if !is_labelled {
                bail!("the word `{}` has no label; write 1 for a member, or 0", shorten(text, 40));
            }
            if !text.contains([' ', '^', '<']) {
                plain.push(text.to_owned());
            } else if Word::parse(&Place::new("word", text), &Alphabet::default()).is_err() {
                Pattern::parse_with(&Place::new("word", text), false, |symbol| Ok(alphabet.admit(symbol.text())))?;
            }
            Ok(Word(Vec::new()))
        })?;
        plain.retain(|text| alphabet.position(text).is_none());
        for symbol in plain.iter().flat_map(|text| text.chars()).unique() {
            alphabet.admit(symbol.encode_utf8(&mut [0; 4]));
        }
        if alphabet.0.is_empty() {
            bail!("every word of `{}` is empty; add some that have symbols", files[0].display());
        }
        alphabet.0.sort();
        Ok(alphabet)
    }

    /// `files` is a table, or the words and then their labels.
    pub fn read(files: &[PathBuf], alphabet: &Alphabet) -> Result<Self> {
        Self::read_with(files, Some(alphabet), |text, _| parse(text, alphabet))
    }

    /// `parse` is given the text of each word, and whether it has a label.
    fn read_with(
        files: &[PathBuf],
        alphabet: Option<&Alphabet>,
        mut parse: impl FnMut(&str, bool) -> Result<Word>,
    ) -> Result<Self> {
        let (name, mut words) = (files[0].display(), Vec::new());
        let is_word = |row: String| alphabet.is_some_and(|known| Word::parse(&Place::new("word", row), known).is_ok());
        let mut may_lack_labels = true;
        each_entry(files, |Entry { line, text, mark, without_label }| {
            let (word, is_member) = match (parse(&text, label(&mark).is_some()), label(&mark)) {
                (Ok(word), Some(is_member)) => (word, is_member),
                // A title, or a header of other names.
                (Err(_), None) if words.is_empty() => return Ok(()),
                (Err(error), _) => return Err(error.within(format!("{name}:{line}"))),
                (_, None) => bail!(
                    "{name}:{line}: the label is `{}`; write 1 for a member, or 0; {LABELS_APART}",
                    shorten(&mark, 40)
                ),
            };
            let Some(len) = word.len().to_u64().filter(|len| *len <= MAX_COUNT) else {
                bail!("{name}:{line}: the word is longer than the limit of 10^18 symbols");
            };
            may_lack_labels = may_lack_labels && without_label.is_some_and(is_word);
            words.push(Listed { len, is_member, text: text.into() });
            Ok(())
        })?;
        if words.is_empty() {
            let symbols = alphabet.map(|alphabet| format!(" over {}", shorten(&alphabet.0.join(" "), 40)));
            let symbols = symbols.unwrap_or_default();
            bail!("`{name}` has no words; each row is a word{symbols}, and then 1 or 0; {LABELS_APART}");
        }
        if may_lack_labels {
            bail!(
                "each row of `{name}` ends in what could be its label, or the last symbol of its word; {LABELS_APART}, \
                 and if they are here, name the columns `word` and `label` in a header"
            );
        }
        words.sort_by_key(|word| (word.len, !word.is_member));
        Ok(Self(words))
    }
}
