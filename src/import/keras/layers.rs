//! What each of Keras's layers makes of one step.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::model::{Call, Layer};
use super::table::TABLE;
use crate::base::error::{Result, bail};
use crate::import::activation::Activation;
use crate::import::batch_norm::scale_and_shift;
use crate::import::builder::{Builder, Steps, Value};
use crate::import::layer::{self, Framework, Kind};
use crate::import::message::quoted;
use crate::import::settings::{Settings, Size, unread};
use crate::import::tensor::Tensor;
use crate::number::Op;

/// Which steps a tensor has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    Every,
    /// The last alone, which the model gives at every step.
    Last,
    /// Every step, after so many of zeros. Only a convolution may read it.
    Padded(usize),
    /// An input of `[batch, time]`. Only an embedding may read it.
    Symbols,
}

#[derive(Clone)]
pub struct Flow {
    /// A vector, for one step.
    pub value: Value,
    pub time: Time,
}

/// The outputs of a call.
pub fn build(call: Call, inputs: &[Flow], builder: &mut Builder<'_>) -> Result<Vec<Flow>> {
    let Call { mut layer, cells, is_distributed, .. } = call;
    let Some(Flow { value: x, time }) = inputs.first() else { bail!("it has no input; save the model again") };
    if inputs.iter().any(|input| input.time != *time) {
        return Err(unread("a layer that joins the last step to the others, and so looks ahead,"));
    }
    let class = layer.class.clone();
    let is_merge = matches!(&*class, "Add" | "Subtract" | "Multiply" | "Concatenate");
    let is_convolution = matches!(&*class, "Conv1D" | "DepthwiseConv1D");
    let has_time = *time != Time::Last && !is_distributed;
    match time {
        _ if inputs.len() > 1 && !is_merge && !cells.is_empty() => return Err(unread("a call with `initial_state`")),
        _ if inputs.len() > 1 && !is_merge => return Err(unread(&format!("a {} of several tensors", quoted(&class)))),
        Time::Symbols if class != "Embedding" => return Err(unread("an input without an axis of time")),
        Time::Padded(_) if !is_convolution => return Err(unread("padding before anything but a convolution")),
        _ if !has_time && (is_convolution || class == "ZeroPadding1D" || !cells.is_empty()) => {
            return Err(unread("a layer that runs along another axis than time"));
        }
        _ => {}
    }
    if layer.settings.peek("axis") != &Json::Null {
        let last = if has_time { 2 } else { 1 };
        layer.settings.only("axis", &[json!(-1), json!([-1]), json!(last), json!([last])])?;
    }

    let (mut time, mut states) = (*time, Vec::new());
    let y = match &*class {
        _ if !cells.is_empty() => {
            if !layer.settings.take::<bool>("return_sequences")? {
                time = Time::Last;
            }
            cells.into_iter().try_fold(x.clone(), |x, cell| cell.recurrent(&x, &mut states, builder))?
        }
        _ if is_merge => merge(&class, inputs, builder)?,
        _ if is_convolution => {
            let y = layer.convolution(x, std::mem::replace(&mut time, Time::Every), builder)?;
            layer.activated(y, builder)?
        }
        "ZeroPadding1D" => {
            layer.settings.only("data_format", &[json!("channels_last")])?;
            time = match layer.settings.take("padding")? {
                (0, 0) => time,
                (before, 0) => Time::Padded(before),
                _ => return Err(unread("padding after the last step")),
            };
            x.clone()
        }
        "Embedding" => {
            time = Time::Every;
            layer.embedding(x, builder)?
        }
        "Dense" => {
            let units = layer.settings.size("units")?;
            let (kernel, bias) = (layer.weight(&[x.len(), units])?, layer.weight_if("use_bias", &[units])?);
            let y = builder.affine(kernel.permuted(&[1, 0]), bias, x)?;
            layer.activated(y, builder)?
        }
        "Activation" => layer.activated(x.clone(), builder)?,
        "Softmax" => activate("softmax", &TABLE.activations["softmax"], x, builder)?,
        "ReLU" => layer.relu(x, builder)?,
        "BatchNormalization" => layer.batch_norm(x, builder)?,
        "LayerNormalization" => layer.layer_norm(x, builder)?,
        _ if TABLE.formulas.contains_key(&class) => activate(&class.to_lowercase(), &layer.formula()?, x, builder)?,
        _ => return Err(unread(&format!("a {}", quoted(&class)))),
    };
    layer.finish()?;
    let flow = |value: Value, time| Flow { value: value.reshaped(vec![value.len()]), time };
    Ok([flow(y, time)].into_iter().chain(states.into_iter().map(|state| flow(state, Time::Last))).collect())
}

fn merge(class: &str, inputs: &[Flow], builder: &mut Builder<'_>) -> Result<Value> {
    let values = inputs.iter().map(|input| input.value.clone()).collect_vec();
    let op = match class {
        "Add" => Op::Add,
        "Subtract" => Op::Sub,
        "Multiply" => Op::Mul,
        _ => return builder.concat(&values, 0),
    };
    values[1..].iter().try_fold(values[0].clone(), |total, next| builder.map(op, &[&total, next]))
}

fn activate(name: &str, formula: &str, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
    let x = x.reshaped(vec![x.len()]);
    builder.activation(Activation::name_of(name, formula), formula, &[("A", x)], &[0])
}

/// The name and the formula of the activation that a setting has.
fn activation(settings: &mut Settings, key: &str) -> Result<(String, &'static str)> {
    let given: Json = settings.take(key)?;
    match given.as_str().and_then(|name| TABLE.activations.get_key_value(name)) {
        Some((name, formula)) => Ok((name.replace('_', ""), formula)),
        None => {
            // A function of the user's, or a layer, is an object.
            let name = [&given, &given["config"], &given["class_name"]].into_iter().find_map(Json::as_str);
            Err(unread(&format!("the activation {}", quoted(name.unwrap_or_default()))))
        }
    }
}

impl Layer {
    /// Takes the next weight, which must have these dimensions.
    fn weight(&mut self, dims: &[usize]) -> Result<Tensor> {
        match self.weights.first() {
            Some(weight) if weight.dims == dims => Ok(self.weights.remove(0)),
            Some(weight) => bail!("a weight has the shape {:?}, not {dims:?}; save the model again", weight.dims),
            None => bail!("it lacks a weight of the shape {dims:?}; save the model again"),
        }
    }

    /// Likewise for one that it has only under a setting.
    fn weight_if(&mut self, setting: &str, dims: &[usize]) -> Result<Option<Tensor>> {
        if self.settings.take(setting)? { self.weight(dims).map(Some) } else { Ok(None) }
    }

    fn finish(self) -> Result<()> {
        self.settings.finish(&[])?;
        if !self.weights.is_empty() {
            bail!("it has more weights than its settings call for; save the model again");
        }
        Ok(())
    }

    fn formula(&mut self) -> Result<String> {
        let formula = &TABLE.formulas[&self.class];
        Ok(formula.with(self.settings.take(&formula.setting)?))
    }

    fn activated(&mut self, x: Value, builder: &mut Builder<'_>) -> Result<Value> {
        match activation(&mut self.settings, "activation")? {
            (_, "A") => Ok(x),
            (name, formula) => activate(&name, formula, &x, builder),
        }
    }

    fn relu(&mut self, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
        self.settings.only("threshold", &[json!(0), json!(0.0)])?;
        let y = match self.settings.take("negative_slope")? {
            0.0 => activate("relu", &TABLE.activations["relu"], x, builder)?,
            slope => activate("leakyrelu", &TABLE.formulas["LeakyReLU"].with(slope), x, builder)?,
        };
        match self.settings.optional::<f64>("max_value")? {
            Some(most) => activate("clip", &format!("min(A, {most:?})"), &y, builder),
            None => Ok(y),
        }
    }

    fn embedding(&mut self, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
        if self.settings.take("mask_zero")? {
            return Err(unread("a mask"));
        }
        let dims = [self.settings.size("input_dim")?, self.settings.size("output_dim")?];
        let row = builder.embed(&self.weight(&dims)?.into(), x)?;
        row.ok_or_else(|| unread("an embedding of anything but the model's one input of `[batch, time]`"))
    }

    fn convolution(&mut self, x: &Value, time: Time, builder: &mut Builder<'_>) -> Result<Value> {
        let (settings, channels) = (&mut self.settings, x.len());
        settings.only("strides", &[json!([1])])?;
        settings.only("data_format", &[json!("channels_last")])?;
        let [Size(taps)] = settings.take("kernel_size")?;
        let [Size(dilation)] = settings.take("dilation_rate")?;
        let (reach, zeros) = ((taps - 1) * dilation, if let Time::Padded(zeros) = time { zeros } else { 0 });
        let is_causal = match settings.take::<String>("padding")?.as_str() {
            "causal" => zeros == 0,
            "valid" => zeros == reach,
            "same" => zeros == 0 && reach == 0,
            _ => false,
        };
        if !is_causal {
            bail!(
                "its `padding` makes it look ahead, or changes the number of steps; \
                 make that `causal`, or `valid` after a `ZeroPadding1D(({reach}, 0))`"
            );
        }
        let (kernel, groups) = if self.class == "Conv1D" {
            let (filters, groups) = (settings.size("filters")?, settings.size("groups")?);
            (self.weight(&[taps, channels / groups, filters])?, groups)
        } else {
            let copies = settings.size("depth_multiplier")?;
            (self.weight(&[taps, channels, copies])?.reshaped(vec![taps, 1, channels * copies]), channels)
        };
        let bias = self.weight_if("use_bias", &kernel.dims[2..])?.map(Value::from);
        let (kernel, column) = (kernel.permuted(&[2, 1, 0]).into(), x.reshaped(vec![channels, 1]));
        builder.convolve_causally(&kernel, &column, bias.as_ref(), dilation, groups, None)
    }

    fn layer_norm(&mut self, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
        self.settings.only("rms_scaling", &[json!(false)])?;
        let mut y = builder.formula(&self.formula()?, &[("A", x.clone())], &[0])?;
        for (setting, op) in [("scale", Op::Mul), ("center", Op::Add)] {
            if let Some(weight) = self.weight_if(setting, &[x.len()])? {
                y = builder.map(op, &[&y, &weight.into()])?;
            }
        }
        Ok(y)
    }

    fn batch_norm(&mut self, x: &Value, builder: &mut Builder<'_>) -> Result<Value> {
        self.settings.only("renorm", &[json!(false)])?;
        let dims = [x.len()];
        let all = |number: f64| Tensor::new(dims.to_vec(), vec![number; x.len()]);
        let gain = self.weight_if("scale", &dims)?.unwrap_or_else(|| all(1.0));
        let bias = self.weight_if("center", &dims)?.unwrap_or_else(|| all(0.0));
        let tensors = [gain, bias, self.weight(&dims)?, self.weight(&dims)?];
        let [scale, shift] = scale_and_shift(&tensors, self.settings.take("epsilon")?);
        let scaled = builder.map(Op::Mul, &[x, &scale.into()])?;
        builder.map(Op::Add, &[&scaled, &shift.into()])
    }

    /// The output of a cell. Its states are added to `states`.
    fn recurrent(mut self, x: &Value, states: &mut Vec<Value>, builder: &mut Builder<'_>) -> Result<Value> {
        let (kind, keys): (_, &[&str]) = match &*self.class {
            "LSTMCell" => (Kind::Lstm, &["recurrent_activation", "activation"]),
            "GRUCell" => (Kind::Gru, &["recurrent_activation", "activation"]),
            "SimpleRNNCell" => (Kind::Rnn, &["activation"]),
            class => return Err(unread(&format!("a {}", quoted(class)))),
        };
        let units = self.settings.size("units")?;
        let rows = units * kind.gates(Framework::Keras).len();
        let resets_after = kind == Kind::Gru && self.settings.take("reset_after")?;
        let (kernel, recurrent) = (self.weight(&[x.len(), rows])?, self.weight(&[units, rows])?);
        let bias = self.weight_if("use_bias", &if resets_after { vec![2, rows] } else { vec![rows] })?;
        let mut cell = layer::Layer::of_keras(kind, &kernel, &recurrent, bias.as_ref());
        cell.resets_product = kind != Kind::Gru || resets_after;
        cell.activations.clear();
        for key in keys {
            let (name, formula) = activation(&mut self.settings, key)?;
            cell.activations.push(Activation::of_operand(&name, formula)?);
        }
        if kind == Kind::Lstm {
            cell.activations.push(cell.activations[1].clone());
        }
        self.finish()?;
        let (label, x) = (builder.module.clone(), x.reshaped(vec![1, 1, x.len()]));
        let [y, h, c] = builder.recurrent(&label, &cell, &x, Steps::Kept)?;
        states.push(h);
        if kind == Kind::Lstm {
            states.push(c);
        }
        Ok(y)
    }
}
