//! What to know of a row that holds: it may overflow on the way, or accept whatever it is given.

use itertools::Itertools;

use crate::base::error::{Result, bail};
use crate::base::text::shorten;
use crate::judge::Criterion;
use crate::search::effort::MOST_OPERATIONS;
use crate::search::{Budget, Search};
use crate::tape::Tape;
use crate::task::random::RandomWord;
use crate::task::{Kind, Word};

/// How many short words are tried, to see whether a model rejects any.
const SHORT_WORDS: usize = 200;

const FP32_FRACTION: u32 = 23;

impl Search {
    /// What to know of a row that holds to its end, each of which follows its precision in a sentence. It is an error
    /// if the row holds only because its format has made the model accept everything.
    pub(crate) fn caveats(&self, budget: &Budget<'_>) -> Result<Vec<String>> {
        let own = self.own_tape()?;
        let too_much = self.accepts_too_much(budget);
        if let Some(too_much) = &too_much
            && self.at(self.reference()).accepts_too_much(budget).is_none()
        {
            bail!("the cheapest format is of no use: `{}` {too_much}", self.precision);
        }
        let overflow = self
            .overflow_on_data(&own, budget)?
            .map(|overflow| format!("holds, but overflows on this input ({overflow}), so it may fail on another"));
        Ok(too_much.into_iter().chain(overflow).collect())
    }

    /// Why floats cannot hold, if one that is finer than this row's format fails on a reference of 0.
    pub(crate) fn bar_to_floats(&self, budget: &Budget<'_>) -> Result<Option<String>> {
        if self.criterion != Criterion::Drift {
            return Ok(None);
        }
        let fraction = self.precision.format.width().unwrap_or(0).max(FP32_FRACTION);
        let finer = self.at(format!("e11m{fraction}").parse()?).checked()?;
        let finding = finer.diagnosed(budget)?;
        Ok(finding.zero_reference.map(|_| format!("even `{}` fails: {}", finer.precision, finding.detail)))
    }

    pub(super) fn overflow_on_data(&self, own: &Tape, budget: &Budget<'_>) -> Result<Option<String>> {
        let run = &own.runs[0];
        if let Some(constants) = run.overflowed_weight_names().or(run.overflowed_literal_names()) {
            return Ok(Some(format!("the format cannot hold {constants}")));
        }
        if self.the_task().signal().is_some() {
            let found = self.find_in_recordings(budget, |mishaps| mishaps.state_overflow.or(mishaps.any_overflow))?;
            return Ok(found.map(|(name, overflow)| name + &overflow));
        }
        Ok(self.furthest_words().flatten().find_map(|word| {
            let mishaps = self.mishaps(own, &word, MOST_OPERATIONS / own.cost(), budget);
            mishaps.state_overflow.or(mishaps.any_overflow)
        }))
    }

    /// The words of the row that are likeliest to overflow. `None` stands for one that is too long to write out.
    pub(super) fn furthest_words(&self) -> Box<dyn Iterator<Item = Option<Word>> + '_> {
        let (alphabet, last) = (&self.model.0.alphabet, self.end().map_or(1.into(), |end| end.0));
        let words = match &self.the_task().kind {
            Kind::Signal(_) => Vec::new(),
            Kind::Patterns(_) => {
                let patterns = self.words().into_iter().flat_map(|words| words.patterns);
                patterns.filter(|pattern| pattern.least_size() <= last).map(|pattern| pattern.at(&last)).collect_vec()
            }
            Kind::Words(list) => {
                list.0.iter().filter(|word| word.len <= last).map(|word| word.word(alphabet)).collect()
            }
            Kind::Random(automaton, symbols) => {
                let (seed, length) = (self.seed, last.to_u64().unwrap_or(u64::MAX));
                let words = (0..self.sample_count() as u32).map(move |sample| RandomWord { seed, sample, length });
                return Box::new(words.map(|word| word.up_to_its_end(automaton, symbols).ok()));
            }
            // Of all words, those of one symbol drive a count furthest.
            Kind::All(_, symbols) => symbols.iter().map(|&symbol| Word(vec![(vec![symbol], last.clone())])).collect(),
        };
        Box::new(words.into_iter().rev().map(Some))
    }

    /// A model that says yes to everything passes any test that has only members.
    fn accepts_too_much(&self, budget: &Budget<'_>) -> Option<String> {
        let task = self.the_task();
        let judges_others = match &task.kind {
            Kind::Patterns(language) => language.patterns.len() > language.members,
            Kind::Words(list) => list.0.iter().any(|word| !word.is_member),
            Kind::All(..) | Kind::Random(..) | Kind::Signal(_) => true,
        };
        let way_out = match self.criterion {
            _ if self.classes().is_some() => return None,
            Criterion::Accept if judges_others => "`accept` judges only members, so try `--criterion decide`",
            Criterion::Accept | Criterion::Decide if !judges_others => {
                "the task has only members, so add words to reject"
            }
            _ => return None,
        };
        let is_accepted = |word: &Word| self.accepts(word.clone(), budget);
        let alphabet = &self.model.0.alphabet;
        let of_length = |len| (0..len).map(|_| 0..alphabet.0.len()).multi_cartesian_product().map(Word::from_iter);
        if (1..SHORT_WORDS).flat_map(of_length).take(SHORT_WORDS).all(|word| is_accepted(&word)) {
            return Some(format!("passes by accepting everything, even the {SHORT_WORDS} shortest words; {way_out}"));
        }
        let (language, last) = (task.language()?, self.end()?.0);
        let near_misses = language.patterns[language.members..].iter().filter(|pattern| pattern.least_size() <= last);
        let near_misses = near_misses.map(|pattern| pattern.at(&last)).collect_vec();
        let first = shorten(&near_misses.first()?.spell(alphabet), 60);
        near_misses
            .iter()
            .all(is_accepted)
            .then(|| format!("also accepts every near miss of that size, such as {first}; {way_out}"))
    }
}
