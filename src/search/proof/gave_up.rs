//! Why a proof ended without an answer.

use crate::exec::Interrupted;
use crate::search::Stop;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// The run is not made of few enough straight lines.
    Stuck,
    Stopped(Stop),
}

impl From<Stop> for GaveUp {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl From<Interrupted> for GaveUp {
    fn from(interrupted: Interrupted) -> Self {
        Self::Stopped(interrupted.into())
    }
}
