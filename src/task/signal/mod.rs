//! Signals: a row of numbers for each step, read as they are needed.

mod archive;
mod audio;
mod columns;
mod named;
mod npy;
mod request;
mod source;
mod table;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

pub use archive::Archive;
pub use request::{Request, Requested};
use source::Source;

use crate::base::array::Array;
use crate::base::digest::{Digest, Hasher};
use crate::base::error::{Error, Result, bail};
use crate::base::text::{count, shorten};
use crate::number::Value;
use crate::number::random::{self, Stream};

/// What the name of a signal of noise starts with.
const NOISE: &str = "noise:";
/// A signal of up to this many samples is kept in memory, so that it is cheap to repeat.
const SMALL: usize = 1 << 16;

/// The rows of a file, from its first.
trait Rows {
    /// Appends the samples of the chosen columns, unless the file has ended.
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool>;

    /// What may have been misread, once every row has been.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A kind of file, whose header has been read.
trait Layout: Send + Sync {
    fn width(&self) -> usize;

    fn rows<'a>(&'a self, source: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>>;

    /// The rows that may name the columns.
    fn headers(&self) -> &[Vec<String>] {
        &[]
    }

    /// Whether the file leaves it to its writer which axis is time.
    fn may_be_transposed(&self) -> bool {
        true
    }

    /// How a message names a column, which is counted from 0.
    fn column_name(&self, column: usize) -> String {
        format!("column {}", column + 1)
    }

    /// What else to say if there are more columns than inputs.
    fn hint(&self) -> &'static str {
        ""
    }
}

/// What the name of a signal stands for. Which arrays of an archive are the signal depends on the model.
pub enum Opened {
    Signal(Signal),
    Archive(Archive),
}

impl Opened {
    /// Opens noise, `-` for stdin, or a file.
    pub fn new(name: &str, folder: &Path, columns: &[String]) -> Result<Self> {
        match name.strip_prefix(NOISE) {
            Some(noise) => Signal::noise(name, noise, columns).map(Self::Signal),
            None => Self::of_source(Source::open(name, folder)?, columns),
        }
    }

    /// Knows the kind of a file by its first bytes.
    fn of_source(source: Source, columns: &[String]) -> Result<Self> {
        let mut start = Vec::new();
        source.reader(0).take(64).read_to_end(&mut start).map_err(|cause| source.failed(&cause))?;
        Ok(match *start.as_slice() {
            [b'P', b'K', 3, 4, ..] => Self::Archive(Archive::npz(source)?),
            [a, b, c, d, 0, 0, 0, 0, b'{', ..] => {
                Self::Archive(Archive::safetensors(source, u32::from_le_bytes([a, b, c, d]).into())?)
            }
            _ => Self::Signal(Signal::read(layout_of(&source, &start)?, Arc::new(source), columns)?),
        })
    }
}

/// Of a file that is no archive, and begins with `start`.
fn layout_of(source: &Source, start: &[u8]) -> Result<Box<dyn Layout>> {
    let name = &source.name;
    let is_wave = start.get(8..12) == Some(b"WAVE");
    Ok(match *start {
        _ if start.starts_with(crate::base::array::npy::MAGIC) => Box::new(npy::Npy::new(source)?),
        [b'R', b'I', b'F', b'F', a, b, c, d, ..] if is_wave => {
            Box::new(audio::Audio::wav(source, u32::from_le_bytes([a, b, c, d]))?)
        }
        [b'f', b'L', b'a', b'C', ..] => Box::new(audio::Audio::new(source)?),
        _ if is_wave && [b"RF64", b"BW64", b"RIFX"].iter().any(|kind| start.starts_with(*kind)) => {
            let kind = String::from_utf8_lossy(&start[..4]);
            bail!("`{name}` is {kind}, a kind of WAV that is not read; convert it to FLAC, npy or plain WAV")
        }
        [b'I', b'D', b'3', 2..=4, ..] => {
            bail!("`{name}` starts with an ID3 tag, as MP3 does; convert it to WAV, or to FLAC without one")
        }

        _ => Box::new(table::Table::new(source)?),
    })
}

/// One row of samples, or a few very long ones, as torchaudio and librosa keep channels.
fn looks_transposed(steps: u64, width: usize) -> bool {
    match steps {
        1 => width > 1,
        2..=8 => width as u64 >= 100 * steps,
        _ => false,
    }
}

enum Content {
    /// With its own seed, if it has one.
    Noise(Option<u64>),
    File {
        source: Arc<Source>,
        layout: Box<dyn Layout>,
        kept: Option<Vec<Value>>,
    },
}

pub struct Signal {
    name: String,
    content: Content,
    /// The columns that are read, from 0. Noise has as many as a model has inputs.
    pub columns: Vec<usize>,
    /// The width of each named input, if an archive gave them.
    pub widths: Vec<(String, usize)>,
    pub steps: u64,
    /// What in the file was read in the likelier of two ways.
    pub warnings: Vec<String>,
    /// Whether it looks like a channel to a row, and neither a header nor `--columns` says otherwise.
    may_be_transposed: bool,
    /// Of the samples in those columns. Noise has that of its own seed, or none.
    pub digest: Option<Digest>,
}

impl std::fmt::Debug for Signal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Signal").field(&self.name).finish()
    }
}

impl Signal {
    /// `text` is `STEPS` or `STEPS:SEED`.
    fn noise(name: &str, text: &str, columns: &[String]) -> Result<Self> {
        let (steps, seed) = text.split_once(':').map_or((text, None), |(steps, seed)| (steps, Some(seed)));
        let Ok(seed) = seed.map(str::parse::<u64>).transpose() else {
            bail!("`{}`: the seed of noise is one number from 0 to 2^64 - 1, as in `noise:1000:7`", shorten(name, 40));
        };
        if !columns.is_empty() {
            bail!("`--columns` is for a file; noise has a column for each input");
        }
        match steps.parse::<f64>() {
            Ok(steps @ 1.0..=1e15) if steps.fract() == 0.0 => Ok(Self {
                name: name.to_owned(),
                content: Content::Noise(seed),
                widths: Vec::new(),
                columns: Vec::new(),
                steps: steps as u64,
                warnings: Vec::new(),
                may_be_transposed: false,
                digest: seed.as_ref().map(Digest::of),
            }),
            _ => bail!("`{}`: noise needs a number of steps from 1 to 10^15, as in `noise:1000`", shorten(name, 40)),
        }
    }

    #[cfg(any(test, fuzzing))]
    pub fn of_bytes(bytes: &[u8], columns: &[String]) -> Result<Self> {
        match Opened::of_source(Source::spool("signal", bytes)?, columns)? {
            Opened::Signal(signal) => Ok(signal),
            Opened::Archive(archive) => Self::of_archive(&archive, &Request::Plain, columns),
        }
    }

    /// The signal that the same array would be in an npy file.
    pub fn of_array(name: &str, array: &Array, columns: &[String]) -> Result<Self> {
        let source = Source::in_memory(name, array.bytes.clone());
        let layout = npy::Npy::of_array(&source, array)?;
        Self::read(Box::new(layout), Arc::new(source), columns)
    }

    /// The arrays that a model asks for, as the columns of one signal.
    pub fn of_archive(archive: &Archive, request: &Request, columns: &[String]) -> Result<Self> {
        let is_plain = *request == Request::Plain;
        if !is_plain && !columns.is_empty() {
            bail!("`{}` gives the model's inputs by name, so leave out `--columns`", archive.source.name);
        }
        let layout = named::Named::new(archive, request)?;
        let widths = layout.widths();
        let signal = Self::read(Box::new(layout), archive.source.clone(), columns)?;
        if is_plain {
            return Ok(signal);
        }
        // The same samples could be divided among the inputs in another way.
        let mut hasher = Hasher::default();
        hasher.add(&signal.digest);
        widths.iter().for_each(|(_, width)| _ = hasher.add(width));
        Ok(Self { widths, digest: Some(hasher.finish()), ..signal })
    }

    /// Reads a file through once, so that no run meets a bad sample.
    fn read(layout: Box<dyn Layout>, source: Arc<Source>, columns: &[String]) -> Result<Self> {
        let is_unlabelled = columns.is_empty() && layout.headers().is_empty();
        let columns = columns::choose(columns, &*layout).map_err(|error| error.within(format!("`{}`", source.name)))?;
        let (mut steps, mut samples, mut is_small) = (0, Vec::new(), true);
        let mut rows = layout.rows(&source, &columns)?;
        let mut hasher = Hasher::default();
        while rows.next(&mut samples)? {
            steps += 1;
            let row = &samples[samples.len() - columns.len()..];
            if let Some((sample, column)) = row.iter().zip(&columns).find(|sample| !sample.0.is_finite()) {
                bail!(
                    "`{}`, step {steps}, {}: the sample is {sample}; samples must be finite",
                    source.name,
                    layout.column_name(*column)
                );
            }
            hasher.add(row);
            is_small &= samples.len() <= SMALL;
            if !is_small {
                samples.clear();
            }
        }
        let warnings = rows.warnings();
        drop(rows);
        if steps == 0 {
            bail!("`{}` has no samples", source.name);
        }
        let name = source.name.clone();
        let may_be_transposed = is_unlabelled && layout.may_be_transposed() && looks_transposed(steps, columns.len());
        let content = Content::File { source, layout, kept: is_small.then_some(samples) };
        let digest = Some(hasher.finish());
        Ok(Self { name, content, columns, widths: Vec::new(), steps, warnings, may_be_transposed, digest })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its samples depend on the seed of a run.
    pub fn takes_seed(&self) -> bool {
        matches!(self.content, Content::Noise(None))
    }

    /// Bare equations take any number of inputs, so [`Self::admit`] cannot tell them that the file is transposed.
    pub fn admit_equations(&self) -> Result<()> {
        let (steps, width) = (self.steps, self.columns.len());
        if self.may_be_transposed {
            bail!(
                "`{}` has the shape [{steps}, {width}], which is {} of {width} inputs; if it is {width} steps, \
                 save it transposed, and if not, say so with `--columns 1..{width}`",
                self.name,
                count(steps as usize, "step")
            );
        }
        Ok(())
    }

    /// Refuses a model with another number of inputs.
    pub fn admit(&self, inputs: usize) -> Result<()> {
        let Content::File { layout, .. } = &self.content else { return Ok(()) };
        let hint = match self.columns.len() {
            width if width == inputs => return Ok(()),
            _ if self.steps == inputs as u64 => "each row is one step, so the file may need transposing".to_owned(),
            width if width > inputs => format!("choose {inputs} with `--columns`{}", layout.hint()),
            _ => "each step needs a number for every input".to_owned(),
        };
        let (width, inputs) = (count(self.columns.len(), "column"), count(inputs, "input"));
        Err(Error::new(format!("`{}` gives {width}, but the model has {inputs}; {hint}", self.name)))
    }

    /// The first `steps` steps for a model of `inputs` inputs, starting over at the signal's end. Noise may depend on `seed`.
    pub fn samples(&self, steps: u64, inputs: usize, seed: u64) -> Samples<'_> {
        Samples { signal: self, rows: None, row: Vec::new(), done: 0, steps, inputs, seed }
    }
}

pub struct Samples<'a> {
    signal: &'a Signal,
    rows: Option<Box<dyn Rows + 'a>>,
    row: Vec<Value>,
    done: u64,
    pub steps: u64,
    inputs: usize,
    seed: u64,
}

impl Samples<'_> {
    /// The exact samples of the next step. It fails only if the file has changed, or can no longer be read.
    pub fn step(&mut self) -> Result<Option<&[Value]>> {
        if self.done == self.steps {
            return Ok(None);
        }
        let (signal, position) = (self.signal, self.done % self.signal.steps);
        self.done += 1;
        self.row.clear();
        match &signal.content {
            Content::Noise(seed) => {
                // No operation of a tape has this number.
                let stream = Stream::new(seed.unwrap_or(self.seed), position, u64::MAX);
                let sample = |input| f64::from(stream.draw(input, 0)) / f64::from(1 << (random::BITS - 1)) - 1.0;
                self.row.extend((0..self.inputs).map(sample).map(Value::Double));
            }
            Content::File { kept: Some(kept), .. } => {
                return Ok(Some(&kept[position as usize * self.inputs..][..self.inputs]));
            }
            Content::File { source, layout, .. } => {
                let rows = match self.rows.take().filter(|_| position > 0) {
                    Some(rows) => self.rows.insert(rows),
                    None => self.rows.insert(layout.rows(source, &signal.columns)?),
                };
                if !rows.next(&mut self.row)? || !self.row.iter().all(Value::is_finite) {
                    bail!("`{}` changed while it was being read; run the command again", signal.name);
                }
            }
        }
        Ok(Some(&self.row))
    }
}
