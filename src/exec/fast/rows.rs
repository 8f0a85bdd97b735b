//! The rows of a tape's matrices, as numbers of one type.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use crate::exec::domain::Number;
use crate::number::{Matrix, Value};
use crate::tape::Tape;

/// How many weights are kept converted. The rows of any more are converted each time, so that they take no more memory
/// than their packed form.
const MOST_KEPT: usize = 1 << 19;

/// Made when they are first needed, which is never where kernels do the work.
type Kept<N> = OnceLock<Vec<N>>;

pub struct Rows<N> {
    matrices: Vec<(Arc<Matrix>, Option<Kept<N>>)>,
}

impl<N: Number> Rows<N> {
    pub fn new(tape: &Tape) -> Self {
        let mut room = MOST_KEPT;
        let mut matrices = Vec::new();
        for matrix in &tape.matrices {
            let fits = matrix.len() <= room;
            room -= if fits { matrix.len() } else { 0 };
            matrices.push((matrix.clone(), fits.then(OnceLock::new)));
        }
        Self { matrices }
    }

    /// `convert` is given the position of a matrix, and one of its entries.
    pub fn converted(tape: &Tape, convert: impl Fn(usize, &Value) -> N) -> Self {
        let rows = Self::new(tape);
        for (position, (matrix, kept)) in rows.matrices.iter().enumerate() {
            kept.as_ref()
                .inspect(|kept| _ = kept.set(matrix.values().map(|value| convert(position, &value)).collect()));
        }
        rows
    }

    pub fn are_kept(&self, matrix: usize) -> bool {
        self.matrices[matrix].1.is_some()
    }

    #[inline]
    pub fn get(&self, matrix: usize, row: usize) -> Cow<'_, [N]> {
        match &self.matrices[matrix] {
            (matrix, Some(kept)) => {
                let kept = kept.get_or_init(|| matrix.values().map(|value| N::from_value(&value)).collect());
                Cow::Borrowed(&kept[row * matrix.columns..][..matrix.columns])
            }
            (matrix, None) => matrix.row(row).map(|value| N::from_value(&value)).collect(),
        }
    }
}
