//! The extension module under the Python package. It converts values and releases the GIL; the library does the rest.

mod arrays;
mod commands;
mod error;
mod flags;
mod listener;
mod model;
mod network;
mod rows;

#[pyo3::pymodule]
mod _tarpit {
    #[pymodule_export]
    use super::commands::{bound, check, command, explain, export, minimize, round, round_scaled, sweep, trace};
    #[pymodule_export]
    use super::error::Error;
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::network::Network;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
