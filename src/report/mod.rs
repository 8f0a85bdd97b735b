//! CSV, tables and plots, and the reading of results back.

mod destination;
pub mod explanation;
mod field;
mod grid;
mod journal;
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
pub use moved::moved;
pub use results::{Recorded, read_results};
pub use saved::Saved;
pub use table::{Layout, Table};
