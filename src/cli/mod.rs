//! The command line: arguments and messages only.

mod calc;
mod check;
mod compile;
mod explain;
mod flags;
mod import;
mod interrupt;
mod lists;
mod manuals;
mod minimize;
mod model;
mod output;
mod progress;
mod question;
mod reproduce;
mod rows;
mod signal;
mod sweep;
mod trace;
mod train;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::error::{Error, Result};
use crate::base::text::printable;

/// Says exactly where a recurrent computation breaks in finite precision, and why
#[derive(Parser)]
#[command(
    name = "tarpit",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  tarpit sweep lstm-counter -p bf16,fp16,q7.8
  tarpit sweep -e 'state s; s = s + 0.1' -p bf16,fp16 --criterion collapse
  tarpit explain lstm-counter -p bf16 --max 1000
  tarpit minimize lstm-counter --holds-to 1000
  tarpit trace lstm-counter -p e5m2 --word 'a^9 b^9'
  tarpit calc '256 + 1' -p bf16,fp16

Results are a table on a terminal and CSV elsewhere.
Exit status: 0 done, 1 a check or requirement was not met, 2 bad usage or input, 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Sweep(Box<sweep::Sweep>),
    Explain(Box<explain::Explain>),
    Minimize(Box<minimize::Minimize>),
    Trace(trace::Trace),
    Calc(calc::Calc),
    Check(check::Check),
    Import(import::Import),
    Compile(compile::Compile),
    Train(train::Train),
    Reproduce(reproduce::Reproduce),
    Formats(lists::Formats),
    Models(lists::Models),
    Tasks(lists::Tasks),
    Machines(lists::Machines),
    Completions(manuals::Completions),
    Man(manuals::Man),
}

/// Whether what was asked for was found to be so.
#[derive(PartialEq, Eq)]
enum Met {
    Yes,
    No,
    Interrupted,
}

/// Runs the `tarpit` command on the arguments of this process.
pub fn main() -> ExitCode {
    match run(std::env::args_os().collect()) {
        Ok(Met::Yes) => ExitCode::SUCCESS,
        Ok(Met::No) => ExitCode::from(1),
        Ok(Met::Interrupted) => ExitCode::from(interrupt::STATUS),
        Err(error) if error.is_closed_pipe() => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(std::io::stderr(), "error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(mut arguments: Vec<OsString>) -> Result<Met> {
    if arguments.get(1).is_some_and(|command| command == "calc") {
        arguments.iter_mut().for_each(calc::shield_minus);
    }
    let matches = Cli::command().get_matches_from(arguments);
    let flags = matches.subcommand().map_or(&matches, |subcommand| subcommand.1);
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Sweep(sweep) => return sweep.run(flags),
        Command::Explain(explain) => explain.run(flags),
        Command::Minimize(minimize) => return minimize.run(flags),
        Command::Trace(trace) => trace.run(),
        Command::Calc(calc) => calc.run(),
        Command::Check(check) => return check.run(),
        Command::Import(import) => import.run(),
        Command::Compile(compile) => compile.run(),
        Command::Train(train) => train.run(),
        Command::Reproduce(reproduce) => reproduce.run(),
        Command::Machines(machines) => machines.run(),
        Command::Formats(formats) => formats.run(),
        Command::Models(models) => models.run(),
        Command::Tasks(tasks) => tasks.run(),
        Command::Completions(completions) => completions.run(),
        Command::Man(man) => man.run(),
    }
    .map(|()| Met::Yes)
}

/// A line on stderr. If that is closed there is nobody to tell.
fn say(line: &str) {
    _ = writeln!(std::io::stderr(), "{}", printable(line));
}

fn warn(message: &str) {
    say(&format!("warning: {message}"));
}

/// For a command whose exit status is its answer: that stands even if nobody reads the rows.
fn excuse_closed_pipe(error: Error) -> Result<()> {
    if error.is_closed_pipe() { Ok(()) } else { Err(error) }
}

fn print(text: &str) -> Result<()> {
    let written = std::io::stdout().write_all(text.as_bytes());
    written.map_err(|cause| Error::io("write", "stdout".as_ref(), &cause))
}
