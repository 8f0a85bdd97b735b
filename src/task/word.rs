//! One word, as blocks with counts.

use itertools::Itertools;
use rug::Integer;

use super::Pattern;
use crate::base::alphabet::Alphabet;
use crate::base::error::{Place, Result, bail};

/// Symbols, and how many times over they are read, for each block of the pattern it came from.
#[derive(Clone, Debug)]
pub struct Word(pub Vec<(Vec<usize>, Integer)>);

/// How the word of no symbols is written.
const EMPTY: &str = "<empty>";

impl Pattern {
    /// The word of size `n`.
    pub fn at(&self, n: &Integer) -> Word {
        Word(self.blocks.iter().map(|block| (block.symbols.clone(), n.clone() * block.slope + block.offset)).collect())
    }
}

impl Word {
    /// Reads a pattern without n.
    pub fn parse(source: &Place, alphabet: &Alphabet) -> Result<Self> {
        if source.text() == EMPTY && alphabet.position(EMPTY).is_none() {
            return Ok(Self(Vec::new()));
        }
        let pattern = Pattern::parse(source, alphabet, "model")?;
        if pattern.first_growing().is_some() {
            bail!(at source, "a word has numbers for counts; put one in place of n, as in `a^100`");
        }
        Ok(pattern.at(&Integer::new()))
    }

    pub fn len(&self) -> Integer {
        self.0.iter().map(|(symbols, count)| count.clone() * symbols.len()).sum()
    }

    /// The blocks, with any count too large to run cut to `u64::MAX`.
    pub fn blocks(&self) -> impl Iterator<Item = (&[usize], u64)> {
        self.0.iter().map(|(symbols, count)| (symbols.as_slice(), count.to_u64().unwrap_or(u64::MAX)))
    }

    pub fn symbols(&self) -> impl Iterator<Item = usize> {
        self.blocks().flat_map(|(symbols, count)| (0..count).flat_map(move |_| symbols.iter().copied()))
    }

    /// The text that [`Self::parse`] reads back: a count of 1 is left bare and a block of 0 dropped.
    pub fn spell(&self, alphabet: &Alphabet) -> String {
        let block = |(symbols, count): &(Vec<usize>, Integer)| {
            let names = symbols.iter().map(|&symbol| &alphabet.0[symbol]).join(" ");
            let unit = if symbols.len() > 1 { format!("{{{names}}}") } else { names };
            if *count == 1 { unit } else { format!("{unit}^{count}") }
        };
        let text = self.0.iter().filter(|block| block.1 > 0).map(block).join(" ");
        match text.is_empty() {
            true if alphabet.position(EMPTY).is_some() => format!("{EMPTY}^0"),
            true => EMPTY.to_owned(),
            false => text,
        }
    }
}

/// Symbols, with each run of one as a block.
impl FromIterator<usize> for Word {
    fn from_iter<I: IntoIterator<Item = usize>>(symbols: I) -> Self {
        Self(symbols.into_iter().dedup_with_count().map(|(count, symbol)| (vec![symbol], count.into())).collect())
    }
}
