//! Chooses the modules of a state dict that make the network. Nothing but names and shapes says how they connect.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::names::{is_recurrent_parameter, join};
use super::state::StateDict;
use super::{account, recurrent};
use crate::base::error::{Result, bail};
use crate::base::text::{count, nearest};
use crate::import::layer::Kind;
use crate::import::message::{Note, keras_refusal, listed, quoted};
use crate::import::network::{Chain, Stage};
use crate::import::options::{NO_HEAD, Options};

/// How many candidates a message lists.
const SHOWN: usize = 40;

/// What a module that was saved on its own is called, since its tensors have no prefix.
const TOP: &str = ".";
const NOT_PLAIN: &str =
    "is not a plain linear module; save it as just `weight` and `bias`, with any packing, norm or adapter worked in";

struct Module<'a> {
    prefix: &'a str,
    keys: Vec<&'a str>,
    /// The shape of `weight`, if that is a matrix and there is nothing else but a bias.
    matrix: Option<[usize; 2]>,
}

impl<'a> Module<'a> {
    fn name(&self) -> &'a str {
        if self.prefix.is_empty() { TOP } else { self.prefix }
    }

    fn is_recurrent(&self) -> bool {
        self.keys.iter().any(|key| key.starts_with("weight_ih") || is_recurrent_parameter(key))
    }

    fn is_table(&self) -> bool {
        self.matrix.is_some() && self.keys == ["weight"]
    }

    /// By its shape, an embedding is just a linear module without a bias.
    fn is_called_embedding(&self) -> bool {
        self.is_table() && self.prefix.rsplit('.').next().is_some_and(|last| last.to_lowercase().contains("emb"))
    }
}

fn names(modules: &[&Module<'_>]) -> String {
    listed(modules.iter().map(|module| module.name()), SHOWN)
}

fn modules<'a>(dict: &'a StateDict<'_>) -> Vec<Module<'a>> {
    let mut keys = BTreeMap::<&str, Vec<&str>>::new();
    for (name, entry) in &dict.entries {
        let (prefix, key) = name.rsplit_once('.').unwrap_or(("", name));
        // A setting has no bearing on what kind of module holds it.
        if entry.dims.is_some() || key.starts_with("weight") || key.starts_with("bias") {
            keys.entry(prefix).or_default().push(key);
        }
    }
    let module = |(prefix, keys): (&'a str, Vec<&'a str>)| {
        // A LayerNorm over two axes has a matrix too, and a bias of the same shape.
        let is_norm = dict.dims(&join(prefix, "bias")) == dict.dims(&join(prefix, "weight"));
        let is_plain = !is_norm && keys.iter().all(|key| matches!(*key, "weight" | "bias"));
        let matrix = dict.dims(&join(prefix, "weight")).filter(|_| is_plain).and_then(|dims| dims.try_into().ok());
        Module { prefix, keys, matrix }
    };
    keys.into_iter().map(module).collect()
}

/// The one of `candidates` that is called `typed`, or whose name ends so.
fn find<'a>(flag: &str, typed: &str, what: &str, candidates: &[&'a Module<'a>]) -> Result<&'a Module<'a>> {
    if let Some(module) = candidates.iter().find(|module| module.name() == typed) {
        return Ok(module);
    }
    let ending = format!(".{typed}");
    match *candidates.iter().copied().filter(|module| module.prefix.ends_with(&ending)).collect_vec() {
        [module] => Ok(module),
        [] => {
            let hint = match nearest(typed, candidates.iter().take(1000).map(|module| module.name())) {
                Some(near) => format!("did you mean {}?", quoted(near)),
                None if candidates.is_empty() => "the file has none".to_owned(),
                None => format!("the file has {}", names(candidates)),
            };
            bail!("`{flag}`: no {what} is called {}; {hint}", quoted(typed))
        }
        ref several => bail!("`{flag}`: {} could be any of {}; give the whole name", quoted(typed), names(several)),
    }
}

pub fn chain(dict: &StateDict<'_>, options: &Options) -> Result<Chain> {
    let modules = modules(dict);
    let (named_table, stack) = choose_layers(&modules, options)?;
    let mut chain = Chain::default();
    let (inputs, outputs) = add_layers(dict, &stack, options, &mut chain)?;

    let named_head = options.head.as_deref().filter(|name| *name != NO_HEAD);
    let linear = modules.iter().filter(|module| module.matrix.is_some()).collect_vec();
    let disguised = disguised_heads(dict, &modules, outputs);
    if let Some(name) = named_head.filter(|name| disguised.contains(name)) {
        bail!("`--head`: {} {NOT_PLAIN}", quoted(name));
    }
    let named_head = named_head.map(|name| find("--head", name, "linear module", &linear)).transpose()?;
    let others = |taken: Option<&Module<'_>>, width: usize| {
        let fits = |module: &&Module<'_>| module.matrix.is_some_and(|dims| dims[1] == width);
        linear
            .iter()
            .copied()
            .filter(fits)
            .filter(|module| taken.is_none_or(|taken| taken.prefix != module.prefix))
            .collect_vec()
    };
    // With a recurrent module left out, a module that fits may well belong to that one.
    let is_whole = modules.iter().filter(|module| module.is_recurrent()).count()
        == stack.iter().unique_by(|module| module.prefix).count();

    let mut tables = others(named_head, inputs);
    tables.retain(|module| module.is_table());
    let table =
        named_table.map_or_else(|| choose_table(&tables, inputs, is_whole, options), |table| Ok(Some(table)))?;
    if let Some(table) = table {
        let symbols = table.matrix.map_or(0, |dims| dims[0]);
        let weight = dict.required(&join(table.prefix, "weight"), &[symbols, inputs])?;
        chain.stages.insert(0, (table.name().to_owned(), Stage::Embedding(weight)));
    }

    let mut heads = others(table, outputs);
    heads.retain(|module| !module.is_called_embedding());
    let head = match *heads {
        _ if options.head.is_some() => named_head,
        [] => None,
        [head] if !is_whole => bail!(
            "{} fits as the head, but may belong to a recurrent module that is left out; \
             choose with `--head NAME`, or `--head {NO_HEAD}`",
            quoted(head.name())
        ),
        [head] if table.is_none() && tables.iter().any(|table| table.prefix == head.prefix) => {
            let name = quoted(head.name());
            bail!("{name} could be the head or an embedding; name it with `--head`, or first in `--layers`")
        }
        [head] => Some(head),
        _ => bail!("the head could be any of {}; choose with `--head NAME`, or `--head {NO_HEAD}`", names(&heads)),
    };
    if head.is_none() && options.head.is_none() && !disguised.is_empty() {
        bail!("{} fits as the head, but {NOT_PLAIN}, or go without it by `--head {NO_HEAD}`", listed(disguised, SHOWN));
    }
    match head {
        Some(head) => add_head(dict, head, outputs, inputs, options, &mut chain)?,
        None if dict.skip > 0 && options.head.is_none() => {
            bail!("`skip` adds to the output of a head, and there is none; go without both by `--head {NO_HEAD}`")
        }
        None if dict.skip > 0 => chain.notes.push(Note::LeftOut("`skip`, which adds to the head's output".to_owned())),
        None => {}
    }

    if options.head.is_none() {
        let recurrent = modules.iter().filter(|module| module.is_recurrent()).map(|module| module.prefix).collect();
        account::require_whole(dict, &recurrent, head.map(Module::name))?;
    }
    chain.notes.extend(account::notes(dict));
    Ok(chain)
}

/// The modules with a weight that takes `width` inputs, which they pack, or keep beside more than a bias.
fn disguised_heads<'a>(dict: &StateDict<'_>, modules: &[Module<'a>], width: usize) -> Vec<&'a str> {
    let owner = |module: &Module<'a>| {
        let wrapper = ["._packed_params", ".parametrizations"].iter().find_map(|mark| module.prefix.split_once(mark));
        let is_weight = |key: &&&str| wrapper.is_some() || key.starts_with("weight");
        let fits = |key: &&str| matches!(dict.dims(&join(module.prefix, key)), Some(&[_, inputs]) if inputs == width);
        module.keys.iter().filter(is_weight).any(fits).then(|| wrapper.map_or(module.name(), |parts| parts.0))
    };
    modules.iter().filter(|module| module.matrix.is_none() && !module.is_recurrent()).filter_map(owner).collect()
}

/// The embedding, if `--layers` starts with one, and the recurrent modules.
fn choose_layers<'a>(
    modules: &'a [Module<'a>],
    options: &Options,
) -> Result<(Option<&'a Module<'a>>, Vec<&'a Module<'a>>)> {
    let recurrent = modules.iter().filter(|module| module.is_recurrent()).collect_vec();
    match (recurrent.len(), options.layers.as_slice()) {
        (0, _) if modules.is_empty() => bail!("it holds no tensors; save `model.state_dict()`"),
        (0, _) if modules.iter().any(|module| module.prefix.contains("_all_weight_values")) => bail!(
            "its recurrent weights are packed by `quantize_dynamic`, and are not read; \
             save the state dict from before quantising"
        ),
        (0, _) if modules.iter().flat_map(|module| &module.keys).any(|key| key.contains("recurrent_kernel")) => {
            Err(keras_refusal("its tensors have the names that Keras gives"))
        }
        (0, _) => bail!(
            "no tensor is called `weight_ih` as in PyTorch's LSTM, GRU and RNN; it has {}. \
             Export the network to ONNX, or write its equations by hand",
            listed(modules.iter().map(Module::name), 8)
        ),
        (1, []) => Ok((None, recurrent)),
        (found, []) => bail!(
            "it has {found} recurrent modules and does not say how they connect: {}; \
             list those to take with `--layers A,B`, from the input on",
            names(&recurrent)
        ),
        (_, typed) => {
            let tables = modules.iter().filter(|module| module.is_table()).collect_vec();
            let table = find("--layers", &typed[0], "embedding", &tables).ok().filter(|_| typed.len() > 1);
            let typed = typed[usize::from(table.is_some())..].iter();
            Ok((table, typed.map(|name| find("--layers", name, "recurrent module", &recurrent)).try_collect()?))
        }
    }
}

/// Tells the widths that go into the stack and come out of it.
fn add_layers(
    dict: &StateDict<'_>,
    stack: &[&Module<'_>],
    options: &Options,
    chain: &mut Chain,
) -> Result<(usize, usize)> {
    let (mut widths, mut has_rnn) = (None, false);
    for module in stack {
        let layers = recurrent::layers(dict, module.prefix, &module.keys, options.activation);
        let layers = layers.map_err(|error| error.within(format!("module {}", quoted(module.name()))))?;
        let biases = || layers.iter().flat_map(|layer| &layer.biases);
        if biases().any(Option::is_some) && biases().any(Option::is_none) && !options.zero_biases {
            bail!(
                "{} lacks some of its biases, though PyTorch saves all or none; save the whole state dict, \
                 or if the others are 0, add `--zero-biases`",
                quoted(module.name())
            );
        }
        let is_stacked = layers.len() > 1;
        for (index, layer) in layers.into_iter().enumerate() {
            let name = if is_stacked { format!("{}:{index}", module.name()) } else { module.name().to_owned() };
            let (inputs, given) = widths.unwrap_or((layer.inputs(), layer.inputs()));
            if given != layer.inputs() {
                let needs = count(layer.inputs(), "input");
                bail!("{} takes {needs} but the layer before it gives {given}; check `--layers`", quoted(&name));
            }
            widths = Some((inputs, layer.outputs()));
            has_rnn |= layer.kind == Kind::Rnn;
            chain.stages.push((name, Stage::Layer(layer.into())));
        }
    }
    if options.activation.is_some() && !has_rnn {
        bail!("`--activation` is for an `nn.RNN`, and none is taken; leave it out");
    }
    Ok(widths.unwrap_or_default())
}

/// A table is the embedding if its name says so, or if `--alphabet` fits it and does not fit the first layer.
fn choose_table<'a>(
    tables: &[&'a Module<'a>],
    inputs: usize,
    is_whole: bool,
    options: &Options,
) -> Result<Option<&'a Module<'a>>> {
    let symbols = options.alphabet.len();
    let mut chosen = tables.to_vec();
    chosen.retain(|table| symbols == 0 || table.matrix == Some([symbols, inputs]));
    let is_needed = symbols != 0 && symbols != inputs;
    if !is_needed || chosen.iter().any(|table| table.is_called_embedding()) {
        chosen.retain(|table| table.is_called_embedding() && (is_whole || is_needed));
    }
    if chosen.len() > 1 {
        bail!("the embedding could be any of {}; name it first in `--layers`", names(&chosen));
    }
    Ok(chosen.pop())
}

fn add_head(
    dict: &StateDict<'_>,
    head: &Module<'_>,
    width: usize,
    inputs: usize,
    options: &Options,
    chain: &mut Chain,
) -> Result<()> {
    let (name, [rows, columns]) = (head.name(), head.matrix.unwrap_or_default());
    if columns != width {
        bail!("`--head`: {} takes {} but the last layer gives {width}", quoted(name), count(columns, "input"));
    }
    let weight = dict.required(&join(head.prefix, "weight"), &[rows, columns])?;
    account::require_plain(dict, head.prefix, &["bias"])?;
    let bias = dict.optional(&join(head.prefix, "bias"), &[rows])?;
    let has_biases = |stage: &(String, Stage)| matches!(&stage.1, Stage::Layer(layer) if layer.biases[0].is_some());
    if bias.is_none() && !options.zero_biases && chain.stages.iter().any(has_biases) {
        bail!(
            "the recurrent layers have biases, but the file has none for {}; if it has none, add `--zero-biases`",
            quoted(name)
        );
    }
    chain.stages.push((name.to_owned(), Stage::Linear(weight, bias)));
    match dict.skip {
        0 => chain.notes.push(Note::Remark(
            "a state dict does not record an activation before or after the head; if there is one, add it to `readout`"
                .to_owned(),
        )),
        skip if skip <= inputs && (skip == 1 || skip == rows) => {
            chain.stages.push(("skip".to_owned(), Stage::Skip(skip)))
        }
        skip => {
            bail!("`skip` adds {} to {}, but the network has {inputs}", count(skip, "input"), count(rows, "output"))
        }
    }
    Ok(())
}
