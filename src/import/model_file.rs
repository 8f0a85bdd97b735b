//! The model file and the weights of a network that has been read.

use itertools::Itertools;

use super::equations::Equations;
use super::message::Note;
use super::options::Options;
use super::symbols;
use crate::base::error::{Place, Result, bail};
use crate::base::text::shorten;
use crate::graph::{self, INPUT, Input, READOUT, Scope};
use crate::model::blueprint::{Blueprint, Entry};
use crate::model::{parse_equations, tensors};

pub struct Imported {
    /// The model file.
    pub text: String,
    /// The safetensors file.
    pub weights: Vec<u8>,
    pub notes: Vec<Note>,
}

pub struct Contents {
    pub equations: Equations,
    /// The name and the width of each.
    pub inputs: Vec<(String, usize)>,
    pub readout: Option<String>,
    pub description: String,
    pub notes: Vec<Note>,
}

impl Contents {
    pub fn write(self, options: &Options) -> Result<Imported> {
        let Self { equations, inputs, readout, description, notes } = self;
        let weights = || equations.weights.iter().map(|(name, tensor)| (&**name, &*tensor.dims, &*tensor.values));

        // The limits on a model are met here, rather than by the first command that opens it.
        let scope = Scope {
            inputs: inputs.iter().map(|(name, width)| Input::new(name, *width)).collect(),
            constants: weights().map(|(name, dims, _)| (name, dims)).collect(),
            ..Scope::default()
        };
        let formula =
            readout.iter().map(|text| graph::parse_expression(&Place::new("readout", text))).next().transpose()?;
        let formula = formula.map(|formula| formula.assigned_to(READOUT));
        let graph =
            graph::check(&parse_equations(&Place::new("equations", &equations.text))?, formula.as_ref(), &scope)?;

        let (runtime, description) = (options.runtime.as_ref(), shorten(&description, 200));
        let mut file = Blueprint::new(&runtime.map_or(description.clone(), |runtime| runtime.describe(&description)));
        match inputs.as_slice() {
            [(name, width)] if name == INPUT => symbols::write_inputs(&mut file, options, *width)?,
            _ if !options.alphabet.is_empty() => {
                bail!(
                    "`--alphabet` needs one input, and the network has `{}`",
                    inputs.iter().map(|input| &input.0).join("`, `")
                )
            }
            _ => {
                let widths = inputs.into_iter().map(|(name, width)| (name, Entry::number(width)));
                file.set("inputs", Entry::Table(widths.collect()));
            }
        }
        file.set("weights", &*options.weights_name);
        file.set("equations", &*equations.in_runtime);
        if equations.in_runtime != equations.text {
            file.set("reference_equations", &*equations.text);
        }
        if let Some(readout) = &readout {
            file.set("readout", &**readout);
        }
        let outputs = graph.outputs().unwrap_or_default();
        symbols::write_logits(&mut file, options, outputs)?;
        if let Some(runtime) = runtime {
            runtime.write_pins(&mut file, &equations.pins);
        } else if !equations.pins.is_empty() {
            file.table("formats");
            equations.pins.iter().for_each(|(key, format)| _ = file.set(key, format.clone()));
        }
        if let Some(choices) = &equations.choices {
            file.table("choices");
            choices.iter().for_each(|(name, formats)| _ = file.set(name, formats.clone()));
        }
        // The bare output of a layer is no set of logits.
        if readout.is_some_and(|readout| !graph.states.iter().any(|state| state.name == readout)) {
            symbols::require_kind(options, outputs)?;
        }
        Ok(Imported { text: file.into_text(), weights: tensors::write(weights())?, notes })
    }
}
