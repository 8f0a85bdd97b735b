//! The `.keras` file of Keras 3: a zip of `config.json`, which has the layers, and `model.weights.h5`.

mod layers;
mod model;
mod table;
mod weights;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use self::layers::{Flow, Time};
use self::model::{Call, Model};
use self::table::TABLE;
use self::weights::Weights;
use super::archive::Archive;
use super::builder::{Builder, Outputs, plain};
use super::message::{Note, keras_refusal, quoted};
use super::model_file::Imported;
use super::options::Options;
use super::settings::unread;
use crate::base::error::{Error, Result, bail};
use crate::base::text::shorten;

pub fn is_likely(archive: &Archive<'_>) -> bool {
    archive.names().iter().any(|name| name.starts_with("model.weights."))
}

fn json<T: DeserializeOwned>(archive: &Archive<'_>, name: &str) -> Result<T> {
    serde_json::from_slice(&archive.read(name)?).map_err(|cause| {
        Error::new(format!("`{name}` is damaged: {}; save the model again", shorten(&cause.to_string(), 200)))
    })
}

pub fn read(archive: &Archive<'_>, options: &Options) -> Result<Imported> {
    options.require_none_for("a `.keras` file")?;
    let metadata: Json = json(archive, "metadata.json")?;
    if !metadata["keras_version"].as_str().is_some_and(|version| version.starts_with("3.")) {
        return Err(keras_refusal("this file is not from Keras 3"));
    }
    let weights = Weights::open(&archive.read("model.weights.h5")?)?;
    let mut model = model::read(&json(archive, "config.json")?, weights)?;
    let left_out = if options.logits.is_empty() { None } else { leave_out_softmax(&mut model)? };

    let mut builder = Builder::new(options);
    builder.chain = chain(&model);
    // Each tensor, with the name of what makes it.
    let mut tensors: Vec<(String, Flow)> = Vec::new();
    for input in &model.inputs {
        let name = if model.inputs.len() == 1 { None } else { Some(input.name.as_str()) };
        let flow = match input.width {
            Some(width) => Flow { value: builder.input(name, vec![width])?, time: Time::Every },
            None if name.is_none() => Flow { value: builder.symbol(Vec::new()), time: Time::Symbols },
            None => return Err(unread("an input of `[batch, size]` beside others").within(quoted(&input.name))),
        };
        tensors.push((input.name.clone(), flow));
    }
    let mut notes = Vec::new();
    for call in model.calls {
        let (name, class, count) = (call.name.clone(), call.layer.class.clone(), call.outputs.len());
        let inputs: Vec<Flow> = call.inputs.iter().map(|&id| tensors[id].1.clone()).collect();
        builder.module = plain(&name);
        let outputs = layers::build(call, &inputs, &mut builder).map_err(|error| error.within(quoted(&name)))?;
        notes.push(Note::Took(format!("{}: {class}, to {}", quoted(&name), outputs[0].value.len())));
        for mut flow in outputs.into_iter().take(count) {
            if builder.chain.is_none() {
                flow.value = builder.named(&flow.value);
            }
            tensors.push((name.clone(), flow));
        }
    }
    notes.extend(left_out);

    let mut others = Vec::new();
    for (name, flow) in model.outputs.iter().map(|&id| &tensors[id]) {
        if !matches!(flow.time, Time::Every | Time::Last) {
            return Err(unread("an output that is padding, or the input's symbols,").within(quoted(name)));
        }
        others.push((format!("{name}_output"), flow.value.clone()));
    }
    let (_, y) = others.remove(0);
    builder.finish(Outputs { y, others }, "Network from Keras", notes)
}

/// `logits` are what goes into a softmax.
fn leave_out_softmax(model: &mut Model) -> Result<Option<Note>> {
    let y = model.outputs[0];
    let is_read = model.calls.iter().any(|call| call.inputs.contains(&y));
    let Some(Call { name, layer, .. }) = model.calls.iter_mut().find(|call| call.outputs[0] == y) else {
        return Ok(None);
    };
    if layer.class == "Softmax" {
        "Activation".clone_into(&mut layer.class);
    } else if layer.settings.peek("activation") != "softmax" {
        return Ok(None);
    }
    if is_read {
        bail!(
            "`--logits` leaves out the softmax {}, which another layer reads; save the model without that",
            quoted(name)
        );
    }
    layer.settings.set("activation", "linear".into());
    Ok(Some(Note::softmax_left_out(name)))
}

/// How many recurrent layers the model has, if it is a chain of those, dense layers and activations.
fn chain(model: &Model) -> Option<usize> {
    let mut before: &[usize] = &[0];
    for Call { layer, cells, inputs, outputs, .. } in &model.calls {
        let is_plain = match layer.class.as_str() {
            "Embedding" | "Dense" | "Activation" | "Softmax" | "ReLU" => true,
            "Conv1D" => layer.settings.peek("kernel_size")[0] == 1 && layer.settings.peek("groups") == 1,
            class => !cells.is_empty() || (TABLE.formulas.contains_key(class) && class != "LayerNormalization"),
        };
        if !is_plain || !inputs.iter().all(|input| before.contains(input)) {
            return None;
        }
        before = outputs;
    }
    let layers = model.calls.iter().map(|call| call.cells.len()).sum();
    if layers > 0 && model.inputs.len() == 1 && before.contains(&model.outputs[0]) { Some(layers) } else { None }
}
