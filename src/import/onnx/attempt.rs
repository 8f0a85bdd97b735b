//! Finds which axis of a graph's input is time, if any is, by reading the graph with each in turn.

use itertools::Itertools;

use super::flow::{Flow, Time, looks_ahead};
use super::inputs::{self, Input};
use super::operators::{File, Reader};
use super::states::Roles;
use super::structure::{REARRANGING, Structure, is_recurrent};
use super::walk::{Scope, walk};
use crate::base::error::{Error, Result, bail};
use crate::base::text::count;
use crate::graph::Stretch;
use crate::import::builder::{Outputs, Value};
use crate::import::message::{Note, listed, quoted};
use crate::import::model_file::Imported;

/// Each stands in turn for a number of steps that the file leaves open. The equations must not depend on which.
const ANY_STEPS: [usize; 2] = [1009, 100_003];

/// With these and no others, a graph is a chain of layers and a head, and its variables have short names.
const OF_CHAINS: &str = "LSTM GRU RNN MatMul Gemm Add Sub Mul Div Sigmoid Tanh Relu LeakyRelu ThresholdedRelu Elu HardSigmoid \
                         Softsign Softplus Affine ScaledTanh Softmax LogSoftmax Clip Exp Log Sqrt Abs Floor If Concat Dropout \
                         Shape Constant ConstantOfShape Equal Where DequantizeLinear";

struct Plan<'p, 'g> {
    structure: &'p Structure<'g>,
    roles: Roles<'g>,
    file: File<'p>,
}

pub fn import(structure: &Structure<'_>, file: File<'_>) -> Result<Imported> {
    let mut roles = structure.roles(inputs::read(structure, file.options)?, file.options)?;
    let mut notes = structure.cut(&mut roles, file.options)?;
    let plan = Plan { structure, roles, file };
    let (reader, outputs, axis) = plan.settle()?;
    let Roles { signals, pairs, starts, .. } = &plan.roles;
    let time = axis
        .map_or("one step".to_owned(), |axis| format!("its steps along axis {axis} of {}", quoted(signals[0].name)));
    let nodes = count(plan.nodes().count(), "node");
    let took = [Note::Took(format!(
        "{nodes}, from {} to {}, as {time}",
        listed(signals.iter().map(|input| input.name), 8),
        listed(plan.roles.results.iter().copied(), 8)
    ))];
    let of_pairs = pairs.iter().map(|pair| {
        let part = pair.index.map(|index| format!("[{index}]")).unwrap_or_default();
        Note::Took(format!(
            "the state {}, which is handed back as {}{part}",
            quoted(pair.input.name),
            quoted(pair.output)
        ))
    });
    if !starts.is_empty() {
        let names = listed(starts.iter().map(|input| input.name), 8);
        notes.push(Note::Remark(format!(
            "the recurrent nodes keep the states that the graph takes as inputs, which start at zero: {names}"
        )));
    }
    let Reader { builder, notes: of_nodes, .. } = reader;
    builder.finish(
        outputs,
        &format!("An ONNX graph of {nodes}"),
        took.into_iter().chain(of_pairs).chain(of_nodes).chain(notes).collect(),
    )
}

impl<'p, 'g> Plan<'p, 'g> {
    fn wanted(&self) -> Vec<&'g str> {
        self.roles.results.iter().copied().chain(self.roles.pairs.iter().map(|pair| pair.output)).collect()
    }

    fn nodes(&self) -> impl Iterator<Item = &'g super::proto::Node> + Clone {
        let nodes = self
            .structure
            .ancestry(self.wanted(), |name| self.roles.signals.iter().any(|signal| signal.name == name))
            .0;
        nodes.into_iter().map(|index| &self.structure.graph.nodes[index])
    }

    /// Tells the axis of time too.
    fn settle(&self) -> Result<(Reader<'p>, Outputs, Option<usize>)> {
        let signal = &self.roles.signals[0];
        let axes = (0..signal.dims.len()).filter(|&axis| self.roles.pairs.is_empty() && signal.dims[axis].0 != Some(1));
        let is_shaped = !self.file.options.shapes.is_empty();
        let mut causal = Vec::new();
        let mut refusals: Vec<(u8, Error)> = Vec::new();
        for axis in axes.sorted_by_key(|&axis| signal.dims[axis].0.is_some()) {
            let size = signal.dims[axis].0;
            let mut reader = self.reader(size.unwrap_or(ANY_STEPS[0]));
            match self.read(&mut reader, Some(axis)) {
                Ok(outputs) if reader.builder.has_state && (reader.has_recurred || !is_shaped) => {
                    if size.is_none() {
                        self.require_any_length(&reader, axis)?;
                    }
                    if reader.has_recurred || size.is_none() {
                        return Ok((reader, outputs, Some(axis)));
                    }
                    causal.push((reader, outputs, Some(axis)));
                }
                Ok(_) => {}
                // Only steps go through a recurrent node in any number.
                Err(error) if reader.has_recurred && size.is_none() => return Err(self.with_ways_out(error)),
                Err(error) => refusals.push((2 * u8::from(reader.has_recurred) + u8::from(reader.has_slid), error)),
            }
        }
        match causal.into_iter().at_most_one() {
            Ok(Some(only)) => return Ok(only),
            Ok(None) => {}
            Err(_) => bail!(
                "the graph is causal along several axes of {}; export it with the size of time left open",
                quoted(signal.name)
            ),
        }
        let likeliest = refusals.into_iter().rev().max_by_key(|refusal| refusal.0);
        let is_step = is_shaped || !self.roles.pairs.is_empty() || !self.roles.starts.is_empty();
        let mut reader = self.reader(1);
        match (self.read(&mut reader, None), likeliest) {
            (Ok(outputs), _) if reader.builder.has_state || is_shaped => Ok((reader, outputs, None)),
            (_, Some((1.., error))) if !is_step => Err(self.with_ways_out(error)),
            (Err(error), _) if is_step || self.require_sizes(signal).is_ok() => Err(error),
            (Err(_), Some((_, error))) => Err(self.with_ways_out(error)),
            _ => bail!(
                "the graph keeps nothing from one step to the next: it has no state, and no recurrent node or causal \
                 convolution over time. If an input is a state, add `--state IN=OUT`. To take the whole input as one step, add {}",
                signal.shape_flag()
            ),
        }
    }

    fn with_ways_out(&self, error: Error) -> Error {
        if !error.to_string().ends_with(" time") {
            return error;
        }
        let flag = self.roles.signals[0].shape_flag();
        Error::new(format!(
            "{error}. End the model before this with `--head`, or take the whole input as one step with {flag}"
        ))
    }

    fn require_any_length(&self, first: &Reader<'_>, axis: usize) -> Result<()> {
        let mut second = self.reader(ANY_STEPS[1]);
        let outcome = self.read(&mut second, Some(axis));
        match first.trail.iter().zip(&second.trail).find(|(first, second)| first != second) {
            None => outcome.map(drop),
            Some(((node, _), _)) => Err(self.with_ways_out(Error::new(format!(
                "{node}: it computes with the number of steps, which the file leaves open, so it looks ahead in time"
            )))),
        }
    }

    fn reader(&self, steps: usize) -> Reader<'p> {
        let mut reader = Reader::new(self.file, steps);
        reader.starts = self.roles.starts.iter().map(|input| input.name.to_owned()).collect();
        reader.is_given_states = !self.roles.pairs.is_empty() || !self.roles.starts.is_empty();
        let is_of_chain =
            |name: &str| REARRANGING.contains(&name) || OF_CHAINS.split(' ').any(|known| known == name.trim());
        let layers = self.nodes().filter(|node| is_recurrent(node));
        let is_one_path = self.roles.pairs.is_empty() && self.roles.signals.len() == 1 && self.roles.results.len() == 1;
        let is_forward =
            layers.clone().all(|node| node.text("direction").is_none_or(|direction| direction == "forward"));
        if is_one_path && is_forward && self.nodes().all(|node| is_of_chain(node.standard())) {
            reader.builder.chain = Some(layers.count()).filter(|layers| *layers > 0);
        }
        reader
    }

    /// The axis of another signal that is the same as `axis` of the first.
    fn matching_axis(&self, other: &Input<'_>, axis: usize) -> Option<usize> {
        let own = self.roles.signals[0].dims[axis];
        let by_name = other.dims.iter().position(|dim| *dim == own && !own.1.is_empty());
        by_name.or(Some(axis).filter(|&axis| other.dims.get(axis).is_some_and(|dim| dim.0 == own.0)))
    }

    /// Refuses a step whose size is open, but for its batch.
    fn require_sizes(&self, signal: &Input<'_>) -> Result<()> {
        let states = self.roles.pairs.iter().map(|pair| &pair.input).chain(&self.roles.starts);
        let of_states =
            states.flat_map(|state| &state.dims).map(|dim| dim.1).filter(|name| !name.is_empty()).collect_vec();
        let is_batch =
            |axis: usize, name: &str| axis == 0 || of_states.contains(&name) || name.to_lowercase().contains("batch");
        if signal.dims.iter().enumerate().any(|(axis, (size, name))| size.is_none() && !is_batch(axis, name)) {
            bail!(
                "the input {} has a size that is left open; give each `?` in {}",
                quoted(signal.name),
                signal.shape_flag()
            );
        }
        Ok(())
    }

    fn read(&self, reader: &mut Reader<'_>, axis: Option<usize>) -> Result<Outputs> {
        let Roles { signals, pairs, starts, fixed, results } = &self.roles;
        let mut given: Vec<(String, Flow)> = Vec::new();
        for signal in signals {
            let (mut dims, own) = (signal.least_dims(), axis.and_then(|axis| self.matching_axis(signal, axis)));
            match own {
                Some(axis) => dims[axis] = 1,
                // The layers of a chain leave nothing open but its batch.
                None if reader.builder.chain.is_some() => {}
                None => self.require_sizes(signal)?,
            }
            let ends = self.structure.destinations(signal.name);
            let is_looked_up =
                !ends.is_empty() && ends.iter().all(|(node, position)| node.standard() == "Gather" && *position == 1);
            let is_x = reader.builder.chain.is_some() || (signals.len() == 1 && !self.file.options.alphabet.is_empty());
            let value = if is_looked_up && signals.len() == 1 && dims.iter().all(|dim| *dim == 1) {
                reader.builder.symbol(dims)
            } else {
                reader.builder.input(Some(signal.name).filter(|_| !is_x), dims)?
            };
            given.push((
                signal.name.to_owned(),
                Flow { value: value.with_integer(signal.is_integer), time: own.map_or(Time::None, Time::along) },
            ));
        }
        for input in starts.iter().chain(fixed) {
            let element = Value::scalar(input.constant.unwrap_or(0.0)).with_integer(input.is_integer);
            given.push((input.name.to_owned(), reader.builder.expand(&element, &input.least_dims())?.into()));
        }
        let state =
            |pair: &super::states::Pair<'_>| reader.builder.state(pair.input.name, pair.input.least_dims(), None);
        let states: Vec<Value> = pairs.iter().map(state).try_collect()?;
        given.extend(pairs.iter().zip(&states).map(|(pair, state)| {
            (pair.input.name.to_owned(), state.clone().with_integer(pair.input.is_integer).into())
        }));

        let mut flows = walk(reader, self.structure, given, &self.wanted(), &Scope::default())?;
        for ((pair, state), next) in pairs.iter().zip(&states).zip(flows.split_off(results.len())) {
            let next = match pair.index {
                Some(index) if next.value.dims().first().is_some_and(|len| index < *len) => {
                    reader.builder.part(&next.value, 0, Stretch::of(index, 1))?
                }
                Some(index) => bail!(
                    "`--state`: {} has the shape {:?}, so no part {index}",
                    quoted(pair.output),
                    next.value.dims()
                ),
                None => next.value,
            };
            reader.builder.update(state, &next)?;
        }
        let mut others = Vec::new();
        for (name, flow) in results.iter().zip(flows) {
            let flow = reader.in_its_place(flow)?;
            if matches!(flow.time, Time::Along(along) if along.extra != 0) {
                return Err(looks_ahead("has another number of steps than the input")
                    .within(format!("the output {}", quoted(name))));
            }
            if let (Some(constant), Some(maker)) = (flow.value.known(), self.structure.maker(name)) {
                let place = format!("{}: its output is a constant", maker.describe());
                constant.clone().into_weight().map_err(|error| error.within(place))?;
            }
            others.push(((*name).to_owned(), flow.value));
        }
        Ok(Outputs { y: others.remove(0).1, others })
    }
}
