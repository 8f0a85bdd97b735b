//! The question that one row answers.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use rug::Integer;

use super::effort::MOST_OPERATIONS;
use super::spool::Spool;
use super::whole_runs::WholeRuns;
use super::{Against, Budget, Options, Size, Yardstick};
use crate::base::error::{Error, Result, bail};
use crate::exec::{Engine, Settings};
use crate::graph::READOUT;
use crate::judge::{Criterion, Rung, Tolerance};
use crate::model::{Model, Param, Params};
use crate::number::{Precision, Role};
use crate::tape::{Doubles, Tape};
use crate::task::open_signal::OpenSignal;
use crate::task::{MAX_COUNT, SignalSource, Task, Word};

/// The largest size at which a search can start.
pub(super) const MAX_START: u64 = MAX_COUNT;

const DEFAULT_SAMPLES: u64 = 64;
const MAX_SAMPLES: u64 = 1 << 20;

/// A search for the threshold of one model at one precision.
///
/// ```
/// use tarpit::{Cause, Model, Search};
///
/// let finding = Search::new(&Model::open("lstm-counter")?, "bf16".parse()?).max(1000).run()?;
/// assert_eq!(finding.first_failure(), Some(&257.into()));
/// assert_eq!(finding.cause(), Some(Cause::Collapse));
/// # Ok::<(), tarpit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Search {
    pub(crate) model: Model,
    pub(crate) params: Params,
    pub(crate) precision: Precision,
    pub(crate) task: Option<Arc<Task>>,
    pub(crate) criterion: Criterion,
    /// Whether the criterion was asked for, and so does not follow the task.
    is_criterion_set: bool,
    pub(crate) options: Options,
    /// What takes the place of the reference run, if anything does.
    pub(crate) against: Option<Yardstick>,
    /// The recordings of the signal that are searched, if not all are.
    pub(super) recordings: Option<Range<usize>>,
    pub(crate) seed: u64,
    pub(crate) engine: Engine,
    pub(super) timeout: Option<Duration>,
    /// A size up to which an earlier run has cleared this search.
    pub(super) cleared: u64,
    /// Of the reference, unless the options name one. A search of the threshold climbs from the lowest.
    pub(super) rung: Rung,
    pub(super) whole_runs: WholeRuns,
    /// Where the reference runs on a signal are kept, if other searches will need them too.
    pub(super) spool: Option<Spool>,
}

fn default_criterion(model: &Model) -> Criterion {
    match (&model.0.predictor, &model.0.graph.readout) {
        _ if model.0.graph.reads_samples => Criterion::Drift,
        (Some(predictor), _) if predictor.threshold.is_none() => Criterion::Predict,
        (_, Some(_)) => Criterion::Decide,
        (_, None) => Criterion::Drift,
    }
}

impl Search {
    /// A search of the model's own task under its default criterion, with no limit on size or time.
    pub fn new(model: &Model, precision: Precision) -> Self {
        let criterion = default_criterion(model);
        let (model, params, options) = (model.clone(), model.0.params.clone(), Options::default());
        Self {
            model,
            params,
            precision,
            task: None,
            criterion,
            is_criterion_set: false,
            options,
            against: None,
            recordings: None,
            seed: 0,
            engine: Engine::Auto,
            timeout: None,
            cleared: 0,
            rung: Rung::Wide,
            whole_runs: WholeRuns::default(),
            spool: None,
        }
    }

    /// Sets the task: a built-in name, the path of a task file, a pattern, `all:MACHINE`, `random:MACHINE`,
    /// `words:FILE` or `signal:FILE`.
    pub fn task(self, task: &str) -> Result<Self> {
        let choices = self.options.choices();
        let task = match SignalSource::of_task(task) {
            Some(signal) => self.model.task_on(&OpenSignal::new(&signal, Path::new(""), choices)?)?,
            None => Arc::new(Task::open(task, self.model.0.symbols()?, Path::new(""))?),
        };
        self.with_task(task)
    }

    pub(crate) fn with_task(mut self, task: Arc<Task>) -> Result<Self> {
        self.model = self.model.reading(task.signal().is_some())?;
        if let Some(signal) = task.signal() {
            self.model = self.model.fitted(signal)?;
            if !self.options.columns.is_empty() {
                self.options.columns =
                    signal.typical().uncut().columns.iter().map(|column| (column + 1).to_string()).collect();
            }
        }
        if !self.is_criterion_set {
            self.criterion = default_criterion(&self.model);
        }
        Ok(Self { task: Some(task), whole_runs: WholeRuns::default(), ..self })
    }

    /// Judges a signal against this, in place of the reference run. Gives any warnings about its files too.
    pub(crate) fn with_against(mut self, against: &Against, folder: &Path) -> Result<(Self, Vec<String>)> {
        let Some(signal) = self.task.as_deref().and_then(Task::signal) else {
            bail!("`--against` compares the steps of a signal; add a `--signal`");
        };
        let open = || match against.open(self.watched()[0], self.options.heads, folder)? {
            (Yardstick::Model(other), warnings) => Ok((Yardstick::Model(other.fitted_beside(signal)?), warnings)),
            recorded => Ok(recorded),
        };
        let (yardstick, warnings) = open().map_err(|error: Error| error.within("`--against`"))?;
        self.against = Some(yardstick);
        self.options.against = against.names();
        Ok((self, warnings))
    }

    /// Sets the criterion.
    pub fn criterion(self, criterion: Criterion) -> Self {
        Self { criterion, is_criterion_set: true, ..self }
    }

    /// Sets a param of the model, from a number as written, such as `"7.5"`.
    pub fn set(mut self, param: &str, value: &str) -> Result<Self> {
        self.params.set(Param::new(param, value)?)?;
        Ok(self)
    }

    /// Sets the tolerance of `drift`: a distance such as `"0.01"`, a share such as `"1%"`, `"1%recent"`, `"1%each"`,
    /// `"1%+0.001"` or `"1%peak"`, or a signal-to-noise ratio such as `"40dB"`.
    pub fn tolerance(mut self, tolerance: &str) -> Result<Self> {
        self.options.tolerance = Some(tolerance.parse()?);
        Ok(self)
    }

    /// Adds an expression of the model's variables, such as `"abs(s) < 1"`. A step fails if it is then 0 or NaN.
    pub fn assert(mut self, expression: &str) -> Self {
        self.options.assertions.push(expression.split_whitespace().join(" "));
        self
    }

    /// Sets the last size to search.
    pub fn max(mut self, size: impl Into<Size>) -> Self {
        self.options.max = Some(size.into());
        self
    }

    /// Sets how many words `random:MACHINE` draws.
    pub fn random_samples(mut self, samples: u64) -> Self {
        self.options.samples = Some(samples.into());
        self
    }

    /// Sets the seed of stochastic rounding, noise and random words.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Stops the search after this long.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// With the model's own task, unless it has been given another.
    pub(crate) fn with_own_task(self) -> Result<Self> {
        if self.task.is_some() {
            return Ok(self);
        }
        let model = self.model.0.clone();
        let Some(task) = &model.task else {
            model.symbols()?;
            bail!("`{}` names no task; add `task` to the model, or give one with `--task`", model.name);
        };
        self.task(task)
    }

    /// Fills in the defaults, and refuses flags that do not fit the model or the task.
    pub(super) fn with_defaults(mut self) -> Result<Self> {
        self = self.with_own_task()?;
        if let Some(signal) = self.the_task().signal() {
            self.params = self.model.params_on(&self.params, signal)?;
        }
        if let Some(recording) = self.options.recording {
            self.admit_alone(recording)?;
            self = self.on_recording(recording);
        }
        self.model = self.model.asserting(&self.options.assertions)?;
        if !self.options.assertions.is_empty() && !self.is_criterion_set && self.options.tolerance.is_none() {
            self.criterion = Criterion::Assert;
        }
        if self.criterion == Criterion::Drift {
            self.options.tolerance.get_or_insert_default();
        }
        if self.criterion.watches() {
            self.options.watch = self.watched().into_iter().map(str::to_owned).collect();
        }
        if self.the_task().is_random() {
            self.options.samples.get_or_insert(DEFAULT_SAMPLES.into());
        }
        let model = self.model.0.clone();
        self.engine.admit(&self.precision)?;
        self.check_options()?;
        self.check_whole_run()?;
        let fit = self.check_criterion().and_then(|()| self.check_classes()).and_then(|()| self.admit_precisions());
        fit.map_err(|error| error.within(format!("model `{}`", crate::base::text::shorten(&model.name, 60))))?;

        Ok(self)
    }

    fn check_options(&self) -> Result<()> {
        let Options { max, tolerance, reference, watch, repeat, columns, .. } = &self.options;
        let least = self.the_task().least_size();
        if !(least..=MAX_START).contains(&self.first_size()) {
            bail!("`--min` must be from {least} to 10^18: sizes start at {least}");
        }
        if let Some(max) = max.as_ref().filter(|max| max.saturated() < self.first_size()) {
            bail!("`--max {max}` is below the first size, {}; raise it", self.first_size());
        }
        if self.last_size() < self.first_size() {
            bail!("`--min` is past the end of `{}`, whose last size is {}", self.the_task().name, self.last_size());
        }
        if self.the_task().signal().is_none() && (*repeat || !columns.is_empty()) {
            bail!("`--repeat` and `--columns` are for a `--signal`");
        }
        if self.the_task().signal().is_none() && self.options.frames.is_some() {
            bail!("`--frame` is for a signal; give one with `--signal`");
        }
        if self.the_task().signal().is_none() && self.options.heads.is_some() {
            bail!("`--heads` is for a signal; give one with `--signal`");
        }
        if let Some(samples) = &self.options.samples {
            if !self.the_task().is_random() {
                bail!("`--samples` is for `--task random:MACHINE`, not `{}`", self.the_task().name);
            }
            if !(1..=MAX_SAMPLES).contains(&samples.saturated()) {
                bail!("`--samples` must be from 1 to 2^20");
            }
        }
        if self.criterion != Criterion::Agree && self.options.level.is_some() {
            bail!("`--level` is for `agree`, not `{}`; add `--criterion agree`", self.criterion);
        }
        if !self.criterion.watches() && (tolerance.is_some() || !watch.is_empty()) {
            let flag = if tolerance.is_some() { "--tolerance" } else { "--watch" };
            bail!("`{flag}` is for `drift`, not `{}`; add `--criterion drift`", self.criterion);
        }
        let graph = &self.model.0.graph;
        graph.admit_watched(watch.iter().map(String::as_str))?;
        if self.criterion.watches() && self.against.is_none() {
            graph.admit_compared(self.watched().into_iter())?;
        }
        reference.iter().try_for_each(|reference| graph.admit(&reference.clone().in_role(Role::Reference)))
    }

    fn check_whole_run(&self) -> Result<()> {
        let Some(tolerance) = self.options.tolerance.as_ref().filter(|tolerance| tolerance.is_of_whole_run()) else {
            return Ok(());
        };
        let (task, need) = (self.the_task(), format!("`--tolerance {tolerance}` is a share of the whole run"));
        if task.signal().is_none() && task.language().is_none() {
            bail!("{need}, which only a signal or a task of patterns has; for `{}`, use one such as `1%`", task.name);
        }
        if self.end().is_none() {
            bail!("{need}, and this one has no end; give it one with `--max`, or in `minimize` with `--holds-to`");
        }
        let steps: Integer = self.last_members().iter().map(Word::len).sum();
        if steps * self.model.0.graph.operations() > MOST_OPERATIONS {
            bail!("{need}, which is too long to make; lower `--max`");
        }
        Ok(())
    }

    fn check_criterion(&self) -> Result<()> {
        let (model, criterion) = (&self.model.0, self.criterion);
        match (criterion, &model.predictor) {
            (Criterion::Assert, _) if model.graph.assertions.is_empty() => {
                bail!("`assert` has nothing to judge; add an `--assert`, as in `--assert 'abs(s) < 1'`")
            }
            (Criterion::Collapse, _) if !model.graph.assertions.is_empty() => {
                bail!("`collapse` judges no step, so it has no use for `--assert`; ask each in a command of its own")
            }
            (Criterion::Drift | Criterion::Exact | Criterion::Assert, _) => Ok(()),
            (Criterion::Agree, _) if model.graph.reads_samples => Ok(()),
            (Criterion::Agree, _) => bail!("`agree` judges the steps of a signal; add a `--signal`"),
            _ if model.graph.reads_samples => {
                bail!("`{criterion}` judges words; on a signal, use `--criterion drift`, `agree` or `exact`")
            }
            (Criterion::Decide | Criterion::Accept, _) if model.graph.readout.is_none() => {
                bail!("`{criterion}` needs a `readout`; without one, use `--criterion drift`, `exact` or `collapse`")
            }
            (Criterion::Decide | Criterion::Accept, Some(predictor)) if predictor.threshold.is_none() => {
                bail!("`{criterion}` needs a `threshold` beside `logits`; add one, or use `--criterion predict`")
            }
            (Criterion::Predict | Criterion::Collapse, _) if self.the_task().language().is_none() => {
                bail!(
                    "`{criterion}` needs a task of patterns, which `{}` is not; choose another `--criterion`",
                    self.the_task().name
                )
            }
            (Criterion::Predict, None) => bail!("`predict` needs `logits`; add them, or choose another `--criterion`"),
            (Criterion::Predict, _) if self.words().is_some_and(|words| words.determined_from.is_none()) => {
                bail!("`predict` needs a task file with `determined_from`, and `{}` has none", self.the_task().name)
            }
            (Criterion::Collapse, _) if self.pinned().is_stochastic() => {
                bail!("`collapse` means nothing under `sr`, where equal states can part again; use `--criterion drift`")
            }
            _ => Ok(()),
        }
    }

    /// The task of a search that has been [checked](Self::checked).
    pub(crate) fn the_task(&self) -> &Task {
        self.task.as_ref().expect("a checked search has a task")
    }

    /// How many random words are drawn.
    pub(crate) fn sample_count(&self) -> usize {
        self.options.samples.as_ref().map_or(DEFAULT_SAMPLES, Size::saturated) as usize
    }

    /// Whether a proof may follow one of the task's words on `tape`. A random word has no block to leap along.
    pub(super) fn may_leap(&self, tape: &Tape) -> bool {
        !self.the_task().is_random() && super::proof::is_possible(tape)
    }

    pub(crate) fn first_size(&self) -> u64 {
        self.options.min.as_ref().map_or_else(|| self.the_task().least_size(), Size::saturated)
    }

    /// The end of the task, or of the one recording that the options name.
    pub(crate) fn largest_size(&self) -> Option<u64> {
        let alone = self.the_task().signal().zip(self.options.recording);
        alone.map(|(signal, recording)| signal.recording(recording).steps).or(self.the_task().largest_size())
    }

    /// `--max`, or the end of the task if that comes first.
    pub(crate) fn end(&self) -> Option<Size> {
        let largest = self.largest_size().filter(|_| !self.options.repeat);
        self.options.max.iter().cloned().chain(largest.map(Size::from)).min()
    }

    /// The same row, searched up to another size.
    pub(crate) fn bounded(&self, max: Option<Size>) -> Self {
        let mut search = self.clone();
        search.options.max = max;
        search
    }

    /// The same row, for a search that may pass over the sizes up to this one.
    pub(super) fn having_cleared(self, size: &Size) -> Self {
        Self { cleared: size.saturated().min(self.last_size().min(MAX_START).saturating_sub(1)), ..self }
    }

    /// Whether a run is judged as a whole, so that one may hold though a shorter one fails, and no step may be left out.
    pub(crate) fn judges_whole_run(&self) -> bool {
        self.options.tolerance.as_ref().is_some_and(|tolerance| match self.criterion {
            Criterion::Agree => !tolerance.is_zero(),
            _ => tolerance.is_of_whole_run(),
        })
    }

    /// Whether the first failure is the first step that is too far off for the peak of the whole run. A run that ends
    /// before that step may have a lower peak, and fail too.
    pub(super) fn judges_by_final_peak(&self) -> bool {
        self.options.tolerance.as_ref().is_some_and(Tolerance::is_of_final_peak)
    }

    /// The members of the last size, in a task of patterns.
    pub(super) fn last_members(&self) -> Vec<Word> {
        let members =
            self.the_task().language().into_iter().flat_map(|language| &language.patterns[..language.members]);
        let last = self.last_size();
        members.filter(|member| member.least_size() <= last).map(|member| member.at(&last.into())).collect()
    }

    pub(crate) fn last_size(&self) -> u64 {
        self.end().as_ref().map_or(u64::MAX, Size::saturated)
    }

    /// The precision, with the formats that the model pins.
    pub(crate) fn pinned(&self) -> Precision {
        self.precision.pinned(&self.model.0.pins)
    }

    /// Refuses a precision that the model cannot run in, or a reference that it is to be compared in.
    /// With [`Role::Reference`] it runs any `reference_equations`. Under `+fused`, each assignment is an instruction.
    pub(crate) fn in_doubles(&self, role: Role) -> Result<Doubles> {
        let mut precision = "fp64+fused".parse::<Precision>()?.in_role(role);
        precision.keeps_copies = true;
        Doubles::new(self.model.0.tape(&self.params, &[&precision])?)
    }

    /// Whether the model's pins are those of integer kernels.
    pub(crate) fn is_quantised(&self) -> bool {
        self.model.0.choices.is_some()
    }

    fn admit_precisions(&self) -> Result<()> {
        let graph = &self.model.0.graph;
        graph.admit(&self.pinned())?;
        if self.criterion == Criterion::Exact {
            graph.admit(&Precision::exact().in_role(Role::Reference))
        } else {
            Ok(())
        }
    }

    /// Has the searches that are made from this one share their reference runs.
    pub(crate) fn sharing_reference(mut self) -> Self {
        self.spool.get_or_insert_default();
        self
    }

    /// The same row at another precision.
    pub(crate) fn at(&self, precision: Precision) -> Self {
        Self { precision, ..self.clone() }
    }

    pub(crate) fn settings(&self, budget: &Budget<'_>) -> Settings {
        Settings { engine: self.engine, seed: self.seed, deadline: budget.deadline.clone() }
    }

    /// The tape of the model's run alone.
    pub(crate) fn own_tape(&self) -> Result<Arc<Tape>> {
        self.model.0.tape(&self.params, &[&self.precision])
    }

    /// The same, with only as much as the criterion needs.
    pub(crate) fn tape(&self) -> Result<Arc<Tape>> {
        match self.criterion {
            Criterion::Collapse => self.model.0.tape_of_states(&self.params, &self.precision),
            _ => self.own_tape(),
        }
    }

    pub(crate) fn watches_readout(&self) -> bool {
        self.model.0.graph.readout.is_some() && self.watched().contains(&READOUT)
    }

    /// The variables that `drift` compares.
    pub(crate) fn watched(&self) -> Vec<&str> {
        match self.options.watch.as_slice() {
            [] => self.model.0.graph.results(),
            names => self.model.0.graph.matching(names),
        }
    }
}
