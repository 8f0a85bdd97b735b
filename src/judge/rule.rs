//! A criterion, in terms of one tape's registers.

use super::comparison::Comparison;
use crate::number::softmax::Softmax;
use crate::tape::{Halt, Span};

#[derive(Default)]
pub struct Rule {
    pub goal: Goal,
    /// What every step must pass.
    pub steps: Option<Comparison>,
}

/// What the readout must say of a word.
#[derive(Default)]
pub enum Goal {
    #[default]
    Nothing,
    /// A word is accepted when every element of the readout is above 0 at its end, or once the model halts.
    Sign(Span, Option<Halt>),
    /// At the end of a word, the element of the readout for the machine's state must be strictly the largest.
    Class(Span),
    /// Each symbol, and then the end, must be likely enough.
    Likely(Logits, Softmax),
    /// Once the word is determined, each symbol, and then the end, must have the largest logit.
    Largest(Logits),
}

pub struct Logits {
    pub readout: Span,
    /// The element of the readout for each symbol, then for the end of the word.
    pub elements: Vec<Option<usize>>,
}
