//! Makes a tape of some feedback loops. Its input is all that they read from elsewhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::flow::{Flow, Origin};
use crate::graph::Shape;
use crate::number::{Format, Matrix};
use crate::tape::{Action, Instruction, Operand, Span, Tape, Variable};

/// What it takes to start a store, in numbers stored.
const STORE: usize = 16;

pub struct Narrow {
    pub tape: Tape,
    /// That of each element of its state, and of its input.
    pub states: Vec<Origin>,
    pub inputs: Vec<Origin>,
    /// Where it has the result of an instruction of the whole tape, with each delay.
    pub results: FxHashMap<(usize, usize), Span>,
    input_registers: FxHashMap<Origin, usize>,
}

impl Narrow {
    /// `None` if there is no memory for it, or if its states would be far more work than the whole tape's.
    pub fn new(flow: &Flow<'_>, sites: &[usize]) -> Option<Self> {
        let (tape, (states, inputs, results, input_registers)) = (flow.tape.blank(), Default::default());
        let mut narrow = Self { tape, states, inputs, results, input_registers };
        let (mut delays, mut inputs) = (BTreeMap::new(), Vec::new());
        for origin in sites.iter().flat_map(|site| flow.read_by(*site)).flatten() {
            match flow.site_of(origin).filter(|site| sites.binary_search(site).is_ok()) {
                Some(site) => {
                    delays.entry(site).and_modify(|delay| *delay = origin.delay.max(*delay)).or_insert(origin.delay)
                }
                None => {
                    inputs.extend(Some(origin).filter(|origin| !flow.is_constant(origin)));
                    continue;
                }
            };
        }
        let kept = delays.iter().map(|(site, most)| most * (flow.tape.instructions[*site].result.span.len + STORE));
        if kept.sum::<usize>() > 4 * (flow.tape.state.len + STORE * flow.tape.stores.len()) {
            return None;
        }
        // The oldest comes first, so that each is stored before it is overwritten.
        let states = delays.iter().flat_map(|(site, most)| (1..=*most).rev().map(|delay| (*site, delay))).collect_vec();
        for &(site, delay) in &states {
            let Instruction { result, shape, .. } = flow.tape.instructions[site];
            let span = narrow.tape.allocate(result.span.len, result.envelope).span;
            narrow.tape.runs[0].states.push(Variable::new("", span, shape, Format::UNROUNDED.into()));
            narrow.states.extend(result.span.range().map(|register| Origin { register, delay }));
            narrow.results.insert((site, delay), span);
        }
        narrow.tape.state = Span { start: 0, len: narrow.tape.registers };
        narrow.inputs = inputs.into_iter().unique().collect();
        narrow.tape.input = narrow.tape.allocate(narrow.inputs.len(), flow.tape.envelope).span;
        narrow.input_registers = narrow.inputs.iter().copied().zip(narrow.tape.input.range()).collect();

        for &site in sites {
            let mut instruction = Instruction { is_guarded: false, ..flow.tape.instructions[site].clone() };
            let spans = flow.read_by(site).collect_vec();
            let spans: Vec<Span> = spans.iter().map(|of| narrow.span(flow, of, &instruction)).collect::<Option<_>>()?;
            instruction.action.operands_mut().iter_mut().zip(spans).for_each(|(operand, span)| operand.span = span);
            let span = narrow.push(instruction);
            narrow.results.insert((site, 0), span);
        }
        let store =
            |&(site, delay): &(usize, usize)| (narrow.results[&(site, delay - 1)], narrow.results[&(site, delay)]);
        narrow.tape.stores = states.iter().map(store).collect();
        narrow.tape.readout_from = narrow.tape.instructions.len();
        Some(narrow)
    }

    fn push(&mut self, instruction: Instruction) -> Span {
        let result = self.tape.allocate(instruction.result.span.len, instruction.result.envelope);
        self.tape.instructions.push(Instruction { result, ..instruction });
        result.span
    }

    /// Neighbouring registers that hold `origins` for `reader`.
    fn span(&mut self, flow: &Flow<'_>, origins: &[Origin], reader: &Instruction) -> Option<Span> {
        let constants = origins.iter().filter(|origin| flow.is_constant(origin)).collect_vec();
        let mut of_constants = Span { start: 0, len: 0 };
        if !constants.is_empty() {
            let values = Matrix::new(1, constants.len(), |at| (flow.constant)(constants[at].register)).ok()?;
            of_constants = self.tape.constant(Arc::new(values)).span;
        }
        let mut constants = of_constants.range();
        // Each with the value that it is a part of.
        let place = |origin: &Origin| match self.input_registers.get(origin) {
            Some(register) => Some((*register, self.tape.input)),
            None if flow.is_constant(origin) => Some((constants.next()?, of_constants)),
            None => {
                let site = flow.site_of(*origin)?;
                let whole = self.results[&(site, origin.delay)];
                Some((whole.start + origin.register - flow.tape.instructions[site].result.span.start, whole))
            }
        };
        let places: Vec<(usize, Span)> = origins.iter().map(place).collect::<Option<_>>()?;
        let span = Span { start: places[0].0, len: places.len() };
        if places.iter().zip(span.range()).all(|(place, register)| *place == (register, places[0].1)) {
            return Some(span);
        }
        let wholes = places.iter().map(|place| place.1).dedup().unique_by(|whole| whole.start);
        let parts = wholes.map(|whole| Operand::new(whole, flow.tape.envelope)).collect();
        Some(self.push(Instruction {
            action: Action::Move { parts, registers: places.iter().map(|place| place.0 as u32).collect() },
            format: Format::UNROUNDED,
            result: Operand::new(span, flow.tape.envelope),
            shape: Shape::Vector(span.len),
            can_be_invalid: false,
            ..reader.clone()
        }))
    }
}
