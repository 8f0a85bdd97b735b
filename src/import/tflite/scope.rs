//! The tensors of a subgraph that have been worked out so far.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::recipe::{Operand, Owners, Recipe};
use super::schema::{Declared, Operator, Subgraph};
use crate::base::error::{Result, bail};
use crate::import::builder::{Builder, Value};
use crate::import::message::quoted;
use crate::import::tensor::Tensor;

pub struct Scope<'a, 'o> {
    pub builder: Builder<'o>,
    pub graph: Subgraph<'a>,
    /// Whether a step of the model is one row of each tensor, rather than one call.
    pub is_by_rows: bool,
    pub values: FxHashMap<i32, Value>,
    pub owners: Owners,
}

/// The tensor at a position among the inputs or outputs of an operator.
pub fn index(list: &[i32], position: usize) -> Result<i32> {
    match list.get(position) {
        Some(index @ 0..) => Ok(*index),
        _ => bail!("it lacks its operand {position}, so the file is damaged; convert the network again"),
    }
}

impl<'a> Scope<'a, '_> {
    /// A tensor that is computed, with the shape that it has in one step.
    pub fn computed(&self, index: i32) -> Result<Declared<'a>> {
        let mut declared = self.graph.tensor(index)?;
        if declared.len() == 0 || declared.is_constant() {
            bail!(
                "{} is computed, so it can be neither empty nor a constant; the file is damaged",
                quoted(&declared.name)
            );
        }
        if self.is_by_rows
            && let [leading @ .., _] = &mut *declared.dims
        {
            leading.fill(1);
        }
        Ok(declared)
    }

    pub fn output(&self, operator: &Operator<'_>) -> Result<Declared<'a>> {
        self.computed(index(&operator.outputs, 0)?)
    }

    pub fn input(&mut self, operator: &Operator<'_>, position: usize) -> Result<Operand<'a>> {
        self.operand(index(&operator.inputs, position)?)
    }

    pub fn operand(&mut self, index: i32) -> Result<Operand<'a>> {
        let declared = self.graph.tensor(index)?;
        if let Some(value) = self.values.get(&index) {
            return Ok(Operand { declared, value: value.clone(), owner: self.owners.of(value) });
        }
        if !declared.is_constant() {
            bail!("nothing computes {} before it is read; the file is damaged", quoted(&declared.name));
        }
        declared.require(&["float32", "float16", "int8"])?;
        let mut tensor = self.stored(&declared)?;
        if tensor.is_integer {
            let (scale, zero) = declared.affine()?;
            let real = tensor.values.iter().map(|code| f64::from(scale) * (code - zero as f64));
            tensor = Tensor::new(tensor.dims.clone(), real.collect_vec());
        }
        let value = Value::Known(tensor, Some(declared.plain_name().into()));
        self.values.insert(index, value.clone());
        Ok(Operand { declared, value, owner: None })
    }

    /// A new state of the declared shape.
    pub fn state(&mut self, name: &str, declared: Declared<'a>, start: Option<&Tensor>) -> Result<Operand<'a>> {
        let value = self.builder.state(name, declared.dims.clone(), start)?;
        self.owners.add(&value, None);
        let owner = self.owners.of(&value).filter(|_| !declared.is_float());
        Ok(Operand { declared, value, owner })
    }

    /// Pins a state to the format of its tensor.
    pub fn pin(&mut self, state: &Operand<'_>) -> Result<()> {
        if !state.declared.is_float() {
            self.builder.pin(&state.value, &state.declared.format()?);
        }
        Ok(())
    }

    /// Writes the equations of a recipe, and tells their `y`, which has the shape `form`.
    pub fn write(&mut self, recipe: Recipe, form: Vec<usize>) -> Result<Value> {
        recipe.write(&mut self.builder, &mut self.owners, form)
    }

    fn stored(&mut self, declared: &Declared<'_>) -> Result<Tensor> {
        self.builder.admit(&declared.dims)?;
        declared.stored()
    }

    /// An input that is a constant of this type, as the file stores it.
    pub fn constant(&mut self, operator: &Operator<'_>, position: usize, kind: &str) -> Result<(Declared<'a>, Tensor)> {
        let index = index(&operator.inputs, position)?;
        let declared = self.graph.tensor(index)?;
        declared.require(&[kind])?;
        // Floats may have been stored in fewer bits, behind a DEQUANTIZE.
        let tensor = match self.values.get(&index).and_then(Value::known) {
            Some(tensor) if declared.is_float() && tensor.dims == declared.dims => tensor.clone(),
            _ => self.stored(&declared)?,
        };
        Ok((declared, tensor))
    }

    /// An input that lists axes, bounds or lengths.
    pub fn integers(&mut self, operator: &Operator<'_>, position: usize) -> Result<Vec<i64>> {
        Ok(self.constant(operator, position, "int32")?.1.values.iter().map(|value| *value as i64).collect())
    }

    /// Gives a tensor its value, which must have the declared shape but for axes of length 1.
    pub fn define(&mut self, index: i32, value: &Value) -> Result<()> {
        let declared = self.computed(index)?;
        let long = |dims: &[usize]| dims.iter().copied().filter(|dim| *dim != 1).collect_vec();
        if long(&declared.dims) != long(value.dims()) {
            bail!(
                "{} is declared with the shape {:?}, but comes out as {:?}; convert the network with fixed shapes",
                quoted(&declared.name),
                declared.dims,
                value.dims()
            );
        }
        if self.values.insert(index, value.reshaped(declared.dims)).is_some() {
            bail!("{} is computed twice; the file is damaged", quoted(&declared.name));
        }
        Ok(())
    }
}
