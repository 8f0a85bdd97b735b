//! Lays the operands of an operation on each element out as rows.

use super::loops::{Map, Spread};
use super::simd::LANES;
use crate::graph::Shape;
use crate::tape::Operand;

/// Which of an operand's numbers the elements of a result meet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meets {
    /// Each its own.
    Each,
    /// All the one.
    One,
    /// That of their row.
    ByRow,
    /// That of their column.
    ByColumn,
}

impl Meets {
    pub fn of(operand: &Operand, result: Shape) -> Self {
        match operand.span.len {
            len if len == result.len() => Self::Each,
            1 => Self::One,
            _ if operand.repeat > 1 => Self::ByRow,
            _ => Self::ByColumn,
        }
    }
}

pub struct Broadcast<T> {
    map: Map<T>,
    meets: [Meets; 2],
    /// The length of a row, unless the result can be taken as one.
    columns: Option<usize>,
}

impl<T> Broadcast<T> {
    pub fn new(map: Map<T>, operands: &[Operand; 2], shape: Shape) -> Self {
        let meets = operands.each_ref().map(|operand| Meets::of(operand, shape));
        let has_rows = meets.iter().any(|meets| matches!(meets, Meets::ByRow | Meets::ByColumn));
        Self { map, meets, columns: has_rows.then(|| shape.columns()) }
    }

    /// For one word. The result may be any number of whole rows.
    #[inline(always)]
    pub fn run_alone(&self, [a, b]: [&[T]; 2], result: &mut [T]) {
        let columns = self.columns.unwrap_or(result.len());
        let spread = |numbers, meets| match meets {
            Meets::Each => Spread { numbers, per_row: columns, is_repeated: false },
            Meets::One => Spread { numbers, per_row: 0, is_repeated: true },
            Meets::ByRow => Spread { numbers, per_row: 1, is_repeated: true },
            Meets::ByColumn => Spread::whole(numbers),
        };
        (self.map)(&[spread(a, self.meets[0]), spread(b, self.meets[1])], columns, result);
    }

    /// Here the lanes of an element are the map's row.
    pub fn run_side_by_side(&self, operands: [&[T]; 2], result: &mut [T]) {
        if self.meets == [Meets::Each; 2] {
            return (self.map)(&operands.map(Spread::whole), result.len(), result);
        }
        let len = self.columns.map_or(result.len(), |columns| columns * LANES);
        for (row, result) in result.chunks_mut(len).enumerate() {
            let spread = |position: usize| {
                let (start, per_row) = match self.meets[position] {
                    Meets::Each => (row * len, LANES),
                    Meets::One => (0, 0),
                    Meets::ByRow => (row * LANES, 0),
                    Meets::ByColumn => (0, LANES),
                };
                Spread { numbers: &operands[position][start..], per_row, is_repeated: false }
            };
            (self.map)(&[spread(0), spread(1)], LANES, result);
        }
    }
}
