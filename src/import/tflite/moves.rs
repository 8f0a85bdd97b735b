//! The operators that only rearrange elements. Each tells its outputs, which have the scale of its inputs.

use itertools::Itertools;

use super::recipe::Recipe;
use super::schema::Operator;
use super::scope::Scope;
use crate::base::error::{Result, bail};
use crate::graph::Stretch;
use crate::import::builder::Value;

pub fn axis_of(axis: i64, rank: usize) -> Result<usize> {
    if !(-(rank as i64)..rank as i64).contains(&axis) {
        bail!("it has the axis {axis}, and its operand only {rank}; the file is damaged");
    }
    Ok(axis.rem_euclid(rank as i64) as usize)
}

/// From `start` up to `end`, which must be a part of an axis of `len` elements.
fn stretch(start: i64, end: i64, step: i64, len: usize) -> Result<Stretch> {
    if start < 0 || end <= start || end > len as i64 || step < 1 {
        bail!(
            "it takes {start}:{end}:{step} of {len} elements; only a slice that runs forward within its axis is read"
        );
    }
    Ok(Stretch { start: start as usize, step, len: ((end - start - 1) / step + 1) as usize })
}

impl Scope<'_, '_> {
    /// The input at a position, whose codes must mean the same in each output.
    fn moved(&mut self, operator: &Operator<'_>, position: usize) -> Result<Value> {
        let x = self.input(operator, position)?;
        x.declared.require(&["float32", "int8"])?;
        for output in &operator.outputs {
            x.declared.require_like(&self.computed(*output)?)?;
        }
        // The text of a move has that of its operand in it, so a long one gets a variable.
        match &x.value {
            Value::Term(term) if term.text.len() > 200 => Ok(self.copy(&x)?.reshaped(term.dims.clone())),
            _ => Ok(x.value),
        }
    }

    pub fn reshape(&mut self, operator: &Operator<'_>) -> Result<Vec<Value>> {
        let (x, output) = (self.moved(operator, 0)?, self.output(operator)?);
        if x.len() != output.len() {
            bail!("it makes the shape {:?} of {:?}; convert the network with fixed shapes", output.dims, x.dims());
        }
        Ok(vec![x.reshaped(output.dims)])
    }

    pub fn transpose(&mut self, operator: &Operator<'_>) -> Result<Vec<Value>> {
        let x = self.moved(operator, 0)?;
        let rank = x.dims().len();
        let order: Vec<usize> =
            self.integers(operator, 1)?.into_iter().map(|axis| axis_of(axis, rank)).try_collect()?;
        if order.len() != rank || !order.iter().all_unique() {
            bail!("its order does not name each axis once; the file is damaged");
        }
        Ok(vec![self.builder.transpose(&x, &order)?])
    }

    /// CONCATENATION, or with `is_new_axis`, PACK.
    pub fn join(&mut self, operator: &Operator<'_>, is_new_axis: bool) -> Result<Vec<Value>> {
        let options = operator.options(if is_new_axis { 59 } else { 10 })?;
        if !is_new_axis && options.byte(1)? != 0 {
            bail!("its fused activation is not read; make that an operator");
        }
        let rank = self.input(operator, 0)?.value.dims().len() + usize::from(is_new_axis);
        let axis = axis_of(options.int(u16::from(is_new_axis), 0)?.into(), rank)?;
        let mut parts = Vec::new();
        for position in 0..operator.inputs.len() {
            let part = self.moved(operator, position)?;
            let mut dims = part.dims().to_vec();
            if is_new_axis && axis <= dims.len() {
                dims.insert(axis, 1);
            }
            // A constant needs a pinned variable, or else it would round as a float's weight does.
            let part =
                if part.known().is_some() { self.input(operator, position).and_then(|x| self.copy(&x))? } else { part };
            parts.push(part.reshaped(dims));
        }
        let (value, declared) = (self.builder.concat(&parts, axis)?, self.output(operator)?);
        if declared.is_float() {
            return Ok(vec![value]);
        }
        // It has a format of its own, since a user may give its parts different scales.
        let (recipe, dims) = (Recipe::new("QUANTIZE", &declared)?, value.dims().to_vec());
        Ok(vec![self.quantize_real(&value, recipe)?.reshaped(dims)])
    }

    /// SPLIT, or with `drops_axis`, UNPACK.
    pub fn split(&mut self, operator: &Operator<'_>, drops_axis: bool) -> Result<Vec<Value>> {
        let x = self.moved(operator, usize::from(!drops_axis))?;
        let axis = if drops_axis { operator.options(64)?.int(1, 0)?.into() } else { self.integers(operator, 0)?[0] };
        let (axis, count) = (axis_of(axis, x.dims().len())?, operator.outputs.len());
        if !x.dims()[axis].is_multiple_of(count) {
            bail!("it cannot make {count} equal parts of {}; the file is damaged", x.dims()[axis]);
        }
        let len = x.dims()[axis] / count;
        (0..count).map(|part| self.builder.part(&x, axis, Stretch::of(part * len, len))).collect()
    }

    /// SPLIT_V. One length may be -1, for the rest.
    pub fn split_unevenly(&mut self, operator: &Operator<'_>) -> Result<Vec<Value>> {
        let (x, lengths) = (self.moved(operator, 0)?, self.integers(operator, 1)?);
        let axis = axis_of(self.integers(operator, 2)?[0], x.dims().len())?;
        let (whole, mut start) = (x.dims()[axis], 0);
        let rest = whole as i64 - lengths.iter().sum::<i64>() - 1;
        let part = |len: i64| {
            let end = start + if len == -1 { rest } else { len };
            let stretch = stretch(std::mem::replace(&mut start, end), end, 1, whole)?;
            self.builder.part(&x, axis, stretch)
        };
        lengths.iter().copied().map(part).collect()
    }

    /// With the code that stands for 0.
    pub fn pad(&mut self, operator: &Operator<'_>) -> Result<Vec<Value>> {
        let (x, sides) = (self.moved(operator, 0)?, self.integers(operator, 1)?);
        if sides.len() != 2 * x.dims().len() || sides.iter().any(|len| *len < 0) {
            bail!("it must add no or more elements at both ends of each axis; the file is damaged");
        }
        let [before, after] =
            [0, 1].map(|side| sides.iter().skip(side).step_by(2).map(|len| *len as usize).collect_vec());
        Ok(vec![self.builder.pad(&x, [&before, &after], 0.0)?])
    }

    /// SLICE, or STRIDED_SLICE.
    pub fn slice(&mut self, operator: &Operator<'_>, is_strided: bool) -> Result<Vec<Value>> {
        let x = self.moved(operator, 0)?;
        let (starts, ends) = (self.integers(operator, 1)?, self.integers(operator, 2)?);
        let steps = if is_strided { self.integers(operator, 3)? } else { vec![1; starts.len()] };
        let options = operator.options(if is_strided { 32 } else { 48 })?;
        let is_full = [&starts, &ends, &steps].iter().all(|list| list.len() == x.dims().len());
        if !is_full || options.int(2, 0)? != 0 || options.int(3, 0)? != 0 || options.byte(5)? != 0 {
            bail!("a slice with an ellipsis, a new axis or an offset is not read; give it bounds for each axis");
        }
        let masks = [options.int(0, 0)?, options.int(1, 0)?, options.int(4, 0)?];
        let along = |(axis, &len): (usize, &usize)| {
            let whole = len as i64;
            if !is_strided {
                return stretch(starts[axis], if ends[axis] == -1 { whole } else { starts[axis] + ends[axis] }, 1, len);
            }
            let [from_start, to_end, is_index] = masks.map(|mask| mask >> axis & 1 == 1);
            let place = |bound: i64| if bound < 0 { bound + whole } else { bound }.clamp(0, whole);
            let start = if from_start { 0 } else { place(starts[axis]) };
            let end = if to_end { whole } else { place(ends[axis]) };
            stretch(start, if is_index { start + 1 } else { end }, steps[axis], len)
        };
        let stretches: Vec<Stretch> = x.dims().iter().enumerate().map(along).try_collect()?;
        Ok(vec![self.builder.slice(&x, &stretches)?])
    }
}
