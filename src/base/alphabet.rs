//! The symbols that a model reads.

use crate::base::document::Field;
use crate::base::error::{Place, Result, bail};
use crate::base::text::{shorten, suggest};

/// What `logits` calls the end of a word.
pub const END: &str = "<end>";

/// Distinct symbols, known by their positions.
#[derive(Clone, Debug, Default)]
pub struct Alphabet(pub Vec<String>);

impl Alphabet {
    pub fn read(field: &Field<'_>) -> Result<Self> {
        let mut symbols = Vec::new();
        let mut seen = rustc_hash::FxHashSet::default();
        for item in field.items()? {
            let symbol = item.string()?;
            let splits = |c: char| c == '^' || c.is_whitespace();
            if symbol.is_empty() || symbol.contains(splits) || (symbol.len() > 1 && symbol.contains(['{', '}'])) {
                bail!(at item.place(), "a pattern could not spell this symbol; use a name with no space, `^` or brace");
            }
            if symbol == END {
                bail!(at item.place(), "`{END}` stands for the end of a word; take it out of the alphabet");
            }
            if !seen.insert(symbol) {
                bail!(at item.place(), "symbol `{symbol}` is listed twice");
            }
            symbols.push(symbol.to_owned());
        }
        if symbols.is_empty() {
            bail!(at field.place(), "the alphabet is empty; list its symbols, as in [\"a\", \"b\"]");
        }
        Ok(Self(symbols))
    }

    pub fn position(&self, symbol: &str) -> Option<usize> {
        self.0.iter().position(|known| known == symbol)
    }

    /// The position of `symbol`, which is added if it is new.
    pub fn admit(&mut self, symbol: &str) -> usize {
        self.position(symbol).unwrap_or_else(|| {
            self.0.push(symbol.to_owned());
            self.0.len() - 1
        })
    }

    /// The symbol at a position. One past the last is the end of the word.
    pub fn name(&self, position: usize) -> &str {
        self.0.get(position).map_or(END, String::as_str)
    }

    /// The position of the symbol written at `place`. `owner` says whose alphabet this is.
    pub fn find(&self, place: &Place, owner: &str) -> Result<usize> {
        let symbol = place.text();
        if let Some(position) = self.position(symbol) {
            return Ok(position);
        }
        let hint = if symbol.chars().all(|c| self.position(c.encode_utf8(&mut [0; 4])).is_some()) {
            "put spaces between the symbols".to_owned()
        } else {
            suggest(symbol, self.0.iter().map(String::as_str))
        };
        bail!(at place, "symbol `{}` is not in the {owner}'s alphabet; {hint}", shorten(symbol, 40))
    }
}
