//! Ends the step, and writes the model file.

use itertools::Itertools;

use super::draft::{Builder, Role};
use super::names::plain;
use super::value::{Term, Value};
use crate::base::error::{Place, Result};
use crate::graph::{READOUT, is_name, rename};
use crate::import::message::Note;
use crate::import::model_file::{Contents, Imported};

/// What a network puts out.
pub struct Outputs {
    pub y: Value,
    /// The others, each with its name in the file.
    pub others: Vec<(String, Value)>,
}

impl Builder<'_> {
    /// The value as a scalar or a vector.
    fn flat(&mut self, value: &Value) -> Result<Term> {
        match value {
            Value::Term(term) if term.form.len() < 2 => self.term(value, &term.form, Role::Factor),
            _ => self.term(value, &[value.len()], Role::Factor),
        }
    }

    /// `kind` says what the network is, if it has no recurrent layers to say so.
    pub fn finish(mut self, outputs: Outputs, kind: &str, notes: Vec<Note>) -> Result<Imported> {
        let y = self.named_if_computed(&outputs.y)?;
        let y = self.flat(&y)?;
        for (name, value) in outputs.others {
            let term = self.flat(&value)?;
            self.assign(&plain(&name), &term);
        }
        // Words are judged by a readout. It would read the new value of a state.
        let readout = match self.chain {
            Some(_) => Some(y.text),
            None if !self.options.alphabet.is_empty() => Some(self.assign("output", &y).text),
            None => {
                self.out.shared_line(format!("{READOUT} = {}", y.text));
                None
            }
        };
        self.end_step()?;
        let description = if self.layers.is_empty() { kind.to_owned() } else { self.layers.iter().unique().join("; ") };
        Contents { equations: self.out, inputs: self.inputs, readout, description, notes }.write(self.options)
    }

    /// All the states change at once, so a new value that reads another state is worked out before any does.
    fn end_step(&mut self) -> Result<()> {
        if !self.has_state {
            let name = self.names.fresh("unused");
            self.out.shared_line(format!("\n# The network keeps nothing from step to step\nstate {name}"));
        }
        let mut updates = std::mem::take(&mut self.updates);
        if !updates.is_empty() {
            self.out.shared_line("\n# The states of the next step".to_owned());
        }
        let states = updates.iter().map(|update| update.0.clone()).collect_vec();
        for (index, (state, next)) in updates.iter_mut().enumerate() {
            let mark = |name: &str| states[..index].iter().any(|earlier| earlier == name).then(String::new);
            let reads_earlier = if is_name(&next.text) {
                mark(&next.text).is_some()
            } else {
                rename(&Place::new("equation", &next.text), mark)? != next.text
            };
            if reads_earlier {
                *next = self.assign(&format!("{state}_next"), next);
            }
        }
        updates.into_iter().for_each(|(state, next)| self.out.shared_line(format!("{state} = {}", next.text)));
        Ok(())
    }
}
