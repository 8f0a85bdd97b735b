//! Formats as data, and arithmetic that rounds each true result once.
//!
//! [`reference`] defines every result. The other modules that compute ([`double`], [`fixed_point`],
//! [`softfloat`]) may decline an operation, and never disagree with it.

mod affine;
mod allowance;
mod digest;
pub mod double;
mod encoding;
mod envelope;
mod extremes;
pub mod fixed_point;
mod format;
mod format_name;
mod functions;
mod interval;
pub mod literal;
mod matrix;
mod numbers;
mod op;
mod power;
mod precision;
mod precision_list;
mod quantizer;
pub mod random;
mod real;
pub mod reference;
mod round;
mod scaled;
mod setting;
pub mod shake;
pub mod softfloat;
pub mod softmax;
mod value;
pub mod wide;

#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;

pub use allowance::Allowance;
pub use envelope::Envelope;
pub use extremes::Extremes;
pub use format::{Family, Fixed, Float, Format, Overflow, Rounding, Specials, StandIn};
pub use format_name::{in_modes_of, resized_name, stochastic_name};
pub use functions::MAX_ANGLE_BINADE;
pub use interval::{Interval, IntervalRounding};
pub use matrix::{BLOCK, Entries, Matrix};
pub use numbers::Numbers;
pub use op::{Flags, Function, Notation, Op};
pub use precision::{Pins, Precision, Role};
pub use precision_list::{MAX_ROWS, expand_braces, expand_lists, parse_precisions};
pub use quantizer::Quantizer;
pub use real::{MAX_EXACT_BITS, Real};
pub use scaled::Scaled;
pub use setting::{Part, Setting, Storage, matches};
pub use value::Value;
