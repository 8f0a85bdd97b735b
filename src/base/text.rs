//! Text that people wrote: showing it safely, and guessing what they meant.

use itertools::Itertools;

/// Whether a character can move the cursor, restyle a terminal or reorder a line.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` on one line, with control characters spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_control(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `text`, cut to at most `width` characters.
pub fn shorten(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    text.chars().take(width - 3).chain("...".chars()).collect()
}

/// Source text on one line, cut to at most `width` characters.
pub fn quote(text: &str, width: usize) -> String {
    shorten(&text.split_whitespace().join(" "), width)
}

/// The known name that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let folded = shorten(typed, 100).to_lowercase();
    let slips = |name: &str| strsim::damerau_levenshtein(&folded, &name.to_lowercase());
    let length = folded.chars().count();
    // Among equally near names, one with the same letters in another order is the likeliest.
    let other_letters = |name: &str| !name.chars().sorted().eq(folded.chars().sorted());
    known
        .into_iter()
        .filter(|name| slips(name) <= length.div_ceil(3) && slips(name) < length)
        .min_by_key(|name| (slips(name), other_letters(name)))
}

/// The way out of a mistyped name: the nearest known one, or else a list of them.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().unique().collect();
    match nearest(typed, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "none is defined".to_owned(),
        None => {
            let more = if known.len() > 16 { ", ..." } else { "" };
            format!("expected one of {}{more}", known.iter().take(16).map(|name| format!("`{name}`")).join(", "))
        }
    }
}

/// "1 element", "2 elements".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}
