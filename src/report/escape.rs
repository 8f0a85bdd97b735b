//! Keeps a user's text inert in a CSV cell, and gets it back whole.

use std::borrow::Cow;

use crate::base::text::is_control;

/// Marks a cell as text, in spreadsheets and here.
const MARK: char = '\'';

/// `text`, behind a `'` if a spreadsheet could take it for a formula or a terminal for a command.
/// Behind the mark, control characters and backslashes are escaped.
pub fn escape(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c != '\n' && is_control(c);
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) && !text.parse::<f64>().is_ok_and(f64::is_finite);
    if !is_formula && !text.starts_with(MARK) && !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::from(MARK);
    for c in text.chars() {
        if c == '\\' || needs_escape(c) { escaped.extend(c.escape_unicode()) } else { escaped.push(c) }
    }
    escaped.into()
}

pub fn unescape(cell: &str) -> String {
    let Some(marked) = cell.strip_prefix(MARK) else {
        return cell.to_owned();
    };
    let mut parts = marked.split("\\u{");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let decoded = part
            .split_once('}')
            .and_then(|(code, rest)| Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest)));
        match decoded {
            Some((c, rest)) => text.extend([c].into_iter().chain(rest.chars())),
            None => text.extend(["\\u{", part]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_inert_and_comes_back_whole() {
        for text in ["=1+1", " @x", "-a", "+^3", "'quoted", "a\u{1b}[2Jb", "=\\u{41}", "\tx", "a\rb", "-inf"] {
            let cell = escape(text);
            assert!(cell.starts_with('\'') && !cell.contains(is_control), "{cell}");
            assert_eq!(unescape(&cell), text);
        }
    }

    #[test]
    fn ordinary_text_and_numbers_are_left_alone() {
        for text in ["state s\ns = s - 1", "-0.5", "C:\\u{41}", "a^n b^n", ""] {
            assert_eq!(escape(text), text);
            assert_eq!(unescape(text), text);
        }
    }
}
