//! Fills in a macro of `data/tflite/recipes.jinja`.

use std::collections::BTreeMap;

use itertools::Itertools;
use minijinja::Environment;

use super::schema::Declared;
use crate::base::builtin;
use crate::base::error::{Error, Result, bail};
use crate::import::builder::{Builder, Kernel, Value};
use crate::import::tensor::Tensor;

/// The kernels shift left before they multiply, and a longer shift could overflow 32 bits.
const LARGEST_RATIO: f64 = 256.0;

/// A tensor of the file, with its real values.
#[derive(Clone)]
pub struct Operand<'a> {
    pub declared: Declared<'a>,
    pub value: Value,
}

/// What a macro is given.
pub struct Recipe {
    name: String,
    module: String,
    pub is_integer: bool,
    operands: Vec<(String, Value, Vec<usize>)>,
    settings: BTreeMap<String, minijinja::Value>,
    /// The bounds of a fused activation, and the scale of the output.
    bounds: [Option<i32>; 2],
    scale: f32,
    description: String,
}

/// A ratio as a multiplier of 31 bits, which takes any shift to the left, and the power of two that remains.
pub fn split(ratio: f64) -> (f64, f64) {
    let mut exponent = (ratio.to_bits() >> 52) as i32 - 1022;
    let mut multiplier = (ratio * 2f64.powi(31 - exponent)).round() / 2f64.powi(31);
    if multiplier == 1.0 {
        (multiplier, exponent) = (0.5, exponent + 1);
    }
    (multiplier * 2f64.powi(exponent.max(0)), 2f64.powi(exponent.min(0)))
}

impl Recipe {
    /// The macro `name`, whose `y` is the tensor `output`.
    pub fn new(name: &str, output: &Declared<'_>) -> Result<Self> {
        output.require(&["float32", "int8"])?;
        let mut recipe = Self {
            name: name.to_owned(),
            module: output.plain_name(),
            is_integer: !output.is_float(),
            operands: Vec::new(),
            settings: BTreeMap::new(),
            bounds: [None; 2],
            scale: 1.0,
            description: name.to_owned(),
        };
        if recipe.is_integer {
            let (scale, zero) = output.affine()?;
            recipe.scale = scale;
            recipe.description += &format!(" to int8, with the scale {scale} and the zero point {zero}");
            recipe.quantization("y", output)?;
        }
        Ok(recipe)
    }

    pub fn set(&mut self, name: &str, value: impl Into<minijinja::Value>) {
        self.settings.insert(name.to_owned(), value.into());
    }

    /// Adds a value that the equations read in the shape `form`.
    pub fn value(&mut self, name: &str, value: &Value, form: &[usize]) {
        self.operands.push((name.to_owned(), value.clone(), form.to_vec()));
    }

    /// Adds a weight, which is named after the operator.
    pub fn constant(&mut self, name: &str, tensor: Tensor) {
        let form = tensor.dims.clone();
        let full = format!("{}_{}", self.module, name.trim_start_matches("y_"));
        self.value(name, &Value::Known(tensor, Some(full.into())), &form);
    }

    pub fn number(&mut self, name: &str, number: f64) {
        self.constant(name, Tensor::new(Vec::new(), [number]));
    }

    fn quantization(&mut self, name: &str, declared: &Declared<'_>) -> Result<()> {
        let (scale, zero) = declared.affine()?;
        self.number(&format!("{name}_scale"), scale.into());
        self.set(&format!("{name}_zero"), zero);
        Ok(())
    }

    /// Adds a tensor of the output's type, and tells its scale.
    pub fn operand(&mut self, name: &str, operand: &Operand<'_>, form: &[usize]) -> Result<f32> {
        operand.declared.require(&[if self.is_integer { "int8" } else { "float32" }])?;
        self.value(name, &operand.value, form);
        if !self.is_integer {
            return Ok(1.0);
        }
        self.quantization(name, &operand.declared)?;
        Ok(operand.declared.affine()?.0)
    }

    /// Adds weights whose first axis has `scales`, both as codes and as real values.
    pub fn weights(&mut self, name: &str, stored: Tensor, scales: &[f64]) {
        let each = stored.values.len() / scales.len();
        let real = stored.values.iter().enumerate().map(|(at, code)| code * scales[at / each]).collect_vec();
        self.constant(name, Tensor::new(stored.dims.clone(), real));
        self.constant(&format!("{name}_code"), stored);
    }

    /// The scale of the output, which is 1 for floats.
    pub fn scale(&self) -> f32 {
        self.scale
    }

    /// Adds the constants of a rescale by `ratios`, from a value and to a result that count in these `units`.
    pub fn rescale(&mut self, name: &str, ratios: &[f64], dims: &[usize], units: [f64; 2]) -> Result<()> {
        if let Some(ratio) = ratios.iter().find(|ratio| !(1e-30..=LARGEST_RATIO).contains(*ratio)) {
            bail!(
                "its scales have the ratio {ratio:e}, and the limits are 1e-30 and {LARGEST_RATIO}; quantise it again"
            );
        }
        let parts = ratios.iter().map(|ratio| split(*ratio));
        let (multipliers, shifts): (Vec<_>, Vec<_>) =
            parts.map(|(multiplier, shift)| (multiplier / units[0], shift * units[1])).unzip();
        self.constant(&format!("{name}_multiplier"), Tensor::new(dims.to_vec(), multipliers));
        self.constant(&format!("{name}_shift"), Tensor::new(dims.to_vec(), shifts));
        Ok(())
    }

    /// Likewise for one ratio, between integers.
    pub fn rescale_by(&mut self, name: &str, ratio: f64) -> Result<()> {
        self.rescale(name, &[ratio], &[], [1.0; 2])
    }

    /// Takes the schema's code of a fused activation.
    pub fn activation(&mut self, code: u8) -> Result<()> {
        self.bounds = match code {
            0 => [None, None],
            1 => [Some(0), None],
            2 => [Some(-1), Some(1)],
            3 => [Some(0), Some(6)],
            _ => bail!("of the fused activations, only RELU, RELU_N1_TO_1 and RELU6 are read; make it an operator"),
        };
        Ok(())
    }

    fn render(&mut self, is_integer: bool) -> Result<String> {
        let scale = if is_integer { self.scale } else { 1.0 };
        for (name, bound) in ["low", "high"].into_iter().zip(self.bounds) {
            self.set(name, bound.map(|bound| (bound as f32 / scale).round() as i32));
        }
        self.set("is_integer", is_integer);
        let macros = builtin::file("tflite/recipes.jinja").expect("it is built in");
        let text = Environment::new().render_str(&format!("{macros}{{{{ {}() }}}}", self.name), &self.settings);
        text.map_err(|cause| Error::new(cause.to_string()))
    }

    /// Writes the equations, and tells their `y`, which has the shape `form`.
    pub fn write(mut self, builder: &mut Builder<'_>, form: Vec<usize>) -> Result<Value> {
        let integer = if self.is_integer { Some(self.render(true)?) } else { None };
        let kernel = Kernel { exact: self.render(false)?, integer, operands: self.operands };
        builder.module = self.module;
        builder.kernel(&kernel, &self.description, form)
    }
}
