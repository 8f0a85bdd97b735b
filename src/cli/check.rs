//! `tarpit check`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use itertools::Itertools;

use super::flags::Threads;
use super::rows::{Channel, limit_rows, run_rows};
use super::{Met, excuse_closed_pipe, say, warn};
use crate::base::error::Result;
use crate::base::text::{count, shorten};
use crate::exec::Engine;
use crate::report::{Recorded, Table, moved, read_results, rows};
use crate::search::Search;

/// Run the rows of a sweep's CSV again, and exit with 1 if any has moved
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit sweep stack -p bf16,fp16 -o pinned.csv
  tarpit check pinned.csv
  tarpit check pinned.csv --engine reference")]
pub struct Check {
    /// CSV files written by `sweep`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,

    #[command(flatten)]
    threads: Threads,
}

impl Check {
    pub fn run(self) -> Result<Met> {
        let mut recorded: Vec<Recorded> = Vec::new();
        for file in &self.files {
            recorded.extend(read_results(file)?);
            limit_rows(recorded.len())?;
        }
        for row in &mut recorded {
            self.engine.admit(&row.search.precision).map_err(|error| error.within(&row.origin))?;
            row.search.engine = self.engine;
        }
        let changed = warn_of_changes(&recorded);
        let searches: Arc<[Search]> = recorded.iter().map(|row| row.search.clone()).collect();
        let verdicts: Vec<[String; 4]> = recorded.iter().map(|row| row.verdict.clone()).collect();
        let work = move |index: usize, search: &Search, channel: Channel<'_, _>| {
            moved(search, &verdicts[index], channel.reached).map(|now| now.into_iter().for_each(channel.send))
        };
        let (mut table, mut differences) = (Table::new(&rows::CHECK, None).live(), 0);
        run_rows(&searches, self.threads.start()?, work, |index, now: [String; 4]| {
            differences += 1;
            table.push(rows::check(&recorded[index], &now))
        })
        .and_then(|()| if differences > 0 { table.finish() } else { Ok(()) })
        .or_else(excuse_closed_pipe)?;
        let total = count(recorded.len(), "row");
        let moved = if differences == 0 { "nothing".to_owned() } else { differences.to_string() };
        let changed = if changed == 0 { String::new() } else { format!("; the files of {changed} have changed") };
        say(&format!("{total} checked: {moved} moved{changed}"));
        Ok(if differences == 0 { Met::Yes } else { Met::No })
    }
}

/// Names each model or task that is no longer what its rows were run on. Gives the number of such rows.
fn warn_of_changes(recorded: &[Recorded]) -> usize {
    let changed = recorded.iter().filter_map(|row| Some(((row.change.as_ref()?, &row.search.model.0.name), row)));
    let groups = changed.clone().into_group_map();
    for key in changed.clone().map(|(key, _)| key).unique() {
        let (change, rows) = (key.0, &groups[&key]);
        let origin = &rows[0].origin;
        warn(&format!("{origin}: {change} since the sweep ({})", count(rows.len(), "row")));
        warn_of_params(rows);
    }
    changed.count()
}

/// A row runs with the params that it names, so an edit of one in the model file cannot move it.
fn warn_of_params(rows: &[&Recorded]) {
    for (position, in_file) in rows[0].search.model.0.params.0.iter().enumerate() {
        let (name, now) = (&in_file.name, shorten(&in_file.text, 40));
        if let Some(row) = rows.iter().find(|row| !row.named_params.contains(name)) {
            warn(&format!("{}: checked with the model's {name}={now}, which the row does not have", row.origin));
        }
        let in_rows = rows.iter().filter_map(|row| Some((&row.origin, row.search.params.0.get(position)?)));
        let differing = in_rows.filter(|(_, param)| !param.value.identical(&in_file.value)).collect_vec();
        if let Some((origin, _)) = differing.first() {
            let recorded = shorten(&differing.iter().map(|(_, param)| &param.text).unique().join(","), 40);
            warn(&format!("{origin}: checked with {name}={recorded} as recorded, but the model has {name}={now}"));
        }
    }
}
