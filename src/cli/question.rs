//! The flags of a [`Question`]: those of `sweep`, `explain` and `minimize`.

use clap::{Arg, ArgGroup, ArgMatches, Args};
use itertools::Itertools;
use tarpit::{
    Against, Criterion, Engine, Level, Memory, ModelSource, Precision, Question, Seeds, SignalSource, Size, Timeout,
    Tolerance,
};

use super::flags::{SignalFlags, ThreadFlags};

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).multiple(true))]
pub struct QuestionFlags {
    /// Built-in models (`tarpit models` lists them) or model files
    #[arg(value_name = "MODEL", group = "source")]
    models: Vec<String>,

    /// A bare recurrence in place of a model; its task is `a^n`
    #[arg(short, long, value_name = "EQUATIONS", group = "source")]
    equations: Vec<String>,

    /// A built-in task, a task file, a pattern such as 'a^n b^n', all:MACHINE or random:MACHINE [default: the model's]
    #[arg(long, allow_hyphen_values = true, group = "input")]
    task: Option<String>,

    /// A CSV of words, each with the label 1 or 0, in place of a task
    #[arg(long, value_name = "FILE", group = "input")]
    words: Option<String>,

    /// The labels of --words, one on each line; that file then has one word on each line
    #[arg(long, value_name = "FILE")]
    labels: Option<String>,

    #[command(flatten)]
    signal: SignalFlags,

    /// When a size fails [default: decide; predict for logits with no threshold; drift on a signal, or with no readout]
    #[arg(long, value_enum, ignore_case = true)]
    criterion: Option<Criterion>,

    /// Values for a param, such as `gain=6,7.5`, `gain=2..20` or `k=0..1..0.25`
    #[arg(long, value_name = "NAME=VALUES")]
    set: Vec<String>,

    /// How many words random:MACHINE draws [default: 64]
    #[arg(long, value_name = "N")]
    samples: Option<Size>,

    /// The first size to search [default: 1; for a machine and --words, 0]
    #[arg(long, value_name = "N")]
    min: Option<Size>,

    /// The last size to search, such as 1000, 1e6 or 2^24 [default: none]
    #[arg(long, value_name = "N")]
    max: Option<Size>,

    /// For drift: a distance (0.01); a share of the reference's peak so far (1%), of that and its present level
    /// (1%recent), of each element (1%each) or of its peak over the whole run (1%peak); a sum (1%+0.001); or a
    /// signal-to-noise ratio (40dB) [default: 1%recent]. For agree: the share of all steps that may differ [default: none]
    #[arg(long, allow_hyphen_values = true)]
    tolerance: Option<Tolerance>,

    /// For drift and agree: the variables to compare [default: y, else those that no equation reads, else the states]
    #[arg(long, value_name = "NAMES")]
    watch: Vec<String>,

    /// Fail a step after which an element of EXPR is 0 or NaN, as in `--assert 'P[1, 1] >= 0'`. Without --criterion or
    /// --tolerance, nothing else is judged
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assert: Vec<String>,

    /// A precision to take for the true result [default: real arithmetic]
    #[arg(long, value_name = "PRECISION")]
    reference: Option<Precision>,

    /// On a signal, in place of the reference run: another model, or a recording of the watched variable such as a
    /// device's output
    #[arg(long, value_name = "FILE")]
    against: Vec<String>,

    /// For agree: what an output of one element must be above to say yes [default: 0]
    #[arg(long, allow_hyphen_values = true)]
    level: Option<Level>,

    /// Seeds for stochastic rounding, noise and random words, such as `7`, `1,5` or `0..9`
    #[arg(long, value_name = "SEEDS", default_value_t)]
    seed: Seeds,

    /// Give up on a row after this many seconds; 0 for never
    #[arg(long, value_name = "SECONDS", default_value_t, allow_hyphen_values = true)]
    timeout: Timeout,

    /// Give up on a row whose tables outgrow this, such as 512M or 4G
    #[arg(long, value_name = "BYTES", default_value_t)]
    memory: Memory,

    /// How to compute. Every engine gives the same results
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,

    #[command(flatten)]
    threads: ThreadFlags,
}

impl QuestionFlags {
    pub fn into_question(self, matches: &ArgMatches) -> Question {
        // The models keep the order given, whether by name or by `-e`.
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let named = places("models").zip(self.models.into_iter().map(ModelSource::Name));
        let bare = places("equations").zip(self.equations.into_iter().map(ModelSource::Equations));

        let mut question = Question::default();
        question.models = named.chain(bare).sorted_by_key(|model| model.0).map(|model| model.1).collect();
        question.task = self.task;
        question.samples = self.samples;
        question.words = self.words;
        question.labels = self.labels;
        question.signal = SignalSource::of_names(&self.signal.signal);
        question.repeat = self.signal.repeat;
        question.columns = self.signal.columns;
        question.criterion = self.criterion;
        question.set = self.set;
        question.min = self.min;
        question.max = self.max;
        question.tolerance = self.tolerance;
        question.watch = self.watch;
        question.assert = self.assert;
        question.reference = self.reference;
        question.against = (!self.against.is_empty()).then_some(Against::Names(self.against));
        question.level = self.level;
        question.seed = self.seed;
        question.timeout = self.timeout;
        question.memory = self.memory;
        question.engine = self.engine;
        question.threads = self.threads.threads;
        question
    }
}

/// For the help of a command that takes no lists.
pub fn singular(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "models" => arg.help("A built-in model (`tarpit models` lists them) or a model file"),
        "precisions" => arg.value_name("PRECISION").help("A precision, such as `bf16` or `fp32+store=fp16`"),
        "set" => arg.value_name("NAME=VALUE").help("A value for a param, such as `gain=6`"),
        "seed" => arg.value_name("SEED").help("The seed for stochastic rounding, noise and random words"),
        _ => arg,
    }
}
