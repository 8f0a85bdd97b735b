//! One recording: a row of numbers for each step, read as they are needed.

use std::sync::Arc;

use itertools::Itertools;

use super::frames::Frames;
use super::generated::Generator;
use super::layout::{Layout, Rows};
use super::named::Chosen;
use super::range::Bound;
use super::request::{Choices, Requested};
use super::source::Source;
use super::stft::Analysis;
use super::{columns, header};
use crate::base::digest::{Digest, Hasher};
use crate::base::error::{Error, Result, bail};
use crate::base::text::count;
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
    /// With the ranges that it is folded into, if it is noise.
    Generated(Generator, Vec<Bound>),
    Framed(Arc<Recording>, Frames),
    File {
        source: Arc<Source>,
        layout: Arc<dyn Layout>,
        kept: Option<Vec<Value>>,
        is_finite: bool,
    },
}

/// One run of samples: a file, an array or a generated signal, or the frames of one.
pub struct Recording {
    name: String,
    content: Content,
    /// The columns that are read, from 0. A generated signal has as many as a model has inputs.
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
    pub(super) fn generated(name: &str, generator: Generator, steps: u64) -> Self {
        Self {
            name: name.to_owned(),
            content: Content::Generated(generator, Vec::new()),
            widths: Vec::new(),
            columns: Vec::new(),
            steps,
            constants: Vec::new(),
            may_be_transposed: false,
            may_be_batch: false,
            digest: generator.digest(),
        }
    }

    /// With a step for each whole frame of its samples.
    pub(super) fn framed(self: Arc<Self>, frames: Frames) -> Result<Self> {
        let (name, width) = (self.name.clone(), self.columns.len());
        if width > 1 {
            let way_out = if self.may_be_transposed { "save it transposed" } else { "pick one, as in `--columns 1`" };
            bail!("`--frame` cuts one column of samples, and `{name}` has {width}; {way_out}");
        }
        let Some(spare) = self.steps.checked_sub(frames.len as u64) else {
            let samples = count(self.steps as usize, "sample");
            bail!("`{name}` has {samples}, fewer than one frame of {}; give a longer signal", frames.len);
        };
        Ok(Self {
            name,
            widths: Vec::new(),
            columns: (0..frames.width()).collect(),
            steps: spare / frames.hop as u64 + 1,
            constants: self.constants.clone(),
            may_be_transposed: false,
            may_be_batch: false,
            digest: Some(Digest::of(&(self.digest, frames.to_string()))),
            content: Content::Framed(self, frames),
        })
    }

    /// How it was cut from its samples, if it was.
    pub fn frames(&self) -> Option<Frames> {
        if let Content::Framed(_, frames) = self.content { Some(frames) } else { None }
    }

    /// Itself, before it was cut into any frames.
    pub fn uncut(&self) -> &Self {
        if let Content::Framed(samples, _) = &self.content { samples } else { self }
    }

    /// The arrays that a model asks for, as the columns of one signal: those of one head, if they have heads.
    pub(super) fn of_archive(name: &str, chosen: &Chosen<'_>, head: u64, choices: &Choices) -> Result<Self> {
        let Chosen { archive, is_plain, .. } = *chosen;
        if !is_plain && !choices.columns.is_empty() {
            bail!("`{}` gives the model's inputs by name, so leave out `--columns`", archive.source.name);
        }
        let layout = chosen.layout(head)?;
        let widths = if is_plain { Vec::new() } else { layout.widths() };
        let constants = chosen.constants(head)?;
        Ok(Self::read(name, Arc::new(layout), archive.source.clone(), choices)?.with_names(widths, constants))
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

    /// The same noise, folded into `bounds`. Any other recording stays as it is.
    pub(super) fn folded(self: &Arc<Self>, bounds: &[Bound]) -> Arc<Self> {
        let Content::Generated(noise @ Generator::Noise(_), _) = self.content else { return self.clone() };
        let (name, content) = (self.name.clone(), Content::Generated(noise, bounds.to_vec()));
        Arc::new(Self { name, content, columns: Vec::new(), widths: Vec::new(), constants: Vec::new(), ..**self })
    }

    /// Refuses a sample that is out of `bounds`, and noise that has not been folded into them.
    pub(super) fn admit_bounds(&self, bounds: &[Bound]) -> Result<()> {
        if let Content::Generated(Generator::Noise(_), folded) = &self.content {
            let Some((range, _)) = bounds.iter().find(|bound| !folded.contains(bound)) else { return Ok(()) };
            bail!("the model takes {range}, and the noise is made for one that does not; give both the same `ranges`");
        }
        let width = bounds.iter().map(|bound| bound.1.end).fold(self.columns.len(), usize::max);
        let way_out = if self.is_generated() {
            "use `noise`, which keeps to the ranges, or a file"
        } else {
            "if it is a gate, it may have been saved before its activation, so apply that"
        };
        let (mut samples, mut step) = (self.samples(self.steps, width, 0), 0);
        while let Some(row) = samples.step()? {
            step += 1;
            for (range, positions) in bounds {
                if let Some(sample) = row[positions.clone()].iter().find(|sample| !range.contains(sample)) {
                    bail!(
                        "`{}`, step {step}: `{}` is {sample}, but the model takes {range}; {way_out}",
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

    /// Samples per second, if its file tells.
    pub fn rate(&self) -> Option<u32> {
        if let Content::File { layout, .. } = &self.uncut().content { layout.rate() } else { None }
    }

    /// What a header calls the columns that are read.
    pub(super) fn column_names(&self) -> Option<Vec<&String>> {
        let Content::File { layout, .. } = &self.content else { return None };
        layout.headers().first().map(|names| self.columns.iter().map(|&column| &names[column]).collect_vec())
    }

    pub fn is_generated(&self) -> bool {
        matches!(self.uncut().content, Content::Generated(..))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its samples depend on the seed of a run.
    pub fn takes_seed(&self) -> bool {
        matches!(self.uncut().content, Content::Generated(Generator::Noise(None), _))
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
        if let Some(frames) = self.frames()
            && frames.width() != inputs
        {
            bail!(
                "with `{frames}`, `{}` gives {} a step, but the model has {}; a frame of N samples gives N, \
                 or N/2 + 1 under `--spectrum magnitude`, and twice that under `complex`",
                self.name,
                count(frames.width(), "number"),
                count(inputs, "input")
            );
        }
        let Content::File { layout, .. } = &self.content else { return Ok(()) };
        let hint = match self.columns.len() {
            width if width == inputs => return Ok(()),
            _ if self.steps == inputs as u64 => "each row is one step, so the file may need transposing".to_owned(),
            width if width > inputs => format!("choose {inputs} with `--columns`{}", layout.hint()),
            _ if layout.rate().is_some() => {
                "each step needs a number for every input, so cut audio into rows with `--frame` and any `--spectrum`"
                    .to_owned()
            }
            _ => "each step needs a number for every input".to_owned(),
        };
        let (width, inputs) = (count(self.columns.len(), "column"), count(inputs, "input"));
        Err(Error::new(format!("`{}` gives {width}, but the model has {inputs}; {hint}", self.name)))
    }

    fn has_changed(&self) -> Error {
        Error::new(format!("`{}` changed while it was being read; run the command again", self.name))
    }

    /// The first `steps` steps for a model of `inputs` inputs, starting over at the signal's end. Noise may depend on `seed`.
    pub fn samples(&self, steps: u64, inputs: usize, seed: u64) -> Samples<'_> {
        Samples { recording: self, rows: None, row: Vec::new(), doubles: Vec::new(), done: 0, steps, inputs, seed }
    }
}

pub struct Samples<'a> {
    recording: &'a Recording,
    rows: Option<Box<dyn Rows + 'a>>,
    row: Vec<Value>,
    /// The same row, as a generator makes it.
    doubles: Vec<f64>,
    done: u64,
    pub steps: u64,
    inputs: usize,
    seed: u64,
}

#[inline(always)]
fn fold(row: &mut [f64], bounds: &[Bound]) {
    for (range, inputs) in bounds {
        let fold = range.folding();
        row[inputs.clone()].iter_mut().for_each(|slot| *slot = fold(*slot));
    }
}

impl Rows for Samples<'_> {
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool> {
        Ok(self.step()?.map(|row| samples.extend_from_slice(row)).is_some())
    }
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
            Content::Generated(generator, bounds) => {
                self.doubles.resize(self.inputs, 0.0);
                generator.fill(self.seed, position, &mut self.doubles);
                fold(&mut self.doubles, bounds);
                self.row.extend(self.doubles.iter().copied().map(Value::Double));
            }
            Content::Framed(uncut, frames) => {
                if position == 0 {
                    let samples = Box::new(uncut.samples(uncut.steps, 1, self.seed));
                    self.rows = Some(Box::new(Analysis::new(&recording.name, samples, *frames)));
                }
                let is_read = self.rows.as_mut().expect("the first step has begun them").next(&mut self.row)?;
                assert!(is_read, "there is a step for each whole frame");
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
                    return Err(recording.has_changed());
                }
            }
        }
        Ok(Some(&self.row))
    }

    /// Tells whether the next step could be read without exact values.
    #[inline(always)]
    fn append_doubles(&mut self, numbers: &mut Numbers) -> Result<bool> {
        let (recording, start) = (self.recording, numbers.len());
        let Content::File { kept: None, is_finite, .. } = &recording.content else { return Ok(false) };
        let rows = self.rows.as_mut().filter(|_| self.done < self.steps && !self.done.is_multiple_of(recording.steps));
        let Some(is_read) = rows.and_then(|rows| rows.next_doubles(numbers)) else { return Ok(false) };
        if !is_read? || (*is_finite && !numbers.doubles()[start..].iter().fold(true, |all, of| all & of.is_finite())) {
            return Err(recording.has_changed());
        }
        self.done += 1;
        Ok(true)
    }

    /// Appends the samples of the next `steps` steps, or of as many as are left.
    #[inline(always)]
    pub fn append(&mut self, steps: u64, numbers: &mut Numbers) -> Result<()> {
        if let Content::Generated(generator, bounds) = &self.recording.content {
            let len = self.recording.steps;
            let end = self.steps.min(self.done.saturating_add(steps));
            let rows = numbers.grow((end - self.done) as usize * self.inputs).chunks_mut(self.inputs);
            for (step, row) in (std::mem::replace(&mut self.done, end)..end).zip(rows) {
                generator.fill(self.seed, if step < len { step } else { step % len }, row);
                fold(row, bounds);
            }
            return Ok(());
        }
        for _ in 0..steps {
            if self.append_doubles(numbers)? {
                continue;
            }
            let Some(row) = self.step()? else { break };
            row.iter().for_each(|sample| numbers.push(sample.clone()));
        }
        Ok(())
    }
}
