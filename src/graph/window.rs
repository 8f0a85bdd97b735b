//! Which element of its input each term of a convolution reads.

use itertools::{Itertools, izip};

use super::shape::{positions, strides};
use super::syntax::Call;

/// How a kernel slides along the axes that follow the channels.
#[derive(Clone)]
pub struct Window {
    pub stride: Vec<i64>,
    pub dilation: Vec<i64>,
    /// The zeros around the input. A transposed convolution crops its output by as much.
    pub before: Vec<i64>,
    pub after: Vec<i64>,
    pub groups: usize,
    pub is_transposed: bool,
}

impl Window {
    pub fn of_call(call: &Call, axes: usize, is_transposed: bool) -> Result<Self, String> {
        let each = |name, default| call.for_each_axis(name, default, axes);
        let groups = usize::try_from(call.for_each_axis("groups", 1, 1)?[0]).unwrap_or(0);
        let (stride, dilation) = (each("stride", 1)?, each("dilation", 1)?);
        Ok(Self { stride, dilation, before: each("before", 0)?, after: each("after", 0)?, groups, is_transposed })
    }

    /// The dimensions of the result. Weights are `[outputs, inputs / groups, ...]`, or if transposed, `[inputs, outputs / groups, ...]`.
    pub fn output(&self, weights: &[usize], input: &[usize]) -> Result<Vec<usize>, String> {
        let lists = [&self.stride, &self.dilation, &self.before, &self.after];
        if input.len() < 2 || weights.len() != input.len() + 1 || lists.iter().any(|list| list.len() != input.len() - 1)
        {
            return Err(format!(
                "weights of the shape {weights:?} do not go with a value of {input:?}; they are `[outputs, channels, taps...]` \
                 and it is `[channels, length...]`"
            ));
        }
        let is_in_range = |list: &[i64], least: i64| list.iter().all(|number| (least..1 << 24).contains(number));
        if self.groups == 0
            || !(is_in_range(&self.stride, 1) && is_in_range(&self.dilation, 1))
            || !(is_in_range(&self.before, -(1 << 24)) && is_in_range(&self.after, -(1 << 24)))
        {
            return Err("`stride`, `dilation` and `groups` are whole numbers from 1, and all are below 2^24".to_owned());
        }
        let of_groups = weights[1].saturating_mul(self.groups);
        let (inputs, outputs) = if self.is_transposed { (weights[0], of_groups) } else { (of_groups, weights[0]) };
        if inputs != input[0] || !weights[0].is_multiple_of(self.groups) {
            return Err(format!(
                "weights of the shape {weights:?} in {} groups do not go with {} channels",
                self.groups, input[0]
            ));
        }
        let mut dims = vec![outputs];
        for (&taps, &len, stride, dilation, before, after) in
            izip!(&weights[2..], &input[1..], &self.stride, &self.dilation, &self.before, &self.after)
        {
            let (reach, len) = ((taps as i64 - 1) * dilation, len as i64);
            let last = match self.is_transposed {
                true => (len - 1) * stride + reach - before - after,
                false => (len - 1 + before + after - reach).div_euclid(*stride),
            };
            dims.push(
                usize::try_from(last).map_err(|_| "the kernel is longer than the value that it slides along")? + 1,
            );
        }
        Ok(dims)
    }

    /// A matrix with a row for each tap of each channel, and a column for each place of the `output`.
    /// Its elements are positions in the `input`, or where that has none, the position after its last.
    pub fn patches(&self, weights: &[usize], input: &[usize], output: &[usize]) -> Vec<u32> {
        let (taps, strides, outside) = (&weights[2..], strides(input), input.iter().product());
        let mut patches = Vec::new();
        for channel in 0..input[0] {
            for tap in taps.iter().map(|&taps| 0..taps as i64).multi_cartesian_product() {
                let along = |axis: usize, place: usize| {
                    let (place, shift) = (place as i64, tap[axis] * self.dilation[axis] - self.before[axis]);
                    let index = match self.is_transposed {
                        true if (place - shift) % self.stride[axis] != 0 => -1,
                        true => (place - shift) / self.stride[axis],
                        false => place * self.stride[axis] + shift,
                    };
                    if (0..input[axis + 1] as i64).contains(&index) {
                        index as usize * strides[axis + 1]
                    } else {
                        outside
                    }
                };
                patches
                    .extend(positions(&output[1..], along).map(|at| (channel * strides[0] + at).min(outside) as u32));
            }
        }
        patches
    }
}
