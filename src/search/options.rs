//! The `options` of a row.

use std::fmt;

use itertools::Itertools;

use super::Size;
use crate::base::error::{Error, Result, bail};
use crate::base::text::suggest;
use crate::judge::{Level, Tolerance};
use crate::number::Precision;
use crate::task::{Choices, Frames, Framing};

/// The other settings that bear on a result. Displayed as `max=100 tolerance=1%`, or `none`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub min: Option<Size>,
    pub max: Option<Size>,
    pub tolerance: Option<Tolerance>,
    pub reference: Option<Precision>,
    pub watch: Vec<String>,
    /// For a signal: whether it loops, and the columns to read, by name until it has been opened and then by number.
    pub repeat: bool,
    pub columns: Vec<String>,
    pub frames: Option<Frames>,
    /// The axis along which its arrays are split into recordings.
    pub heads: Option<usize>,
    /// The one recording that is searched, from 0.
    pub recording: Option<usize>,
    pub level: Option<Level>,
    /// The names of what takes the place of the reference run.
    pub against: Vec<String>,
    /// How many random words are drawn.
    pub samples: Option<Size>,
    /// The expressions that must not be 0 after a step.
    pub assertions: Vec<String>,
    /// The bits of range that the precision has to spare, if it holds.
    pub headroom: Option<u32>,
    /// For `bound`: what each sample may be.
    pub input_range: Vec<String>,
    /// The params that were set. Only a written row lists them here: in a search, each param knows.
    pub set: Vec<String>,
}

const NAMES: &str = "min max tolerance reference watch repeat columns frame hop spectrum window heads recording level against samples assert headroom input_range set";

/// In a path or an expression, each of these would be taken for the end of it, or for the start of an escape.
const ESCAPES: [(&str, &str); 5] = [("%", "%25"), (" ", "%20"), (",", "%2C"), ("\t", "%09"), ("\n", "%0A")];

fn escaped(path: &str) -> String {
    ESCAPES.iter().fold(path.to_owned(), |path, (plain, escape)| path.replace(plain, escape))
}

fn unescaped(path: &str) -> String {
    ESCAPES.iter().rev().fold(path.to_owned(), |path, (plain, escape)| path.replace(escape, plain))
}

fn whole<T: std::str::FromStr>(name: &str, text: &str, what: &str) -> Result<T> {
    text.parse().map_err(|_| Error::new(format!("`{name}={text}` is not {what}, such as `{name}=1`")))
}

impl Options {
    /// How the signal is read.
    pub fn choices(&self) -> Choices {
        Choices { columns: self.columns.clone(), frames: self.frames, heads: self.heads, ..Choices::default() }
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            self.min.as_ref().map(|min| format!("min={min}")),
            self.max.as_ref().map(|max| format!("max={max}")),
            self.tolerance.as_ref().map(|tolerance| format!("tolerance={tolerance}")),
            self.reference
                .as_ref()
                .map(|reference| format!("reference={}", reference.to_string().replace(char::is_whitespace, ""))),
            (!self.watch.is_empty()).then(|| format!("watch={}", self.watch.join(","))),
            self.repeat.then(|| "repeat".to_owned()),
            (!self.columns.is_empty()).then(|| format!("columns={}", self.columns.join(","))),
            self.frames.map(|frames| frames.to_string()),
            self.heads.map(|axis| format!("heads={axis}")),
            self.recording.map(|index| format!("recording={index}")),
            self.level.as_ref().map(|level| format!("level={level}")),
            (!self.against.is_empty())
                .then(|| format!("against={}", self.against.iter().map(|path| escaped(path)).join(","))),
            self.samples.as_ref().map(|samples| format!("samples={samples}")),
            (!self.assertions.is_empty())
                .then(|| format!("assert={}", self.assertions.iter().map(|expression| escaped(expression)).join(","))),
            self.headroom.map(|bits| format!("headroom={bits}")),
            (!self.input_range.is_empty())
                .then(|| format!("input_range={}", self.input_range.join(",").replace(char::is_whitespace, ""))),
            (!self.set.is_empty()).then(|| format!("set={}", self.set.join(","))),
        ];
        let text = options.into_iter().flatten().join(" ");
        f.write_str(if text.is_empty() { "none" } else { &text })
    }
}

impl std::str::FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut options, mut framing) = (Self::default(), Framing::default());
        for option in text.split_ascii_whitespace().filter(|option| *option != "none") {
            match option.split_once('=').unwrap_or((option, "")) {
                ("min", size) => options.min = Some(size.parse()?),
                ("max", size) => options.max = Some(size.parse()?),
                ("tolerance", tolerance) => options.tolerance = Some(tolerance.parse()?),
                ("reference", precision) => options.reference = Some(precision.parse()?),
                ("watch", names) => options.watch = names.split(',').map(str::to_owned).collect(),
                ("repeat", "") => options.repeat = true,
                ("columns", names) => options.columns = names.split(',').map(str::to_owned).collect(),
                (name @ ("frame" | "hop" | "spectrum" | "window"), value) => framing.set(name, value)?,
                ("heads", axis) => options.heads = Some(whole("heads", axis, "an axis")?),
                ("recording", index) => options.recording = Some(whole("recording", index, "an index")?),
                ("level", level) => options.level = Some(level.parse()?),
                ("against", paths) => options.against = paths.split(',').map(unescaped).collect(),
                ("samples", count) => options.samples = Some(count.parse()?),
                ("assert", expressions) => options.assertions = expressions.split(',').map(unescaped).collect(),
                ("headroom", bits) => options.headroom = Some(whole("headroom", bits, "a count of bits")?),
                ("input_range", ranges) => options.input_range = ranges.split(',').map(str::to_owned).collect(),
                ("set", names) => options.set = names.split(',').map(str::to_owned).collect(),
                (name, _) => bail!("unknown option `{name}`; {}", suggest(name, NAMES.split(' '))),
            }
        }
        Ok(Self { frames: framing.frames()?, ..options })
    }
}
