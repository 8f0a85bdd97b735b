//! Patterns such as `a^n b^(2n-1)`: a word for each size.

use winnow::ascii::{digit1, space0};
use winnow::combinator::{alt, delimited, opt, preceded, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_till};

use crate::base::alphabet::Alphabet;
use crate::base::error::{Place, Result, bail};

/// The largest number in a count, which keeps every length within 64 bits.
pub const MAX_COUNT: u64 = 1_000_000_000_000_000_000;

/// Symbols, read `slope * n + offset` times over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub symbols: Vec<usize>,
    pub slope: u64,
    pub offset: i64,
}

impl Block {
    /// The count at size `n`: 0 if it is negative, and at most `u64::MAX`.
    #[inline]
    pub fn count(&self, n: u64) -> u64 {
        (i128::from(self.slope) * i128::from(n) + i128::from(self.offset)).clamp(0, u64::MAX.into()) as u64
    }
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    pub blocks: Vec<Block>,
}

impl Pattern {
    /// `owner` says, for errors, whose alphabet it is.
    pub fn parse(source: &Place, alphabet: &Alphabet, owner: &str) -> Result<Self> {
        Self::parse_with(source, alphabet.position("{").is_some(), |symbol| alphabet.find(symbol, owner))
    }

    /// `number` gives the number of a symbol.
    pub(super) fn parse_with(
        source: &Place,
        brace_is_symbol: bool,
        mut number: impl FnMut(&Place) -> Result<usize>,
    ) -> Result<Self> {
        let text = source.text();
        let offset = |rest: &str| text.len() - rest.len();
        let mut symbol = |rest: &mut &str, closer: Option<char>| {
            let start = offset(rest);
            let end = |c: char| c.is_whitespace() || c == '^' || Some(c) == closer;
            if take_till::<_, _, EmptyError>(1.., end).parse_next(rest).is_err() {
                let wanted = if closer.is_some() { "a symbol, or `}` after one" } else { "a symbol" };
                bail!(at source.slice(start..start + 1), "expected {wanted}; a pattern reads like `a^n {{b c}}^(n+1)`");
            }
            number(&source.slice(start..offset(rest)))
        };
        let mut rest = text.trim_start();
        let mut blocks = Vec::new();
        while !rest.is_empty() {
            let is_brace_symbol =
                |after: &&str| brace_is_symbol && !after.starts_with(|c: char| c != '^' && !c.is_whitespace());
            let mut symbols = Vec::new();
            if let Some(inside) = rest.strip_prefix('{').filter(|after| !is_brace_symbol(after)) {
                rest = inside.trim_start();
                while symbols.is_empty() || !rest.starts_with('}') {
                    symbols.push(symbol(&mut rest, Some('}'))?);
                    rest = rest.trim_start();
                }
                rest = &rest[1..];
            } else {
                symbols.push(symbol(&mut rest, None)?);
            }
            let (start, before) = (offset(rest), rest);
            let counted = opt(preceded('^', count)).parse_next(&mut rest).ok().flatten().unwrap_or((0, 1));
            if rest.starts_with(|c: char| !c.is_whitespace()) {
                let place = source.slice(start..start + before.find(char::is_whitespace).unwrap_or(before.len()));
                bail!(at place, "expected a count such as `^3`, `^n` or `^(2n-1)`, and then a space");
            }
            let place = source.slice(start..offset(rest));
            let (slope, offset) = match counted {
                (slope, offset) if slope.abs().max(offset.abs()) > i128::from(MAX_COUNT) => {
                    bail!(at place, "the count is past the limit of 10^18")
                }
                (..0, _) | (0, ..0) => {
                    bail!(at place, "a count can neither shrink as n grows nor be negative for every n")
                }
                (slope, offset) => (slope as u64, offset as i64),
            };
            blocks.push(Block { symbols, slope, offset });
            rest = rest.trim_start();
        }
        Ok(Self { text: text.trim().to_owned(), blocks })
    }

    /// The least size, from 0, at which no count is negative. Below it the pattern has no word.
    pub fn least_size(&self) -> u64 {
        let short = self.blocks.iter().filter(|block| block.offset < 0);
        short.map(|block| block.offset.unsigned_abs().div_ceil(block.slope)).max().unwrap_or(0)
    }

    /// The position of the first block that depends on n.
    pub fn first_growing(&self) -> Option<usize> {
        self.blocks.iter().position(|block| block.slope > 0)
    }
}

type Linear = (i128, i128);

/// `3`, `n`, `2n`, or a sum of such terms in parentheses.
fn count(input: &mut &str) -> winnow::Result<Linear, EmptyError> {
    let sign = || delimited(space0, one_of(['+', '-']), space0).map(|sign| if sign == '-' { -1 } else { 1 });
    let sum = (opt(sign()), term, repeat(0.., (sign(), term))).map(|(sign, first, rest): (_, _, Vec<_>)| {
        let terms = [(sign.unwrap_or(1), first)].into_iter().chain(rest);
        terms.fold((0, 0), |sum: Linear, (sign, term): (i128, Linear)| (sum.0 + sign * term.0, sum.1 + sign * term.1))
    });
    alt((delimited(('(', space0), sum, (space0, ')')), term)).parse_next(input)
}

fn term(input: &mut &str) -> winnow::Result<Linear, EmptyError> {
    let number = digit1.map(|digits: &str| digits.parse::<u64>().unwrap_or(u64::MAX).into());
    let times_n = (opt((space0, '*', space0)), 'n');
    alt((
        'n'.value((1, 0)),
        (number, opt(times_n)).map(|(number, n)| if n.is_some() { (number, 0) } else { (0, number) }),
    ))
    .parse_next(input)
}
