//! Kernels: whole instructions as branch-free loops over machine numbers, which the compiler turns into SIMD.
//!
//! A kernel is chosen by the family of a format and by what its operands can hold, never by name.

mod carrier;
mod dot;
mod loops;
mod matrices;
mod method;
mod product;
mod rounder;
mod shortcut;
mod simd;
mod slice;
mod squash;
mod table;

use std::sync::Arc;

pub use carrier::Carrier;
use method::Method;
use product::Product;
use rustc_hash::FxHashMap;

pub use simd::{Isa, LANES};
pub use slice::round_slice;
use squash::Squash;
use table::Table;

use crate::cell::{Action, Instruction, Operand, Shape, Span, Tape};
use crate::number::{Envelope, Function, Op, Overflow, double};

enum Kernel<T> {
    Map(Op, [Operand; 2], Shape, Method<T>),
    /// With its number of terms.
    Product([Span; 2], usize, Method<T>),
    Lookup(Op, Span, Arc<Table>),
    Squash(Function, Span, Squash),
    MatVec(Box<Product<T>>, Span),
}

/// The kernel, if any, for each instruction of a tape.
pub struct Kernels<T> {
    kernels: Vec<Option<Kernel<T>>>,
    isa: Isa,
}

impl<T: Carrier> Kernels<T> {
    pub fn plan(tape: &Tape, grids: &[double::DoubleRounding], isa: Isa) -> Self {
        let mut tables = FxHashMap::default();
        let plan = |(instruction, grid): (&Instruction, &double::DoubleRounding)| match instruction.action {
            _ if instruction.format.is_stochastic() || instruction.can_be_invalid => None,
            // A wrapped exponential can be too large to compute, which a table cannot report.
            Action::Map(Op::Function(Function::Exp | Function::Expm1), _)
                if instruction.format.overflow == Overflow::Wrap =>
            {
                None
            }
            Action::Map(op @ Op::Function(function), [a, _]) => {
                let table = tables
                    .entry((op, a.envelope, instruction.format))
                    .or_insert_with(|| Table::new::<T>(&a.envelope).map(Arc::new));
                match table.clone().filter(|_| instruction.result.envelope.within(&Envelope::F32)) {
                    Some(table) => Some(Kernel::Lookup(op, a.span, table)),
                    None => Some(Kernel::Squash(function, a.span, Squash::new(function, grid)?)),
                }
            }
            Action::Map(op, [a, b]) => {
                Some(Kernel::Map(op, [a, b], instruction.shape, Method::for_map(op, a.envelope, b.envelope, grid)?))
            }
            Action::MatVec { matrix, vector, fma } => {
                let product =
                    Product::new(&tape.matrices[matrix], vector.envelope, instruction.result.envelope, fma, grid)?;
                Some(Kernel::MatVec(Box::new(product), vector.span))
            }
            Action::Product { operands: [a, b], terms, fma, .. } => {
                let method = Method::for_dot(a.envelope, b.envelope, instruction.result.envelope, fma, grid)?;
                Some(Kernel::Product([a.span, b.span], terms, method))
            }
            Action::Fma(_) | Action::Fold(..) | Action::Scale { .. } => None,
            Action::Move { .. } | Action::Select(_) | Action::Lookup(_) => None,
        };
        Self { kernels: tape.instructions.iter().zip(grids).map(plan).collect(), isa }
    }

    /// How many instructions have a kernel.
    pub fn count(&self) -> usize {
        self.kernels.iter().flatten().count()
    }

    /// Copies `new` over `old`, and tells whether that changed anything.
    pub fn store(&self, old: &mut [T], new: &[T]) -> bool {
        loops::store(self.isa, old, new)
    }

    /// Runs the kernel of `site`, if it has one. `function` computes what a table lacks, or an approximation leaves in doubt.
    pub fn run(
        &self,
        site: usize,
        registers: &[T],
        result: &mut [T],
        lanes: usize,
        function: impl Fn(Op, T) -> T,
    ) -> bool {
        let numbers = |span: &Span| &registers[span.start * lanes..][..span.len * lanes];
        match &self.kernels[site] {
            None => return false,
            Some(Kernel::Map(op, [a, b], _, method)) if matrices::is_one_piece([a, b], result.len(), lanes) => {
                loops::map(self.isa, *op, method, [numbers(&a.span), numbers(&b.span)], result)
            }
            Some(Kernel::Map(op, operands, shape, method)) => {
                let map = |operands: [&[T]; 2], result: &mut [T]| loops::map(self.isa, *op, method, operands, result);
                matrices::in_pieces(operands, *shape, (registers, result, lanes), map);
            }
            // Side by side, both factors of a term differ from lane to lane.
            Some(Kernel::Product(..)) if lanes > 1 => return false,
            Some(Kernel::Product(operands, terms, method)) => {
                matrices::product(self.isa, method, operands.each_ref().map(numbers), *terms, result)
            }
            Some(Kernel::Lookup(op, a, table)) => table.look_up(self.isa, numbers(a), result, |x| function(*op, x)),
            Some(Kernel::Squash(which, a, squash)) => {
                squash.run(self.isa, *which, numbers(a), result, |x| function(Op::Function(*which), x))
            }
            Some(Kernel::MatVec(product, vector)) => product.run(self.isa, numbers(vector), result, lanes),
        }
        true
    }
}
