//! The one builder that every reader calls. It works out what is constant, and writes all else as equations.
//!
//! `draft` has the equations so far, with their variables, weights and states. The other files each add operations on
//! `value`s: `moves`, `formula`, `products`, `recurrence`, `quantized` and `kernel`. `finish` makes the model file.

mod draft;
mod finish;
mod formula;
mod kernel;
mod moves;
mod names;
mod products;
mod quantized;
mod recurrence;
mod value;

pub use draft::Builder;
pub use finish::Outputs;
pub use kernel::Kernel;
pub use names::plain;
pub use recurrence::Steps;
pub use value::Value;
