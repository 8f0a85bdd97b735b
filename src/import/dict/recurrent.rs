//! The layers of an `nn.LSTM`, `nn.GRU` or `nn.RNN`, or of one of their Cell forms.

use super::account;
use super::names::{RECURRENT_PARAMETERS, is_recurrent_parameter, join};
use super::state::StateDict;
use crate::base::error::{Result, bail};
use crate::import::activation::Activation;
use crate::import::layer::{Framework, Kind, Layer};
use crate::import::message::quoted;
use crate::import::network::MAX_STAGES;
use crate::import::options::Nonlinearity;

/// The layers of `module`, whose tensors are called `keys`.
pub fn layers(
    dict: &StateDict<'_>,
    module: &str,
    keys: &[&str],
    activation: Option<Nonlinearity>,
) -> Result<Vec<Layer>> {
    if keys.iter().any(|key| key.ends_with("_reverse")) {
        bail!("it is bidirectional, so it has no state to follow through time; only forward layers can be imported");
    }
    // Spectral norm and its like keep a parameter under a longer name, and a layer without it would be another layer.
    if let Some(key) = keys
        .iter()
        .find(|key| !is_recurrent_parameter(key) && RECURRENT_PARAMETERS.iter().any(|known| key.starts_with(known)))
    {
        bail!("{} is not a plain parameter; remove any pruning, norm or weight dropout before saving", quoted(key));
    }
    let recorded = dict.nonlinearities.get(module).copied();
    if recorded.zip(activation).is_some_and(|(recorded, given)| recorded != given) {
        bail!("the file records another activation than `--activation` gives; leave the flag out");
    }
    let activation = recorded.or(activation);
    let last = keys
        .iter()
        .filter(|key| is_recurrent_parameter(key))
        .filter_map(|key| key.rsplit_once("_l")?.1.parse().ok())
        .max();
    match last {
        None => Ok(vec![layer(dict, module, "", activation)?]),
        Some(MAX_STAGES..) => bail!("it has more than the limit of {MAX_STAGES} layers"),
        Some(last) => (0..=last).map(|index| layer(dict, module, &format!("_l{index}"), activation)).collect(),
    }
}

fn layer(dict: &StateDict<'_>, module: &str, suffix: &str, activation: Option<Nonlinearity>) -> Result<Layer> {
    let [ih, hh, bias_ih, bias_hh, hr] =
        RECURRENT_PARAMETERS.map(|parameter| join(module, &format!("{parameter}{suffix}")));
    let matrix = |name: &str| match dict.dims(name) {
        Some(&[rows @ 1..=usize::MAX, columns @ 1..=usize::MAX]) => Ok([rows, columns]),
        Some(_) => bail!("tensor {} is not a matrix", quoted(name)),
        // Loading tells whether it is missing or cannot be read.
        None => dict.required(name, &[]).map(|_| [1, 1]),
    };
    account::require_plain(dict, module, &RECURRENT_PARAMETERS.map(|parameter| format!("{parameter}{suffix}")))?;
    let ([rows, outputs], [_, inputs]) = (matrix(&hh)?, matrix(&ih)?);
    let is_projected = dict.entries.contains_key(&hr);
    let units = if is_projected { matrix(&hr)?[1] } else { outputs };
    let kind = match (rows / units, rows % units, is_projected) {
        (4, 0, _) => Kind::Lstm,
        (3, 0, false) => Kind::Gru,
        (1, 0, false) => Kind::Rnn,
        _ => bail!("tensor {} has {rows} rows for {units} units, which fits no LSTM, GRU or RNN", quoted(&hh)),
    };
    let (input, recurrent) = (dict.required(&ih, &[rows, inputs])?, dict.required(&hh, &[rows, outputs])?);
    let mut layer = Layer::new(kind, Framework::PyTorch, input, recurrent);
    layer.biases = [dict.optional(&bias_ih, &[rows])?, dict.optional(&bias_hh, &[rows])?];
    layer.projection = dict.optional(&hr, &[outputs, units])?;
    match (kind, activation) {
        (Kind::Rnn, None) => bail!(
            "the file does not say whether this RNN is tanh or ReLU; add `--activation tanh` (PyTorch's default) \
             or `--activation relu`"
        ),
        (Kind::Rnn, Some(Nonlinearity::Relu)) => layer.activations = vec![Activation::call("relu")],
        _ => {}
    }
    Ok(layer)
}
