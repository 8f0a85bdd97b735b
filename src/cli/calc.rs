//! `tarpit calc`

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use tarpit::{Calc, Error};

use super::console::Console;
use super::flags::ArithmeticFlags;

/// Evaluate expressions, rounding after every operation
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit calc '256 + 1' '0.1 + 0.2' -p bf16,fp16,q7.8,exact
  tarpit calc 'sigmoid(12)' -p 'fp16:{rne,rtz}'
  tarpit calc '(0.75 + 0.75) * 0.25' -p 'ap_fixed<16,1>{,+fused}'")]
pub struct CalcFlags {
    /// Expressions of numbers, operators and functions; `-` reads one a line from stdin
    #[arg(value_name = "EXPRESSION", required = true)]
    expressions: Vec<String>,

    #[command(flatten)]
    arithmetic: ArithmeticFlags,

    /// The seed for stochastic rounding
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// Write the CSV to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Puts a space before an expression such as `-0.1` or `-exp(1)`, which would be taken for a flag.
pub fn shield_minus(argument: &mut OsString) {
    let Some(rest) = argument.to_str().and_then(|text| text.strip_prefix('-')) else {
        return;
    };
    let after_signs = rest.trim_start_matches(['-', '+']);
    let is_call = after_signs.split_once('(').is_some_and(|(name, _)| name.chars().all(char::is_alphabetic));
    if is_call || after_signs.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ' ') {
        *argument = format!(" -{rest}").into();
    }
}

impl CalcFlags {
    pub fn run(self) -> Result<(), Error> {
        let mut calc = Calc::default();
        calc.expressions = self.expressions;
        calc.precisions = self.arithmetic.precisions.lists;
        calc.engine = self.arithmetic.engine;
        calc.seed = self.seed;
        calc.output = self.output;
        calc.run(&mut Console::beside(calc.output.as_deref()))
    }
}
