//! Rewrites a model of a built-in cell as a runtime would run it. Its weights, params and task stay as they are.

use itertools::Itertools;

use super::file::Runtime;
use super::recipe::Written;
use crate::base::builtin::{CELL_KEYS, CELLS, LAYERS};
use crate::base::document::{Document, Field};
use crate::base::error::{Place, Result, bail};
use crate::graph::{Callee, Expr, INPUT, Term, is_name, parse_expression};
use crate::model::blueprint::{Blueprint, Entry};
use crate::model::{KEYS, Model};
use crate::number::Op;

impl Runtime {
    /// The new model, which rows will call `name`.
    pub fn recast(&self, model: &Model, name: &str) -> Result<Model> {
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
        reference.extend(written.reference_output(&str::to_owned, has_start)?.map(|line| line + "\n"));

        let mut file = Blueprint::new(&self.describe(&model.0.description));
        let (tables, keys): (Vec<_>, Vec<_>) = root.entries()?.partition(|field| field.entries().is_ok());
        for field in keys {
            match field.key {
                "version" | "description" | "checked_in" => continue,
                "cell" => file.set("equations", &*written.equations).set("reference_equations", &*reference),
                "readout" => {
                    let readout = self.readout(&written.redirect(&field.source()?)?);
                    file.set("readout", &*readout.map_err(|error| error.at(&field.place()))?)
                }
                key => file.set(key, as_written(&field)),
            };
        }
        self.write_pins(&mut file, &written.pins);
        for table in tables {
            file.table(table.key);
            table.entries()?.for_each(|field| _ = file.set(field.key, as_written(&field)));
        }
        model.rewritten(name, file.into_text())
    }

    /// The recipe for a built-in cell, with that cell's names for the weights.
    fn write_cell(&self, cell: &str) -> Result<Written> {
        let Some(layer) = LAYERS.get(cell) else { return self.recipe(cell)?.write(INPUT, &str::to_owned, |_| None) };
        let document = Document::parse(&layer, &["recipe", "weights"])?;
        let weights = document.root().require("weights", "{}")?;
        let recipe = self.recipe(document.root().require("recipe", "")?.string()?);
        let recipe = recipe.map_err(|error| error.within(format!("the cell `{cell}`")))?;
        recipe.write(INPUT, &str::to_owned, |name| Some(weights.get(name)?.string().ok()?.to_owned()))
    }

    /// A readout with each `W @ v + b` in this runtime's order. Plain arithmetic around those runs as it is written.
    fn readout(&self, readout: &str) -> Result<String> {
        let Expr(terms) = parse_expression(&Place::new("readout", readout))?;
        let is_product = |term: &usize| matches!(terms[*term].0, Term::Product(..));
        let (mut text, mut copied) = (String::new(), 0);
        for (term, place) in &terms {
            match term {
                Term::Product(..) => _ = self.linear(place.text(), None)?,
                Term::Binary(Op::Add | Op::Sub, a, b) if is_product(a) || is_product(b) => {
                    let layer = self.layer(place.text())?;
                    text = text + &readout[copied..place.span().start] + &layer;
                    copied = place.span().end;
                }
                Term::Call(call)
                    if let Ok(Callee::Map(op)) = call.callee()
                        && op.is_irrational() =>
                {
                    let function = call.name.text();
                    if !self.has_function(function) {
                        bail!(
                            "the runtime `{}` does not compute `{function}` as one rounded operation; \
                             take it out of the readout, or import the network with its activation",
                            self.name
                        );
                    }
                }
                _ => {}
            }
        }
        Ok(text + &readout[copied..])
    }

    fn layer(&self, sum: &str) -> Result<String> {
        let spaced = sum.replace('@', " @ ").replace('+', " + ");
        match spaced.split_whitespace().collect_vec()[..] {
            [matrix, "@", vector, "+", bias] | [bias, "+", matrix, "@", vector]
                if [matrix, vector, bias].into_iter().all(is_name) =>
            {
                self.linear(&format!("{matrix} @ {vector}"), Some(bias))
            }
            _ => bail!("`{sum}` is no linear layer of a runtime; write it as `W @ v + b`, with a weight `b`"),
        }
    }
}

/// A number's digits are its value, so they are copied and not read.
fn as_written(field: &Field<'_>) -> Entry {
    Entry::Number(field.place().text().to_owned())
}
