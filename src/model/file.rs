//! Reads a model file.

use std::path::Path;
use std::sync::Arc;

use super::definition::{Definition, Model, Predictor};
use super::equations::{Equations, parse_equations};
use super::inputs::Inputs;
use super::params::Params;
use super::pins;
use super::ranges::Ranges;
use super::tensors::Tensor;
use super::unused::refuse_misspelt_starts;
use super::weights::{Store, Weights};
use crate::base::alphabet::{Alphabet, END};
use crate::base::builtin::{CELL_KEYS, CELLS, MACHINES, TASKS};
use crate::base::document::{Document, Field};
use crate::base::error::{Place, Result, bail};
use crate::base::text::{count, nearest, suggest};
use crate::graph::{self, Cell, HALT, INPUT, READOUT};
use crate::number::{Pins, Setting, Value, literal};
use crate::task::{ALL, RANDOM, Task};

pub const KEYS: &[&str] = &[
    "cell",
    "equations",
    "alphabet",
    "inputs",
    "input",
    "readout",
    "halt",
    "max_extra_steps",
    "logits",
    "threshold",
    "classes",
    "params",
    "weights",
    "task",
    "sizes",
    "formats",
    "reference_equations",
    "choices",
    "checked_in",
    "ranges",
    "layer_params",
];

pub fn read(name: &str, file: &Place, path: Option<&Path>) -> Result<Model> {
    let store = path.map_or(Store::Nowhere, |path| Store::Folder(path.parent().unwrap_or(Path::new(""))));
    read_from(name, file, path, store)
}

/// `tensors` stand in for the file that `weights` names.
pub fn read_with_tensors(name: &str, file: &Place, tensors: Vec<Tensor>) -> Result<Model> {
    read_from(name, file, None, Store::Memory(tensors))
}

fn read_from(name: &str, file: &Place, path: Option<&Path>, store: Store<'_>) -> Result<Model> {
    let document = Document::parse(file, KEYS)?;
    let root = document.root();
    let folder = path.map(|path| path.parent().unwrap_or(Path::new("")));
    for table in ["params", "weights", "formats", "ranges"].into_iter().filter_map(|key| root.get(key)) {
        refuse_stray_keys(&table)?;
    }

    let mut cell = equations(&root)?;
    let expression = |key: &str, variable: &str| {
        root.get(key).map(|field| Ok(graph::parse_expression(&field.source()?)?.assigned_to(variable))).transpose()
    };
    let input = expression("input", INPUT)?;
    cell.equations.splice(0..0, input.clone());
    let readout = expression("readout", READOUT)?;
    let (alphabet, inputs) = match one_of(&root, ["alphabet", "inputs"], "alphabet = [\"a\", \"b\"]")? {
        field if field.key == "inputs" => (Alphabet::default(), Inputs::read(&field, root.get("sizes"))?),
        field => {
            let alphabet = Alphabet::read(&field)?;
            // The steps after the input have an element of `x` to themselves.
            let width = alphabet.0.len() + usize::from(root.get("halt").is_some());
            (alphabet, Inputs::of_width(width))
        }
    };
    if let Some(sizes) = root.get("sizes").filter(|_| !alphabet.0.is_empty()) {
        bail!(at sizes.place(), "`sizes` are for named `inputs`; remove it");
    }
    if let Some(halt) = expression("halt", HALT)? {
        if readout.is_none() || root.get("logits").is_some() || alphabet.0.is_empty() {
            bail!(at halt.place, "`halt` is for a model with an `alphabet` and a `readout`, and no `logits`");
        }
        cell.halt = Some((halt, root.require("max_extra_steps", "1000")?.count()? as u64));
    } else if let Some(field) = root.get("max_extra_steps") {
        bail!(at field.place(), "`max_extra_steps` is for a model that halts; add `halt`, or remove it");
    }
    let cell_file = root.get("cell").and_then(|name| CELL_KEYS.get(name.string().ok()?));
    let cell_keys = cell_file.as_ref().map(|file| Document::parse(file, KEYS)).transpose()?;
    let of_cell = |key: &str| cell_keys.as_ref().and_then(|keys| keys.root().get(key));
    let reference = root.get("reference_equations").or(of_cell("reference_equations")).map(|field| {
        let mut reference = Cell { halt: cell.halt.clone(), ..parse_equations(&field.source()?)? };
        reference.equations.splice(0..0, input);
        Ok((reference, field.place()))
    });
    let equations = Equations { reference: reference.transpose()?, cell, readout };

    let params = root.get("params").map(|field| Params::read(&field)).transpose()?.unwrap_or_default();
    let mut weights =
        root.get("weights").map(|field| Weights::read(&field, store, &params)).transpose()?.unwrap_or_default();
    let graph = equations.check(&inputs, &weights, &params)?;
    let mut pins = Pins::default();
    let choices = root.get("choices").map(|table| super::pins::read_choices(&table, &graph)).transpose()?;
    for table in of_cell("formats").into_iter().chain(root.get("formats")) {
        pins = pins::read(&table, &graph, pins)?;
    }
    refuse_misspelt_starts(&graph, &equations, &weights, &params).map_err(|error| error.within(format!("`{name}`")))?;
    let unused = weights.keep_only(graph.constants())?;
    // The equations of a cell are not in view, so it may well lack a term that the user counts on.
    if let Some((weight, cell)) = unused.first().zip(root.get("cell")) {
        bail!(at cell.place(), "this cell has no weight `{weight}`; remove it, or write `equations` that use it");
    }

    let definition = Definition {
        name: name.to_owned(),
        source: Some(file.clone()),
        description: document.description()?,
        predictor: predictor(&root, &alphabet, graph.outputs())?,
        classes: classes(&root, &alphabet, graph.outputs())?,
        task: root.get("task").map(|field| default_task(field.string()?, folder)).transpose()?,
        files: path.map(Path::to_owned).into_iter().chain(weights.file.clone()).collect(),
        digest: super::digest::of_file(&root, &weights),
        warnings: unused
            .iter()
            .map(|weight| format!("`{name}`: no equation uses the weight `{weight}`; check its name"))
            .collect(),
        layer_params: root.get("layer_params").map_or(Ok(Vec::new()), |field| layer_params(&field, &params))?,
        ranges: Ranges::read(root.get("ranges"), of_cell("ranges"), &inputs, &params)?,
        alphabet,
        graph,
        params,
        pins,
        choices,
        checked_in: root.get("checked_in").map_or(Ok(Vec::new()), |field| field.strings())?,
        inputs,
        equations: Arc::new(equations),
        weights: Arc::new(weights),
        tapes: Default::default(),
    };
    definition.constants(&definition.params)?;
    Ok(Model(Arc::new(definition)))
}

/// In TOML a key written after a `[table]` belongs to it, which is easy to miss.
fn refuse_stray_keys(table: &Field<'_>) -> Result<()> {
    let is_stray = |field: &Field<'_>| {
        matches!(field.key, "readout" | "halt" | "task" | "cell" | "equations" | "alphabet" | "logits" | "description")
    };
    // A variable may have the name of a key.
    let is_pin = |field: &Field<'_>| {
        table.key == "formats" && field.string().is_ok_and(|format| Setting::new(field.key, format).is_ok())
    };
    if let Some(stray) = table.entries().into_iter().flatten().find(|field| is_stray(field) && !is_pin(field)) {
        bail!(at stray.place(), "`{}` is inside `[{}]`; move it above the first table", stray.key, table.key);
    }
    Ok(())
}

fn layer_params(field: &Field<'_>, params: &Params) -> Result<Vec<String>> {
    for item in field.items()? {
        let name = item.string()?;
        if !params.names().any(|known| known == name) {
            bail!(at item.place(), "`{name}` is not among the `params`; {}", suggest(name, params.names()));
        }
    }
    field.strings()
}

fn one_of<'a>(root: &Field<'a>, [first, second]: [&str; 2], example: &str) -> Result<Field<'a>> {
    match (root.get(first), root.get(second)) {
        (Some(field), None) | (None, Some(field)) => Ok(field),
        (Some(_), Some(field)) => bail!(at field.place(), "a model has `{first}` or `{second}`, not both; remove one"),
        (None, None) => bail!(at root.place(), "a model needs `{first}` or `{second}`; add a line such as `{example}`"),
    }
}

fn equations(root: &Field<'_>) -> Result<Cell> {
    let field = one_of(root, ["cell", "equations"], "cell = \"lstm\"")?;
    if field.key == "equations" {
        return parse_equations(&field.source()?);
    }
    let name = field.string()?;
    let Some(source) = CELLS.get(name) else {
        bail!(at field.place(), "unknown cell `{name}`; {}", suggest(name, CELLS.names()));
    };
    // Named after the model too, since a mismatch in a built-in cell is the model's to mend.
    parse_equations(&Place::new(format!("cell `{name}` of {}", field.place().name()), source.text()))
}

/// A task file is named relative to the model file.
fn default_task(task: &str, folder: Option<&Path>) -> Result<String> {
    let Some(folder) = folder else { return Ok(task.to_owned()) };
    let ((kind, name), paths) = (Task::split(task), Task::paths(task));
    let shelf = if matches!(kind, ALL | RANDOM) { MACHINES } else { TASKS };
    let is_built_in = matches!(kind, "" | ALL | RANDOM) && shelf.find(name, folder)?.is_some();
    if is_built_in || !name.ends_with(".toml") && !folder.join(paths[0]).is_file() {
        return Ok(task.to_owned());
    }
    Ok(Task::with_paths(task, paths.iter().map(|path| folder.join(path).display().to_string())))
}

fn classes(root: &Field<'_>, alphabet: &Alphabet, outputs: Option<usize>) -> Result<Option<Vec<String>>> {
    let Some(field) = root.get("classes") else { return Ok(None) };
    if alphabet.0.is_empty() || root.get("logits").is_some() || root.get("halt").is_some() {
        bail!(at field.place(), "`classes` is for a model with an `alphabet`, and neither `logits` nor `halt`");
    }
    let Some(outputs) = outputs else {
        bail!(at field.place(), "`classes` names the elements of the readout; add a `readout`");
    };
    let items = field.items()?;
    if items.len() != outputs {
        let (listed, held) = (count(items.len(), "state"), count(outputs, "element"));
        bail!(at field.place(), "`classes` lists {listed} but the readout has {held}; name each element once");
    }
    let mut seen = rustc_hash::FxHashSet::default();
    let mut classes = Vec::new();
    for item in &items {
        let name = item.string()?;
        if !seen.insert(name) {
            bail!(at item.place(), "`classes` lists `{name}` twice");
        }
        classes.push(name.to_owned());
    }
    Ok(Some(classes))
}

pub fn predictor(root: &Field<'_>, alphabet: &Alphabet, outputs: Option<usize>) -> Result<Option<Predictor>> {
    let Some(field) = root.get("logits") else {
        if let Some(threshold) = root.get("threshold") {
            bail!(at threshold.place(), "`threshold` is for predictors; add `logits`, or remove it");
        }
        return Ok(None);
    };
    let items = field.items()?;
    match outputs {
        None => bail!(at field.place(), "`logits` names the elements of the readout; add a `readout`"),
        Some(outputs) if outputs != items.len() => {
            let (listed, held) = (count(items.len(), "symbol"), count(outputs, "element"));
            bail!(at field.place(), "`logits` lists {listed} but the readout has {held}; name each element once");
        }
        Some(_) => {}
    }
    let mut logits = vec![None; alphabet.0.len() + 1];
    for (element, item) in items.iter().enumerate() {
        let name = item.string()?;
        let symbol = match alphabet.find(&item.source()?, "model") {
            _ if name == END => alphabet.0.len(),
            Err(_) if nearest(name, [END]).is_some() => {
                bail!(at item.place(), "unknown symbol `{name}`; did you mean `{END}`?")
            }
            found => found?,
        };
        if logits[symbol].replace(element).is_some() {
            bail!(at item.place(), "`logits` lists `{name}` twice");
        }
    }
    let threshold = root.get("threshold").map(|field| {
        let value = literal::parse(&field.number()?).map_err(|error| error.at(&field.place()))?;
        match value.real() {
            Some(real) if value >= Value::ZERO && value < Value::ONE => Ok(real.in_units(0)),
            _ => bail!(at field.place(), "`threshold` is a probability: at least 0, and below 1"),
        }
    });
    Ok(Some(Predictor { logits, threshold: threshold.transpose()? }))
}
