//! The order in which a step of a signal runs when only some of its values are watched.
//!
//! Every sample is new, so nothing is gained by asking what has changed. And a large matrix can go through all its
//! instructions a strip of rows at a time, so that what lies between them stays in the nearest cache.

use itertools::Itertools;

use super::kernel::{Meets, Turn};
use crate::graph::Shape;
use crate::number::{Format, Op};
use crate::tape::{Action, Instruction, Operand, Span, Tape};

/// The fewest elements of a state that is worth taking in strips, and about how many bytes a strip of it has.
const STRIPS_FROM: usize = 1 << 10;
const STRIP_BYTES: usize = 1 << 14;
const LINE_BYTES: usize = 64;

/// Instructions that depend on neither a state nor a sample are left out, so one plain step must come first.
pub struct Schedule<N> {
    pub before: Vec<Turn<N>>,
    /// These run in turn on each strip of `height` rows, of `rows` in all.
    pub strips: Vec<Pass>,
    pub rows: usize,
    pub height: usize,
    pub after: Vec<Turn<N>>,
    /// Those of the tape that the strips have not made.
    pub stores: Vec<(Span, Span)>,
    pub readout: Vec<Turn<N>>,
}

/// One instruction, on one strip.
pub struct Pass {
    pub site: usize,
    pub operands: [Window; 2],
    pub result: Window,
    /// The name of its random bits, if it draws any.
    pub stream: Option<u64>,
    /// If one operand of this sum is an outer product that is made on the way: the other, then its column and its row.
    pub outer: Option<[Window; 3]>,
    /// If it multiplies rows by one number, and the next pass multiplies those by a vector: the number, then the rows.
    pub decay: Option<[Window; 2]>,
}

/// The registers that a strip has of a value.
#[derive(Clone, Copy)]
pub enum Window {
    /// The same ones for every strip.
    Whole(Span),
    /// Its rows, in place.
    Rows { start: usize, columns: usize },
    /// Its rows, where those of the strip before were.
    Reused { start: usize, columns: usize },
}

impl Window {
    #[inline]
    pub fn of(self, first_row: usize, rows: usize) -> Span {
        match self {
            Self::Whole(span) => span,
            Self::Rows { start, columns } => Span { start: start + first_row * columns, len: rows * columns },
            Self::Reused { start, columns } => Span { start, len: rows * columns },
        }
    }
}

/// When an instruction runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Once,
    Before,
    InStrips,
    After,
}

fn overlap(a: Span, b: Span) -> bool {
    a.start < b.range().end && b.start < a.range().end
}

fn reads(instruction: &Instruction, span: Span) -> bool {
    instruction.operands().iter().any(|operand| overlap(operand.span, span))
}

/// If each of `rows` rows of the result needs only the same row of some operands, and all of the rest: which those are.
fn operands_by_row(instruction: &Instruction, rows: usize) -> Option<[bool; 2]> {
    let has_rows = matches!(instruction.shape, Shape::Matrix(len, _) | Shape::Vector(len) if len == rows);
    match &instruction.action {
        Action::Map(_, operands) if has_rows => Some(
            operands
                .each_ref()
                .map(|operand| matches!(Meets::of(operand, instruction.shape), Meets::Each | Meets::ByRow)),
        ),
        Action::Product { columns: 1, .. } if has_rows => Some([true, false]),
        Action::Scale { scaled, columns, .. } => {
            let are_rows_apart = !scaled.has_tensor_scale() && scaled.groups(rows, *columns)[0] == rows;
            (are_rows_apart && instruction.shape == Shape::Matrix(rows, *columns)).then_some([true; 2])
        }
        _ => None,
    }
}

impl<N> Schedule<N> {
    /// `own` is the registers' format. `runs_rows` tells which instructions have a kernel for some rows, and `turns`
    /// how to run others in order.
    pub fn new(
        tape: &Tape,
        watched: &[Span],
        own: Format,
        runs_rows: impl Fn(usize) -> bool,
        turns: impl Fn(&[usize]) -> Vec<Turn<N>>,
    ) -> Self {
        let bytes = size_of::<N>();
        let matrices = tape.runs.iter().flat_map(|run| &run.states).map(|state| state.shape);
        let largest = matrices.filter(|shape| matches!(shape, Shape::Matrix(2.., 2..))).max_by_key(|shape| shape.len());
        let shape = largest.filter(|shape| shape.len() >= STRIPS_FROM).unwrap_or(Shape::Matrix(0, 1));
        let (rows, per_line) = (shape.rows(), LINE_BYTES.div_ceil(bytes));
        let stages = stages(tape, rows, runs_rows);
        let sites = |stage: Stage| stages.iter().positions(|own| *own == stage).collect_vec();
        let mut schedule = Self {
            before: turns(&sites(Stage::Before)),
            strips: Vec::new(),
            rows,
            height: (STRIP_BYTES / (bytes * shape.columns()) / per_line).max(1) * per_line,
            after: turns(&sites(Stage::After)),
            readout: turns(&(tape.readout_from..tape.instructions.len()).collect_vec()),
            stores: tape.stores.clone(),
        };
        for site in sites(Stage::InStrips) {
            schedule.add_pass(tape, site, &stages, watched, per_line);
            schedule.join_outer(tape, own);
            schedule.join_decay(tape, own);
        }
        schedule
    }

    /// Joins the last two passes if they are the update of rank one that most matrix states have.
    fn join_outer(&mut self, tape: &Tape, own: Format) -> Option<()> {
        let [.., first, second] = &mut self.strips[..] else { return None };
        let (product, sum) = (&tape.instructions[first.site], &tape.instructions[second.site]);
        let (Action::Map(Op::Mul, factors), Action::Map(Op::Add, terms)) = (&product.action, &sum.action) else {
            return None;
        };
        let meets = |operands: &[Operand; 2], how: Meets| {
            operands.iter().position(|operand| Meets::of(operand, sum.shape) == how)
        };
        let (column, row) = (meets(factors, Meets::ByRow)?, meets(factors, Meets::ByColumn)?);
        let addend =
            terms.iter().position(|term| term.span != product.result.span && term.span.len == sum.shape.len())?;
        let has_one_reader = tape.instructions.iter().filter(|reader| reads(reader, product.result.span)).count() == 1;
        let is_private = has_one_reader
            && terms[1 - addend].span == product.result.span
            && matches!(first.result, Window::Reused { .. });
        if !is_private || product.shape != sum.shape || [product.format, sum.format] != [own; 2] {
            return None;
        }
        // The sum may be overwriting a state that has a factor within it.
        if factors.iter().any(|factor| overlap(factor.span, tape.state)) {
            return None;
        }
        second.outer = Some([second.operands[addend], first.operands[column], first.operands[row]]);
        self.strips.remove(self.strips.len() - 2);
        Some(())
    }

    /// Marks the last two passes if they decay a state and read it. Together, the one's loads overlap the other's arithmetic.
    fn join_decay(&mut self, tape: &Tape, own: Format) -> Option<()> {
        let [.., first, second] = &mut self.strips[..] else { return None };
        let (decay, product) = (&tape.instructions[first.site], &tape.instructions[second.site]);
        let (Action::Map(Op::Mul, factors), Action::Product { operands: [rows, _], fma: false, .. }) =
            (&decay.action, &product.action)
        else {
            return None;
        };
        let number = factors.iter().position(|factor| factor.span.len == 1)?;
        let suits = rows.span == decay.result.span && [decay.format, product.format] == [own; 2];
        first.decay = suits.then(|| [first.operands[number], first.operands[1 - number]]);
        Some(())
    }

    /// Whether a state can be overwritten a strip at a time from here on: nothing reads its old value later, in any strip.
    fn is_done_with(&self, tape: &Tape, stages: &[Stage], state: Span) -> bool {
        let step = tape.instructions[..tape.readout_from].iter().enumerate();
        for (site, reader) in step.filter(|(site, reader)| reads(reader, state) && stages[*site] != Stage::Before) {
            let Some(pass) = self.strips.iter().find(|pass| pass.site == site) else { return false };
            let mut of_state = reader.operands().iter().zip(pass.operands).filter(|each| overlap(each.0.span, state));
            if !of_state.all(|(operand, window)| operand.span == state && matches!(window, Window::Rows { .. })) {
                return false;
            }
        }
        tape.stores.iter().all(|store| !overlap(store.0, state))
    }

    fn add_pass(&mut self, tape: &Tape, site: usize, stages: &[Stage], watched: &[Span], per_line: usize) {
        let instruction = &tape.instructions[site];
        let by_row = operands_by_row(instruction, self.rows).expect("it was chosen for that");
        let operands = [0, 1].map(|position| {
            let span = instruction.operands()[position.min(instruction.operands().len() - 1)].span;
            match self.strips.iter().find(|pass| tape.instructions[pass.site].result.span == span) {
                Some(pass) => pass.result,
                None if by_row[position] => Window::Rows { start: span.start, columns: span.len / self.rows },
                None => Window::Whole(span),
            }
        });

        let span = instruction.result.span;
        let columns = span.len / self.rows;
        let is_in_strips = |reader: usize| stages.get(reader) == Some(&Stage::InStrips);
        let readers = |span: Span| tape.instructions.iter().positions(move |reader| reads(reader, span));
        let is_seen = watched.iter().any(|watched| overlap(*watched, span)) || !readers(span).all(is_in_strips);
        let stores = self.stores.iter().copied().filter(|store| overlap(store.0, span)).collect_vec();
        let start = span.start.next_multiple_of(per_line);
        let result = match stores[..] {
            [] if !is_seen && start + self.height * columns <= span.range().end => Window::Reused { start, columns },
            [store @ (new, state)] if !is_seen && new == span && self.is_done_with(tape, stages, state) => {
                self.stores.retain(|other| *other != store);
                Window::Rows { start: state.start, columns }
            }
            _ => Window::Rows { start: span.start, columns },
        };
        let stream = instruction.format.is_stochastic().then_some(instruction.stream);
        self.strips.push(Pass { site, operands, result, stream, outer: None, decay: None });
    }
}

/// The stage of each instruction of the step.
fn stages(tape: &Tape, rows: usize, runs_rows: impl Fn(usize) -> bool) -> Vec<Stage> {
    let mut stages: Vec<Stage> = Vec::new();
    for (site, instruction) in tape.instructions[..tape.readout_from].iter().enumerate() {
        // What is raised in a branch of `where` may count at any step, and is traced through its registers.
        let by_row = operands_by_row(instruction, rows).filter(|_| runs_rows(site) && !instruction.is_guarded);
        let mut stage =
            if instruction.format.is_stochastic() || instruction.is_guarded { Stage::Before } else { Stage::Once };
        for (position, operand) in instruction.operands().iter().enumerate() {
            let earlier = &tape.instructions[..site];
            let writer = earlier.partition_point(|other| other.result.span.range().end <= operand.span.start);
            let written =
                earlier.get(writer).map(|other| other.result.span).filter(|span| overlap(*span, operand.span));
            stage = stage.max(match written.map(|span| (stages[writer], span)) {
                None if operand.span.start < tape.input.range().end => Stage::Before,
                None => Stage::Once,
                Some((Stage::InStrips, span))
                    if span == operand.span && by_row.is_some_and(|by_row| by_row[position]) =>
                {
                    Stage::InStrips
                }
                Some((Stage::InStrips, _)) => Stage::After,
                Some((stage, _)) => stage,
            });
        }
        let is_large =
            instruction.operands().iter().chain([&instruction.result]).any(|each| each.span.len >= STRIPS_FROM);
        stages.push(if stage == Stage::Before && by_row.is_some() && is_large { Stage::InStrips } else { stage });
    }
    stages
}
