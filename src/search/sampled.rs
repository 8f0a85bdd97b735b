//! Judges every prefix of some random words, which run side by side.
//!
//! The words advance in rounds. Within a round each group of lanes runs alone, and the earliest mishap of any group
//! decides, so that neither lanes nor threads bear on the result.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::effort::step_work;
use super::finding::{Failure, Reach, Tally};
use super::walk::{Status, Verdict, WalkContext, Walker};
use super::{Search, Stop};
use crate::exec::{Arithmetic, Number, SIDE_BY_SIDE_FROM};
use crate::judge::{Criterion, worse};
use crate::task::Word;
use crate::task::automaton::{Automaton, Configuration, Interpreter};
use crate::task::random::{Draw, RandomWord};

/// The most steps of a round, over all samples.
const ROUND: u64 = 1 << 17;

pub struct Sampled<'a, A: Arithmetic> {
    search: &'a Search,
    context: &'a WalkContext<'a, A>,
    automaton: &'a Automaton,
    /// The model's number for each symbol of the machine.
    symbols: &'a [usize],
    classes: Option<Vec<usize>>,
}

/// The samples in the lanes of one machine.
struct Group<'a, A: Arithmetic> {
    first_sample: usize,
    walker: Walker<'a, A>,
    interpreter: Interpreter<'a>,
    /// A word that has ended has none.
    configurations: Vec<Option<Configuration>>,
    /// The last symbol of each word, by the model's number.
    symbols: Vec<usize>,
    verdicts: Vec<Verdict>,
}

/// How the prefixes of one length fared.
#[derive(Clone, Copy, Default)]
struct Score {
    words: u64,
    correct: u64,
    error: Option<f64>,
}

impl Score {
    fn add(&mut self, other: Self) {
        self.words += other.words;
        self.correct += other.correct;
        self.error = self.error.into_iter().chain(other.error).reduce(worse);
    }
}

/// Why a group went no further.
#[derive(Clone, Copy)]
enum End {
    Wrong { sample: usize, is_member: bool, is_invalid: bool },
    Stopped(Stop),
}

/// The stretch of lengths that a group went through in one round.
#[derive(Default)]
struct Stretch {
    /// For each length at which it still had a word.
    counts: Vec<Score>,
    /// At the length after those.
    end: Option<End>,
}

impl<'a, A: Arithmetic + Send + Sync> Sampled<'a, A> {
    pub fn new(
        search: &'a Search,
        context: &'a WalkContext<'a, A>,
        automaton: &'a Automaton,
        symbols: &'a [usize],
    ) -> Self {
        Self { search, context, automaton, symbols, classes: search.class_of_each_state() }
    }

    /// The shortest wrong prefix, of the first sample that has one so short. With `take`, the tally of each length.
    pub fn run(&self, take: Option<&mut dyn FnMut(Tally)>) -> Reach {
        let mut reach = Reach::before(self.search.first_size());
        reach.failure = self.run_rounds(&mut reach, take);
        reach
    }

    fn run_rounds(&self, reach: &mut Reach, mut take: Option<&mut dyn FnMut(Tally)>) -> Result<Option<Failure>, Stop> {
        let (first, last) = (self.search.first_size(), self.search.last_size());
        let (budget, samples) = (self.context.budget, self.search.sample_count() as u64);
        let mut groups = self.groups()?;
        let mut from = 0;
        loop {
            // Early rounds are short, since little of a round after a failure is of use.
            let to = last.min(from + from.min(ROUND / samples));
            let lengths = (to - from + 1) as usize;
            budget.spend((lengths as u64 * samples).saturating_mul(step_work(self.context.program.tape)))?;
            let rounds: Vec<Stretch> = groups.par_iter_mut().map(|group| self.round(group, from..=to)).collect();

            let ends = rounds.iter().filter_map(|round| Some((round.counts.len(), round.end?)));
            let end = ends.min_by_key(|end| end.0);
            let longest = rounds.iter().map(|round| round.counts.len()).max().unwrap_or(0);
            let done = end.map_or(longest, |end| end.0);
            if let Some(take) = &mut take {
                for (offset, size) in (0..done).zip(from..).filter(|length| length.1 >= first) {
                    let mut sum = Score::default();
                    rounds.iter().filter_map(|round| round.counts.get(offset)).for_each(|count| sum.add(*count));
                    take(Tally { size, words: sum.words.into(), correct: sum.correct.into(), error: sum.error });
                }
            }
            from += done as u64;
            if from > first {
                reach.cleared = (from - 1).into();
            }
            budget.report(from);

            match end {
                Some((_, End::Stopped(stop))) => return Err(stop),
                Some((_, End::Wrong { sample, is_member, is_invalid })) => {
                    let word = self.word(sample, from);
                    return Ok(Some(Failure {
                        size: from.into(),
                        word,
                        is_member,
                        pattern: Some(sample),
                        is_invalid,
                        departed: None,
                    }));
                }
                None if done < lengths => return Err(Stop::Ended),
                None if to == last => return Ok(None),
                None => {}
            }
            if groups.iter().map(|group| group.interpreter.bytes()).sum::<u64>() > budget.memory {
                return Err(Stop::Memory);
            }
            budget.check()?;
        }
    }

    fn groups(&self) -> Result<Vec<Group<'a, A>>, Stop> {
        let (program, samples) = (self.context.program, self.search.sample_count());
        let lanes = if samples >= SIDE_BY_SIDE_FROM { program.lanes() } else { 1 };
        let registers: u64 =
            program.registers(1).iter().map(|number| size_of_val(number) as u64 + number.bytes()).sum();
        let group_bytes = lanes as u64 * registers + size_of_val(self.automaton.rules.as_slice()) as u64;
        if group_bytes.saturating_mul(samples.div_ceil(lanes) as u64) > self.context.budget.memory {
            return Err(Stop::Memory);
        }
        let group = |first_sample: usize| {
            let words = lanes.min(samples - first_sample);
            let interpreter = Interpreter::new(self.automaton);
            Group {
                first_sample,
                walker: Walker::new(self.context, lanes),
                configurations: vec![Some(interpreter.start()); words],
                interpreter,
                symbols: vec![0; words],
                verdicts: Vec::new(),
            }
        };
        Ok((0..samples).step_by(lanes).map(group).collect())
    }

    fn round(&self, group: &mut Group<'a, A>, lengths: RangeInclusive<u64>) -> Stretch {
        let mut round = Stretch::default();
        for length in lengths {
            let count = match self.grow(group, length) {
                Ok(false) => break,
                Ok(true) if length < self.search.first_size() => Ok(Score::default()),
                Ok(true) => self.judge(group),
                Err(stop) => Err(End::Stopped(stop)),
            };
            match count {
                Ok(count) => round.counts.push(count),
                Err(end) => return Stretch { end: Some(end), ..round },
            }
        }
        round
    }

    /// Brings the words to `length`, from one less. Tells whether any is that long.
    fn grow(&self, group: &mut Group<'a, A>, length: u64) -> Result<bool, Stop> {
        let Some(position) = length.checked_sub(1) else {
            return group.walker.start_each(group.symbols.len()).map(|()| true);
        };
        let draw = Draw::new(self.search.seed, position);
        for (lane, configuration) in group.configurations.iter_mut().enumerate() {
            let Some(at) = configuration else { continue };
            match draw.step(group.first_sample + lane, &mut group.interpreter, at) {
                Some(symbol) => group.symbols[lane] = self.symbols[symbol],
                None => *configuration = None,
            }
        }
        if group.configurations.iter().all(Option::is_none) {
            return Ok(false);
        }
        group.walker.read_each(&group.symbols).map(|()| true)
    }

    /// Judges each word as if it ended here.
    fn judge(&self, group: &mut Group<'a, A>) -> Result<Score, End> {
        let Group { first_sample, walker, interpreter, configurations, verdicts, .. } = group;
        walker.judge_each(configurations.len(), verdicts).map_err(End::Stopped)?;
        let criterion = self.search.criterion;
        let mut count = Score::default();
        for (lane, (at, verdict)) in configurations.iter().zip(verdicts.iter()).enumerate() {
            let Some(at) = at else { continue };
            let class = self.classes.as_ref().map(|classes| classes[at.state()]);
            let ignores_membership = criterion.judges_steps() || (criterion == Criterion::Decide && class.is_some());
            let is_member = ignores_membership || interpreter.accepts(at);
            if !is_member && criterion != Criterion::Decide {
                continue;
            }
            let passes = verdict.passes(is_member, class).map_err(End::Stopped)?;
            if !passes && !self.context.measures {
                let is_invalid = verdict.status == Status::Invalid;
                return Err(End::Wrong { sample: *first_sample + lane, is_member, is_invalid });
            }
            count.add(Score { words: 1, correct: passes.into(), error: verdict.error });
        }
        if self.automaton.runs_on() {
            self.context.budget.check().map_err(End::Stopped)?;
        }
        Ok(count)
    }

    /// Empty if it is too long to keep.
    fn word(&self, sample: usize, length: u64) -> Word {
        let word = RandomWord { seed: self.search.seed, sample: sample as u32, length };
        word.write_out(self.automaton, self.symbols).unwrap_or(Word(Vec::new()))
    }
}
