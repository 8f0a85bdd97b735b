//! A progress bar on stderr, for work that turns out to be long.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tarpit::{Progress, printable};

/// Shorter work shows no bar.
const DELAY: Duration = Duration::from_millis(400);

/// Draws nothing unless stderr is a terminal, and leaves nothing behind.
pub struct Bar {
    bar: ProgressBar,
    hidden_until: Option<Instant>,
}

impl Bar {
    pub fn new(progress: &Progress) -> Self {
        let count = match (progress.total, progress.unit) {
            (_, "") => String::new(),
            (Some(_), unit) => format!("[{{bar:20}}] {{pos}}/{{len}} {unit}"),
            (None, unit) => format!("{{pos}} {unit}"),
        };
        let style = ProgressStyle::with_template(&format!("{{elapsed:>3}} {count}  {{wide_msg}}"));
        let bar = ProgressBar::with_draw_target(progress.total, ProgressDrawTarget::hidden());
        Self {
            bar: bar.with_style(style.expect("the template is valid").progress_chars("=> ")),
            hidden_until: Some(Instant::now() + DELAY),
        }
    }

    pub fn show(&mut self, progress: &Progress) {
        if self.hidden_until.take_if(|until| Instant::now() >= *until).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position(progress.done);
        self.bar.set_message(printable(&progress.message));
    }

    /// Runs `print` with the bar out of the way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        if self.bar.is_hidden() { print() } else { self.bar.suspend(print) }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
