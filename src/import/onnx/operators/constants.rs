//! The operators that make constants or change types, and those on the counter of a loop over time.

use itertools::Itertools;

use super::operation::{Operation, misfit};
use crate::base::array::Element;
use crate::base::error::{Result, bail};
use crate::graph::from_either_end;
use crate::import::builder::Value;
use crate::import::message::{Note, quoted};
use crate::import::onnx::data;
use crate::import::onnx::flow::{Flow, Time};
use crate::import::onnx::proto;
use crate::import::tensor::Tensor;
use crate::number::double::DoubleRounding;
use crate::number::{self, Family, Float, Format, Op};

const BOOLEAN: i64 = 9;

fn integers(dims: Vec<usize>, values: impl Iterator<Item = f64>) -> Flow {
    Value::from(Tensor::new(dims, values.collect_vec())).with_integer(true).into()
}

impl Operation<'_, '_> {
    fn load(&mut self, tensor: &proto::Tensor) -> Result<Value> {
        self.reader.builder.admit(&data::dims(&tensor.dims)?)?;
        data::load(tensor, self.reader.file.folder).map(Value::from)
    }

    pub(super) fn constant(&mut self) -> Result<Flow> {
        let value = self.node.attributes.first().ok_or_else(misfit)?;
        Ok(match (&*value.name, &value.tensor) {
            ("value", Some(tensor)) => self.load(tensor)?.into(),
            ("value_float", _) => Value::scalar(value.float.into()).into(),
            ("value_floats", _) => Value::from(Tensor::new(
                vec![value.floats.len()],
                value.floats.iter().map(|&each| each.into()).collect_vec(),
            ))
            .into(),
            ("value_int", _) => integers(Vec::new(), [value.integer as f64].into_iter()),
            ("value_ints", _) => integers(vec![value.integers.len()], value.integers.iter().map(|&each| each as f64)),
            (name, _) => bail!("its {} is not supported", quoted(name)),
        })
    }

    pub(super) fn constant_of_shape(&mut self) -> Result<Flow> {
        let dims = data::dims(&self.integers("", 0)?.ok_or_else(misfit)?)?;
        let value = self.node.attribute("value").and_then(|value| value.tensor.as_ref());
        let value = value.map_or(Ok(Value::scalar(0.0)), |value| self.load(value))?;
        if value.len() != 1 {
            return Err(misfit());
        }
        self.reader.builder.expand(&value.reshaped(Vec::new()), &dims).map(Flow::from)
    }

    pub(super) fn shape(&mut self) -> Result<Flow> {
        let dims = self.dims(&self.flow(0)?);
        if self.node.operator == "Size" {
            return Ok(integers(Vec::new(), [dims.iter().map(|&dim| dim as f64).product()].into_iter()));
        }
        let bound = |name, default| match self.node.integer(name).unwrap_or(default) {
            index @ ..0 => from_either_end(index, dims.len()).unwrap_or(0),
            index => (index as usize).min(dims.len()),
        };
        let part = dims.get(bound("start", 0)..bound("end", i64::MAX)).unwrap_or_default();
        Ok(integers(vec![part.len()], part.iter().map(|&dim| dim as f64)))
    }

    pub(super) fn range(&mut self) -> Result<Flow> {
        let number = |index| self.known(index)?.values.first().copied().ok_or_else(misfit);
        let (start, end, step) = (number(0)?, number(1)?, number(2)?);
        let len = ((end - start) / step).ceil() as usize;
        self.reader.builder.reserve(&[len])?;
        let range = integers(vec![len], (0..len).map(|index| start + index as f64 * step));
        Ok(range.value.with_integer(self.flow(0)?.value.is_integer()).into())
    }

    /// A cast of what varies to a float is no operation, since `-p` gives the formats.
    pub(super) fn cast(&mut self) -> Result<Flow> {
        let flow = self.flow(0)?;
        let to = match self.node.integer("to") {
            Some(to) => to,
            None if self.flow(1)?.value.is_integer() => 7,
            None => 11,
        };
        let float = match data::element(to) {
            Some(Element::F64) => Float::ieee(11, 52),
            Some(Element::F32) => Float::ieee(8, 23),
            Some(Element::F16) => Float::ieee(5, 10),
            Some(Element::Bf16) => Float::ieee(8, 7),
            Some(Element::Signed(4 | 8)) if flow.value.is_integer() => return Ok(flow),
            Some(Element::Signed(4 | 8)) => {
                return Ok(flow.with(self.reader.builder.map(Op::Trunc, &[&flow.value])?.with_integer(true)));
            }
            _ if to == BOOLEAN => {
                let truth = self.reader.builder.map(Op::NotEqual, &[&flow.value, &Value::scalar(0.0)])?;
                return Ok(flow.with(truth.with_integer(true)));
            }
            _ => bail!("a cast to the type number {to} is not supported"),
        };
        let Value::Known(tensor, name) = &flow.value else {
            if float.precision < 24 {
                let cast = quoted(self.node.label());
                self.reader
                    .notes
                    .push(Note::Remark(format!("`-p` gives the formats, in place of the cast to 16 bits {cast}")));
            }
            return Ok(flow.with(flow.value.clone().with_integer(false)));
        };
        self.reader.builder.reserve(&tensor.dims)?;
        let grid = DoubleRounding::new(&Format::of(Family::Float(float)));
        let rounded =
            tensor.values.iter().map(|&value| grid.round_constant(&number::Value::Double(value)).0.approximate());
        Ok(flow.with(Value::Known(Tensor::new(tensor.dims.clone(), rounded.collect_vec()), name.clone())))
    }

    /// For a node that reads the number of the step. `None` if it only hands that on.
    pub(super) fn count(&mut self) -> Result<Option<Flow>> {
        if matches!(self.node.standard(), "Identity" | "Cast" | "Reshape" | "Squeeze" | "Unsqueeze") {
            return Ok(None);
        }
        let (first, second) = (self.flow(0)?, self.flow(1)?);
        let number =
            |flow: &Flow| flow.value.known().filter(|tensor| tensor.values.len() == 1).map(|tensor| tensor.values[0]);
        let steps = self.reader.steps as f64;
        Ok(Some(match (self.node.standard(), number(&first), number(&second)) {
            ("Add", Some(_), Some(_)) if first.time != second.time => {
                Flow { value: self.reader.builder.map(Op::Add, &[&first.value, &second.value])?, time: Time::Counter }
            }
            ("Less", Some(0.0 | 1.0), Some(bound)) if second.time == Time::None && bound >= steps => {
                Value::scalar(1.0).with_integer(true).into()
            }
            ("Gather", _, Some(0.0)) if first.time == Time::along(self.axis(0, first.rank())?) => {
                let (dims, axis) = (first.value.dims(), self.axis(0, first.rank())?);
                first.value.reshaped([&dims[..axis], second.value.dims(), &dims[axis + 1..]].concat()).into()
            }
            _ => bail!("it computes with the number of the step, other than to take that step of a sequence"),
        }))
    }
}
