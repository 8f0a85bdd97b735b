//! `tarpit explain`

use std::sync::Arc;

use clap::{ArgMatches, Args};

use super::flags::Precisions;
use super::model::overflow_warning;
use super::output::Outputs;
use super::progress::Progress;
use super::question::{Question, files_of, singular};
use super::rows::{Channel, run_more_rows};
use super::{print, warn};
use crate::advise::explain::Explanation;
use crate::base::error::Result;
use crate::report::{Table, explanation, plot, rows};
use crate::search::Search;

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
pub struct Explain {
    #[command(flatten)]
    precisions: Precisions,

    #[command(flatten)]
    question: Question,

    #[command(flatten)]
    outputs: Outputs,
}

impl Explain {
    pub fn run(self, matches: &ArgMatches) -> Result<()> {
        let precisions = self.precisions.admitted_by(self.question.engine)?;
        let row: Arc<[Search]> = [self.question.search("explain", matches, &precisions)?].into();
        let [csv, svg] = self.outputs.claim(files_of(&*row).into_iter())?;
        self.question.threads.start()?;
        overflow_warning(&row[0].tape()?, &row[0].model, &row[0].precision).inspect(|warning| warn(warning));

        let limits = self.question.limits();
        let work = move |_, search: &Search, channel: Channel<'_, Explanation>| {
            search.explain(&limits, channel.reached).map(channel.send)
        };
        run_more_rows((&mut Progress::unmeasured(), 0), &row, 1, work, |_, explained| {
            // The files come first, so that they are written even if stdout has been closed.
            if let Some(svg) = &svg {
                let figure = plot::departure(&explained)?;

                svg.write(self.outputs.titled(figure))?;
            }
            if csv.is_some() || self.outputs.names_stdout() {
                let table = Table::new(&rows::EXPLAIN, csv.clone());
                let mut table = if csv.is_some() { table.quiet() } else { table };
                rows::explain(&explained).into_iter().try_for_each(|row| table.push(row))?;
                table.finish()?;
            }
            if self.outputs.names_stdout() { Ok(()) } else { print(&explanation::text(&explained)) }
        })
    }
}
