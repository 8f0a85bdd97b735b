//! Signals: one recording or several, each a row of numbers for each step.

mod archive;
mod audio;
mod columns;
mod frames;
mod generated;
mod header;
mod heads;
mod layout;
mod named;
mod npy;
mod open;
mod range;
mod recording;
mod request;
mod set;
mod source;
mod stft;
mod table;
mod view;
mod wav;

pub use archive::Archive;
pub use frames::{Frames, Framing, Spectrum, Window};
pub use open::{Opened, Part, indexed, limit};
pub use range::{Bound, Range};
pub use recording::{Recording, Samples};
pub use request::{Choices, Request, Requested};
pub use set::Signal;
pub use stft::Synthesis;

/// The first recording of a file with this content.
#[cfg(any(test, fuzzing))]
pub fn of_bytes(bytes: &[u8], columns: &[String]) -> crate::base::error::Result<std::sync::Arc<Recording>> {
    let (mut opened, choices) = (Opened::default(), Choices { columns: columns.to_vec(), ..Choices::default() });
    opened.add_source("signal", source::Source::spool("signal", bytes)?, None, &choices)?;
    Ok(opened.parts[0].1.recordings("signal", &Request::Plain, &choices)?.remove(0).1)
}
