//! The command line: arguments and messages only. It knows nothing of the library but what that exports.
#![allow(clippy::field_reassign_with_default, reason = "another crate cannot write the commands as literals")]

mod commands;
mod console;
mod import;
mod interrupt;
mod lists;
mod manuals;
mod progress;
mod sources;
mod terminal;

use std::ffi::OsString;
use std::io::Write;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use tarpit::{Error, Status};

use self::commands::Command;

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

/// Runs the `tarpit` command, and gives its exit status. The first of `arguments` is its name.
///
/// `program` is how `reproduce` starts the command again: a program, and any arguments that go before the command's own.
pub fn run(mut arguments: Vec<OsString>, program: &[OsString]) -> u8 {
    if arguments.get(1).is_some_and(|command| command == "calc") {
        arguments.iter_mut().for_each(commands::shield_minus);
    }
    let parsed = Cli::command().try_get_matches_from(arguments);
    let status = match parsed.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches))) {
        Ok((cli, matches)) => exit_status(dispatch(cli.command, &matches, program)),
        // `--help` and `--version` come this way too.
        Err(usage) => {
            _ = usage.print();
            if usage.use_stderr() { 2 } else { 0 }
        }
    };
    _ = std::io::stdout().flush();
    status
}

fn exit_status(outcome: Result<Status, Error>) -> u8 {
    match outcome {
        Ok(Status::Met) => 0,
        Ok(Status::NotMet) => 1,
        Ok(Status::Interrupted) => 130,
        Err(error) if error.is_closed_pipe() => 0,
        Err(error) if error.is_interrupted() => 130,
        Err(error) => {
            _ = writeln!(std::io::stderr(), "error: {error}");
            2
        }
    }
}

fn dispatch(command: Command, matches: &ArgMatches, program: &[OsString]) -> Result<Status, Error> {
    #[cfg(unix)]
    interrupt::end_cleanly().map_err(|cause| Error::io("catch", "Ctrl-C".as_ref(), &cause))?;
    let flags = matches.subcommand().map_or(matches, |subcommand| subcommand.1);
    command.run(flags, Cli::command, program)
}
