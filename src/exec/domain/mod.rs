//! What a number means: the types of registers, and one operation on them.

mod meaning;
mod number;
mod operation;
mod symbolic;
mod unbounded;

pub use meaning::Domain;
pub use number::{Held, Number};
pub use operation::{in_doubles, slowly};
pub use symbolic::{Form, Guard, Guards, Line, Symbolic, fraction};
pub use unbounded::{Unbounded, formats};
