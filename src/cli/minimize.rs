//! `tarpit minimize`

use std::path::PathBuf;

use clap::{ArgMatches, Args};
use tarpit::{Error, Family, Minimize, Status};

use super::console::Console;
use super::question::{QuestionFlags, singular};

/// Find the formats of fewest bits that hold up to a size
#[derive(Args)]
#[command(mut_args(singular), mut_arg("max", |max| {
    max.long("holds-to").alias("max")
        .help("The size to hold up to, such as 1000, 1e6 or 2^24 [default: the end of --signal or --words]")
}), after_help = "\
Examples:
  tarpit minimize lstm-counter --holds-to 1000 --family float
  tarpit minimize lstm-counter --holds-to 100 --mixed -o cheapest.csv
  tarpit minimize -e 'state t; t = t + 0.1' --holds-to 500 --tolerance 1%")]
pub struct MinimizeFlags {
    /// The formats to try [default: both families]
    #[arg(long, value_enum, ignore_case = true)]
    family: Option<Family>,

    /// Go on to narrow each variable and the weights
    #[arg(long)]
    mixed: bool,

    /// The widest format to try
    #[arg(long, value_name = "BITS", default_value_t = Minimize::default().max_bits)]
    max_bits: u32,

    #[command(flatten)]
    question: QuestionFlags,

    /// Write the CSV to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl MinimizeFlags {
    pub fn run(self, matches: &ArgMatches) -> Result<Status, Error> {
        let mut minimize = Minimize::default();
        minimize.family = self.family;
        minimize.mixed = self.mixed;
        minimize.max_bits = self.max_bits;
        minimize.question = self.question.into_question(matches);
        minimize.output = self.output;
        minimize.run(&mut Console::beside(minimize.output.as_deref()))
    }
}
