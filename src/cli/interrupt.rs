//! Ctrl-C, and a scheduler's request to end.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A flag that either signal sets. A second changes nothing, since `timeout` and some schedulers send two at once.
pub fn catch() -> std::io::Result<Arc<AtomicBool>> {
    let is_set = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, is_set.clone())?;
    }
    Ok(is_set)
}
