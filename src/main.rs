//! The `tarpit` command.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    let program = std::env::current_exe().unwrap_or_else(|_| "tarpit".into());
    ExitCode::from(cli::run(std::env::args_os().collect(), &[program.into()]))
}
