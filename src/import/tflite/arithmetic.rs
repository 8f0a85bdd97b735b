//! The operators that compute, and keep nothing. Each gathers what its recipe needs, and tells its output.

use itertools::Itertools;

use super::recipe::{Operand, Recipe, split};
use super::schema::Operator;
use super::scope::{Scope, index};
use crate::base::error::{Error, Result, bail};
use crate::graph::{Window, broadcast};
use crate::import::builder::Value;
use crate::import::message::quoted;
use crate::import::tensor::Tensor;

/// ADD and SUB align their operands this many bits to the left.
const HEADROOM: f64 = (1 << 20) as f64;

/// Without the leading axes of length 1, which broadcasting supplies.
fn trimmed(dims: &[usize]) -> Vec<usize> {
    dims.iter().copied().skip_while(|dim| *dim == 1).collect()
}

/// The shape of so many rows, as a recipe has them.
pub fn in_rows(rows: usize, width: usize) -> Vec<usize> {
    if rows > 1 { vec![rows, width] } else { vec![width] }
}

pub fn misfit(what: &str, dims: &[usize]) -> Error {
    Error::new(format!("its {what} of the shape {dims:?} does not go with its other operands; the file is damaged"))
}

impl Scope<'_, '_> {
    /// The value in a variable of its own.
    pub fn copy(&mut self, x: &Operand<'_>) -> Result<Value> {
        let (mut recipe, form) = (Recipe::new("COPY", &x.declared)?, trimmed(x.value.dims()));
        recipe.operand("x", x, &form)?;
        recipe.write(&mut self.builder, form)
    }

    pub fn quantize(&mut self, x: &Operand<'_>, mut recipe: Recipe) -> Result<Value> {
        let form = trimmed(x.value.dims());
        if !recipe.is_integer {
            bail!("its output is float32, so the file is damaged; convert the network again");
        } else if x.declared.is_float() {
            recipe.value("x", &x.value, &form);
        } else {
            let scale = recipe.operand("x", x, &form)?;
            recipe.rescale_by("y", f64::from(scale) / f64::from(recipe.scale()))?;
        }
        recipe.write(&mut self.builder, form)
    }

    /// LOGISTIC or TANH.
    pub fn function(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let x = self.input(operator, 0)?;
        let form = trimmed(x.value.dims());
        recipe.operand("x", &x, &form)?;
        recipe.write(&mut self.builder, form)
    }

    /// ADD, SUB or MUL, whose options are the schema's `kind`.
    pub fn binary(&mut self, operator: &Operator<'_>, mut recipe: Recipe, kind: u8) -> Result<Value> {
        recipe.activation(operator.options(kind)?.byte(0)?)?;
        let (x, x2) = (self.input(operator, 0)?, self.input(operator, 1)?);
        let forms = [&x, &x2].map(|operand| trimmed(operand.value.dims()));
        let form = broadcast(&forms[0], &forms[1]).ok_or_else(|| misfit("input", x2.value.dims()))?;
        let (first, second) = (recipe.operand("x", &x, &forms[0])?, recipe.operand("x2", &x2, &forms[1])?);
        if operator.name == "MUL" {
            recipe.rescale_by("y", (first * second / recipe.scale()).into())?;
        } else {
            let common = 2.0 * f64::from(first.max(second));
            recipe.rescale_by("x", f64::from(first) / common)?;
            recipe.rescale_by("x2", f64::from(second) / common)?;
            recipe.rescale_by("y", common / (HEADROOM * f64::from(recipe.scale())))?;
        }
        recipe.write(&mut self.builder, form)
    }

    pub fn softmax(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let x = self.input(operator, 0)?;
        let width = x.value.dims().last().copied().unwrap_or(1);
        let (form, beta) = (vec![x.value.len() / width, width], f64::from(operator.options(9)?.float(0)?));
        let ratio = beta * f64::from(recipe.operand("x", &x, &form)?);
        recipe.number("beta", beta);
        if recipe.is_integer {
            if self.output(operator)?.affine()? != (1.0 / 256.0, -128) || !(1e-7..16.0).contains(&ratio) || width > 511
            {
                bail!(
                    "its recipe is for up to 511 classes, an output of scale 1/256 and zero point -128, and beta times the \
                     input's scale from 1e-7 to 16; end the network before it, with `--head` and {}",
                    quoted(&x.declared.name)
                );
            }
            let (multiplier, shift) = split(ratio);
            recipe.number("x_multiplier", multiplier * shift);
        }
        Ok(recipe.write(&mut self.builder, form)?.reshaped(x.value.dims().to_vec()))
    }

    /// Adds the weights at a position as `name`, with their axes in `order`. Tells their shape and each output's scale.
    pub fn weights(
        &mut self,
        (operator, position): (&Operator<'_>, usize),
        recipe: &mut Recipe,
        name: &str,
        order: &[usize],
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let (declared, stored) =
            self.constant(operator, position, if recipe.is_integer { "int8" } else { "float32" })?;
        if stored.dims.len() != order.len() {
            return Err(misfit("weight", &stored.dims));
        }
        let stored = stored.permuted(order);
        let scales = if recipe.is_integer { declared.channel_scales(order[0])? } else { vec![1.0; stored.dims[0]] };
        let (dims, scales) = (stored.dims.clone(), scales.into_iter().map(f64::from).collect_vec());
        recipe.weights(name, stored, &scales);
        Ok((dims, scales))
    }

    /// Adds a bias, which is 0 if it is left out. It counts in the units of the products, whatever scale it declares.
    pub fn bias(
        &mut self,
        (operator, position): (&Operator<'_>, usize),
        recipe: &mut Recipe,
        name: &str,
        units: &[f64],
    ) -> Result<()> {
        let stored = match index(&operator.inputs, position) {
            Ok(_) => self.constant(operator, position, if recipe.is_integer { "int32" } else { "float32" })?.1,
            Err(_) => Tensor::new(vec![units.len()], vec![0.0; units.len()]),
        };
        if stored.values.len() != units.len() {
            return Err(misfit("bias", &stored.dims));
        }
        recipe.weights(name, stored.reshaped(vec![units.len()]), units);
        Ok(())
    }

    /// Adds the bias of a layer whose input has `scale`, and tells the ratio of each sum's unit to the output's.
    fn ratios(&mut self, operator: &Operator<'_>, recipe: &mut Recipe, scale: f32, scales: &[f64]) -> Result<Vec<f64>> {
        let units = scales.iter().map(|own| own * f64::from(scale)).collect_vec();
        self.bias((operator, 2), recipe, "b", &units)?;
        Ok(units.iter().map(|unit| unit / f64::from(recipe.scale())).collect())
    }

    pub fn fully_connected(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let options = operator.options(8)?;
        recipe.activation(options.byte(0)?)?;
        if options.byte(1)? != 0 || options.table(5)?.is_present() {
            bail!("its `weights_format` or `quant_spec` has no recipe; convert the network without it");
        }
        let x = self.input(operator, 0)?;
        let (dims, scales) = self.weights((operator, 1), &mut recipe, "W", &[0, 1])?;
        let (rows, output) = (x.value.len() / dims[1], self.output(operator)?);
        if rows * dims[1] != x.value.len() || rows * dims[0] != output.len() {
            return Err(misfit("weight", &dims));
        }
        let scale = recipe.operand("x", &x, &in_rows(rows, dims[1]))?;
        let ratios = self.ratios(operator, &mut recipe, scale, &scales)?;
        recipe.constant("y_ratio", Tensor::new(vec![dims[0]], ratios));
        recipe.set("has_rows", rows > 1);
        Ok(recipe.write(&mut self.builder, in_rows(rows, dims[0]))?.reshaped(output.dims))
    }

    pub fn convolution(&mut self, operator: &Operator<'_>, mut recipe: Recipe, is_depthwise: bool) -> Result<Value> {
        // A depthwise convolution has one more option, before the activation.
        let (options, later) = (operator.options(1 + u8::from(is_depthwise))?, u16::from(is_depthwise));
        recipe.activation(options.byte(3 + later)?)?;
        let stride = vec![options.int(2, 0)?.into(), options.int(1, 0)?.into()];
        let dilation = vec![options.int(5 + later, 1)?.into(), options.int(4 + later, 1)?.into()];
        if stride.iter().chain(&dilation).any(|step: &i64| !(1..1 << 15).contains(step)) || options.byte(0)? > 1 {
            bail!("its stride, dilation or padding is out of range; the file is damaged");
        }
        let x = self.input(operator, 0)?;
        let &[1, height, width, channels] = x.value.dims() else {
            bail!("its input has the shape {:?}; convert the network with a batch of 1", x.value.dims());
        };
        let order = if is_depthwise { [3, 0, 1, 2] } else { [0, 3, 1, 2] };
        let (dims, scales) = self.weights((operator, 1), &mut recipe, "W", &order)?;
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
        let result = window.output(&dims, &form).map_err(Error::new)?;

        let value = self.builder.transpose(&x.value, &[0, 3, 1, 2])?;
        let scale = recipe.operand("x", &Operand { value, ..x }, &form)?;
        let ratios = self.ratios(operator, &mut recipe, scale, &scales)?;
        recipe.rescale("y", &ratios, &[dims[0], 1, 1], [1.0; 2])?;
        let y = recipe.write(&mut self.builder, result)?;
        self.builder.transpose(&y, &[1, 2, 0])
    }
}
