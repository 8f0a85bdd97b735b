//! Lays out the work of a block on one machine, in which each register is a *row* with a lane for each step.
//!
//! A row is used again once its value has been read for the last time, so that a block stays in the cache. What a state
//! remembers is kept in a *line*: the latest few numbers from before the block, and then the block's own. So the same
//! value with any delay is [`LANES`] neighbouring numbers, and a *place* is the position of the first among all numbers.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::flow::{Flow, Origin};
use super::narrow::Narrow;
use super::order::{Part, parts};
use crate::exec::fast::kernel::{Columns, LANES, Weigher};
use crate::number::{Envelope, Matrix, Value};
use crate::tape::{Action, Instruction, Span, Tape};

/// The most memory for the rows.
const MOST_BYTES: usize = 1 << 27;
/// What it takes to start an instruction, and to hand a number to a loop or from one, in operations.
const START: usize = 100;
const HANDING_OVER: usize = 4;

pub enum Task<N> {
    /// An instruction of the wide tape.
    Site(usize),
    /// From each first place to each second.
    Copy(Vec<[u32; 2]>),
    Weigh(Weigher<N>, Columns),
    /// Among [`Plan::loops`].
    Loops(usize),
}

pub struct Loops {
    pub tape: Tape,
    /// The place of each element of its state that anything reads, and of each of its input.
    pub states: Vec<Option<u32>>,
    pub inputs: Vec<u32>,
    /// What is wanted of it elsewhere, and the place for each of those elements.
    pub results: Vec<Span>,
    pub outputs: Vec<u32>,
}

pub struct Plan<N> {
    /// It has no states. Its input is that of the whole tape, and comes first.
    pub wide: Tape,
    pub loops: Vec<Loops>,
    pub tasks: Vec<Task<N>>,
    /// Where each line starts, and how many numbers it has from before the block.
    pub lines: Vec<[u32; 2]>,
    /// The place of each element of the whole tape's state, and of each that is watched.
    pub states: Vec<u32>,
    pub watched: Vec<u32>,
}

/// Gives the kernel of an instruction that multiplies these weights by numbers within an envelope, if it has one.
type Weighers<'a, N> = &'a dyn Fn(usize, &Arc<Matrix>, Envelope) -> Option<Weigher<N>>;

/// A product's kernel, if one side is constant, and which side the other is.
fn weigher<N>(flow: &Flow<'_>, site: usize, weighers: Weighers<'_, N>) -> Option<(Weigher<N>, usize)> {
    let (operands, terms, columns) = match &flow.tape.instructions[site].action {
        Action::MatVec { matrix, vector, .. } => {
            return Some((weighers(site, &flow.tape.matrices[*matrix], vector.envelope)?, 0));
        }
        Action::Product { operands, terms, columns, .. } => (operands, *terms, *columns),
        _ => return None,
    };
    let (side, weights) = flow.read_by(site).find_position(|side| side.iter().all(|of| flow.is_constant(of)))?;
    let position = |at: usize| if side == 0 { at } else { at % terms * columns + at / terms };
    let matrix =
        Matrix::new(weights.len() / terms, terms, |at| (flow.constant)(weights[position(at)].register)).ok()?;
    Some((weighers(site, &Arc::new(matrix), operands[1 - side].envelope)?, 1 - side))
}

struct Layout<'a, N> {
    flow: &'a Flow<'a>,
    plan: Plan<N>,
    /// The first register of each run of free rows, and its length.
    free: BTreeMap<usize, usize>,
    /// The rows of each instruction of the whole tape that is still to be read.
    rows: FxHashMap<usize, Span>,
    /// For each register that a state remembers, the place in its line of the block's own numbers.
    lines: BTreeMap<usize, u32>,
    /// By their bits.
    constants: FxHashMap<Vec<u64>, Span>,
}

impl<N> Plan<N> {
    /// For a tape whose numbers are doubles. `constant` gives a register after some step. `None` if blocks would gain little.
    pub fn new(
        tape: &Tape,
        (watched, reads_out): (&[Span], bool),
        constant: &dyn Fn(usize) -> Value,
        weighers: Weighers<'_, N>,
    ) -> Option<Self> {
        // To plan takes as long as a few hundred steps, so what cannot gain is told as soon as may be.
        let fits = |rows: usize| rows * LANES * size_of::<N>() <= MOST_BYTES;
        let time = |instruction: &Instruction| instruction.cost() + START;
        let gains = |of_loops: usize| 10 * of_loops <= 9 * tape.instructions.iter().map(time).sum::<usize>();
        if !tape.instructions.iter().all(|of| of.action.only_moves() || fits(4 * of.result.span.len)) {
            return None;
        }
        let flow = &Flow::new(tape, reads_out, constant)?;
        let mut weighers: FxHashMap<usize, _> =
            flow.sites.iter().filter_map(|&site| Some((site, weigher(flow, site, weighers)?))).collect();
        let is_product = |site: usize| matches!(tape.instructions[site].action, Action::Product { .. });
        let (parts, watched) =
            (parts(flow, |site| !is_product(site) || weighers.contains_key(&site)), flow.watched(watched));

        let in_loops = parts.iter().filter(|part| matches!(part, Part::Narrow(_))).flat_map(Part::sites);
        if !gains(in_loops.map(|site| time(&tape.instructions[*site])).sum()) {
            return None;
        }

        // The last part that reads each instruction's own rows.
        let mut last_reads = FxHashMap::default();
        let mut note = |origins: &[Origin], position: usize| {
            let sites = origins.iter().filter(|origin| origin.delay == 0).filter_map(|origin| flow.site_of(*origin));
            last_reads.extend(sites.dedup().map(|site| (site, position)));
        };
        for (position, part) in parts.iter().enumerate() {
            part.sites().iter().flat_map(|site| flow.read_by(*site)).for_each(|origins| note(&origins, position));
        }
        note(&watched, parts.len());
        let ending = last_reads.iter().map(|(site, position)| (*position, *site)).into_group_map();

        let mut layout = Layout::new(flow)?;
        for (position, part) in parts.iter().enumerate() {
            match part {
                Part::Wide(site) => layout.add_wide(*site, weighers.remove(site))?,
                Part::Narrow(sites) => layout.add_loops(sites, |site| last_reads.get(&site) > Some(&position))?,
            }
            part.sites().iter().for_each(|site| _ = layout.remember(tape.instructions[*site].result.span.range()));
            let unread = part.sites().iter().filter(|site| !last_reads.contains_key(site));
            for site in ending.get(&position).into_iter().flatten().chain(unread) {
                layout.rows.remove(site).into_iter().for_each(|rows| layout.release(rows));
            }
        }
        let (states, watched) = (layout.places(&flow.states)?, layout.places(&watched)?);
        let plan = Self { states, watched, ..layout.plan };
        let of_loops = |Loops { tape, inputs, outputs, .. }: &Loops| {
            tape.instructions.iter().map(time).sum::<usize>() + START + HANDING_OVER * (inputs.len() + outputs.len())
        };
        (gains(plan.loops.iter().map(of_loops).sum()) && fits(plan.wide.registers)).then_some(plan)
    }
}

fn place(register: usize) -> u32 {
    (register * LANES) as u32
}

impl<'a, N> Layout<'a, N> {
    fn new(flow: &'a Flow<'a>) -> Option<Self> {
        let (mut wide, (loops, tasks, lines, states, watched)) = (flow.tape.blank(), Default::default());
        wide.input = wide.allocate(flow.tape.input.len, flow.tape.envelope).span;
        let (plan, (free, rows, lines, constants)) =
            (Plan { wide, loops, tasks, lines, states, watched }, Default::default());
        let mut layout = Self { flow, plan, free, rows, lines, constants };
        let mut end = layout.plan.wide.registers * LANES;
        for deepest in
            flow.states.iter().sorted_by_key(|of| (of.register, !of.delay)).dedup_by(|a, b| a.register == b.register)
        {
            layout.plan.lines.push([end as u32, deepest.delay as u32]);
            layout.lines.insert(deepest.register, (end + deepest.delay) as u32);
            end += deepest.delay + LANES;
        }
        layout.plan.wide.registers = end.div_ceil(LANES);
        let is_made = |register: &usize| flow.site_of(Origin { register: *register, delay: 0 }).is_some();
        let given = layout.lines.keys().copied().filter(|register| !is_made(register)).collect_vec();
        given.into_iter().try_for_each(|register| layout.remember(register..register + 1))?;
        Some(layout)
    }

    fn take(&mut self, len: usize) -> Span {
        let Some((&start, &free)) = self.free.iter().find(|run| *run.1 >= len) else {
            return self.plan.wide.allocate(len, Envelope::ZERO).span;
        };
        self.free.remove(&start);
        self.free.extend(Some((start + len, free - len)).filter(|_| free > len));
        Span { start, len }
    }

    fn release(&mut self, Span { start, len }: Span) {
        let len = len + self.free.remove(&(start + len)).unwrap_or(0);
        match self.free.range_mut(..start).next_back() {
            Some((first, before)) if first + *before == start => *before += len,
            _ => _ = self.free.insert(start, len),
        }
    }

    fn constant(&mut self, origins: &[Origin]) -> Option<Span> {
        let values = origins.iter().map(|origin| (self.flow.constant)(origin.register)).collect_vec();
        let bits = values.iter().map(|value| value.approximate().to_bits()).collect_vec();
        if let Some(span) = self.constants.get(&bits) {
            return Some(*span);
        }
        let span = self.plan.wide.constant(Arc::new(Matrix::new(1, values.len(), |at| values[at].clone()).ok()?)).span;
        self.constants.insert(bits, span);
        Some(span)
    }

    fn place(&mut self, origin: Origin) -> Option<u32> {
        let tape = self.flow.tape;
        Some(match self.flow.site_of(origin) {
            _ if origin.delay > 0 => self.lines.get(&origin.register)?.checked_sub(origin.delay as u32)?,
            Some(site) => place(self.rows[&site].start + origin.register - tape.instructions[site].result.span.start),
            None if self.flow.is_constant(&origin) => place(self.constant(&[origin])?.start),
            None => place(origin.register - tape.input.start),
        })
    }

    fn places(&mut self, origins: &[Origin]) -> Option<Vec<u32>> {
        origins.iter().map(|origin| self.place(*origin)).collect()
    }

    /// Copies those of some registers that have lines into them.
    fn remember(&mut self, registers: std::ops::Range<usize>) -> Option<()> {
        let lines = self.lines.range(registers).map(|(register, line)| (*register, *line)).collect_vec();
        let copy = |(register, line)| Some([self.place(Origin { register, delay: 0 })?, line]);
        let copies: Vec<_> = lines.into_iter().map(copy).collect::<Option<_>>()?;
        self.plan.tasks.extend(Some(copies).filter(|copies| !copies.is_empty()).map(Task::Copy));
        Some(())
    }

    /// Neighbouring rows that hold `origins`. Any that are taken for this are added to `borrowed`.
    fn span(&mut self, origins: &[Origin], borrowed: &mut Vec<Span>) -> Option<Span> {
        if origins.iter().all(|origin| self.flow.is_constant(origin)) {
            return self.constant(origins);
        }
        let places = self.places(origins)?;
        let span = Span { start: places[0] as usize / LANES, len: places.len() };
        if places.iter().copied().eq(span.range().map(place)) {
            return Some(span);
        }
        let span = self.take(span.len);
        self.plan
            .tasks
            .push(Task::Copy(places.into_iter().zip(span.range()).map(|(from, to)| [from, place(to)]).collect()));
        borrowed.push(span);
        Some(span)
    }

    fn add_wide(&mut self, site: usize, weigher: Option<(Weigher<N>, usize)>) -> Option<()> {
        let (whole, read) = (&self.flow.tape.instructions[site], self.flow.read_by(site).collect_vec());
        let result = self.take(whole.result.span.len);
        self.rows.insert(site, result);
        if let Some((weigher, side)) = weigher {
            let (places, first) = (self.places(&read[side])?, place(result.start) as usize);
            let columns = match whole.action {
                Action::Product { terms, columns, .. } if side == 1 => {
                    let places = (0..places.len()).map(|at| places[at % terms * columns + at / terms]).collect();
                    Columns { places, first, strides: [columns * LANES, LANES] }
                }
                Action::Product { columns, .. } => Columns { places, first, strides: [LANES, columns * LANES] },
                _ => Columns { places, first, strides: [LANES, 0] },
            };
            self.plan.tasks.push(Task::Weigh(weigher, columns));
            return Some(());
        }
        let (mut instruction, mut borrowed) = (Instruction { is_guarded: false, ..whole.clone() }, Vec::new());
        let mut spans: Vec<Span> = Vec::new();
        for (position, origins) in read.iter().enumerate() {
            let is_twice = position > 0 && read[0] == *origins;
            spans.push(if is_twice { spans[0] } else { self.span(origins, &mut borrowed)? });
        }
        instruction.action.operands_mut().iter_mut().zip(spans).for_each(|(operand, span)| operand.span = span);
        instruction.result.span = result;
        self.plan.tasks.push(Task::Site(self.plan.wide.instructions.len()));
        self.plan.wide.instructions.push(instruction);
        self.plan.wide.readout_from += 1;
        borrowed.into_iter().for_each(|span| self.release(span));
        Some(())
    }

    fn add_loops(&mut self, sites: &[usize], is_read_later: impl Fn(usize) -> bool) -> Option<()> {
        let narrow = Narrow::new(self.flow, sites)?;
        let (mut results, mut outputs) = (Vec::new(), Vec::new());
        for &site in sites {
            let span = self.flow.tape.instructions[site].result.span;
            if is_read_later(site) || self.lines.range(span.range()).next().is_some() {
                let rows = self.take(span.len);
                self.rows.insert(site, rows);
                results.push(narrow.results[&(site, 0)]);
                outputs.extend(rows.range().map(place));
            }
        }
        let (states, inputs) = (narrow.states.iter().map(|of| self.place(*of)).collect(), self.places(&narrow.inputs)?);
        self.plan.tasks.push(Task::Loops(self.plan.loops.len()));
        self.plan.loops.push(Loops { tape: narrow.tape, states, inputs, results, outputs });
        Some(())
    }
}
