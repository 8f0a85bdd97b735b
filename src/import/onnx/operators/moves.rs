//! The operators that only rearrange elements.

use itertools::Itertools;

use super::operation::{Operation, distinct, misfit};
use crate::base::error::{Result, bail};
use crate::graph::{Stretch, from_either_end, positions, strides};
use crate::import::builder::Value;
use crate::import::onnx::data;
use crate::import::onnx::flow::{Along, Flow, Time, looks_ahead};
use crate::import::tensor::{MAX_RANK, Tensor};

fn product(dims: &[usize]) -> usize {
    dims.iter().fold(1, |product, &dim| product.saturating_mul(dim))
}

/// What a Slice keeps of an axis. Its bounds may be out of range.
fn clamped(start: i64, end: i64, step: i64, dim: usize) -> Result<Stretch> {
    let (dim, back) = (dim as i128, i128::from(step < 0));
    let bound = |index: i64, low| (i128::from(index) + if index < 0 { dim } else { 0 }).max(low).min(dim - back);
    let (start, end) = (bound(start, 0), bound(end, -back));
    let span = ((end - start) * i128::from(step.signum())).max(0) as u128;
    let len = span.div_ceil(std::num::NonZero::new(step).ok_or_else(misfit)?.unsigned_abs().get().into()) as usize;
    Ok(Stretch { start: start.max(0) as usize, step: if len > 1 { step } else { 1 }, len })
}

impl Operation<'_, '_> {
    pub(super) fn reshape(&mut self) -> Result<Flow> {
        let flow = self.flow(0)?;
        let (old, list) =
            (self.dims(&flow), self.integers(if self.node.operator == "Reshape" { "shape" } else { "axes" }, 1)?);
        let mut dims = old.clone();
        match (self.node.standard(), list) {
            ("Flatten", _) => {
                let is_past_end = self.node.integer("axis").unwrap_or(1) == old.len() as i64;
                let (outer, inner) = old.split_at(if is_past_end { old.len() } else { self.axis(1, old.len())? });
                dims = vec![product(outer), product(inner)];
            }
            ("Squeeze", None) => dims.retain(|&dim| dim != 1),
            ("Squeeze", Some(axes)) => {
                distinct(&axes, old.len())?.into_iter().sorted().rev().for_each(|axis| _ = dims.remove(axis))
            }
            ("Unsqueeze", Some(axes)) => {
                distinct(&axes, old.len() + axes.len())?.into_iter().sorted().for_each(|axis| dims.insert(axis, 1))
            }
            ("Reshape", Some(sizes)) if sizes.len() <= MAX_RANK => {
                let size = |(axis, &size): (usize, &i64)| match size {
                    -1 => Some(1),
                    0 if !self.node.is_set("allowzero") => old.get(axis).copied(),
                    _ => usize::try_from(size).ok(),
                };
                dims = sizes.iter().enumerate().map(size).collect::<Option<_>>().ok_or_else(misfit)?;
                if let Some(open) = sizes.iter().position(|&size| size == -1) {
                    dims[open] = product(&old).checked_div(product(&dims)).ok_or_else(misfit)?;
                }
            }
            _ => return Err(misfit()),
        }
        self.reshaped(&flow, dims)
    }

    /// `dims` are as the graph has them.
    pub(super) fn reshaped(&self, flow: &Flow, mut dims: Vec<usize>) -> Result<Flow> {
        let old = self.dims(flow);
        if product(&dims) != product(&old) {
            bail!("it makes the shape {dims:?} of {old:?}");
        }
        crate::import::tensor::size(&dims.iter().map(|&dim| if product(&old) == 0 { dim } else { 1 }).collect_vec())?;
        let Some(axis) = flow.time.axis() else { return Ok(flow.with(flow.value.reshaped(dims))) };
        let is_same = |&new: &usize| dims[new] == old[axis] && product(&dims[..new]) == product(&old[..axis]);
        let new = (0..dims.len())
            .find(is_same)
            .ok_or_else(|| looks_ahead("merges the steps with another axis, or splits them"))?;
        dims[new] = 1;
        Ok(Flow { value: flow.value.reshaped(dims), time: flow.time.moved(|_| new) })
    }

    pub(super) fn transpose(&mut self) -> Result<Flow> {
        let flow = self.flow(0)?;
        let order = match self.node.attribute("perm") {
            None => (0..flow.rank()).rev().collect(),
            Some(order) if order.integers.len() == flow.rank() => distinct(&order.integers, flow.rank())?,
            Some(_) => return Err(misfit()),
        };
        self.transposed(&flow, &order)
    }

    pub(super) fn transposed(&mut self, flow: &Flow, order: &[usize]) -> Result<Flow> {
        let time =
            flow.time.moved(|axis| order.iter().position(|old| *old == axis).expect("each axis is in the order"));
        Ok(Flow { value: self.reader.builder.transpose(&flow.value, order)?, time })
    }

    /// There is a stretch for each axis, as the graph has it.
    fn sliced(&mut self, flow: &Flow, mut stretches: Vec<Stretch>) -> Result<Flow> {
        let mut time = flow.time;
        if let Time::Along(along) = flow.time {
            let (steps, kept) = (self.reader.steps, std::mem::replace(&mut stretches[along.axis], Stretch::of(0, 1)));
            time = match along.lead.checked_sub(kept.start) {
                _ if kept == Stretch::of(steps - 1, 1) && flow.time == Time::along(along.axis) => Time::Last,
                Some(lead) if kept.step == 1 && kept.len > 1 => {
                    Time::Along(Along { lead, extra: kept.len as i64 - steps as i64, ..along })
                }
                _ => return Err(looks_ahead("picks steps other than the last step, or skips some")),
            };
        }
        Ok(Flow { value: self.reader.builder.slice(&flow.value, &stretches)?, time })
    }

    fn part(&mut self, flow: &Flow, axis: usize, stretch: Stretch) -> Result<Flow> {
        let mut stretches = self.dims(flow).into_iter().map(|len| Stretch::of(0, len)).collect_vec();
        stretches[axis] = stretch;
        self.sliced(flow, stretches)
    }

    pub(super) fn slice(&mut self) -> Result<Flow> {
        let flow = self.flow(0)?;
        let (starts, ends) =
            (self.integers("starts", 1)?.ok_or_else(misfit)?, self.integers("ends", 2)?.ok_or_else(misfit)?);
        let axes = self.integers("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
        let steps = self.integers("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
        if [&ends, &axes, &steps].iter().any(|list| list.len() != starts.len()) {
            return Err(misfit());
        }
        let mut stretches = self.dims(&flow).into_iter().map(|len| Stretch::of(0, len)).collect_vec();
        for (index, axis) in distinct(&axes, flow.rank())?.into_iter().enumerate() {
            stretches[axis] = clamped(starts[index], ends[index], steps[index], stretches[axis].len)?;
        }
        self.sliced(&flow, stretches)
    }

    pub(super) fn split(&mut self) -> Result<Vec<Flow>> {
        let flow = self.flow(0)?;
        let (axis, parts) = (self.axis(0, flow.rank())?, self.node.outputs.len());
        let len = self.dims(&flow)[axis];
        let even =
            (0..parts).map(|part| len.div_ceil(parts).min(len.saturating_sub(len.div_ceil(parts) * part)) as i64);
        let sizes = self.integers("split", 1)?.unwrap_or_else(|| even.collect());
        if sizes.len() != parts
            || sizes.iter().any(|size| !(0..=len as i64).contains(size))
            || sizes.iter().sum::<i64>() != len as i64
        {
            return Err(misfit());
        }
        let (flow, mut start) = (flow.with(self.reader.builder.named(&flow.value)), 0);
        let part = |size: i64| {
            start += size as usize;
            self.part(&flow, axis, Stretch::of(start - size as usize, size as usize))
        };
        sizes.into_iter().map(part).collect()
    }

    pub(super) fn concat(&mut self) -> Result<Flow> {
        let flows: Vec<Flow> = (0..self.inputs.len().max(1)).map(|index| self.flow(index)).try_collect()?;
        let axis = self.axis(0, flows[0].rank())?;
        if !flows.iter().map(Flow::rank).all_equal() {
            return Err(misfit());
        }
        if let Some(position) = flows.iter().position(|flow| flow.time.axis() == Some(axis)) {
            let zeros = |flows: &[Flow]| {
                let len =
                    |flow: &Flow| flow.value.known().filter(|tensor| tensor.is_zero()).map(|tensor| tensor.dims[axis]);
                flows
                    .iter()
                    .map(len)
                    .sum::<Option<usize>>()
                    .ok_or_else(|| looks_ahead("joins more than zeros to the steps"))
            };
            return padded_in_time(&flows[position], [zeros(&flows[..position])?, zeros(&flows[position + 1..])?]);
        }
        let (values, time) = self.aligned(flows)?;
        Ok(Flow { value: self.reader.builder.concat(&values, axis)?, time })
    }

    pub(super) fn gather(&mut self) -> Result<Flow> {
        let (flow, indices) = (self.flow(0)?, self.flow(1)?);
        let (axis, dims) = (self.axis(0, flow.rank())?, self.dims(&flow));
        let Some(known) = indices.value.known() else {
            let (indices, builder) = (self.reader.in_its_place(indices)?, &mut self.reader.builder);
            return match if axis == 0 { builder.embed(&flow.value, &indices.value)? } else { None } {
                Some(row) => Ok(indices.with(row)),
                None => bail!("its indices must be constants, or be the one input and look up a matrix of weights"),
            };
        };
        let picks = known.values.iter().map(|&index| from_either_end((index as i64).max(-1 << 40), dims[axis]));
        let picks: Vec<usize> = picks.collect::<Option<_>>().ok_or_else(misfit)?;
        let picked = match *picks {
            [only] => self.part(&flow, axis, Stretch::of(only, 1))?,
            _ => {
                flow.require_within_step(&[axis])?;
                flow.with(self.reader.builder.gather(&flow.value, axis, &picks)?)
            }
        };
        let dims = self.dims(&picked);
        self.reshaped(&picked, [&dims[..axis], &known.dims, &dims[axis + 1..]].concat())
    }

    /// The indices of a ScatterElements as a ScatterND has them, with a row of coordinates for each element.
    fn coordinates(&mut self, indices: &Tensor, rank: usize) -> Result<Tensor> {
        let (axis, dims) = (self.axis(0, rank)?, vec![indices.values.len(), rank]);
        if indices.dims.len() != rank {
            return Err(misfit());
        }
        self.reader.builder.reserve(&dims)?;
        let places = indices.dims.iter().map(|&len| 0..len).multi_cartesian_product();
        let rows = places
            .zip(indices.values.iter())
            .flat_map(|(place, &index)| (0..rank).map(move |own| if own == axis { index } else { place[own] as f64 }));
        Ok(Tensor::new(dims, rows.collect_vec()))
    }

    pub(super) fn scatter(&mut self) -> Result<Flow> {
        let (data, mut indices, updates) = (self.flow(0)?, self.known(1)?, self.flow(2)?);
        if self.node.operator == "ScatterElements" {
            indices = self.coordinates(&indices, data.rank())?;
        }
        if self.node.text("reduction").is_some_and(|reduction| reduction != "none")
            || data.time.with(updates.time)?.axis().is_some()
        {
            bail!("it is supported only within a step, and without a `reduction`");
        }
        let dims = data.value.dims().to_vec();
        let depth = indices.dims.last().copied().filter(|depth| (1..=dims.len()).contains(depth)).ok_or_else(misfit)?;
        let (strides, block) = (strides(&dims[..depth]), product(&dims[depth..]));
        let index = |(at, &index): (usize, &f64)| from_either_end((index as i64).max(-1 << 40), dims[at % depth]);
        let indices: Vec<usize> =
            indices.values.iter().enumerate().map(index).collect::<Option<_>>().ok_or_else(misfit)?;
        let places = indices
            .chunks(depth)
            .map(|row| row.iter().zip(&strides).map(|(index, stride)| index * stride).sum())
            .collect_vec();
        if places.is_empty() || updates.value.len() != places.len() * block {
            return Err(misfit());
        }
        let (time, builder) = (data.time.with(updates.time)?, &mut self.reader.builder);
        // An exporter writes the assignment to a slice as all the indices of a box.
        let (first, last) = (&indices[..depth], &indices[indices.len() - depth..]);
        let lengths = first.iter().zip(last).map(|(first, last)| (last + 1).saturating_sub(*first)).collect_vec();
        let whole = builder.named(&data.value);
        if positions(&lengths, |axis, index| (first[axis] + index) * strides[axis]).eq(places.iter().copied()) {
            let corner = [first, &vec![0; dims.len() - depth]].concat();
            let patch = updates.value.reshaped([&lengths, &dims[depth..]].concat());
            return Ok(Flow { value: builder.patch(&whole, &corner, &patch)?, time });
        }
        let mut picks = (0..product(&dims[..depth])).collect_vec();
        let blocks = [whole.reshaped(vec![picks.len(), block]), updates.value.reshaped(vec![places.len(), block])];
        (picks.len()..).zip(places).for_each(|(pick, place): (_, usize)| picks[place] = pick);
        let both = builder.concat(&blocks, 0)?;
        Ok(Flow { value: builder.gather(&both, 0, &picks)?.reshaped(dims), time })
    }

    pub(super) fn pad(&mut self) -> Result<Flow> {
        let mut flow = self.flow(0)?;
        let axes = distinct(&self.integers("", 3)?.unwrap_or_else(|| (0..flow.rank() as i64).collect()), flow.rank())?;
        let pads = self.integers("pads", 1)?.filter(|pads| pads.len() == 2 * axes.len()).ok_or_else(misfit)?;
        let given =
            if self.has(2) { self.known(2)?.values.first().copied() } else { self.node.float("value").map(f64::from) };
        let (filler, mode) = (given.unwrap_or(0.0), self.node.text("mode").unwrap_or("constant"));
        let mut margins = [vec![0; flow.rank()], vec![0; flow.rank()]];
        for (index, &axis) in axes.iter().enumerate() {
            let sides = [pads[index], pads[index + axes.len()]].map(|side| side.clamp(-1 << 24, 1 << 24));
            let ([cut, cut_after], [before, after]) =
                (sides.map(|side| (-side).max(0) as usize), sides.map(|side| side.max(0) as usize));
            let Some(len @ 1..) = self.dims(&flow)[axis].checked_sub(cut + cut_after) else {
                bail!("it keeps no element of its operand, which is not supported");
            };
            if flow.time.axis() == Some(axis) && sides != [0; 2] {
                if mode != "constant" || filler != 0.0 {
                    return Err(looks_ahead("pads the steps with something other than zeros"));
                }
                flow =
                    self.part(&padded_in_time(&flow, [before, after])?, axis, Stretch::of(cut, len + before + after))?;
                continue;
            }
            flow = self.part(&flow, axis, Stretch::of(cut, len))?;
            let source = |at: i64| match (mode, len as i64) {
                ("edge", len) | ("reflect", len @ 1) => Ok(at.clamp(0, len - 1) as usize),
                ("reflect", len) => Ok((len - 1 - (at.rem_euclid(2 * len - 2) - (len - 1)).abs()) as usize),
                ("wrap", len) => Ok(at.rem_euclid(len) as usize),
                _ => Err(misfit()),
            };
            if mode == "constant" {
                (margins[0][axis], margins[1][axis]) = (before, after);
            } else if before + after > 0 {
                let picks: Vec<usize> = (-(before as i64)..(len + after) as i64).map(source).try_collect()?;
                flow.value = self.reader.builder.gather(&flow.value, axis, &picks)?;
            }
        }
        let flow = if filler == 0.0 { flow } else { self.reader.in_its_place(flow)? };
        Ok(flow.with(self.reader.builder.pad(&flow.value, [&margins[0], &margins[1]], filler)?))
    }

    pub(super) fn expand(&mut self) -> Result<Flow> {
        let (flow, mut sizes) = (self.flow(0)?, data::dims(&self.integers("", 1)?.ok_or_else(misfit)?)?);
        let dims = flow.value.dims().to_vec();
        let added = sizes.len().saturating_sub(dims.len());
        let is_tile = self.node.operator == "Tile";
        if let Some(axis) = flow.time.axis()
            && let Some(own) = (axis + sizes.len()).checked_sub(dims.len())
            && let size = std::mem::replace(&mut sizes[own], 1)
            && size != 1
            && (is_tile || size != self.dims(&flow)[axis])
        {
            return Err(looks_ahead("repeats the steps"));
        }
        let value: Value = match is_tile {
            true if sizes.len() != dims.len() => return Err(misfit()),
            true => {
                let mut value = flow.value.clone();
                for (axis, &times) in sizes.iter().enumerate() {
                    let mut dims = value.dims().to_vec();
                    let [outer, inner] = [product(&dims[..axis]), product(&dims[axis..])];
                    dims[axis] *= times;
                    value = self
                        .reader
                        .builder
                        .expand(&value.reshaped(vec![outer, 1, inner]), &[outer, times, inner])?
                        .reshaped(dims);
                }
                value
            }
            false => self.reader.builder.expand(&flow.value, &sizes)?,
        };
        Ok(Flow { value, time: flow.time.moved(|axis| axis + added) })
    }
}

/// With so many steps of zeros before the first and after the last. Those after it are never computed.
pub(super) fn padded_in_time(flow: &Flow, [before, after]: [usize; 2]) -> Result<Flow> {
    match flow.time {
        Time::Along(along) if after == 0 || along.extra >= along.lead as i64 => {
            let along = Along { lead: along.lead + before, extra: along.extra + (before + after) as i64, ..along };
            Ok(Flow { time: Time::Along(along), ..flow.clone() })
        }
        _ => Err(looks_ahead("puts zeros in the place of the last steps")),
    }
}
