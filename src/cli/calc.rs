//! `tarpit calc`

use std::ffi::OsString;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use itertools::iproduct;

use super::flags::Arithmetic;
use super::output::{claim_csv, named_file};
use super::rows::limit_rows;
use super::warn;
use crate::base::error::{Error, Place, Result, bail};
use crate::base::text::shorten;
use crate::base::text_file::MAX_FILE_BYTES;
use crate::cell::parse_expression;
use crate::exec::{Settings, calculate};
use crate::report::{Table, rows};

/// Evaluate expressions, rounding after every operation
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit calc '256 + 1' '0.1 + 0.2' -p bf16,fp16,q7.8,exact
  tarpit calc 'sigmoid(12)' -p 'fp16:{rne,rtz}'
  tarpit calc '(0.75 + 0.75) * 0.25' -p 'ap_fixed<16,1>{,+fused}'")]
pub struct Calc {
    /// Expressions of numbers, operators and functions; `-` reads one a line from stdin
    #[arg(value_name = "EXPRESSION", required = true)]
    expressions: Vec<String>,

    #[command(flatten)]
    arithmetic: Arithmetic,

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

impl Calc {
    pub fn run(self) -> Result<()> {
        let precisions = self.arithmetic.precisions()?;
        let csv = named_file(self.output.as_deref()).map(|path| claim_csv(path, [])).transpose()?;
        let mut sources = Vec::new();
        for expression in &self.expressions {
            if expression == "-" {
                read_lines(&mut sources)?;
            } else {
                sources.push(Place::new("expression", expression.trim()));
            }
        }
        limit_rows(sources.len().saturating_mul(precisions.len()))?;
        let expressions = sources.iter().map(parse_expression).collect::<Result<Vec<_>>>()?;
        let mut results = Vec::new();
        for ((source, expression), precision) in iproduct!(sources.iter().zip(&expressions), &precisions) {
            let (value, invalid) = calculate(
                expression,
                precision,
                Settings { engine: self.arithmetic.engine, seed: self.seed, ..Settings::default() },
            )?;
            if let Some(invalid) = invalid {
                warn(&format!(
                    "`{}` has no value in `{precision}`; nan stands in for it",
                    shorten(&invalid.expression, 60)
                ));
            }
            results.push(rows::calc(source.text(), precision, &value));
        }
        let mut table = Table::new(&rows::CALC, csv);
        results.into_iter().try_for_each(|row| table.push(row))?;
        table.finish()
    }
}

fn read_lines(sources: &mut Vec<Place>) -> Result<()> {
    let mut input = std::io::stdin().lock().take(MAX_FILE_BYTES);
    for (number, line) in (1..).zip(input.by_ref().lines()) {
        let line =
            line.map_err(|cause| Error::io("read", Path::new("stdin"), &cause).within(format!("line {number}")))?;
        let text = line.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() && !text.starts_with('#') {
            sources.push(Place::new(format!("line {number} of stdin"), text));
            limit_rows(sources.len())?;
        }
    }
    if input.limit() == 0 {
        bail!("stdin is larger than the limit of 256 MiB");
    }
    Ok(())
}
