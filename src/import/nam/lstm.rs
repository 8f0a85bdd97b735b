//! Layers of LSTM, whose first states are among the weights, and a linear head.

use super::weights::Weights;
use crate::base::error::Result;
use crate::import::builder::{Builder, Steps, Value};
use crate::import::layer::{Framework, Kind, Layer};
use crate::import::message::Note;
use crate::import::settings::Settings;
use crate::number::Op;

pub fn build(
    mut config: Settings,
    weights: &mut Weights,
    builder: &mut Builder<'_>,
    notes: &mut Vec<Note>,
) -> Result<Value> {
    let (inputs, units, layers) = (config.size("input_size")?, config.size("hidden_size")?, config.size("num_layers")?);
    config.only("in_channels", &[inputs.into()])?;
    config.only("out_channels", &[1.into()])?;
    config.finish(&[])?;
    let mut value = builder.input(None, vec![1, 1, inputs])?;
    for number in 1..=layers {
        let inputs = value.len();
        // Each row has the weights of the input, and then those of the state.
        let both = weights.take(&[4 * units, inputs + units])?;
        let columns = |first: usize, count: usize| {
            both.select(vec![4 * units, count], |axis, at| if axis == 0 { at * (inputs + units) } else { first + at })
        };
        let mut layer = Layer::new(Kind::Lstm, Framework::PyTorch, columns(0, inputs), columns(inputs, units));
        layer.biases[0] = Some(weights.take(&[4 * units])?);
        layer.starts = [Some(weights.take(&[units])?), Some(weights.take(&[units])?)];
        let name = format!("lstm{number}");
        notes.push(Note::Took(format!("`{name}`: {}", layer.describe())));
        builder.module.clone_from(&name);
        [value, ..] = builder.recurrent(&name, &layer, &value, Steps::Kept)?;
    }
    "head".clone_into(&mut builder.module);
    notes.push(Note::Took(format!("`head`: linear, from {units} to 1")));
    let product = builder.linear(&weights.take(&[1, units])?.into(), &value, vec![1])?;
    builder.map(Op::Add, &[&product, &weights.take(&[1])?.into()])
}
