//! What every stage may use: errors, text, TOML, CSV, arrays and the built-in files.

pub mod aligned;
pub mod alphabet;
pub mod array;
pub mod builtin;
pub mod digest;
pub mod document;
pub mod error;
pub mod memory;
pub mod sheet;
pub mod text;
pub mod text_file;
