//! Errors that name the place, the cause and the way out.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::base::text::{is_control, printable};

/// The result of anything that reads a user's input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bad input. Displayed, it is the message, then the source line if there is one.
///
/// ```
/// let error = "fp61".parse::<tarpit::Precision>().unwrap_err();
/// assert!(error.to_string().contains("did you mean `fp16`?"));
/// ```
#[derive(Clone)]
pub struct Error {
    message: String,
    place: Option<Place>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    BadInput,
    ClosedPipe,
    Interrupted,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, kind: Kind::BadInput }
    }

    pub(crate) fn interrupted() -> Self {
        Self { kind: Kind::Interrupted, ..Self::new("the run was interrupted, or out of time") }
    }

    /// Whether the work was cancelled or out of time, and the input is not at fault.
    pub fn is_interrupted(&self) -> bool {
        self.kind == Kind::Interrupted
    }

    /// Points the error at `place`, unless it already points somewhere more exact.
    pub(crate) fn at(mut self, place: &Place) -> Self {
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    /// Says what was being read when the error arose.
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// A failure to read or write `path`, such as a monitor may meet. `action` is a verb.
    pub fn io(action: &str, path: &std::path::Path, cause: &std::io::Error) -> Self {
        let kind = if cause.kind() == std::io::ErrorKind::BrokenPipe { Kind::ClosedPipe } else { Kind::BadInput };
        let cause = cause.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default().to_lowercase();
        Self { kind, ..Self::new(format!("cannot {action} `{}`: {cause}", path.display())) }
    }

    /// Whether the only trouble is that the reader of the output has gone.
    pub fn is_closed_pipe(&self) -> bool {
        self.kind == Kind::ClosedPipe
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = printable(&self.message);
        let Some(place) = &self.place else {
            return f.write_str(&message);
        };
        let snippet = Snippet::source(place.source.text.as_str())
            .path(printable(&place.source.name))
            .annotation(AnnotationKind::Primary.span(place.span.clone()));
        let report = [Level::ERROR.no_name().primary_title(message).element(snippet)];
        // The renderer replaces ASCII's control characters in the source line, but not the later ones.
        f.write_str(&Renderer::plain().render(&report).replace(|c| c != '\n' && is_control(c), "\u{fffd}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with a formatted message, pointing at a place if one is given.
macro_rules! bail {
    (at $place:expr, $($message:tt)+) => {
        return Err($crate::base::error::Error::new(format!($($message)+)).at(&$place))
    };
    ($($message:tt)+) => {
        return Err($crate::base::error::Error::new(format!($($message)+)))
    };
}
pub(crate) use bail;

#[derive(Debug)]
struct Source {
    name: String,
    text: String,
}

/// A stretch of a named text, such as a file.
#[derive(Clone, Debug)]
pub struct Place {
    source: Arc<Source>,
    span: Range<usize>,
}

impl Place {
    /// The whole of `text`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let source = Source { name: name.into(), text: text.into() };
        Self { span: 0..source.text.len(), source: Arc::new(source) }
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.span.clone()]
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// Its bytes within the whole text.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// The line, from 1, on which it starts.
    pub fn line(&self) -> usize {
        1 + self.source.text[..self.span.start].matches('\n').count()
    }

    /// A part of this place, in bytes from its start.
    pub fn slice(&self, part: Range<usize>) -> Self {
        let text = self.text();
        let start = self.span.start + text.floor_char_boundary(part.start);
        let end = self.span.start + text.ceil_char_boundary(part.end);
        Self { source: self.source.clone(), span: start..end }
    }

    /// From the start of this place to the end of `last`, which is in the same text.
    pub fn to(&self, last: &Self) -> Self {
        Self { source: self.source.clone(), span: self.span.start..last.span.end }
    }
}
