//! `bound`

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::flags::{Timeout, precisions};
use super::monitor::{Monitor, Progress};
use super::output::Outputs;
use super::params::warn_of_unchecked;
use super::question::{Question, files_of};
use super::results::Results;
use super::sources::ModelSource;
use super::workers::{Assignment, Workers};
use crate::base::error::{Error, Result, bail};
use crate::exec::Engine;
use crate::number::Precision;
use crate::report::arrays::write_npy;
use crate::report::{Destination, bounds, plot};
use crate::search::bound::{ANY_SIGNAL, Bounds, Query};
use crate::search::{Search, Searches, Size};

/// The plot has a column for so many precisions.
const MOST_PLOTTED: usize = 3;

/// Bounds what can happen on any signal within a range, and seeks the signals that come nearest.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
#[non_exhaustive]
pub struct Bound {
    /// At least one.
    #[arg(skip)]
    pub models: Vec<ModelSource>,
    /// Precisions, such as `q1.16,ap_fixed<24,4>,fp16` (`tarpit formats` lists the formats)
    #[arg(short, long = "precision", required = true)]
    pub precisions: Vec<String>,
    /// What each sample may be, such as `-1..1`; or for one input, `k=0..0.5`
    #[arg(long, value_name = "LOW..HIGH", required = true, allow_hyphen_values = true)]
    pub input_range: Vec<String>,
    /// The variables to bound, in which `*` matches any characters [default: y, else those that no equation reads, else the states]
    #[arg(long, value_name = "NAMES")]
    pub watch: Vec<String>,
    /// The most steps of a signal [default: none]
    #[arg(long, value_name = "N")]
    pub max: Option<Size>,
    /// Values for a param, such as `gain=6,7.5`
    #[arg(long, value_name = "NAME=VALUES")]
    pub set: Vec<String>,
    /// Write the signals that were found to this folder, as npy files for `trace --signal`
    #[arg(long, value_name = "DIR")]
    pub witnesses: Option<PathBuf>,
    /// The files to write.
    #[command(flatten)]
    pub outputs: Outputs,
    /// Give up on a precision after this many seconds; 0 for never
    #[arg(long, value_name = "SECONDS", default_value_t, allow_hyphen_values = true)]
    pub timeout: Timeout,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
}

impl Question {
    /// A row for each model, params and precision, on every signal within `input_range`.
    pub(super) fn bound_rows(
        &self,
        precisions: &[Precision],
        input_range: &[String],
        monitor: &mut dyn Monitor,
    ) -> Result<Vec<Search>> {
        if input_range.is_empty() {
            bail!("no `--input-range` is given; add one such as `--input-range=-1..1`");
        }
        let plain = Self { signal: Some(ANY_SIGNAL.into()), max: None, tolerance: None, ..self.clone() };
        let grid = plain.grid(precisions, monitor)?;
        let row = |index: usize| {
            let mut search = grid.get(index);
            (search.options.max, search.options.input_range) = (self.max.clone(), input_range.to_vec());
            search
        };
        let rows = (0..grid.count()).map(row).collect_vec();
        rows.iter()
            .unique_by(|row| (row.model.name(), row.params.to_string()))
            .try_for_each(|row| Query::new(row).map(drop))?;
        Ok(rows)
    }
}

/// Where the witnesses go, and the names that they have taken.
struct Folder<'a> {
    path: &'a Path,
    taken: FxHashSet<String>,
}

impl Folder<'_> {
    /// Tells the path of each, in the order of [`Bounds::signals`].
    fn write(&mut self, query: &Query, bounds: &Bounds) -> Result<[String; 4]> {
        let Search { model, params, precision, .. } = &query.search;
        let plain = |text: &str| {
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').filter(|word| !word.is_empty()).join("_")
        };
        let model = if model.0.source.is_some() {
            Path::new(model.name()).file_stem().unwrap_or_default().display().to_string()
        } else {
            String::new()
        };
        let set = params
            .0
            .iter()
            .filter(|param| param.is_set)
            .map(|param| format!("{}_{}", param.name, param.text))
            .join("_");
        let parts = [model, set, precision.to_string(), bounds.variable.clone()]
            .map(|part| plain(&part).chars().take(48).join(""));
        let stem = parts.iter().filter(|part| !part.is_empty()).join("-");
        let numbered = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
        // Some file systems take no notice of case.
        let stem =
            numbered.into_iter().find(|stem| self.taken.insert(stem.to_lowercase())).expect("the numbers have no end");
        let mut paths = [const { String::new() }; 4];
        for ((path, kind), signal) in paths.iter_mut().zip(["size", "error", "overflow", "cycle"]).zip(bounds.signals())
        {
            if signal.is_empty() {
                continue;
            }
            let file = self.path.join(format!("{stem}-{kind}.npy"));
            let destination = Destination::claim(&file, files_of([&query.search]))?;
            let mut draft = destination.draft()?;
            write_npy(&mut draft.file, signal, query.width()).map_err(|cause| destination.failed(&cause))?;
            draft.publish()?;
            *path = file.display().to_string();
        }
        Ok(paths)
    }
}

impl Bound {
    /// The monitor gets a row for each model, precision and watched variable.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<()> {
        let precisions = precisions(&self.precisions, Engine::Auto)?;
        let Self { models, watch, max, set, timeout, .. } = self.clone();
        let question = Question { models, watch, max, set, timeout, ..Question::default() };
        let searches = question.bound_rows(&precisions, &self.input_range, monitor)?;
        warn_of_unchecked(
            searches.iter().map(|search| &search.model).unique_by(|model| model.name()),
            &precisions,
            monitor,
        );
        let [csv, svg] = self.outputs.claim(files_of(&searches).into_iter())?;
        let progress = Progress::new(Some(searches.len() as u64), "precisions");
        let mut workers = Workers::new(self.threads, question.limits(), progress, monitor)?;
        if let Some(path) = &self.witnesses {
            std::fs::create_dir_all(path).map_err(|cause| Error::io("make the folder", path, &cause))?;
        }

        let mut folder = self.witnesses.as_deref().map(|path| Folder { path, taken: FxHashSet::default() });
        let (mut results, mut columns) = (Results::begin(bounds::COLUMNS, csv, monitor).live(), Vec::new());
        let work = |row: Assignment<'_, _>| {
            let query = Query::new(&row.search)?;
            let all = query.bound(&row.budget())?;
            let is_plotted = svg.is_some() && row.index < MOST_PLOTTED;
            let column = is_plotted.then(|| plot::witnesses(&query, &all, &row.limits.start_quietly())).transpose()?;
            (row.send)((query, all, column));
            Ok(())
        };
        workers.run(searches.as_slice(), monitor, work, |_, (query, all, column), monitor| {
            columns.extend(column);
            all.iter().try_for_each(|each| {
                let paths = folder.as_mut().map(|folder| folder.write(&query, each)).transpose()?;
                results.push(bounds::row(&query.search, each, paths.unwrap_or_default()), monitor)
            })
        })?;
        if workers.is_cancelled() {
            return Err(Error::interrupted());
        }
        results.finish(monitor)?;
        svg.map_or(Ok(()), |svg| svg.write(self.outputs.titled(plot::bounds(columns, &searches))))
    }
}
