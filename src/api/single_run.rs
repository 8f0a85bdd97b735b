//! One model on one word or signal, as `trace` and `export` run it.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::flags::{at_most_one, names};
use super::monitor::Monitor;
use super::params::{combinations, parse_settings};
use super::sources::ModelSource;
use crate::base::error::{Place, Result, bail};
use crate::base::text::shorten;
use crate::exec::{Engine, Input, Invalid};
use crate::graph::READOUT;
use crate::model::{Model, Params};
use crate::number::Precision;
use crate::report::unescape;
use crate::search::Size;
use crate::task::random::RandomWord;
use crate::task::{Choices, Framing, RANDOM, Recording, SignalSource, Task, Word};

/// The flags that `Trace` and `Export` share. Each has them as its own fields.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct RunFlags {
    /// It must be given.
    #[arg(skip)]
    pub model: Option<ModelSource>,
    /// A signal, in place of a word.
    #[arg(skip)]
    pub signal: Option<SignalSource>,
    /// Precisions, such as `bf16,q7.8,fp32+store=fp16,e5m{2..10}` (`tarpit formats` lists the formats)
    #[arg(short, long = "precision", required = true)]
    pub precisions: Vec<String>,
    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    pub engine: Engine,
    /// The word, such as 'a^1000 b^1000' or a witness from `sweep`
    #[arg(long, allow_hyphen_values = true)]
    pub word: Option<String>,
    /// Loop the signal, up to `--max`
    #[arg(long)]
    pub repeat: bool,
    /// The signal's columns to read: names, numbers from 1, or a range such as 2..5 [default: all]
    #[arg(long)]
    pub columns: Vec<String>,
    /// Split the signal's arrays along this axis, from 0, into a recording for each head: 1 for `[steps, heads, width]`
    #[arg(long, value_name = "AXIS")]
    pub heads: Option<usize>,
    /// How the signal is cut into frames.
    #[command(flatten)]
    pub framing: Framing,
    /// The last step of the signal [default: its end]
    #[arg(long, value_name = "N")]
    pub max: Option<Size>,
    /// The variables to give, in which `*` matches any characters [default: the states and y]
    #[arg(long, value_name = "NAMES")]
    pub watch: Vec<String>,
    /// A value for a param, such as `gain=6`
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// The seed for stochastic rounding and for noise
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

pub struct SingleRun {
    pub model: Model,
    pub params: Params,
    /// How many steps the input has.
    pub steps: u64,
    /// Variables of the model, each once.
    pub watched: Vec<String>,
    /// That of reading the signal, if there is one.
    task: Option<Arc<Task>>,
    /// Empty unless a word was given.
    word: Word,
    /// The name of that word, if it is a random one.
    word_name: Option<String>,
    command: &'static str,
    seed: u64,
}

impl RunFlags {
    pub(super) fn has_input(&self) -> bool {
        self.word.is_some() || self.signal.is_some()
    }

    pub(super) fn open(&self, command: &'static str, monitor: &mut dyn Monitor) -> Result<SingleRun> {
        let source = self.checked_model()?;
        let choices = Choices {
            columns: names(&self.columns),
            frames: self.framing.frames()?,
            heads: self.heads,
            ..Choices::default()
        };
        let opened = self.signal.as_ref().map(|signal| signal.open(choices, monitor)).transpose()?;
        let (model, task) = source.open(opened.as_ref(), monitor)?;
        let signal = only_recording(task.as_deref(), command)?;
        // With no input a precision may still name the inputs, as it would with a signal.
        let model = model.reading(signal.is_some() || (!self.has_input() && model.0.graph.halt.is_none()))?;
        let word_name = self.random_word(&model).map(str::to_owned);
        let (word, steps) = self.input(&model, signal)?;
        let mut params = self.params(command, &model)?;
        if let Some(signal) = task.as_deref().and_then(Task::signal) {
            params = model.params_for(&params, signal, 0)?;
        }
        let watched = self.watched(&model);
        model.0.graph.admit_watched(watched.iter().map(String::as_str))?;
        Ok(SingleRun { model, params, steps, watched, task, word, word_name, command, seed: self.seed })
    }

    /// Refuses flags that do not go together.
    fn checked_model(&self) -> Result<&ModelSource> {
        let for_signals = [
            ("signal", self.signal.is_some()),
            ("repeat", self.repeat),
            ("columns", !self.columns.is_empty()),
            ("heads", self.heads.is_some()),
            ("frame", self.framing.frame.is_some()),
            ("max", self.max.is_some()),
        ];
        for flag @ (name, is_given) in for_signals {
            at_most_one(&[("word", self.word.is_some()), flag])?;
            if is_given && self.signal.is_none() {
                bail!("`--{name}` is for a signal; give one with `--signal`");
            }
        }
        if self.repeat && self.max.is_none() {
            bail!("a signal that repeats has no end; give one with `--max`");
        }
        let Some(model) = &self.model else { bail!("no model is given; name one, such as `lstm-counter`") };
        Ok(model)
    }

    /// `--word`, if it names a random word and does not start with a symbol.
    fn random_word(&self, model: &Model) -> Option<&str> {
        let is_spelled = |text: &str| Word::parse(&Place::new("--word", text), &model.0.alphabet).is_ok();
        self.word.as_deref().filter(|text| text.starts_with(RANDOM) && !is_spelled(text))
    }

    /// The word, which is empty if none is given, and how many steps it or the signal has.
    fn input(&self, model: &Model, signal: Option<&Recording>) -> Result<(Word, u64)> {
        let Some(text) = &self.word else {
            let end = signal.map_or(0, |signal| if self.repeat { u64::MAX } else { signal.steps });
            return Ok((Word(Vec::new()), self.max.as_ref().map_or(end, |max| max.saturated().min(end))));
        };
        let alphabet = model.0.symbols()?;
        if let Some(name) = self.random_word(model) {
            let (task, word) = RandomWord::parse(name.trim_end())?;
            let task = Task::open(task, alphabet, Path::new(""))?;
            let (automaton, symbols) = task.machine().expect("random words have a machine");
            return Ok((word.write_out(automaton, symbols)?, word.length));
        }
        // A witness that starts like a formula is written to CSV behind a `'`.
        let parse = |text: &str| Word::parse(&Place::new("--word", text), alphabet);
        let word = parse(text).or_else(|error| parse(&unescape(text)).map_err(|_| error))?;
        let steps = word.len().to_u64().unwrap_or(u64::MAX);
        Ok((word, steps))
    }

    fn params(&self, command: &str, model: &Model) -> Result<Params> {
        let settings = parse_settings(&self.set, std::slice::from_ref(model))?;
        if settings.iter().any(|values| values.len() > 1) {
            bail!("`{command}` takes one value for each param; `sweep` takes lists");
        }
        Ok(combinations(model, &settings)?.remove(0))
    }

    fn watched(&self, model: &Model) -> Vec<String> {
        let graph = &model.0.graph;
        if !self.watch.is_empty() {
            return graph.matching(&names(&self.watch)).into_iter().map(str::to_owned).collect();
        }
        let readout = (graph.readout.is_some() || graph.shape_of(READOUT).is_some()).then(|| READOUT.to_owned());
        graph.states.iter().map(|state| state.name.clone()).chain(readout).unique().collect()
    }
}

impl SingleRun {
    /// Refuses a run whose arrays could not be kept until they are written.
    pub fn limit_arrays(&self) -> Result<()> {
        const MOST_NUMBERS: u64 = 1 << 32;
        let graph = &self.model.0.graph;
        let watched: usize = self.watched.iter().filter_map(|name| Some(graph.shape_of(name)?.len())).sum();
        if self.steps.saturating_mul((graph.inputs + watched) as u64) > MOST_NUMBERS {
            bail!("the arrays of this run are past the limit of 2^32 numbers; shorten it, or `--watch` less");
        }
        Ok(())
    }

    pub fn recording(&self) -> Result<Option<&Recording>> {
        only_recording(self.task.as_deref(), self.command)
    }

    pub fn input(&self) -> Result<Input<'_>> {
        Ok(match self.recording()? {
            Some(signal) => Input::Signal(signal.samples(self.steps, self.model.0.graph.inputs, self.seed)),
            None => Input::Word(&self.word),
        })
    }

    /// The files that it reads.
    pub fn files(&self) -> impl Iterator<Item = &Path> + Clone {
        self.model.0.files.iter().chain(self.task.iter().flat_map(|task| &task.files)).map(AsRef::as_ref)
    }

    /// The model, with its params.
    pub fn model_name(&self) -> String {
        let name = shorten(&self.model.0.name, 50);
        if self.params.is_empty() { name } else { format!("{name} ({})", self.params) }
    }

    pub fn input_name(&self) -> String {
        let name = self.task.as_ref().map(|task| &task.name).or(self.word_name.as_ref());
        name.cloned().unwrap_or_else(|| self.word.spell(&self.model.0.alphabet))
    }
}

/// `None` if there is no signal. One of several recordings is refused.
fn only_recording<'t>(task: Option<&'t Task>, command: &str) -> Result<Option<&'t Recording>> {
    task.and_then(Task::signal).map(|signal| signal.only(command)).transpose()
}

/// Makes the fields of a command's `flags` its own, so that each is declared once.
macro_rules! share_run_flags {
    ($command:ty) => {
        impl std::ops::Deref for $command {
            type Target = RunFlags;

            fn deref(&self) -> &RunFlags {
                &self.flags
            }
        }

        impl std::ops::DerefMut for $command {
            fn deref_mut(&mut self) -> &mut RunFlags {
                &mut self.flags
            }
        }
    };
}
pub(super) use share_run_flags;

pub fn invalid_warning(Invalid { step, expression }: &Invalid, precision: &Precision) -> String {
    let expression = shorten(expression, 60);
    format!("at step {step}, `{expression}` has no value in `{precision}`; nan stands in for it")
}
