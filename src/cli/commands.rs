//! Each command's examples, and how its results are shown. Its flags are the fields of the library's struct.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Subcommand};
use tarpit::{Bound, Calc, Check, Compile, Error, Explain, Export, Minimize, Reproduce, Status, Sweep, Trace};

use super::console::{Console, print};
use super::sources::{Asking, Models, Running, Training};
use super::{import, lists, manuals, terminal};

#[derive(Subcommand)]
pub enum Command {
    /// Find the first size at which each model fails, at each precision
    #[command(after_help = "\
Examples:
  tarpit sweep stack lstm-counter -p bf16,fp16,q7.8,mpfr12
  tarpit sweep -e 'state s; s = s + 0.001 * (1 - s)' -p bf16,fp16 --criterion collapse
  tarpit sweep lstm-counter -p 'e5m{2..10}' -o counter.csv --plot counter.svg
  tarpit sweep lstm-counter -p bf16,fp16 --set gain=4..10 --plot gain.svg
  tarpit sweep gru-counter -p fp16,fp32 --each --max 60 --plot accuracy.svg
  tarpit sweep -e 'state t; t = t + 0.1' -p bf16:sr --seed 0..3 --tolerance 5% --max 1000
  tarpit sweep -e 'state s; s = 0.999 * s + x' -p bf16,fp16,q7.8 --signal noise:10000
  tarpit sweep mingru-average -p bf16 --signal noise:99:1 --signal noise:99:2 --tolerance 40dB
  tarpit sweep mingru-average -p bf16 --signal noise:99:1 --signal noise:99:2 --each-recording
  tarpit sweep lstm-counter -p fp16,fp32 --require 2000
  tarpit sweep lstm-counter -p 'e5m{2..10}' --shard 1/2 --resume half.csv -o half.csv")]
    Sweep(Box<Asking<Sweep>>),

    /// Say in plain words where and why a model fails at one precision, and what to widen
    #[command(
        mut_args(singular),
        after_help = "\
Examples:
  tarpit explain lstm-counter -p bf16
  tarpit explain lstm-counter -p bf16:rtz --max 200 -o parts.csv --plot run.svg
  tarpit explain gru-counter -p fp32
  tarpit explain -e 'state s; s = s + x + 0.25' --signal noise:10000 -p bf16
  tarpit explain -e 'state t; t = t + 0.1' -p fp16 --tolerance 1% --max 10000"
    )]
    Explain(Box<Asking<Explain>>),

    /// Find the formats of fewest bits that hold up to a size
    #[command(
        mut_args(singular),
        after_help = "\
Examples:
  tarpit minimize lstm-counter --holds-to 1000 --family float
  tarpit minimize lstm-counter --holds-to 100 --mixed -o cheapest.csv
  tarpit minimize lstm-counter --holds-to 100 --widths 8,16,32 --mixed --headroom 1
  tarpit minimize lstm-counter --holds-to 1000 --among bf16,fp16,q7.8,bf16+c=fp32 --plot bits.svg
  tarpit minimize -e 'state t; t = t + 0.1' --holds-to 500 --tolerance 1%
  tarpit minimize -e 'state s; s = 0.9 * s + x' --input-range=-1..1 --tolerance 0.01 --family fixed"
    )]
    Minimize(Box<Asking<Minimize>>),

    /// Prove what can happen on any signal within a range, and find the signals that come nearest
    #[command(mut_arg("equations", |flag| flag.help("A bare recurrence in place of a model; its input is `x`")), after_help = "\
Examples:
  tarpit bound -e 'state s; s = 0.99 * s + 0.01 * x' -p q15,bf16 --input-range=-0.5..0.5
  tarpit bound -e 'state s; s = s + 0.01 * x' -p q3.12 --input-range=-1..1 --max 500
  tarpit bound -e 'state s; s = 0.9 * s + x' -p q2.9 --input-range=0..1 --witnesses w --plot w.svg")]
    Bound {
        #[command(flatten)]
        models: Models,
        #[command(flatten)]
        bound: Box<Bound>,
    },

    /// Show the values after each step of one word or signal
    #[command(mut_arg("output", |flag| {
        flag.help("Write the CSV to this file; or to FILE.npz, an array for each variable; or to FILE.wav, one variable as sound")
    }), after_help = "\
Examples:
  tarpit trace lstm-counter -p e5m2 --word 'a^9 b^9' --watch c
  tarpit trace lstm-counter -p bf16,fp16 --word 'a^400 b^400' -o run.csv --plot run.svg
  tarpit trace -e 'state s; s = s + 0.1' -p fp16,exact --word 'a^10'
  tarpit trace -e 'state s; s = 0.9 * s + x' -p bf16 --signal noise:5 --watch x,s
  tarpit trace lstm-counter -p fp16 --word 'a^400 b^400' -o run.npz
  tarpit trace -e 'state s; s = x' -p e4m3fn --signal sine:4800:0.01 --rate 48000 -o heard.wav")]
    Trace(Box<Running<Trace>>),

    /// Write rounded weights, inputs and expected states as codes, for NumPy, C or Verilog
    #[command(mut_arg("precisions", |flag| {
        flag.value_name("PRECISION").help("One precision, such as `q7.8` or `fp16+weights=int8/row`")
    }), mut_arg("word", |flag| {
        flag.help("The word to run. With no word and no signal, only the weights and start states are written")
    }), after_help = "\
Examples:
  tarpit export lstm-counter -p q7.8 --word 'a^9 b^9' -o counter.h -o counter.npz
  tarpit export -e 'state s; s = 0.9 * s + x' -p q3.12 --signal noise:100 -o filter.hex
  tarpit export trained/anbn-lstm-0 -p fp16+weights=int8/row -o weights.npz")]
    Export(Box<Running<Export>>),

    /// Evaluate expressions, rounding after every operation
    #[command(after_help = "\
Examples:
  tarpit calc '256 + 1' '0.1 + 0.2' -p bf16,fp16,q7.8,exact
  tarpit calc 'sigmoid(12)' -p 'fp16:{rne,rtz}'
  tarpit calc '(0.75 + 0.75) * 0.25' -p 'ap_fixed<16,1>{,+fused}'")]
    Calc(Calc),

    /// Run the rows of `sweep` or `bound` again, on the models as they are now, and exit with 1 if any has moved
    #[command(after_help = "\
Examples:
  tarpit sweep stack -p bf16,fp16 -o pinned.csv
  tarpit check pinned.csv
  tarpit check pinned.csv --engine reference
  tarpit check pinned.csv --update")]
    Check(Box<Check>),

    Import(import::ImportFlags),

    /// Turn a DFA, a counter machine or a stack machine into a network
    #[command(after_help = "\
Examples:
  tarpit compile tomita4 --cell gru -o tomita4.toml
  tarpit sweep tomita4.toml -p bf16,q7.8
  tarpit compile anbncn --cell lstm -o anbncn.toml
  tarpit compile copy --cell satlin -o copy.toml")]
    Compile(Compile),

    /// Train a next-symbol predictor on a task's members
    #[command(after_help = "\
Examples:
  tarpit train --cell lstm --task anbn --hidden 10 --max 100 --seed 1 -o lstm.toml
  tarpit sweep lstm.toml -p bf16,fp16 --criterion accept --max 1000
  tarpit train --cell gru --task 'a^n b^(2n)' --max 8 --updates 2000 -o gru.toml --log loss.csv
  tarpit train --cell gru --task all:tomita4 --max 20 --batch 16 --keep-best -o tomita4.toml")]
    Train(Training),

    /// Test each claim of Weiss, Goldberg and Yahav (2018), and write the results, figures and a page
    #[command(after_help = "\
Examples:
  tarpit reproduce -o results")]
    Reproduce(Reproduce),

    Formats(lists::FormatsFlags),
    Models(lists::ModelsFlags),
    Tasks(lists::TasksFlags),
    Machines(lists::MachinesFlags),
    Runtimes(lists::RuntimesFlags),
    Completions(manuals::CompletionsFlags),
    Man(manuals::ManFlags),
}

/// For the help of a command that takes no lists.
fn singular(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "models" => arg.help("A built-in model (`tarpit models` lists them) or a model file"),
        "set" => arg.value_name("NAME=VALUE").help("A value for a param, such as `gain=6`"),
        "seed" => arg.value_name("SEED").help("The seed for stochastic rounding, noise and random words"),
        _ => arg,
    }
}

impl Command {
    /// `flags` are its own matches, and `whole` describes all the commands.
    pub fn run(self, flags: &ArgMatches, whole: fn() -> clap::Command, program: &[OsString]) -> Result<Status, Error> {
        match self {
            Self::Sweep(given) => return sweep(&given.command(flags, |sweep| &mut sweep.question)),
            Self::Explain(given) => explain(&given.command(flags, |explain| &mut explain.question)),
            Self::Minimize(given) => return minimize(&given.command(flags, |minimize| &mut minimize.question)),
            Self::Bound { models, mut bound } => {
                bound.models = models.sources(flags);
                let mut console = Console::beside(bound.outputs.output.as_deref());
                console.is_live = true;
                bound.run(&mut console)
            }
            Self::Trace(given) => trace(&given.command()),
            Self::Export(given) => given.command().run(&mut Console::new()),
            Self::Calc(calc) => calc.run(&mut Console::beside(calc.output.as_deref())),
            Self::Check(given) => return check(&given),
            Self::Import(import) => import.run(),
            Self::Runtimes(runtimes) => runtimes.run(),
            Self::Compile(compile) => compile.run(&mut Console::new()),
            Self::Train(given) => given.command().run(&mut Console::new()),
            Self::Reproduce(given) => reproduce(given, program),
            Self::Machines(machines) => machines.run(),
            Self::Formats(formats) => formats.run(),
            Self::Models(models) => models.run(),
            Self::Tasks(tasks) => tasks.run(),
            Self::Completions(completions) => completions.run(whole()),
            Self::Man(man) => man.run(whole()),
        }
        .map(|()| Status::Met)
    }
}

fn sweep(sweep: &Sweep) -> Result<Status, Error> {
    let mut console = Console::beside(sweep.outputs.output.as_deref());
    console.is_live = !sweep.each;
    console.catches_interrupts = !sweep.each;
    sweep.run(&mut console)
}

fn explain(explain: &Explain) -> Result<(), Error> {
    // Stdout has the text, unless `-o -` asks for the rows.
    if explain.outputs.output.as_deref().is_some_and(|path| path == "-") {
        return explain.run(&mut Console::new()).map(drop);
    }
    let explained = explain.run(&mut Console::without_rows())?;
    print(&explained.text(terminal::width().unwrap_or(usize::MAX)))
}

fn minimize(minimize: &Minimize) -> Result<Status, Error> {
    let mut console = Console::beside(minimize.output.as_deref());
    console.catches_interrupts = true;
    minimize.run(&mut console)
}

fn trace(trace: &Trace) -> Result<(), Error> {
    let output = trace.outputs.output.as_deref();
    let is_sound = output.and_then(std::path::Path::extension).is_some_and(|suffix| suffix.eq_ignore_ascii_case("wav"));
    let mut console = if is_sound { Console::without_rows() } else { Console::beside(output) };
    console.writes_files |= is_sound || trace.outputs.plot.is_some();
    trace.run(&mut console)
}

fn check(check: &Check) -> Result<Status, Error> {
    let mut console = Console::new();
    console.is_live = true;
    console.prints_lone_header = false;
    check.run(&mut console)
}

fn reproduce(mut reproduce: Reproduce, program: &[OsString]) -> Result<(), Error> {
    reproduce.program = program.to_vec();
    // Its commands write in a hidden folder, which can go only once they have ended.
    let mut console = Console::new();
    console.catches_interrupts = true;
    reproduce.run(&mut console)
}

/// Puts a space before an expression such as `-0.1` or `-exp(1)`, which would be taken for a flag.
pub fn shield_minus(argument: &mut OsString) {
    let Some(rest) = argument.to_str().and_then(|text| text.strip_prefix('-')) else {
        return;
    };
    let after_signs = rest.trim_start_matches(['-', '+']);
    let is_call = after_signs.split_once('(').is_some_and(|(name, _)| name.chars().all(char::is_alphabetic));
    if is_call || after_signs.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ' ') {
        *argument = format!(" -{rest}").into();
    }
}
