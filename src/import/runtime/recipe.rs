//! The equations by which a runtime computes one kind of stage.

use crate::base::document::Field;
use crate::base::error::{Place, Result, bail};
use crate::graph::{self, INPUT};
use crate::model::blueprint::Entry;
use crate::number::{Precision, Setting};

/// The state that a layer puts out, unless its recipe names another variable.
const USUAL_OUTPUT: &str = "h";

/// Gives the name that a variable or a weight of a recipe has in a model.
pub type Namer<'a> = &'a dyn Fn(&str) -> String;

/// A key of `[formats]`, and its value.
pub type Pin = (String, Entry);

pub struct Recipe {
    equations: Place,
    /// Its states, and all else that it assigns.
    variables: Vec<String>,
    output: String,
    pins: Vec<Pin>,
}

/// A recipe with the names that it has in one stage of a model.
pub struct Written {
    pub equations: String,
    /// The variable that the next stage reads.
    pub output: String,
    pub pins: Vec<Pin>,
}

/// Each key of a table of formats, as one name: `store.h`.
pub fn read_pins(table: Option<Field<'_>>) -> Result<Vec<Pin>> {
    let mut pins = Vec::new();
    for field in table.map(|table| table.entries()).transpose()?.into_iter().flatten() {
        let named: Vec<(String, Field<'_>)> = match field.entries() {
            Ok(inner) => inner.map(|inner| (format!("{}.{}", field.key, inner.key), inner)).collect(),
            Err(_) => vec![(field.key.to_owned(), field)],
        };
        for (key, field) in named {
            let value = match field.flag() {
                Ok(flag) => Entry::Flag(flag),
                Err(_) => {
                    Setting::new(&key, field.string()?).map_err(|error| error.at(&field.place()))?;
                    field.string()?.into()
                }
            };
            pins.push((key, value));
        }
    }
    Ok(pins)
}

impl Recipe {
    pub fn read(table: &Field<'_>) -> Result<Self> {
        table.allow_only(&["equations", "output", "formats"])?;
        let equations = table.require("equations", "\"state h; h = tanh(W @ x + bx + (U @ h + bh))\"")?.source()?;
        let cell = graph::parse_cell(&equations)?;
        let states = cell.states.iter().map(|state| state.name.text().to_owned());
        let variables: Vec<String> = states.chain(cell.equations.iter().map(|line| line.variable.clone())).collect();
        if variables.iter().any(|variable| variable == INPUT) {
            bail!(at equations, "a recipe may not assign `{INPUT}`, its input; use another name");
        }
        let output = table.get("output").map_or(Ok(USUAL_OUTPUT), |field| field.string())?.to_owned();
        if !variables.contains(&output) {
            bail!(at table.place(), "the recipe `{}` never assigns `{output}`; name its result with `output`", table.key);
        }
        let pins = read_pins(table.get("formats"))?;
        let is_for_all = |pin: &&Pin| matches!(pin.1, Entry::Flag(_)) || Precision::KEYWORDS.contains(&pin.0.as_str());
        if let Some((key, _)) = pins.iter().find(is_for_all) {
            bail!(at table.place(), "`{key}` is for a whole model; move it to the runtime's own `[formats]`");
        }
        Ok(Self { equations, variables, output, pins })
    }

    /// With each variable under its name in the model, and `input` for `x`. `weight` gives what stands for a weight, if not its name.
    pub fn write(&self, input: &str, namer: Namer<'_>, weight: impl Fn(&str) -> Option<String>) -> Result<Written> {
        if self.variables.iter().any(|variable| namer(variable) == input) {
            bail!(at self.equations, "this recipe assigns `{input}`, which is its input here; use another name");
        }
        let renamed = |name: &str| match name {
            INPUT => Some(input.to_owned()),
            _ if self.variables.iter().any(|variable| variable == name) => Some(namer(name)),
            _ => weight(name),
        };
        let pin = |(key, format): &Pin| {
            let (part, name) = key.split_at(key.find('.').map_or(0, |dot| dot + 1));
            (format!("{part}{}", renamed(name).unwrap_or_else(|| namer(name))), format.clone())
        };
        Ok(Written {
            equations: graph::rename(&self.equations, renamed)?.trim().to_owned() + "\n",
            output: namer(&self.output),
            pins: self.pins.iter().map(pin).collect(),
        })
    }
}

impl Written {
    /// What the true equations of a layer lack, if it puts out another variable than their state `h`.
    pub fn reference_output(&self, namer: Namer<'_>, has_start: bool) -> Result<Option<String>> {
        let state = namer(USUAL_OUTPUT);
        if self.output == state {
            return Ok(None);
        }
        if has_start {
            bail!("this runtime's output `{}` starts at 0, so `{state}` must too; remove its start", self.output);
        }
        Ok(Some(format!("{} = {state}", self.output)))
    }

    /// `readout` of a single layer, reading its output in place of `h`.
    pub fn redirect(&self, readout: &Place) -> Result<String> {
        graph::rename(readout, |name| (name == USUAL_OUTPUT).then(|| self.output.clone()))
    }
}
