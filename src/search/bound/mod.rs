//! What can happen on any signal within a range. Each question is answered from both sides: `prove` gives a bound, and
//! `hunt` a signal that comes as near to it as can be found.

mod hunt;
mod inputs;
mod prove;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use rayon::prelude::*;

pub use self::hunt::{Cycle, Found, cycles};
use self::inputs::Inputs;
use self::prove::Proof;
use super::{Budget, Search};
use crate::base::error::{Result, bail};
use crate::exec::{Abort, Deadline};
use crate::number::{self, Interval, IntervalRounding};
use crate::tape::Tape;

/// The signal that a search is given, so that its model reads samples. It is never run.
pub const ANY_SIGNAL: &str = "noise:1";

/// A model at a precision, on every signal within some ranges.
#[derive(Clone)]
pub struct Query {
    pub search: Search,
    inputs: Inputs,
    /// The most steps of a signal.
    steps: Option<u64>,
    pub variables: Vec<String>,
    /// Whether a sample can be too large for its format, by more than the +1 of a full-scale signal is.
    samples_overflow: bool,
}

/// What is known of one variable. Each pair is of its magnitude, and of its error.
#[derive(Clone)]
pub struct Bounds {
    pub variable: String,
    pub proved: [f64; 2],
    pub never_overflows: bool,
    /// Why nothing was proved, if that is so.
    pub obstacle: Option<String>,
    pub found: Found,
}

impl Bounds {
    /// Those that reach the magnitude, the error, the overflow and the cycle. Each is empty if there is none.
    pub fn signals(&self) -> [&[f64]; 4] {
        let Found { reached: [size, error], overflow, cycle, .. } = &self.found;
        let overflow = overflow.as_ref().map_or(&[][..], |overflow| &overflow.signal);
        [&size.signal, &error.signal, overflow, cycle.as_ref().map_or(&[], |cycle| &cycle.0.signal)]
    }
}

const OUT_OF_TIME: &str = "`--timeout` cut the proof short";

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
        let overflows = |(input, register): (&crate::tape::Variable, usize)| {
            let (grid, range) = (IntervalRounding::new(&input.format), inputs.outer[register - tape.input.start]);
            let saturates = matches!(input.format.overflow, number::Overflow::Saturate | number::Overflow::Symmetric);
            let last_place = number::Storage::from(input.format).step().filter(|_| saturates);
            grid.round(range).1 && !last_place.is_some_and(|place| (grid.range + Interval::within(place)).covers(range))
        };
        let samples = tape.runs[0].samples.iter().flat_map(|input| input.span.range().map(move |at| (input, at)));
        let (samples_overflow, variables) =
            (samples.into_iter().any(overflows), search.watched().into_iter().map_into().collect());
        Ok(Self { search: search.clone(), inputs, steps, variables, samples_overflow })
    }

    fn has_overflowing_constant(&self, tape: &Tape) -> bool {
        !tape.runs[0].overflowed_weights.is_empty() || !tape.runs[0].overflowed_literals.is_empty()
    }

    /// For each variable, with nothing found yet.
    pub fn prove(&self, deadline: &Deadline) -> Result<Vec<Bounds>> {
        let proof = match Proof::new(self, deadline) {
            Err(Abort::Interrupted) => Err(OUT_OF_TIME.to_owned()),
            proof => proof.map_err(Abort::into_error)?,
        };
        let bounds = |(position, variable): (usize, &String)| Bounds {
            variable: variable.clone(),
            proved: proof.as_ref().map_or([f64::INFINITY; 2], |proof| proof.bounds(variable, position)),
            never_overflows: proof.as_ref().is_ok_and(|proof| proof.never_overflows),
            obstacle: proof.as_ref().err().cloned(),
            found: Found::default(),
        };
        Ok(self.variables.par_iter().enumerate().map(bounds).collect())
    }

    /// For each variable. None depends on which others are asked about.
    pub fn bound(&self, budget: &Budget<'_>) -> Result<Vec<Bounds>> {
        self.with_found(self.prove(&budget.deadline)?, budget)
    }

    pub fn with_found(&self, proved: Vec<Bounds>, budget: &Budget<'_>) -> Result<Vec<Bounds>> {
        let overflow = if proved[0].never_overflows { None } else { hunt::soonest_overflow(self, budget)? };
        let with_found =
            |bounds: Bounds| Ok(Bounds { found: hunt::hunt(self, &bounds, overflow.clone(), budget)?, ..bounds });
        proved.into_par_iter().with_max_len(1).map(with_found).collect()
    }

    /// Whether a few plain signals show an overflow, or an error above `tolerance`. That is far quicker than a proof.
    pub fn is_refuted(&self, tolerance: f64, budget: &Budget<'_>) -> Result<bool> {
        hunt::refutes(self, tolerance, budget)
    }
}
