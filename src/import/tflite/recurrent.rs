//! The operators that keep a state in a variable tensor: SVDF and the fused LSTM.

use itertools::Itertools;

use super::arithmetic::{in_rows, misfit};
use super::recipe::{Operand, Recipe, require_ratio};
use super::schema::Operator;
use super::scope::{Scope, index};
use crate::base::error::{Result, bail};
use crate::import::builder::Value;
use crate::import::message::quoted;
use crate::import::tensor::Tensor;

/// The last places of an LSTM's gate arguments, and of the product of two gates.
const ARGUMENT_UNIT: f32 = 1.0 / (1 << 12) as f32;
const PRODUCT_UNIT: f32 = 1.0 / (1 << 30) as f32;
/// Where the file has each gate of the recipe: i, f, o and g.
const GATES: [usize; 4] = [0, 1, 3, 2];
/// The fraction bits that the kernel takes for its cell.
const CELL_FRACTIONS: std::ops::RangeInclusive<i32> = 9..=15;
const FUSED_TANH: u8 = 4;

impl<'a> Scope<'a, '_> {
    /// The variable tensor at a position, as a new state of the shape `dims`. The converter's own names for these,
    /// such as `arith.constant11`, say nothing.
    fn variable(
        &mut self,
        operator: &Operator<'_>,
        position: usize,
        name: &str,
        dims: &[usize],
    ) -> Result<Operand<'a>> {
        let width: usize = dims.iter().product();
        let index = index(&operator.inputs, position)?;
        let mut declared = self.computed(index)?;
        if !declared.is_variable || self.graph.tensor(index)?.len() != width {
            bail!(
                "its state {} must be a variable of {width} numbers; convert it with a batch of 1",
                quoted(&declared.name)
            );
        }
        declared.dims = dims.to_vec();
        let state = self.state(name, declared, None)?;
        self.define(index, &state.value.reshaped(vec![width]))?;
        Ok(state)
    }

    pub fn svdf(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let (options, x) = (operator.options(6)?, self.input(operator, 0)?);
        recipe.activation(options.byte(1)?)?;
        let (weights, scales) = self.weights((operator, 1), &recipe, &[0, 1])?;
        let dims = weights.dims.clone();
        let (declared, taps) = self.constant(operator, 2, if recipe.is_integer { "int16" } else { "float32" })?;
        let (width, rank) = (self.output(operator)?.len(), usize::try_from(options.int(0, 0)?).unwrap_or(0));
        let form = taps.dims.clone();
        let fits =
            matches!(*form, [filters, len] if filters.min(len) > 1 && filters == dims[0] && filters == width * rank);
        if !fits || dims[1] != x.value.len() {
            bail!(
                "its recipe is for a batch of 1, and at least two filters of two taps; its taps have the shape {form:?}"
            );
        }
        let x_scale = recipe.operand("x", &x, &dims[1..])?;
        let past = self.variable(operator, 4, "memory", &form)?;
        past.declared.require(&[if recipe.is_integer { "int16" } else { "float32" }])?;
        self.pin(&past)?;
        let past_scale = recipe.scaled("past", &past, &form)?;
        let (taps_scale, zero) = if recipe.is_integer { declared.affine()? } else { (1.0, 0) };
        if recipe.is_integer && (zero != 0 || past.declared.affine()?.1 != 0 || !scales.iter().all_equal()) {
            bail!("its weights and its state must each have one scale, and a zero point of 0");
        }
        require_ratio(x_scale * scales[0] / past_scale)?;
        require_ratio(past_scale * taps_scale / recipe.scale)?;
        recipe.set("width", width);
        recipe.weights("W", weights, &scales[..1]);
        recipe.weights("T", taps, &[taps_scale]);
        let bias = self.bias((operator, 3), &recipe, &vec![taps_scale; width], past_scale)?;
        recipe.constant("b", Tensor::new(vec![width], bias));
        self.write(recipe, vec![width])
    }

    pub fn lstm(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let options = operator.options(71)?;
        let has = |position: usize| index(&operator.inputs, position).is_ok();
        let extras = [
            ("a coupled input gate", !has(1) || !has(5)),
            ("peepholes", (9..12).any(has)),
            ("a projection", (16..18).any(has)),
            ("layer normalisation", (20..24).any(has)),
            ("an activation other than tanh", options.byte(0)? != FUSED_TANH),
            ("diagonal recurrent weights", options.byte(5)? != 0),
        ];
        if let Some((extra, _)) = extras.iter().find(|extra| extra.1) {
            bail!("an LSTM with {extra} has no recipe; convert the network with the cell unrolled");
        }
        let (x, output) = (self.input(operator, 0)?, self.output(operator)?);
        let (&[first, second, inputs], Some(&width)) = (x.value.dims(), output.dims.last()) else {
            return Err(misfit("input", x.value.dims()));
        };
        let (batch, rows) = if options.byte(3)? == 0 { (first, second) } else { (second, first) };
        if batch != 1 {
            bail!("it has a batch of {batch}; convert the network with a batch of 1");
        }
        let x_scale = recipe.operand("x", &x, &in_rows(rows, inputs))?;
        let (h, c) = (self.variable(operator, 18, "hidden", &[width])?, self.variable(operator, 19, "cell", &[width])?);
        h.declared.require_like(&output)?;
        if width == 1 {
            bail!("an LSTM of one unit is not read; convert the network with the cell unrolled");
        }
        let h_scale = recipe.operand("h", &h, &[width])?;
        self.pin(&h)?;
        recipe.share(&h);
        recipe.scaled("c", &c, &[width])?;
        for (name, first, scale, columns) in [("W", 1, x_scale, inputs), ("U", 5, h_scale, width)] {
            let (mut codes, mut all_scales, mut bias) = (Vec::new(), Vec::new(), Vec::new());
            for gate in GATES {
                let (weights, scales) = self.weights((operator, first + gate), &recipe, &[0, 1])?;
                if weights.dims != [width, columns] || !scales.iter().all_equal() {
                    return Err(misfit("weight", &weights.dims));
                }
                if recipe.is_integer {
                    require_ratio(scales[0] * scale / ARGUMENT_UNIT)?;
                }
                if name == "W" {
                    bias.extend(self.bias((operator, 12 + gate), &recipe, &scales, scale)?);
                }
                codes.extend_from_slice(&weights.values);
                all_scales.extend(scales);
            }
            let stacked = Tensor { is_integer: recipe.is_integer, ..Tensor::new(vec![4 * width, columns], codes) };
            recipe.weights(name, stacked, &all_scales);
            if name == "W" {
                recipe.constant("b", Tensor::new(vec![4 * width], bias));
            }
        }
        // Tanh takes twice its argument.
        let doubling = (0..4 * width).map(|row| if row < 3 * width { 1.0 } else { 2.0 }).collect_vec();
        recipe.constant("doubling", Tensor { is_integer: true, ..Tensor::new(vec![4 * width], doubling) });
        recipe.set("width", width);
        let clip = options.float(1)?;
        recipe.number("clip", clip.into());
        recipe.set("has_clip", clip > 0.0);
        recipe.set("has_rows", rows > 1);
        recipe.set("rows", rows);
        if recipe.is_integer {
            self.integer_cell(operator, &mut recipe, (&c, h_scale), clip)?;
        }
        self.write(recipe, in_rows(rows, width))
    }

    /// Adds the format of an integer LSTM's cell, and the rescale from there to `h`.
    fn integer_cell(
        &mut self,
        operator: &Operator<'_>,
        recipe: &mut Recipe,
        (c, h_scale): (&Operand<'_>, f32),
        clip: f32,
    ) -> Result<()> {
        if operator.intermediates.len() != 5 {
            bail!("only the LSTM with five intermediate tensors (8x8_16) has a recipe; convert the network to that");
        }
        let (scale, zero) = self.graph.tensor(operator.intermediates[4])?.affine()?;
        require_ratio(PRODUCT_UNIT / scale)?;
        recipe.number("hidden_share", f64::from(scale) / f64::from(h_scale));
        recipe.set("hidden_zero", zero);

        let cell = &c.declared;
        cell.require(&["int16"])?;
        let (unit, zero) = cell.affine()?;
        let Some(fraction) = CELL_FRACTIONS.into_iter().find(|bits| unit * (1 << bits) as f32 == 1.0 && zero == 0)
        else {
            bail!("{} must have a power of two from 2^-15 to 2^-9 as its scale, and no zero point", quoted(&cell.name));
        };
        if clip > 0.0 && clip < unit {
            bail!("its `cell_clip` is below the scale of the cell; convert the network without it");
        }
        // The kernel's clip stops at the largest code. That is written as saturation, so that it shows as an overflow.
        let format = |fraction: i32| match clip * (1 << fraction) as f32 >= -f32::from(i16::MIN) {
            true => format!("ap_fixed<16,{},AP_RND_INF,AP_SAT_SYM>", 16 - fraction),
            false => format!("q{}.{fraction}:rna", 15 - fraction),
        };
        recipe.set("cell_format", format(fraction));
        self.builder.offer(&c.value, CELL_FRACTIONS.map(format));
        Ok(())
    }
}
