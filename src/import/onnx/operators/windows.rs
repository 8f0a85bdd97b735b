//! The operators whose kernel slides: convolutions and pools.

use itertools::Itertools;

use super::moves::padded_in_time;
use super::operation::{Operation, misfit};
use crate::base::error::{Error, Result, bail};
use crate::graph::{Stretch, Window};
use crate::import::builder::Value;
use crate::import::onnx::flow::{Along, Flow, Time, looks_ahead};
use crate::import::tensor::Tensor;
use crate::number::Op;

impl Operation<'_, '_> {
    /// For a kernel of so many `taps` along each of the axes after the channels.
    fn window(&self, flow: &Flow, taps: &[usize]) -> Result<Window> {
        let (node, dims, axes) = (self.node, self.dims(flow), taps.len());
        let list = |name: &str, default: i64, len: usize| {
            let list = node.attribute(name).map_or(vec![default; len], |list| list.integers.clone());
            let is_sound = list.len() == len && list.iter().all(|number| (default..1 << 24).contains(number));
            if is_sound && dims.len() == axes + 2 && axes > 0 && !taps.contains(&0) { Ok(list) } else { Err(misfit()) }
        };
        let (stride, dilation, mut before) =
            (list("strides", 1, axes)?, list("dilations", 1, axes)?, list("pads", 0, 2 * axes)?);
        let (mut after, longer) = (before.split_off(axes), list("output_padding", 0, axes)?);
        let (is_transposed, automatic) = (node.operator == "ConvTranspose", node.text("auto_pad").unwrap_or("NOTSET"));
        let wanted = node.attribute("output_shape").map(|_| list("output_shape", 1, axes)).transpose()?;
        for axis in 0..axes {
            let (len, reach) = (dims[axis + 2] as i64, (taps[axis] as i64 - 1) * dilation[axis]);
            let whole = (len - 1) * stride[axis] + reach + 1 + longer[axis];
            let total = match (&wanted, automatic.starts_with("SAME")) {
                (Some(wanted), _) => Some(whole - wanted[axis]),
                (None, true) if is_transposed => Some(whole - len * stride[axis]),
                (None, true) => Some(((len - 1) / stride[axis] * stride[axis] + reach + 1 - len).max(0)),
                (None, false) => None,
            };
            if let Some(total) = total {
                before[axis] =
                    if automatic == "SAME_UPPER" { total.max(0) / 2 } else { total.max(0) - total.max(0) / 2 };
                after[axis] = total - before[axis];
            }
            after[axis] -= longer[axis];
        }
        let groups = usize::try_from(node.integer("group").unwrap_or(1)).map_err(|_| misfit())?;
        Ok(Window { stride, dilation, before, after, groups, is_transposed })
    }

    /// All that the kernel meets at the present step, if it slides along time. `window` then has it in one place there.
    fn with_past(&mut self, flow: Flow, window: &mut Window, taps: &[usize]) -> Result<Flow> {
        flow.require_within_step(&[1])?;
        let Some(own) = flow.time.axis().and_then(|axis| axis.checked_sub(2)) else {
            return self.reader.in_its_place(flow);
        };
        let (axis, reach) = (own + 2, (taps[own] - 1) * window.dilation[own] as usize);
        self.reader.has_slid |= reach > 0;
        // The taps of a transposed kernel reach back by themselves.
        let [before, after] = [window.before[own], window.after[own]]
            .map(|side| if window.is_transposed { reach as i64 - side } else { side });
        if window.stride[own] != 1 || before.min(after) < 0 {
            return Err(looks_ahead("does not give one step for each step"));
        }
        let Time::Along(along) = padded_in_time(&flow, [before as usize, after as usize])?.time else {
            unreachable!("it has an axis of time")
        };
        if along.lead < reach {
            return Err(looks_ahead(&format!(
                "reads {} steps at once, with {} of padding before the first",
                reach + 1,
                along.lead
            )));
        }
        let all = self.reader.builder.with_past(&flow.value, axis, along.lead, None)?;
        let crop = if window.is_transposed { reach as i64 } else { 0 };
        (window.before[own], window.after[own]) = (crop, crop);
        let mut met = Stretch::of(0, reach + 1);
        if !window.is_transposed {
            met = Stretch { step: std::mem::replace(&mut window.dilation[own], 1), ..Stretch::of(0, taps[own]) };
        }
        let time = Time::Along(Along { axis, lead: 0, extra: along.extra - reach as i64 });
        Ok(Flow { value: self.reader.builder.part(&all, axis, met)?, time })
    }

    pub(super) fn convolve(&mut self) -> Result<Flow> {
        let (flow, weights, bias) = (self.flow(0)?, self.flow(1)?, self.flow(2).ok());
        if weights.time != Time::None || bias.as_ref().is_some_and(|bias| bias.time != Time::None) {
            bail!("its weights change with time");
        }
        let taps = weights.value.dims().get(2..).ok_or_else(misfit)?;
        let mut window = self.window(&flow, taps)?;
        let flow = self.with_past(flow, &mut window, taps)?;
        let (builder, dims) = (&mut self.reader.builder, flow.value.dims());
        let whole = if dims[0] > 1 { builder.named(&flow.value) } else { flow.value.clone() };
        let mut items = Vec::new();
        for item in 0..dims[0].max(1) {
            let item = builder.part(&whole, 0, Stretch::of(item, dims[0].min(1)))?;
            if item.len() == 0 {
                return Err(misfit());
            }
            let result = builder.convolve(
                &weights.value,
                &item.reshaped(dims[1..].to_vec()),
                bias.as_ref().map(|bias| &bias.value),
                &window,
            )?;
            items.push(result.reshaped([&[1], result.dims()].concat()));
        }
        Ok(flow.with(builder.concat(&items, 0)?))
    }

    /// Each tap is a slice of the padded value. An average adds them up in order, and then divides.
    pub(super) fn pool(&mut self) -> Result<Flow> {
        let (flow, is_average) = (self.flow(0)?, self.node.operator == "AveragePool");
        let taps = crate::import::onnx::data::dims(&self.integers("kernel_shape", 9)?.ok_or_else(misfit)?)?;
        let (mut window, count) = (self.window(&flow, &taps)?, taps.iter().product::<usize>());
        let counts_zeros = is_average && self.node.is_set("count_include_pad");
        let is_padded_in_time =
            flow.time.axis().is_some_and(|axis| axis > 1 && window.before[axis - 2] + window.after[axis - 2] > 0);
        let is_padded = window.before.iter().chain(&window.after).any(|side| *side > 0);
        let is_dilated = window.dilation.iter().any(|dilation| *dilation > 1);
        if self.node.is_set("ceil_mode")
            || count > 256
            || (is_padded_in_time && !counts_zeros)
            || (!is_average && is_padded && is_dilated)
        {
            bail!("it is not supported with `ceil_mode`, with over 256 taps, or with this padding");
        }
        let flow = self.with_past(flow, &mut window, &taps)?;
        let (builder, dims) = (&mut self.reader.builder, flow.value.dims().to_vec());
        let output = window.output(&[&[1, dims[1]], &taps[..]].concat(), &dims[1..]).map_err(Error::new)?;
        let sides = [&window.before, &window.after]
            .map(|side| [0, 0].into_iter().chain(side.iter().map(|&len| len as usize)).collect_vec());
        let mut total = |value: &Value, op: Op| {
            let mut padded = builder.pad(value, [&sides[0], &sides[1]], 0.0)?;
            if !is_average {
                // The nearest element does for one that is outside, since it is in the window too.
                padded = value.clone();
                for axis in 2..dims.len() {
                    let picks = (0..dims[axis] + sides[0][axis] + sides[1][axis])
                        .map(|at| at.saturating_sub(sides[0][axis]).min(dims[axis] - 1));
                    padded = builder.gather(&padded, axis, &picks.collect_vec())?;
                }
            }
            let (padded, mut parts) = (builder.named(&padded), Vec::new());
            for tap in taps.iter().map(|&taps| 0..taps).multi_cartesian_product() {
                let along = |axis: usize| Stretch {
                    start: tap[axis] * window.dilation[axis] as usize,
                    step: window.stride[axis],
                    len: output[axis + 1],
                };
                let stretches =
                    value.dims()[..2].iter().map(|&len| Stretch::of(0, len)).chain((0..taps.len()).map(along));
                parts.push(builder.slice(&padded, &stretches.collect_vec())?);
            }
            parts[1..].iter().try_fold(parts[0].clone(), |total, part| builder.map(op, &[&total, part]))
        };
        let pooled = total(&flow.value, if is_average { Op::Add } else { Op::Max })?;
        let divisor = match is_average {
            false => return Ok(flow.with(pooled)),
            true if counts_zeros || !is_padded => Value::scalar(count as f64),
            true => total(
                &Tensor::new([&[1, 1], &dims[2..]].concat(), vec![1.0; dims[2..].iter().product()]).into(),
                Op::Add,
            )?,
        };
        Ok(flow.with(builder.map(Op::Div, &[&pooled, &divisor])?))
    }
}
