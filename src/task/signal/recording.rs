//! One recording: a row of numbers for each step, read as they are needed.

use std::sync::Arc;

use itertools::Itertools;

use super::archive::Archive;
use super::layout::{Layout, Rows};
use super::range::Bound;
use super::request::{Choices, Request, Requested};
use super::source::Source;
use super::{columns, header, named};
use crate::base::digest::{Digest, Hasher};
use crate::base::error::{Error, Result, bail};
use crate::base::text::{count, shorten};
use crate::number::random::{self, Stream};
use crate::number::{Numbers, Value};

/// A lone recording of up to this many samples is kept in memory, so that it is cheap to repeat.
const SMALL: usize = 1 << 16;

/// One row of samples, or a few very long ones, as torchaudio and librosa keep channels.
fn looks_transposed(steps: u64, width: usize) -> bool {
    match steps {
        1 => width > 1,
        2..=8 => width as u64 >= 100 * steps,
        _ => false,
    }
}

enum Content {
    /// With its own seed, if it has one, and the ranges that it is folded into.
    Noise(Option<u64>, Vec<Bound>),
    File {
        source: Arc<Source>,
        layout: Arc<dyn Layout>,
        kept: Option<Vec<Value>>,
        is_finite: bool,
    },
}

/// One run of samples: a file, an array, or noise.
pub struct Recording {
    name: String,
    content: Content,
    /// The columns that are read, from 0. Noise has as many as a model has inputs.
    pub columns: Vec<usize>,
    /// The width of each named input, if the file names them.
    pub widths: Vec<(String, usize)>,
    pub steps: u64,
    /// The params that it has values for.
    pub constants: Vec<(String, Value)>,
    /// Whether it looks like a channel to a row, and neither a header nor `--columns` says otherwise.
    may_be_transposed: bool,
    /// Whether it could be several recordings of one input, and `--columns` does not say otherwise.
    may_be_batch: bool,
    /// Of the samples in those columns, and of the constants. Noise has that of its own seed, or none.
    pub digest: Option<Digest>,
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Recording").field(&self.name).finish()
    }
}

impl Recording {
    /// `text` is `STEPS` or `STEPS:SEED`.
    pub(super) fn noise(name: &str, text: &str, columns: &[String]) -> Result<Self> {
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
                content: Content::Noise(seed, Vec::new()),
                widths: Vec::new(),
                columns: Vec::new(),
                steps: steps as u64,
                constants: Vec::new(),
                may_be_transposed: false,
                may_be_batch: false,
                digest: seed.as_ref().map(Digest::of),
            }),
            _ => bail!("`{}`: noise needs a number of steps from 1 to 10^15, as in `noise:1000`", shorten(name, 40)),
        }
    }

    /// The arrays that a model asks for, as the columns of one signal.
    pub(super) fn of_archive(archive: &Archive, request: &Request, choices: &Choices) -> Result<Self> {
        let is_plain = request.inputs().is_empty();
        if !is_plain && !choices.columns.is_empty() {
            bail!("`{}` gives the model's inputs by name, so leave out `--columns`", archive.source.name);
        }
        let layout = named::Named::new(archive, request)?;
        let widths = if is_plain { Vec::new() } else { layout.widths() };
        let constants = named::constants(archive, request.params())?;
        let recording = Self::read(&archive.source.name, Arc::new(layout), archive.source.clone(), choices)?;
        Ok(recording.with_names(widths, constants))
    }

    /// A table whose header may name the `inputs`.
    pub(super) fn of_table(
        layout: Arc<dyn Layout>,
        source: Arc<Source>,
        inputs: &[Requested],
        choices: &Choices,
    ) -> Result<Self> {
        let name = source.name.clone();
        let groups = columns::choose(&choices.columns, &*layout)
            .and_then(|all| header::columns_of_inputs(layout.headers(), &all, !choices.columns.is_empty(), inputs));
        let groups = groups.map_err(|error| error.within(format!("`{name}`")))?;
        let Some(groups) = groups else { return Self::read(&name, layout, source, choices) };
        let columns = groups.iter().flatten().map(|column| (column + 1).to_string()).collect();
        let widths = inputs.iter().zip(&groups).map(|(input, group)| (input.name.clone(), group.len())).collect();
        Ok(Self::read(&name, layout, source, &Choices { columns, ..choices.clone() })?.with_names(widths, Vec::new()))
    }

    fn with_names(self, widths: Vec<(String, usize)>, constants: Vec<(String, Value)>) -> Self {
        if widths.is_empty() && constants.is_empty() {
            return self;
        }
        // The same samples could be divided among the inputs in another way.
        let mut hasher = Hasher::default();
        hasher.add(&self.digest);
        widths.iter().for_each(|(_, width)| _ = hasher.add(width));
        constants.iter().for_each(|constant| _ = hasher.add(constant));
        Self { widths, constants, digest: Some(hasher.finish()), ..self }
    }

    /// Reads a file through once, so that no run meets a bad sample.
    pub(super) fn read(name: &str, layout: Arc<dyn Layout>, source: Arc<Source>, choices: &Choices) -> Result<Self> {
        let is_unlabelled = choices.columns.is_empty() && layout.headers().is_empty();
        let columns = columns::choose(&choices.columns, &*layout).map_err(|error| error.within(format!("`{name}`")))?;
        let (mut steps, mut samples, mut is_small) = (0, Vec::new(), !choices.is_among_several);
        let mut is_finite = true;
        let mut rows = layout.rows(&source, &columns)?;
        let mut hasher = Hasher::default();
        while rows.next(&mut samples)? {
            steps += 1;
            let row = &samples[samples.len() - columns.len()..];
            if let Some((sample, column)) = row.iter().zip(&columns).find(|sample| !sample.0.is_finite()) {
                if !choices.is_output {
                    let column = layout.column_name(*column);
                    bail!("`{name}`, step {steps}, {column}: the sample is {sample}; samples must be finite");
                }
                is_finite = false;
            }
            hasher.add(row);
            is_small &= samples.len() <= SMALL;
            if !is_small {
                samples.clear();
            }
        }
        drop(rows);
        if steps == 0 {
            bail!("`{name}` has no samples");
        }
        let name = name.to_owned();
        let may_be_transposed = is_unlabelled && layout.may_be_transposed() && looks_transposed(steps, columns.len());
        let may_be_batch = is_unlabelled && layout.may_be_batch();
        let content = Content::File { source, layout, kept: is_small.then_some(samples), is_finite };
        let digest = Some(hasher.finish());
        let (widths, constants) = (Vec::new(), Vec::new());
        Ok(Self { name, content, columns, widths, steps, constants, may_be_transposed, may_be_batch, digest })
    }

    /// The same noise, folded into `bounds`. A file stays as it is.
    pub(super) fn folded(self: &Arc<Self>, bounds: &[Bound]) -> Arc<Self> {
        let Content::Noise(seed, _) = self.content else { return self.clone() };
        let (name, content) = (self.name.clone(), Content::Noise(seed, bounds.to_vec()));
        Arc::new(Self { name, content, columns: Vec::new(), widths: Vec::new(), constants: Vec::new(), ..**self })
    }

    /// Refuses a sample that is out of `bounds`, and noise that has not been folded into them.
    pub(super) fn admit_bounds(&self, bounds: &[Bound]) -> Result<()> {
        if let Content::Noise(_, folded) = &self.content {
            let Some((range, _)) = bounds.iter().find(|bound| !folded.contains(bound)) else { return Ok(()) };
            bail!("the model takes {range}, and the noise is made for one that does not; give both the same `ranges`");
        }
        let (mut samples, mut step) = (self.samples(self.steps, self.columns.len(), 0), 0);
        while let Some(row) = samples.step()? {
            step += 1;
            for (range, positions) in bounds {
                if let Some(sample) = row[positions.clone()].iter().find(|sample| !range.contains(sample)) {
                    bail!(
                        "`{}`, step {step}: `{}` is {sample}, but the model takes {range}; \
                         if it is a gate, it may have been saved before its activation, so apply that",
                        self.name,
                        range.name
                    );
                }
            }
        }
        Ok(())
    }

    /// Refuses two files that tell different sample rates.
    pub fn admit_rate(&self, other: &Self) -> Result<()> {
        match (self.rate(), other.rate()) {
            (Some(own), Some(theirs)) if own != theirs => bail!(
                "`{}` is at {theirs} Hz but `{}` is at {own} Hz, so a step is not the same time in both; \
                 resample one, as in `sox IN -r {own} OUT`",
                other.name,
                self.name
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn rate(&self) -> Option<u32> {
        if let Content::File { layout, .. } = &self.content { layout.rate() } else { None }
    }

    /// What a header calls the columns that are read.
    pub(super) fn column_names(&self) -> Option<Vec<&String>> {
        let Content::File { layout, .. } = &self.content else { return None };
        layout.headers().first().map(|names| self.columns.iter().map(|&column| &names[column]).collect_vec())
    }

    pub fn is_noise(&self) -> bool {
        matches!(self.content, Content::Noise(..))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its samples depend on the seed of a run.
    pub fn takes_seed(&self) -> bool {
        matches!(self.content, Content::Noise(None, _))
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
        if self.may_be_batch {
            bail!(
                "`{}` has the shape [{steps}, {width}, 1]; if it is {steps} recordings, save each as a file in a folder, \
                 and if it is {steps} steps of {width} inputs, say so with `--columns 1..{width}`",
                self.name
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
        Samples { recording: self, rows: None, row: Vec::new(), done: 0, steps, inputs, seed }
    }
}

pub struct Samples<'a> {
    recording: &'a Recording,
    rows: Option<Box<dyn Rows + 'a>>,
    row: Vec<Value>,
    done: u64,
    pub steps: u64,
    inputs: usize,
    seed: u64,
}

/// Gives the sample of each input at one step, from -1 up to 1.
#[inline(always)]
fn noise(seed: u64, position: u64) -> impl Fn(usize) -> f64 {
    // No operation of a tape has this number.
    let stream = Stream::new(seed, position, u64::MAX);
    #[inline(always)]
    move |input| f64::from(stream.draw(input, 0)) / f64::from(1 << (random::BITS - 1)) - 1.0
}

impl Samples<'_> {
    /// The exact samples of the next step. It fails only if the file has changed, or can no longer be read.
    pub fn step(&mut self) -> Result<Option<&[Value]>> {
        if self.done == self.steps {
            return Ok(None);
        }
        let (recording, position) = (self.recording, self.done % self.recording.steps);
        self.done += 1;
        self.row.clear();
        match &recording.content {
            Content::Noise(seed, bounds) => {
                let sample = noise(seed.unwrap_or(self.seed), position);
                self.row.extend((0..self.inputs).map(&sample).map(Value::Double));
                for (range, inputs) in bounds {
                    let fold = range.folding();
                    inputs.clone().for_each(|input| self.row[input] = Value::Double(fold(sample(input))));
                }
            }
            Content::File { kept: Some(kept), .. } => {
                return Ok(Some(&kept[position as usize * self.inputs..][..self.inputs]));
            }
            Content::File { source, layout, is_finite, .. } => {
                let rows = match self.rows.take().filter(|_| position > 0) {
                    Some(rows) => self.rows.insert(rows),
                    None => self.rows.insert(layout.rows(source, &recording.columns)?),
                };
                if !rows.next(&mut self.row)? || (*is_finite && !self.row.iter().all(Value::is_finite)) {
                    bail!("`{}` changed while it was being read; run the command again", recording.name);
                }
            }
        }
        Ok(Some(&self.row))
    }

    /// Appends the samples of the next `steps` steps, or of as many as are left.
    #[inline(always)]
    pub fn append(&mut self, steps: u64, numbers: &mut Numbers) -> Result<()> {
        if let Content::Noise(seed, bounds) = &self.recording.content {
            let (seed, len) = (seed.unwrap_or(self.seed), self.recording.steps);
            let end = self.steps.min(self.done.saturating_add(steps));
            let rows = numbers.grow((end - self.done) as usize * self.inputs).chunks_mut(self.inputs);
            for (step, row) in (std::mem::replace(&mut self.done, end)..end).zip(rows) {
                let sample = noise(seed, if step < len { step } else { step % len });
                for (input, slot) in row.iter_mut().enumerate() {
                    *slot = sample(input);
                }
                for (range, inputs) in bounds {
                    let fold = range.folding();
                    row[inputs.clone()].iter_mut().for_each(|slot| *slot = fold(*slot));
                }
            }
            return Ok(());
        }
        for _ in 0..steps {
            let Some(row) = self.step()? else { break };
            row.iter().for_each(|sample| numbers.push(sample.clone()));
        }
        Ok(())
    }
}
