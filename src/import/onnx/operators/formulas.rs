//! The operators that are a formula in `data/onnx/operators.toml`.

use std::sync::LazyLock;

use itertools::Itertools;

use super::operation::{Operation, distinct, misfit};
use crate::base::builtin;
use crate::base::error::{Error, Place, Result, bail};
use crate::graph::rename;
use crate::import::activation::{Activation, literal};
use crate::import::batch_norm::scale_and_shift;
use crate::import::builder::Value;
use crate::import::onnx::flow::Flow;
use crate::import::tensor::Tensor;
use crate::number::Op;

static TABLE: LazyLock<toml::Table> =
    LazyLock::new(|| builtin::file("onnx/operators.toml").and_then(|text| text.parse().ok()).expect("it is built in"));

const OPERANDS: [&str; 3] = ["A", "B", "C"];

/// The formula of an operator, and its attributes with their defaults.
fn entry(operator: &str) -> Result<(&'static str, Vec<(&'static str, f32)>)> {
    match TABLE.get(operator) {
        Some(toml::Value::String(formula)) => Ok((formula, Vec::new())),
        Some(toml::Value::Table(table)) => {
            let defaults = table.iter().filter_map(|(name, default)| Some((name.as_str(), default.as_float()? as f32)));
            Ok((table["formula"].as_str().unwrap_or_default(), defaults.collect()))
        }
        _ => bail!(
            "that operator is not supported; end the model before it with `--head`, or start after it with `--layers`"
        ),
    }
}

/// One within a recurrent node, which draws an alpha or a beta only if it takes one.
pub(super) fn activation(name: &str, [alphas, betas]: &mut [std::vec::IntoIter<f32>; 2]) -> Result<Activation> {
    const ALLOWED: &str =
        "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign Softplus";
    let known = ALLOWED.split(' ').find(|known| known.eq_ignore_ascii_case(name));
    let (formula, defaults) =
        entry(known.ok_or_else(|| Error::new(format!("its activation `{name}` is not supported")))?)?;
    let mut texts = Vec::new();
    for (attribute, default) in defaults {
        let given = if attribute == "alpha" { alphas.next() } else { betas.next() };
        texts.push((attribute, literal(given.unwrap_or(default).into())?));
    }
    let text = rename(&Place::new("formula", formula), |name| {
        texts.iter().find(|text| text.0 == name).map(|text| text.1.clone())
    })?;
    Activation::of_operand(&name.to_ascii_lowercase(), &text)
}

/// What a runtime in float32 makes of a constant that has been worked out of such `operands`.
fn in_singles(value: Value, operands: &[Value]) -> Value {
    let is_single = |tensor: &Tensor| tensor.values.iter().all(|&value| f64::from(value as f32) == value);
    match value {
        Value::Known(tensor, _) if operands.iter().all(|operand| operand.known().is_some_and(is_single)) => {
            Tensor::new(tensor.dims.clone(), tensor.values.iter().map(|&value| f64::from(value as f32)).collect_vec())
                .into()
        }
        value => value,
    }
}

impl Operation<'_, '_> {
    /// The formula of `operator` on these operands, with the attributes of this node.
    fn formula(&mut self, operator: &str, operands: Vec<Value>, axes: &[usize]) -> Result<Value> {
        let (formula, defaults) = entry(operator)?;
        if operands.is_empty() || operands.len() > OPERANDS.len() {
            return Err(misfit());
        }
        let attribute = |(name, default): (&'static str, f32)| {
            (name, Value::scalar(self.node.float(name).unwrap_or(default).into()))
        };
        let given =
            OPERANDS.into_iter().zip(operands.iter().cloned()).chain(defaults.into_iter().map(attribute)).collect_vec();
        let is_arithmetic = operands.len() > 1
            || !formula.contains('(')
            || operator.starts_with("Reduce")
            || operator.ends_with("tion");
        let builder = &mut self.reader.builder;
        let value = match is_arithmetic {
            true => builder.formula(formula, &given, axes)?,
            false => builder.activation(&operator.to_lowercase(), formula, &given, axes)?,
        };
        let is_integer = match operator {
            "Where" => operands[1..].iter().all(Value::is_integer),
            "Equal" | "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual" => true,
            _ => operands[0].is_integer(),
        };
        Ok(match operator {
            "Div" | "Pow" | "ReduceMean" | "ReduceL2" if is_integer => {
                builder.map(Op::Trunc, &[&value])?.with_integer(true)
            }
            _ if is_integer => value.with_integer(true),
            _ => in_singles(value, &operands),
        })
    }

    /// Any operation on each element.
    pub(super) fn joined(&mut self, operator: &str, flows: Vec<Flow>) -> Result<Flow> {
        let (values, time) = self.aligned(flows)?;
        Ok(Flow { value: self.formula(operator, values, &[])?, time })
    }

    pub(super) fn elementwise(&mut self) -> Result<Flow> {
        let operator = self.node.standard();
        let formula = entry(if operator == "Mean" { "Sum" } else { operator })?.0;
        let flows: Vec<Flow> = (0..self.inputs.len()).map(|index| self.flow(index)).try_collect()?;
        if self.node.attribute("axis").is_some() || self.node.is_set("fmod") {
            bail!("its `axis` or `fmod` is not supported");
        }
        match operator {
            "Min" | "Max" | "Sum" | "Mean" => {
                let (count, mut rest) = (flows.len(), flows.into_iter());
                let first = rest.next().ok_or_else(misfit)?;
                let total = rest
                    .try_fold(first, |total, next| self.joined(&operator.replace("Mean", "Sum"), vec![total, next]))?;
                if operator == "Mean" {
                    self.joined("Div", vec![total, Value::scalar(count as f64).into()])
                } else {
                    Ok(total)
                }
            }
            _ if flows.len() != OPERANDS.iter().filter(|name| formula.contains(**name)).count() => Err(misfit()),
            "Gelu" if self.node.text("approximate") == Some("tanh") => self.joined("Gelu tanh", flows),
            _ => self.joined(operator, flows),
        }
    }

    /// A bound at or past the largest `f32` is how ONNX says that there is none.
    pub(super) fn clip(&mut self) -> Result<Flow> {
        let mut flow = self.flow(0)?;
        for (operator, name, index, end) in [("Max", "min", 1, f32::MIN), ("Min", "max", 2, f32::MAX)] {
            let given = self.node.float(name).map(|bound| Flow::from(Value::scalar(bound.into())));
            let is_none = |bound: &Flow| {
                bound.value.known().is_some_and(|bound| bound.values.iter().all(|bound| bound / f64::from(end) >= 1.0))
            };
            if let Some(bound) = given.or(self.flow(index).ok()).filter(|bound| !is_none(bound)) {
                flow = self.joined(operator, vec![flow, bound])?;
            }
        }
        Ok(flow)
    }

    /// The formula of this operator, along some axes of a value.
    fn along(&mut self, flow: Flow, axes: &[usize]) -> Result<Flow> {
        let flow = self.reader.in_its_place(flow)?;
        flow.require_within_step(axes)?;
        let value = match self.node.standard() {
            "ReduceProd" => {
                self.reader.builder.reduce(Op::Mul, &flow.value, axes)?.with_integer(flow.value.is_integer())
            }
            operator => self.formula(operator, vec![flow.value.clone()], axes)?,
        };
        Ok(flow.with(value))
    }

    pub(super) fn softmax(&mut self) -> Result<Flow> {
        // Before opset 13, it took every axis from its own to the last as one.
        let (flow, is_early) = (self.flow(0)?, self.reader.file.opset < 13);
        let axis = self.axis(if is_early { 1 } else { -1 }, flow.rank())?;
        let axes = (axis..if is_early { flow.rank() } else { axis + 1 }).collect_vec();
        self.along(flow, &axes)
    }

    pub(super) fn reduce(&mut self) -> Result<Flow> {
        let flow = self.flow(0)?;
        let axes = match self.integers("axes", 1)?.filter(|axes| !axes.is_empty()) {
            _ if self.node.operator.starts_with("Global") => (2..flow.rank()).collect(),
            Some(axes) => distinct(&axes, flow.rank())?,
            None if self.node.is_set("noop_with_empty_axes") => Vec::new(),
            None => (0..flow.rank()).collect(),
        };
        let result = self.along(flow, &axes)?;
        if self.node.integer("keepdims") != Some(0) {
            return Ok(result);
        }
        let dims =
            result.value.dims().iter().enumerate().filter(|dim| !axes.contains(&dim.0)).map(|dim| *dim.1).collect();
        let time = result.time.moved(|own| own - axes.iter().filter(|axis| **axis < own).count());
        Ok(Flow { value: result.value.reshaped(dims), time })
    }

    /// A value with a number for each channel, as it meets one of `rank` axes.
    fn by_channel(value: &Value, rank: usize) -> Flow {
        value.reshaped([vec![value.len()], vec![1; rank - 2]].concat()).into()
    }

    pub(super) fn normalize(&mut self) -> Result<Flow> {
        let (flow, operator) = (self.flow(0)?, self.node.standard());
        let (dims, rank) = (flow.value.dims().to_vec(), flow.rank());
        let is_by_channel = matches!(operator, "GroupNormalization" | "InstanceNormalization");
        let mut result = if is_by_channel {
            flow.require_within_step(&(1..rank).collect_vec())?;
            let channels = *dims.get(1).ok_or_else(misfit)?;
            let groups = self.node.integer("num_groups").map_or(channels, |groups| groups as usize);
            if groups == 0 || !channels.is_multiple_of(groups) || flow.value.len() == 0 {
                return Err(misfit());
            }
            let grouped = flow.with(flow.value.reshaped(vec![dims[0], groups, flow.value.len() / dims[0] / groups]));
            let result = self.along(grouped, &[2])?;
            result.with(result.value.reshaped(dims))
        } else {
            self.along(flow, &(self.axis(-1, rank)?..rank).collect_vec())?
        };
        for (index, operator) in
            [(1, "Mul"), (2, "Add")].into_iter().filter(|each| each.0 == 1 || self.has(each.0)).collect_vec()
        {
            let operand = self.flow(index)?;
            result = self.joined(
                operator,
                vec![result, if is_by_channel { Self::by_channel(&operand.value, rank) } else { operand }],
            )?;
        }
        Ok(result)
    }

    /// `x * scale + shift`, with both worked out to the nearest double.
    pub(super) fn batch_norm(&mut self) -> Result<Flow> {
        let (flow, tensors) = (self.flow(0)?, [self.known(1)?, self.known(2)?, self.known(3)?, self.known(4)?]);
        if self.node.is_set("training_mode") {
            bail!("it is in training mode; export the network after `eval()`");
        }
        let channels = *flow.value.dims().get(1).ok_or_else(misfit)?;
        flow.require_within_step(&[1])?;
        if tensors.iter().any(|tensor| tensor.values.len() != channels) {
            return Err(misfit());
        }
        let [scale, shift] = scale_and_shift(&tensors, self.node.float("epsilon").unwrap_or(1e-5).into())
            .map(|tensor| Self::by_channel(&tensor.into(), flow.rank()));
        let scaled = self.joined("Mul", vec![flow, scale])?;
        self.joined("Add", vec![scaled, shift])
    }
}
