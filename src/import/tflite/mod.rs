//! TensorFlow Lite files, in floats or in int8.
//!
//! `flatbuffer` and `schema` read the file, and this module walks its operators in a `scope`. Those of `arithmetic`,
//! `windows` and `recurrent` each fill in a `recipe`, which has the equations of the integer kernel and those that it stands for.

mod arithmetic;
mod flatbuffer;
mod moves;
mod recipe;
mod recurrent;
mod resources;
mod schema;
mod scope;
mod windows;

use itertools::Itertools;

use super::builder::{Builder, Outputs, Value};
use super::message::{Note, listed, quoted};
use super::model_file::Imported;
use super::options::Options;
use crate::base::error::{Result, bail};
use recipe::{Operand, Recipe};
use resources::Resources;
use schema::{Operator, Subgraph};
use scope::{Scope, index};

const LSTM: &str = "UNIDIRECTIONAL_SEQUENCE_LSTM";

/// Those that make each row of their output from the same row of their input.
const ROW_BY_ROW: [&str; 10] =
    [LSTM, "FULLY_CONNECTED", "QUANTIZE", "DEQUANTIZE", "RELU", "RELU6", "LOGISTIC", "TANH", "SOFTMAX", "RESHAPE"];

pub fn is_likely(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

pub fn read(bytes: &[u8], options: &Options) -> Result<Imported> {
    refuse_flags(options)?;
    let graph = Subgraph::main(bytes)?;
    let (mut operators, mut outputs) = (graph.operators()?, graph.outputs()?);
    let mut notes = Vec::new();
    let mut ends = outputs.clone();
    if let Some(head) = &options.head {
        let computed = operators.iter().flat_map(|operator| operator.outputs.clone()).collect_vec();
        ends = vec![find(graph, &computed, head, "head")?];
    }
    let handed_back: Vec<(i32, i32)> = (options.states.iter())
        .map(|(from, to)| Ok((find(graph, &graph.inputs()?, from, "state")?, find(graph, &outputs, to, "state")?)))
        .collect::<Result<_>>()?;
    outputs = ends.iter().copied().filter(|end| handed_back.iter().all(|pair| pair.1 != *end)).collect();
    let Some(&first) = outputs.first().or(ends.first()) else { bail!("it has no output; the file is damaged") };
    if options.head.is_some() {
        let left_out = prune(&mut operators, handed_back.iter().map(|pair| pair.1).chain([first]).collect());
        notes.extend(
            left_out.iter().unique().map(|name| Note::LeftOut(format!("{name}, which `--head` does not need"))),
        );
    }

    let rows = if handed_back.is_empty() { rows_of_time(graph, &operators)? } else { None };
    let mut scope = Scope {
        builder: Builder::new(options),
        graph,
        is_by_rows: rows.is_some(),
        values: Default::default(),
        owners: Default::default(),
    };
    let mut updates = read_inputs(&mut scope, &handed_back)?;
    let mut resources = Resources::default();
    walk(&mut scope, &mut resources, &operators, true)?;

    let mut pairs = resources.updates().collect_vec();
    for (state, next) in updates.drain(..) {
        pairs.push((state, scope.operand(next)?));
    }
    for (state, next) in pairs {
        state.declared.require_like(&next.declared)?;
        let next = scope.copy(&next)?;
        scope.builder.update(&state.value, &next)?;
    }
    let y = scope.operand(first)?;
    if !y.declared.is_float() {
        scope.builder.pin_output("fp32");
    }
    let mut others = Vec::new();
    for &other in outputs.iter().skip(1) {
        let other = scope.operand(other)?;
        others.push((other.declared.plain_name(), other.value));
    }
    let kinds = operators.iter().map(|operator| &operator.name).unique().join(", ");
    notes.insert(0, Note::Took(format!("{kinds}; `y` is {}", quoted(&y.declared.name))));
    notes.push(Note::Remark(match rows {
        Some(rows) => format!("a step is one of the {rows} rows of a call, and the states last from call to call"),
        None => "a step is one call of the network".to_owned(),
    }));
    if graph.inputs()?.len() > 1 && handed_back.is_empty() {
        notes.push(Note::Remark(
            "each input is read from the signal; if one is a state, add `--state IN=OUT`".to_owned(),
        ));
    }
    scope.builder.finish(Outputs { y: y.value, others }, &format!("TensorFlow Lite: {kinds}"), notes)
}

fn refuse_flags(options: &Options) -> Result<()> {
    if options.runtime.is_some() {
        bail!("a TensorFlow Lite file says itself where it rounds; leave out `--as`");
    }
    let (mut flags, shapes, constants) = (options.flags.clone(), options.shapes.clone(), options.constants.clone());
    flags.head = None;
    Options { flags, shapes, constants, ..Options::default() }.require_none_for("a TensorFlow Lite file")
}

/// The tensor that a flag names, among `candidates`.
fn find(graph: Subgraph<'_>, candidates: &[i32], name: &str, flag: &str) -> Result<i32> {
    let names: Vec<String> = candidates.iter().map(|index| graph.tensor(*index).map(|it| it.name)).try_collect()?;
    match names.iter().position(|own| own == name) {
        Some(position) => Ok(candidates[position]),
        None => bail!(
            "`--{flag}`: there is no {}; name one of {}",
            quoted(name),
            listed(names.iter().rev().map(String::as_str), 12)
        ),
    }
}

/// Drops the operators on which neither the `needed` tensors nor a variable depend, and tells their names.
fn prune(operators: &mut Vec<Operator<'_>>, mut needed: rustc_hash::FxHashSet<i32>) -> Vec<String> {
    let mut dropped = Vec::new();
    for position in (0..operators.len()).rev() {
        let Operator { inputs, outputs, .. } = &operators[position];
        if outputs.is_empty() || outputs.iter().any(|output| needed.contains(output)) {
            needed.extend(inputs);
        } else {
            dropped.push(operators.remove(position).name);
        }
    }
    dropped
}

/// How many steps of time one call covers, if there are several and the network can take them one by one.
fn rows_of_time(graph: Subgraph<'_>, operators: &[Operator<'_>]) -> Result<Option<usize>> {
    let rows_of = |index: i32| {
        let tensor = graph.tensor(index)?;
        Ok(tensor.len() / tensor.dims.last().map_or(1, |width| (*width).max(1)))
    };
    let [input] = *graph.inputs()? else { return Ok(None) };
    let rows: Result<usize> = rows_of(input);
    let rows = rows?;
    for operator in operators {
        let (Some(&x), &[y]) = (operator.inputs.first(), &*operator.outputs) else { return Ok(None) };
        let is_of_weights = operator.name == "DEQUANTIZE" && graph.tensor(x)?.is_constant();
        if is_of_weights || !ROW_BY_ROW.contains(&&*operator.name) || rows_of(y)? != rows {
            return Ok(None);
        }
        // An LSTM's other leading axis is a batch.
        if operator.name == LSTM
            && graph.tensor(x)?.dims.get(usize::from(operator.options(71)?.byte(3)? == 0)) != Some(&rows)
        {
            return Ok(None);
        }
    }
    Ok(Some(rows).filter(|rows| *rows > 1 && operators.iter().any(|operator| operator.name == LSTM)))
}

/// Defines the inputs of the graph. Tells those that are states, each with the output that it is handed back as.
fn read_inputs<'a>(scope: &mut Scope<'a, '_>, handed_back: &[(i32, i32)]) -> Result<Vec<(Operand<'a>, i32)>> {
    let (inputs, mut states) = (scope.graph.inputs()?, Vec::new());
    if inputs.len() <= handed_back.len() {
        bail!("it has no input that a signal could feed; leave one out of `--state`");
    }
    for &input in &inputs {
        let declared = scope.computed(input)?;
        declared.require(&["float32", "int8"])?;
        let (name, dims) = (declared.plain_name(), declared.dims.clone());
        if let Some(pair) = handed_back.iter().find(|pair| pair.0 == input) {
            let state = scope.state(&name, declared, None)?;
            scope.pin(&state)?;
            scope.define(input, &state.value)?;
            states.push((state, pair.1));
            continue;
        }
        let mut value =
            scope.builder.input(Some(&*name).filter(|_| inputs.len() > handed_back.len() + 1), dims.clone())?;
        if !declared.is_float() {
            // A signal has real values, where the runtime is handed codes.
            scope.builder.pin(&value, "fp32");
            value = scope.quantize_real(&value, Recipe::new("QUANTIZE", &declared)?)?.reshaped(dims);
        }
        scope.define(input, &value)?;
    }
    Ok(states)
}

fn walk<'a>(
    scope: &mut Scope<'a, '_>,
    resources: &mut Resources<'a>,
    operators: &[Operator<'a>],
    is_main: bool,
) -> Result<()> {
    for (position, operator) in operators.iter().enumerate() {
        let done = match &*operator.name {
            "CALL_ONCE" if is_main && resources.starts.is_empty() && resources.latest.is_empty() => {
                start(scope, resources, operator)
            }
            "VAR_HANDLE" => resources.open(operator),
            "ASSIGN_VARIABLE" => resources.assign(scope, operator),
            _ => apply(scope, resources, operator).and_then(|values| {
                if values.len() != operator.outputs.len() {
                    bail!("it has {} outputs; the file is damaged", operator.outputs.len());
                }
                operator.outputs.iter().zip(values).try_for_each(|(output, value)| scope.define(*output, &value))
            }),
        };
        done.map_err(|error| error.within(format!("operator {position}, {}", operator.name)))?;
    }
    Ok(())
}

/// Reads the subgraph that gives the variables their start values.
fn start<'a>(scope: &mut Scope<'a, '_>, resources: &mut Resources<'a>, operator: &Operator<'_>) -> Result<()> {
    let (main, values) = (scope.graph, std::mem::take(&mut scope.values));
    scope.graph = main.other(operator.options(103)?.int(0, 0)?)?;
    let mut once = Resources::default();
    walk(scope, &mut once, &scope.graph.operators()?, false)?;
    if once.latest.is_empty() {
        bail!("it starts no variable, and nothing else is read in it; convert the network without it");
    }
    (scope.graph, scope.values, resources.starts) = (main, values, once.latest);
    Ok(())
}

/// The outputs of an operator.
fn apply<'a>(scope: &mut Scope<'a, '_>, resources: &mut Resources<'a>, operator: &Operator<'_>) -> Result<Vec<Value>> {
    let name = &*operator.name;
    let recipe = operator.outputs.first().map(|output| Recipe::new(name, &scope.computed(*output)?));
    let recipe = || recipe.unwrap_or_else(|| bail!("it has no output; the file is damaged"));
    let value = match name {
        "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS" => return scope.reshape(operator),
        "TRANSPOSE" => return scope.transpose(operator),
        "CONCATENATION" | "PACK" => return scope.join(operator, name == "PACK"),
        "SPLIT" | "UNPACK" => return scope.split(operator, name == "UNPACK"),
        "SPLIT_V" => return scope.split_unevenly(operator),
        "PAD" => return scope.pad(operator),
        "SLICE" | "STRIDED_SLICE" => return scope.slice(operator, name == "STRIDED_SLICE"),
        "READ_VARIABLE" => resources.read(scope, operator),
        // The value is a real one already.
        "DEQUANTIZE" => {
            scope.output(operator)?.require(&["float32"])?;
            Ok(scope.operand(index(&operator.inputs, 0)?)?.value)
        }
        "QUANTIZE" => scope.input(operator, 0).and_then(|x| scope.quantize(&x, recipe()?)),
        "RELU" => scope.clamp(operator, recipe()?, 1),
        "RELU6" => scope.clamp(operator, recipe()?, 3),
        "MEAN" => scope.mean(operator, recipe()?),
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" => scope.pool(operator, recipe()?, name == "AVERAGE_POOL_2D"),
        "WHILE" => bail!("a loop is not read; convert the network with `unroll=True`, or one step a call"),
        "ADD" => scope.binary(operator, recipe()?, 11),
        "SUB" => scope.binary(operator, recipe()?, 28),
        "MUL" => scope.binary(operator, recipe()?, 21),
        "LOGISTIC" | "TANH" => scope.function(operator, recipe()?),
        "SOFTMAX" => scope.softmax(operator, recipe()?),
        "FULLY_CONNECTED" => scope.fully_connected(operator, recipe()?),
        "CONV_2D" | "DEPTHWISE_CONV_2D" => scope.convolution(operator, recipe()?, name != "CONV_2D"),
        "SVDF" => scope.svdf(operator, recipe()?),
        LSTM => scope.lstm(operator, recipe()?),
        _ => bail!("it has no recipe; end the network before it, with `--head` and the name of a tensor"),
    };
    Ok(vec![value?])
}
