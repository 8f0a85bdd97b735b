//! Works out the constants that exporters build from others: weights in another gate order, shapes, zero states.
//!
//! Arithmetic is done on integers only, since on weights it would round. Dequantising rounds as ONNX says.

use itertools::Itertools;

use super::axes::{self, Range, misfit};
use super::data;
use super::graph::{Graph, Source};
use super::halt::{Outcome, describe, stop};
use super::proto::Node;
use crate::base::array::Element;
use crate::base::error::Result;
use crate::import::tensor::{Tensor, size, strides};
use crate::number::double::DoubleRounding;
use crate::number::{Family, Float, Format, Value};

/// Output number `output` of `node`.
pub fn output<'a>(graph: &mut Graph<'a>, node: &'a Node, output: usize) -> Outcome<Tensor> {
    let first = |graph: &mut Graph<'a>| graph.constant(node.input(0));
    Ok(match node.standard() {
        operator if output > 0 && operator != "Split" => return unsupported(node),
        "Constant" => literal(graph, node)?,
        "Identity" => first(graph)?,
        "Shape" => {
            let dims = graph.measure(node.input(0))?;
            let bound = |name, default| match node.integer(name).unwrap_or(default) {
                index @ ..0 => axes::position(index, dims.len()).unwrap_or(0),
                index => (index as usize).min(dims.len()),
            };
            let part = dims.get(bound("start", 0)..bound("end", i64::MAX)).unwrap_or_default();
            integers(vec![part.len()], part.to_vec())
        }
        "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => {
            let tensor = first(graph)?;
            let dims = axes::reshaped(graph, node, &tensor.dims)?;
            if size(&dims)? != tensor.values.len() {
                return Err(misfit(node).into());
            }
            tensor.reshaped(dims)
        }
        "Transpose" => {
            let tensor = first(graph)?;
            graph.reserve(&tensor.dims)?;
            tensor.permuted(&axes::permutation(node, tensor.dims.len())?)
        }
        "Slice" | "Split" => {
            let tensor = first(graph)?;
            let ranges = match node.standard() {
                "Slice" => axes::ranges(graph, node, &tensor.dims)?,
                _ => split(graph, node, output, &tensor.dims)?,
            };
            let (dims, strides) = (ranges.iter().map(|range| range.len).collect_vec(), strides(&tensor.dims));
            graph.reserve(&dims)?;
            tensor.select(dims, |axis, index| ranges[axis].at(index) * strides[axis])
        }
        "Gather" => gather(graph, node)?,
        "Concat" => concat(graph, node)?,
        "ConstantOfShape" => {
            let dims = data::dims(&graph.integers(node, "", 0)?.unwrap_or_default())?;
            let value = fill(graph, node)?;
            repeat(graph, node, &value, dims)?
        }
        "Expand" | "Tile" => {
            let (tensor, sizes) = (first(graph)?, data::dims(&graph.integers(node, "", 1)?.unwrap_or_default())?);
            let dims = match node.standard() {
                "Tile" => tensor.dims.iter().zip(&sizes).map(|(dim, times)| dim.saturating_mul(*times)).collect(),
                _ => broadcast(node, &tensor.dims, &sizes)?,
            };
            repeat(graph, node, &tensor, dims)?
        }
        "DequantizeLinear" if !node.is_set("block_size") => dequantize(graph, node)?,
        "Cast" => cast(graph, node)?,
        "Add" | "Sub" | "Mul" | "Div" | "Equal" | "Where" => arithmetic(graph, node)?,
        _ => return unsupported(node),
    })
}

fn unsupported(node: &Node) -> Outcome<Tensor> {
    stop!("it depends on {}, an operator that is not supported there", describe(node))
}

fn integers(dims: Vec<usize>, values: Vec<f64>) -> Tensor {
    Tensor { is_integer: true, ..Tensor::new(dims, values) }
}

fn literal(graph: &mut Graph<'_>, node: &Node) -> Outcome<Tensor> {
    let Some(value) = node.attributes.first() else { return Err(misfit(node).into()) };
    let tensor = match (&*value.name, &value.tensor) {
        ("value", Some(tensor)) => return Ok(graph.load(tensor).map_err(|error| error.within(describe(node)))?),
        ("value_float", _) => Tensor::new(Vec::new(), [value.float.into()]),
        ("value_floats", _) => {
            Tensor::new(vec![value.floats.len()], value.floats.iter().map(|&v| v.into()).collect_vec())
        }
        ("value_int", _) => integers(Vec::new(), vec![value.integer as f64]),
        ("value_ints", _) => integers(vec![value.integers.len()], value.integers.iter().map(|&v| v as f64).collect()),
        _ => return unsupported(node),
    };
    graph.reserve(&tensor.dims)?;
    Ok(tensor)
}

/// What a ConstantOfShape is filled with.
pub fn fill(graph: &mut Graph<'_>, node: &Node) -> Result<Tensor> {
    let value = node.attribute("value").and_then(|value| value.tensor.as_ref());
    let value = value.map_or(Ok(Tensor::new(Vec::new(), [0.0])), |value| graph.load(value))?;
    if value.values.len() == 1 { Ok(value.reshaped(Vec::new())) } else { Err(misfit(node)) }
}

fn split<'a>(graph: &mut Graph<'a>, node: &'a Node, output: usize, dims: &[usize]) -> Outcome<Vec<Range>> {
    let axis = axes::axis(node, 0, dims.len())?;
    let (start, len) = match graph.integers(node, "split", 1)? {
        Some(sizes) => {
            graph.reserve(&[sizes.len()])?;
            let size = |size: &i64| usize::try_from(*size).unwrap_or(usize::MAX);
            let start = sizes.iter().take(output).map(size).fold(0, usize::saturating_add);
            (start, sizes.get(output).map_or(usize::MAX, size))
        }
        None => {
            let len = dims[axis].div_ceil(node.outputs.len());
            (len * output, len.min(dims[axis].saturating_sub(len * output)))
        }
    };
    if start.saturating_add(len) > dims[axis] {
        return Err(misfit(node).into());
    }
    let mut ranges = dims.iter().copied().map(Range::whole).collect_vec();
    ranges[axis] = Range { start, step: 1, len };
    Ok(ranges)
}

fn gather<'a>(graph: &mut Graph<'a>, node: &'a Node) -> Outcome<Tensor> {
    let (tensor, indices) = (graph.constant(node.input(0))?, graph.indices(node.input(1))?);
    let along = axes::axis(node, 0, tensor.dims.len())?;
    let dims = [&tensor.dims[..along], &indices.dims, &tensor.dims[along + 1..]].concat();
    graph.reserve(&dims).and(graph.reserve(&indices.dims))?;
    let picks = indices.values.iter().map(|&index| axes::position(index as i64, tensor.dims[along]));
    let picks: Vec<usize> = picks.collect::<Option<_>>().ok_or_else(|| misfit(node))?;
    let (mut flat, strides) = (tensor.dims.clone(), strides(&tensor.dims));
    flat[along] = picks.len();
    Ok(tensor
        .select(flat, |axis, index| if axis == along { picks[index] } else { index } * strides[axis])
        .reshaped(dims))
}

fn concat<'a>(graph: &mut Graph<'a>, node: &'a Node) -> Outcome<Tensor> {
    let mut parts: Vec<Tensor> = node.inputs.iter().map(|name| graph.constant(name)).try_collect()?;
    let first = parts.first().ok_or_else(|| misfit(node))?.clone();
    let axis = axes::axis(node, 0, first.dims.len())?;
    let (outer, inner) = (&first.dims[..axis], &first.dims[axis + 1..]);
    if !parts
        .iter()
        .all(|part| part.dims.len() == first.dims.len() && part.dims.starts_with(outer) && part.dims.ends_with(inner))
    {
        return Err(misfit(node).into());
    }
    let dims = [outer, &[parts.iter().map(|part| part.dims[axis]).fold(0, usize::saturating_add)], inner].concat();
    graph.reserve(&dims)?;
    // Empty parts would take time without taking room.
    parts.retain(|part| !part.values.is_empty());
    let (rows, mut values) = (if parts.is_empty() { 0 } else { axes::product(outer) }, Vec::new());
    for (row, part) in (0..rows).cartesian_product(&parts) {
        let len = part.values.len() / rows;
        values.extend_from_slice(&part.values[row * len..][..len]);
    }
    Ok(Tensor { dims, values: values.into(), ..first })
}

fn broadcast(node: &Node, a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let size = |dims: &[usize], back: usize| dims.len().checked_sub(back).map_or(1, |axis| dims[axis]);
    let merged = (1..=a.len().max(b.len())).rev().map(|back| match (size(a, back), size(b, back)) {
        (1, size) | (size, 1) => Ok(size),
        (a, b) if a == b => Ok(a),
        _ => Err(misfit(node)),
    });
    merged.collect()
}

/// Repeats `tensor` along each axis until it has the shape `dims`.
fn repeat(graph: &mut Graph<'_>, node: &Node, tensor: &Tensor, dims: Vec<usize>) -> Result<Tensor> {
    graph.reserve(&dims)?;
    let added = dims.len().checked_sub(tensor.dims.len()).ok_or_else(|| misfit(node))?;
    let own = [vec![1; added], tensor.dims.clone()].concat();
    let strides = strides(&own);
    Ok(tensor.select(dims, |axis, index| index % own[axis] * strides[axis]))
}

fn cast<'a>(graph: &mut Graph<'a>, node: &'a Node) -> Outcome<Tensor> {
    let tensor = graph.constant(node.input(0))?;
    let float = match node.integer("to").and_then(data::element) {
        Some(Element::F64) => Some(Float::ieee(11, 52)),
        Some(Element::F32) => Some(Float::ieee(8, 23)),
        Some(Element::F16) => Some(Float::ieee(5, 10)),
        Some(Element::Bf16) => Some(Float::ieee(8, 7)),
        Some(Element::Signed(4 | 8)) => None,
        _ => return unsupported(node),
    };
    let grid = float.map(|float| DoubleRounding::new(&Format::of(Family::Float(float))));
    let convert = |&value: &f64| match &grid {
        Some(grid) => grid.round_constant(&Value::Double(value)).0.approximate(),
        None => value.trunc(),
    };
    graph.reserve(&tensor.dims)?;
    Ok(Tensor { values: tensor.values.iter().map(convert).collect(), is_integer: grid.is_none(), ..tensor })
}

/// `(x - zero) * scale` in float32, with one scale in all or one for each index along an axis.
fn dequantize<'a>(graph: &mut Graph<'a>, node: &'a Node) -> Outcome<Tensor> {
    let (integers, scales) = (graph.constant(node.input(0))?, graph.constant(node.input(1))?);
    let is_single = matches!(graph.source(node.input(1)), Some(Source::Initializer(scales)) if scales.data_type == 1);
    if !is_single || node.is_set("output_dtype") {
        return unsupported(node);
    }
    let channels = scales.values.len();
    let zeros = match node.input(2) {
        "" => vec![0.0; channels].into(),
        name => graph.constant(name)?.values,
    };
    let mut run = 1;
    if channels != 1 {
        let axis = axes::axis(node, 1, integers.dims.len())?;
        if integers.dims[axis] != channels {
            return Err(misfit(node).into());
        }
        run = strides(&integers.dims)[axis];
    }
    if zeros.len() != channels {
        return Err(misfit(node).into());
    }
    graph.reserve(&integers.dims)?;
    let value = |(position, integer): (usize, &f64)| {
        let channel = position / run % channels;
        f64::from((integer - zeros[channel]) as f32 * scales.values[channel] as f32)
    };
    Ok(Tensor::new(integers.dims.clone(), integers.values.iter().enumerate().map(value).collect_vec()))
}

fn arithmetic<'a>(graph: &mut Graph<'a>, node: &'a Node) -> Outcome<Tensor> {
    let count = if node.operator == "Where" { 3 } else { 2 };
    let operands: Vec<Tensor> = (0..count).map(|index| graph.constant(node.input(index))).try_collect()?;
    if !operands.iter().all(|operand| operand.is_integer) {
        return unsupported(node);
    }
    let dims = operands.iter().try_fold(Vec::new(), |dims, operand| broadcast(node, &dims, &operand.dims))?;
    let operands: Vec<Tensor> =
        operands.iter().map(|operand| repeat(graph, node, operand, dims.clone())).try_collect()?;
    let values = operands[0].values.iter().zip(&*operands[1].values).enumerate().map(|(index, (&a, &b))| {
        match node.standard() {
            "Add" => a + b,
            "Sub" => a - b,
            "Mul" => a * b,
            "Div" => (a / b).trunc(),
            // An unknown size leaves the choice unknown.
            _ if a.is_nan() => a,
            "Equal" if b.is_nan() => b,
            "Equal" => f64::from(a == b),
            _ if a != 0.0 => b,
            _ => operands[2].values[index],
        }
    });
    Ok(integers(dims, values.collect()))
}
