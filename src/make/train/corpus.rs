//! The words of a task: the members to train on, and the words that tell whether training has converged.

use std::path::{Path, PathBuf};

use itertools::{Either, Itertools, iproduct};
use rug::Integer;
use smallvec::SmallVec;

use super::members::Members;
use crate::base::alphabet::Alphabet;
use crate::base::error::{Result, bail};
use crate::base::text::count;
use crate::number::random::{self, Stream};
use crate::task::automaton::{Automaton, Interpreter};
use crate::task::{ALL, Language, Listed, Task, WORDS, WordList};

/// How many of a machine's members judge a network, each with a few words that differ from it in one symbol.
const SAMPLED_MEMBERS: usize = 256;
/// Past this, no word could be kept for the backward pass.
const LONGEST_MEMBER: u64 = 1 << 26;

pub struct Corpus {
    pub alphabet: Alphabet,
    pub files: Vec<PathBuf>,
    pub warning: Option<String>,
    kind: Kind,
    /// The largest size to train on.
    max: u64,
}

enum Kind {
    Patterns(Language),
    /// With the lengths that its members have, and the sample that judges a network.
    Machine(Members, Vec<u64>, Vec<Trial>),
    /// The words up to `max`, by length; and the positions of the members among them.
    List(Vec<Listed>, Vec<usize>),
}

/// A word that a network must get right.
#[derive(Clone)]
pub struct Trial {
    pub word: Vec<usize>,
    is_member: bool,
    /// After more symbols than this, what comes next is determined.
    free: usize,
}

impl Trial {
    fn undetermined(word: Vec<usize>, is_member: bool) -> Self {
        Self { word, is_member, free: usize::MAX }
    }

    /// Whether it passes `decide`, and `predict` as far as that has a meaning, given the `chances` after each step.
    pub fn passes(&self, threshold: f64, chances: impl Fn(usize) -> SmallVec<[f64; 8]>) -> bool {
        let (mut accepted, mut predicted) = (true, true);
        for step in 0..=self.word.len() {
            let chances = chances(step);
            let next = chances[self.word.get(step).copied().unwrap_or(chances.len() - 1)];
            accepted &= next > threshold;
            predicted &= step <= self.free || chances.iter().filter(|&&chance| chance >= next).count() == 1;
        }
        if self.is_member { accepted && predicted } else { !accepted }
    }
}

/// A number in [0, 1) that depends on its arguments alone.
pub fn uniform(stream: Stream, index: usize, turn: usize) -> f64 {
    f64::from(stream.draw(index, turn)) / f64::from(1 << random::BITS)
}

/// The one of `count` things at which a number in [0, 1) points.
fn pick(share: f64, count: usize) -> usize {
    (share * count as f64) as usize
}

impl Corpus {
    pub fn open(task: &str, max: u64) -> Result<Self> {
        let corpus = |alphabet, files, kind| Self { alphabet, files, warning: None, kind, max };
        match Task::split(task) {
            ("", _) => {
                let language = Language::open(task, None, Path::new(""))?;
                if language.patterns[..language.members].iter().any(|member| member.least_size() > max) {
                    bail!("a member has no word up to size {max}; raise `--max`");
                }
                Ok(corpus(language.alphabet.clone(), Vec::from_iter(language.file.clone()), Kind::Patterns(language)))
            }
            (ALL, machine) => {
                let automaton = Automaton::open(machine, Path::new(""))?;
                let members = Members::new(&automaton, max.min(LONGEST_MEMBER))?;
                let lengths = members.lengths();
                if lengths.is_empty() {
                    bail!("`{machine}` accepts no word of up to {max} symbols; raise `--max`");
                }
                let sample = sample(&automaton, &members, &lengths);
                Ok(corpus(automaton.alphabet, Vec::from_iter(automaton.file), Kind::Machine(members, lengths, sample)))
            }
            (WORDS, file) => {
                let files = Task::paths(task).into_iter().map(PathBuf::from).collect_vec();
                let alphabet = WordList::alphabet_of(&files)?;
                let WordList(mut words) = WordList::read(&files, &alphabet)?;
                let longer = words.split_off(words.partition_point(|word| word.len <= max)).len();
                let members = words.iter().positions(|word| word.is_member).collect_vec();
                if members.is_empty() {
                    bail!("`{file}` has no word with the label 1 of up to {max} symbols; add some, or raise `--max`");
                }
                let warning =
                    (longer > 0).then(|| format!("left out {} longer than `--max {max}`", count(longer, "word")));
                Ok(Self { warning, ..corpus(alphabet, files, Kind::List(words, members)) })
            }
            _ => bail!("training needs the members of a language; give a task of patterns, `all:MACHINE` or `--words`"),
        }
    }

    /// The length of its longest word.
    pub fn longest(&self) -> Integer {
        match &self.kind {
            Kind::Patterns(language) => {
                language.patterns.iter().map(|pattern| pattern.at(&self.max.into()).len()).max().unwrap_or_default()
            }
            Kind::Machine(..) => Integer::from(self.max) + 1,
            Kind::List(words, _) => words.last().map_or(0, |word| word.len).into(),
        }
    }

    /// Word number `index` of a `batch`: a member of a size up to `largest`, or else the smallest. Each word of a batch is
    /// from another share of the sizes.
    pub fn draw(&self, stream: Stream, index: usize, batch: usize, largest: u64) -> Vec<usize> {
        let share = (index as f64 + uniform(stream, 2 * index + 1, 0)) / batch as f64;
        match &self.kind {
            Kind::Patterns(language) => {
                let member = &language.patterns[pick(uniform(stream, 2 * index, 0), language.members)];
                let least = member.least_size().max(1);
                let size = least + (share * (largest.max(least) - least + 1) as f64) as u64;
                member.at(&size.into()).symbols().collect()
            }
            Kind::Machine(members, lengths, _) => {
                let length = lengths[pick(share, lengths.partition_point(|length| *length <= largest))];
                members.draw(length, |position, count| pick(uniform(stream, 2 * index, position), count))
            }
            Kind::List(words, members) => {
                let member = members[pick(share, members.partition_point(|at| words[*at].len <= largest))];
                words[member].word(&self.alphabet).symbols().collect()
            }
        }
    }

    /// The words by which a network is judged, the longest first. `None` if one that accepts everything would pass.
    pub fn trials(&self) -> Option<impl Iterator<Item = Trial>> {
        Some(match &self.kind {
            Kind::Patterns(language) => Either::Left(pattern_trials(language, self.max)?),
            Kind::Machine(.., sample) if sample.iter().all(|trial| trial.is_member) => return None,
            Kind::Machine(.., sample) => Either::Right(Either::Left(sample.iter().cloned())),
            Kind::List(words, members) if members.len() == words.len() => return None,
            Kind::List(words, _) => {
                let trial =
                    |word: &Listed| Trial::undetermined(word.word(&self.alphabet).symbols().collect(), word.is_member);
                Either::Right(Either::Right(words.iter().rev().map(trial)))
            }
        })
    }
}

fn pattern_trials(language: &Language, max: u64) -> Option<impl Iterator<Item = Trial>> {
    let Language { patterns, members, determined_from, .. } = language;
    let after_growing = patterns[0].first_growing().map(|block| block + 1).filter(|_| patterns.len() == 1);
    let determined_from = determined_from.or(after_growing);
    if determined_from.is_none() && patterns.len() == *members {
        return None;
    }
    let sized = iproduct!((1..=max).rev(), patterns.iter().enumerate());
    Some(sized.filter(|(size, (_, pattern))| pattern.least_size() <= *size).map(move |(size, (index, pattern))| {
        let blocks = pattern.at(&size.into());
        let free = blocks.blocks().take(determined_from.unwrap_or(usize::MAX));
        let free = free.map(|(symbols, count)| symbols.len() * count as usize).sum();
        Trial { word: blocks.symbols().collect(), is_member: index < *members, free }
    }))
}

/// Members of all lengths, and those of their neighbours that the machine rejects. It is the same for every seed.
fn sample(automaton: &Automaton, members: &Members, lengths: &[u64]) -> Vec<Trial> {
    let mut interpreter = Interpreter::new(automaton);
    let mut accepts = |word: &[usize]| {
        let end = word.iter().try_fold(interpreter.start(), |at, symbol| interpreter.read(&at, *symbol));
        end.is_some_and(|at| interpreter.accepts(&at))
    };
    let mut trials = Vec::new();
    for index in (0..SAMPLED_MEMBERS).rev() {
        // No update has the number 0.
        let choose =
            |choice: usize, turn: usize, count| pick(uniform(Stream::new(0, 0, 1), 3 * index + choice, turn), count);
        let length = lengths[index * lengths.len() / SAMPLED_MEMBERS];
        let member = members.draw(length, |position, count| choose(0, position, count));
        let (before, after) = member.split_at(choose(1, 0, member.len()));
        let (symbol, rest) = ([choose(2, 0, automaton.alphabet.0.len())], after.get(1..).unwrap_or_default());
        let neighbours = [[before, rest].concat(), [before, &symbol, rest].concat(), [before, &symbol, after].concat()];
        let rejected = neighbours.into_iter().filter(|word| !accepts(word));
        trials.extend(rejected.map(|word| Trial::undetermined(word, false)));
        trials.push(Trial::undetermined(member, true));
    }
    trials
}
