//! Ctrl-C, and a scheduler's request to end.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::base::error::{Error, Result};

pub const STATUS: u8 = 130;

/// A flag that either signal sets. A second changes nothing, since `timeout` and some schedulers send two at once.
pub fn catch() -> Result<Arc<AtomicBool>> {
    let is_set = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, is_set.clone()).map_err(|cause| Error::new(format!("cannot catch Ctrl-C: {cause}")))?;
    }
    Ok(is_set)
}
