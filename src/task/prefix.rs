//! What the name of a task starts with, for a machine, a list of words and a signal.

pub const ALL: &str = "all:";
pub const WORDS: &str = "words:";
pub const SIGNAL: &str = "signal:";
