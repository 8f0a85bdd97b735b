//! The random words of a machine, and their names.

use super::Word;
use super::automaton::{Automaton, Configuration, Interpreter};
use super::prefix::RANDOM;
use crate::base::error::{Result, bail};
use crate::number::random::{BITS, Stream};

/// The longest random word that is written out in memory, to be traced or explained.
const MAX_LENGTH: u64 = 1 << 25;
/// Stands for the number of an operation, so that the bits are neither those of a rounding nor those of noise.
const OPERATION: u64 = u64::MAX - 1;

/// The bits from which every sample of a seed draws one symbol.
#[derive(Clone, Copy)]
pub struct Draw(Stream);

impl Draw {
    /// `position` counts from 0.
    pub fn new(seed: u64, position: u64) -> Self {
        Self(Stream::new(seed, position, OPERATION))
    }

    /// Moves a sample on by one symbol, and tells which. `None` if no rule applies, so that its word has ended.
    #[inline]
    pub fn step(self, sample: usize, interpreter: &mut Interpreter<'_>, at: &mut Configuration) -> Option<usize> {
        let bits = u128::from(self.0.draw(sample, 0)) << BITS | u128::from(self.0.draw(sample, 1));
        interpreter.read_any(at, |choices| ((bits * choices as u128) >> (2 * BITS)) as usize)
    }
}

/// A prefix of one sample, named `random:MACHINE:SEED:SAMPLE:LENGTH`.
#[derive(Clone, Copy)]
pub struct RandomWord {
    pub seed: u64,
    /// From 0.
    pub sample: u32,
    pub length: u64,
}

impl RandomWord {
    /// `task` is `random:MACHINE`.
    pub fn name(self, task: &str) -> String {
        format!("{task}:{}:{}:{}", self.seed, self.sample, self.length)
    }

    /// Splits a name into its task and the rest.
    pub fn parse(name: &str) -> Result<(&str, Self)> {
        let parts = || {
            let (rest, length) = name.rsplit_once(':')?;
            let (rest, sample) = rest.rsplit_once(':')?;
            let (task, seed) = rest.rsplit_once(':')?;
            let word = Self { seed: seed.parse().ok()?, sample: sample.parse().ok()?, length: length.parse().ok()? };
            task.starts_with(RANDOM).then_some((task, word))
        };
        let Some(parts) = parts() else {
            bail!("a random word is `{RANDOM}MACHINE:SEED:SAMPLE:LENGTH`, as in `{RANDOM}s5:0:7:1000`");
        };
        Ok(parts)
    }

    pub fn fits_in_memory(self) -> bool {
        self.length <= MAX_LENGTH
    }

    /// `symbols` has the model's number for each symbol of the machine.
    pub fn write_out(self, automaton: &Automaton, symbols: &[usize]) -> Result<Word> {
        let word = self.up_to_its_end(automaton, symbols)?;
        if word.len() < self.length {
            bail!("this random word ends at length {}, where no rule applies; shorten it", word.len());
        }
        Ok(word)
    }

    /// The same, but shorter if it ends where no rule applies.
    pub fn up_to_its_end(self, automaton: &Automaton, symbols: &[usize]) -> Result<Word> {
        if !self.fits_in_memory() {
            bail!("a random word of {} symbols is past the limit of 2^25; shorten it", self.length);
        }
        let mut interpreter = Interpreter::new(automaton);
        let mut at = interpreter.start();
        let mut word = Vec::with_capacity(self.length as usize);
        for position in 0..self.length {
            let draw = Draw::new(self.seed, position);
            let Some(symbol) = draw.step(self.sample as usize, &mut interpreter, &mut at) else { break };
            word.push(symbols[symbol]);
        }
        Ok(Word(if word.is_empty() { Vec::new() } else { vec![(word, 1.into())] }))
    }
}
