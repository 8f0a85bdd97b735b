//! The operators that keep a state in a variable tensor: SVDF and the fused LSTM.

use itertools::Itertools;

use super::arithmetic::{in_rows, misfit};
use super::recipe::{Operand, Recipe};
use super::schema::Operator;
use super::scope::{Scope, index};
use crate::base::error::{Result, bail};
use crate::import::builder::Value;
use crate::import::message::quoted;

/// The last places of an LSTM's gate arguments, and of the product of two gates.
const ARGUMENT_UNIT: f32 = 1.0 / (1 << 12) as f32;
const PRODUCT_UNIT: f64 = 1.0 / (1 << 30) as f64;
const FUSED_TANH: u8 = 4;

impl<'a> Scope<'a, '_> {
    /// The variable tensor at a position, as a new state of the shape `dims`.
    fn variable(&mut self, operator: &Operator<'_>, position: usize, dims: &[usize]) -> Result<Operand<'a>> {
        let width: usize = dims.iter().product();
        let index = index(&operator.inputs, position)?;
        let declared = self.computed(index)?;
        if !declared.is_variable || self.graph.tensor(index)?.len() != width {
            bail!(
                "its state {} must be a variable of {width} numbers; convert it with a batch of 1",
                quoted(&declared.name)
            );
        }
        let state = self.builder.state(&declared.plain_name(), dims.to_vec(), None)?;
        self.define(index, &state.reshaped(vec![width]))?;
        Ok(Operand { declared, value: state })
    }

    pub fn svdf(&mut self, operator: &Operator<'_>, mut recipe: Recipe) -> Result<Value> {
        let (options, x) = (operator.options(6)?, self.input(operator, 0)?);
        recipe.activation(options.byte(1)?)?;
        let (dims, scales) = self.weights((operator, 1), &mut recipe, "W", &[0, 1])?;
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
        let past = self.variable(operator, 4, &form)?;
        recipe.value("past", &past.value, &form);
        recipe.set("width", width);
        let (mut taps_scale, mut past_scale) = (1.0, 1.0);
        if recipe.is_integer {
            past.declared.require(&["int16"])?;
            let (of_taps, of_past) = (declared.affine()?, past.declared.affine()?);
            (taps_scale, past_scale) = (of_taps.0, of_past.0);
            if of_taps.1 != 0 || of_past.1 != 0 || !scales.iter().all_equal() {
                bail!("its weights and its state must each have one scale, and a zero point of 0");
            }
            recipe.number("past_scale", past_scale.into());
            recipe.rescale_by("W", (x_scale * scales[0] as f32 / past_scale).into())?;
            recipe.rescale_by("y", (past_scale * taps_scale / recipe.scale()).into())?;
        } else {
            past.declared.require(&["float32"])?;
        }
        recipe.weights("T", taps, &[taps_scale.into()]);
        self.bias((operator, 3), &mut recipe, "b", &vec![f64::from(past_scale) * f64::from(taps_scale); width])?;
        recipe.write(&mut self.builder, vec![width])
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
        let (h, c) = (self.variable(operator, 18, &[width])?, self.variable(operator, 19, &[width])?);
        h.declared.require_like(&output)?;
        if width == 1 {
            bail!("an LSTM of one unit is not read; convert the network with the cell unrolled");
        }
        let h_scale = recipe.operand("h", &h, &[width])?;
        recipe.value("c", &c.value, &[width]);
        for (gate, letter) in "ifgo".chars().enumerate() {
            for (matrix, first, scale, columns) in [('W', 1, x_scale, inputs), ('U', 5, h_scale, width)] {
                let name = format!("{matrix}{letter}");
                let (dims, scales) = self.weights((operator, first + gate), &mut recipe, &name, &[0, 1])?;
                if dims != [width, columns] {
                    return Err(misfit("weight", &dims));
                }
                if matrix == 'W' {
                    let units = vec![scales[0] * f64::from(scale); width];
                    self.bias((operator, 12 + gate), &mut recipe, &format!("b{letter}"), &units)?;
                }
                if recipe.is_integer {
                    let ratio = self.graph.tensor(operator.inputs[first + gate])?.affine()?.0 * scale / ARGUMENT_UNIT;
                    recipe.rescale(&name, &[ratio.into()], &[], [1.0, ARGUMENT_UNIT.into()])?;
                }
            }
        }
        let clip = options.float(1)?;
        recipe.number("clip", clip.into());
        recipe.set("has_clip", clip > 0.0);
        recipe.set("has_rows", rows > 1);
        recipe.set("rows", rows);
        if recipe.is_integer {
            self.integer_cell(operator, &mut recipe, clip)?;
        }
        recipe.write(&mut self.builder, in_rows(rows, width))
    }

    /// Adds the format of an integer LSTM's cell, and the rescale from there to `h`.
    fn integer_cell(&mut self, operator: &Operator<'_>, recipe: &mut Recipe, clip: f32) -> Result<()> {
        if operator.intermediates.len() != 5 {
            bail!("only the LSTM with five intermediate tensors (8x8_16) has a recipe; convert the network to that");
        }
        let (scale, zero) = self.graph.tensor(operator.intermediates[4])?.affine()?;
        let ratio = (PRODUCT_UNIT / f64::from(scale)) as f32;
        recipe.rescale("h", &[ratio.into()], &[], [PRODUCT_UNIT, 1.0])?;
        recipe.set("hidden_zero", zero);

        let cell = self.graph.tensor(operator.inputs[19])?;
        cell.require(&["int16"])?;
        let (unit, zero) = cell.affine()?;
        let Some(fraction) = (9..=15).find(|bits| unit * (1 << bits) as f32 == 1.0 && zero == 0) else {
            bail!("{} must have a power of two from 2^-15 to 2^-9 as its scale, and no zero point", quoted(&cell.name));
        };
        let kept = (clip / unit).trunc();
        if clip > 0.0 && kept == 0.0 {
            bail!("its `cell_clip` is below the scale of the cell; convert the network without it");
        }
        // The kernel's clip stops at the largest code. That is written as saturation, so that it shows as an overflow.
        let format = if kept > f32::from(i16::MAX) {
            format!("ap_fixed<16,{},AP_RND_INF,AP_SAT_SYM>", 16 - fraction)
        } else {
            format!("q{}.{fraction}:rna", 15 - fraction)
        };
        recipe.set("cell_format", format);
        recipe.number("clip_kept", (kept * unit).into());
        Ok(())
    }
}
