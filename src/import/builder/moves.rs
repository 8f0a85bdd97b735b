//! The operations that only rearrange elements.

use itertools::Itertools;

use super::draft::{Builder, Role};
use super::value::{Binding, Term, Value, squeezed};
use crate::base::error::{Result, bail};
use crate::graph::{Stretch, broadcast, strides};
use crate::import::tensor::Tensor;

/// The most slices that one gather may be written as.
const MOST_STRETCHES: usize = 1024;

/// Which of the axes that are not of length 1 the axis of `dims` is, or would be.
fn place_of(axis: usize, dims: &[usize]) -> usize {
    squeezed(&dims[..axis]).len()
}

/// The lengths of `dims` along the axes at which `wider` is not of length 1.
pub(super) fn form_within(dims: &[usize], wider: &[usize]) -> Vec<usize> {
    let aligned = std::iter::repeat_n(1, wider.len() - dims.len()).chain(dims.iter().copied());
    aligned.zip(wider).filter(|(_, wider)| **wider != 1).map(|(dim, _)| dim).collect()
}

fn subscript(stretch: Stretch, len: usize) -> String {
    let Stretch { start, step, .. } = stretch;
    let end = stretch.at(stretch.len - 1) as i64 + step.signum();
    let is_at_edge = if step > 0 { start == 0 } else { start + 1 == len };
    let bounds = [(start as i64, !is_at_edge), (end, (0..len as i64).contains(&end))];
    let [start_text, end_text] =
        bounds.map(|(bound, is_needed)| if is_needed { bound.to_string() } else { String::new() });
    match (stretch.len, step) {
        (1, _) => start.to_string(),
        (_, 1) => format!("{start_text}:{end_text}"),
        _ => format!("{start_text}:{end_text}:{step}"),
    }
}

/// The indices as runs that are evenly spaced.
fn stretches(indices: &[usize]) -> Vec<Stretch> {
    let mut runs: Vec<Stretch> = Vec::new();
    for &index in indices {
        match runs.last_mut() {
            Some(run) if run.len == 1 && index != run.start => {
                *run = Stretch { step: index as i64 - run.start as i64, len: 2, ..*run };
            }
            Some(run) if run.len > 1 && run.at(run.len) == index => run.len += 1,
            _ => runs.push(Stretch::of(index, 1)),
        }
    }
    runs
}

impl Builder<'_> {
    fn squeezed_term(&mut self, value: &Value) -> Result<Term> {
        self.term(value, &squeezed(value.dims()), Role::Factor)
    }

    /// `order` must name each axis once.
    pub fn transpose(&mut self, value: &Value, order: &[usize]) -> Result<Value> {
        let old = value.dims();
        let dims = order.iter().map(|&axis| old[axis]).collect_vec();
        let moved = order.iter().filter(|&&axis| old[axis] != 1).map(|&axis| place_of(axis, old)).collect_vec();
        if moved.is_sorted() {
            return Ok(value.reshaped(dims));
        }
        if let Value::Known(tensor, name) = value {
            self.reserve(&dims)?;
            return Ok(Value::Known(tensor.permuted(order), name.clone()));
        }
        let (term, form) = (self.squeezed_term(value)?, squeezed(&dims));
        let text = match moved.len() {
            2 => format!("{}.T", term.bound(Binding::Atom)),
            _ => format!("transpose({}, {})", term.text, moved.iter().join(", ")),
        };
        self.fitting(term.moved(text, dims, form))
    }

    /// There is a stretch for each axis, and it is in range.
    pub fn slice(&mut self, value: &Value, stretches: &[Stretch]) -> Result<Value> {
        let dims = stretches.iter().map(|stretch| stretch.len).collect_vec();
        let of_axes = stretches.iter().copied().zip(value.dims().iter().copied());
        if dims.contains(&0) {
            return Ok(Value::from(Tensor::new(dims, [])).with_integer(value.is_integer()));
        }
        let mut subscripts =
            of_axes.filter(|axis| axis.1 != 1).map(|(stretch, len)| subscript(stretch, len)).collect_vec();
        while subscripts.pop_if(|last| last == ":").is_some() {}
        if subscripts.is_empty() {
            return Ok(value.clone());
        }
        if let Value::Known(tensor, name) = value {
            self.reserve(&dims)?;
            let strides = strides(&tensor.dims);
            return Ok(Value::Known(
                tensor.select(dims, |axis, at| stretches[axis].at(at) * strides[axis]),
                name.clone(),
            ));
        }
        let (term, form) = (self.squeezed_term(value)?, squeezed(&dims));
        self.fitting(term.moved(format!("{}[{}]", term.bound(Binding::Atom), subscripts.join(", ")), dims, form))
    }

    /// A slice along one axis.
    pub fn part(&mut self, value: &Value, axis: usize, stretch: Stretch) -> Result<Value> {
        let mut stretches = value.dims().iter().map(|&len| Stretch::of(0, len)).collect_vec();
        stretches[axis] = stretch;
        self.slice(value, &stretches)
    }

    /// The elements at `indices` along an axis, which must be in range.
    pub fn gather(&mut self, value: &Value, axis: usize, indices: &[usize]) -> Result<Value> {
        if let Value::Known(tensor, name) = value {
            let (mut dims, strides) = (tensor.dims.clone(), strides(&tensor.dims));
            dims[axis] = indices.len();
            self.reserve(&dims)?;
            let along = |own: usize, at: usize| if own == axis { indices[at] } else { at } * strides[own];
            return Ok(Value::Known(tensor.select(dims, along), name.clone()));
        }
        let runs = stretches(indices);
        if runs.is_empty() || runs.len() > MOST_STRETCHES {
            bail!("its indices make {} runs, and there may be from 1 to {MOST_STRETCHES}", runs.len());
        }
        let value = if runs.len() > 1 { self.named(value) } else { value.clone() };
        let parts: Vec<Value> = runs.into_iter().map(|run| self.part(&value, axis, run)).try_collect()?;
        self.concat(&parts, axis)
    }

    pub fn concat(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let mut dims = parts[0].dims().to_vec();
        let fits = |part: &Value| {
            part.dims().len() == dims.len()
                && (0..dims.len()).all(|other| other == axis || part.dims()[other] == dims[other])
        };
        if !parts.iter().all(fits) {
            bail!("it joins the shapes {:?}, which do not agree", parts.iter().map(Value::dims).take(8).collect_vec());
        }
        dims[axis] = parts.iter().map(|part| part.dims()[axis]).fold(0, usize::saturating_add);
        let is_integer = parts[0].is_integer();
        // Empty parts would take time without taking room.
        let parts = parts.iter().filter(|part| part.len() > 0).collect_vec();
        if let [only] = *parts {
            return Ok(only.clone());
        }
        if let Some(tensors) = parts.iter().map(|part| part.known()).collect::<Option<Vec<_>>>() {
            self.reserve(&dims)?;
            let runs: usize = if tensors.is_empty() { 0 } else { dims[..axis].iter().product() };
            let mut values = Vec::new();
            for (run, tensor) in (0..runs).cartesian_product(&tensors) {
                let len = tensor.values.len() / runs;
                values.extend_from_slice(&tensor.values[run * len..][..len]);
            }
            return Ok(Value::from(Tensor::new(dims, values)).with_integer(is_integer));
        }
        // Parts of one index each are the items of a list.
        let (place, form) = (place_of(axis, &dims), squeezed(&dims));
        let is_list = place == 0 && parts.iter().all(|part| part.dims()[axis] == 1);
        let mut texts = Vec::new();
        for part in parts {
            let (part, own) = (self.named_if_computed(part)?, form_within(part.dims(), &dims));
            let own = if is_list || own == [1] { &own[1..] } else { &own };
            texts.push(self.term(&part, own, Role::Factor)?.text);
        }
        let text = match (is_list, place) {
            (true, _) => format!("[{}]", texts.join(", ")),
            (false, 0) => format!("concat({})", texts.join(", ")),
            (false, _) => format!("concat({}, axis={place})", texts.join(", ")),
        };
        self.fitting(Term { is_integer, ..Term::atom(text, dims, form) })
    }

    /// Puts so many of `filler` before and after the elements along each axis.
    pub fn pad(&mut self, value: &Value, [before, after]: [&[usize]; 2], filler: f64) -> Result<Value> {
        let old = value.dims().to_vec();
        let dims =
            (0..old.len()).map(|axis| old[axis].saturating_add(before[axis]).saturating_add(after[axis])).collect_vec();
        if dims == old {
            return Ok(value.clone());
        }
        if value.known().is_none() && filler.to_bits() == 0 {
            let term = self.term(value, &form_within(&old, &dims), Role::Factor)?;
            let side = |zeros: &[usize]| tuple(&form_within(zeros, &dims));
            let (text, form) =
                (format!("pad({}, before={}, after={})", term.text, side(before), side(after)), squeezed(&dims));
            return self.fitting(term.moved(text, dims, form));
        }
        let (mut padded, filler) = (value.clone(), Value::scalar(filler).with_integer(value.is_integer()));
        for axis in 0..old.len() {
            let mut margin = |len: usize| {
                let mut dims = padded.dims().to_vec();
                dims[axis] = len;
                self.expand(&filler, &dims)
            };
            let parts = [margin(before[axis])?, padded.clone(), margin(after[axis])?];
            padded = self.concat(&parts, axis)?;
        }
        Ok(padded)
    }

    /// Repeats the value along its axes of length 1, until it meets each element of `wider`.
    pub fn expand(&mut self, value: &Value, wider: &[usize]) -> Result<Value> {
        let Some(dims) = broadcast(value.dims(), wider) else {
            bail!("it cannot spread the shape {:?} over {wider:?}", value.dims());
        };
        let own = [&vec![1; dims.len() - value.dims().len()], value.dims()].concat();
        if own == dims {
            return Ok(value.reshaped(dims));
        }
        if let Value::Known(tensor, name) = value {
            self.reserve(&dims)?;
            let strides = strides(&own);
            return Ok(Value::Known(tensor.select(dims, |axis, at| at % own[axis] * strides[axis]), name.clone()));
        }
        let (term, form) = (self.term(value, &form_within(&own, &dims), Role::Factor)?, squeezed(&dims));
        self.fitting(term.moved(format!("broadcast({}, {})", term.text, form.iter().join(", ")), dims, form))
    }

    /// The value with `patch` in the place of its elements from `corner` on.
    pub fn patch(&mut self, value: &Value, corner: &[usize], patch: &Value) -> Result<Value> {
        let dims = value.dims();
        let Some(axis) = (0..dims.len()).find(|&axis| patch.dims()[axis] != dims[axis]) else {
            return Ok(patch.clone());
        };
        let (start, len) = (corner[axis], patch.dims()[axis]);
        let around =
            [Stretch::of(0, start), Stretch::of(start, len), Stretch::of(start + len, dims[axis] - start - len)];
        let mut parts: Vec<Value> = around.into_iter().map(|stretch| self.part(value, axis, stretch)).try_collect()?;
        parts[1] = self.patch(&parts[1], corner, patch)?;
        self.concat(&parts, axis)
    }

    /// The value after what it was in each of the last `steps` steps, along an axis of length 1. That starts at `start`, or zero.
    pub fn with_past(&mut self, value: &Value, axis: usize, steps: usize, start: Option<&Tensor>) -> Result<Value> {
        if steps == 0 {
            return Ok(value.clone());
        }
        let mut dims = value.dims().to_vec();
        dims[axis] = steps;
        let past = self.state(&format!("{}_past", self.module), dims, start)?;
        let window = self.concat(&[past.clone(), value.clone()], axis)?;
        let window = self.term(&window, &squeezed(window.dims()), Role::Factor)?;
        let window = Value::Term(self.assign(&format!("{}_window", self.module), &window));
        let next = self.part(&window, axis, Stretch::of(1, steps))?;
        self.update(&past, &next)?;
        Ok(window)
    }
}

/// `2`, or `(1, 2)`.
pub(super) fn tuple(numbers: &[impl std::fmt::Display]) -> String {
    if let [only] = numbers { only.to_string() } else { format!("({})", numbers.iter().join(", ")) }
}
