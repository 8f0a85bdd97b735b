//! Shows what a command tells: rows as a table on a terminal and as CSV elsewhere, and the rest on stderr.

use std::io::{IsTerminal, Stdout, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tarpit::{Column, CsvWriter, Error, Monitor, Progress, Row, Snapshot, printable};

use super::progress::Bar;
use super::{interrupt, terminal};

/// A terminal is shown this many rows at a time, so that a long run needs no more memory than a short one.
const PAGE: usize = 2000;
/// On a terminal, the rows of a longer trace would bury whatever was asked to be written.
const MOST_STEPS_BESIDE_FILES: u64 = 200;

/// What stdout gets of the rows.
enum View {
    Nothing,
    /// The rows not yet shown.
    Table(Vec<Row>),
    /// It is opened with the first row.
    Csv(Option<Box<CsvWriter<Stdout>>>),
}

pub struct Console {
    /// Whether each row should reach a pipe as soon as it is known.
    pub is_live: bool,
    /// Whether a pipe gets the header if there are no rows.
    pub prints_lone_header: bool,
    /// Whether Ctrl-C cancels the command. Otherwise it ends the process.
    pub catches_interrupts: bool,
    pub writes_files: bool,
    view: View,
    columns: &'static [Column],
    /// Whether a trace is scrolling by, which is sign enough of progress.
    shows_trace: bool,
    bar: Option<Bar>,
}

pub fn print(text: &str) -> Result<(), Error> {
    std::io::stdout().write_all(text.as_bytes()).map_err(unwritable)
}

fn unwritable(cause: std::io::Error) -> Error {
    Error::io("write", Path::new("stdout"), &cause)
}

/// Runs `print` with any bar out of the way.
fn past<T>(bar: Option<&Bar>, print: impl FnOnce() -> T) -> T {
    match bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

impl Console {
    pub fn new() -> Self {
        Self::beside(None)
    }

    /// For a command with `-o`. If that names a file, a pipe gets no rows.
    pub fn beside(output: Option<&Path>) -> Self {
        let writes_files = output.is_some_and(|path| path != "-");
        let view = match (std::io::stdout().is_terminal(), writes_files) {
            (true, _) => View::Table(Vec::new()),
            (false, true) => View::Nothing,
            (false, false) => View::Csv(None),
        };
        Self {
            is_live: false,
            prints_lone_header: true,
            catches_interrupts: false,
            writes_files,
            view,
            columns: &[],
            shows_trace: false,
            bar: None,
        }
    }

    pub fn without_rows() -> Self {
        Self { view: View::Nothing, ..Self::new() }
    }

    /// A line on stderr. If that is closed there is nobody to tell.
    fn say(&self, line: &str) {
        past(self.bar.as_ref(), || _ = writeln!(std::io::stderr(), "{}", terminal::wrap_message(&printable(line))));
    }

    fn open_csv(&mut self) -> Result<(), Error> {
        if let View::Csv(csv @ None) = &mut self.view {
            *csv = Some(Box::new(CsvWriter::new(self.columns, std::io::stdout()).map_err(unwritable)?));
        }
        Ok(())
    }

    /// Sends on the rows that are waiting.
    fn flush(&mut self) -> Result<(), Error> {
        match &mut self.view {
            View::Table(page) if !page.is_empty() => {
                let width = terminal::width().unwrap_or(usize::MAX);
                let lines = tarpit::table(&std::mem::take(page), width, terminal::bold);
                past(self.bar.as_ref(), || print(&(lines.join("\n") + "\n")))
            }
            View::Csv(Some(csv)) => past(self.bar.as_ref(), || csv.flush()).map_err(unwritable),
            View::Nothing | View::Table(_) | View::Csv(None) => Ok(()),
        }
    }
}

impl Monitor for Console {
    fn begin_rows(&mut self, columns: &'static [Column]) {
        self.columns = columns;
        self.bar = None;
    }

    fn row(&mut self, row: Row) -> Result<(), Error> {
        self.open_csv()?;
        // The seeds of one line are never split between pages.
        if let View::Table(page) = &self.view
            && page.len() >= PAGE
            && page.last().is_some_and(|last| !row.is_another_seed_of(last))
        {
            self.flush()?;
        }
        let is_due = match &mut self.view {
            View::Table(page) => {
                page.push(row);
                false
            }
            View::Csv(Some(csv)) => {
                csv.write(&row).map_err(unwritable)?;
                self.is_live
            }
            View::Nothing | View::Csv(None) => false,
        };
        if is_due { self.flush() } else { Ok(()) }
    }

    fn end_rows(&mut self) -> Result<(), Error> {
        self.bar = None;
        if self.prints_lone_header {
            self.open_csv()?;
        }
        self.flush()
    }

    fn snapshot(&mut self, snapshot: &Snapshot<'_>) -> Result<(), Error> {
        match self.view {
            View::Nothing => return Ok(()),
            View::Table(_) if self.writes_files && snapshot.steps > MOST_STEPS_BESIDE_FILES => return Ok(()),
            View::Table(_) => self.shows_trace = true,
            View::Csv(_) => {}
        }
        snapshot.rows().try_for_each(|row| self.row(row))
    }

    fn model_file(&mut self, text: &str) -> Result<(), Error> {
        self.bar = None;
        print(text)
    }

    fn warning(&mut self, message: &str) {
        self.say(&format!("warning: {message}"));
    }

    fn note(&mut self, message: &str) {
        self.say(message);
    }

    fn progress(&mut self, progress: &Progress) {
        if !self.shows_trace {
            self.bar.get_or_insert_with(|| Bar::new(progress)).show(progress);
        }
    }

    fn cancel_flag(&mut self) -> Option<Arc<AtomicBool>> {
        if !self.catches_interrupts {
            return None;
        }
        interrupt::catch().inspect_err(|cause| self.warning(&format!("cannot catch Ctrl-C: {cause}"))).ok()
    }
}
