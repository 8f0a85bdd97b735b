//! `check`

use std::io::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::flags::limit_rows;
use super::monitor::{Monitor, Progress, Status};
use super::results::{Results, excuse_closed_pipe};
use super::workers::{Assignment, Workers};

use crate::base::error::{Error, Result, bail};
use crate::base::text::count;
use crate::base::text_file;
use crate::exec::Engine;
use crate::model::Model;
use crate::report::{Destination, InMemory, Recorded, Update, parse_results, rows, updated};
use crate::search::{Against, Limits};
use crate::task::SignalSource;

/// Runs the rows of a sweep again, on the models as they are now, to see whether any has moved.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Check {
    /// CSV files written by `sweep` or `bound`
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// More such CSV, in memory.
    #[arg(skip)]
    pub csv: Option<String>,
    /// Models in memory. A row that names one of these opens no file.
    #[arg(skip)]
    pub models: Vec<Model>,
    /// The signal of the rows whose task is `signal:<array>`.
    #[arg(skip)]
    pub signal: Option<SignalSource>,
    /// What rows were judged against, if that has no file.
    #[arg(skip)]
    pub against: Option<Against>,
    /// Write the new rows over those that have moved, or whose model or task has changed, and exit with 0
    #[arg(long)]
    pub update: bool,
    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
}

/// A file whose rows are checked.
struct Source {
    content: String,
    /// The place of its last row among those of all files, plus one.
    end: usize,
    updates: Vec<Update>,
}

/// What a row sends back.
enum News {
    /// What it was and is now.
    Moved([String; 2]),
    Update(Update),
}

impl Check {
    /// The monitor gets a row for each that has moved. Once they are updated, the status is [`Status::Met`].
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<Status> {
        let destinations = self.claim()?;
        let (mut sources, recorded) = self.read()?;
        let progress = Progress::new(Some(recorded.len() as u64), "rows");
        let mut workers = Workers::new(self.threads, Limits::default(), progress, monitor)?;
        warn_of_changes(&recorded, monitor);

        let searches = recorded.iter().map(|row| row.search.clone()).collect_vec();
        let mut results = Results::begin(rows::CHECK, None, monitor);
        let mut differences = 0;
        let work = |row: Assignment<'_, News>| self.check(&recorded[row.index], &row);
        workers.run(searches.as_slice(), monitor, work, |index, news, monitor| {
            match news {
                News::Moved(words) => {
                    differences += 1;
                    results.push(rows::check(&recorded[index], words), monitor).or_else(excuse_closed_pipe)?;
                }
                News::Update(update) => {
                    let file = sources.partition_point(|source| source.end <= index);
                    sources[file].updates.push(update);
                }
            }
            Ok(())
        })?;
        results.finish(monitor).or_else(excuse_closed_pipe)?;
        // A row that was cut short has no result to write.
        if workers.is_cancelled() {
            return Err(Error::interrupted());
        }
        write(&destinations, &sources)?;

        let moved = if differences == 0 { "nothing".to_owned() } else { differences.to_string() };
        let mut summary = format!("{} checked: {moved} moved", count(recorded.len(), "row"));
        let changed = recorded.iter().filter(|row| row.change.is_some()).count();
        let doubted = recorded.iter().filter(|row| row.change.is_none() && !row.remarks.is_empty()).count();
        if changed > 0 {
            summary += &format!("; the files of {changed} have changed");
        }
        if doubted > 0 {
            summary += &format!("; the params of {doubted} are not the model's");
        }
        if self.update {
            summary += &format!("; {} updated", sources.iter().map(|source| source.updates.len()).sum::<usize>());
        }
        monitor.note(&summary);
        Ok(if differences == 0 || self.update { Status::Met } else { Status::NotMet })
    }

    fn check(&self, recorded: &Recorded, row: &Assignment<'_, News>) -> Result<()> {
        if let Some(findings) = &recorded.findings {
            let (now, moved) =
                recorded.bound_again(findings, &row.budget()).map_err(|error| error.within(&recorded.origin))?;
            if self.update && (moved.is_some() || recorded.change.is_some()) {
                (row.send)(News::Update(Update::of_bounds(recorded, &now, moved.is_some())));
            }
            moved.into_iter().map(News::Moved).for_each(row.send);
            return Ok(());
        }
        let now = recorded.run_again(row.limits, row.reached).map_err(|error| error.within(&recorded.origin))?;
        let moved = now.as_ref().and_then(|now| recorded.moved(now));
        if self.update && (moved.is_some() || recorded.change.is_some()) {
            (row.send)(News::Update(Update::new(recorded, now, &row.budget())?));
        }
        if let Some(words) = moved {
            (row.send)(News::Moved(words));
        }
        Ok(())
    }

    /// The files to update. They are locked before they are read, since a sweep may be adding rows.
    fn claim(&self) -> Result<Vec<Destination>> {
        if !self.update {
            return Ok(Vec::new());
        }
        if self.csv.is_some() {
            bail!("`--update` writes to files, and these rows are in memory; give the CSV of the sweep");
        }
        let mut destinations = Vec::new();
        for (position, file) in self.files.iter().enumerate() {
            text_file::require_file("result", file)?;
            let destination = Destination::claim(file, self.files[..position].iter().map(PathBuf::as_path))?;
            if destination.is_stream() {
                bail!("`--update` cannot write to `{}`, which is no file; save the rows in one", file.display());
            }
            destinations.push(destination.locked()?);
        }
        Ok(destinations)
    }

    fn read(&self) -> Result<(Vec<Source>, Vec<Recorded>)> {
        let in_memory = InMemory { models: &self.models, signal: self.signal.as_ref(), against: self.against.as_ref() };
        let (mut sources, mut recorded) = (Vec::new(), Vec::new());
        for file in &self.files {
            text_file::require_file("result", file)?;
            let content = text_file::read(file)?;
            recorded.extend(parse_results(file, &content, in_memory)?);
            limit_rows(recorded.len())?;
            sources.push(Source { content, end: recorded.len(), updates: Vec::new() });
        }
        if let Some(csv) = &self.csv {
            recorded.extend(parse_results(Path::new("rows"), csv, in_memory)?);
            limit_rows(recorded.len())?;
        }
        if recorded.is_empty() {
            bail!("there are no rows to check; give the CSV of a sweep");
        }
        for row in &mut recorded {
            self.engine.admit(&row.search.precision).map_err(|error| error.within(&row.origin))?;
            row.search.engine = self.engine;
        }
        Ok((sources, recorded))
    }
}

/// No file takes its place until all are whole.
fn write(destinations: &[Destination], sources: &[Source]) -> Result<()> {
    let mut finished = Vec::new();
    for (destination, source) in destinations.iter().zip(sources).filter(|(_, source)| !source.updates.is_empty()) {
        let mut draft = destination.draft()?;
        draft.file.write_all(&updated(&source.content, &source.updates)).map_err(|cause| destination.failed(&cause))?;
        finished.push(draft.finish()?);
    }
    finished.into_iter().try_for_each(|file| file.publish())
}

/// Names each model or task that is no longer what its rows were run on, and each param that differs, once.
fn warn_of_changes(recorded: &[Recorded], monitor: &mut dyn Monitor) {
    let mut warnings = Vec::new();
    for row in recorded {
        let change = row.change.as_ref().map(|change| format!("{change} since the sweep"));
        let clauses = change.into_iter().chain(row.remarks.iter().cloned());
        warnings.extend(clauses.map(|clause| ((clause, row.search.model.name()), &row.origin)));
    }
    let counts = warnings.iter().counts_by(|(key, _)| key);
    for (key, origin) in warnings.iter().unique_by(|(key, _)| key) {
        monitor.warning(&format!("{origin}: {} ({})", key.0, count(counts[key], "row")));
    }
}
