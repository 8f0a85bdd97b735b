//! Asks for memory before it is needed, since Rust and GMP both abort when there is none.

use crate::base::error::{Result, bail};

/// Less than this is taken for granted.
const SMALL: usize = 16 << 20;

/// Refuses `what` unless the process can have so many more bytes.
pub fn require(bytes: usize, what: impl FnOnce() -> String) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    // The pages are never touched, so this costs nothing.
    if bytes >= SMALL && std::hint::black_box(&mut probe).try_reserve_exact(bytes).is_err() {
        bail!("{} would take about {} MB of memory, which is more than is left", what(), bytes / 1_000_000);
    }
    Ok(())
}
