//! CSV, tables and plots, and the reading of results back.

mod changed;
mod destination;
pub mod explanation;
mod field;
mod grid;
mod journal;
mod lock;
mod moved;
mod page;
pub mod plot;
mod records;
mod results;
pub mod rows;
mod saved;
pub mod study;
mod table;
mod terminal;

pub use destination::Destination;
pub use field::unescape;
pub use journal::Journal;
pub use lock::Lock;
pub use moved::moved;
pub use results::{Recorded, read_results};
pub use saved::{Matched, Saved, SavedRow};
pub use table::{Layout, Table};
