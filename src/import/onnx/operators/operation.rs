//! One node, with its operands.

use itertools::Itertools;

use super::reader::Reader;
use crate::base::error::{Error, Result, bail};
use crate::graph::{Stretch, from_either_end};
use crate::import::builder::Value;
use crate::import::message::quoted;
use crate::import::onnx::flow::{Flow, Time, looks_ahead};
use crate::import::onnx::proto::Node;
use crate::import::onnx::structure::Structure;
use crate::import::tensor::{MAX_RANK, Tensor};

pub struct Operation<'r, 'f> {
    pub reader: &'r mut Reader<'f>,
    /// Of the graph that the node is in.
    pub structure: &'r Structure<'r>,
    pub node: &'r Node,
    pub inputs: Vec<Option<Flow>>,
    /// Whether it is a recurrent node whose first state is an input of the graph.
    pub is_fed: bool,
}

pub fn misfit() -> Error {
    Error::new("its operands or attributes do not fit it; the graph is damaged")
}

/// Each of `axes` from 0, if a value of `rank` axes has it, and it is named once.
pub(super) fn distinct(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes: Option<Vec<usize>> = axes.iter().map(|&axis| from_either_end(axis.max(-99), rank)).collect();
    axes.filter(|axes| rank <= MAX_RANK && axes.iter().all_unique()).ok_or_else(misfit)
}

impl Operation<'_, '_> {
    pub fn has(&self, index: usize) -> bool {
        self.inputs.get(index).is_some_and(Option::is_some)
    }

    pub fn flow(&self, index: usize) -> Result<Flow> {
        self.inputs.get(index).cloned().flatten().ok_or_else(misfit)
    }

    pub fn known(&self, index: usize) -> Result<Tensor> {
        match self.flow(index)? {
            Flow { value: Value::Known(tensor, _), time: Time::None } => Ok(tensor),
            _ => bail!("its operand {} must be a constant", quoted(self.node.input(index))),
        }
    }

    /// As the graph has them.
    pub(super) fn dims(&self, flow: &Flow) -> Vec<usize> {
        flow.dims(self.reader.steps)
    }

    pub(super) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        Ok(distinct(&[self.node.integer("axis").unwrap_or(default)], rank)?[0])
    }

    /// A list that early opsets give as the attribute `name`, and later ones as input number `index`.
    pub(super) fn integers(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        Ok(match self.node.attribute(name) {
            Some(attribute) => Some(attribute.integers.clone()),
            None if self.has(index) => Some(self.known(index)?.values.iter().map(|&value| value as i64).collect()),
            None => None,
        })
    }

    /// The values of operands whose axes are matched from the last, and the time of their result.
    pub(super) fn aligned(&mut self, flows: Vec<Flow>) -> Result<(Vec<Value>, Time)> {
        let rank = flows.iter().map(Flow::rank).max().unwrap_or(0);
        let flows: Vec<Flow> = flows.into_iter().map(|flow| self.reader.in_its_place(flow)).try_collect()?;
        let time = flows
            .iter()
            .try_fold(Time::None, |time, flow| time.with(flow.time.moved(|axis| axis + rank - flow.rank())))?;
        let values = flows.iter().map(|flow| {
            let axis = time.axis().and_then(|axis| (axis + flow.rank()).checked_sub(rank));
            self.at_one_step(&flow.value, axis)
        });
        Ok((values.try_collect()?, time))
    }

    /// A value that meets the steps along `axis`. It must be the same at each.
    pub(super) fn at_one_step(&mut self, value: &Value, axis: Option<usize>) -> Result<Value> {
        let Some(axis) = axis.filter(|&axis| value.dims()[axis] != 1) else { return Ok(value.clone()) };
        if let Some(tensor) = value.known().filter(|tensor| !tensor.values.is_empty()) {
            let first = self.reader.builder.part(value, axis, Stretch::of(0, 1))?;
            if self
                .reader
                .builder
                .expand(&first, &tensor.dims)?
                .known()
                .is_some_and(|spread| spread.values == tensor.values)
            {
                return Ok(first);
            }
        }
        Err(looks_ahead("tells the steps apart by their place"))
    }
}
