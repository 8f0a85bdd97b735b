//! The rows of a tape's matrices, as numbers of one type.

use std::borrow::Cow;
use std::sync::Arc;

use super::Number;
use crate::cell::Tape;
use crate::number::{Matrix, Value};

/// How many weights are kept converted. The rows of any more are converted each time, so that they take no more memory
/// than their packed form.
const MOST_KEPT: usize = 1 << 19;

pub struct Rows<N> {
    matrices: Vec<(Arc<Matrix>, Option<Vec<N>>)>,
}

impl<N: Number> Rows<N> {
    /// `convert` is given the position of a matrix, and one of its entries.
    pub fn new(tape: &Tape, convert: impl Fn(usize, &Value) -> N) -> Self {
        let mut room = MOST_KEPT;
        let mut matrices = Vec::new();
        for (position, matrix) in tape.matrices.iter().enumerate() {
            let fits = matrix.len() <= room;
            room -= if fits { matrix.len() } else { 0 };
            let kept = fits.then(|| matrix.values().map(|value| convert(position, &value)).collect());
            matrices.push((matrix.clone(), kept));
        }
        Self { matrices }
    }

    pub fn are_kept(&self, matrix: usize) -> bool {
        self.matrices[matrix].1.is_some()
    }

    #[inline]
    pub fn get(&self, matrix: usize, row: usize) -> Cow<'_, [N]> {
        match &self.matrices[matrix] {
            (matrix, Some(kept)) => Cow::Borrowed(&kept[row * matrix.columns..][..matrix.columns]),
            (matrix, None) => matrix.row(row).map(|value| N::from_value(&value)).collect(),
        }
    }
}
