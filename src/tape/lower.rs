//! Turns a graph into a tape, deciding the format of every rounding.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bias::{self, Biased, Share};
use super::constants::{Constants, round_all, scalar};
use super::emit::{Lowered, Site};
use super::hls;
use super::instruction::{Action, Halt, Instruction, Jump, Lines, Operand, Run, Slot, Span, Tape, Variable};
use crate::base::error::{Place, Result};
use crate::base::memory;
use crate::graph::Shape;
use crate::graph::{Assignment, Graph, NodeId, Source, Start};
use crate::number::{Allowance, Envelope, Format, Matrix, Op, Precision, Role, StandIn, Storage, Value};

/// One tape that runs `graph` at each of `precisions`, side by side on the same input. The graph has admitted them.
pub fn lower(graph: &Graph, constants: &Constants, precisions: &[&Precision]) -> Result<Tape> {
    require_memory(graph, precisions)?;
    let mut tape = Tape::empty(Envelope::of_value(&Value::ONE));
    // Growing it step by step would leave its earlier copies behind.
    tape.instructions.reserve(precisions.len() * graph.nodes.len());
    let mut runs = Vec::new();
    for (position, precision) in precisions.iter().enumerate() {
        let mut run = Lowering::new(graph, constants, precision, position);
        run.states(&mut tape)?;
        runs.push(run);
    }
    tape.state = Span { start: 0, len: tape.registers };
    if graph.reads_samples {
        runs.iter_mut().for_each(|run| run.samples(&mut tape));
    } else {
        let symbol = tape.allocate(graph.inputs, Envelope::of_value(&Value::ONE));
        runs.iter_mut().for_each(|run| run.inputs.push(symbol.into()));
    }
    tape.input = Span { start: tape.state.len, len: tape.registers - tape.state.len };
    for run in &mut runs {
        run.step(&mut tape)?;
    }
    tape.readout_from = tape.instructions.len();
    let exact = for_assertions(graph, precisions[0]);
    for mut run in runs {
        run.readout(&mut tape)?;
        let run = run.assertions(&mut tape, &exact)?;
        tape.runs.push(run);
    }
    spare_shaking(&mut tape);
    Ok(tape)
}

/// Rationals that are long enough for sums of any doubles. Or if results may be irrational, shorter ones and their shadow.
fn for_assertions(graph: &Graph, precision: &Precision) -> Vec<Precision> {
    let mut nodes = graph.assertions.iter().flat_map(|assertion| &graph.nodes[assertion.nodes.clone()]);
    if nodes.any(|node| matches!(node.source, Source::Map(Op::Function(_) | Op::Pow | Op::Atan2, _))) {
        return [false, true].map(|is_shaken| Precision::rational(precision.rational_bits(), is_shaken)).into();
    }
    vec![Precision::rational(16 * precision.rational_bits(), false)]
}

/// Leaves in plain fp64 what a shaken run would take too long over: the sums within a large product, and a large matrix
/// that goes into one. What goes into these and what is made of them is shaken all the same.
fn spare_shaking(tape: &mut Tape) {
    const LONG_SUM: usize = 128;
    const LARGE_MATRIX: usize = 1 << 10;
    let multiplies_large = |instruction: &Instruction| match instruction.action {
        Action::Product { operands, .. } => operands.iter().any(|operand| operand.span.len >= LARGE_MATRIX),
        _ => false,
    };
    let has_large_product = tape.instructions.iter().any(multiplies_large);
    for instruction in &mut tape.instructions {
        let len = instruction.result.span.len;
        let is_spared = match instruction.action {
            Action::Map(op, _) => !op.makes_bits() || (has_large_product && len >= LARGE_MATRIX),
            Action::MatVec { .. } => len >= 8 || instruction.cost() > LONG_SUM,
            Action::Product { .. } | Action::Fold(..) => instruction.cost() > LONG_SUM,
            _ => false,
        };
        if is_spared && instruction.format.stand_in == Some(StandIn::ShakenDouble) {
            instruction.format = Format::FP64;
        }
    }
}

/// Refuses a step whose values one machine could not hold.
fn require_memory(graph: &Graph, precisions: &[&Precision]) -> Result<()> {
    let values: usize = graph.nodes.iter().map(|node| node.shape.len()).sum();
    let bits = precisions.iter().flat_map(|precision| precision.formats()).filter_map(|format| format.significand());
    let each = match bits.max() {
        Some(bits @ 54..) => 80 + bits as usize / 8,
        _ => size_of::<f64>(),
    };
    let bytes = values * precisions.len() * each;
    memory::require(bytes, || format!("the {values} values of one step in `{}`", precisions[0]))
}

struct Lowering<'a> {
    graph: &'a Graph,
    constants: &'a Constants,
    precision: &'a Precision,
    /// Among the runs of the tape.
    position: usize,
    /// Under `+fused`, the last place of each node's type in HLS.
    last_places: Vec<Option<i64>>,
    /// Under `+bias`, the nodes that make one product together.
    biased: FxHashMap<NodeId, Share<'a>>,
    /// Whether a shadow will be compared with this run.
    lists_jumps: bool,
    run: Run,
    inputs: Vec<Lowered>,
    /// Of each node so far.
    values: Vec<Lowered>,
    /// What the equation being lowered assigns to, the format of its operations, and that of its accumulator.
    formats: (Storage, Format, Option<Format>),
    /// How many operations have been numbered.
    operations: u64,
}

impl<'a> Lowering<'a> {
    fn new(graph: &'a Graph, constants: &'a Constants, precision: &'a Precision, position: usize) -> Self {
        let reads_samples = graph.reads_samples;
        let graph = graph.for_precision(precision);
        Self {
            graph,
            constants,
            precision,
            position,
            last_places: if precision.fused { hls::last_places(graph, precision, reads_samples) } else { Vec::new() },
            biased: if precision.bias { bias::find(graph) } else { FxHashMap::default() },
            lists_jumps: precision.role == Role::Reference,
            run: Run::default(),
            inputs: Vec::new(),
            values: Vec::new(),
            formats: (precision.format.into(), precision.format, None),
            operations: 0,
        }
    }

    fn site<'s>(&self, variable: &'s str, place: &'s Place, shape: Shape, stream: u64) -> Site<'s> {
        Site { run: self.position, variable, feeds_state: false, is_guarded: false, place, shape, stream }
    }

    fn states(&mut self, tape: &mut Tape) -> Result<()> {
        let mut allowance = Allowance::default();
        for (index, state) in self.graph.states.iter().enumerate() {
            let storage = self.precision.in_full_range().state(&state.name);
            let start = self.graph.start(index, self.constants, &mut allowance)?;
            let (start, overflowed) = round_all(&start, storage, &state.place)?;
            match &state.start {
                Start::Weight(name) if overflowed => self.run.overflowed_weights.push(name.clone()),
                Start::Formula(formula) if overflowed => self.run.overflowed_literals.push(formula.place().clone()),
                _ => {}
            }
            let span = tape.allocate(state.shape.len(), Envelope::of(&storage.format())).span;
            tape.constants.push((span, start));
            self.run.states.push(Variable::new(&state.name, span, state.shape, storage));
        }
        for (name, node) in &self.graph.carried {
            let node = &self.graph.nodes[*node];
            let storage = match node.source {
                Source::Input(_) => self.precision.in_full_range().input(name),
                _ => self.precision.variable(name),
            };
            // A one-hot input is exact, whatever its format.
            let envelope = Envelope::of(&storage.format()).union(Envelope::of_value(&Value::ONE));
            let span = tape.allocate(node.shape.len(), envelope).span;
            self.run.states.push(Variable { is_carried: true, ..Variable::new(name, span, node.shape, storage) });
        }
        Ok(())
    }

    /// The registers into which a machine rounds the samples. Those of a scaled input are in fp32.
    fn samples(&mut self, tape: &mut Tape) {
        for input in &self.graph.named_inputs {
            let format = self.precision.in_full_range().input(&input.name).format().for_constants();
            let operand = tape.allocate(input.shape.len(), Envelope::of(&format));
            self.run.samples.push(Variable::new(&input.name, operand.span, input.shape, format.into()));
            self.inputs.push(operand.into());
        }
    }

    fn scale_inputs(&mut self, tape: &mut Tape) {
        for (index, input) in self.graph.named_inputs.iter().enumerate().take(self.run.samples.len()) {
            let storage @ Storage::Scaled(_) = self.precision.input(&input.name).for_constants() else { continue };
            let place = Place::new("input", input.name.as_str());
            let singles = Lowered { rounded_to: Some(Format::FP32.into()), ..self.inputs[index] };
            let scaled = tape.round(self.site(&input.name, &place, input.shape, 0), singles, storage).operand;
            self.run.locals.push(Variable::new(&input.name, scaled.span, input.shape, storage));
            self.inputs[index] = scaled.into();
        }
    }

    fn step(&mut self, tape: &mut Tape) -> Result<()> {
        self.scale_inputs(tape);
        let graph = self.graph;
        let states: FxHashMap<&str, usize> = graph.states.iter().map(|state| state.name.as_str()).zip(0..).collect();
        let mut locals: FxHashMap<String, usize> =
            self.run.locals.iter().map(|local| local.name.clone()).zip(0..).collect();
        let mut latest: Vec<Option<NodeId>> = vec![None; states.len()];
        for equation in &graph.equations {
            let state = states.get(equation.variable.as_str());
            let variable = self.equation(tape, equation, state.is_some())?;
            if let Some(&state) = state {
                latest[state] = Some(equation.nodes.end - 1);
            } else if let Some(&local) = locals.get(&equation.variable) {
                self.run.locals[local] = variable;
            } else {
                locals.insert(equation.variable.clone(), self.run.locals.len());
                self.run.locals.push(variable);
            }
        }
        for (index, (state, node)) in graph.states.iter().zip(latest).enumerate() {
            let stream = self.next_stream();
            let Some(node) = node else { continue };
            let site = Site { feeds_state: true, ..self.site(&state.name, &state.place, state.shape, stream) };
            let mut value = self.values[node];
            if self.precision.has_store(&state.name) {
                // Unlike a plain rounding, scaling again may change a value.
                value.rounded_to.take_if(|storage| matches!(storage, Storage::Scaled(_)));
            }
            let stored = tape.round(site, value, self.precision.state(&state.name));
            tape.stores.push((stored.operand.span, self.run.states[index].span));
        }
        for (index, (name, node)) in graph.carried.iter().enumerate() {
            let value = match graph.nodes[*node].source {
                Source::Input(input) => self.inputs[input],
                _ => self.values[*node],
            };
            tape.stores.push((value.operand.span, self.run.states[states.len() + index].span));
            self.run.locals.retain(|local| local.name != *name);
        }
        Ok(())
    }

    fn readout(&mut self, tape: &mut Tape) -> Result<()> {
        let of_step = self.run.jumps.len();
        if let Some(readout) = &self.graph.readout {
            self.run.readout = Some(self.equation(tape, readout, false)?);
        }
        if let Some((halt, max_extra_steps)) = &self.graph.halt {
            let variable = self.equation(tape, halt, false)?;
            let symbol = self.graph.inputs - 1;
            self.run.halt = Some(Halt { span: variable.span, symbol, max_extra_steps: *max_extra_steps });
            self.run.locals.push(variable);
        }
        self.run.jumps[of_step..].iter_mut().for_each(|jump| jump.is_in_readout = true);
        Ok(())
    }

    /// They are worked out in each of `exact`, and are no part of the model.
    fn assertions(mut self, tape: &mut Tape, exact: &'a [Precision]) -> Result<Run> {
        if self.precision.role == Role::Reference {
            return Ok(self.run);
        }
        let (weights, nodes) = (self.run.weights.len(), self.values.len());
        self.biased.clear();
        self.lists_jumps = exact.len() > 1;
        let mut jumps = Vec::new();
        // The shadow comes first, so that the values which are kept are the plain ones.
        for precision in exact.iter().rev() {
            self.precision = precision;
            self.values.truncate(nodes);
            self.run.assertions.clear();
            for assertion in &self.graph.assertions {
                let variable = self.equation(tape, assertion, false)?;
                let last = assertion.nodes.end - 1;
                let site = self.site(&assertion.variable, &self.graph.nodes[last].place, variable.shape, 0);
                self.note_jump(tape, Op::Sign, [self.values[last].operand; 2], site);
                self.run.assertions.push(variable);
            }
            jumps.push(std::mem::take(&mut self.run.jumps));
        }
        if let [shadow, plain] = jumps.as_slice() {
            self.run.assertion_jumps = plain.iter().zip(shadow).map(|(plain, shadow)| [*plain, *shadow]).collect();
        }
        self.run.weights.truncate(weights);
        Ok(self.run)
    }

    /// Lists a jump, whose operands are looked at once the step is over.
    fn note_jump(&mut self, tape: &mut Tape, op: Op, operands: [Operand; 2], site: Site<'_>) {
        if !self.lists_jumps {
            return;
        }
        let operands = operands.map(|operand| {
            if operand.span.start >= tape.state.len {
                return operand;
            }
            // By then a state has its next value.
            let site = Site { shape: Shape::Vector(operand.span.len), ..site };
            let whole = Operand::new(operand.span, operand.envelope);
            Operand {
                repeat: operand.repeat,
                ..tape.emit(site, Action::Map(Op::Copy, [whole; 2]), Format::UNROUNDED).operand
            }
        });
        self.run.jumps.push(Jump { op, operands, len: site.shape.len(), is_in_readout: false });
    }

    /// Each operation has two streams: one for itself, and the next for the total of `@` or `sum`, or for a scaled format.
    fn next_stream(&mut self) -> u64 {
        self.operations += 1;
        2 * (self.operations - 1)
    }

    fn equation(&mut self, tape: &mut Tape, equation: &Assignment, feeds_state: bool) -> Result<Variable> {
        let (precision, name) = (self.precision, &equation.variable);
        self.formats = (precision.variable(name), precision.format_of(name), precision.accumulator(name));
        for (id, node) in equation.nodes.clone().zip(&self.graph.nodes[equation.nodes.clone()]) {
            let stream = if node.source.rounds() { self.next_stream() } else { 0 };
            let site = self.site(&equation.variable, &node.place, node.shape, stream);
            let site = Site { feeds_state, is_guarded: node.is_guarded, ..site };
            let value = match self.biased.get(&id).copied() {
                None => self.node(tape, &node.source, site)?,
                Some(Share::Sum(biased)) => self.biased_product(tape, biased, site)?,
                Some(Share::Convolution(operands)) => self.biased_convolution(tape, operands, site)?,
                Some(Share::Term) => Operand::new(Span { start: 0, len: 0 }, Envelope::ZERO).into(),
            };
            self.values.push(value);
        }
        let last = equation.nodes.end - 1;
        let storage = self.formats.0;
        Ok(Variable::new(&equation.variable, self.values[last].operand.span, self.graph.nodes[last].shape, storage))
    }

    /// The registers of a node, as each element of a result of `shape` meets them.
    fn spread(&self, node: NodeId, shape: Shape) -> Operand {
        let own = self.graph.nodes[node].shape;
        let is_column = own.rows() > 1 && own.columns() == 1;
        Operand { repeat: if is_column { shape.columns() } else { 1 }, ..self.values[node].operand }
    }

    /// The formats of an operation in this equation, and of the partial sums of a product there.
    fn inner_formats(&self) -> [Format; 2] {
        let (precision, (_, format, accumulator)) = (self.precision, self.formats);
        let inner = if precision.fused { format.unrounded() } else { format };
        [inner, accumulator.filter(|_| !precision.fused).unwrap_or(inner)]
    }

    /// As a product whose matrix has the bias as one more column, and whose vector has a 1 there.
    fn biased_product(&mut self, tape: &mut Tape, biased: Biased<'_>, site: Site<'_>) -> Result<Lowered> {
        let weights = self.weights(biased.matrix, site.place)?;
        let joined = biased.join(&weights, &*self.weights(biased.bias, site.place)?)?;
        let matrix = tape.matrices.len();
        let (rows, columns) = (weights.rows, weights.columns);
        let [first, of_bias] = biased.first_columns(columns);
        self.run.weights.extend([
            (biased.matrix.to_owned(), Slot::Columns { matrix, first, count: columns }, Shape::Matrix(rows, columns)),
            (biased.bias.to_owned(), Slot::Columns { matrix, first: of_bias, count: 1 }, Shape::Vector(rows)),
        ]);
        tape.envelope = tape.envelope.union(joined.envelope);
        tape.matrices.push(Arc::new(joined));

        let one = tape.constant(scalar(&Value::ONE)?);
        let mut parts = vec![self.values[biased.vector].operand];
        parts.insert(usize::from(!biased.is_first), one);
        let registers = parts.clone().into_iter().flat_map(|part| part.span.range());
        let longer = Site { shape: Shape::Vector(columns + 1), ..site };
        let vector = tape.gather(longer, parts, registers).operand;

        let [inner, accumulator] = self.inner_formats();
        let total = tape.emit(site, Action::MatVec { matrix, vector, fma: self.precision.fma }, accumulator);
        Ok(tape.round(site.next(), total, inner.into()))
    }

    /// Likewise, with a row of ones under the right factor.
    fn biased_convolution(&mut self, tape: &mut Tape, operands: [NodeId; 3], site: Site<'_>) -> Result<Lowered> {
        let [left, right, bias] = operands.map(|node| self.values[node].operand);
        let (rows, columns) = (site.shape.rows(), site.shape.columns());
        let terms = left.span.len / rows;
        let one = tape.constant(scalar(&Value::ONE)?);
        let row = |row: usize| left.span.range().skip(row * terms).take(terms).chain([bias.span.start + row]);
        let wider = Site { shape: Shape::Matrix(rows, terms + 1), ..site };
        let wider = tape.gather(wider, vec![left, bias], (0..rows).flat_map(row));
        let ones = std::iter::repeat_n(one.span.start, columns);
        let taller = Site { shape: Shape::Matrix(terms + 1, columns), ..site };
        let taller = tape.gather(taller, vec![right, one], right.span.range().chain(ones));
        let operands = [wider.operand, taller.operand];

        let [inner, accumulator] = self.inner_formats();
        let product = Action::Product { operands, terms: terms + 1, columns, fma: self.precision.fma };
        let total = tape.emit(site, product, accumulator);
        Ok(tape.round(site.next(), total, inner.into()))
    }

    fn node(&mut self, tape: &mut Tape, source: &Source, site: Site<'_>) -> Result<Lowered> {
        let precision = self.precision;
        let (storage, format, _) = self.formats;
        let [inner, accumulator] = self.inner_formats();
        let constant = |tape: &mut Tape, values: Arc<Matrix>| Lowered::from(tape.constant(values));
        let total = |tape: &mut Tape, action: Action, between: Format| {
            let total = tape.emit(site, action, between);
            tape.round(site.next(), total, inner.into())
        };
        Ok(match source {
            Source::Input(input) => self.inputs[*input],
            Source::State(state) => self.run.states[*state].operand().into(),
            Source::Carried(index) => {
                let Operand { span, envelope, .. } = self.run.states[self.graph.states.len() + index].operand();
                Operand::new(span, envelope.union(Envelope::of_value(&Value::ONE))).into()
            }
            Source::Constant(name) => {
                let lowered = constant(tape, self.weights(name, site.place)?);
                self.run.weights.push((name.clone(), Slot::Registers(lowered.operand.span), site.shape));
                lowered
            }
            Source::Literal { value, exact: true } => constant(tape, scalar(value)?),
            Source::Literal { value, exact: false } => {
                let format = precision.in_full_range().format_of(site.variable);
                let (values, overflowed) = round_all(&scalar(value)?, format.into(), site.place)?;
                if overflowed && site.is_guarded {
                    // As an operation, it overflows only when its branch is taken.
                    let exact = constant(tape, scalar(value)?).operand;
                    let format = Storage::from(format).for_constants().format();
                    return Ok(tape.emit(site, Action::Map(Op::Copy, [exact; 2]), format));
                }
                if overflowed {
                    self.run.overflowed_literals.push(site.place.clone());
                }
                constant(tape, values)
            }
            Source::Scale(variable, otherwise) => {
                // It has its register either way, so that every precision has the same constants.
                let step = precision.variable(variable).step();
                let own = constant(tape, scalar(&Value::Double(step.unwrap_or(0.0)))?);
                self.run.scales.push(own.operand.span.start);
                if step.is_some() { own } else { self.values[*otherwise] }
            }
            Source::View(whole, offset) => {
                let Lowered { operand, rounded_to } = self.values[*whole];
                let span = Span { start: operand.span.start + offset, len: site.shape.len() };
                // A part of a scaled value has other groups.
                let rounded_to = rounded_to.filter(|storage| matches!(storage, Storage::Plain(_)));
                Lowered { operand: Operand::new(span, operand.envelope), rounded_to }
            }
            Source::Move { parts, positions } => {
                let parts: Vec<Operand> = parts.iter().map(|&part| self.values[part].operand).collect();
                let all: Vec<usize> = parts.iter().flat_map(|part| part.span.range()).collect();
                tape.gather(site, parts, positions.iter().map(|&position| all[position as usize]))
            }
            Source::Select(nodes) => {
                let operands = nodes.map(|node| self.spread(node, site.shape));
                self.note_jump(tape, Op::Sign, [operands[0]; 2], site);
                tape.emit_move(site, Action::Select(operands))
            }
            Source::Lookup(nodes) => {
                let operands = nodes.map(|node| self.values[node].operand);
                self.note_jump(tape, Op::Floor, [operands[1]; 2], site);
                tape.emit_move(site, Action::Lookup(operands))
            }
            Source::Map(op, nodes) => {
                let [a, b] = nodes.map(|node| self.spread(node, site.shape));
                if op.jumps() {
                    self.note_jump(tape, *op, [a, b], site);
                }
                let format = if op.is_comparison() {
                    Format::TRUTH
                } else if *op == Op::Div && precision.fused && precision.is_hls(site.variable) {
                    hls::quotient(format, self.last_places[nodes[0]], a.envelope, b.envelope)
                } else if op.always_rounds() {
                    format
                } else {
                    inner
                };
                // A product has the same bits, and no pole for a kernel to look out for.
                if let Some(reciprocal) = self.exact_reciprocal(nodes[1]).filter(|_| *op == Op::Div) {
                    let factor = tape.constant(scalar(&Value::Double(reciprocal))?);
                    return Ok(tape.emit(site, Action::Map(Op::Mul, [a, factor]), format));
                }
                // Likewise of a square, which has a kernel as a product.
                if *op == Op::Pow && self.exact_reciprocal(nodes[1]) == Some(0.5) {
                    return Ok(tape.emit(site, Action::Map(Op::Mul, [a, a]), format));
                }
                tape.emit(site, Action::Map(*op, [a, b]), format)
            }
            Source::Fma(nodes) => tape.emit(site, Action::Fma(nodes.map(|node| self.spread(node, site.shape))), inner),
            Source::Assign(value)
                if precision.keeps_copies
                    && matches!(self.graph.nodes[*value].source, Source::View(..) | Source::Assign(_)) =>
            {
                tape.round(site, self.values[*value].operand.into(), storage)
            }
            Source::Assign(value) => match storage {
                // A value that is scaled already is scaled again.
                storage @ Storage::Scaled(_) => {
                    let singles = tape.round(site, self.values[*value], Format::FP32.into());
                    tape.round(site, singles, storage)
                }
                storage => tape.round(site, self.values[*value], storage),
            },
            Source::MatVec(name, vector) => {
                let values = self.weights(name, site.place)?;
                let matrix = tape.matrices.len();
                self.run.weights.push((name.clone(), Slot::Matrix(matrix), Shape::Matrix(values.rows, values.columns)));
                tape.envelope = tape.envelope.union(values.envelope);
                tape.matrices.push(values);
                total(
                    tape,
                    Action::MatVec { matrix, vector: self.values[*vector].operand, fma: precision.fma },
                    accumulator,
                )
            }
            Source::Product(nodes) => {
                let operands = nodes.map(|node| self.values[node].operand);
                let terms = self.graph.nodes[nodes[0]].shape.columns();
                let columns = operands[1].span.len / terms;
                total(tape, Action::Product { operands, terms, columns, fma: precision.fma }, accumulator)
            }
            Source::Fold(op, node, axis) => {
                let (value, lines) = (self.values[*node], Lines::of(self.graph.nodes[*node].shape, *axis));
                if lines.terms == 1 {
                    return Ok(tape.round(site.next(), value, inner.into()));
                }
                let between = if *op == Op::Add { accumulator } else { format.unrounded() };
                total(tape, Action::Fold(*op, value.operand, lines), between)
            }
        })
    }

    /// Of a literal such as 2 or 4096.
    fn exact_reciprocal(&self, node: NodeId) -> Option<f64> {
        let Source::Literal { value, exact: true } = &self.graph.nodes[node].source else { return None };
        let whole = value.as_double().filter(|whole| (2.0..1e18).contains(whole))?;
        (whole as u64).is_power_of_two().then(|| 1.0 / whole)
    }

    fn weights(&mut self, name: &str, place: &Place) -> Result<Arc<Matrix>> {
        let given = self.constants.before_rounding(name, self.precision)?;
        let (values, overflowed) = round_all(&given, self.precision.in_full_range().weight(name), place)?;
        if overflowed && !self.run.overflowed_weights.iter().any(|known| known == name) {
            self.run.overflowed_weights.push(name.to_owned());
        }
        Ok(values)
    }
}
