//! The `tarpit` command, run as a user would run it.

mod archives;
mod audio;
mod cases;
mod causes;
mod cells;
mod check;
mod docs;
mod errors;
mod explain;
mod import;
mod limits;
mod machines;
mod matrices;
mod minimize;
mod plots;
mod proofs;
mod resume;
mod seeds;
mod shell;
mod signals;
mod stale;
mod sweep;
mod terminal;
mod text;
mod tolerances;
