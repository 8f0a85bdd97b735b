//! `QuantizeLinear` and `DequantizeLinear`. A pair of them is one variable, pinned to a format with a fixed scale.

use itertools::Itertools;

use super::operation::{Operation, misfit};
use crate::base::builtin;
use crate::base::document::Document;
use crate::base::error::{Place, Result, bail};
use crate::graph::{INPUT, is_name, strides};
use crate::import::builder::Value;
use crate::import::message::quoted;
use crate::import::onnx::flow::Flow;
use crate::import::onnx::structure::REARRANGING;
use crate::import::runtime::Recipe;
use crate::import::tensor::Tensor;
use crate::number::{Format, Op, Scaled};

pub(super) const FLOAT: i64 = 1;
pub(super) const UINT8: i64 = 2;
/// The types of codes, by their numbers.
const CODES: [(i64, &str); 4] = [(UINT8, "uint8"), (3, "int8"), (4, "uint16"), (5, "int16")];

/// What exporters put in the name of a ReLU's output, or of a ReLU6's.
const NAMES_OF_RELU: [&str; 4] = ["relu", "clip", "clamp", "hardtanh"];
/// A quantiser has taken no ReLU from behind these.
const WITHOUT_RELU: [&str; 5] = ["Relu", "Sigmoid", "Softmax", "DequantizeLinear", "Concat"];

impl Operation<'_, '_> {
    /// This operator as ONNX Runtime rounds it, and without rounding.
    pub(super) fn recipes(&self) -> Result<[Recipe; 2]> {
        const PATH: &str = "onnx/quantized.toml";
        let place = Place::new(PATH, builtin::file(PATH).expect("it is built in"));
        let document = Document::parse(&place, &["rounded", "reference"])?;
        let find = |table| document.root().get(table)?.get(&self.node.operator);
        let rounded = find("rounded").expect("the operator has a recipe");
        Ok([Recipe::read(&rounded)?, Recipe::read(&find("reference").unwrap_or(rounded))?])
    }

    /// The scale and the zero point of each channel, and how many neighbouring elements of `dims` are in one.
    fn channels(&self, dims: &[usize]) -> Result<(Vec<[f64; 2]>, usize)> {
        let scales = self.known(1)?.values;
        let zeros = if self.has(2) { self.known(2)?.values } else { vec![0.0; scales.len()].into() };
        if self.node.is_set("block_size") {
            bail!("its `block_size` is not supported; quantise with a scale for the tensor or for each channel");
        }
        let axis = if scales.len() == 1 { None } else { Some(self.axis(1, dims.len())?) };
        if zeros.len() != scales.len() || axis.is_some_and(|axis| dims[axis] != scales.len()) {
            return Err(misfit());
        }
        let channels = scales.iter().zip(zeros.iter()).map(|(scale, zero)| [*scale, *zero]).collect();
        Ok((channels, axis.map_or(1, |axis| strides(dims)[axis])))
    }

    /// What `convert` makes of each element of a constant, with its scale and its zero point.
    fn by_channels(&mut self, tensor: &Tensor, convert: impl Fn(f64, [f64; 2]) -> f64) -> Result<Value> {
        let (channels, run) = self.channels(&tensor.dims)?;
        self.reader.builder.reserve(&tensor.dims)?;
        let converted = |(position, value): (usize, &f64)| convert(*value, channels[position / run % channels.len()]);
        Ok(Tensor::new(tensor.dims.clone(), tensor.values.iter().enumerate().map(converted).collect_vec()).into())
    }

    /// The one scale and zero point of a value that varies.
    fn grid(&self, flow: &Flow) -> Result<[f64; 2]> {
        self.require_singles()?;
        match self.channels(&self.dims(flow))?.0[..] {
            [grid] => Ok(grid),
            _ => bail!("only weights may have a scale for each channel; quantise the activations per tensor"),
        }
    }

    fn require_singles(&self) -> Result<()> {
        let precision = self.node.integer("precision").filter(|precision| *precision != 0);
        if precision.or(self.structure.data_type(self.node.input(1))) != Some(FLOAT) {
            bail!("its scale must be a float32 that its own graph holds; quantise the network in float32");
        }
        Ok(())
    }

    fn format_of_codes(&self) -> Result<&'static str> {
        let asked = self.node.integer("output_dtype").filter(|number| *number != 0).unwrap_or(UINT8);
        let number = if self.has(2) { self.structure.data_type(self.node.input(2)) } else { Some(asked) };
        match CODES.iter().find(|known| Some(known.0) == number) {
            Some((_, name)) => Ok(name),
            None => bail!("its zero point must be an int8, uint8, int16 or uint16 that its own graph holds"),
        }
    }

    /// ONNX Runtime's quantiser drops a ReLU, and leaves its work to a range that starts at 0. The reference has no
    /// range, so it needs the ReLU back. That changes no bit of the model. A range whose `top` is 6 was a ReLU6.
    ///
    /// The tensor keeps the name of the ReLU's output. Without that sign, a ReLU would hide a range that is too narrow.
    fn with_dropped_relu(&mut self, value: &Value, top: f64) -> Result<Value> {
        let maker = self.structure.maker(self.node.input(0)).map(|node| node.standard());
        if maker.is_none_or(|maker| WITHOUT_RELU.contains(&maker) || REARRANGING.contains(&maker)) {
            return Ok(value.clone());
        }
        let lower = self.node.input(0).to_lowercase();
        if !NAMES_OF_RELU.iter().any(|name| lower.contains(name)) {
            self.reader.remark_once(&format!(
                "the range of {} starts at 0. If the quantiser has dropped a ReLU there, the reference lacks it; \
                 quantise with `QDQKeepRemovableActivations`",
                quoted(self.node.input(0))
            ));
            return Ok(value.clone());
        }
        let (range, name, formula) = match (top - 6.0).abs() < 1e-5 {
            true => ("is 0 to 6", "ReLU6", "min(relu(A), 6)"),
            false => ("starts at 0", "ReLU", "relu(A)"),
        };
        self.reader.remark_once(&format!(
            "the range of {} {range}, which is taken for a {name} that the quantiser has dropped",
            quoted(self.node.input(0))
        ));
        self.reader.builder.formula(formula, &[("A", value.clone())], &[])
    }

    pub(super) fn quantize(&mut self) -> Result<Flow> {
        let (flow, codes) = (self.flow(0)?, self.format_of_codes()?);
        let [lowest, highest] = codes.parse::<Format>()?.ends();
        if let Some(tensor) = flow.value.known() {
            self.require_singles()?;
            let steps = |value: f64, scale: f64| f64::from((value as f32 / scale as f32).round_ties_even());
            let code = |value, [scale, zero]: [f64; 2]| (steps(value, scale) + zero).clamp(lowest, highest);
            return Ok(flow.with(self.by_channels(tensor, code)?.with_integer(true)));
        }
        let flow = self.reader.in_its_place(flow)?;
        let [scale, zero] = self.grid(&flow)?;
        let format = format!("{codes}/scale={}/zero={zero}", scale as f32);
        Scaled::parse(&format)?;
        self.reader.remark_once(
            "under `-p fp32` the nodes run as they are written. ONNX Runtime may fuse them, and then round a value \
             that is close to a tie the other way",
        );
        let value = if zero == lowest {
            self.with_dropped_relu(&flow.value, (highest - zero) * scale)?
        } else {
            flow.value.clone()
        };
        let name = self.name_of_quantized(&value);
        let real = self.reader.builder.pinned(&name, &value, &[("", &format)])?.with_integer(false);
        let Value::Term(term) = &real else { return Err(misfit()) };
        if self.node.outputs.iter().all(|output| self.structure.is_only_for(output, "DequantizeLinear")) {
            self.reader.grids.insert(term.text.clone(), [scale, zero]);
            return Ok(flow.with(real));
        }
        let (recipes, [scale, zero]) = (self.recipes()?, [scale, zero].map(Value::scalar));
        let given = [(INPUT, &real, &term.form[..]), ("scale", &scale, &[]), ("zero", &zero, &[])];
        let [codes] = self.reader.builder.follow_recipes(&recipes, &given, ["codes"])?;
        Ok(flow.with(Value::variable(codes, &term.dims, &term.form).with_integer(true)))
    }

    /// After the module that computes the value, or the variable that it is a part of.
    fn name_of_quantized(&self, value: &Value) -> String {
        let Value::Term(term) = value else { return self.reader.builder.module.clone() };
        let variable = term.text.split('[').next().filter(|name| is_name(name));
        let owner = term.module.as_deref().or(variable).unwrap_or(&self.reader.builder.module);
        format!("{}_q", owner.split("_q_").next().unwrap_or(owner).trim_end_matches("_q"))
    }

    /// `(x - zero) * scale` in float32.
    pub(super) fn dequantize(&mut self) -> Result<Flow> {
        let flow = self.flow(0)?;
        let pinned =
            if let Value::Term(term) = &flow.value { self.reader.grids.get(&term.text).copied() } else { None };
        if self.node.is_set("output_dtype") || !(flow.value.is_integer() || pinned.is_some()) {
            bail!("only whole numbers are dequantised, to float32, with a scale for the tensor or for each channel");
        }
        if let Some(tensor) = flow.value.known() {
            let real = |code: f64, [scale, zero]: [f64; 2]| f64::from((code - zero) as f32 * scale as f32);
            return Ok(flow.with(self.by_channels(tensor, real)?));
        }
        let grid = self.grid(&flow)?;
        match pinned {
            Some(own) if own == grid => Ok(flow),
            Some(_) => bail!("its scale or zero point is not that of the QuantizeLinear before it; give both the same"),
            None => {
                let (flow, [scale, zero]) = (self.reader.in_its_place(flow)?, grid.map(Value::scalar));
                let builder = &mut self.reader.builder;
                let steps = builder.map(Op::Sub, &[&flow.value, &zero])?;
                Ok(flow.with(builder.map(Op::Mul, &[&steps, &scale])?))
            }
        }
    }
}
