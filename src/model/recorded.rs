//! The params that a recording brings with it.

use itertools::Itertools;

use super::definition::Model;
use super::params::{Param, Params};
use crate::base::error::{Result, bail};
use crate::base::text::shorten;
use crate::number::Value;
use crate::task::Signal;

impl Model {
    /// The params of a row on one recording. Each is from the recording, or else from `--set`, or else the model's own.
    pub(crate) fn params_for(&self, row: &Params, signal: &Signal, recording: usize) -> Result<Params> {
        let recording = signal.recording(recording);
        let name = recording.name();
        let (mut params, mut missing) = (row.clone(), Vec::new());
        for (param, own) in params.0.iter_mut().zip(&self.0.params.0) {
            match recording.constants.iter().find(|constant| constant.0 == param.name) {
                Some((_, value)) if param.is_set && !is_saved_as(&param.value, value) => bail!(
                    "`--set` gives {}={}, but `{name}` has {value} for it; leave it out of one of the two",
                    param.name,
                    shorten(&param.text, 40)
                ),
                Some((_, value)) => *param = Param { text: value.to_string(), value: value.clone(), ..param.clone() },
                None if param.is_set => {}
                None if self.0.layer_params.contains(&param.name) && !recording.is_generated() => {
                    missing.push(&own.name)
                }
                None => *param = own.clone(),
            }
        }
        if let Some(first) = missing.first() {
            bail!(
                "`{name}` does not bring the {} of its layer, and the defaults of `{}` are for noise alone; \
                 save an array for each with the inputs, in an npz or safetensors file, or give each as in `--set {first}=VALUE`",
                missing.iter().map(|name| format!("`{name}`")).join(", "),
                shorten(self.name(), 60)
            );
        }
        self.0.ranges.admit(&params).map_err(|error| error.within(format!("`{name}`")))?;
        Ok(params)
    }

    /// Refuses the default of a param that belongs to the user's layer.
    pub(crate) fn require_layer_params(&self, params: &Params) -> Result<()> {
        if let Some(param) = params.0.iter().find(|param| !param.is_set && self.0.layer_params.contains(&param.name)) {
            bail!(
                "the default `{0}` of `{1}` is for noise alone; give that of your layer, as in `--set {0}={2}`",
                param.name,
                shorten(self.name(), 60),
                shorten(&param.text, 40)
            );
        }
        Ok(())
    }

    /// The same for the first recording, which are those that a row shows, once those of every other have been admitted.
    pub(crate) fn params_on(&self, row: &Params, signal: &Signal) -> Result<Params> {
        (1..signal.count()).try_for_each(|recording| self.params_for(row, signal, recording).map(drop))?;
        self.params_for(row, signal, 0)
    }
}

/// Whether a number that was typed gives `saved` in a double or in a single, as -0.005 gives neither exactly.
fn is_saved_as(typed: &Value, saved: &Value) -> bool {
    let (typed, saved) = (typed.approximate(), saved.approximate());
    typed == saved || f64::from(typed as f32) == saved
}
