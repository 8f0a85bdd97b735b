//! Why the following of a graph ends at a node.

use super::proto::Node;
use crate::base::error::{Error, Result};
use crate::base::text::shorten;
use crate::import::message::quoted;

/// Why a node cannot be followed.
#[derive(Clone)]
pub enum Halt {
    /// It is sound, but beyond a model file. What came before it still stands.
    Stop(String),
    Fail(Error),
}

pub type Outcome<T> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fail(error)
    }
}

impl Halt {
    pub fn into_error(self) -> Error {
        match self {
            Self::Stop(reason) => Error::new(reason),
            Self::Fail(error) => error,
        }
    }
}

macro_rules! stop {
    ($($reason:tt)+) => {
        return Err($crate::import::onnx::halt::Halt::Stop(format!($($reason)+)))
    };
}
pub(super) use stop;

pub fn describe(node: &Node) -> String {
    format!("{} node {}", shorten(&node.operator, 40), quoted(node.label()))
}
