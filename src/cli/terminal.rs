//! The terminals that stdout and stderr may be.

use console::Term;

/// For a terminal that does not tell its width, such as a serial line or a container's.
const USUAL_WIDTH: usize = 80;

/// How many columns there are, if stdout is a terminal.
pub fn width() -> Option<usize> {
    width_of(&Term::stdout())
}

/// A line for stderr, broken at spaces if that is a terminal.
pub fn wrap_message(line: &str) -> String {
    match width_of(&Term::stderr()) {
        Some(width) => tarpit::fill(line, width, "  ").join("\n"),
        None => line.to_owned(),
    }
}

fn width_of(stream: &Term) -> Option<usize> {
    if !stream.is_term() {
        return None;
    }
    let exported = || std::env::var("COLUMNS").ok()?.parse().ok().filter(|&columns| columns > 0);
    Some(told_width(stream).or_else(exported).unwrap_or(USUAL_WIDTH))
}

/// `console` would ignore the columns of a terminal that does not know its rows.
#[cfg(unix)]
fn told_width(stream: &Term) -> Option<usize> {
    let size = match stream.target() {
        console::TermTarget::Stderr => rustix::termios::tcgetwinsize(std::io::stderr()),
        _ => rustix::termios::tcgetwinsize(std::io::stdout()),
    };
    Some(usize::from(size.ok()?.ws_col)).filter(|&columns| columns > 0)
}

#[cfg(not(unix))]
fn told_width(stream: &Term) -> Option<usize> {
    stream.size_checked().map(|(_rows, columns)| usize::from(columns))
}

pub fn bold(text: &str) -> String {
    console::style(text).bold().to_string()
}
