//! A progress bar on stderr, for work that turns out to be long.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::base::text::printable;

/// Shorter work shows no bar.
const DELAY: Duration = Duration::from_millis(400);

/// Draws nothing unless stderr is a terminal, and leaves nothing behind.
pub struct Progress {
    bar: ProgressBar,
    hidden_until: Option<Instant>,
}

impl Progress {
    pub fn new(total: u64, unit: &str) -> Self {
        Self::of(Some(total), &format!("[{{bar:20}}] {{pos}}/{{len}} {unit}"))
    }

    /// For work of unknown length.
    pub fn endless(unit: &str) -> Self {
        Self::of(None, &format!("{{pos}} {unit}"))
    }

    /// For work that has nothing to count.
    pub fn unmeasured() -> Self {
        Self::of(None, "")
    }

    fn of(total: Option<u64>, count: &str) -> Self {
        let style = ProgressStyle::with_template(&format!("{{elapsed:>3}} {count}  {{wide_msg}}"));
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        Self {
            bar: bar.with_style(style.expect("the template is valid").progress_chars("=> ")),
            hidden_until: Some(Instant::now() + DELAY),
        }
    }

    pub fn show(&mut self, done: u64, message: &str) {
        if self.hidden_until.take_if(|until| Instant::now() >= *until).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position(done);
        self.bar.set_message(printable(message));
    }

    /// Runs `print` with the bar out of the way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        if self.bar.is_hidden() { print() } else { self.bar.suspend(print) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
