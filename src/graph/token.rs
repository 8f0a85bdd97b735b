//! Splits equation text into tokens.

use winnow::combinator::alt;
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_till, take_while};

use crate::base::error::{Place, Result, bail};
use crate::number::literal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    /// An operator, a bracket, a comma, a colon, a dot or `=`.
    Mark,
    /// A line break outside brackets, or `;`.
    Break,
    End,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub place: Place,
}

fn name<'a>(input: &mut &'a str) -> winnow::Result<&'a str, EmptyError> {
    (one_of(|c: char| c.is_alphabetic() || c == '_'), take_while(0.., |c: char| c.is_alphanumeric() || c == '_'))
        .take()
        .parse_next(input)
}

/// Whether an equation could refer to something called `text`.
pub fn is_name(text: &str) -> bool {
    name.parse(text).is_ok()
}

/// One token, or `None` for spaces and comments.
fn token(input: &mut &str) -> winnow::Result<Option<Kind>, EmptyError> {
    alt((
        one_of(['\n', ';']).value(Some(Kind::Break)),
        one_of(char::is_whitespace).value(None),
        ('#', take_till(0.., '\n')).value(None),
        literal::literal.map(|_| Some(Kind::Number)),
        name.value(Some(Kind::Name)),
        alt(("**", "<=", ">=", "==", "!=")).value(Some(Kind::Mark)),
        one_of(|c| "+-*/%@<>()[],:=.".contains(c)).value(Some(Kind::Mark)),
    ))
    .parse_next(input)
}

pub fn tokenize(source: &Place) -> Result<Vec<Token>> {
    let text = source.text();
    let (mut rest, mut tokens, mut depth) = (text, Vec::new(), 0i64);
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let Ok(kind) = token(&mut rest) else {
            let hint = match first {
                '^' => "; write a power as `v ** 2`",
                '\u{2212}' | '\u{2013}' => "; write a plain `-`",
                _ => "; the operators are + - * / % ** @ and the comparisons",
            };
            bail!(at source.slice(start..start + 1), "unexpected `{first}`{hint}");
        };
        depth += i64::from(matches!(first, '(' | '[')) - i64::from(matches!(first, ')' | ']'));
        if let Some(kind) = kind.filter(|_| first != '\n' || depth <= 0) {
            tokens.push(Token { kind, place: source.slice(start..text.len() - rest.len()) });
        }
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::End, place: source.slice(end..end) });
    Ok(tokens)
}
