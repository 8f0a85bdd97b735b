//! `tarpit trace`

use clap::{ArgGroup, Args};
use itertools::Itertools;

use super::flags::Arithmetic;
use super::model::{combinations, open_model, overflow_warning, parse_settings};
use super::output::Outputs;
use super::progress::Progress;
use super::signal::SignalFlags;
use super::warn;
use crate::base::error::{Place, Result, bail};
use crate::base::text::shorten;
use crate::cell::READOUT;
use crate::exec::{self, Input, Invalid};
use crate::model::Model;
use crate::report::{Table, plot, rows};
use crate::search::Size;
use crate::task::{Signal, Task, Word};

/// Show the values after each step of one word or signal
#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true), group = ArgGroup::new("input").required(true), after_help = "\
Examples:
  tarpit trace lstm-counter -p e5m2 --word 'a^9 b^9' --watch c
  tarpit trace lstm-counter -p bf16,fp16 --word 'a^400 b^400' -o run.csv --plot run.svg
  tarpit trace -e 'state s; s = s + 0.1' -p fp16,exact --word 'a^10'
  tarpit trace -e 'state s; s = 0.9 * s + x' -p bf16 --signal noise:5 --watch x,s")]
pub struct Trace {
    /// A built-in model (`tarpit models` lists them) or a model file
    #[arg(group = "source")]
    model: Option<String>,

    /// A bare recurrence in place of a model; its one symbol is `a`
    #[arg(short, long, group = "source")]
    equations: Option<String>,

    #[command(flatten)]
    arithmetic: Arithmetic,

    /// The word, such as 'a^1000 b^1000' or a witness from `sweep`
    #[arg(long, allow_hyphen_values = true, group = "input", conflicts_with_all = ["repeat", "columns", "max"])]
    word: Option<String>,

    #[command(flatten)]
    signal: SignalFlags,

    /// The last step of the signal [default: its end]
    #[arg(long, value_name = "N", required_if_eq("repeat", "true"))]
    max: Option<Size>,

    /// The variables to show [default: the states and y]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    watch: Vec<String>,

    /// A value for a param, such as `gain=6`
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,

    /// The seed for stochastic rounding and for noise
    #[arg(long, default_value_t = 0)]
    seed: u64,

    #[command(flatten)]
    outputs: Outputs,
}

impl Trace {
    /// The word, which is empty if there is a signal, and how many steps either has.
    fn input(&self, model: &Model, signal: Option<&Signal>) -> Result<(Word, u64)> {
        if let Some(signal) = signal {
            signal.admit(model.0.graph.inputs)?;
            let end = if self.signal.repeat { u64::MAX } else { signal.steps };
            return Ok((Word(Vec::new()), self.max.as_ref().map_or(end, |max| max.saturated().min(end))));
        }
        let (alphabet, text) = (model.0.symbols()?, self.word.as_deref().unwrap_or_default());
        // A witness that starts like a formula is written to CSV behind a `'`.
        let parse = |text: &str| Word::parse(&Place::new("--word", text), alphabet);
        let word = parse(text).or_else(|error| parse(&crate::report::unescape(text)).map_err(|_| error))?;
        let steps = word.len().to_u64().unwrap_or(u64::MAX);
        Ok((word, steps))
    }

    pub fn run(self) -> Result<()> {
        let task = self.signal.open(self.signal.task().as_deref())?;
        let signal = task.as_ref().and_then(Task::signal);
        let name = self.model.as_ref().or(self.equations.as_ref()).map_or("", String::as_str);
        let model = open_model(name, self.model.is_none(), task.as_ref())?.reading(signal.is_some())?;
        let (graph, alphabet) = (&model.0.graph, &model.0.alphabet);
        let (word, steps) = self.input(&model, signal)?;
        let precisions = self.arithmetic.precisions()?;
        precisions.iter().try_for_each(|precision| graph.admit(precision))?;
        let settings = parse_settings(&self.set, std::slice::from_ref(&model))?;
        if settings.iter().any(|values| values.len() > 1) {
            bail!("`trace` takes one value for each param; `sweep` takes lists");
        }
        let params = combinations(&model, &settings)?.remove(0);
        let names = match self.watch.as_slice() {
            [] => graph
                .states
                .iter()
                .map(|state| state.name.as_str())
                .chain(graph.readout.as_ref().map(|_| READOUT))
                .unique()
                .collect_vec(),
            names => names.iter().map(|name| name.trim()).unique().collect(),
        };
        graph.admit_watched(names.iter().copied())?;
        let [csv, svg] = self
            .outputs
            .claim(model.0.files.iter().chain(task.iter().flat_map(|task| &task.file)).map(AsRef::as_ref))?;

        let mut curves =
            svg.as_ref().map(|_| plot::Trace::new(steps, precisions.iter().map(ToString::to_string).collect(), &names));
        // On a terminal the rows themselves would bury whatever was asked to be written.
        let is_written = csv.is_some() || svg.is_some();
        let mut table = Table::new(&rows::TRACE, csv);
        if is_written && steps > 200 {
            table = table.quiet();
        }
        let mut progress =
            (!table.is_shown()).then(|| Progress::new(steps.saturating_mul(precisions.len() as u64), "steps"));
        for (index, precision) in precisions.iter().enumerate() {
            let tape = model.0.tape(&params, &[precision])?;
            overflow_warning(&tape, &model, precision).inspect(|warning| warn(warning));
            let watch = names.iter().filter_map(|name| tape.runs[0].variable(name)).collect_vec();
            let input = signal
                .map_or(Input::Word(&word), |signal| Input::Signal(signal.samples(steps, graph.inputs, self.seed)));
            let invalid = exec::trace(
                &tape,
                exec::Settings { engine: self.arithmetic.engine, seed: self.seed, ..Default::default() },
                input,
                &watch,
                |sample| {
                    if let Some(progress) = progress.as_mut().filter(|_| sample.step % 256 == 0) {
                        progress.show(
                            steps.saturating_mul(index as u64).saturating_add(sample.step),
                            &precision.to_string(),
                        );
                    }
                    curves.iter_mut().for_each(|curves| curves.push(index, &sample));
                    rows::trace(precision, alphabet, &sample).try_for_each(|row| table.push(row))
                },
            )?;
            if let Some(Invalid { step, expression }) = invalid {
                warn(&format!(
                    "at step {step}, `{}` has no value in `{precision}`; nan stands in for it",
                    shorten(&expression, 60)
                ));
            }
        }
        drop(progress);
        table.finish()?;
        let params = if params.is_empty() { String::new() } else { format!(" ({params})") };
        let input = task.map_or_else(|| word.spell(alphabet), |task| task.name);
        let subtitle = format!("{}{params} on {input}", shorten(&model.0.name, 50));
        svg.zip(curves).map_or(Ok(()), |(svg, curves)| svg.write(self.outputs.titled(curves.figure(subtitle))))
    }
}
