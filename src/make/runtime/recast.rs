//! Rewrites a model of a built-in cell as a runtime would run it. Its weights, params and task stay as they are.

use itertools::Itertools;

use super::file::Runtime;
use super::recipe::Written;
use crate::base::builtin::{CELL_KEYS, CELLS, LAYERS};
use crate::base::document::{Document, Field};
use crate::base::error::{Result, bail};
use crate::cell::{INPUT, is_name};
use crate::make::blueprint::{Blueprint, Entry};
use crate::model::{KEYS, Model};

impl Runtime {
    /// The new model, and a warning if its readout is no layer of this runtime.
    pub fn recast(&self, model: &Model, name: &str) -> Result<(Model, Option<String>)> {
        let document = model.0.source.as_ref().map(|source| Document::parse(source, KEYS)).transpose()?;
        let root = document.as_ref().map(Document::root);
        let Some((root, cell)) = root.and_then(|root| Some((root, root.get("cell")?))) else {
            bail!(
                "`{}` has equations of its own, for which no runtime has a recipe; \
                 give the network that it was imported from, or a model with a `cell`",
                model.name()
            );
        };
        if let Some(field) = ["formats", "reference_equations", "halt"].into_iter().find_map(|key| root.get(key)) {
            bail!(at field.place(), "a model with `{}` is no layer of a runtime; remove it", field.key);
        }
        let cell = cell.string()?;
        if CELL_KEYS.get(cell).is_some() {
            bail!(
                "the cell `{cell}` has formats or ranges of its own, so it is no layer of a runtime; give the plain cell"
            );
        }
        let written = self.write_cell(cell)?;
        let mut reference = CELLS.get(cell).expect("the model has been opened").text().to_owned();
        let has_start = model.0.tensors().any(|weight| weight.name == "h0");
        reference.extend(written.reference_output("", has_start)?.map(|line| line + "\n"));

        let mut file = Blueprint::new(&self.describe(&model.0.description));
        let mut warning = None;
        let (tables, keys): (Vec<_>, Vec<_>) = root.entries()?.partition(|field| field.entries().is_ok());
        for field in keys {
            match field.key {
                "version" | "description" | "checked_in" => continue,
                "cell" => file.set("equations", &*written.equations).set("reference_equations", &*reference),
                "readout" => {
                    let readout = written.redirect(&field.source()?)?;
                    let head = self.head(&readout)?;
                    warning = head.is_none().then(|| {
                        format!("the readout `{readout}` is no linear layer, so it runs as written, in FORMAT")
                    });
                    file.set("readout", &*head.unwrap_or(readout))
                }
                key => file.set(key, as_written(&field)),
            };
        }
        self.write_pins(&mut file, &written.pins);
        for table in tables {
            file.table(table.key);
            table.entries()?.for_each(|field| _ = file.set(field.key, as_written(&field)));
        }
        Ok((model.rewritten(name, file.into_text())?, warning))
    }

    /// The recipe for a built-in cell, with that cell's names for the weights.
    fn write_cell(&self, cell: &str) -> Result<Written> {
        let Some(layer) = LAYERS.get(cell) else { return self.recipe(cell)?.write(INPUT, "", |_| None) };
        let document = Document::parse(&layer, &["recipe", "weights"])?;
        let weights = document.root().require("weights", "{}")?;
        let recipe = self.recipe(document.root().require("recipe", "")?.string()?);
        let recipe = recipe.map_err(|error| error.within(format!("the cell `{cell}`")))?;
        recipe.write(INPUT, "", |name| Some(weights.get(name)?.string().ok()?.to_owned()))
    }

    /// A readout that is a variable, `W @ v` or `W @ v + b`, in this runtime's order.
    fn head(&self, readout: &str) -> Result<Option<String>> {
        let spaced = readout.replace('@', " @ ").replace('+', " + ");
        let words = spaced.split_whitespace().collect_vec();
        if !words.iter().step_by(2).all(|word| is_name(word)) {
            return Ok(None);
        }
        match words[..] {
            [_] => Ok(Some(readout.to_owned())),
            [matrix, "@", vector] => self.linear(&format!("{matrix} @ {vector}"), None).map(Some),
            [matrix, "@", vector, "+", bias] | [bias, "+", matrix, "@", vector] => {
                self.linear(&format!("{matrix} @ {vector}"), Some(bias)).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// A number's digits are its value, so they are copied and not read.
fn as_written(field: &Field<'_>) -> Entry {
    Entry::Number(field.place().text().to_owned())
}
