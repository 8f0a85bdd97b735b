//! Judges every word, breadth first over the distinct pairs of a network's state and a machine's configuration.
//!
//! Pairs are met in the order of their first words, by length and then by alphabet. So the first wrong
//! pair gives the first wrong word. A word that both sides have rejected for good is dropped, as right from there on.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rug::Integer;
use rustc_hash::FxBuildHasher;

use super::finding::{Failure, Reach, Tally};
use super::walk::{Status, Track, Unit, WalkContext, WalkerPool};
use super::{Search, Stop};
use crate::exec::{Arithmetic, Number};
use crate::judge::Criterion;
use crate::task::Word;
use crate::task::automaton::{Automaton, Configuration, Interpreter};

/// How many pairs are stepped at once.
const CHUNK: usize = 2048;

pub struct Closure<'a, A: Arithmetic> {
    search: &'a Search,
    context: &'a WalkContext<'a, A>,
    pool: WalkerPool<'a, A>,
    interpreter: Interpreter<'a>,
    /// The model's number for each symbol of the machine.
    symbols: &'a [usize],
    /// The element of the readout for each state of the machine, under `classes`.
    classes: Option<Vec<usize>>,
    /// For each state, whether a word that reaches it can still have a class or be a member.
    is_live: Vec<bool>,
    /// The pairs that are remembered. A machine that has rejected for good has no configuration.
    tracks: Vec<Track<A::Number>>,
    configurations: Vec<Option<Configuration>>,
    table: HashTable<usize>,
    /// Where the pairs of the present length start, and how many words lead to each.
    level: usize,
    words: Vec<Integer>,
    /// How many words of the present length have been dropped, if words are being counted.
    dropped: Integer,
    /// For every pair ever met, the one before it and the symbol between.
    history: Vec<(usize, usize)>,
    bytes: u64,
}

fn hash<N: Number>(track: &Track<N>, configuration: &Option<Configuration>) -> u64 {
    FxBuildHasher.hash_one((configuration, track.fingerprint()))
}

impl<'a, A: Arithmetic + Send + Sync> Closure<'a, A> {
    pub fn new(
        search: &'a Search,
        context: &'a WalkContext<'a, A>,
        automaton: &'a Automaton,
        symbols: &'a [usize],
    ) -> Self {
        let (pool, interpreter) = (WalkerPool::new(context), Interpreter::new(automaton));
        let classes = search.class_of_each_state();
        let has_class = classes.is_some() && search.criterion == Criterion::Decide;
        Self {
            is_live: if has_class { vec![true; automaton.states.len()] } else { automaton.live_states() },
            classes,
            dropped: Integer::new(),
            search,
            context,
            pool,
            interpreter,
            symbols,
            tracks: Vec::new(),
            configurations: Vec::new(),
            table: HashTable::new(),
            level: 0,
            words: vec![1.into()],
            history: Vec::new(),
            bytes: 0,
        }
    }

    /// Meets the pair of the empty word.
    fn start(&mut self) -> Result<(), Stop> {
        let track = self.pool.with(1, |walker| walker.start())?;
        self.meet(track, Some(self.interpreter.start()), (0, 0));
        Ok(())
    }

    /// The shortest wrong word.
    pub fn first_failure(mut self) -> Reach {
        let (first, last) = (self.search.first_size(), self.search.last_size());
        let mut reach = Reach::before(first);
        reach.failure = (|| {
            self.start()?;
            for size in 0..=last {
                if size >= first {
                    let mut wrong = None;
                    self.judge(|pair, is_member, passes, status| {
                        wrong = wrong.or((!passes).then_some((pair, is_member, status.0 == Status::Invalid)));
                    })?;
                    if let Some((pair, is_member, is_invalid)) = wrong {
                        let (size, word) = (size.into(), self.word(pair));
                        return Ok(Some(Failure { size, word, is_member, pattern: None, is_invalid, departed: None }));
                    }
                    reach.cleared = size.into();
                }
                if size < last {
                    // A pair met before fares as it did then, if it was judged then and the step does not matter.
                    self.grow(size >= first && !self.context.program.tape.is_stochastic())?;
                    self.context.budget.report(size);
                }
                if self.level == self.tracks.len() {
                    reach.proof = Some("no longer word reaches a new pair of network state and machine configuration");
                    break;
                }
            }
            Ok(None)
        })();
        reach
    }

    /// Hands over the tally of each length.
    pub fn each(mut self, take: &mut dyn FnMut(Tally)) -> Result<(), Stop> {
        self.start()?;
        for size in 0..=self.search.last_size() {
            if size > 0 {
                self.grow(false)?;
            }
            if size >= self.search.first_size() {
                let (mut tally, words, level) = (Tally::new(size), self.words.clone(), self.level);
                self.judge(|pair, _, passes, (_, error)| tally.add(&words[pair - level], passes, error))?;
                tally.add(&self.dropped, true, None);
                take(tally);
            }
            self.context.budget.report(size);
        }
        Ok(())
    }

    fn judges_all(&self) -> bool {
        self.search.criterion == Criterion::Decide
    }

    /// Tells, for each judged pair of the present length, whether it is a member's and whether it passes.
    fn judge(&mut self, mut tell: impl FnMut(usize, bool, bool, (Status, Option<f64>))) -> Result<(), Stop> {
        let mut verdicts = Vec::new();
        for (chunk, tracks) in self.tracks[self.level..].chunks(CHUNK).enumerate() {
            self.pool.finish(tracks, &mut verdicts)?;
            for (pair, verdict) in (self.level + chunk * CHUNK..).zip(verdicts.drain(..)) {
                let at = self.configurations[pair].as_ref();
                let is_member = at.is_some_and(|at| self.interpreter.accepts(at));
                let class = self.classes.as_ref().zip(at).map(|(classes, at)| classes[at.state()]);
                if is_member || self.judges_all() {
                    tell(pair, is_member, verdict.passes(is_member, class)?, (verdict.status, verdict.error));
                }
                if pair % 64 == 0 {
                    self.check()?;
                }
            }
        }
        self.check()
    }

    fn check(&self) -> Result<(), Stop> {
        let history = 2 * size_of_val(self.history.as_slice()) as u64;
        if self.bytes + history + self.interpreter.bytes() > self.context.budget.memory {
            return Err(Stop::Memory);
        }
        self.context.budget.check()
    }

    /// Moves on to the next length. Unless it `remembers`, pairs merge only within a length.
    fn grow(&mut self, remembers: bool) -> Result<(), Stop> {
        let (parents, forgotten) = (self.level..self.tracks.len(), self.history.len() - self.tracks.len());
        let (words, bytes) = (std::mem::take(&mut self.words), self.bytes);
        self.dropped *= self.symbols.len();
        if !remembers {
            self.table.clear();
        }
        for from in parents.clone().step_by(CHUNK) {
            let chunk = from..parents.end.min(from + CHUNK);
            let mut children = Vec::new();
            for symbol in self.symbols {
                let mut tracks = self.tracks[chunk.clone()].to_vec();
                let unit = Unit { symbols: std::slice::from_ref(symbol), determines: false };
                self.pool.advance(&mut tracks, &vec![1; chunk.len()], unit)?;
                children.push(tracks.into_iter());
            }
            for parent in chunk {
                for (symbol, track) in children.iter_mut().filter_map(Iterator::next).enumerate() {
                    let configuration =
                        self.configurations[parent].as_ref().and_then(|at| self.interpreter.read(at, symbol));
                    let configuration = configuration.filter(|at| self.is_live[at.state()]);
                    if configuration.is_none() && (!self.judges_all() || self.classes.is_some()) {
                        continue;
                    }
                    if configuration.is_none() && track.status == Status::Rejected {
                        if self.context.measures {
                            self.dropped += &words[parent - parents.start];
                        }
                        continue;
                    }
                    let pair = self.meet(track, configuration, (forgotten + parent, self.symbols[symbol]));
                    if self.context.measures {
                        self.words.resize(self.tracks.len() - parents.end, Integer::new());
                        self.words[pair - parents.end] += &words[parent - parents.start];
                    }
                }
            }
            self.check()?;
        }
        self.level = parents.end;
        if !remembers {
            self.tracks.drain(..self.level);
            self.configurations.drain(..self.level);
            // Tallies name no word.
            if self.context.measures {
                self.history.drain(..self.level);
            }
            self.table.iter_mut().for_each(|pair| *pair -= parents.end);
            (self.level, self.bytes) = (0, self.bytes - bytes);
        }
        Ok(())
    }

    /// The position of a pair, which is added if it is new.
    fn meet(&mut self, track: Track<A::Number>, configuration: Option<Configuration>, from: (usize, usize)) -> usize {
        let (code, pair) = (hash(&track, &configuration), self.tracks.len());
        let is_same =
            |&seen: &usize| self.configurations[seen] == configuration && self.tracks[seen].same_future(&track);
        if let Some(&seen) = self.table.find(code, is_same) {
            return seen;
        }
        // Vectors and tables may be half empty.
        let slots = 2 * (size_of_val(&track) + size_of_val(&configuration) + 2 * size_of_val(&pair));
        self.bytes += slots as u64 + track.history.bytes() + track.numbers.iter().map(Number::bytes).sum::<u64>();
        self.tracks.push(track);
        self.configurations.push(configuration);
        self.history.push(from);
        self.table.insert_unique(code, pair, |&seen| hash(&self.tracks[seen], &self.configurations[seen]));
        pair
    }

    /// The first word that leads to a pair.
    fn word(&self, pair: usize) -> Word {
        let (mut at, mut symbols) = (self.history.len() - self.tracks.len() + pair, Vec::new());
        while at > 0 {
            symbols.push(self.history[at].1);
            at = self.history[at].0;
        }
        symbols.into_iter().rev().collect()
    }
}
