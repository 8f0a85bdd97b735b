//! The question that one precision of `bound` answers.

use itertools::Itertools;

use super::inputs::Inputs;
use crate::base::error::{Result, bail};
use crate::number::{self, Interval, IntervalRounding};
use crate::search::Search;
use crate::tape::{Tape, Variable};

/// The longest signal that is tried, and the first length of one that is climbed.
pub const LONGEST: usize = 1 << 17;
pub const SHORT: usize = 64;
/// A signal that is not known to need more gets so many steps.
pub const USUAL: usize = 1024;
/// The [work](crate::search::effort::step_work) of one hunt, which takes a second or two.
pub const WORK: u64 = 10_000_000_000;

/// The signal that a search is given, so that its model reads samples. It is never run.
pub const ANY_SIGNAL: &str = "noise:1";

/// A model at a precision, on every signal within some ranges.
#[derive(Clone)]
pub struct Query {
    pub search: Search,
    pub(super) inputs: Inputs,
    /// The most steps of a signal.
    pub(super) steps: Option<u64>,
    pub variables: Vec<String>,
    /// Whether a sample can be too large for its format, by more than the +1 of a full-scale signal is.
    pub(super) samples_overflow: bool,
    /// What each hunt may spend.
    pub(super) work: u64,
}

impl Query {
    /// `search` reads [`ANY_SIGNAL`], and has an `input_range`.
    pub fn new(search: &Search) -> Result<Self> {
        let inputs = Inputs::new(&search.model, &search.options.input_range)?;
        search.model.require_layer_params(&search.params)?;
        let steps = search.options.max.as_ref().map(|max| max.saturated());
        if steps == Some(0) {
            bail!("a signal has at least one step; raise `--max`, or leave it out");
        }
        let tape = search.own_tape()?;
        let overflows = |(input, register): (&Variable, usize)| {
            let (grid, range) = (IntervalRounding::new(&input.format), inputs.outer[register - tape.input.start]);
            // A full-scale +1 saturates in a fraction such as `q15`, and so does -1 if that is symmetric.
            let scale = match input.format.overflow {
                number::Overflow::Saturate => Interval::ONE,
                number::Overflow::Symmetric if grid.range.low < 0.0 => Interval::within(1.0),
                _ => grid.range,
            };
            let last_place = number::Storage::from(input.format).step();
            let is_fraction = last_place.is_some_and(|place| place < 1.0 && grid.range.high + place == 1.0);
            grid.round(range).1 && !(is_fraction && grid.range.hull(scale).covers(range))
        };
        let samples = tape.runs[0].samples.iter().flat_map(|input| input.span.range().map(move |at| (input, at)));
        let (samples_overflow, variables) =
            (samples.into_iter().any(overflows), search.watched().into_iter().map_into().collect());
        Ok(Self { search: search.clone(), inputs, steps, variables, samples_overflow, work: WORK })
    }

    pub(super) fn has_overflowing_constant(&self, tape: &Tape) -> bool {
        !tape.runs[0].overflowed_weights.is_empty() || !tape.runs[0].overflowed_literals.is_empty()
    }

    /// How many samples a step has.
    pub fn width(&self) -> usize {
        self.inputs.inner.len()
    }

    /// At most `steps`.
    pub(super) fn allowing(&self, steps: usize) -> usize {
        steps.min(self.steps.map_or(LONGEST, |most| most.min(LONGEST as u64) as usize)).max(1)
    }
}
