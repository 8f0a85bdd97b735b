//! The nodes that run a graph of their own: `If`, `Scan`, `Loop`, and calls of functions.

use itertools::Itertools;

use super::census::decode_graph;
use super::flow::{Flow, Time, looks_ahead};
use super::operators::{Operation, Reader, misfit};
use super::proto::{Attribute, Function, Graph, ValueInfo};
use crate::base::error::{Result, bail};
use crate::graph::{Stretch, from_either_end};
use crate::import::builder::Value;

/// Gives the outputs of a graph for these inputs.
pub type Run<'r> = &'r dyn Fn(&mut Reader<'_>, &Graph, Vec<Option<Flow>>) -> Result<Vec<Flow>>;

/// `None` for any other node.
pub fn apply(operation: &mut Operation<'_, '_>, run: Run<'_>) -> Result<Option<Vec<Flow>>> {
    let node = operation.node;
    let subgraph = |name: &str| decode_graph(&node.attribute(name).ok_or_else(misfit)?.graph);
    let is_called = |function: &&Function| {
        (&function.name, &function.domain, &function.overload) == (&node.operator, &node.domain, &node.overload)
    };
    Ok(Some(match node.standard() {
        "If" => {
            let Ok([condition]) = operation
                .known(0)
                .map(|tensor| tensor.values.to_vec())
                .as_deref()
                .map(<[f64; 1]>::try_from)
                .unwrap_or(Ok([f64::NAN]))
            else {
                return Err(misfit());
            };
            if condition.is_nan() {
                bail!(
                    "its condition is no constant; if it depends on an input that never changes, fix that with `--constant NAME=NUMBER`"
                );
            }
            run(operation.reader, &subgraph(if condition != 0.0 { "then_branch" } else { "else_branch" })?, Vec::new())?
        }
        "Scan" if operation.reader.file.opset > 8 => scan(operation, &subgraph("body")?, run)?,
        "Loop" => repeat(operation, &subgraph("body")?, run)?,
        _ => match operation.reader.file.functions.iter().find(is_called) {
            Some(function) => run(operation.reader, &called(function, operation), operation.inputs.clone())?,
            None => return Ok(None),
        },
    }))
}

/// The body of a function, with the attributes of one call, and without the inputs that it leaves out.
fn called(function: &Function, call: &Operation<'_, '_>) -> Graph {
    let given = |attribute: &Attribute| {
        if attribute.refers_to.is_empty() {
            return Some(attribute.clone());
        }
        let value =
            call.node.attributes.iter().chain(&function.defaults).find(|value| value.name == attribute.refers_to)?;
        Some(Attribute { name: attribute.name.clone(), ..value.clone() })
    };
    let absent = function
        .inputs
        .iter()
        .enumerate()
        .filter(|input| call.node.input(input.0).is_empty())
        .map(|input| input.1)
        .collect_vec();
    let mut nodes = function.nodes.clone();
    for node in &mut nodes {
        node.attributes = node.attributes.iter().filter_map(given).collect();
        node.inputs.iter_mut().filter(|name| absent.contains(&&**name)).for_each(String::clear);
    }
    let values = |names: &[String]| names.iter().map(|name| ValueInfo { name: name.clone(), kind: None }).collect();
    Graph { nodes, inputs: values(&function.inputs), outputs: values(&function.outputs), ..Graph::default() }
}

fn without_axis(value: &Value, axis: usize) -> Value {
    let mut dims = value.dims().to_vec();
    dims.remove(axis);
    value.reshaped(dims)
}

fn with_axis(value: &Value, axis: i64) -> Result<(Value, usize)> {
    let mut dims = value.dims().to_vec();
    let axis = from_either_end(axis, dims.len() + 1).ok_or_else(misfit)?;
    dims.insert(axis, 1);
    Ok((value.reshaped(dims), axis))
}

/// The values of all turns, one after another along a new axis.
fn stacked(reader: &mut Reader<'_>, turns: &[&Flow], axis: i64) -> Result<Flow> {
    let parts: Vec<(Value, usize)> = turns.iter().map(|turn| with_axis(&turn.value, axis)).try_collect()?;
    let Some(&(_, axis)) = parts.first() else { bail!("it has no turn") };
    let time = turns
        .iter()
        .try_fold(Time::None, |time, turn| time.with(turn.time))?
        .moved(|own| own + usize::from(own >= axis));
    Ok(Flow { value: reader.builder.concat(&parts.into_iter().map(|part| part.0).collect_vec(), axis)?, time })
}

/// The state that takes the place of a value which is carried from one step to the next.
fn state(reader: &mut Reader<'_>, start: &Flow) -> Result<Flow> {
    let Some(tensor) = start.value.known() else {
        bail!("it carries a value over time that does not start as a constant")
    };
    let name = format!("{}_state", reader.builder.module);
    Ok(reader.builder.state(&name, tensor.dims.clone(), Some(tensor))?.into())
}

/// What the one turn that is read gives, as all the steps of a value.
fn over_time(result: &Flow, axis: i64) -> Result<Flow> {
    if result.time != Time::None {
        return Err(looks_ahead("reads other steps than that of its turn"));
    }
    with_axis(&result.value, axis).map(|(value, axis)| Flow { value, time: Time::along(axis) })
}

fn hand_back(reader: &mut Reader<'_>, state: &Flow, next: &Flow) -> Result<Flow> {
    over_time(next, 0)?;
    let value = reader.builder.named(&next.value);
    reader.builder.update(&state.value, &value)?;
    Ok(Flow { value, time: Time::Last })
}

fn scan(operation: &mut Operation<'_, '_>, body: &Graph, run: Run<'_>) -> Result<Vec<Flow>> {
    let inputs: Vec<Flow> = (0..operation.inputs.len()).map(|index| operation.flow(index)).try_collect()?;
    let (node, reader) = (operation.node, &mut *operation.reader);
    let scanned = node
        .integer("num_scan_inputs")
        .and_then(|count| usize::try_from(count).ok())
        .filter(|count| (1..=inputs.len()).contains(count));
    let (starts, sequences) = inputs.split_at(inputs.len() - scanned.ok_or_else(misfit)?);
    let listed =
        |name: &str, index: usize| node.attribute(name).and_then(|list| list.integers.get(index).copied()).unwrap_or(0);
    let axis = |(index, flow): (usize, &Flow)| {
        from_either_end(listed("scan_input_axes", index), flow.rank()).ok_or_else(misfit)
    };
    let axes: Vec<usize> = sequences.iter().enumerate().map(axis).try_collect()?;
    let lengths = sequences.iter().zip(&axes).map(|(flow, &axis)| flow.dims(reader.steps)[axis]);
    let turns = lengths
        .clone()
        .next()
        .filter(|_| lengths.clone().all_equal() && body.outputs.len() >= starts.len())
        .ok_or_else(misfit)?;
    let scan_outputs = body.outputs.len() - starts.len();

    if sequences.iter().zip(&axes).any(|(flow, &axis)| flow.time.axis() == Some(axis)) {
        reader.has_recurred = true;
        let is_backward = |name| node.attribute(name).is_some_and(|list| list.integers.contains(&1));
        let is_plain = sequences.iter().zip(&axes).all(|(flow, &axis)| flow.time == Time::along(axis));
        if !is_plain || is_backward("scan_input_directions") || is_backward("scan_output_directions") {
            return Err(looks_ahead("does not go forward through the steps"));
        }
        let states: Vec<Flow> = starts.iter().map(|start| state(reader, start)).try_collect()?;
        let steps = sequences.iter().zip(&axes).map(|(flow, &axis)| without_axis(&flow.value, axis).into());
        let results = run(reader, body, states.iter().cloned().chain(steps).map(Some).collect())?;
        let last: Vec<Flow> =
            states.iter().zip(&results).map(|(state, next)| hand_back(reader, state, next)).try_collect()?;
        let every = results[states.len()..]
            .iter()
            .enumerate()
            .map(|(index, result)| over_time(result, listed("scan_output_axes", index)));
        return last.into_iter().map(Ok).chain(every).collect();
    }
    let (mut carried, mut all) = (starts.to_vec(), Vec::new());
    for turn in 0..turns {
        for (index, (flow, &axis)) in sequences.iter().zip(&axes).enumerate() {
            let at = if listed("scan_input_directions", index) == 1 { turns - 1 - turn } else { turn };
            let value = without_axis(&reader.builder.part(&flow.value, axis, Stretch::of(at, 1))?, axis);
            carried.push(Flow { value, time: flow.time.moved(|own| own - usize::from(own > axis)) });
        }
        carried = turn_of(reader, body, carried, run)?;
        all.push(carried.split_off(starts.len()));
    }
    for index in 0..scan_outputs {
        let mut turns = all.iter().map(|results| &results[index]).collect_vec();
        if listed("scan_output_directions", index) == 1 {
            turns.reverse();
        }
        carried.push(stacked(reader, &turns, listed("scan_output_axes", index))?);
    }
    Ok(carried)
}

/// One turn of a loop within a step.
fn turn_of(reader: &mut Reader<'_>, body: &Graph, inputs: Vec<Flow>, run: Run<'_>) -> Result<Vec<Flow>> {
    let results = run(reader, body, inputs.into_iter().map(Some).collect())?;
    Ok(results.iter().map(|result| result.with(reader.builder.named(&result.value))).collect())
}

fn repeat(operation: &mut Operation<'_, '_>, body: &Graph, run: Run<'_>) -> Result<Vec<Flow>> {
    let truth = |flow: &Flow| match flow.value.known().map(|tensor| &*tensor.values) {
        Some([number]) => Ok(*number != 0.0),
        _ => bail!("it ends by a condition that is no constant"),
    };
    let has_condition = operation.has(1);
    let most =
        if operation.has(0) { operation.known(0)?.values.first().copied().ok_or_else(misfit)? } else { f64::INFINITY };
    let mut goes_on = !has_condition || truth(&operation.flow(1)?)?;
    let mut carried: Vec<Flow> = (2..operation.inputs.len()).map(|index| operation.flow(index)).try_collect()?;
    let (reader, count) = (&mut *operation.reader, carried.len());
    if body.inputs.len() != count + 2 || body.outputs.len() <= count {
        return Err(misfit());
    }
    let whole = |number: f64| Value::scalar(number).with_integer(true);
    if reader.steps > 1 && goes_on && (most == reader.steps as f64 || (has_condition && most > 1e9)) {
        reader.has_recurred = true;
        let mut inputs = vec![Flow { value: whole(0.0), time: Time::Counter }, whole(1.0).into()];
        let is_invariant = |index: usize| {
            let output = &body.outputs[index + 1].name;
            let copy = body.nodes.iter().find(|node| node.standard() == "Identity" && node.outputs.contains(output));
            copy.map_or(output.as_str(), |copy| copy.input(0)) == body.inputs[index + 2].name
        };
        for (index, start) in carried.iter().enumerate() {
            inputs.push(match start.value.known() {
                _ if is_invariant(index) => start.clone(),
                Some(tensor) if tensor.is_integer && tensor.values.len() == 1 => {
                    Flow { time: Time::Counter, ..start.clone() }
                }
                _ => state(reader, start)?,
            });
        }
        let results = run(reader, body, inputs.iter().cloned().map(Some).collect())?;
        if has_condition && !truth(&results[0])? {
            bail!("it does not go through all the steps");
        }
        for (index, (before, after)) in
            inputs[2..].iter().zip(&results[1..]).enumerate().filter(|each| !is_invariant(each.0))
        {
            let offset =
                |flow: &Flow| flow.value.known().filter(|_| flow.time == Time::Counter).map(|tensor| tensor.values[0]);
            carried[index] = match offset(before) {
                Some(start) if offset(after) == Some(start + 1.0) => whole(start + reader.steps as f64).into(),
                Some(_) => bail!("it carries a whole number that does not count the steps"),
                None => hand_back(reader, before, after)?,
            };
        }
        return carried
            .into_iter()
            .map(Ok)
            .chain(results[count + 1..].iter().map(|result| over_time(result, 0)))
            .collect();
    }
    let mut all: Vec<Vec<Flow>> = Vec::new();
    while goes_on && (all.len() as f64) < most {
        if all.len() == 1 << 16 {
            bail!("it has more than the limit of 65536 turns");
        }
        let counters = [all.len() as f64, 1.0].map(|number| whole(number).into());
        carried = turn_of(reader, body, counters.into_iter().chain(carried).collect(), run)?;
        let condition = carried.remove(0);
        goes_on = !has_condition || truth(&condition)?;
        all.push(carried.split_off(count));
    }
    for index in 0..body.outputs.len() - count - 1 {
        carried.push(stacked(reader, &all.iter().map(|results| &results[index]).collect_vec(), 0)?);
    }
    Ok(carried)
}
