//! What the name of a task starts with, for a machine, a list of words and a signal.

pub const ALL: &str = "all:";
pub const RANDOM: &str = "random:";
pub const WORDS: &str = "words:";
/// Within the name of a list of words, what comes before the file of its labels.
pub const LABELS: &str = " labels:";
pub const SIGNAL: &str = "signal:";
/// Several signals, quoted as for a shell.
pub const SIGNALS: &str = "signals:";

/// What stands for a path in the name of a signal in memory.
pub const ARRAY: &str = "<array>";
