//! A word on its way through a machine, and how it ends.

use std::hash::Hasher;

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use crate::exec::Number;
use crate::judge::History;
use crate::search::Stop;

/// How a word stands. From `Wrong` on, nothing it reads can change that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Open,
    /// The model does not accept it, which is right for a near miss.
    Rejected,
    Wrong,
    /// A result was one that its format can neither hold nor saturate.
    Invalid,
    /// The reference is too rough to judge it.
    Unsure,
    /// An exact value outgrew its limit, so there is no verdict.
    TooLarge,
}

impl Status {
    /// Whether a finished word passes.
    pub fn passes(self, is_member: bool) -> Result<bool, Stop> {
        match self {
            Self::Unsure => Err(Stop::Reference),
            Self::TooLarge => Err(Stop::TooLarge),
            _ => Ok(self == if is_member { Self::Open } else { Self::Rejected }),
        }
    }

    #[inline]
    pub fn worsen(&mut self, next: Self) {
        if *self < Self::Wrong {
            *self = next.max(*self);
        }
    }
}

/// All that the rest of a word's run and its verdict depend on.
#[derive(Clone)]
pub struct Track<N> {
    /// The state.
    pub numbers: SmallVec<[N; 4]>,
    pub history: History,
    pub status: Status,
    /// Whether the word has read a symbol that determines the rest.
    pub is_determined: bool,
    /// How many symbols it has read. Only `sr` can tell.
    pub steps: u64,
    /// The largest distance from the reference just now, if that is being measured.
    pub error: Option<f64>,
}

impl<N: Number> Track<N> {
    /// Whether the two fare alike on any further input, in the absence of `sr`.
    #[inline]
    pub fn same_future(&self, other: &Self) -> bool {
        (self.status, self.is_determined) == (other.status, other.is_determined)
            && self.numbers.iter().zip(&other.numbers).all(|(a, b)| a.identical(b))
            && self.history == other.history
    }

    /// A hash on which tracks with the same future agree.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        hasher.write_u64(self.history.fingerprint());
        self.numbers.iter().for_each(|number| hasher.write_u64(number.fingerprint()));
        hasher.finish()
    }
}

/// A finished word.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub status: Status,
    /// The largest distance from the reference at its end, if that is being measured.
    pub error: Option<f64>,
    /// Under `classes`, the element of the readout that is strictly the largest, if one is.
    pub class: Option<usize>,
}

impl Verdict {
    /// Whether the word passes. If it has a `class`, its membership does not matter.
    #[inline]
    pub fn passes(&self, is_member: bool, class: Option<usize>) -> Result<bool, Stop> {
        Ok(self.status.passes(is_member || class.is_some())? && self.class == class)
    }
}

/// Symbols that are read over and over.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub symbols: &'a [usize],
    /// Whether reading any of them determines the rest of the word.
    pub determines: bool,
}
