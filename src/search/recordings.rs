//! The recordings of a search's signal, and what `agree` and `--against` ask of them.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::against::Yardstick;
use super::finding::Finding;
use super::query::Search;
use crate::base::error::{Result, bail};
use crate::base::text::count;
use crate::graph::Shape;
use crate::judge::{Criterion, Tolerance};
use crate::model::{Model, Params};
use crate::task::{Samples, Signal};

impl Search {
    /// Fills in the defaults, and refuses whatever could not be run.
    pub(crate) fn checked(self) -> Result<Self> {
        let search = self.with_defaults()?;
        search.check_agreement()?;
        search.check_against()?;
        Ok(search)
    }

    pub(crate) fn the_signal(&self) -> &Signal {
        self.the_task().signal().expect("only the search of a signal has recordings")
    }

    /// Those that it searches.
    pub(crate) fn recordings(&self) -> Range<usize> {
        self.recordings.clone().unwrap_or(0..self.the_signal().count())
    }

    /// The same row on one of them alone.
    pub(crate) fn on_recording(&self, recording: usize) -> Self {
        self.on_recordings(recording..recording + 1)
    }

    /// A row of its own for each recording, with the recording's label. Each can be written, and checked later.
    pub(crate) fn each_recording(&self) -> Result<Vec<(String, Self)>> {
        let Some(signal) = self.the_task().signal() else {
            bail!("`--each-recording` is for a signal; give one with `--signal`");
        };
        let labelled = |recording| {
            self.admit_alone(recording)?;
            Ok((signal.name(recording).to_owned(), self.alone(recording)))
        };
        self.recordings().map(labelled).collect()
    }

    /// One of those rows. Unlike that of [`Self::on_recording`], it ends where its recording does.
    pub(super) fn alone(&self, recording: usize) -> Self {
        let mut search = self.on_recording(recording);
        search.options.recording = Some(recording);
        search
    }

    pub(super) fn admit_alone(&self, recording: usize) -> Result<()> {
        let (task, all) = (&self.the_task().name, self.the_task().signal().map_or(0, Signal::count));
        if recording >= all {
            bail!("`{task}` has {}, so no `recording={recording}`; run the sweep again", count(all, "recording"));
        }
        let steps = self.steps_of(recording, self.first_size());
        if steps < self.first_size() {
            let name = self.the_signal().name(recording);
            bail!("`--min` is past the end of `{name}`, whose last size is {steps}; lower it");
        }
        Ok(())
    }

    /// Orders the findings of such rows, the worst first: by status, by how soon they fail, and by their SNR.
    /// Under decibels the SNR is the verdict, and comes before the step.
    pub(crate) fn merit(&self, finding: &Finding) -> impl Ord + use<> {
        let is_decibels = self.options.tolerance.as_ref().and_then(Tolerance::decibels).is_some();
        let status = (finding.first_failure().is_none(), !finding.is_stopped());
        // It has four places, and the cast saturates. NaN is the worst.
        let snr = finding.snr_db.filter(|snr| !snr.is_nan()).map(|snr| (snr * 1e4).round() as i64);
        (status, finding.first_failure().filter(|_| !is_decibels).cloned(), snr)
    }

    /// The label of the one recording that its options name.
    pub(crate) fn recording_label(&self) -> Option<&str> {
        self.options.recording.map(|recording| self.the_signal().name(recording))
    }

    /// The same row on each stretch of recordings that bring the same params, and so can share a tape.
    pub(crate) fn by_params(&self) -> Vec<Self> {
        let params = |recording| self.params_of(recording).map(|params| params.to_string());
        let mut stretches = Vec::new();
        for (_, mut stretch) in &self.recordings().chunk_by(|recording| params(*recording)) {
            let first = stretch.next().expect("a stretch has a recording");
            stretches.push(self.on_recordings(first..stretch.last().unwrap_or(first) + 1));
        }
        stretches
    }

    fn on_recordings(&self, recordings: Range<usize>) -> Self {
        let mut search = self.clone();
        let [own, other] = self.params_of(recordings.start);
        search.params = own;
        if let Some(Yardstick::Model(model)) = &mut search.against
            && model.0.params.to_string() != other.to_string()
        {
            Arc::make_mut(&mut model.0).params = other;
        }
        search.recordings = Some(recordings);
        search
    }

    /// Those of the model on one recording, and those of any model that it is judged against.
    fn params_of(&self, recording: usize) -> [Params; 2] {
        let of = |model: &Model, params| {
            model.params_for(params, self.the_signal(), recording).expect("a checked search has admitted them")
        };
        let other = if let Some(Yardstick::Model(other)) = &self.against {
            of(other, &other.0.params)
        } else {
            Params::default()
        };
        [of(&self.model, &self.params), other]
    }

    /// How many steps a recording has, up to `most`.
    pub(crate) fn steps_of(&self, recording: usize, most: u64) -> u64 {
        if self.options.repeat { most } else { most.min(self.the_signal().recording(recording).steps) }
    }

    /// The steps of a recording, up to `most`.
    pub(crate) fn samples(&self, recording: usize, most: u64) -> Samples<'_> {
        let steps = self.steps_of(recording, most);
        self.the_signal().recording(recording).samples(steps, self.model.0.graph.inputs, self.seed)
    }

    /// The same for each that it searches.
    pub(crate) fn all_samples(&self, most: u64) -> impl Iterator<Item = Samples<'_>> {
        self.recordings().map(move |recording| self.samples(recording, most))
    }

    /// The one watched variable that `flag` needs, and how many elements it has.
    fn sole_watched(&self, flag: &str) -> Result<(&str, usize)> {
        match self.watched()[..] {
            [name] => Ok((name, self.model.0.graph.shape_of(name).map_or(0, Shape::len))),
            ref names => {
                bail!("{flag} is for one variable, not {}; choose it, as in `--watch {}`", names.len(), names[0])
            }
        }
    }

    fn check_agreement(&self) -> Result<()> {
        if self.criterion != Criterion::Agree {
            return Ok(());
        }
        let (name, width) = self.sole_watched("`agree`")?;
        if self.options.level.is_some() && width > 1 {
            bail!("`--level` is for one element, and `{name}` has {width}, of which the largest decides; leave it out");
        }
        let Some(tolerance) = &self.options.tolerance else { return Ok(()) };
        if tolerance.share_of_steps().is_none() {
            bail!(
                "under `agree`, `--tolerance` is the share of steps that may differ, such as `1%`, not `{tolerance}`"
            );
        }
        if self.end().is_none() && !tolerance.is_zero() {
            bail!(
                "`--tolerance {tolerance}` is a share of all the steps, and this run has no end; give it one with `--max`"
            );
        }
        Ok(())
    }

    fn check_against(&self) -> Result<()> {
        match &self.against {
            None => Ok(()),
            Some(_) if !self.criterion.watches() => {
                bail!(
                    "`--against` is for `drift` and `agree`, not `{}`; for equal bits, use `--tolerance 0`",
                    self.criterion
                )
            }
            Some(Yardstick::Model(other)) => self.check_other_model(other),
            Some(Yardstick::Recorded(task)) => self.check_recorded(task.signal().expect("it was opened as a signal")),
        }
    }

    fn check_other_model(&self, other: &Model) -> Result<()> {
        let (name, reference) = (other.name(), self.reference());
        if other.0.inputs != self.model.0.inputs {
            bail!("`--against`: `{name}` has other `inputs` than `{}`; give both the same", self.model.name());
        }
        other.0.graph.admit(&reference).map_err(|error| error.within("`--against`"))?;
        let (own, theirs) = (&self.model.0.graph, other.0.graph.for_precision(&reference));
        for variable in self.watched() {
            let width = own.shape_of(variable).map_or(0, Shape::len);
            match theirs.shape_of(variable).map(Shape::len) {
                None => bail!("`--against`: `{name}` has no `{variable}`; `--watch` a variable that both have"),
                Some(other) if other != width => {
                    bail!("`--against`: `{variable}` has {} in `{name}`, but here {width}", count(other, "element"))
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn check_recorded(&self, recorded: &Signal) -> Result<()> {
        let (variable, width) = self.sole_watched("a recording in `--against`")?;
        let signal = self.the_signal();
        if recorded.count() != signal.count() {
            let (given, needed) = (count(recorded.count(), "recording"), signal.count());
            bail!("`--against` has {given} but the signal has {needed}; give one for each, in the same order");
        }
        for index in self.recordings() {
            let (input, output) = (signal.recording(index), recorded.recording(index));
            // A model's spectra are not those of the sound that they make, and a device's sound may be delayed.
            if input.frames().is_some() && output.rate().is_some() {
                bail!(
                    "`--against`: `{}` is audio, but under `--frame` a step is a frame; \
                     save `{variable}` as an npy with a row for each frame",
                    output.name()
                );
            }
            input.admit_rate(output).map_err(|error| error.within("`--against`"))?;
            let (name, columns, needed) = (output.name(), output.columns.len(), self.steps_of(index, self.last_size()));
            if columns != width {
                let way_out = match output.steps == width as u64 {
                    true => "each row is one step, so the file may need transposing",
                    false => "it needs a column for each, or `--watch` another variable",
                };
                let (columns, width) = (count(columns, "column"), count(width, "element"));
                bail!("`--against`: `{name}` has {columns}, but `{variable}` has {width}; {way_out}");
            }
            // Any other length is likelier a row for the start, or a delay, than a run that was cut short.
            let is_whole = output.steps == input.steps && needed <= input.steps;
            if output.steps != needed && !is_whole {
                let run = if needed == u64::MAX { "no end".to_owned() } else { count(needed as usize, "step") };
                let or = match output.steps < needed {
                    true => format!(", or end the run with `--max {}`", output.steps),
                    false => String::new(),
                };
                bail!(
                    "`--against`: `{name}` has {}, but the run on `{}` has {run}; \
                     record `{variable}` after each step, with no row for the start{or}",
                    count(output.steps as usize, "row"),
                    input.name()
                );
            }
        }
        Ok(())
    }
}
