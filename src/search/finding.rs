//! What a search found.

use std::fmt;

use rug::Integer;

use super::{Size, Stop};
use crate::judge::{Departed, Errors, Rung, worse};
use crate::number::Value;
use crate::task::Word;

/// A size that fails, and its first word that does.
#[derive(Clone, Debug)]
pub struct Failure {
    pub size: Integer,
    /// Empty for a signal, and for a random word that is too long to keep.
    pub word: Word,
    pub is_member: bool,
    /// The word's pattern, in a task of patterns, or its sample among random words.
    pub pattern: Option<usize>,
    /// Whether a result was one that its format can neither hold nor saturate.
    pub is_invalid: bool,
    /// How it leaves the reference, if that is known without running it again.
    pub departed: Option<Departed>,
}

/// The first failure, or how far the search got.
pub struct Reach {
    pub failure: Result<Option<Failure>, Stop>,
    pub cleared: Integer,
    /// The argument by which some sizes were covered and not run.
    pub proof: Option<&'static str>,
}

impl Reach {
    /// Of a search that is about to judge `first`.
    pub fn before(first: u64) -> Self {
        Self { failure: Ok(None), cleared: Integer::from(first) - 1, proof: None }
    }
}

/// How the words of one size fared.
pub struct Tally {
    pub size: u64,
    pub words: Integer,
    pub correct: Integer,
    /// Under `drift` and `exact`, the largest distance from the reference at the end of a word.
    pub error: Option<f64>,
}

impl Tally {
    pub(super) fn new(size: u64) -> Self {
        Self { size, words: Integer::new(), correct: Integer::new(), error: None }
    }

    /// Counts some words that fare alike.
    pub(super) fn add(&mut self, words: &Integer, passes: bool, error: Option<f64>) {
        self.words += words;
        if passes {
            self.correct += words;
        }
        self.error = error.into_iter().chain(self.error).reduce(worse);
    }

    /// The share of the words that pass; NaN if there are none.
    pub fn accuracy(&self) -> f64 {
        (rug::Float::with_val(53, &self.correct) / &self.words).to_f64()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Fails {
        size: Size,
        witness: String,
    },
    /// Up to the largest size asked for, or if there was none, for all sizes.
    Holds(Option<Size>),
    Stopped {
        holds_to: Size,
        reason: Stop,
    },
}

/// Why the witness fails: the first of these that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A weight overflowed its format, and the witness passes without that.
    Weights,
    /// A state became NaN, or a result was one that its format can neither hold nor saturate.
    Nan,
    /// A literal, a sample or a result overflowed, and the witness passes without that.
    Overflow,
    /// A number underflowed, and the witness passes without that.
    Underflow,
    /// The state no longer tells this size, or the next, from a smaller one.
    Collapse,
    /// The model's own equations fail too, in any precision.
    Model,
    /// More significant bits would help.
    Rounding,
    /// The word is too long to run again.
    Unknown,
}

impl Cause {
    pub(crate) const ALL: [Self; 8] = [
        Self::Weights,
        Self::Nan,
        Self::Overflow,
        Self::Underflow,
        Self::Collapse,
        Self::Model,
        Self::Rounding,
        Self::Unknown,
    ];
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Where a witness fails.
#[derive(Clone, Debug)]
pub struct Leaving {
    /// On a signal.
    pub recording: usize,
    /// On a signal, it is before the threshold only if it is before `--min`.
    pub step: Integer,
    /// The variable and its element, unless a result had no value or an assertion was false.
    pub element: Option<(String, usize)>,
    /// What that should have been, and all this in words.
    pub expected: Option<Value>,
    pub text: String,
}

/// The result of a [`Search`](super::Search).
#[derive(Clone, Debug)]
pub struct Finding {
    pub(crate) outcome: Outcome,
    /// Under such as `1%peak`, where it need not be the size before the one that fails.
    pub(crate) longest_run: Option<Size>,
    /// Whether some sizes were covered by argument and not run.
    pub(crate) proved: bool,
    pub(crate) cause: Option<Cause>,
    /// The largest and the root-mean-square distance from the reference.
    pub(crate) errors: Option<[f64; 2]>,
    /// The signal-to-noise ratio of the same run. A row from an older file has errors without it.
    pub(crate) snr_db: Option<f64>,
    /// If it holds, but its error still grows at the end: by how many decibels as the steps double.
    pub(crate) growth_db: Option<f64>,
    /// Under `agree`, how many decisions of that run differ.
    pub(crate) flips: Option<u64>,
    /// That of the reference which settled the verdict.
    pub(crate) rung: Rung,
    pub(crate) leaving: Option<Leaving>,
    pub(crate) detail: String,
    /// Under `drift`, the watched variable that failed for having a reference of 0.
    pub(crate) zero_reference: Option<String>,
}

impl Finding {
    /// Notes the errors of the whole run, or why they could not be measured.
    pub(super) fn measure(&mut self, errors: Result<Errors, Stop>) {
        self.errors = errors.as_ref().ok().map(|errors| errors.spread.summary());
        self.snr_db = errors.as_ref().ok().map(Errors::snr_db);
        let holds = matches!(self.outcome, Outcome::Holds(_));
        self.growth_db = errors.as_ref().ok().and_then(Errors::growth_db).filter(|_| holds);
        if let Some(decibels) = self.growth_db {
            self.detail = format!("the error still grows at the end, by {decibels} dB as the steps double");
        }
        if let Err(stop) = errors {
            self.detail += if self.detail.is_empty() { "" } else { "; " };
            self.detail += match stop {
                Stop::Reference => "the true values of the whole run are in doubt, so its errors were not measured",
                _ => "the whole run was too long to measure its errors",
            };
        }
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        if let Outcome::Stopped { reason, .. } = self.outcome { Some(reason) } else { None }
    }

    /// The threshold: the smallest size that fails, if one was found.
    pub fn first_failure(&self) -> Option<&Size> {
        match &self.outcome {
            Outcome::Fails { size, .. } => Some(size),
            _ => None,
        }
    }

    /// The size up to which every size searched was shown to pass; `None` if all sizes do, -1 if size 0 fails.
    pub fn holds_to(&self) -> Option<Size> {
        match &self.outcome {
            Outcome::Fails { size, .. } => self.longest_run.clone().or(Some(Size(size.0.clone() - 1))),
            Outcome::Holds(max) => max.clone(),
            Outcome::Stopped { holds_to, .. } => Some(holds_to.clone()),
        }
    }

    /// Whether every size up to `size` was shown to pass.
    pub fn reaches(&self, size: impl Into<Size>) -> bool {
        self.holds_to().is_none_or(|holds_to| holds_to >= size.into())
    }

    /// The first failing word of the threshold's size, such as `a^257 b^257`.
    pub fn witness(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Fails { witness, .. } => Some(witness),
            _ => None,
        }
    }

    /// Why the witness fails.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// Whether the search ran out of time or memory, or could not be sure of the true values, before it had an answer.
    pub fn is_stopped(&self) -> bool {
        matches!(self.outcome, Outcome::Stopped { .. })
    }
}
