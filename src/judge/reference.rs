//! What stands in for real arithmetic.
//!
//! A search starts in fp64, beside a *shadow*: a second run whose inexact results are [shaken](crate::number::shake).
//! Wherever the gap between the two could change a verdict, the search is made again on a higher rung.

use crate::number::{Format, Precision, Role, StandIn};

/// The true value is taken to be within this many times the gap between the reference and its shadow.
pub(super) const DOUBT: f64 = 4.0;

/// Each rational rung has four times the bits of the one below.
const RATIONAL_RUNGS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rung {
    Double,
    /// MPFR, if the precision is too wide for fp64 to show its errors. The shadow stays in doubles, so this rung settles
    /// no verdict that the one below cannot.
    Wide,
    /// Exact while values are short, as ten times 0.1 is.
    Rational(u32),
}

pub struct Reference {
    pub precision: Precision,
    /// One that the user has named has none: it is taken as it is.
    pub shadow: Option<Precision>,
}

impl Rung {
    /// The next that can settle more.
    pub fn above(self) -> Option<Self> {
        match self {
            Self::Double | Self::Wide => Some(Self::Rational(0)),
            Self::Rational(height) => (height + 1 < RATIONAL_RUNGS).then_some(Self::Rational(height + 1)),
        }
    }

    /// For a run in `judged`, which has its model's pins.
    pub fn reference(self, judged: &Precision) -> Reference {
        let shaken_doubles = || Precision::uniform("fp64", Format::standing_in(StandIn::ShakenDouble));
        let [precision, shadow] = match self {
            Self::Double => [Precision::uniform("fp64", Format::FP64), shaken_doubles()],
            Self::Wide => [judged.default_reference(), shaken_doubles()],
            Self::Rational(height) => {
                [false, true].map(|is_shaken| Precision::rational(judged.rational_bits() << (2 * height), is_shaken))
            }
        };
        Reference { precision: precision.in_role(Role::Reference), shadow: Some(shadow.in_role(Role::Reference)) }
    }
}

impl Reference {
    pub fn given(precision: Precision) -> Self {
        Self { precision: precision.in_role(Role::Reference), shadow: None }
    }

    /// Whether an infinity or a NaN in it is the truth, and not perhaps an accident of fp64.
    pub fn is_sure_of_specials(&self) -> bool {
        self.shadow.as_ref().is_none_or(|shadow| shadow.format.stand_in != Some(StandIn::ShakenDouble))
    }

    /// The precision of each of its runs.
    pub fn runs(&self) -> impl Iterator<Item = &Precision> {
        [&self.precision].into_iter().chain(&self.shadow)
    }
}
