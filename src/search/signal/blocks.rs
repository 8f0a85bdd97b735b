//! Reads some recordings in step with each other, a block at a time, with the rows of their reference.

use std::ops::Range;

use itertools::Itertools;

use crate::base::error::Result;
use crate::cell::{Span, Tape, Variable};
use crate::exec::{self, Abort, Batches, Engine, Isa, Output};
use crate::number::Numbers;
use crate::search::effort::step_work;
use crate::search::spool::{RunName, SharedBatch, Widths};
use crate::search::{Budget, Criterion, Search, Yardstick};
use crate::task::{Samples, Signal};

/// A block has at most so many numbers, which stay in the cache, and so much work, which may be in vain.
const MOST_NUMBERS: usize = 1 << 14;
const MOST_WORK: u64 = 4_000_000;
/// A reference's rows are shared if they are this short, or if each number takes more work to make than to keep.
const SHORT_ROW: usize = 64;
const WORK_TO_KEEP: u64 = 128;

/// What a run is compared with.
#[derive(Clone, Copy)]
pub enum Reference<'a> {
    /// With its name, if other searches may share it.
    Run(&'a dyn Batches, Option<&'a RunName>, Widths),
    Recorded(&'a Signal),
}

/// The watched variables of a run, and how it is read.
pub struct Watch {
    /// The span of each is its place in a row. With it, whether it has a value before the first step.
    pub variables: Vec<(Variable, bool)>,
    /// Where the tape keeps each.
    pub registers: Vec<Span>,
    /// Of a row.
    pub width: usize,
    pub step_work: u64,
}

impl Watch {
    pub fn new(search: &Search, tape: &Tape) -> Self {
        let run = &tape.runs[0];
        let watched = match search.criterion {
            Criterion::Exact => run.states.iter().filter(|state| !state.is_carried).collect_vec(),
            _ => search.watched().into_iter().filter_map(|name| run.variable(name)).collect(),
        };
        let mut watch = Self { variables: Vec::new(), registers: Vec::new(), width: 0, step_work: step_work(tape) };
        for variable in watched {
            let span = Span { start: watch.width, len: variable.span.len };
            watch.variables.push((Variable { span, ..variable.clone() }, run.has_start_value(variable)));
            watch.registers.push(variable.span);
            watch.width += span.len;
        }
        watch
    }
}

impl Search {
    /// Lends `work` the reference, and the watch on it if it is a run.
    pub(super) fn with_reference<T>(
        &self,
        budget: &Budget<'_>,
        work: impl FnOnce(Reference<'_>, Option<&Watch>) -> Result<T>,
    ) -> Result<T> {
        let tape = match &self.against {
            Some(Yardstick::Model(other)) => other.0.tape(&other.0.params, &[&self.reference()])?,
            Some(recorded) => return work(Reference::Recorded(recorded.recorded().expect("it is no model")), None),
            None => self.model.0.tape(&self.params, &[&self.reference()])?,
        };
        let watch = Watch::new(self, &tape);
        let is_worth_keeping = watch.width <= SHORT_ROW || watch.step_work / watch.width as u64 >= WORK_TO_KEEP;
        let is_shared = self.spool.is_some() && is_worth_keeping && self.engine != Engine::Reference;
        let name = is_shared.then(|| self.run_name(&watch));
        let widths = Widths { samples: tape.input.len, row: watch.width, state: tape.state.len };
        exec::with_batches(&tape, self.settings(budget), &watch.registers, |run| {
            work(Reference::Run(run, name.as_ref(), widths), Some(&watch))
        })
    }

    fn run_name(&self, watch: &Watch) -> RunName {
        let (reference, against) = (self.reference(), self.against.as_ref().map(Yardstick::digest));
        let seed = self.reference_seed();
        let (task, repeat, registers) = (self.the_task().digest, self.options.repeat, &watch.registers);
        RunName {
            network: format!("{} {}", self.model.0.digest, self.params),
            rest: format!("{task} {repeat} {against:?} {reference} {seed:?} {registers:?}"),
        }
    }
}

enum Reader<'a> {
    Run(SharedBatch<'a>),
    Recorded(Vec<Samples<'a>>),
}

pub struct Blocks<'a> {
    readers: Vec<Samples<'a>>,
    reference_reader: Reader<'a>,
    /// Those of the latest block, for each recording.
    pub samples: Vec<Numbers>,
    pub reference: Vec<Output>,
    /// The steps of the longest recording: how many it has, and how many have been read.
    steps: u64,
    done: u64,
    longest_block: u64,
}

impl<'a> Blocks<'a> {
    /// Up to step `last`. Until the first block, `reference` has the row of the start state, if there is one.
    pub fn new(
        search: &'a Search,
        reference: Reference<'a>,
        recordings: Range<usize>,
        last: u64,
        step_work: u64,
    ) -> Result<Self, Abort> {
        let count = recordings.len();
        let readers = recordings.clone().map(|recording| search.samples(recording, last)).collect_vec();
        let mut outputs = vec![Output::default(); count];
        let reference_reader = match reference {
            Reference::Run(batches, name, widths) => {
                let mut batch = batches.batch(count);
                batch.start(&mut outputs)?;
                Reader::Run(SharedBatch::new(batch, search.spool.as_ref().zip(name), recordings, widths))
            }
            Reference::Recorded(recorded) => {
                let width = recorded.typical().columns.len();
                let reader = |index| recorded.recording(index).samples(search.steps_of(index, last), width, 0);
                Reader::Recorded(recordings.map(reader).collect())
            }
        };
        let graph = &search.model.0.graph;
        let watched: usize = search.watched().into_iter().filter_map(|name| Some(graph.shape_of(name)?.len())).sum();
        let fits = MOST_NUMBERS / (count * (graph.inputs + 2 * watched));
        Ok(Self {
            steps: readers.iter().map(|reader| reader.steps).max().unwrap_or(0),
            readers,
            reference_reader,
            samples: vec![Numbers::default(); count],
            reference: outputs,
            done: 0,
            longest_block: (fits as u64).min(MOST_WORK / step_work).max(1),
        })
    }

    /// Reads on, but not past step `last`, and tells how many steps that was. Blocks start short, since most failures
    /// come early.
    pub fn read(&mut self, last: u64) -> Result<u64, Abort> {
        let steps = self.steps.min(last).saturating_sub(self.done).min(1 + self.done / 4).min(self.longest_block);
        for (reader, samples) in self.readers.iter_mut().zip(&mut self.samples) {
            samples.clear();
            let mut read = Ok(());
            // Noise is drawn in vectors.
            Isa::best().run(
                #[inline(always)]
                || read = reader.append(steps, samples),
            );
            read?;
        }
        self.reference.iter_mut().for_each(|output| output.rows.clear());
        match &mut self.reference_reader {
            Reader::Run(batch) => batch.read(&self.samples, &mut self.reference)?,
            Reader::Recorded(readers) => {
                for (reader, output) in readers.iter_mut().zip(&mut self.reference) {
                    reader.append(steps, &mut output.rows)?;
                    output.rows.forget_digits();
                }
            }
        }
        self.done += steps;
        Ok(steps)
    }
}
