//! `sweep`

mod each;
mod finder;
mod ranking;
mod resume;

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use self::finder::{Finder, Found, News};
use self::ranking::Ranking;
use super::flags::{at_most_one, limit_rows, precisions};
use super::monitor::{Monitor, Progress, Status};
use super::output::Outputs;
use super::params::warn_of_unchecked;
use super::question::{Question, files_of};
use super::results::{Results, excuse_closed_pipe, tell_of_unfinished};
use super::workers::{Workers, label};
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::report::{Destination, Matched, plot, rows};
use crate::search::{Grid, Searches, Shard, Size};

/// Finds the first size at which each model fails, at each precision.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Sweep {
    /// Precisions, such as `bf16,q7.8,fp32+store=fp16,e5m{2..10}` (`tarpit formats` lists the formats)
    #[arg(short, long = "precision", required = true)]
    pub precisions: Vec<String>,
    /// The models, the task and the rest.
    #[command(flatten)]
    pub question: Question,
    /// Give the accuracy at every size up to `--max`, or to the end of the words or the signal, past failures too
    #[arg(long)]
    pub each: bool,
    /// Exit with 1 unless every row holds up to this size, which is then the default of `--max`
    #[arg(long, value_name = "N")]
    pub require: Option<Size>,
    /// Reuse the finished rows of these files, carry on those that stopped, and run again those whose model or task has changed
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub resume: Vec<PathBuf>,
    /// Run only the Kth of every N rows. `--resume` merges the shards
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
    /// The files to write.
    #[command(flatten)]
    pub outputs: Outputs,
}

impl Sweep {
    /// Gives the monitor each row as soon as it and those before it are known.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<Status> {
        let grid = self.grid(monitor)?;
        let [csv, svg] = self.outputs.claim_resuming(files_of(grid.models()).into_iter(), &self.resume)?;
        if let Some(cause) = csv.as_ref().and_then(Destination::lock_failure) {
            monitor.warning(&format!(
                "cannot lock the output ({cause}); let no other command write to it until this one ends"
            ));
        }
        let saved = resume::read(&self.resume, &self.question, &grid, csv.as_ref(), monitor)?;
        let progress = Progress::new(Some(grid.count() as u64), "rows");
        let workers = Workers::new(self.question.threads, self.question.limits(), progress, monitor)?;
        if self.each {
            each::run(&grid, workers, [csv, svg], &self.outputs, monitor)?;
            return Ok(Status::Met);
        }
        self.find_all(&grid, saved, workers, [csv, svg], monitor)
    }

    fn grid(&self, monitor: &mut dyn Monitor) -> Result<Grid> {
        let is_resumed = !self.resume.is_empty();
        for other in [
            ("require", self.require.is_some()),
            ("resume", is_resumed),
            ("shard", self.shard.is_some()),
            ("each-recording", self.question.each_recording),
        ] {
            at_most_one(&[("each", self.each), other])?;
        }
        let mut question = self.question.clone();
        if let Some(required) = &self.require {
            question.max.get_or_insert_with(|| required.clone());
            if let Some(max) = question.max.as_ref().filter(|max| *max < required) {
                bail!("`--max {max}` ends before `--require {required}`; raise it, or leave it out");
            }
        }
        let precisions = precisions(&self.precisions, question.engine)?;
        let mut grid = question.grid(&precisions, monitor)?;
        warn_of_unchecked(grid.models().map(|search| &search.model), &precisions, monitor);
        if question.each_recording {
            grid.split_recordings()?;
            limit_rows(grid.count())?;
        }
        if let Some(shard) = self.shard {
            grid.shard = shard;
        }
        if self.each && grid.models().any(|search| search.end().is_none()) {
            bail!("`--each` needs a last size; give one with `--max`");
        }
        Ok(grid)
    }

    fn find_all(
        &self,
        grid: &Grid,
        saved: Matched,
        mut workers: Workers,
        [csv, svg]: [Option<Destination>; 2],
        monitor: &mut dyn Monitor,
    ) -> Result<Status> {
        let mut finder = Finder::new(saved, workers.stop_flag(), svg.is_some(), self.require.clone());
        let stream = match csv {
            Some(file) if !file.is_stream() => {
                let is_resumed = self.resume.iter().any(|resumed| file.is_at(resumed));
                finder.write_to(file, is_resumed, grid);
                None
            }
            stream => stream,
        };
        if !finder.saved.rows.is_empty() && grid.models().any(|search| finder.wants_curve(search)) {
            monitor.note("the rows that are reused run again for `--plot`, which shows their error over time");
        }

        let excuse = |error| if self.require.is_some() { excuse_closed_pipe(error) } else { Err(error) };
        let mut results = Results::begin(rows::SWEEP, stream, monitor).live();
        let mut warned = FxHashSet::default();
        let mut shortfall = Shortfall::default();
        let mut plotted = Vec::new();
        let (mut growing, mut ranking) = (Growing::default(), Ranking::new(grid));
        let mut give = |found: Found, monitor: &mut dyn Monitor| {
            results.push(found.row(), monitor).or_else(excuse)?;
            shortfall.note(&found);
            growing.note(&found);
            if svg.is_some() {
                plotted.push(plot::Run { search: found.search, finding: found.finding, curve: found.curve });
            }
            Ok(())
        };
        let take = |index, news, monitor: &mut dyn Monitor| match news {
            News::Found(found) => ranking.push(index, *found).into_iter().try_for_each(|found| give(found, monitor)),
            News::Warning(warning) => {
                if warned.insert(warning.clone()) {
                    monitor.warning(&warning);
                }
                Ok(())
            }
        };
        workers.keeps_cancelled_rows = true;
        let mut ran = workers.run(grid, monitor, |row| finder.run(&row), take);
        ran = ran.and_then(|()| ranking.release().into_iter().try_for_each(|found| give(found, monitor)));
        if let Some(mut journal) = finder.into_journal() {
            if ran.is_ok() && (journal.has_started() || !workers.is_cancelled()) {
                ran = journal.finish(&ranking.moved);
            }
            if ran.is_err() {
                tell_of_unfinished(journal.abandon(), monitor);
            }
        }
        ran?;
        results.finish(monitor).or_else(excuse)?;
        growing.warning().inspect(|warning| monitor.warning(warning));

        if workers.is_cancelled() {
            monitor.note("interrupted; the same command with `--resume` and these rows carries on");
            return Ok(Status::Interrupted);
        }
        if let Some(svg) = svg {
            svg.write(self.outputs.titled(plot::sweep(&plotted)))?;
        }
        let Some((required, first)) = self.require.as_ref().zip(shortfall.first) else { return Ok(Status::Met) };
        monitor.note(&format!(
            "{} of {} fell short of {required}: {first}",
            shortfall.rows,
            count(grid.count(), "row")
        ));
        Ok(Status::NotMet)
    }
}

/// The rows that hold while their error still grows.
#[derive(Default)]
struct Growing {
    rows: usize,
    /// The first, in words, and its last size.
    first: Option<(String, u64)>,
}

impl Growing {
    fn note(&mut self, Found { search, finding, .. }: &Found) {
        if let Some(decibels) = finding.growth_db {
            self.rows += 1;
            let recording = search.recording_label().map(|label| format!(" on {label}")).unwrap_or_default();
            let words = || format!("{decibels} dB in {}{recording}", shorten(&search.precision.to_string(), 60));
            self.first.get_or_insert_with(|| (words(), search.last_size()));
        }
    }

    fn warning(&self) -> Option<String> {
        const FURTHER: u64 = 16;
        let (first, last) = self.first.as_ref()?;
        Some(format!(
            "{} may not hold on a longer input, since the error still grows as the steps double, by {first}; \
             loop the signal with `--repeat --max {}`, or ask `explain`",
            count(self.rows, "row"),
            last.saturating_mul(FURTHER)
        ))
    }
}

/// The rows that do not meet `--require`.
#[derive(Default)]
struct Shortfall {
    rows: usize,
    /// The first, in words.
    first: Option<String>,
}

impl Shortfall {
    fn note(&mut self, found: &Found) {
        if let Some(holds_to) = &found.falls_short_at {
            self.rows += 1;
            self.first.get_or_insert_with(|| format!("{} holds to {holds_to}", label(&found.search)));
        }
    }
}
