//! What a kernel is given, and what it tells.

use crate::number::random::Stream;
use crate::tape::Span;

pub struct Call<'a, N> {
    /// All those before the result, with the lanes of each together.
    pub registers: &'a [N],
    pub result: &'a mut [N],
    /// And those after it, which only a block reads.
    pub later: &'a [N],
    pub lanes: usize,
    /// Under `sr`, one for each lane.
    pub streams: &'a [Stream],
}

impl<'a, N> Call<'a, N> {
    #[inline(always)]
    pub fn numbers(&self, span: Span) -> &'a [N] {
        let (start, len) = (span.start * self.lanes, span.len * self.lanes);
        match start.checked_sub(self.registers.len() + self.result.len()) {
            Some(start) => &self.later[start..][..len],
            None => &self.registers[start..][..len],
        }
    }
}

/// A factor of all the rows of a product, and where their multiples go.
pub type Decay<'a, T> = Option<(T, &'a mut [T])>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Unchanged,
    /// The result may have changed.
    Changed,
    /// Each element that is NaN must still be computed.
    InDoubt,
}
