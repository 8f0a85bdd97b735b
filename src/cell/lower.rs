//! Turns a graph into a tape, deciding the format of every rounding.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::graph::{Assignment, Graph, INPUT, NodeId, Source, Start};
use super::hls;
use super::shape::Shape;
use super::tape::{Action, Halt, Instruction, Operand, Run, Slot, Span, Tape, Variable};
use crate::base::error::{Place, Result, bail};
use crate::base::memory;
use crate::base::text::suggest;
use crate::number::{Allowance, Envelope, Family, Flags, Format, Matrix, Op, Precision, Value};

/// The exact values of a graph's weights and params.
#[derive(Clone, Default)]
pub struct Constants {
    pub params: Vec<(String, Value)>,
    pub weights: FxHashMap<String, Arc<Matrix>>,
}

impl Constants {
    fn get(&self, name: &str) -> Result<Arc<Matrix>> {
        match self.params.iter().find(|param| param.0 == name) {
            Some((_, value)) => scalar(value),
            None => Ok(self.weights[name].clone()),
        }
    }
}

fn scalar(value: &Value) -> Result<Arc<Matrix>> {
    Matrix::new(1, 1, |_| value.clone()).map(Arc::new)
}

impl Graph {
    /// Refuses a precision that these equations cannot run in.
    pub fn admit(&self, precision: &Precision) -> Result<()> {
        if let Some((name, _)) =
            precision.variables.iter().find(|named| !self.variables().any(|known| known == named.0))
        {
            let hint = suggest(name, self.variables().chain(Precision::KEYWORDS));
            bail!("precision `{precision}`: no equation assigns `{name}`; {hint}");
        }
        let equations = self.all_equations();
        for equation in equations.filter(|equation| precision.format_of(&equation.variable).family == Family::Exact) {
            for node in &self.nodes[equation.nodes.clone()] {
                if let Source::Map(op, _) = node.source
                    && let Some(name) = op.name().filter(|_| op.is_irrational())
                {
                    bail!(at node.place, "`exact` cannot run `{name}`, whose values are irrational; use a wide format such as `mpfr256`");
                }
            }
        }
        Ok(())
    }

    /// Refuses a name in `--watch` that is no variable.
    pub fn admit_watched<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
        if let Some(name) = names.find(|name| !self.variables().any(|known| known == *name)) {
            bail!("`--watch`: unknown variable `{name}`; {}", suggest(name, self.variables()));
        }
        Ok(())
    }

    /// The exact start values of a state: one, or one for each element.
    pub fn start(&self, state: usize, constants: &Constants, allowance: &mut Allowance) -> Result<Arc<Matrix>> {
        match &self.states[state].start {
            Start::Zero => scalar(&Value::ZERO),
            Start::Weight(name) => constants.get(name),
            Start::Formula(formula) => scalar(&formula.evaluate_within(&constants.params, allowance)?),
        }
    }
}

/// One tape that runs `graph` at each of `precisions`, side by side on the same input.
pub fn lower(graph: &Graph, constants: &Constants, precisions: &[&Precision]) -> Result<Tape> {
    require_memory(graph, precisions)?;
    let none = Span { start: 0, len: 0 };
    let mut tape = Tape {
        registers: Vec::new(),
        state: none,
        input: none,
        matrices: Vec::new(),
        instructions: Vec::new(),
        readout_from: 0,
        stores: Vec::new(),
        envelope: Envelope::of_value(&Value::ONE),
        runs: Vec::new(),
    };
    let mut runs = Vec::new();
    for (position, precision) in precisions.iter().enumerate() {
        graph.admit(precision)?;
        let last_places = if precision.fused { hls::last_places(graph, precision) } else { Vec::new() };
        let mut run = Lowering {
            graph,
            constants,
            precision,
            position,
            last_places,
            run: Run::default(),
            values: Vec::new(),
            operations: 0,
        };
        run.states(&mut tape)?;
        runs.push(run);
    }
    tape.state = Span { start: 0, len: tape.registers.len() };
    let zeros = vec![Value::ZERO; graph.inputs];
    if graph.reads_samples {
        for run in &mut runs {
            let format = run.precision.format_of(INPUT).for_constants();
            let span = allocate(&mut tape, zeros.clone(), Envelope::of(&format)).span;
            run.run.samples = Some(Variable { name: INPUT.to_owned(), span, format, is_vector: span.len > 1 });
        }
    } else {
        allocate(&mut tape, zeros, Envelope::ZERO);
    }
    tape.input = Span { start: tape.state.len, len: tape.registers.len() - tape.state.len };
    for run in &mut runs {
        run.step(&mut tape)?;
    }
    tape.readout_from = tape.instructions.len();
    for mut run in runs {
        run.run.readout = graph.readout.as_ref().map(|readout| run.equation(&mut tape, readout, false)).transpose()?;
        if let Some((halt, max_extra_steps)) = &graph.halt {
            let variable = run.equation(&mut tape, halt, false)?;
            run.run.halt =
                Some(Halt { span: variable.span, symbol: graph.inputs - 1, max_extra_steps: *max_extra_steps });
            run.run.locals.push(variable);
        }
        tape.runs.push(run.run);
    }
    Ok(tape)
}

/// Refuses a step whose values could not be held: by the tape, by the program made of it, and by one machine.
fn require_memory(graph: &Graph, precisions: &[&Precision]) -> Result<()> {
    let values: usize = graph.nodes.iter().map(|node| node.shape.len()).sum();
    let bits = precisions.iter().flat_map(|precision| precision.formats()).filter_map(|format| format.significand());
    let each = match bits.max() {
        Some(bits @ 54..) => 80 + bits as usize / 8,
        _ => size_of::<f64>(),
    };
    let bytes = values * precisions.len() * (size_of::<Value>() + 2 * each);
    memory::require(bytes, || format!("the {values} values of one step in `{}`", precisions[0]))
}

fn allocate(tape: &mut Tape, values: Vec<Value>, envelope: Envelope) -> Operand {
    let span = Span { start: tape.registers.len(), len: values.len() };
    tape.registers.extend(values);
    tape.envelope = tape.envelope.union(envelope);
    Operand { span, envelope }
}

/// Rounds constants, and tells whether one overflowed.
fn round_all(values: &Arc<Matrix>, format: Format, place: &Place) -> Result<(Arc<Matrix>, bool)> {
    let rounded = values.rounded(&format.for_constants()).map_err(|error| error.at(place))?;
    if rounded.flags.contains(Flags::TOO_LARGE) {
        bail!(at place, "the exact value needs more than the limit of 2^24 bits");
    }
    let overflowed = rounded.flags.contains(Flags::OVERFLOW);
    Ok((rounded, overflowed))
}

/// A node's registers, and the format that an instruction of this step has just rounded them to.
#[derive(Clone, Copy)]
struct Lowered {
    operand: Operand,
    rounded_to: Option<Format>,
}

impl From<Operand> for Lowered {
    fn from(operand: Operand) -> Self {
        Self { operand, rounded_to: None }
    }
}

/// What an instruction belongs to.
struct Site<'a> {
    run: usize,
    variable: &'a str,
    feeds_state: bool,
    place: &'a Place,
    len: usize,
    stream: u64,
}

struct Lowering<'a> {
    graph: &'a Graph,
    constants: &'a Constants,
    precision: &'a Precision,
    /// Among the runs of the tape.
    position: usize,
    /// Under `+fused`, the last place of each node's type in HLS.
    last_places: Vec<Option<i64>>,
    run: Run,
    values: Vec<Lowered>,
    /// How many operations have been numbered.
    operations: u64,
}

impl Lowering<'_> {
    fn states(&mut self, tape: &mut Tape) -> Result<()> {
        let mut allowance = Allowance::default();
        for (index, state) in self.graph.states.iter().enumerate() {
            let format = self.precision.store.unwrap_or(self.precision.format_of(&state.name));
            let start = self.graph.start(index, self.constants, &mut allowance)?;
            let (start, overflowed) = round_all(&start, format, &state.place)?;
            match &state.start {
                Start::Weight(name) if overflowed => self.run.overflowed_weights.push(name.clone()),
                Start::Formula(formula) if overflowed => self.run.overflowed_literals.push(formula.place().clone()),
                _ => {}
            }
            let start = (0..state.shape.len()).map(|element| start.get(element % start.len())).collect();
            let span = allocate(tape, start, Envelope::of(&format)).span;
            self.run.states.push(Variable {
                name: state.name.clone(),
                span,
                format,
                is_vector: state.shape != Shape::Scalar,
            });
        }
        Ok(())
    }

    fn step(&mut self, tape: &mut Tape) -> Result<()> {
        let states: FxHashMap<&str, usize> =
            self.graph.states.iter().map(|state| state.name.as_str()).zip(0..).collect();
        let mut locals = FxHashMap::default();
        let mut latest: Vec<Option<NodeId>> = vec![None; states.len()];
        for equation in &self.graph.equations {
            let state = states.get(equation.variable.as_str());
            let variable = self.equation(tape, equation, state.is_some())?;
            if let Some(&state) = state {
                latest[state] = Some(equation.nodes.end - 1);
            } else if let Some(&local) = locals.get(&equation.variable) {
                self.run.locals[local] = variable;
            } else {
                locals.insert(&equation.variable, self.run.locals.len());
                self.run.locals.push(variable);
            }
        }
        for (index, node) in latest.into_iter().enumerate() {
            let (state, stream) = (&self.graph.states[index], self.next_stream());
            let Variable { span, format, .. } = self.run.states[index];
            if let Some(node) = node {
                let site = Site {
                    run: self.position,
                    variable: &state.name,
                    feeds_state: true,
                    place: &state.place,
                    len: span.len,
                    stream,
                };
                let stored = round(tape, &site, self.values[node], format);
                tape.stores.push((stored.operand.span, span));
            }
        }
        Ok(())
    }

    /// Each operation has two streams: one for itself, and the next for the total of `W @ v` or `sum`.
    fn next_stream(&mut self) -> u64 {
        self.operations += 1;
        2 * (self.operations - 1)
    }

    fn equation(&mut self, tape: &mut Tape, equation: &Assignment, feeds_state: bool) -> Result<Variable> {
        let format = self.precision.format_of(&equation.variable);
        for node in &self.graph.nodes[equation.nodes.clone()] {
            let is_operation =
                matches!(node.source, Source::Map(..) | Source::MatVec(..) | Source::Fold(..) | Source::Assign(_));
            let stream = if is_operation { self.next_stream() } else { 0 };
            let site = Site {
                run: self.position,
                variable: &equation.variable,
                feeds_state,
                place: &node.place,
                len: node.shape.len(),
                stream,
            };
            let value = self.node(tape, &node.source, site, format)?;
            self.values.push(value);
        }
        let last = equation.nodes.end - 1;
        let (span, is_vector) = (self.values[last].operand.span, self.graph.nodes[last].shape != Shape::Scalar);
        Ok(Variable { name: equation.variable.clone(), span, format, is_vector })
    }

    fn node(&mut self, tape: &mut Tape, source: &Source, site: Site<'_>, format: Format) -> Result<Lowered> {
        let precision = self.precision;
        let inner = if precision.fused { format.unrounded() } else { format };
        let accumulator = precision.accumulator.filter(|_| !precision.fused).unwrap_or(inner);
        let constant = |tape: &mut Tape, values: Arc<Matrix>| {
            Lowered::from(allocate(tape, values.values().collect(), values.envelope))
        };
        let total = match source {
            Source::Input => {
                let samples =
                    self.run.samples.as_ref().map(|x| Operand { span: x.span, envelope: Envelope::of(&x.format) });
                return Ok(samples
                    .unwrap_or(Operand { span: tape.input, envelope: Envelope::of_value(&Value::ONE) })
                    .into());
            }
            Source::State(state) => {
                let Variable { span, format, .. } = &self.run.states[*state];
                return Ok(Operand { span: *span, envelope: Envelope::of(format) }.into());
            }
            Source::Constant(name) => {
                let lowered = constant(tape, self.weights(name, site.place)?);
                self.run.weights.push((name.clone(), Slot::Registers(lowered.operand.span)));
                return Ok(lowered);
            }
            Source::Literal { value, exact: true } => return Ok(constant(tape, scalar(value)?)),
            Source::Literal { value, .. } => {
                let (values, overflowed) = round_all(&scalar(value)?, format, site.place)?;
                if overflowed {
                    self.run.overflowed_literals.push(site.place.clone());
                }
                return Ok(constant(tape, values));
            }
            Source::Slice(vector, offset) => {
                let mut part = self.values[*vector];
                part.operand.span = Span { start: part.operand.span.start + offset, len: site.len };
                return Ok(part);
            }
            Source::Map(op, operands) => {
                let [a, b] = operands.map(|operand| self.values[operand].operand);
                let format = if *op == Op::Div && precision.fused && precision.is_hls(site.variable) {
                    hls::quotient(format, self.last_places[operands[0]], a.envelope, b.envelope)
                } else if op.always_rounds() {
                    format
                } else {
                    inner
                };
                return Ok(emit(tape, &site, Action::Map(*op, [a, b]), format));
            }
            Source::Assign(value) => return Ok(round(tape, &site, self.values[*value], format)),
            Source::MatVec(name, vector) => {
                let values = self.weights(name, site.place)?;
                tape.envelope = tape.envelope.union(values.envelope);
                tape.matrices.push(values);
                let (matrix, vector) = (tape.matrices.len() - 1, self.values[*vector].operand);
                self.run.weights.push((name.clone(), Slot::Matrix(matrix)));
                emit(tape, &site, Action::MatVec { matrix, vector, fma: precision.fma }, accumulator)
            }
            Source::Fold(_, vector) if self.values[*vector].operand.span.len == 1 => self.values[*vector],
            Source::Fold(op, vector) => {
                let between = if *op == Op::Add { accumulator } else { format.unrounded() };
                emit(tape, &site, Action::Fold(*op, self.values[*vector].operand), between)
            }
        };
        Ok(round(tape, &Site { stream: site.stream + 1, ..site }, total, inner))
    }

    fn weights(&mut self, name: &str, place: &Place) -> Result<Arc<Matrix>> {
        let format = self.precision.weights.unwrap_or(self.precision.format);
        let (values, overflowed) = round_all(&self.constants.get(name)?, format, place)?;
        if overflowed && !self.run.overflowed_weights.iter().any(|known| known == name) {
            self.run.overflowed_weights.push(name.to_owned());
        }
        Ok(values)
    }
}

/// Rounds `value` to `format`. Rounding twice to one format changes nothing, so that needs no instruction.
fn round(tape: &mut Tape, site: &Site<'_>, value: Lowered, format: Format) -> Lowered {
    if value.rounded_to == Some(format) && value.operand.span.len == site.len {
        return value;
    }
    emit(tape, site, Action::Map(Op::Copy, [value.operand; 2]), format)
}

fn emit(tape: &mut Tape, site: &Site<'_>, action: Action, format: Format) -> Lowered {
    let (op, operands, unrounded) = match action {
        Action::Map(op, [a, b]) => (op, a.envelope.union(b.envelope), Envelope::of_result(op, a.envelope, b.envelope)),
        Action::Fold(op, Operand { span, envelope }) => {
            (op, envelope, envelope.of_sum(if op == Op::Add { span.len } else { 1 }))
        }
        Action::MatVec { matrix, vector, .. } => {
            let product = Envelope::of_result(Op::Mul, tape.matrices[matrix].envelope, vector.envelope);
            (Op::Fma, product, product.of_sum(vector.span.len))
        }
    };
    let result = allocate(tape, vec![Value::ZERO; site.len], unrounded.rounded(&format));
    tape.instructions.push(Instruction {
        action,
        format,
        result,
        stream: site.stream,
        can_be_invalid: operands.can_be_invalid(op, &format),
        run: site.run,
        variable: site.variable.to_owned(),
        feeds_state: site.feeds_state,
        place: site.place.clone(),
    });
    Lowered { operand: result, rounded_to: Some(format) }
}
