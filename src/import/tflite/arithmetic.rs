//! The operators that compute, and keep nothing. Each gathers what its recipe needs, and tells its output.

use itertools::Itertools;

use super::moves::axis_of;
use super::recipe::{Operand, Recipe, require_ratio};
use super::schema::Operator;
use super::scope::{Scope, index};
use crate::base::error::{Error, Result, bail};
use crate::graph::broadcast;
use crate::import::builder::Value;
use crate::import::message::quoted;
use crate::import::tensor::Tensor;

/// ADD and SUB align their operands this many bits to the left.
const HEADROOM: f32 = (1 << 20) as f32;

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
        recipe.value("x", &x.value, &form);
        recipe.share(x);
        self.write(recipe, form)
    }

    pub fn quantize(&mut self, x: &Operand<'_>, mut recipe: Recipe) -> Result<Value> {
        if !recipe.is_integer {
            bail!("its output is float32, so the file is damaged; convert the network again");
        } else if x.declared.is_float() {
            return self.quantize_real(&x.value, recipe);
        }
        let form = trimmed(x.value.dims());
        require_ratio(recipe.operand("x", x, &form)? / recipe.scale)?;
        self.write(recipe, form)
    }

    pub fn quantize_real(&mut self, x: &Value, mut recipe: Recipe) -> Result<Value> {
        let form = trimmed(x.dims());
        recipe.value("x", x, &form);
        self.write(recipe, form)
    }

    /// LOGISTIC or TANH.
    pub fn function(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let x = self.input(operator, 0)?;
        let form = trimmed(x.value.dims());
        recipe.operand("x", &x, &form)?;
        self.write(recipe, form)
    }

    /// RELU or RELU6, which has the schema's `code` of a fused activation.
    pub fn clamp(&mut self, operator: &Operator<'_>, mut recipe: Recipe, code: u8) -> Result<Value> {
        let x = self.input(operator, 0)?;
        let form = trimmed(x.value.dims());
        recipe.activation(code)?;
        require_ratio(recipe.operand("x", &x, &form)? / recipe.scale)?;
        self.write(recipe, form)
    }

    pub fn mean(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let (x, axes) = (self.input(operator, 0)?, self.integers(operator, 1)?);
        let dims = x.value.dims();
        let axes: Vec<usize> = axes.into_iter().map(|axis| axis_of(axis, dims.len())).try_collect()?;
        let kept = (0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis]).collect_vec();
        let terms = x.value.len() / kept.iter().product::<usize>();
        let ratio = recipe.operand("x", &x, dims)? / recipe.scale;
        // With a smaller one, the kernel would keep fewer bits of its multiplier.
        require_ratio(if ratio / terms as f32 > 1e-9 { ratio } else { 0.0 })?;
        recipe.set("axes", axes.iter().sorted().dedup().join(", "));
        recipe.set("terms", terms);
        recipe.set("binade", terms.ilog2());
        self.write(recipe, kept)
    }

    /// ADD, SUB or MUL, whose options are the schema's `kind`.
    pub fn binary(&mut self, operator: &Operator<'_>, mut recipe: Recipe, kind: u8) -> Result<Value> {
        recipe.activation(operator.options(kind)?.byte(0)?)?;
        let (x, x2) = (self.input(operator, 0)?, self.input(operator, 1)?);
        let forms = [&x, &x2].map(|operand| trimmed(operand.value.dims()));
        let form = broadcast(&forms[0], &forms[1]).ok_or_else(|| misfit("input", x2.value.dims()))?;
        let (first, second) = (recipe.operand("x", &x, &forms[0])?, recipe.operand("x2", &x2, &forms[1])?);
        let unit = if operator.name == "MUL" { first * second } else { 2.0 * first.max(second) / HEADROOM };
        require_ratio(unit / recipe.scale)?;
        self.write(recipe, form)
    }

    pub fn softmax(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let x = self.input(operator, 0)?;
        let width = x.value.dims().last().copied().unwrap_or(1);
        let (form, beta) = (vec![x.value.len() / width, width], f64::from(operator.options(9)?.float(0)?));
        let ratio = beta * f64::from(recipe.operand("x", &x, &form)?);
        recipe.number("beta", beta);
        if recipe.is_integer
            && (self.output(operator)?.affine()? != (1.0 / 256.0, -128)
                || !(1e-7..16.0).contains(&ratio)
                || width > 511)
        {
            bail!(
                "its recipe is for up to 511 classes, an output of scale 1/256 and zero point -128, and beta times the \
                 input's scale from 1e-7 to 16; end the network before it, with `--head` and {}",
                quoted(&x.declared.name)
            );
        }
        Ok(self.write(recipe, form)?.reshaped(x.value.dims().to_vec()))
    }

    /// The weights at a position, with their axes in `order`, and each output's scale.
    pub fn weights(
        &mut self,
        (operator, position): (&Operator<'_>, usize),
        recipe: &Recipe,
        order: &[usize],
    ) -> Result<(Tensor, Vec<f32>)> {
        let (declared, stored) =
            self.constant(operator, position, if recipe.is_integer { "int8" } else { "float32" })?;
        if stored.dims.len() != order.len() {
            return Err(misfit("weight", &stored.dims));
        }
        let stored = stored.permuted(order);
        let scales = if recipe.is_integer { declared.channel_scales(order[0])? } else { vec![1.0; stored.dims[0]] };
        Ok((stored, scales))
    }

    /// The real values of a bias, which is 0 if it is left out. It counts in the units of the products, each of
    /// `scales` times `scale`, whatever it declares.
    pub fn bias(
        &mut self,
        (operator, position): (&Operator<'_>, usize),
        recipe: &Recipe,
        scales: &[f32],
        scale: f32,
    ) -> Result<Vec<f64>> {
        if index(&operator.inputs, position).is_err() {
            return Ok(vec![0.0; scales.len()]);
        }
        let stored = self.constant(operator, position, if recipe.is_integer { "int32" } else { "float32" })?.1;
        if stored.values.len() != scales.len() {
            return Err(misfit("bias", &stored.dims));
        }
        Ok(stored.values.iter().zip(scales).map(|(code, own)| code * (f64::from(*own) * f64::from(scale))).collect())
    }

    /// Adds `W` and `b` of a layer whose input has `scale`.
    pub fn layer(
        &mut self,
        operator: &Operator<'_>,
        recipe: &mut Recipe,
        (weights, scales): (Tensor, Vec<f32>),
        scale: f32,
    ) -> Result<()> {
        scales.iter().try_for_each(|own| require_ratio(own * scale / recipe.scale))?;
        let bias = self.bias((operator, 2), recipe, &scales, scale)?;
        recipe.constant("b", Tensor::new(vec![bias.len()], bias));
        recipe.weights("W", weights, &scales);
        Ok(())
    }

    pub fn fully_connected(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let options = operator.options(8)?;
        recipe.activation(options.byte(0)?)?;
        if options.byte(1)? != 0 || options.table(5)?.is_present() {
            bail!("its `weights_format` or `quant_spec` has no recipe; convert the network without it");
        }
        let x = self.input(operator, 0)?;
        let weights = self.weights((operator, 1), &recipe, &[0, 1])?;
        let dims = weights.0.dims.clone();
        let (rows, output) = (x.value.len() / dims[1], self.output(operator)?);
        if rows * dims[1] != x.value.len() || rows * dims[0] != output.len() {
            return Err(misfit("weight", &dims));
        }
        let scale = recipe.operand("x", &x, &in_rows(rows, dims[1]))?;
        self.layer(operator, &mut recipe, weights, scale)?;
        recipe.set("has_rows", rows > 1);
        Ok(self.write(recipe, in_rows(rows, dims[0]))?.reshaped(output.dims))
    }
}
