//! Chooses and runs the kernels that compute in a carrier.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::broadcast::Broadcast;
use super::call::{Call, Outcome};
use super::carrier::{Carrier, has_nan};
use super::fallback::Fallbacks;
use super::method::Method;
use super::product::Product;
use super::scale::Scale;
use super::simd::Isa;
use super::squash::Squash;
use super::stochastic::Stochastic;
use super::table::Table;
use super::weigh::{Weigher, weigher};
use super::{fold, loops, matrices};
use crate::exec::domain::in_doubles;
use crate::number::double::DoubleRounding;
use crate::number::random::Stream;
use crate::number::{Envelope, Family, Fixed, Format, Function, Matrix, Op, Overflow, Quantizer, StandIn};
use crate::tape::{Action, Instruction, Lines, Operand, Span, Tape};

/// How many times as long as a quick kernel in `f32` an operation takes in pairs of doubles, and without a kernel.
const IN_PAIRS: usize = 16;
const ONE_BY_ONE: usize = 100;
/// For fewer elements than this, a table is quicker than an estimate.
const ESTIMATES_FROM: usize = 32;

enum Kernel<T> {
    Map(Broadcast<T>),
    /// With its number of terms.
    Product(usize, Box<Method<T>>),
    Lookup(Op, Arc<Table>, Option<Box<Squash>>),
    Squash(Op, Box<Squash>),
    /// In plain fp64, and then shaken.
    ShakenSquash(Op, Box<(Squash, DoubleRounding)>),
    MatVec(Box<Product<T>>),
    Fold(loops::Map<T>, Lines),
    Select(Box<[Operand; 3]>),
    Stochastic(Box<Stochastic>),
    Scale(Box<Scale>),
}

struct Site<T> {
    kernel: Kernel<T>,
    /// The first and the last.
    operands: [Span; 2],
    /// Whether a NaN can be a fault.
    doubts_nan: bool,
}

/// The quick kernel, if any, for each instruction of a tape.
pub struct Kernels<T> {
    kernels: Vec<Option<Site<T>>>,
    pub isa: Isa,
}

/// An accumulator in fixed point that holds every product and every sum, as int32 does of int8, need not round.
fn grid_of_sums([a, b]: [Envelope; 2], terms: usize, grid: &DoubleRounding) -> DoubleRounding {
    let sums = Envelope::of_result(Op::Mul, a, b).of_sum(terms + 1);
    let is_signed = matches!(grid.format.family, Family::Fixed(Fixed { signed: true, .. }));
    if is_signed && sums.within(&Envelope::of(&grid.format)) {
        DoubleRounding::new(&Format::EXACT)
    } else {
        grid.clone()
    }
}

impl<T: Carrier> Kernels<T> {
    pub fn plan(tape: &Tape, grids: &[DoubleRounding], isa: Isa) -> Self {
        let mut tables = FxHashMap::default();
        let mut plan = |instruction: &Instruction, grid: &DoubleRounding| match instruction.action {
            Action::Scale { scaled, columns, .. } => {
                Some(Kernel::Scale(Box::new(Scale { quantizer: Quantizer::new(&scaled), columns })))
            }
            Action::Map(Op::Copy, [a, _]) if instruction.format.is_stochastic() => {
                let suits = !instruction.can_be_invalid && a.span.len == instruction.result.span.len;
                Some(Kernel::Stochastic(Box::new(Stochastic::new(grid).filter(|_| suits)?)))
            }
            Action::Select(operands) => Some(Kernel::Select(Box::new(operands))),
            _ if instruction.format.is_stochastic() => None,
            Action::Fold(op, _, lines) if instruction.format.stand_in == Some(StandIn::ShakenDouble) => {
                Some(Kernel::Fold(loops::shaken(isa, op)?, lines))
            }
            Action::Map(op, operands) if instruction.format.stand_in == Some(StandIn::ShakenDouble) => match op {
                Op::Function(function) if function != Function::Sqrt => {
                    let plain = DoubleRounding::new(&Format::FP64);
                    Some(Kernel::ShakenSquash(op, Box::new((Squash::new(function, &plain)?, plain))))
                }
                _ => Some(Kernel::Map(Broadcast::new(loops::shaken(isa, op)?, &operands, instruction.shape))),
            },
            _ if instruction.format.stand_in.is_some() => None,
            Action::Map(op @ Op::Function(Function::Sqrt), operands @ [a, _])
                if !instruction.can_be_invalid
                    && let Some(method) = Method::for_map(op, a.envelope, a.envelope, grid) =>
            {
                Some(Kernel::Map(Broadcast::new(loops::map(isa, op, &method), &operands, instruction.shape)))
            }
            // A wrapped exponential can be too large to compute, which a table cannot report.
            Action::Map(Op::Function(function), _)
                if function.is_exponential() && instruction.format.overflow == Overflow::Wrap =>
            {
                None
            }
            Action::Map(op @ Op::Function(function), [a, _]) => {
                let table = tables
                    .entry((op, a.envelope, instruction.format))
                    .or_insert_with(|| Table::new::<T>(&a.envelope).map(Arc::new));
                match table.clone().filter(|_| instruction.result.envelope.within(&Envelope::F32)) {
                    Some(table) => {
                        let rough = Squash::rough(function, &a.envelope, grid).or_else(|| Squash::new(function, grid));
                        let rough = rough.filter(|_| !instruction.can_be_invalid);
                        Some(Kernel::Lookup(op, table, rough.map(Box::new)))
                    }
                    None if instruction.can_be_invalid => None,
                    None => Some(Kernel::Squash(op, Box::new(Squash::new(function, grid)?))),
                }
            }
            _ if instruction.can_be_invalid => None,
            Action::Map(op, operands @ [a, b]) => {
                let map = loops::map(isa, op, &Method::for_map(op, a.envelope, b.envelope, grid)?);
                Some(Kernel::Map(Broadcast::new(map, &operands, instruction.shape)))
            }
            Action::MatVec { matrix, vector, fma } => {
                let matrix = &tape.matrices[matrix];
                let grid = grid_of_sums([matrix.envelope, vector.envelope], matrix.columns, grid);
                let product = Product::new(matrix, vector.envelope, instruction.result.envelope, fma, &grid)?;
                Some(Kernel::MatVec(Box::new(product)))
            }
            Action::Product { operands: [a, b], terms, fma, .. } => {
                let grid = grid_of_sums([a.envelope, b.envelope], terms, grid);
                let method = Method::for_dot(a.envelope, b.envelope, instruction.result.envelope, fma, &grid)?;
                Some(Kernel::Product(terms, Box::new(method)))
            }
            Action::Fold(op, terms, lines) => {
                let totals = instruction.result.envelope.union(terms.envelope);
                Some(Kernel::Fold(loops::map(isa, op, &Method::for_map(op, totals, terms.envelope, grid)?), lines))
            }
            Action::Fma(_) | Action::Move { .. } | Action::Lookup(_) => None,
        };
        let with_operands = |(instruction, grid): (&Instruction, &DoubleRounding)| {
            let operands = instruction.operands();
            Some(Site {
                kernel: plan(instruction, grid)?,
                operands: [operands[0].span, operands[operands.len() - 1].span],
                doubts_nan: instruction.can_be_invalid,
            })
        };
        Self { kernels: tape.instructions.iter().zip(grids).map(with_operands).collect(), isa }
    }

    /// For a product in a block, one side of which is `matrix`, and the other within `values`.
    pub fn weigher(
        &self,
        product: &Instruction,
        matrix: &Arc<Matrix>,
        values: Envelope,
        grid: &DoubleRounding,
    ) -> Option<Weigher<T>> {
        weigher(self.isa, product, matrix, values, &grid_of_sums([matrix.envelope, values], matrix.columns, grid))
    }

    pub fn has(&self, site: usize) -> bool {
        self.kernels[site].is_some()
    }

    /// About how long a step takes, where a quick operation in `f32` takes 1.
    pub fn time(&self, tape: &Tape, fallbacks: &Fallbacks) -> usize {
        let each = |site: usize| match (self.has(site), fallbacks.has(site)) {
            (true, _) => size_of::<T>() / size_of::<f32>(),
            (_, true) => IN_PAIRS,
            _ => ONE_BY_ONE,
        };
        tape.instructions.iter().enumerate().map(|(site, instruction)| each(site) * instruction.cost()).sum()
    }

    /// Copies `new` over `old`, and tells whether that changed anything.
    pub fn store(&self, old: &mut [T], new: &[T]) -> bool {
        loops::store(self.isa, old, new)
    }

    /// Runs the kernel of `site`, if it has one. `function` computes what a table lacks, or an approximation leaves in doubt.
    #[inline(always)]
    pub fn run(&self, site: usize, call: &mut Call<'_, T>, function: impl Fn(Op, T) -> T) -> Option<Outcome> {
        let Site { kernel, operands: [a, b], doubts_nan } = self.kernels[site].as_ref()?;
        let (a, b, lanes) = (call.numbers(*a), call.numbers(*b), call.lanes);
        let result = &mut *call.result;
        match kernel {
            Kernel::Map(map) if lanes == 1 => map.run_alone([a, b], result),
            Kernel::Map(map) => map.run_side_by_side([a, b], result),
            // Side by side, both factors of a term differ from lane to lane.
            Kernel::Product(..) if lanes > 1 => return None,
            Kernel::Product(terms, method) => matrices::product(self.isa, method, [a, b], *terms, result),
            Kernel::Lookup(op, table, Some(rough)) if result.len() >= ESTIMATES_FROM => {
                rough.run(self.isa, a, result, &|x| table.get(x, &|x| function(*op, x)));
            }
            Kernel::Lookup(op, table, _) => {
                table.look_up(self.isa, a, result, &|x| function(*op, x));
                if *doubts_nan && has_nan(result) {
                    return Some(Outcome::InDoubt);
                }
            }
            Kernel::Squash(op, squash) => squash.run(self.isa, a, result, &|x| function(*op, x)),
            Kernel::ShakenSquash(op, plain) => {
                plain.0.run(self.isa, a, result, &|x| in_doubles(&plain.1, *op, [&x; 3], 0).0);
                loops::shake_squashes(self.isa, *op, a, result);
            }
            Kernel::MatVec(product) => product.run(self.isa, a, result, lanes),
            Kernel::Fold(map, lines) => fold::fold(map, *lines, a, lanes, result),
            Kernel::Select(operands) => fold::select(self.isa, operands, call),
            Kernel::Stochastic(rounder) => rounder.run(self.isa, a, call.streams, result),
            Kernel::Scale(scale) => scale.run(self.isa, a, lanes, call.streams, result),
        }
        Some(Outcome::Changed)
    }

    pub(super) fn table(&self, site: usize) -> Option<Arc<Table>> {
        if let Kernel::Lookup(_, table, _) = &self.kernels[site].as_ref()?.kernel { Some(table.clone()) } else { None }
    }

    /// Whether [`Self::run_rows`] can run `site`.
    pub fn runs_rows(&self, site: usize) -> bool {
        let kernel = self.kernels[site].as_ref().map(|site| &site.kernel);
        matches!(kernel, Some(Kernel::Map(_) | Kernel::Product(..) | Kernel::Stochastic(_) | Kernel::Scale(_)))
    }

    /// `addend + outer(column, row)`, in the carrier's own arithmetic.
    pub fn add_outer(&self, addend: &[T], factors: [&[T]; 2], result: &mut [T]) {
        matrices::add_outer(self.isa, addend, factors, result);
    }

    /// `decayed = decay * rows` and `decayed @ vector`, in the carrier's own arithmetic. Tells whether it could do all the rows.
    pub fn decay_and_multiply(&self, decay: T, [rows, vector]: [&[T]; 2], [decayed, result]: [&mut [T]; 2]) -> bool {
        self.isa.product(rows, Some((decay, decayed)), vector, result) == result.len()
    }

    /// Computes some rows of one word's result, from what they need of the operands. Any stream starts at their first element.
    #[inline]
    pub fn run_rows(&self, site: usize, [a, b]: [&[T]; 2], streams: &[Stream], result: &mut [T]) {
        match self.kernels[site].as_ref().map(|site| &site.kernel) {
            Some(Kernel::Map(map)) => map.run_alone([a, b], result),
            Some(Kernel::Product(terms, method)) => matrices::product(self.isa, method, [a, b], *terms, result),
            Some(Kernel::Stochastic(rounder)) => rounder.run(self.isa, a, streams, result),
            Some(Kernel::Scale(scale)) => scale.run_alone(self.isa, a, streams, result),
            _ => unreachable!("no other kernel runs rows"),
        }
    }
}
