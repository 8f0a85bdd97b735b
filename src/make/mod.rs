//! Makes a model from a machine, or by training.

pub mod compile;
pub mod train;
