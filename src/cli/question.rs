//! The flags that define a row, all but its precision: those of `sweep`, `explain` and `minimize`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, ArgGroup, ArgMatches, Args};
use itertools::Itertools;

use super::flags::Threads;
use super::model::{combinations, open_model, parse_settings, settings_of};
use super::rows::limit_rows;
use super::signal::SignalFlags;
use crate::base::error::{Result, bail};
use crate::exec::Engine;
use crate::model::Model;
use crate::number::{MAX_ROWS, Precision};
use crate::search::{Criterion, Grid, Limits, Options, Rows, Search, Size, Tolerance};
use crate::task::{Task, WORDS};

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).multiple(true))]
pub struct Question {
    /// Built-in models (`tarpit models` lists them) or model files
    #[arg(value_name = "MODEL", group = "source")]
    models: Vec<String>,

    /// A bare recurrence in place of a model; its task is `a^n`
    #[arg(short, long, value_name = "EQUATIONS", group = "source")]
    equations: Vec<String>,

    /// A built-in task, a task file, a pattern such as 'a^n b^n', or all:MACHINE [default: the model's]
    #[arg(long, allow_hyphen_values = true, group = "input")]
    task: Option<String>,

    /// A CSV of words, each with the label 1 or 0, in place of a task
    #[arg(long, value_name = "FILE", group = "input")]
    words: Option<String>,

    #[command(flatten)]
    signal: SignalFlags,

    /// When a size fails [default: decide; predict for logits with no threshold; drift on a signal, or with no readout]
    #[arg(long, value_enum, ignore_case = true)]
    criterion: Option<Criterion>,

    /// Values for a param, such as `gain=6,7.5`, `gain=2..20` or `k=0..1..0.25`
    #[arg(long, value_name = "NAME=VALUES")]
    set: Vec<String>,

    /// The first size to search [default: 1; for all:MACHINE and --words, 0]
    #[arg(long, value_name = "N")]
    min: Option<Size>,

    /// The last size to search, such as 1000, 1e6 or 2^24 [default: none]
    #[arg(long, value_name = "N")]
    pub max: Option<Size>,

    /// For drift: a distance such as 0.01, or a share of the reference's peak [default: 1%]
    #[arg(long, allow_hyphen_values = true)]
    tolerance: Option<Tolerance>,

    /// For drift: the variables to compare [default: y if there is a readout, else all states]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    watch: Vec<String>,

    /// The precision that stands in for the true result [default: fp64, or MPFR for wide formats]
    #[arg(long, value_name = "PRECISION")]
    reference: Option<Precision>,

    /// Seeds for stochastic rounding and for noise, such as `7`, `1,5` or `0..9`
    #[arg(long, value_name = "SEEDS", default_value = "0", value_parser = parse_seeds)]
    seed: Arc<[u64]>,

    /// Give up on a row after this many seconds; 0 for never
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds, allow_hyphen_values = true)]
    timeout: Duration,

    /// Give up on a row whose tables outgrow this, such as 512M or 4G
    #[arg(long, value_name = "BYTES", default_value = "1G", value_parser = parse_bytes)]
    memory: u64,

    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,

    #[command(flatten)]
    pub threads: Threads,
}

fn parse_seeds(text: &str) -> Result<Arc<[u64]>> {
    let mut seeds = Vec::new();
    for item in text.split(',') {
        let (first, last) = item.split_once("..").unwrap_or((item, item));
        let (Ok(first), Ok(last)) = (first.trim().parse::<u64>(), last.trim().parse::<u64>()) else {
            bail!("expected whole numbers from 0, such as `7`, `1,5` or `0..9`");
        };
        if first > last {
            bail!("`{item}` runs backwards; write `{last}..{first}`");
        }
        seeds.extend((first..=last).take(MAX_ROWS + 1));
        limit_rows(seeds.len())?;
    }
    Ok(seeds.into_iter().unique().collect())
}

fn parse_seconds(text: &str) -> Result<Duration> {
    match text.parse().map(Duration::try_from_secs_f64) {
        Ok(Ok(duration)) => Ok(duration),
        _ => bail!("expected a number of seconds, such as 60 or 0.5"),
    }
}

fn parse_bytes(text: &str) -> Result<u64> {
    let upper = text.to_uppercase();
    let number = upper.trim_end_matches(['B', 'I']);
    let scaled = ['K', 'M', 'G', 'T']
        .into_iter()
        .zip([10, 20, 30, 40])
        .find_map(|(unit, shift)| Some((number.strip_suffix(unit)?, shift)));
    let (number, shift) = scaled.unwrap_or((number, 0));
    match number.trim().parse::<f64>() {
        Ok(number) if number > 0.0 => Ok((number * (1u64 << shift) as f64) as u64),
        _ => bail!("expected a size such as 512M or 4G"),
    }
}

impl Question {
    /// The models in the order given, whether by name or by `-e`.
    fn models(&self, matches: &ArgMatches, signal: Option<&Task>) -> Result<Vec<Model>> {
        let given = |id: &'static str| {
            matches.indices_of(id).into_iter().flatten().zip(if id == "models" {
                &self.models
            } else {
                &self.equations
            })
        };
        let all = ["models", "equations"]
            .into_iter()
            .flat_map(|id| given(id).map(move |(index, name)| (index, name, id == "equations")));
        all.sorted().map(|(_, name, is_equations)| open_model(name, is_equations, signal)).collect()
    }

    /// Every row, checked.
    pub fn grid(&self, matches: &ArgMatches, precisions: &[Precision]) -> Result<Grid> {
        let words = self.words.as_ref().map(|file| format!("{WORDS}{file}"));
        let task = self.task.clone().or(words).or(self.signal.task());
        // A signal is opened once for all models, since it may be a pipe.
        let signal = self.signal.open(task.as_deref())?.map(Arc::new);
        let models = &self.models(matches, signal.as_deref())?;
        let settings = parse_settings(&self.set, models)?;
        let rows_of = |model| {
            settings_of(model, &settings).map(Vec::len).fold(precisions.len() * self.seed.len(), usize::saturating_mul)
        };
        limit_rows(models.iter().map(rows_of).fold(0, usize::saturating_add))?;
        let options = Options {
            min: self.min.clone(),
            max: self.max.clone(),
            tolerance: self.tolerance.clone(),
            reference: self.reference.clone(),
            watch: self.watch.iter().map(|name| name.trim().to_owned()).collect(),
            repeat: self.signal.repeat,
            columns: self.signal.columns.clone(),
        };
        let mut searches = Vec::new();
        for model in models {
            let mut base = Search::new(model, precisions[0].clone());
            (base.options, base.engine) = (options.clone(), self.engine);
            let base = self.criterion.into_iter().fold(base, Search::criterion);
            let base = match (&signal, &task) {
                (Some(signal), _) => base.with_task(signal.clone())?,
                (None, Some(task)) => base.task(task)?,
                (None, None) => base,
            };
            searches.push((base.checked()?, combinations(model, &settings)?));
        }
        Grid::new(searches, precisions, &self.seed)
    }

    /// The one row of a command that takes no lists.
    pub fn search(&self, command: &str, matches: &ArgMatches, precisions: &[Precision]) -> Result<Search> {
        let counts = [
            ("model", self.models.len() + self.equations.len()),
            ("precision", precisions.len()),
            ("seed", self.seed.len()),
        ];
        if let Some((what, count)) = counts.into_iter().find(|given| given.1 > 1) {
            bail!("`{command}` takes one {what}, not {count}; `sweep` takes lists");
        }
        match self.grid(matches, precisions)? {
            grid if grid.count() == 1 => Ok(grid.get(0)),
            _ => bail!("`{command}` takes one value for each param; `sweep` takes lists"),
        }
    }

    pub fn limits(&self) -> Limits {
        Limits { timeout: Some(self.timeout).filter(|timeout| !timeout.is_zero()), memory: self.memory, cancel: None }
    }
}

/// The files that `searches` were read from.
pub fn files_of<'a>(searches: impl IntoIterator<Item = &'a Search>) -> Vec<&'a Path> {
    let files = searches.into_iter().flat_map(|search| search.model.0.files.iter().chain(&search.the_task().file));
    files.map(AsRef::as_ref).unique().collect()
}

/// For the help of a command that takes no lists.
pub fn singular(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "models" => arg.help("A built-in model (`tarpit models` lists them) or a model file"),
        "precisions" => arg.value_name("PRECISION").help("A precision, such as `bf16` or `fp32+store=fp16`"),
        "set" => arg.value_name("NAME=VALUE").help("A value for a param, such as `gain=6`"),
        "seed" => arg.value_name("SEED").help("The seed for stochastic rounding and for noise"),
        _ => arg,
    }
}
