//! The terminal that stdout may be.

use std::io::IsTerminal;

/// For a terminal that does not tell its width, such as a serial line or a container's.
const USUAL_WIDTH: usize = 80;

/// How many columns there are, if stdout is a terminal.
pub fn width() -> Option<usize> {
    if !std::io::stdout().is_terminal() {
        return None;
    }
    let exported = || std::env::var("COLUMNS").ok()?.parse().ok().filter(|&columns| columns > 0);
    Some(told_width().or_else(exported).unwrap_or(USUAL_WIDTH))
}

/// `console` would ignore the columns of a terminal that does not know its rows.
#[cfg(unix)]
fn told_width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    Some(usize::from(size.ws_col)).filter(|&columns| columns > 0)
}

#[cfg(not(unix))]
fn told_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_rows, columns)| usize::from(columns))
}

pub fn bold(text: &str) -> String {
    console::style(text).bold().to_string()
}
