//! Fills in a macro of `data/tflite/recipes.jinja`.

use std::collections::BTreeMap;

use itertools::Itertools;
use minijinja::Environment;
use rustc_hash::FxHashMap;

use super::schema::Declared;
use crate::base::builtin;
use crate::base::error::{Error, Result, bail};
use crate::import::builder::{Builder, Kernel, Value};
use crate::import::tensor::Tensor;

/// The kernels shift left before they multiply, and a longer shift could overflow 32 bits.
const LARGEST_RATIO: f32 = 256.0;
/// These have one scale in every runtime, so it is written as a format that advice does not rescale.
const SQUASHES: [&str; 3] = ["LOGISTIC", "TANH", "SOFTMAX"];

/// A tensor of the file, with its real values.
#[derive(Clone)]
pub struct Operand<'a> {
    pub declared: Declared<'a>,
    pub value: Value,
    /// The variable whose format it has, unless it is a float or a constant.
    pub owner: Option<String>,
}

/// What a macro is given.
pub struct Recipe {
    name: String,
    module: String,
    pub is_integer: bool,
    operands: Vec<(String, Value, Vec<usize>)>,
    settings: BTreeMap<String, minijinja::Value>,
    /// The formula of each `_scale`.
    scales: BTreeMap<String, String>,
    /// That of the output in the file, which is 1 for floats.
    pub scale: f32,
    /// The owner of an operand, if the output has no format of its own.
    shared: Option<Option<String>>,
}

/// Refuses scales that no kernel could rescale between.
pub fn require_ratio(ratio: f32) -> Result<()> {
    if !(1e-30..=LARGEST_RATIO).contains(&ratio) {
        bail!("its scales have the ratio {ratio:e}, and the limits are 1e-30 and {LARGEST_RATIO}; quantise it again");
    }
    Ok(())
}

impl Recipe {
    /// The macro `name`, whose `y` is the tensor `output`.
    pub fn new(name: &str, output: &Declared<'_>) -> Result<Self> {
        output.require(&["float32", "int8"])?;
        let (operands, settings, scales) = Default::default();
        let (module, is_integer) = (output.plain_name(), !output.is_float());
        let mut recipe =
            Self { name: name.to_owned(), module, is_integer, operands, settings, scales, scale: 1.0, shared: None };
        recipe.activation(0)?;
        if is_integer {
            let (scale, zero) = output.affine()?;
            let format = match (SQUASHES.contains(&name), 1.0 / scale, zero) {
                (true, 256.0, -128) => "uq0.8:rna".to_owned(),
                (true, 128.0, 0) => "q0.7:rna".to_owned(),
                _ => output.format()?,
            };
            recipe.scale = scale;
            recipe.set("y_format", format);
            recipe.scales.insert("y".to_owned(), format!("scale(y, {scale:e})"));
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
        let full = format!("{}_{name}", self.module);
        self.value(name, &Value::Known(tensor, Some(full.into())), &form);
    }

    pub fn number(&mut self, name: &str, number: f64) {
        self.constant(name, Tensor::new(Vec::new(), [number]));
    }

    /// Adds a tensor of the output's type, and tells its scale.
    pub fn operand(&mut self, name: &str, operand: &Operand<'_>, form: &[usize]) -> Result<f32> {
        operand.declared.require(&[if self.is_integer { "int8" } else { "float32" }])?;
        self.scaled(name, operand, form)
    }

    /// The same for a tensor of any type.
    pub fn scaled(&mut self, name: &str, operand: &Operand<'_>, form: &[usize]) -> Result<f32> {
        self.value(name, &operand.value, form);
        if !self.is_integer {
            return Ok(1.0);
        }
        let (scale, zero) = operand.declared.affine()?;
        let mut formula = format!("{scale:e}");
        if let Some(owner) = &operand.owner {
            self.value(&format!("{name}_owner"), &Value::variable(owner.clone(), &[], &[]), &[]);
            formula = format!("scale({name}_owner, {formula})");
        }
        self.scales.insert(name.to_owned(), formula);
        self.set(&format!("{name}_zero"), zero);
        Ok(scale)
    }

    /// Leaves the output in the format of an operand.
    pub fn share(&mut self, operand: &Operand<'_>) {
        self.scales.remove("y");
        self.shared = Some(operand.owner.clone());
    }

    /// Adds weights whose first axis has `scales`, both as codes and as real values.
    pub fn weights(&mut self, name: &str, stored: Tensor, scales: &[f32]) {
        let each = stored.values.len() / scales.len();
        let real = stored.values.iter().enumerate().map(|(at, code)| code * f64::from(scales[at / each])).collect_vec();
        self.constant(name, Tensor::new(stored.dims.clone(), real));
        self.constant(&format!("{name}_code"), stored);
        let dims = if scales.len() > 1 || self.name.contains("CONV") { vec![scales.len()] } else { Vec::new() };
        self.constant(&format!("{name}_scale"), Tensor::new(dims, scales.iter().copied().map(f64::from).collect_vec()));
    }

    /// Takes the schema's code of a fused activation.
    pub fn activation(&mut self, code: u8) -> Result<()> {
        let [low, high] = match code {
            0 => [None, None],
            1 => [Some(0), None],
            2 => [Some(-1), Some(1)],
            3 => [Some(0), Some(6)],
            _ => bail!("of the fused activations, only RELU, RELU_N1_TO_1 and RELU6 are read; make it an operator"),
        };
        self.set("low", low);
        self.set("high", high);
        Ok(())
    }

    fn render(&mut self, is_integer: bool) -> Result<String> {
        self.set("is_integer", is_integer);
        self.set("scales", self.scales.clone());
        let macros = builtin::file("tflite/recipes.jinja").expect("it is built in");
        let text = Environment::new().render_str(&format!("{macros}{{{{ write({}) }}}}", self.name), &self.settings);
        text.map_err(|cause| Error::new(cause.to_string()))
    }

    /// Writes the equations, and tells their `y`, which has the shape `form`.
    pub fn write(mut self, builder: &mut Builder<'_>, owners: &mut Owners, form: Vec<usize>) -> Result<Value> {
        let integer = if self.is_integer { Some(self.render(true)?) } else { None };
        let kernel = Kernel { exact: self.render(false)?, integer, operands: self.operands };
        builder.module = self.module;
        let y = builder.kernel(&kernel, &self.name, form)?;
        match self.shared {
            None if self.is_integer => owners.add(&y, None),
            Some(Some(owner)) => owners.add(&y, Some(owner)),
            _ => {}
        }
        Ok(y)
    }
}

/// For each variable that holds a quantised tensor, the one whose format that has.
#[derive(Default)]
pub struct Owners(FxHashMap<String, String>);

impl Owners {
    /// Without an `owner`, the variable is its own.
    pub fn add(&mut self, variable: &Value, owner: Option<String>) {
        if let Value::Term(term) = variable {
            self.0.insert(term.text.clone(), owner.unwrap_or_else(|| term.text.clone()));
        }
    }

    /// Of a value that moves the elements of such variables. They all have one scale in the file.
    pub fn of(&self, value: &Value) -> Option<String> {
        let Value::Term(term) = value else { return None };
        term.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').find_map(|word| self.0.get(word).cloned())
    }
}
