//! `config.json`. Models within models become one list of calls, each with its settings and weights.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value as Json, json};

use super::table::TABLE;
use super::weights::Weights;
use crate::base::error::{Error, Result, bail};
use crate::graph::MAX_WEIGHTS;
use crate::import::message::quoted;
use crate::import::settings::{Settings, Size, unread};
use crate::import::tensor::Tensor;

const MAX_CALLS: usize = 10_000;
const POLICIES: [&str; 6] = ["float16", "bfloat16", "float32", "float64", "mixed_float16", "mixed_bfloat16"];

/// A model, a layer or a cell, as Keras writes it.
#[derive(Clone, serde::Deserialize)]
pub struct Object {
    module: Option<String>,
    class_name: String,
    config: Settings,
    /// In a functional model, its name there, and the arguments of each of its calls.
    name: Option<String>,
    #[serde(default)]
    inbound_nodes: Vec<Node>,
}

#[derive(Clone, serde::Deserialize)]
struct Node {
    args: Json,
    kwargs: Settings,
}

/// A tensor of a functional model: the layer, which of its calls, and which output of that.
type History = (String, usize, usize);

/// A tensor of the whole network. The inputs come first, and then the outputs of each call in turn.
pub type Id = usize;

pub struct Layer {
    pub class: String,
    pub settings: Settings,
    pub weights: Vec<Tensor>,
}

pub struct Call {
    /// With those of the models around it, but for the outermost.
    pub name: String,
    pub layer: Layer,
    /// Those of a recurrent layer, each feeding the next.
    pub cells: Vec<Layer>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    /// Whether it is within a `TimeDistributed`, and so sees one step at a time.
    pub is_distributed: bool,
}

pub struct Input {
    pub name: String,
    /// The numbers in a step, unless a step is a symbol.
    pub width: Option<usize>,
}

pub struct Model {
    pub inputs: Vec<Input>,
    pub calls: Vec<Call>,
    pub outputs: Vec<Id>,
}

/// Where an object is, among the weights and among the models.
#[derive(Clone, Default)]
struct Site {
    path: String,
    prefix: String,
    is_distributed: bool,
}

struct Reader {
    weights: Weights,
    calls: Vec<Call>,
    tensors: usize,
    visits: usize,
    elements: usize,
    /// The paths of the stateful layers so far.
    stateful: FxHashSet<String>,
}

impl Object {
    fn name(&self) -> &str {
        self.name.as_deref().or(self.config.peek("name").as_str()).unwrap_or_default()
    }

    /// Such as the `+` of two tensors. It is no layer, and has no place among the weights.
    fn is_operation(&self) -> bool {
        self.module.as_ref().is_some_and(|module| module.starts_with("keras.src.ops."))
    }

    /// A class of the user's may compute anything, whatever it is called.
    fn class(&self) -> Result<&str> {
        match (self.module.as_deref().unwrap_or_default(), self.class_name.as_str()) {
            ("keras.layers", class)
            | ("keras", class @ "Sequential")
            | ("keras.src.models.functional", class @ "Functional")
            | ("keras.src.ops.core", class @ "Cast")
            | ("keras.src.ops.numpy", class @ ("Add" | "Subtract" | "Multiply")) => Ok(class),
            ("", class) => Err(unread(&format!("your own class {}", quoted(class)))),
            (module, class) => Err(unread(&format!("a {} of the module {}", quoted(class), quoted(module)))),
        }
    }

    /// Takes the settings that any layer has.
    fn own_settings(&self) -> Result<Settings> {
        let mut settings = self.config.clone();
        // The formats come from `-p`, but a quantised layer computes something else.
        if let Some(policy) = settings.optional::<Json>("dtype")? {
            let name = policy.pointer("/config/name").unwrap_or(&policy);
            if !POLICIES.iter().any(|policy| name == policy) {
                return Err(unread(&format!("the dtype {}", quoted(&name.to_string()))));
            }
        }
        settings.only("quantization_config", &[])?;
        settings.ignore(|key| TABLE.is_harmless(key));
        Ok(settings)
    }

    fn input(&self) -> Result<Input> {
        let shape = self.config.clone().take::<Vec<Option<Size>>>("batch_shape");
        let width = match shape.map_err(|error| error.within(quoted(self.name())))?[..] {
            [_, _] => None,
            [_, _, Some(width)] => Some(width.0),
            _ => return Err(unread("a shape other than `[batch, time, channels]`").within(quoted(self.name()))),
        };
        Ok(Input { name: self.name().to_owned(), width })
    }
}

pub fn read(root: &Object, weights: Weights) -> Result<Model> {
    let mut settings = root.own_settings()?;
    if !matches!(root.class()?, "Sequential" | "Functional") {
        bail!("it is a layer alone; save it in a `Sequential` with an `Input`");
    }
    let layers: Vec<Object> = settings.clone().take("layers")?;
    let mut inputs: Vec<&Object> = layers.iter().filter(|layer| layer.class_name == "InputLayer").collect();
    if root.class_name == "Functional" {
        let order = ends(settings.peek("input_layers"))?;
        inputs.sort_by_key(|input| order.iter().position(|end| end.0 == input.name()));
    }
    if inputs.is_empty() {
        bail!("the model has no weights yet; build it, or call it once, before it is saved");
    }
    let inputs: Vec<Input> = inputs.into_iter().map(Object::input).try_collect()?;
    let (calls, visits, elements, stateful) = Default::default();
    let mut reader = Reader { weights, calls, tensors: inputs.len(), visits, elements, stateful };
    let outputs = reader.model(&root.class_name, &mut settings, &Site::default(), (0..inputs.len()).collect())?;
    settings.finish(&[])?;
    reader.weights.require_all_taken()?;
    Ok(Model { inputs, calls: reader.calls, outputs })
}

impl Reader {
    /// Adds the calls that `object` makes on `inputs`, and tells its outputs.
    fn call(&mut self, object: &Object, site: &Site, inputs: Vec<Id>) -> Result<Vec<Id>> {
        self.visits += 1;
        if self.visits > MAX_CALLS {
            bail!("the model calls more than the limit of {MAX_CALLS} layers");
        }
        self.call_unnamed(object, site, inputs).map_err(|error| error.within(quoted(object.name())))
    }

    fn call_unnamed(&mut self, object: &Object, site: &Site, inputs: Vec<Id>) -> Result<Vec<Id>> {
        let (class, mut settings) = (object.class()?, object.own_settings()?);
        if TABLE.passive.iter().any(|passive| passive == class) {
            return Ok(inputs);
        }
        let name = format!("{}{}", site.prefix, object.name());
        let path =
            if object.is_operation() { String::new() } else { self.weights.locate(&site.path, object.name())? };
        let inner = Site { path: path.clone(), prefix: format!("{name}/"), ..*site };
        let outputs = match class {
            "Bidirectional" => bail!("it runs backwards too, and so has no state to follow through time"),
            "Sequential" | "Functional" => self.model(class, &mut settings, &inner, inputs)?,
            "TimeDistributed" => {
                let inner = Site { path: format!("{path}/layer"), is_distributed: true, ..inner };
                self.call(&settings.take("layer")?, &inner, inputs)?
            }
            _ => {
                let layer = self.layer(class, settings, &path)?;
                let (cells, outputs, is_distributed) = (Vec::new(), Vec::new(), site.is_distributed);
                return self.add(Call { name, layer, cells, inputs, outputs, is_distributed }, &path);
            }
        };
        settings.finish(&[])?;
        Ok(outputs)
    }

    fn layer(&mut self, class: &str, settings: Settings, path: &str) -> Result<Layer> {
        let weights = self.weights.take(path)?;
        self.elements += weights.iter().map(|tensor| tensor.values.len()).sum::<usize>();
        if self.elements > MAX_WEIGHTS {
            bail!("it takes the network past the limit of 10^8 weights");
        }
        Ok(Layer { class: class.to_owned(), settings, weights })
    }

    fn add(&mut self, mut call: Call, path: &str) -> Result<Vec<Id>> {
        let mut outputs = 1;
        if matches!(call.layer.class.as_str(), "LSTM" | "GRU" | "SimpleRNN" | "RNN") {
            let settings = &mut call.layer.settings;
            if settings.take("stateful")? && !self.stateful.insert(path.to_owned()) {
                return Err(unread("a stateful layer that is called twice"));
            }
            if settings.take("go_backwards")? {
                bail!("it runs backwards, and so has no state to follow through time");
            }
            let returns_state: bool = settings.take("return_state")?;
            call.cells = self.cells(&mut call.layer, &format!("{path}/cell"))?;
            if returns_state {
                outputs += call.cells.iter().map(|cell| if cell.class == "LSTMCell" { 2 } else { 1 }).sum::<usize>();
            }
        }
        call.outputs = (self.tensors..self.tensors + outputs).collect();
        self.tensors += outputs;
        let outputs = call.outputs.clone();
        self.calls.push(call);
        Ok(outputs)
    }

    fn cells(&mut self, layer: &mut Layer, path: &str) -> Result<Vec<Layer>> {
        if layer.class != "RNN" {
            // The other settings of an `LSTM` are those of its `LSTMCell`.
            let own = layer.settings.split_off("return_sequences");
            let settings = std::mem::replace(&mut layer.settings, own);
            return Ok(vec![self.layer(&format!("{}Cell", layer.class), settings, path)?]);
        }
        let cell: Object = layer.settings.take("cell")?;
        let mut cells = vec![(path.to_owned(), cell.clone())];
        if cell.class()? == "StackedRNNCells" {
            let mut settings = cell.own_settings()?;
            cells = with_paths(&format!("{path}/cells"), settings.take("cells")?);
            settings.finish(&[])?;
        }
        let read = |(path, cell): &(String, Object)| {
            let (class, path) = (cell.class()?, self.weights.locate(path, cell.name())?);
            self.layer(class, cell.own_settings()?, &path)
        };
        cells.iter().map(read).collect()
    }

    fn model(&mut self, class: &str, settings: &mut Settings, site: &Site, inputs: Vec<Id>) -> Result<Vec<Id>> {
        let layers = with_paths(&format!("{}/layers", site.path), settings.take("layers")?);
        let layers = layers.into_iter().map(|(path, layer)| (Site { path, ..site.clone() }, layer)).collect_vec();
        if class == "Functional" {
            return self.functional(settings, &layers, inputs);
        }
        settings.ignore(|key| key == "build_input_shape");
        let mut tensors = inputs;
        for (site, layer) in layers.iter().filter(|(_, layer)| layer.class_name != "InputLayer") {
            tensors = self.call(layer, site, tensors)?;
        }
        Ok(tensors)
    }

    fn functional(&mut self, settings: &mut Settings, layers: &[(Site, Object)], inputs: Vec<Id>) -> Result<Vec<Id>> {
        let unconnected = || Error::new("its layers do not connect; save the model again");
        let starts = ends(&settings.take("input_layers")?)?;
        if starts.len() != inputs.len() {
            return Err(unconnected());
        }
        let mut known: FxHashMap<History, Id> = starts.into_iter().zip(inputs).collect();
        let mut waiting = Vec::new();
        for (site, layer) in layers {
            for (number, node) in layer.inbound_nodes.iter().enumerate() {
                let arguments = layer.class().and_then(|_| node.tensors());
                waiting.push((site, layer, number, arguments.map_err(|error| error.within(quoted(layer.name())))?));
            }
        }
        if waiting.len() > MAX_CALLS {
            bail!("the model calls more than the limit of {MAX_CALLS} layers");
        }
        // A layer that is called twice may wait for one that is listed after it.
        while !waiting.is_empty() {
            let ready = waiting.iter().position(|call| call.3.iter().all(|tensor| known.contains_key(tensor)));
            let (site, layer, number, arguments) = waiting.remove(ready.ok_or_else(unconnected)?);
            let outputs = self.call(layer, site, arguments.iter().map(|tensor| known[tensor]).collect())?;
            for (output, id) in outputs.into_iter().enumerate() {
                if known.insert((layer.name().to_owned(), number, output), id).is_some() {
                    return Err(unconnected());
                }
            }
        }
        let output = |(name, number, output): History| {
            // Here alone, Keras counts the calls of a functional model from 1.
            let is_model = layers.iter().any(|(_, layer)| layer.name() == name && layer.class_name == "Functional");
            known.get(&(name, number.checked_sub(is_model.into())?, output)).copied()
        };
        let outputs: Option<Vec<Id>> = ends(&settings.take("output_layers")?)?.into_iter().map(output).collect();
        outputs.filter(|outputs| !outputs.is_empty()).ok_or_else(unconnected)
    }
}

impl Node {
    /// Those that the layer is called on.
    fn tensors(&self) -> Result<Vec<History>> {
        let mut keywords = self.kwargs.clone();
        keywords.only("training", &[json!(false)])?;
        // A model or a merge has a mask for each of its inputs.
        for (key, what) in [("mask", "a mask"), ("initial_state", "a call with `initial_state`")] {
            if !leaves(&keywords.optional(key)?.unwrap_or_default(), Json::is_null).iter().all(|leaf| leaf.is_null()) {
                return Err(unread(what));
            }
        }
        let by_keyword: Option<Json> = keywords.optional("inputs")?.or(keywords.optional("sequences")?);
        keywords.finish(&[])?;
        let arguments = by_keyword.as_ref().unwrap_or(&self.args);
        let tensors = leaves(arguments, |part| part.get("class_name").is_some()).into_iter();
        tensors
            .map(|tensor| serde_json::from_value(tensor["config"]["keras_history"].clone()))
            .try_collect()
            .map_err(|_| unread("an argument that is no tensor of the model"))
    }
}

/// The inputs or the outputs of a functional model.
fn ends(nested: &Json) -> Result<Vec<History>> {
    let ends = leaves(nested, |part| part[0].is_string()).into_iter();
    ends.map(|end| serde_json::from_value(end.clone()))
        .try_collect()
        .map_err(|_| Error::new("its inputs or outputs are damaged; save the model again"))
}

/// What nested lists and dicts hold, in Keras's order, which sorts a dict by its keys.
fn leaves(nested: &Json, is_leaf: fn(&Json) -> bool) -> Vec<&Json> {
    let parts = match nested {
        _ if is_leaf(nested) => return vec![nested],
        Json::Array(list) => list.iter().collect_vec(),
        Json::Object(dict) => dict.iter().sorted_by_key(|member| member.0).map(|member| member.1).collect(),
        _ => return vec![nested],
    };
    parts.into_iter().flat_map(|part| leaves(part, is_leaf)).collect()
}

/// The weights of a list's items are saved under their classes, as `dense`, `dense_1` and so on.
fn with_paths(list: &str, objects: Vec<Object>) -> Vec<(String, Object)> {
    let mut counts: FxHashMap<String, usize> = FxHashMap::default();
    let with_path = |object: Object| {
        let class = snake_case(&object.class_name);
        let count = counts.entry(class.clone()).or_default();
        let path = if *count == 0 { format!("{list}/{class}") } else { format!("{list}/{class}_{count}") };
        *count += usize::from(!object.is_operation());
        (path, object)
    };
    objects.into_iter().map(with_path).collect()
}

/// `SimpleRNNCell` is `simple_rnn_cell`, and `Conv1D` is `conv1d`.
fn snake_case(class: &str) -> String {
    let letters = class.chars().collect_vec();
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let is_before_small = letters.get(at + 1).is_some_and(char::is_ascii_lowercase);
        if at > 0 && letter.is_ascii_uppercase() && (is_before_small || letters[at - 1].is_ascii_lowercase()) {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
