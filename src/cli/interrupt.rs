//! Ctrl-C, and a scheduler's request to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Whether the command has taken it upon itself to end.
static IS_CAUGHT: AtomicBool = AtomicBool::new(false);

/// Until [`catch`] is called, either signal ends the process at once, whatever it waits for, and leaves no hidden file.
#[cfg(unix)]
pub fn end_cleanly() -> std::io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let watch = move || {
        for signal in signals.forever() {
            if !IS_CAUGHT.load(SeqCst) {
                tarpit::end_without_drafts(|| _ = signal_hook::low_level::emulate_default_handler(signal));
            }
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// A flag that either signal sets. A second changes nothing, since `timeout` and some schedulers send two at once.
pub fn catch() -> std::io::Result<Arc<AtomicBool>> {
    let is_set = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, is_set.clone())?;
    }
    IS_CAUGHT.store(true, SeqCst);
    Ok(is_set)
}
