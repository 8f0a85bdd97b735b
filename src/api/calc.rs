//! `calc`

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use itertools::{Itertools, iproduct};

use super::flags::{limit_rows, precisions};
use super::monitor::Monitor;
use super::output::{claim_csv, named_file};
use super::results::Results;
use crate::base::error::{Error, Place, Result, bail};
use crate::base::text::shorten;
use crate::base::text_file::MAX_FILE_BYTES;
use crate::exec::{Deadline, Engine, Settings, calculate};
use crate::graph::{self, Cell, Expr, Graph, READOUT, Scope, parse_expression};
use crate::number::{Pins, Precision};
use crate::report::rows;
use crate::tape;

/// Evaluates expressions, rounding after every operation.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Calc {
    /// Expressions of numbers, operators and functions; `-` reads one a line from stdin
    #[arg(value_name = "EXPRESSION", required = true)]
    pub expressions: Vec<String>,
    /// Precisions, such as `bf16,q7.8,fp32+store=fp16,e5m{2..10}` (`tarpit formats` lists the formats)
    #[arg(short, long = "precision", required = true)]
    pub precisions: Vec<String>,
    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,
    /// The seed for stochastic rounding
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Write the CSV to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Calc {
    /// The monitor gets a row for each expression at each precision.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        let precisions = precisions(&self.precisions, self.engine)?;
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
        refuse_idle_options(&expressions, &precisions)?;
        let settings =
            Settings { engine: self.engine, seed: self.seed, deadline: Deadline::new(None, monitor.cancel_flag()) };
        let mut results = Vec::new();
        for ((source, expression), precision) in iproduct!(sources.iter().zip(&expressions), &precisions) {
            settings.deadline.check().map_err(|_| Error::interrupted())?;
            let (value, invalid, tape) = calculate(expression, precision, settings.clone())?;
            if let Some(literals) = tape.runs[0].overflowed_literal_names() {
                monitor
                    .warning(&format!("literals overflow `{precision}` ({literals}); choose a format of more range"));
            }
            if let Some(invalid) = invalid {
                monitor.warning(&format!(
                    "`{}` has no value in `{precision}`; nan stands in for it",
                    shorten(&invalid.expression, 60)
                ));
            }
            results.push(rows::calc(source.text(), precision, value));
        }
        Results::give(rows::CALC, results, csv, monitor)
    }
}

/// Each expression counts as a model of one equation.
fn refuse_idle_options(expressions: &[Expr], precisions: &[Precision]) -> Result<()> {
    let graph = |expression: &Expr| {
        let equations = vec![expression.clone().assigned_to(READOUT)];
        graph::check(&Cell { equations, ..Cell::default() }, None, &Scope::default())
    };
    let (graphs, pins): (Vec<Graph>, _) = (expressions.iter().map(graph).try_collect()?, Pins::default());
    let models = graphs.iter().map(|graph| (graph, &pins)).collect_vec();
    precisions.iter().try_for_each(|precision| tape::refuse_idle_options(precision, &models))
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
