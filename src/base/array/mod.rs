//! Numbers as binary files keep them.

mod dense;
mod element;
pub mod npy;

pub use dense::Array;
pub use element::{Element, Scalar};
