//! Recurrent layers: over the steps of the model, or along an axis within one.

use super::draft::{Builder, Role};
use super::value::{Term, Value, squeezed};
use crate::base::error::{Result, bail};
use crate::graph::is_name;
use crate::import::layer::{Kind, Layer};

/// The variables of a layer.
const LETTERS: [&str; 9] = ["h", "c", "i", "f", "g", "o", "r", "z", "n"];
const COUNTER: &str = "turn";

/// What a layer runs over.
pub enum Steps<'a> {
    /// It has states, which go on from one step of the model to the next.
    Kept,
    /// It starts anew in each step, from these values of `h` and `c` or from zero.
    Within { starts: [Option<&'a Value>; 2], is_reversed: bool },
}

impl Builder<'_> {
    /// What goes before and after the name of each variable and weight of the next layer.
    fn affixes(&mut self) -> [String; 2] {
        // Numbers are equally long, so that no state is called `h10`, which is where `h1` starts.
        let affixes = match self.chain {
            Some(1) => [String::new(), String::new()],
            Some(layers) => [String::new(), format!("{:01$}", self.layers.len() + 1, layers.to_string().len())],
            None => {
                let endings = LETTERS.map(|letter| format!("_{letter}"));
                return [
                    self.names.fresh_with(&self.module, &endings.each_ref().map(String::as_str)) + "_",
                    String::new(),
                ];
            }
        };
        LETTERS.iter().for_each(|letter| _ = self.names.fresh(&format!("{letter}{}", affixes[1])));
        affixes
    }

    /// Runs `layer` on a value of `[turns, batch, inputs]`. Gives `h` after each turn, and the last `h` and `c`.
    pub fn recurrent(&mut self, label: &str, layer: &Layer, value: &Value, steps: Steps<'_>) -> Result<[Value; 3]> {
        let &[turns, batch, inputs] = value.dims() else {
            bail!("its input has the shape {:?}, not three axes", value.dims())
        };
        if inputs != layer.inputs() {
            bail!(
                "its input has {inputs} numbers for each step, but its weights take {}; if that size is open, give `--shape`",
                layer.inputs()
            );
        }
        let rows = squeezed(&[batch]);
        let form = match value {
            Value::Term(term) if turns * batch == 1 && term.form.len() < 2 => term.form.clone(),
            _ => [&squeezed(&[turns])[..], &rows, &[inputs]].concat(),
        };
        let mut input = self.term(value, &form, Role::Factor)?;
        self.out.heading(label, &layer.describe());
        if !is_name(&input.text) {
            let name = self.owner().or(input.module.clone()).unwrap_or_else(|| format!("{}_input", self.module));
            input = self.assign(&name, &input);
        }
        let [prefix, suffix] = self.affixes();
        let name = |letter: &str| format!("{prefix}{letter}{suffix}");
        self.layers.push(layer.describe());

        let units = [layer.outputs(), layer.units()];
        let states = if layer.kind == Kind::Lstm { 2 } else { 1 };
        let state_form = |state: usize| [&rows[..], &[units[state]]].concat();
        let (is_kept, mut is_reversed) = (matches!(steps, Steps::Kept), false);
        self.has_state |= is_kept;
        if let Steps::Within { starts, is_reversed: given } = steps {
            is_reversed = given;
            for state in 0..states {
                let zero = self.expand(&Value::scalar(0.0), &state_form(state))?;
                let start = match starts[state].filter(|start| start.known().is_none_or(|start| !start.is_zero())) {
                    Some(start) if start.len() != zero.len() => {
                        bail!("its first state has the shape {:?}", start.dims())
                    }
                    Some(start) => self.term(start, &state_form(state), Role::Factor)?.text,
                    None => format!("broadcast(0, {})", itertools::join(state_form(state), ", ")),
                };
                self.out.shared_line(format!("{} = {start}", name(LETTERS[state])));
            }
        }
        let runtime = self.options.runtime.as_ref();
        if let Some(runtime) = runtime.filter(|_| !is_kept || turns * batch > 1) {
            return Err(runtime.refusal("a layer that runs within a step, or on several rows at once"));
        }
        let output = match (runtime, turns) {
            (Some(runtime), _) => layer.write_in(runtime, &input.text, &name, &mut self.out)?,
            (None, 1) => layer.write(&input.text, &name, batch, is_kept, &mut self.out)?,
            (None, _) => {
                let range = if is_reversed { format!("{}, -1, -1", turns - 1) } else { turns.to_string() };
                let counter = self.names.fresh(COUNTER);
                if is_kept {
                    let declaration = layer.declaration(&name, batch, &mut self.out)?;
                    self.out.shared_line(declaration);
                }
                self.out.open_loop(format!("for {counter} in range({range})"));
                let output = layer.write(&format!("{}[{counter}]", input.text), &name, batch, false, &mut self.out)?;
                self.out.close_loop();
                output
            }
        };
        let last = |state: usize, text: String| Term::atom(text, vec![1, batch, units[state]], state_form(state));
        let mut every = last(0, output.clone());
        if turns > 1 {
            let text = format!("stack({output}){}", if is_reversed { "[::-1]" } else { "" });
            let stacked = Term::atom(text, vec![turns, batch, units[0]], [vec![turns], state_form(0)].concat());
            every = self.assign(&name("all"), &stacked);
        }
        Ok([self.fitting(every)?, Value::Term(last(0, output)), Value::Term(last(1, name("c")))])
    }
}
