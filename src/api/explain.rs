//! `explain`

use std::fmt;

use super::flags::precisions;
use super::monitor::{Monitor, Progress};
use super::output::Outputs;
use super::params::{overflow_warning, warn_of_unchecked};
use super::question::{Question, files_of};
use super::results::Results;
use super::workers::{Assignment, Workers};
use crate::advise::explain::Explanation;
use crate::base::error::Result;
use crate::report::{Row, explanation, plot, rows};
use crate::search::Finding;

/// Says in plain words where and why a model fails at one precision, and what to widen.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Explain {
    /// A precision, such as `bf16` or `fp32+store=fp16`
    #[arg(short, long = "precision", value_name = "PRECISION", required = true)]
    pub precisions: Vec<String>,
    /// It has one model, one seed, and one value for each param.
    #[command(flatten)]
    pub question: Question,
    /// The files to write.
    #[command(flatten)]
    pub outputs: Outputs,
}

impl Explain {
    /// The monitor gets the rows of [`Explained::rows`].
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<Explained> {
        let question = &self.question;
        let precisions = precisions(&self.precisions, question.engine)?;
        let search = question.search("explain", &precisions, monitor)?;
        warn_of_unchecked([&search.model], &precisions, monitor);
        let [csv, svg] = self.outputs.claim(files_of([&search]).into_iter())?;
        let mut workers = Workers::new(question.threads, question.limits(), Progress::new(None, ""), monitor)?;
        if let Some(warning) = overflow_warning(&*search.tape()?, &search.model, &search.precision) {
            monitor.warning(&warning);
        }

        let mut found = None;
        let work = |row: Assignment<'_, Explanation>| {
            row.search.explain(question.each_recording, row.limits, row.news()).map(row.send)
        };
        workers.run([search].as_slice(), monitor, work, |_, explanation, _| {
            found = Some(explanation);
            Ok(())
        })?;
        let explanation = found.expect("a row that ends well has sent its explanation");
        let explained = Explained { explanation, outputs: self.outputs.clone() };
        if let Some(svg) = svg {
            svg.write(explained.svg()?)?;
        }
        Results::give(rows::EXPLAIN, explained.rows(), csv, monitor)?;
        Ok(explained)
    }
}

/// What [`Explain`] found. Displayed, it is the text that the command writes to a file.
pub struct Explained {
    explanation: Explanation,
    outputs: Outputs,
}

impl Explained {
    /// The threshold, its witness and its cause.
    pub fn finding(&self) -> &Finding {
        &self.explanation.finding
    }

    /// The text, fitted to a screen of `width` columns.
    pub fn text(&self, width: usize) -> String {
        explanation::text(&self.explanation, width)
    }

    /// The row as given, each part widened alone, and then the remedies.
    pub fn rows(&self) -> Vec<Row> {
        rows::explain(&self.explanation)
    }

    /// A plot of the run beside its reference. It is an error if the run was too long to follow.
    pub fn svg(&self) -> Result<String> {
        Ok(self.outputs.titled(plot::departure(&self.explanation)?))
    }
}

impl fmt::Display for Explained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(usize::MAX))
    }
}
