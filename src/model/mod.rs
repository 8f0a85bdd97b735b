//! Models: equations, weights, and what the readout means.

pub mod blueprint;
mod definition;
mod digest;
mod equations;
mod file;
mod fit;
mod inputs;
mod open;
mod params;
mod pins;
mod ranges;
mod recorded;
mod tapes;
pub mod tensors;
mod unused;
mod weights;

pub use definition::Model;
pub use equations::parse_equations;
pub use file::{KEYS, predictor, read_with_tensors};
pub use params::{Param, Params, parse_setting};
