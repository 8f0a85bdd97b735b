//! `tarpit explain`

use clap::{ArgMatches, Args};
use tarpit::{Error, Explain};

use super::console::{Console, print};
use super::flags::{OutputFlags, PrecisionFlags};
use super::question::{QuestionFlags, singular};
use super::terminal;

/// Say in plain words where and why a model fails at one precision, and what to widen
#[derive(Args)]
#[command(
    mut_args(singular),
    after_help = "\
Examples:
  tarpit explain lstm-counter -p bf16
  tarpit explain lstm-counter -p bf16:rtz --max 200 -o parts.csv --plot run.svg
  tarpit explain gru-counter -p fp32
  tarpit explain -e 'state s; s = s + x + 0.25' --signal noise:10000 -p bf16
  tarpit explain -e 'state t; t = t + 0.1' -p fp16 --tolerance 1% --max 10000"
)]
pub struct ExplainFlags {
    #[command(flatten)]
    precisions: PrecisionFlags,

    #[command(flatten)]
    question: QuestionFlags,

    #[command(flatten)]
    outputs: OutputFlags,
}

impl ExplainFlags {
    pub fn run(self, matches: &ArgMatches) -> Result<(), Error> {
        let mut explain = Explain::default();
        explain.precisions = self.precisions.lists;
        explain.question = self.question.into_question(matches);
        explain.outputs = self.outputs.into();

        // Stdout has the text, unless `-o -` asks for the rows.
        if explain.outputs.output.as_deref().is_some_and(|path| path == "-") {
            return explain.run(&mut Console::new()).map(drop);
        }
        let explained = explain.run(&mut Console::without_rows())?;
        print(&explained.text(terminal::width().unwrap_or(usize::MAX)))
    }
}
