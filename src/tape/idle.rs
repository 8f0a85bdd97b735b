//! Refuses an option of a precision that has nothing to act on.

use super::bias::{self, Share};
use super::instruction::Lines;
use crate::base::error::{Result, bail};
use crate::graph::{Assignment, Graph, Source};
use crate::number::{Op, Part, Pins, Precision, Setting, Storage};

const NO_ACCUMULATOR: &str = "only `@` and `sum` have an accumulator. For a sum that is written out, `+fused` rounds \
                              it just once, and `+NAME=F` runs the equations of NAME in F";
const NO_PRODUCT: &str =
    "no `@` adds up products. Write `fma(a, b, c)` for one, or round each equation once with `+fused`";
const NO_BIAS: &str = "no equation has `W @ v + b` or `b + W @ v` with weights `W` and `b`. \
                       `+fused` rounds any sum just once";
const NO_WEIGHTS: &str = "no equation has a weight or a param. A number in an equation has that equation's format, \
                          which `+NAME=F` sets";
const NO_STATE: &str = "there is no state. `+NAME=F` runs the equations of NAME in F";
const NO_FIXED_WEIGHTS: &str = "no weight or param is in fixed point. `+weights=F` gives them a format";
const NOTHING_TO_FUSE: &str = "it spares no rounding: divisions, functions and assignments round either way. \
                               Write as one equation what should round once";
const EXACT_SUMS: &str = "under `+fused` every sum is exact. Leave one of the two out";

#[derive(Clone, Copy)]
enum Choice<'a> {
    Setting(&'a Setting),
    Fma,
    Bias,
    Printed,
    Fused,
}

/// Each option of `precision` must act on one of `models` at least. A name that matches nothing is for
/// [`Graph::admit`] to refuse.
pub fn refuse_idle_options(precision: &Precision, models: &[(&Graph, &Pins)]) -> Result<()> {
    let settings = precision.settings.iter().map(|setting| (setting.key(), Choice::Setting(setting)));
    let flags = [
        (precision.fma, "fma", Choice::Fma),
        (precision.bias, "bias", Choice::Bias),
        (precision.printed, "printed", Choice::Printed),
        (precision.fused, "fused", Choice::Fused),
    ];
    let flags = flags.into_iter().filter(|flag| flag.0).map(|(_, key, choice)| (key.to_owned(), choice));
    for (key, choice) in settings.chain(flags) {
        let why_idle =
            |(graph, pins): &(&Graph, &Pins)| graph.for_precision(precision).why_idle(choice, &precision.pinned(pins));
        let reasons: Option<Vec<&str>> = models.iter().map(why_idle).collect();
        if let Some([reason, ..]) = reasons.as_deref() {
            bail!("precision `{precision}`: `+{key}` has nothing to act on, since {reason}");
        }
    }
    Ok(())
}

impl Graph {
    /// `None` if the option acts. `precision` has the model's pins.
    fn why_idle(&self, choice: Choice<'_>, precision: &Precision) -> Option<&'static str> {
        let (acts, reason) = match choice {
            Choice::Setting(setting) if self.admit_setting(setting, true).is_err() => return None,
            Choice::Setting(Setting { part: Part::Accumulator, .. }) | Choice::Fma | Choice::Bias
                if precision.fused =>
            {
                (false, EXACT_SUMS)
            }
            Choice::Setting(setting) => match setting.part {
                Part::Variable => return None,
                Part::Weights => (self.operand_constants().next().is_some(), NO_WEIGHTS),
                Part::Store => (!self.states.is_empty(), NO_STATE),
                Part::Accumulator => {
                    let mut equations = self.all_equations().filter(|equation| setting.applies_to(&equation.variable));
                    (equations.any(|equation| self.accumulates(equation)), NO_ACCUMULATOR)
                }
            },
            Choice::Fma => (self.adds_products(precision), NO_PRODUCT),
            Choice::Bias => (!bias::find(self).is_empty(), NO_BIAS),
            Choice::Printed => {
                (self.operand_constants().any(|name| precision.printed_places(name).is_some()), NO_FIXED_WEIGHTS)
            }
            Choice::Fused => (self.all_equations().any(|equation| self.fuses(equation, precision)), NOTHING_TO_FUSE),
        };
        if acts { None } else { Some(reason) }
    }

    /// Whether the equation has an accumulator.
    pub fn accumulates(&self, equation: &Assignment) -> bool {
        self.nodes[equation.nodes.clone()].iter().any(|node| match node.source {
            Source::MatVec(..) | Source::Product(_) => true,
            Source::Fold(Op::Add, operand, axis) => Lines::of(self.nodes[operand].shape, axis).terms > 1,
            _ => false,
        })
    }

    /// Whether some `@` has a product after its first term.
    fn adds_products(&self, precision: &Precision) -> bool {
        let has_terms = self.nodes.iter().any(|node| match node.source {
            Source::MatVec(_, vector) => self.nodes[vector].shape.len() > 1,
            Source::Product([left, _]) => self.nodes[left].shape.columns() > 1,
            _ => false,
        });
        let starts_at_bias = |share: &Share<'_>| matches!(share, Share::Sum(biased) if biased.is_first);
        has_terms || (precision.bias && bias::find(self).values().any(starts_at_bias))
    }

    /// Whether `+fused` spares the equation a rounding, or has it divide as HLS does.
    fn fuses(&self, equation: &Assignment, precision: &Precision) -> bool {
        // The last operation rounds to the variable's format either way, unless that is scaled.
        let last = match (&self.nodes[equation.nodes.end - 1].source, precision.variable(&equation.variable)) {
            (Source::Assign(last), Storage::Plain(_)) => Some(*last),
            _ => None,
        };
        let is_spared = |id: usize| match self.nodes[id].source {
            Source::Map(Op::Div, _) => precision.is_hls(&equation.variable),
            Source::Map(op, _) if op.always_rounds() || op.is_comparison() => false,
            Source::Map(..) | Source::Fma(_) | Source::Fold(..) => Some(id) != last,
            _ => false,
        };
        self.accumulates(equation) || equation.nodes.clone().any(is_spared)
    }
}
