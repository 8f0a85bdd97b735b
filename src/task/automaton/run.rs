//! Runs a machine directly.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Automaton, Count, Effect, Readings};

/// Where a machine is after some input.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Configuration {
    state: usize,
    /// The value of each counter, or the number that the [`Interpreter`] gives each stack's content. Both start at 0.
    stores: SmallVec<[i64; 2]>,
}

pub struct Interpreter<'a> {
    automaton: &'a Automaton,
    rules: FxHashMap<(usize, usize), Vec<&'a Effect>>,
    /// Each content of a stack that has been met: the content below, and the top symbol. The first has number 1.
    contents: Vec<(i64, usize)>,
    numbers: FxHashMap<(i64, usize), i64>,
}

impl<'a> Interpreter<'a> {
    pub fn new(automaton: &'a Automaton) -> Self {
        let mut rules: FxHashMap<_, Vec<_>> = FxHashMap::default();
        automaton
            .rules
            .iter()
            .for_each(|rule| rules.entry((rule.from, rule.effect.read)).or_default().push(&rule.effect));
        Self { automaton, rules, contents: Vec::new(), numbers: FxHashMap::default() }
    }

    pub fn start(&self) -> Configuration {
        let stores = smallvec![0; self.automaton.counters.len() + self.automaton.stacks.len()];
        Configuration { state: self.automaton.start, stores }
    }

    /// About how much memory the stacks' contents take.
    pub fn bytes(&self) -> u64 {
        96 * self.contents.len() as u64
    }

    fn passes(&self, tests: &[Readings], at: &Configuration) -> bool {
        tests.iter().zip(&at.stores).all(|(test, &store)| {
            test.contains(match store {
                0 => Readings::NOTHING,
                _ if self.automaton.stacks.is_empty() => Readings::SOMETHING,
                _ => Readings::top(self.contents[store as usize - 1].1),
            })
        })
    }

    /// The configuration after `symbol`, unless no rule applies.
    pub fn read(&mut self, at: &Configuration, symbol: usize) -> Option<Configuration> {
        let effect = *self.rules.get(&(at.state, symbol))?.iter().find(|effect| self.passes(&effect.tests, at))?;
        let mut stores = at.stores.clone();
        for (store, counter) in stores.iter_mut().zip(&self.automaton.counters) {
            let count = counter.on[symbol];
            *store = if count == Count::Reset { 0 } else { *store + i64::from(count.step()) };
        }
        for (store, change) in stores.iter_mut().zip(&effect.moves) {
            if change.pop {
                *store = self.contents[*store as usize - 1].0;
            }
            if let Some(top) = change.push {
                *store = *self.numbers.entry((*store, top)).or_insert_with(|| {
                    self.contents.push((*store, top));
                    self.contents.len() as i64
                });
            }
        }
        Some(Configuration { state: effect.to, stores })
    }

    /// Whether the machine accepts if its input ends here.
    pub fn accepts(&mut self, at: &Configuration) -> bool {
        let mut at = at.clone();
        for _ in 0..=self.automaton.max_extra_steps {
            let Some(next) = self.read(&at, self.automaton.end()) else {
                return self
                    .automaton
                    .accept
                    .iter()
                    .any(|(state, tests)| *state == at.state && self.passes(tests, &at));
            };
            at = next;
        }
        false
    }
}
