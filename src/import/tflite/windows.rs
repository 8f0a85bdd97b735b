//! The operators that slide a window over an image: convolutions and pools. Their recipes have the channels first.

use itertools::{Itertools, iproduct};

use super::flatbuffer::Table;
use super::recipe::{Operand, Recipe};
use super::schema::Operator;
use super::scope::Scope;
use crate::base::error::{Error, Result, bail};
use crate::graph::Window;
use crate::import::builder::Value;
use crate::import::tensor::Tensor;

/// MAX_POOL_2D takes an equation for each.
const MOST_TAPS: usize = 256;

/// An image as a recipe reads it, and how a window goes over it.
struct Sliding {
    scale: f32,
    form: [usize; 3],
    window: Window,
    result: Vec<usize>,
}

impl Scope<'_, '_> {
    /// Adds `x` and `window`, for weights of the shape `dims`. Every such operator's options start with the padding
    /// and the strides.
    fn slide(
        &mut self,
        (x, options): (Operand<'_>, &Table<'_>),
        recipe: &mut Recipe,
        dims: &[usize],
        dilation: Vec<i64>,
        is_depthwise: bool,
    ) -> Result<Sliding> {
        let stride = vec![options.int(2, 0)?.into(), options.int(1, 0)?.into()];
        if stride.iter().chain(&dilation).any(|step: &i64| !(1..1 << 15).contains(step)) || options.byte(0)? > 1 {
            bail!("its stride, dilation or padding is out of range; the file is damaged");
        }
        let &[1, height, width, channels] = x.value.dims() else {
            bail!("its input has the shape {:?}; convert the network with a batch of 1", x.value.dims());
        };
        let groups = if is_depthwise { channels } else { 1 };
        let (mut before, mut after) = (vec![0; 2], vec![0; 2]);
        let is_padded = options.byte(0)? == 0;
        for (axis, len) in [height as i64, width as i64].into_iter().enumerate().filter(|_| is_padded) {
            let reach = (len - 1) / stride[axis] * stride[axis] + (dims[2 + axis] as i64 - 1) * dilation[axis] + 1;
            let zeros = (reach - len).max(0);
            (before[axis], after[axis]) = (zeros / 2, zeros - zeros / 2);
        }
        let pairs = [("stride", &stride), ("dilation", &dilation), ("before", &before), ("after", &after)];
        let keywords = pairs.map(|(name, pair)| format!("{name}=({}, {})", pair[0], pair[1])).join(", ");
        recipe.set("window", format!("{keywords}, groups={groups}"));
        let (window, form) =
            (Window { stride, dilation, before, after, groups, is_transposed: false }, [channels, height, width]);
        let result = window.output(dims, &form).map_err(Error::new)?;
        let value = self.builder.transpose(&x.value, &[0, 3, 1, 2])?;
        Ok(Sliding { scale: recipe.operand("x", &Operand { value, ..x }, &form)?, form, window, result })
    }

    pub fn convolution(&mut self, operator: &Operator<'_>, mut recipe: Recipe, is_depthwise: bool) -> Result<Value> {
        // A depthwise convolution has one more option, before the activation.
        let (options, later) = (operator.options(1 + u8::from(is_depthwise))?, u16::from(is_depthwise));
        recipe.activation(options.byte(3 + later)?)?;
        let dilation = vec![options.int(5 + later, 1)?.into(), options.int(4 + later, 1)?.into()];
        let x = self.input(operator, 0)?;
        let weights = self.weights((operator, 1), &recipe, if is_depthwise { &[3, 0, 1, 2] } else { &[0, 3, 1, 2] })?;
        let Sliding { scale, result, .. } =
            self.slide((x, &options), &mut recipe, &weights.0.dims, dilation, is_depthwise)?;
        self.layer(operator, &mut recipe, weights, scale)?;
        let y = self.write(recipe, result)?;
        self.builder.transpose(&y, &[1, 2, 0])
    }

    pub fn pool(&mut self, operator: &Operator<'_>, mut recipe: Recipe, is_average: bool) -> Result<Value> {
        let (options, x) = (operator.options(5)?, self.input(operator, 0)?);
        x.declared.require_like(&self.output(operator)?)?;
        let taps = [options.int(4, 0)?, options.int(3, 0)?].map(|len| usize::try_from(len).unwrap_or(0));
        let most = if is_average { x.value.len().max(MOST_TAPS) } else { MOST_TAPS };
        if options.byte(5)? != 0 || !(1..=most).contains(&(taps[0] * taps[1])) {
            bail!("its recipe is for a window of 1 to {most} elements, and no fused activation");
        }
        let dims = [x.value.dims().last().copied().unwrap_or(1), 1, taps[0], taps[1]];
        recipe.share(&x);
        let Sliding { form, window, result, .. } = self.slide((x, &options), &mut recipe, &dims, vec![1; 2], true)?;
        self.builder.reserve(&dims)?;
        if is_average {
            // The padding does not count.
            let inside = |axis: usize, at: usize| {
                let start = at as i64 * window.stride[axis] - window.before[axis];
                ((start + taps[axis] as i64).min(form[axis + 1] as i64) - start.max(0)) as f64
            };
            let counts = iproduct!(0..result[1], 0..result[2]).map(|(row, column)| inside(0, row) * inside(1, column));
            let ones = Tensor::new(dims.to_vec(), vec![1.0; dims.iter().product()]);
            recipe.constant("ones", Tensor { is_integer: true, ..ones });
            recipe.constant("count", Tensor::new(result[1..].to_vec(), counts.collect_vec()));
        } else {
            let along = |axis: usize, tap: usize| {
                let (stride, len) = (window.stride[axis] as usize, result[axis + 1]);
                format!("{tap}:{}:{stride}", tap + (len - 1) * stride + 1)
            };
            let slices =
                iproduct!(0..taps[0], 0..taps[1]).map(|(row, column)| [along(0, row), along(1, column)].join(", "));
            recipe.set("taps", slices.collect_vec());
            recipe.set("before", window.before.clone());
            recipe.set("after", window.after.clone());
        }
        let y = self.write(recipe, result)?;
        self.builder.transpose(&y, &[1, 2, 0])
    }
}
