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
use crate::task::{Framing, LABELS, SignalSource, WORDS};

/// What `sweep`, `explain` and `minimize` ask, but for the precision. Each field is the flag of its name.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Question {
    /// At least one. Only `sweep` takes more.
    #[arg(skip)]
    pub models: Vec<ModelSource>,
    /// A signal, in place of a task.
    #[arg(skip)]
    pub signal: Option<SignalSource>,
    /// On a signal, what takes the place of the reference run.
    #[arg(skip)]
    pub against: Option<Against>,
    /// A built-in task, a task file, a pattern such as 'a^n b^n', all:MACHINE or random:MACHINE [default: the model's]
    #[arg(long, allow_hyphen_values = true)]
    pub task: Option<String>,
    /// A CSV of words, each with the label 1 or 0, in place of a task
    #[arg(long, value_name = "FILE")]
    pub words: Option<String>,
    /// The labels of --words, one on each line; that file then has one word on each line
    #[arg(long, value_name = "FILE")]
    pub labels: Option<String>,
    /// Loop the signal, up to `--max`
    #[arg(long)]
    pub repeat: bool,
    /// The signal's columns to read: names, numbers from 1, or a range such as 2..5 [default: all]
    #[arg(long)]
    pub columns: Vec<String>,
    /// Split the signal's arrays along this axis, from 0, into a recording for each head: 1 for `[steps, heads, width]`
    #[arg(long, value_name = "AXIS")]
    pub heads: Option<usize>,
    /// Answer for each recording or head by itself, the worst first
    #[arg(long)]
    pub each_recording: bool,
    /// How the signal is cut into frames.
    #[command(flatten)]
    pub framing: Framing,
    /// When a size fails [default: decide; predict for logits with no threshold; drift on a signal, or with no readout]
    #[arg(long, value_enum, ignore_case = true)]
    pub criterion: Option<Criterion>,
    /// Values for a param, such as `gain=6,7.5`, `gain=2..20` or `k=0..1..0.25`
    #[arg(long, value_name = "NAME=VALUES")]
    pub set: Vec<String>,
    /// How many words random:MACHINE draws [default: 64]
    #[arg(long, value_name = "N")]
    pub samples: Option<Size>,
    /// The first size to search [default: 1; for a machine and --words, 0]
    #[arg(long, value_name = "N")]
    pub min: Option<Size>,
    /// The last size to search, such as 1000, 1e6 or 2^24 [default: none]
    #[arg(long, value_name = "N")]
    pub max: Option<Size>,
    /// For drift: a distance (0.01); a share of the reference's peak so far (1%), of that and its present level
    /// (1%recent), of each element (1%each) or of its peak over the whole run (1%peak); a sum (1%+0.001); or a
    /// signal-to-noise ratio (40dB) [default: 1%recent]. For agree: the share of all steps that may differ [default: none]
    #[arg(long, allow_hyphen_values = true)]
    pub tolerance: Option<Tolerance>,
    /// For drift and agree: the variables to compare, in which `*` matches any characters [default: y, else those that no equation reads, else the states]
    #[arg(long, value_name = "NAMES")]
    pub watch: Vec<String>,
    /// Fail a step after which an element of EXPR is 0 or NaN, as in `--assert 'P[1, 1] >= 0'`. Without --criterion or
    /// --tolerance, nothing else is judged
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub assert: Vec<String>,
    /// A precision to take for the true result [default: real arithmetic]
    #[arg(long, value_name = "PRECISION")]
    pub reference: Option<Precision>,
    /// For agree: what an output of one element must be above to say yes [default: 0]
    #[arg(long, allow_hyphen_values = true)]
    pub level: Option<Level>,
    /// Seeds for stochastic rounding, noise and random words, such as `7`, `1,5` or `0..9`
    #[arg(long, value_name = "SEEDS", default_value_t)]
    pub seed: Seeds,
    /// Give up on a row after this many seconds; 0 for never
    #[arg(long, value_name = "SECONDS", default_value_t, allow_hyphen_values = true)]
    pub timeout: Timeout,
    /// Give up on a row whose tables outgrow this, such as 512M or 4G
    #[arg(long, value_name = "BYTES", default_value_t)]
    pub memory: Memory,
    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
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
        let options = self.options()?;
        let labels = self.labels.as_ref().map(|file| format!("{LABELS}{file}")).unwrap_or_default();
        let task = self.task.clone().or(self.words.as_ref().map(|file| format!("{WORDS}{file}{labels}")));
        // A signal is opened once for all models, since it may be a pipe.
        let signal = self.signal.clone().or(task.as_deref().and_then(SignalSource::of_task));
        let signal = signal.map(|signal| signal.open(options.choices(), monitor)).transpose()?;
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
            let base = base.checked()?;
            if let Some(why) = base.codes_in_against(&self.limits().start_quietly()) {
                bail!("{why}");
            }
            searches.push((base, params));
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

    fn options(&self) -> Result<Options> {
        Ok(Options {
            min: self.min.clone(),
            max: self.max.clone(),
            tolerance: self.tolerance.clone(),
            reference: self.reference.clone(),
            watch: names(&self.watch),
            repeat: self.repeat,
            columns: names(&self.columns),
            frames: self.framing.frames()?,
            heads: self.heads,
            level: self.level.clone(),
            samples: self.samples.clone(),
            assertions: self.assert.iter().map(|expression| expression.split_whitespace().join(" ")).collect(),
            ..Options::default()
        })
    }

    pub(super) fn limits(&self) -> Limits {
        let timeout = Some(self.timeout.0).filter(|timeout| !timeout.is_zero());
        // By default only counts of operations bound a stage, so that advice is the same on every machine.
        Limits { timeout, memory: self.memory.0, times_stages: self.timeout != Timeout::default(), ..Limits::default() }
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
