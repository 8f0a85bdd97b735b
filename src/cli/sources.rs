//! The arguments that name a command's models and data, which the library may also be given in memory.
//!
//! A doc comment on a struct here would become a command's help.

use std::ops::DerefMut;

use clap::{ArgGroup, ArgMatches, Args};
use itertools::Itertools;
use tarpit::{Against, ModelSource, Question, RunFlags, SignalSource, Train};

#[derive(Args)]
struct Signals {
    /// A row of numbers for each step: a CSV, npy, WAV or FLAC file, an npz or safetensors file with an array for each
    /// named input, `-` for stdin, noise:STEPS[:SEED], impulse:STEPS, step:STEPS or sine:STEPS:CYCLES_PER_STEP. Where several
    /// recordings may be judged: repeat it, or give a folder or an npy of [recordings, steps, inputs]
    #[arg(long, value_name = "FILE")]
    signal: Vec<String>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).multiple(true))]
pub struct Models {
    /// Built-in models (`tarpit models` lists them) or model files
    #[arg(value_name = "MODEL", group = "source")]
    models: Vec<String>,
    /// A bare recurrence in place of a model; its task is `a^n`
    #[arg(short, long, group = "source")]
    equations: Vec<String>,
}

impl Models {
    /// In the order given, whether by name or by `-e`.
    pub fn sources(self, matches: &ArgMatches) -> Vec<ModelSource> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let named = places("models").zip(self.models.into_iter().map(ModelSource::Name));
        let bare = places("equations").zip(self.equations.into_iter().map(ModelSource::Equations));
        named.chain(bare).sorted_by_key(|model| model.0).map(|model| model.1).collect()
    }
}

#[derive(Args)]
pub struct Asking<C: Args> {
    #[command(flatten)]
    models: Models,
    #[command(flatten)]
    signals: Signals,
    /// On a signal, in place of the reference run: another model, or a recording of the watched variable such as a
    /// device's output
    #[arg(long, value_name = "FILE")]
    against: Vec<String>,
    #[command(flatten)]
    command: C,
}

impl<C: Args> Asking<C> {
    pub fn command(mut self, matches: &ArgMatches, question_of: fn(&mut C) -> &mut Question) -> C {
        let question = question_of(&mut self.command);
        question.models = self.models.sources(matches);
        question.signal = SignalSource::of_names(&self.signals.signal);
        question.against = (!self.against.is_empty()).then_some(Against::Names(self.against));
        self.command
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct Running<C: Args> {
    /// A built-in model (`tarpit models` lists them) or a model file
    #[arg(group = "source")]
    model: Option<String>,
    /// A bare recurrence in place of a model; its one symbol is `a`
    #[arg(short, long, group = "source")]
    equations: Option<String>,
    #[command(flatten)]
    signals: Signals,
    #[command(flatten)]
    command: C,
}

impl<C: Args + DerefMut<Target = RunFlags>> Running<C> {
    pub fn command(mut self) -> C {
        self.command.model = self.model.map(ModelSource::Name).or(self.equations.map(ModelSource::Equations));
        self.command.signal = SignalSource::of_names(&self.signals.signal);
        self.command
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("source").args(["task", "words"]).required(true))]
pub struct Training {
    #[command(flatten)]
    train: Train,
    /// A CSV of words, each with the label 1 or 0, in place of a task
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    words: Option<String>,
    /// The labels of --words, one on each line; that file then has one word on each line
    #[arg(long, value_name = "FILE", requires = "words", conflicts_with = "task")]
    labels: Option<String>,
}

impl Training {
    pub fn command(mut self) -> Train {
        if let Some(words) = self.words {
            let labels = self.labels.map(|file| format!(" labels:{file}")).unwrap_or_default();
            self.train.task = format!("words:{words}{labels}");
        }
        self.train
    }
}
