//! Arrays of any length, written for other tools: as npz, as a C header, and as hex for `$readmemh`.

mod c_header;
mod coded;
mod doubles;
mod hex;
mod npz;
mod spool;

pub use c_header::CHeader;
pub use coded::{Coded, Role};
pub use doubles::TraceArrays;
pub use hex::write_hex;
pub use npz::write_codes;
pub use npz::write_npy;
