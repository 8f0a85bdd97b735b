//! `formats`, `models`, `tasks`, `machines` and `runtimes`

use std::path::Path;

use itertools::Itertools;

use crate::base::builtin::{BUILT_IN, MACHINES, MODELS, RUNTIMES, TASKS};
use crate::base::error::{Result, bail};
use crate::base::text::suggest;
use crate::import::runtime::Runtime;
use crate::model::Model;
use crate::number::{Family, Format, Precision, Real, Scaled, Specials, Value, expand_lists};
use crate::report::{Datum, Row, rows};
use crate::task::automaton::Automaton;
use crate::task::{Language, Pattern};

/// A list of what is built in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Listing {
    /// The formats that have names.
    Formats,
    /// The families, modifiers and options of a precision, in the columns of `Formats`.
    Grammar,
    /// The models.
    Models,
    /// The tasks.
    Tasks,
    /// The machines.
    Machines,
    /// The runtimes that a network can be imported as.
    Runtimes,
}

impl Listing {
    /// A row for each.
    pub fn rows(self) -> Result<Vec<Row>> {
        match self {
            Self::Formats => Ok(Format::named()
                .map(|(names, format)| {
                    format_row(names[0], &format, (names.len() > 1).then(|| format!("Also {}", names[1..].join(", "))))
                })
                .collect()),
            Self::Grammar => Ok(GRAMMAR.iter().map(|(name, meaning)| grammar_row(name, meaning)).collect()),
            Self::Models => MODELS.names().into_iter().map(model_row).collect(),
            Self::Tasks => TASKS.names().into_iter().map(task_row).collect(),
            Self::Machines => MACHINES.names().into_iter().map(machine_row).collect(),
            Self::Runtimes => RUNTIMES.names().into_iter().map(runtime_row).collect(),
        }
    }

    /// The text of the file of a built-in model, task, machine or runtime.
    pub fn file(self, name: &str) -> Result<String> {
        let (shelf, what) = match self {
            Self::Models => (MODELS, "model"),
            Self::Tasks => (TASKS, "task"),
            Self::Machines => (MACHINES, "machine"),
            Self::Runtimes => (RUNTIMES, "runtime"),
            Self::Formats | Self::Grammar => bail!("a format has no file"),
        };
        let Some(file) = shelf.get(name) else {
            bail!("no built-in {what} `{name}`; {}", suggest(name, shelf.names()));
        };
        Ok(file.text().to_owned())
    }

    /// A row of `Formats` for each format in `lists`, which are as `-p` takes them.
    pub fn describe(lists: &[impl AsRef<str>]) -> Result<Vec<Row>> {
        let row = |text: &String| match Scaled::parse(text) {
            Ok(Some(scaled)) => Ok(scaled_row(text, &scaled)),
            Err(error) if !text.contains('+') => Err(error),
            _ => Ok(format_row(text, &text.parse::<Precision>()?.format, None)),
        };
        expand_lists(lists)?.iter().map(row).collect()
    }
}

/// The families, the modifiers and the options of a precision.
const GRAMMAR: &[(&str, &str)] = &[
    ("eXmY", "IEEE style: X exponent bits (2..20) and Y stored significand bits (1..1000)"),
    ("mpfrP", "P significant bits (2..100000), a vast exponent range, no subnormals"),
    ("qI.F", "Signed fixed point in 1+I+F bits; rne and sat by default. q15 is q0.15"),
    ("uqI.F", "Unsigned fixed point in I+F bits"),
    ("intN", "Signed integers in N bits, the same as q(N-1).0. Also uintN"),
    (
        "E/GROUP/SCALE",
        "Scaled: elements in E times a scale for each tensor, row or count of neighbours, as in int8/row",
    ),
    ("intN/scale=S/zero=Z", "Affine: the code q stands for (q - Z) * S, as in int8/scale=0.05/zero=-3"),
    ("mxfp8", "OCP Microscaling. Also mxfp8_e5m2, mxfp6, mxfp6_e3m2, mxfp4 and mxint8; and nvfp4"),
    ("ap_fixed<W,I,Q,O>", "As in Vitis HLS; AP_TRN and AP_WRAP by default. Also ap_ufixed, and hls4ml's fixed"),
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
    ("F+store.NAME=G", "For one state alone. Likewise weights.NAME and acc.NAME; * matches any characters"),
    ("F+fma", "In W @ v, each product and its sum round once"),
    ("F+bias", "In W @ v + b and b + W @ v, the weight b is the last or the first term of the accumulator"),
    ("F+printed", "A fixed-point weight is first printed with a decimal place for each fraction bit, as in hls4ml"),
    ("F+fused", "Only division, irrational functions and assignment round"),
];

/// The numbers are those of its elements.
fn scaled_row(name: &str, scaled: &Scaled) -> Row {
    const SIDE: usize = 128;
    let bits = scaled.bits(SIDE, SIDE) as f64 / (SIDE * SIDE) as f64;
    let remark = match scaled.ends() {
        Some([least, greatest]) => format!("Affine: these codes stand for {least} to {greatest}"),
        None => format!("Scaled: {bits:.2} bits a value in a matrix of {SIDE} by {SIDE}"),
    };
    format_row(name, &scaled.element(), Some(remark))
}

fn format_row(name: &str, format: &Format, remark: Option<String>) -> Row {
    let brief = |value: Value| {
        let text = value.to_string();
        let rounded =
            value.real().map(|real| real.to_float(64, rug::float::Round::Nearest)).filter(|_| text.len() > 12);
        Datum::Digits(rounded.map_or(text, |rounded| format!("{rounded:.5e}")))
    };
    let (kind, least) = match format.family {
        Family::Float(float) => {
            let kind = match float.specials {
                Specials::Ieee => "Float",
                Specials::None => "Float with no infinity or NaN",
                Specials::NanUnlessPositive => "Powers of two, with no sign, zero or infinity",
                Specials::NanAtTop | Specials::NanAtMinusZero => "Float with no infinity",
            };
            (kind, Some(if float.subnormals && !format.flush { float.least_unit() } else { float.min_exp }))
        }
        Family::Fixed(fixed) => {
            (if fixed.signed { "Signed fixed point" } else { "Unsigned fixed point" }, Some(fixed.unit))
        }
        _ => ("Rationals", None),
    };
    let description = remark.map_or(kind.to_owned(), |remark| format!("{kind}. {remark}"));
    let data = vec![
        Datum::text(name),
        format.width().map(Datum::integer).into(),
        format.significand().map(Datum::integer).into(),
        format.end(false).map(brief).into(),
        least.map(|exp| brief(Real::new(1, exp).into())).into(),
        Datum::Text(description),
    ];
    Row::new(rows::FORMATS, data)
}

fn grammar_row(name: &str, meaning: &str) -> Row {
    Row::new(rows::FORMATS, [name, "", "", "", "", meaning].map(Datum::text).into())
}

fn model_row(name: &str) -> Result<Row> {
    let Model(model) = Model::open(&format!("{BUILT_IN}{name}"))?;
    let task = model.task.as_ref().map(Datum::text).into();
    let data = vec![Datum::text(name), task, Datum::text(&model.params), Datum::text(&model.description)];
    Ok(Row::new(rows::MODELS, data))
}

fn task_row(name: &str) -> Result<Row> {
    let list = |patterns: &[Pattern]| Datum::text(patterns.iter().map(|pattern| &pattern.text).join("; "));
    let task = Language::open(&format!("{BUILT_IN}{name}"), None, Path::new(""))?;
    let (members, near_misses) = task.patterns.split_at(task.members);
    Ok(Row::new(rows::TASKS, vec![Datum::text(name), list(members), list(near_misses), Datum::text(&task.description)]))
}

fn machine_row(name: &str) -> Result<Row> {
    let machine = Automaton::open(&format!("{BUILT_IN}{name}"), Path::new(""))?;
    let data = vec![
        Datum::text(name),
        Datum::integer(machine.states.len()),
        Datum::integer(machine.counters.len()),
        Datum::integer(machine.stacks.len()),
        Datum::text(&machine.description),
    ];
    Ok(Row::new(rows::MACHINES, data))
}

fn runtime_row(name: &str) -> Result<Row> {
    let runtime = Runtime::open(&format!("{BUILT_IN}{name}"))?;
    let cells = [name, &runtime.stages().join(" "), &runtime.checked, &runtime.matched, &runtime.description];
    Ok(Row::new(rows::RUNTIMES, cells.map(Datum::text).into()))
}
