//! Tasks: the inputs of each size, and which of them are in the language.

pub mod automaton;
mod digest;
mod language;
mod list;
mod list_file;
pub mod open_signal;
mod pattern;
mod prefix;
pub mod random;
pub mod signal;
mod signal_source;
mod word;

use std::path::{Path, PathBuf};

use automaton::Automaton;
pub use language::Language;
pub use list::{Listed, WordList};
pub use pattern::{Block, MAX_COUNT, Pattern};
pub use prefix::{ALL, ARRAY, LABELS, RANDOM, SIGNAL, WORDS};
pub use signal::{Bound, Choices, Range, Recording, Request, Requested, Samples, Signal};
pub use signal::{Frames, Framing, Spectrum, Synthesis, Window};
pub use signal_source::SignalSource;
pub use word::Word;

use crate::base::alphabet::Alphabet;

use crate::base::digest::Digest;
use crate::base::error::{Result, bail};
use crate::base::text::suggest;

#[derive(Debug)]
pub struct Task {
    /// The built-in name, path or pattern by which it was asked for.
    pub name: String,
    pub files: Vec<PathBuf>,
    pub kind: Kind,
    pub digest: Digest,
}

#[derive(Debug)]
pub enum Kind {
    Patterns(Language),
    /// Every word, judged by a machine. With it, the model's number for each of its symbols.
    All(Automaton, Vec<usize>),
    /// Random words of a machine, and the same numbers.
    Random(Automaton, Vec<usize>),
    Words(WordList),
    Signal(Signal),
}

impl Task {
    fn new(name: &str, files: impl IntoIterator<Item = PathBuf>, kind: Kind) -> Self {
        Self { name: name.to_owned(), files: files.into_iter().collect(), digest: Digest::of(&kind), kind }
    }

    /// Opens a task for a model that reads `alphabet`. A relative path starts at `folder`.
    pub fn open(name: &str, alphabet: &Alphabet, folder: &Path) -> Result<Self> {
        if name.starts_with(WORDS) {
            let files: Vec<PathBuf> = Self::paths(name).into_iter().map(|path| folder.join(path)).collect();
            let list = WordList::read(&files, alphabet)?;
            return Ok(Self::new(name, files, Kind::Words(list)));
        }
        let (kind @ (ALL | RANDOM), machine) = Self::split(name) else {
            let language = Language::open(name, Some(alphabet), folder)?;
            return Ok(Self::new(name, language.file.clone(), Kind::Patterns(language)));
        };
        let automaton = Automaton::open(machine, folder)?;
        let number = |symbol: &String| {
            let Some(position) = alphabet.position(symbol) else {
                let hint = suggest(symbol, alphabet.0.iter().map(String::as_str));
                bail!("machine `{machine}` reads `{symbol}`, which is not in the model's alphabet; {hint}");
            };
            Ok(position)
        };
        let symbols = automaton.alphabet.0.iter().map(number).collect::<Result<_>>()?;
        let kind = if kind == ALL { Kind::All } else { Kind::Random };
        Ok(Self::new(name, automaton.file.clone(), kind(automaton, symbols)))
    }

    /// A task's name as its kind, and the rest, which may be a path.
    pub fn split(name: &str) -> (&str, &str) {
        name.split_at([ALL, RANDOM, WORDS, SIGNAL].into_iter().find(|kind| name.starts_with(kind)).map_or(0, str::len))
    }

    /// What in a task's name may be paths. Only a list of words can have two: its own, and that of its labels.
    pub fn paths(name: &str) -> Vec<&str> {
        match Self::split(name) {
            (WORDS, files) => files.splitn(2, LABELS).collect(),
            (_, rest) => vec![rest],
        }
    }

    /// A task's name with others in place of its [`Self::paths`].
    pub fn with_paths(name: &str, paths: impl IntoIterator<Item = String>) -> String {
        format!("{}{}", Self::split(name).0, paths.into_iter().collect::<Vec<_>>().join(LABELS))
    }

    /// The size from which a search starts by default.
    pub fn least_size(&self) -> u64 {
        u64::from(matches!(self.kind, Kind::Patterns(_) | Kind::Signal(_)))
    }

    /// The size after which there is nothing to judge, if there is one.
    pub fn largest_size(&self) -> Option<u64> {
        match &self.kind {
            Kind::Words(list) => list.0.last().map(|word| word.len),
            Kind::Signal(signal) => Some(signal.steps),
            Kind::Patterns(_) | Kind::All(..) | Kind::Random(..) => None,
        }
    }

    /// How many inputs bare equations have on this task.
    pub fn width(task: Option<&Self>) -> usize {
        task.and_then(Self::signal).map_or(1, |signal| signal.typical().columns.len().max(1))
    }

    pub fn signal(&self) -> Option<&Signal> {
        if let Kind::Signal(signal) = &self.kind { Some(signal) } else { None }
    }

    /// The machine, if there is one, and the model's number for each of its symbols.
    pub fn machine(&self) -> Option<(&Automaton, &[usize])> {
        match &self.kind {
            Kind::All(automaton, symbols) | Kind::Random(automaton, symbols) => Some((automaton, symbols)),
            _ => None,
        }
    }

    pub fn is_random(&self) -> bool {
        matches!(self.kind, Kind::Random(..))
    }

    pub fn language(&self) -> Option<&Language> {
        if let Kind::Patterns(language) = &self.kind { Some(language) } else { None }
    }
}
