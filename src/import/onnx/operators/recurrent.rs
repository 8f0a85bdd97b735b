//! The LSTM, GRU and RNN operators.

use itertools::Itertools;

use super::formulas::activation;
use super::operation::{Operation, misfit};
use crate::base::error::{Result, bail};
use crate::graph::Stretch;
use crate::import::activation::Activation;
use crate::import::builder::{Steps, Value};
use crate::import::layer::{Framework, Kind, Layer};
use crate::import::message::{Note, quoted};
use crate::import::onnx::flow::{Flow, Time, looks_ahead};
use crate::import::tensor::Tensor;

impl Operation<'_, '_> {
    /// One for each direction, without its first states.
    fn layers(&mut self, directions: usize) -> Result<Vec<Layer>> {
        let node = self.node;
        let kind = match node.standard() {
            "LSTM" | "DynamicQuantizeLSTM" => Kind::Lstm,
            "GRU" => Kind::Gru,
            _ => Kind::Rnn,
        };
        if self.is_quantized() {
            self.unpack_matrices()?;
        }
        let [inputs, units] = [self.known(1)?, self.known(2)?].map(|tensor| *tensor.dims.last().unwrap_or(&1));
        let rows = kind.gates(Framework::Onnx).len() * units;
        if node.integer("hidden_size").is_some_and(|size| size != units as i64) {
            bail!("its `hidden_size` is not the {units} that R has; the graph is damaged");
        }
        let floats = |name| node.attribute(name).map(|list| list.floats.clone()).unwrap_or_default().into_iter();
        let mut attributes = [floats("activation_alpha"), floats("activation_beta")];
        let mut names = node.attribute("activations").map(|names| names.texts.iter());
        let mut layers = Vec::new();
        for direction in 0..directions {
            let mut weight = |role: &str, index: usize, dims: &[usize]| -> Result<Tensor> {
                let tensor = self.known(index)?;
                if tensor.dims.split_first() != Some((&directions, dims)) {
                    bail!(
                        "its {role} has the shape {:?}, not {:?}; the graph is damaged",
                        tensor.dims,
                        [&[directions], dims].concat()
                    );
                }
                // Any number of nodes may share a weight, and each will have a copy.
                self.reader.builder.reserve(dims)?;
                let part = tensor.part(direction, directions).reshaped(dims.to_vec());
                part.into_weight().map_err(|error| error.within(format!("tensor {}", quoted(node.input(index)))))
            };
            let mut layer =
                Layer::new(kind, Framework::Onnx, weight("W", 1, &[rows, inputs])?, weight("R", 2, &[rows, units])?);
            if !node.input(3).is_empty() {
                let both = weight("B", 3, &[2 * rows])?;
                layer.biases = [0, 1].map(|half| Some(both.part(half, 2)));
            }
            if kind == Kind::Lstm && !node.input(7).is_empty() {
                layer.peepholes = Some(weight("P", 7, &[3 * units])?);
            }
            layer.is_coupled = node.is_set("input_forget");
            layer.resets_product = node.is_set("linear_before_reset");
            layer.clip = node.float("clip").map(|bound| Activation::clip((-bound).into(), bound.into())).transpose()?;
            if let Some(names) = &mut names {
                for own in &mut layer.activations {
                    let name =
                        crate::base::text::shorten(&String::from_utf8_lossy(names.next().ok_or_else(misfit)?), 40);
                    *own = activation(&name, &mut attributes)?;
                }
            }
            layers.push(layer);
        }
        Ok(layers)
    }

    fn require_whole_sequences(&mut self, turns: usize) -> Result<()> {
        if !self.has(4) || self.known(4).is_ok_and(|lengths| lengths.values.iter().all(|len| *len == turns as f64)) {
            return Ok(());
        }
        let lengths = quoted(self.node.input(4));
        if !self.reader.file.options.unpadded {
            bail!(
                "it skips the steps past the sequence lengths {lengths}, and a model runs them all; \
                 cut any padding off the signals, and add `--unpadded`"
            );
        }
        self.reader.notes.push(Note::LeftOut(format!("the sequence lengths {lengths}: every step is run")));
        Ok(())
    }

    pub(super) fn recurrent(&mut self) -> Result<Vec<Flow>> {
        let (node, flow) = (self.node, Some(self.flow(0)?).filter(|flow| flow.rank() == 3).ok_or_else(misfit)?);
        let order = if node.is_set("layout") { [1, 0, 2] } else { [0, 1, 2] };
        let flow = self.transposed(&flow, &order)?;
        let flow = self.reader.in_its_place(flow)?;
        let (direction, is_over_time) = (node.text("direction").unwrap_or("forward"), flow.time.axis() == Some(0));
        self.reader.has_recurred |= is_over_time;
        flow.require_within_step(&[2])?;
        let (turns, batch) = (self.dims(&flow)[0], flow.value.dims()[1]);
        // A graph of one step that is given no state would otherwise forget everything.
        let is_lone_step =
            turns == 1 && self.reader.steps == 1 && !self.reader.is_given_states && direction == "forward";
        let is_kept = is_over_time || self.is_fed || is_lone_step;
        let is_reversed: &[bool] = match direction {
            "forward" => &[false],
            "reverse" if !is_kept => &[true],
            "bidirectional" if !is_kept => &[false, true],
            "reverse" => return Err(looks_ahead("runs in reverse")),
            "bidirectional" => return Err(looks_ahead("is bidirectional")),
            _ => return Err(misfit()),
        };
        if (is_over_time && flow.time != Time::along(0))
            || (self.is_fed && self.reader.steps > 1 && !is_over_time)
            || flow.time == Time::Last
        {
            return Err(looks_ahead("does not run over the same steps as the graph"));
        }
        self.require_whole_sequences(turns)?;

        let (mut results, mut time) = ([const { Vec::new() }; 3], flow.time);
        let input = if is_reversed.len() > 1 { self.reader.builder.named(&flow.value) } else { flow.value.clone() };
        for (index, mut layer) in self.layers(is_reversed.len())?.into_iter().enumerate() {
            let mut starts = [None, None];
            for (state, start) in starts.iter_mut().enumerate().filter(|start| self.has(5 + start.0)).collect_vec() {
                let given = Some(self.flow(5 + state)?).filter(|given| given.rank() == 3).ok_or_else(misfit)?;
                let given = self.transposed(&given, &order)?;
                time = time.with(given.time)?;
                let value = self.at_one_step(&given.value, time.axis().filter(|axis| *axis == 1))?;
                if value.dims()[0] != is_reversed.len() || value.dims()[2] != layer.units() {
                    return Err(misfit());
                }
                let value = self.reader.builder.part(&value, 0, Stretch::of(index, 1))?;
                match value.known() {
                    Some(tensor) if tensor.is_zero() => {}
                    Some(tensor) if is_kept && tensor.dims[1] == batch => {
                        layer.starts[state] =
                            Some(tensor.reshaped(tensor.dims[if batch > 1 { 1 } else { 2 }..].to_vec()).into_weight()?);
                    }
                    _ if is_kept => {
                        bail!("its first state {} is neither a constant nor an input", quoted(node.input(5 + state)))
                    }
                    _ => *start = Some(value),
                }
            }
            let within =
                Steps::Within { starts: starts.each_ref().map(Option::as_ref), is_reversed: is_reversed[index] };
            let steps = if is_kept { Steps::Kept } else { within };
            let [every, h, c] = if self.is_quantized() {
                self.quantized_lstm(&layer, &flow.with(input.clone()), steps)?
            } else {
                self.reader.builder.recurrent(node.label(), &layer, &input, steps)?
            };
            results[0].push(every.reshaped(vec![every.dims()[0], 1, batch, layer.units()]));
            results[1].push(h);
            results[2].push(c);
        }
        let mut outputs = Vec::new();
        for (index, parts) in results.iter().enumerate().take(if node.operator.ends_with("LSTM") { 3 } else { 2 }) {
            let value: Value = self.reader.builder.concat(parts, usize::from(index == 0))?;
            outputs.push(match index {
                0 => {
                    let every = Flow { value, time: time.moved(|axis| 2 * axis) };
                    self.transposed(&every, if node.is_set("layout") { &[2, 0, 1, 3] } else { &[0, 1, 2, 3] })?
                }
                _ => self.transposed(&Flow { value, time: if is_over_time { Time::Last } else { time } }, &order)?,
            });
        }
        Ok(outputs)
    }
}
