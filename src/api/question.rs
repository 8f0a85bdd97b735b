//! The flags that define a row, all but its precision: those of `sweep`, `explain` and `minimize`.

use std::path::Path;

use itertools::Itertools;

use super::flags::{Memory, Seeds, Timeout, at_most_one, limit_rows, names, refuse_idle_options};
use super::monitor::Monitor;
use super::params::{combinations, parse_settings, settings_of};
use super::sources::ModelSource;
use crate::base::error::{Result, bail};
use crate::exec::Engine;
use crate::judge::{Criterion, Level, Tolerance};
use crate::model::Model;
use crate::number::Precision;
use crate::search::{Against, Grid, Limits, Options, Search, Searches, Size};
use crate::task::{LABELS, SignalSource, WORDS};

/// What `sweep`, `explain` and `minimize` ask, but for the precision. Each field is the flag of its name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Question {
    /// At least one. Only `sweep` takes more.
    pub models: Vec<ModelSource>,
    /// A built-in task, a task file, a pattern, `all:MACHINE` or `random:MACHINE`, in place of the model's own.
    pub task: Option<String>,
    /// How many words `random:MACHINE` draws. The default is 64.
    pub samples: Option<Size>,
    /// A CSV of labelled words, in place of a task.
    pub words: Option<String>,
    /// A file with the label of each of `words`, which then has one word on each line.
    pub labels: Option<String>,
    /// A signal, in place of a task.
    pub signal: Option<SignalSource>,
    /// Whether the signal loops, up to `max`.
    pub repeat: bool,
    /// The signal's columns to read: names, numbers from 1, or ranges such as `2..5`.
    pub columns: Vec<String>,
    /// When a size fails.
    pub criterion: Option<Criterion>,
    /// Values for params, each such as `gain=6,7.5` or `gain=2..20`.
    pub set: Vec<String>,
    /// The first size to search.
    pub min: Option<Size>,
    /// The last size to search. For `minimize` it is the size to hold to.
    pub max: Option<Size>,
    /// For `drift`, how far a value may be from the reference; for `agree`, the share of steps that may differ.
    pub tolerance: Option<Tolerance>,
    /// For `drift`, the variables to compare.
    pub watch: Vec<String>,
    /// Expressions that must be neither 0 nor NaN after each step.
    pub assert: Vec<String>,
    /// The precision that stands in for the true result.
    pub reference: Option<Precision>,
    /// On a signal, what takes the place of the reference run.
    pub against: Option<Against>,
    /// For `agree`, what an output of one element must be above to say yes. The default is 0.
    pub level: Option<Level>,
    /// A row for each.
    pub seed: Seeds,
    /// For each row.
    pub timeout: Timeout,
    /// For each row.
    pub memory: Memory,
    /// How to compute.
    pub engine: Engine,
    /// From 1 to 1024. By default there is one for each core.
    pub threads: Option<usize>,
}

impl Question {
    /// Every row, checked.
    pub(super) fn grid(&self, precisions: &[Precision], monitor: &mut dyn Monitor) -> Result<Grid> {
        at_most_one(&[
            ("task", self.task.is_some()),
            ("words", self.words.is_some()),
            ("signal", self.signal.is_some()),
        ])?;
        if self.models.is_empty() {
            bail!("no model is given; name one, such as `lstm-counter`");
        }
        if self.labels.is_some() && self.words.is_none() {
            bail!("`--labels` is for a list of words; give one with `--words`");
        }
        let options = self.options();
        let labels = self.labels.as_ref().map(|file| format!("{LABELS}{file}")).unwrap_or_default();
        let task = self.task.clone().or(self.words.as_ref().map(|file| format!("{WORDS}{file}{labels}")));
        // A signal is opened once for all models, since it may be a pipe.
        let signal = self.signal.clone().or(task.as_deref().and_then(SignalSource::of_task));
        let signal = signal.map(|signal| signal.open(&options.columns, monitor)).transpose()?;
        let opened: Vec<_> = self.models.iter().map(|model| model.open(signal.as_ref(), monitor)).try_collect()?;
        let (models, signals): (Vec<Model>, Vec<_>) = opened.into_iter().unzip();

        refuse_idle_options(&models, precisions)?;
        if self.against.is_none() {
            refuse_idle_options(&models, self.reference.as_slice())?;
        }
        let settings = parse_settings(&self.set, &models)?;
        let rows_per_setting = precisions.len() * self.seed.0.len();
        let rows_of = |model| settings_of(model, &settings).map(Vec::len).fold(rows_per_setting, usize::saturating_mul);
        limit_rows(models.iter().map(rows_of).fold(0, usize::saturating_add))?;

        let mut searches = Vec::new();
        for (model, signal) in models.iter().zip(signals) {
            let mut base = Search::new(model, precisions[0].clone());
            base.options = options.clone();
            base.engine = self.engine;
            if let Some(criterion) = self.criterion {
                base = base.criterion(criterion);
            }
            let mut base = match (signal, &task) {
                (Some(signal), _) => base.with_task(signal)?,
                (None, Some(task)) => base.task(task)?,
                (None, None) => base.with_own_task()?,
            };
            if let Some(against) = &self.against {
                let warnings;
                (base, warnings) = base.with_against(against, Path::new(""))?;
                warnings.iter().for_each(|warning| monitor.warning(warning));
            }
            let mut params = combinations(model, &settings)?;
            if let Some(signal) = base.the_task().signal() {
                params = params.iter().map(|params| model.params_on(params, signal)).try_collect()?;
            }
            base.params = params[0].clone();
            searches.push((base.checked()?, params));
        }
        let grid = Grid::new(searches, precisions, &self.seed.0)?;
        grid.admit_references(&self.limits())?;
        Ok(grid)
    }

    /// The one row of a command that takes no lists.
    pub(super) fn search(&self, command: &str, precisions: &[Precision], monitor: &mut dyn Monitor) -> Result<Search> {
        let counts = [("model", self.models.len()), ("precision", precisions.len()), ("seed", self.seed.0.len())];
        if let Some((what, count)) = counts.into_iter().find(|given| given.1 > 1) {
            bail!("`{command}` takes one {what}, not {count}; `sweep` takes lists");
        }
        match self.grid(precisions, monitor)? {
            grid if grid.count() == 1 => Ok(grid.get(0).sharing_reference()),
            _ => bail!("`{command}` takes one value for each param; `sweep` takes lists"),
        }
    }

    fn options(&self) -> Options {
        Options {
            min: self.min.clone(),
            max: self.max.clone(),
            tolerance: self.tolerance.clone(),
            reference: self.reference.clone(),
            watch: names(&self.watch),
            repeat: self.repeat,
            columns: names(&self.columns),
            level: self.level.clone(),
            samples: self.samples.clone(),
            assertions: self.assert.iter().map(|expression| expression.split_whitespace().join(" ")).collect(),
            ..Options::default()
        }
    }

    pub(super) fn limits(&self) -> Limits {
        let timeout = Some(self.timeout.0).filter(|timeout| !timeout.is_zero());
        Limits { timeout, memory: self.memory.0, cancel: None }
    }
}

/// The files that `searches` were read from.
pub fn files_of<'a>(searches: impl IntoIterator<Item = &'a Search>) -> Vec<&'a Path> {
    let files = searches.into_iter().flat_map(|search| {
        let against = search.against.iter().flat_map(|against| against.files());
        search.model.0.files.iter().chain(&search.the_task().files).chain(against)
    });
    files.map(AsRef::as_ref).unique().collect()
}
