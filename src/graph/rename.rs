//! Changes the names in equation text, and leaves all else as it was written.

use itertools::Itertools;

use super::token::{Kind, tokenize};
use crate::base::error::{Place, Result};

/// `source` with each name for which `replacement` has one replaced. A function keeps its name.
pub fn rename(source: &Place, replacement: impl Fn(&str) -> Option<String>) -> Result<String> {
    let (text, offset) = (source.text(), source.span().start);
    let mut renamed = String::new();
    let mut copied = 0;
    let mut follows_dot = false;
    for (token, next) in tokenize(source)?.iter().tuple_windows() {
        let is_value = token.kind == Kind::Name && next.place.text() != "(" && !follows_dot;
        follows_dot = token.place.text() == ".";
        if let Some(new) = replacement(token.place.text()).filter(|_| is_value) {
            renamed += &text[copied..token.place.span().start - offset];
            renamed += &new;
            copied = token.place.span().end - offset;
        }
    }
    Ok(renamed + &text[copied..])
}
