//! Reads a sweep's CSV back into the searches that made it.

use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::changed::changed;
use super::older::as_judged;
use super::records::{COLUMNS, FINDINGS, Record, RowPlace, checked_verdict, records, whole};
use super::settings::{Resolved, Settings};

use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;
use crate::judge::Criterion;
use crate::model::Model;
use crate::search::bound::{ANY_SIGNAL, Query};
use crate::search::{Against, Options, Search, Yardstick};
use crate::task::open_signal::OpenSignal;
use crate::task::{ARRAY, Choices, Request, SignalSource, Task};

/// Which row it is, and its verdict. A pinned file may have lost the other columns.
const NEEDED: [&str; 11] = *COLUMNS.first_chunk().expect("there are more than 11");

const OF_BOUNDS: [&str; 8] =
    ["model", "params", "options", "precision", "variable", "bound", "error_bound", "overflow"];

/// One row of a result file.
pub struct Recorded {
    /// The file and the line.
    pub origin: String,
    pub search: Search,
    pub place: RowPlace,
    /// As they are written. Those of the search have what an older row left unsaid, too.
    pub options: Options,
    /// `status`, `first_failure`, `holds_to` and `witness`.
    pub verdict: [String; 4],
    pub snr_db: Option<f64>,
    /// In place of a verdict, a row of `bound` has its [findings](FINDINGS).
    pub findings: Option<[String; 7]>,
    /// Whether the errors of its whole run were measured.
    pub has_errors: bool,
    /// What has changed since the row was written, by its digest.
    pub change: Option<String>,
    /// On the params that it runs with, each as a clause.
    pub remarks: Vec<String>,
}

/// What rows may name that is in no file.
#[derive(Clone, Copy)]
pub struct InMemory<'a> {
    pub models: &'a [Model],
    pub signal: Option<&'a SignalSource>,
    pub against: Option<&'a Against>,
}

/// The rows of `csv`, as if it were the file at `path`.
pub fn parse_results(path: &Path, csv: &str, in_memory: InMemory<'_>) -> Result<Vec<Recorded>> {
    let needed = if csv.contains("input_range=") && csv.contains("error_bound") { &OF_BOUNDS[..] } else { &NEEDED };
    let records = records(path, csv, needed)?;
    let mut sources = Sources {
        folder: path.parent().unwrap_or(Path::new("")),
        in_memory,
        settings: Settings::of(&records),
        models: FxHashMap::default(),
        tasks: FxHashMap::default(),
        signals: FxHashMap::default(),
        yardsticks: FxHashMap::default(),
    };
    let mut rows = Vec::new();
    for record in records {
        let origin = record.origin.clone();
        rows.push(sources.row(record).map_err(|error| error.within(origin))?);
    }
    if rows.is_empty() {
        bail!("`{}` has no rows to check", path.display());
    }
    Ok(rows)
}

/// The models and tasks that a file's rows name, each opened once.
struct Sources<'a> {
    folder: &'a Path,
    in_memory: InMemory<'a>,
    settings: Settings,
    /// By name and the width of bare equations.
    models: FxHashMap<(String, usize), Model>,
    /// By name, and the model that reads its words.
    tasks: FxHashMap<(String, String), Arc<Task>>,
    /// By name, and how it is read.
    signals: FxHashMap<(String, Choices), Arc<OpenSignal>>,
    /// By the task and the options of their rows, and the first variable that those watch.
    yardsticks: FxHashMap<[String; 3], Option<Yardstick>>,
}

impl Sources<'_> {
    /// Where a relative path starts: the current folder, or else that of the result file.
    fn base(&self, name: &str) -> &Path {
        if !Path::new(name).exists() && self.folder.join(name).exists() { self.folder } else { Path::new("") }
    }

    /// The signal of `task`, if it has one.
    fn signal(&mut self, task: &str, options: &Options) -> Result<Option<Arc<OpenSignal>>> {
        let Some(named) = SignalSource::of_task(task) else { return Ok(None) };
        let key = (task.to_owned(), options.choices());
        if let Some(known) = self.signals.get(&key) {
            return Ok(Some(known.clone()));
        }
        let source = match self.in_memory.signal {
            _ if !named.is_in_memory() => &named,
            Some(given) => given,
            None => bail!("the signal of this row was an array in memory; check it from the library, with that array"),
        };
        let signal = OpenSignal::new(source, self.base(&source.first_path()), options.choices())?;
        Ok(Some(self.signals.entry(key).or_insert(Arc::new(signal)).clone()))
    }

    /// `search`, with what its options say that it is judged against.
    fn against(&mut self, mut search: Search) -> Result<Search> {
        let names = search.options.against.clone();
        let options = Options { recording: None, ..search.options.clone() };
        let key = [search.the_task().name.clone(), options.to_string(), search.watched()[0].to_owned()];
        if names.is_empty() || self.yardsticks.contains_key(&key) {
            search.against = self.yardsticks.get(&key).cloned().flatten();
            return Ok(search);
        }
        let against = match self.in_memory.against {
            Some(given) if given.names() == names => given.clone(),
            _ if names == [ARRAY] => bail!("this row was judged against an array in memory; give `against` that array"),
            _ => Against::Names(names.clone()),
        };
        let (search, _) = search.with_against(&against, self.base(&SignalSource::from(&*names[0]).first_path()))?;
        self.yardsticks.insert(key, search.against.clone());
        Ok(search)
    }

    fn model(&mut self, name: &str, signal: Option<&OpenSignal>) -> Result<Model> {
        let base = self.base(name).to_owned();
        let is_equations = name.contains("state") && name.contains(char::is_whitespace) && !name.ends_with(".toml");
        let given = self.in_memory.models.iter().find(|model| model.0.name.trim() == name);
        let is_bare = given.map_or(is_equations && !base.join(name).exists(), |given| given.0.source.is_none());
        let task = signal.filter(|_| is_bare).map(|signal| signal.task(&Request::Plain)).transpose()?;
        let width = Task::width(task.as_deref());
        let model = match self.models.entry((name.to_owned(), width)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) if let Some(given) = given => new.insert(given.with_inputs(width)?),
            Entry::Vacant(new) if is_bare => new.insert(Model::recurrence(name, width)?),
            Entry::Vacant(new) => new.insert(Model::open_in(name, &base)?),
        };
        Ok(model.clone())
    }

    fn open(&mut self, name: String, task: String, options: &Options) -> Result<(Model, Arc<Task>)> {
        let signal = self.signal(&task, options)?;
        let model = self.model(&name, signal.as_deref())?;
        if let Some(signal) = signal {
            return model.task_on(&signal).map(|task| (model, task));
        }
        let folder = self.base(Task::paths(&task)[0]).to_owned();
        let opened = match self.tasks.entry((task.clone(), name)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Arc::new(Task::open(&task, model.0.symbols()?, &folder)?)),
        };
        Ok((model, opened.clone()))
    }

    /// A row of `bound`.
    fn bound_row(&mut self, record: Record, options: Options) -> Result<Recorded> {
        let (model, task) = self.open(record.cell("model"), format!("signal:{ANY_SIGNAL}"), &Options::default())?;
        let mut search = Search::new(&model, record.cell("precision").parse()?);
        search.options.watch = vec![record.cell("variable")];
        let mut search = search.with_task(task)?;
        let Resolved { params, remarks } = self.settings.resolve(&record, &options.set, &search, false)?;
        search.params = params;
        let mut search = search.checked()?;
        (search.options.max, search.options.input_range) = (options.max.clone(), options.input_range.clone());
        Query::new(&search)?;
        let has_changed = ![String::new(), model.digest()].contains(&record.cell("digest"));
        let change = has_changed.then(|| format!("the model `{}` has changed", shorten(model.name(), 60)));
        let (findings, verdict) = (Some(FINDINGS.map(|column| record.cell(column))), Default::default());
        let Record { origin, place, .. } = record;
        Ok(Recorded {
            origin,
            search,
            place,
            options,
            verdict,
            snr_db: None,
            findings,
            has_errors: false,
            change,
            remarks,
        })
    }

    fn row(&mut self, record: Record) -> Result<Recorded> {
        let [name, _, task, criterion, options, precision, seed, verdict @ ..] = NEEDED.map(|name| record.cell(name));
        let is_in_memory = self.in_memory.models.iter().any(|model| model.0.name.trim() == name);
        let options: Options = options.parse()?;
        if !options.input_range.is_empty() {
            return self.bound_row(record, options);
        }
        let (model, task) = self.open(name, task, &options)?;
        let Some(seed) = whole("seed", &seed)?.to_u64() else {
            bail!("seed `{}` is not from 0 to 2^64 - 1", shorten(&seed, 40));
        };
        let criterion: Criterion = criterion.trim().parse()?;
        let mut search = Search::new(&model, precision.parse()?).criterion(criterion).seed(seed);
        search.options = Options { set: Vec::new(), ..as_judged(&options, criterion, &model) };
        let mut search = self.against(search.with_task(task)?)?;
        let change = changed(&record.cell("digest"), &search);
        // A change is the likeliest reason that a row can no longer be run.
        let blame = |error: Error| match &change {
            Some(change) => error.within(change),
            None => error,
        };
        let is_built_in = !is_in_memory && model.0.files.is_empty();
        let resolved = self.settings.resolve(&record, &options.set, &search, is_built_in).map_err(blame)?;
        search.params = resolved.params;
        search.model.0.constants(&search.params).map_err(blame)?;
        let verdict = checked_verdict(verdict, search.options.max.as_ref())?;
        let search = search.checked().map_err(blame)?;
        let (snr_db, written) = (record.number("snr_db"), record.cell("snr_db"));
        if snr_db.is_none() && !matches!(written.as_str(), "" | "NA") {
            bail!("`snr_db` is `{}`, not a number; restore it, or empty the cell", shorten(&written, 40));
        }
        let has_errors = snr_db.is_some() || record.number("max_error").is_some();
        let Record { origin, place, .. } = record;
        Ok(Recorded {
            origin,
            search,
            place,
            options,
            verdict,
            snr_db,
            findings: None,
            has_errors,
            change,
            remarks: resolved.remarks,
        })
    }
}
