//! Signals: one recording or several, each a row of numbers for each step.

mod archive;
mod audio;
mod columns;
mod header;
mod layout;
mod named;
mod npy;
mod open;
mod range;
mod recording;
mod request;
mod set;
mod source;
mod table;
mod wav;

pub use archive::Archive;
pub use open::{Opened, Part, indexed};
pub use range::{Bound, Range};
pub use recording::{Recording, Samples};
pub use request::{Choices, Request, Requested};
pub use set::Signal;

/// The first recording of a file with this content.
#[cfg(any(test, fuzzing))]
pub fn of_bytes(bytes: &[u8], columns: &[String]) -> crate::base::error::Result<std::sync::Arc<Recording>> {
    let (mut opened, choices) = (Opened::default(), Choices::of_columns(columns));
    opened.add_source("signal", source::Source::spool("signal", bytes)?, None, &choices)?;
    opened.parts[0].1.recording(&Request::Plain, &choices)
}
