//! Reads a runtime file.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::recipe::{Pin, Recipe, read_pins};
use crate::base::builtin::RUNTIMES;
use crate::base::document::{self, Document, Field};
use crate::base::error::{Error, Result, bail};
use crate::base::text::{shorten, suggest};
use crate::model::blueprint::{Blueprint, Entry};

const KEYS: &[&str] =
    &["checked", "matched", "checked_in", "coefficients", "linear", "functions", "formats", "recipes"];

pub struct Runtime {
    /// The built-in name or the path by which it was asked for.
    pub name: String,
    pub file: Option<PathBuf>,
    pub description: String,
    /// The version of the real thing that it was compared with, and how closely the two agreed.
    pub checked: String,
    pub matched: String,
    /// The formats in which the real thing rounds so.
    checked_in: Vec<String>,
    /// The format of a filter's coefficients, before its point is moved to hold them.
    pub coefficients: Option<String>,
    /// Whether the sum of a linear layer starts at its bias. `None` if it has no such layer.
    is_bias_first: Option<bool>,
    /// Those that it computes in one operation, as equations do.
    functions: Vec<String>,
    /// For the whole model.
    pins: Vec<Pin>,
    recipes: Vec<(String, Recipe)>,
}

impl Runtime {
    /// A built-in runtime by name, or a runtime file by path.
    pub fn open(name: &str) -> Result<Self> {
        let (place, file) = match RUNTIMES.find(name, Path::new(""))? {
            Some(place) => (place, None),
            None if name.contains(['/', '.']) || Path::new(name).exists() => {
                (document::read("runtime", name.as_ref())?, Some(name.into()))
            }
            None => bail!(
                "`{}` is neither a built-in runtime nor a file; {}",
                shorten(name, 60),
                suggest(name, RUNTIMES.names())
            ),
        };
        let document = Document::parse(&place, KEYS)?;
        let root = document.root();
        let text = |key: &str| root.get(key).map_or(Ok(""), |field| field.string()).map(str::to_owned);
        let list = |key: &str| root.get(key).map_or(Ok(Vec::new()), |field| field.strings());
        let recipes = root.require("recipes", "{ lstm = { equations = \"...\" } }")?.entries()?;
        Ok(Self {
            name: name.to_owned(),
            file,
            description: document.description()?,
            checked: text("checked")?,
            matched: text("matched")?,
            is_bias_first: root.get("linear").map(|field| is_bias_first(&field)).transpose()?,
            coefficients: root.get("coefficients").map(|field| field.string().map(str::to_owned)).transpose()?,
            checked_in: list("checked_in")?,
            functions: list("functions")?,
            pins: read_pins(root.get("formats"))?,
            recipes: recipes
                .map(|field| Recipe::read(&field).map(|read| (field.key.to_owned(), read)))
                .try_collect()?,
        })
    }

    /// All that it can run.
    pub fn stages(&self) -> Vec<&str> {
        let recipes = self.recipes.iter().map(|recipe| recipe.0.as_str());
        let linear = self.is_bias_first.map(|_| "linear");
        recipes.chain(linear).chain(self.functions.iter().map(String::as_str)).collect()
    }

    pub fn recipe(&self, stage: &str) -> Result<&Recipe> {
        let found = self.recipes.iter().find(|recipe| recipe.0 == stage);
        found.map(|recipe| &recipe.1).ok_or_else(|| self.refusal(&format!("`{stage}`")))
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function == name)
    }

    /// A product and its bias, in the order in which they add up.
    pub fn linear(&self, product: &str, bias: Option<&str>) -> Result<String> {
        Ok(match (self.is_bias_first, bias) {
            (None, _) => return Err(self.refusal("a `linear` layer")),
            (_, None) => product.to_owned(),
            (Some(true), Some(bias)) => format!("{bias} + {product}"),
            (Some(false), Some(bias)) => format!("{product} + {bias}"),
        })
    }

    pub fn refusal(&self, what: &str) -> Error {
        Error::new(format!(
            "the runtime `{}` has no recipe for {what}, only for {}; choose another, or add one to a runtime file \
             of your own",
            self.name,
            self.stages().join(", ")
        ))
    }

    /// What a model that it has made says of itself, after `description`.
    pub fn describe(&self, description: &str) -> String {
        let name = shorten(&self.name, 60);
        if description.is_empty() { format!("As {name} runs it") } else { format!("{description}, as {name} runs it") }
    }

    /// A line for the user on what has been made.
    pub fn remark(&self) -> String {
        let evidence = match (self.checked.as_str(), self.matched.as_str()) {
            ("", _) => String::new(),
            (checked, "") => format!(". Checked against {checked}"),
            (checked, matched) => format!(". Checked against {checked}. {matched}"),
        };
        format!("runs as `{}`: {}{evidence}", self.name, self.description)
    }

    /// Writes `checked_in`, and then the table `[formats]`: its own pins, and those of the recipes that were used.
    pub fn write_pins(&self, file: &mut Blueprint, of_recipes: &[Pin]) {
        if !self.checked_in.is_empty() {
            file.set("checked_in", self.checked_in.iter().map(String::as_str).collect::<Entry>());
        }
        file.table("formats");
        for (key, format) in self.pins.iter().chain(of_recipes) {
            file.set(key, format.clone());
        }
    }
}

/// A head is shared with the reference, so it may differ from the true one in nothing but its order.
fn is_bias_first(field: &Field<'_>) -> Result<bool> {
    match field.string()?.replace(' ', "").as_str() {
        "b+W@x" => Ok(true),
        "W@x+b" => Ok(false),
        _ => bail!(at field.place(), "`linear` is either `W @ x + b` or `b + W @ x`"),
    }
}
