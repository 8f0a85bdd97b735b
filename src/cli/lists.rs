//! `tarpit formats`, `models`, `tasks` and `machines`

use std::io::IsTerminal;
use std::path::Path;

use clap::Args;
use itertools::Itertools;

use crate::base::builtin::{MACHINES, MODELS, Shelf, TASKS};
use crate::base::error::{Result, bail};
use crate::base::text::suggest;
use crate::model::Model;
use crate::number::{Family, Format, Real, Specials, Value, parse_precisions};
use crate::report::rows::text;
use crate::report::{Layout, Table};
use crate::task::automaton::Automaton;
use crate::task::{Language, Pattern};

/// List the number formats and their modifiers, or describe some
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit formats
  tarpit formats e6m9 'ap_fixed<16,6>' 'q{3..5}.10'")]
pub struct Formats {
    /// Formats to describe [default: list all]
    #[arg(value_name = "FORMAT")]
    formats: Vec<String>,
}

/// List the built-in models, or print the file of one
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit models
  tarpit models lstm-counter")]
pub struct Models {
    /// A model whose file to print, as a start for your own
    name: Option<String>,
}

/// List the built-in tasks, or print the file of one
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit tasks
  tarpit tasks anbn")]
pub struct Tasks {
    /// A task whose file to print, as a start for your own
    name: Option<String>,
}

/// List the built-in machines, or print the file of one
#[derive(Args)]
#[command(after_help = "\
Examples:
  tarpit machines
  tarpit machines anbn")]
pub struct Machines {
    /// A machine whose file to print, as a start for your own
    name: Option<String>,
}

const FORMATS: Layout = Layout::plain(
    &["name", "bits", "significand", "largest", "smallest", "description"],
    &["bits", "significand", "largest", "smallest"],
);
const MODEL_LIST: Layout = Layout::plain(&["name", "task", "params", "description"], &[]);
const MACHINE_LIST: Layout =
    Layout::plain(&["name", "states", "counters", "stacks", "description"], &["states", "counters", "stacks"]);
const TASK_LIST: Layout = Layout::plain(&["name", "members", "near_misses", "description"], &[]);

/// The families, the modifiers and the options of a precision.
const GRAMMAR: &[(&str, &str)] = &[
    ("eXmY", "IEEE style: X exponent bits (2..20) and Y stored significand bits (1..1000)"),
    ("mpfrP", "P significant bits (2..100000), a vast exponent range, no subnormals"),
    ("qI.F", "Signed fixed point in 1+I+F bits; rne and sat by default. q15 is q0.15"),
    ("uqI.F", "Unsigned fixed point in I+F bits"),
    ("ap_fixed<W,I,Q,O>", "As in Vitis HLS; AP_TRN and AP_WRAP by default. Also ap_ufixed"),
    ("exact", "Rationals, with no rounding"),
    ("F:rne", "To nearest, ties to even (the default)"),
    ("F:rna", "To nearest, ties away from zero. Likewise halfzero, halfup and halfdown"),
    ("F:rtz", "Toward zero. Likewise rup and rdn"),
    ("F:sr", "Stochastic rounding"),
    ("F:sat", "Overflow saturates"),
    ("F:wrap", "Overflow wraps (fixed point)"),
    ("F:ftz", "Subnormal results are flushed to zero (floats)"),
    ("F+weights=G", "Weights and params are rounded to G"),
    ("F+store=G", "States are rounded to G between steps"),
    ("F+acc=G", "W @ v and sum(v) accumulate in G"),
    ("F+NAME=G", "The equations that assign NAME run in G"),
    ("F+fma", "In W @ v, each product and its sum round once"),
    ("F+fused", "Only division, irrational functions and assignment round"),
];

fn describe(name: &str, format: &Format, aliases: &[&str]) -> Vec<String> {
    let brief = |value: Value| {
        let text = value.to_string();
        let rounded =
            value.real().map(|real| real.to_float(64, rug::float::Round::Nearest)).filter(|_| text.len() > 12);
        rounded.map_or(text, |rounded| format!("{rounded:.5e}"))
    };
    let (kind, least) = match format.family {
        Family::Float(float) => {
            let kind = match float.specials {
                Specials::Ieee => "Float",
                Specials::None => "Float with no infinity or NaN",
                _ => "Float with no infinity",
            };
            (kind, Some(if float.subnormals && !format.flush { float.least_unit() } else { float.min_exp }))
        }
        Family::Fixed(fixed) => {
            (if fixed.signed { "Signed fixed point" } else { "Unsigned fixed point" }, Some(fixed.unit))
        }
        _ => ("Rationals", None),
    };
    let description = if aliases.is_empty() { kind.to_owned() } else { format!("{kind}. Also {}", aliases.join(", ")) };
    let (largest, smallest) = (format.end(false).map(brief), least.map(|exp| brief(Real::new(1, exp).into())));
    vec![name.to_owned(), text(format.width()), text(format.significand()), text(largest), text(smallest), description]
}

fn show(layout: &'static Layout, rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut table = Table::new(layout, None);
    rows.into_iter().try_for_each(|row| table.push(row))?;
    table.finish()
}

fn print_file(shelf: Shelf, what: &str, name: &str) -> Result<()> {
    let Some(file) = shelf.get(name) else {
        bail!("no built-in {what} `{name}`; {}", suggest(name, shelf.names()));
    };
    super::print(file.text())
}

impl Formats {
    pub fn run(self) -> Result<()> {
        if !self.formats.is_empty() {
            let precisions = parse_precisions(&self.formats)?;
            return show(
                &FORMATS,
                precisions.iter().map(|precision| describe(&precision.to_string(), &precision.format, &[])),
            );
        }
        let named = Format::named().map(|(names, format)| describe(names[0], &format, &names[1..]));
        let grammar = GRAMMAR.iter().map(|(name, meaning)| [name, "", "", "", "", meaning].map(str::to_owned).to_vec());
        if !std::io::stdout().is_terminal() {
            return show(&FORMATS, named.chain(grammar));
        }
        // In a table of its own, the grammar has the room of the columns that it leaves empty.
        show(&FORMATS, named)?;
        super::print("\n")?;
        show(&FORMATS, grammar)
    }
}

impl Models {
    pub fn run(self) -> Result<()> {
        if let Some(name) = &self.name {
            return print_file(MODELS, "model", name);
        }
        let models = MODELS.names().into_iter().map(Model::open).collect::<Result<Vec<_>>>()?;
        show(
            &MODEL_LIST,
            models.iter().map(|Model(model)| {
                vec![model.name.clone(), text(model.task.as_ref()), model.params.to_string(), model.description.clone()]
            }),
        )
    }
}

impl Tasks {
    pub fn run(self) -> Result<()> {
        if let Some(name) = &self.name {
            return print_file(TASKS, "task", name);
        }
        let list = |patterns: &[Pattern]| patterns.iter().map(|pattern| &pattern.text).join("; ");
        let row = |name: &str| {
            let task = Language::open(name, None, Path::new(""))?;
            let (members, near_misses) = task.patterns.split_at(task.members);
            Ok(vec![name.to_owned(), list(members), list(near_misses), task.description])
        };
        show(&TASK_LIST, TASKS.names().into_iter().map(row).collect::<Result<Vec<_>>>()?)
    }
}

impl Machines {
    pub fn run(self) -> Result<()> {
        if let Some(name) = &self.name {
            return print_file(MACHINES, "machine", name);
        }
        let row = |name: &str| {
            let machine = Automaton::open(name, Path::new(""))?;
            let [states, counters, stacks] =
                [machine.states.len(), machine.counters.len(), machine.stacks.len()].map(|count| count.to_string());
            Ok(vec![name.to_owned(), states, counters, stacks, machine.description])
        };
        show(&MACHINE_LIST, MACHINES.names().into_iter().map(row).collect::<Result<Vec<_>>>()?)
    }
}
