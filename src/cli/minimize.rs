//! `tarpit minimize`

use clap::{ArgMatches, Args};
use tarpit::{Error, Family, Minimize, Outputs, Status};

use super::console::Console;
use super::flags::OutputFlags;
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
  tarpit minimize lstm-counter --holds-to 100 --widths 8,16,32 --mixed --headroom 1
  tarpit minimize lstm-counter --holds-to 1000 --among bf16,fp16,q7.8,bf16+c=fp32 --plot bits.svg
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

    /// Try these precisions in place of every format, the cheapest in weights and state first; lists as for `sweep -p`
    #[arg(long, value_name = "PRECISIONS", conflicts_with = "max_bits")]
    among: Vec<String>,

    /// Try only formats of these widths, such as 8,16,32, in `--mixed` too
    #[arg(long, value_name = "BITS", conflicts_with = "max_bits")]
    widths: Vec<String>,

    /// Refuse a precision unless no result overflows with this many bits of range to spare
    #[arg(long, value_name = "BITS")]
    headroom: Option<u32>,

    #[command(flatten)]
    question: QuestionFlags,

    #[command(flatten)]
    outputs: OutputFlags,
}

impl MinimizeFlags {
    pub fn run(self, matches: &ArgMatches) -> Result<Status, Error> {
        let mut minimize = Minimize::default();
        minimize.family = self.family;
        minimize.mixed = self.mixed;
        minimize.max_bits = self.max_bits;
        minimize.question = self.question.into_question(matches);
        minimize.among = self.among;
        minimize.widths = self.widths;
        minimize.headroom = self.headroom;
        let outputs = Outputs::from(self.outputs);
        minimize.output = outputs.output;
        minimize.plot = outputs.plot;
        minimize.title = outputs.title;

        let mut console = Console::beside(minimize.output.as_deref());
        console.catches_interrupts = true;
        minimize.run(&mut console)
    }
}
