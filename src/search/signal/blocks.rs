//! Reads some recordings in step with each other, a block at a time, with the rows that they are judged by.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use crate::base::error::Result;
use crate::exec::{self, Abort, Batches, Engine, Isa, LANES, Output};
use crate::judge::Watched;
use crate::number::{Envelope, Numbers, Precision};
use crate::search::effort::step_work;
use crate::search::spool::{RunName, SharedBatch, Widths};
use crate::search::{Budget, Search, Yardstick};
use crate::tape::Tape;
use crate::task::{Samples, Signal};

/// A block has at most so many numbers, which stay in the cache, and so much work, which may be in vain.
const MOST_NUMBERS: usize = 1 << 14;
const MOST_WORK: u64 = 4_000_000;
/// A model whose steps are dear takes so many singly, before its blocks fill the lanes.
const FIRST_STEPS: u64 = 3;
/// With less work in a block than this, handing some to another thread gains nothing.
const WORK_TO_SPREAD: u64 = 500_000;
/// A reference's rows are shared if they are this short, or if each number takes more work to make than to keep.
const SHORT_ROW: usize = 64;
const WORK_TO_KEEP: u64 = 128;

/// Something that gives a row for each step.
pub struct Source<'a> {
    origin: Origin<'a>,
    /// Its spans are places in a row.
    pub watched: Watched,
    pub width: usize,
    pub step_work: u64,
    is_in_doubles: bool,
}

enum Origin<'a> {
    /// With its name, if other searches may share it.
    Run(&'a dyn Batches, Option<RunName>, Widths),
    Recorded(&'a Signal),
}

impl Search {
    /// Lends `work` the run of `tape`. `shared_as` is its precision, if it is a reference that other searches may want.
    pub(super) fn with_source<T>(
        &self,
        tape: &Tape,
        shared_as: Option<&Precision>,
        budget: &Budget<'_>,
        work: impl FnOnce(&Source<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut watched = self.watched_in(&tape.runs[0]);
        let registers = watched.pack();
        let (width, step_work) = (registers.iter().map(|span| span.len).sum(), step_work(tape));
        let is_worth_keeping = width <= SHORT_ROW || step_work / width as u64 >= WORK_TO_KEEP;
        let is_shared = self.spool.is_some() && is_worth_keeping && self.engine != Engine::Reference;
        let name = shared_as.filter(|_| is_shared).map(|precision| RunName {
            network: format!("{} {}", self.model.0.digest, self.params),
            rest: format!("{} {precision} {:?} {registers:?}", self.reference_name(), precision.format.stand_in),
        });
        let is_in_doubles = tape.envelope.within(&Envelope::F64);
        let widths = Widths { samples: tape.input.len, row: width, state: tape.state.len };
        exec::with_batches(tape, self.settings(budget), &registers, watched.needs_readout, |run| {
            work(&Source { origin: Origin::Run(run, name, widths), watched, width, step_work, is_in_doubles })
        })
    }

    /// Lends `work` what the run `own` is judged by: nothing, the reference, or that and its shadow.
    pub(super) fn with_references<T>(
        &self,
        own: &Source<'_>,
        budget: &Budget<'_>,
        work: impl FnOnce(&[&Source<'_>]) -> Result<T>,
    ) -> Result<T> {
        let (model, params) = match &self.against {
            _ if !self.criterion.compares() => return work(&[]),
            None => (&self.model.0, &self.params),
            Some(Yardstick::Model(other)) => (&other.0, &other.0.params),
            Some(recorded) => {
                let recorded = recorded.recorded().expect("it is no model");
                let (watched, width) = (own.watched.recorded(), recorded.typical().columns.len());
                return work(&[&Source {
                    origin: Origin::Recorded(recorded),
                    watched,
                    width,
                    step_work: 0,
                    is_in_doubles: true,
                }]);
            }
        };
        let stand_in = self.stand_in();
        let precision = &stand_in.precision;
        self.with_source(&*model.tape(params, &[precision])?, Some(precision), budget, |reference| {
            let Some(precision) = &stand_in.shadow else { return work(&[reference]) };
            self.with_source(&*model.tape(params, &[precision])?, Some(precision), budget, |shadow| {
                work(&[reference, shadow])
            })
        })
    }

    /// All that sets one reference of a network apart from another, but for the rung.
    pub(super) fn reference_name(&self) -> String {
        let (given, against) = (self.options.reference.as_ref(), self.against.as_ref().map(Yardstick::digest));
        let takes_seed = self.the_signal().takes_seed() || given.is_some_and(Precision::is_stochastic);
        let (given, seed) = (given.map(Precision::to_string), takes_seed.then_some(self.seed));
        format!("{} {} {against:?} {given:?} {seed:?}", self.the_task().digest, self.options.repeat)
    }
}

enum Reader<'a> {
    Run(SharedBatch<'a>),
    Recorded(Vec<Samples<'a>>),
}

pub struct Blocks<'a> {
    sample_readers: Vec<Samples<'a>>,
    readers: Vec<Reader<'a>>,
    /// Those of the latest block, for each recording.
    samples: Vec<Numbers>,
    /// Likewise, for each source.
    pub outputs: Vec<Vec<Output>>,
    /// The steps of the longest recording: how many it has, and how many have been read.
    steps: u64,
    done: u64,
    longest_block: u64,
    step_work: u64,
    /// Whether a block has a step for each lane even if that is more than it otherwise would.
    fills_lanes: bool,
    /// Whether its runs are shared among threads.
    is_spread: bool,
}

impl<'a> Blocks<'a> {
    /// Up to step `last`. Until the first block, each run has put out the row of its start state.
    pub fn new(
        search: &'a Search,
        sources: &[&'a Source<'a>],
        recordings: Range<usize>,
        last: u64,
    ) -> Result<Self, Abort> {
        let count = recordings.len();
        let sample_readers = recordings.clone().map(|recording| search.samples(recording, last)).collect_vec();
        let mut outputs = vec![vec![Output::default(); count]; sources.len()];
        let mut readers = Vec::new();
        for (source, outputs) in sources.iter().zip(&mut outputs) {
            readers.push(match &source.origin {
                Origin::Run(batches, name, widths) => {
                    let mut batch = batches.batch(count);
                    batch.start(outputs)?;
                    let shared = search.spool.as_ref().zip(name.as_ref());
                    Reader::Run(SharedBatch::new(batch, shared, recordings.clone(), *widths))
                }
                Origin::Recorded(recorded) => {
                    let reader =
                        |index| recorded.recording(index).samples(search.steps_of(index, last), source.width, 0);
                    Reader::Recorded(recordings.clone().map(reader).collect())
                }
            });
        }
        let numbers = search.model.0.graph.inputs + sources.iter().map(|source| source.width).sum::<usize>();
        let step_work = sources.iter().fold(1, |work, source| source.step_work.saturating_add(work));
        let is_in_doubles = sources.iter().all(|source| source.is_in_doubles) && search.engine != Engine::Reference;
        Ok(Self {
            fills_lanes: is_in_doubles && count == 1 && numbers <= MOST_NUMBERS,
            // A thread that waits for another would take up a whole other row.
            is_spread: search.spool.is_none() && search.recordings().len() == 1 && rayon::current_num_threads() > 1,
            step_work,
            steps: sample_readers.iter().map(|reader| reader.steps).max().unwrap_or(0),
            sample_readers,
            readers,
            samples: vec![Numbers::default(); count],
            outputs,
            done: 0,
            longest_block: ((MOST_NUMBERS / (count * numbers)) as u64).min(MOST_WORK / step_work).max(1),
        })
    }

    /// Reads on, but not past step `last`, and tells how many steps that was. Blocks start short, since most failures
    /// come early.
    pub fn read(&mut self, last: u64) -> Result<u64, Abort> {
        let (usual, lanes) = ((1 + self.done / 4).min(self.longest_block), LANES as u64);
        let is_dear = self.longest_block < lanes && self.done >= FIRST_STEPS;
        let block =
            if self.fills_lanes && (is_dear || usual >= lanes) { lanes.max(usual - usual % lanes) } else { usual };
        let steps = self.steps.min(last).saturating_sub(self.done).min(block);
        for (reader, samples) in self.sample_readers.iter_mut().zip(&mut self.samples) {
            samples.clear();
            let mut read = Ok(());
            // Noise is drawn in vectors.
            Isa::best().run(
                #[inline(always)]
                || read = reader.append(steps, samples),
            );
            read?;
        }
        let mut runs = Vec::new();
        for (reader, outputs) in self.readers.iter_mut().zip(&mut self.outputs) {
            outputs.iter_mut().for_each(|output| output.rows.clear());
            match reader {
                Reader::Run(batch) => runs.push((batch, outputs)),
                Reader::Recorded(readers) => {
                    for (reader, output) in readers.iter_mut().zip(outputs) {
                        reader.append(steps, &mut output.rows)?;
                        output.rows.forget_digits();
                    }
                }
            }
        }
        let (samples, is_spread) =
            (&self.samples, self.is_spread && steps.saturating_mul(self.step_work) >= WORK_TO_SPREAD);
        let read = |(batch, outputs): (&mut SharedBatch<'_>, &mut Vec<Output>)| batch.read(samples, outputs);
        if is_spread {
            runs.into_par_iter().with_max_len(1).try_for_each(read)
        } else {
            runs.into_iter().try_for_each(read)
        }?;
        self.done += steps;
        Ok(steps)
    }
}
