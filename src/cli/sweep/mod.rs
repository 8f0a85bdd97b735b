//! `tarpit sweep`

mod each;
mod resume;
mod runner;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use clap::{ArgMatches, Args};
use rustc_hash::FxHashSet;

use self::runner::{News, Row, Runner};
use super::flags::Precisions;
use super::output::Outputs;
use super::question::{Question, files_of};
use super::rows::{Channel, label, run_rows};
use super::{Met, excuse_closed_pipe, interrupt, say, warn};
use crate::base::error::{Result, bail};
use crate::base::text::count;
use crate::number::MAX_ROWS;
use crate::report::{Destination, Journal, Lock, SavedRow, Table, plot, rows};
use crate::search::{Grid, Rows, Search, Shard, Size};

/// Find the first size at which each model fails, at each precision
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit sweep stack lstm-counter -p bf16,fp16,q7.8,mpfr12
  tarpit sweep -e 'state s; s = s + 0.001 * (1 - s)' -p bf16,fp16 --criterion collapse
  tarpit sweep lstm-counter -p 'e5m{2..10}' -o counter.csv --plot counter.svg
  tarpit sweep lstm-counter -p bf16,fp16 --set gain=4..10 --plot gain.svg
  tarpit sweep gru-counter -p fp16,fp32 --each --max 60 --plot accuracy.svg
  tarpit sweep -e 'state t; t = t + 0.1' -p bf16:sr --seed 0..3 --tolerance 5% --max 1000
  tarpit sweep -e 'state s; s = 0.999 * s + x' -p bf16,fp16,q7.8 --signal noise:10000
  tarpit sweep lstm-counter -p fp16,fp32 --require 2000
  tarpit sweep lstm-counter -p 'e5m{2..10}' --shard 1/2 --resume half.csv -o half.csv")]
pub struct Sweep {
    #[command(flatten)]
    precisions: Precisions,

    #[command(flatten)]
    question: Question,

    /// Give the accuracy at every size up to `--max`, or to the end of the words or the signal, past failures too
    #[arg(long, conflicts_with_all = ["require", "resume", "shard"])]
    each: bool,

    /// Exit with 1 unless every row holds up to this size, which is then the default of `--max`
    #[arg(long, value_name = "N")]
    require: Option<Size>,

    /// Reuse the finished rows of these files, carry on those that stopped, and run again those whose model or task has changed
    #[arg(long, value_name = "FILE", num_args = 1..)]
    resume: Vec<PathBuf>,

    /// Run only the Kth of every N rows. `--resume` merges the shards
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    shard: Option<Shard>,

    #[command(flatten)]
    outputs: Outputs,
}

fn parse_shard(text: &str) -> Result<Shard> {
    match text.split_once('/').map(|(share, of)| [share, of].map(|number| number.trim().parse::<usize>())) {
        Some([Ok(share), Ok(of)]) if (1..=of).contains(&share) && of <= MAX_ROWS => Ok(Shard { first: share - 1, of }),
        _ => bail!("expected K/N with K from 1 to N, such as 2/8, and N at most {MAX_ROWS}"),
    }
}

impl Sweep {
    pub fn run(mut self, matches: &ArgMatches) -> Result<Met> {
        let max = &mut self.question.max;
        if let Some((required, max)) = self.require.as_ref().zip(max.as_ref()).filter(|(required, max)| max < required)
        {
            bail!("`--max {max}` ends before `--require {required}`; raise it, or leave it out");
        }
        *max = max.take().or(self.require.clone());
        let mut grid = self.question.grid(matches, &self.precisions.admitted_by(self.question.engine)?)?;
        grid.shard = self.shard.unwrap_or(grid.shard);
        if self.each && grid.models().any(|search| search.end().is_none()) {
            bail!("`--each` needs a last size; give one with `--max`");
        }
        let [csv, svg] = self.outputs.claim_resuming(files_of(grid.models()).into_iter(), &self.resume)?;
        // Before the output is read, so that no row can be added to it unseen.
        let lock = csv.as_ref().filter(|file| !file.is_stream()).map(Lock::take).transpose()?;
        if let Some(cause) = lock.as_ref().and_then(|lock| lock.failure.as_ref()) {
            warn(&format!("cannot lock the output ({cause}); let no other sweep write to it until this one ends"));
        }
        let threads = self.question.threads.start()?;
        if self.each {
            return each::run(grid, self.question.limits(), [csv, svg], &self.outputs).map(|()| Met::Yes);
        }
        let saved = resume::read(&self.resume, &grid, csv.as_ref())?;
        self.find_all(Arc::new(grid), saved, threads, [csv, svg])
    }

    fn find_all(
        &self,
        grid: Arc<Grid>,
        mut saved: BTreeMap<usize, SavedRow>,
        threads: usize,
        [csv, svg]: [Option<Destination>; 2],
    ) -> Result<Met> {
        let interrupt = interrupt::catch()?;
        let earlier = saved.iter().map(|(&index, saved)| (index, Row::saved(grid.get(index), saved).cells()));
        let (journal, mut table) = match csv {
            Some(file) if !file.is_stream() => (
                Some(Arc::new(Mutex::new(Journal::start(&rows::SWEEP, file, earlier)?))),
                Table::for_terminal(&rows::SWEEP),
            ),
            stream => (None, Table::new(&rows::SWEEP, stream).live()),
        };
        resume::sift_undigested(&mut saved, self.require.is_some());
        let runner =
            Runner { saved, limits: self.question.limits(), interrupt: interrupt.clone(), journal: journal.clone() };
        let work = move |index, search: &Search, channel: Channel<'_, News>| runner.run(index, search, &channel);

        let excuse = |error| if self.require.is_some() { excuse_closed_pipe(error) } else { Err(error) };
        let (mut plotted, mut warned, mut short) = (Vec::new(), FxHashSet::default(), (0, None));
        run_rows(&grid, threads, work, |_, news| {
            match news {
                News::Warning(warning) if warned.insert(warning.clone()) => warn(&warning),
                News::Warning(_) => {}
                News::Row(row) => {
                    table.push(row.cells()).or_else(excuse)?;
                    let Row { search, finding, .. } = *row;
                    if self.require.as_ref().is_some_and(|required| !finding.reaches(required.clone())) {
                        short.0 += 1;
                        short.1.get_or_insert_with(|| {
                            format!("{} holds to {}", label(&search), rows::text(finding.holds_to()))
                        });
                    }
                    plotted.extend(svg.is_some().then_some((search, finding)));
                }
            }
            Ok(())
        })?;
        journal.map_or(Ok(()), |journal| journal.lock().unwrap_or_else(PoisonError::into_inner).finish())?;
        table.finish().or_else(excuse)?;
        if interrupt.load(Relaxed) {
            say("interrupted; the same command with `--resume` and these rows carries on");
            return Ok(Met::Interrupted);
        }
        svg.map_or(Ok(()), |svg| svg.write(self.outputs.titled(plot::thresholds(&plotted))))?;
        let Some((required, first)) = self.require.as_ref().zip(short.1) else { return Ok(Met::Yes) };
        say(&format!("{} of {} fell short of {required}: {first}", short.0, count(grid.count(), "row")));
        Ok(Met::No)
    }
}
