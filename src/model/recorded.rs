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
                None if self.0.layer_params.contains(&param.name) && !recording.is_noise() => missing.push(&own.name),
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

    /// The same for a whole signal, whose recordings must agree.
    pub(crate) fn params_on(&self, row: &Params, signal: &Signal) -> Result<Params> {
        let first = self.params_for(row, signal, 0)?;
        for index in 1..signal.count() {
            let other = self.params_for(row, signal, index)?;
            if let Some((own, theirs)) = first.0.iter().zip(&other.0).find(|(own, theirs)| own.value != theirs.value) {
                let [name, other_name] = [0, index].map(|index| signal.recording(index).name());
                bail!(
                    "`{}` is {} on `{name}` but {} on `{other_name}`; give each a command of its own",
                    own.name,
                    own.text,
                    theirs.text
                );
            }
        }
        Ok(first)
    }
}

/// Whether a number that was typed gives `saved` in a double or in a single, as -0.005 gives neither exactly.
fn is_saved_as(typed: &Value, saved: &Value) -> bool {
    let (typed, saved) = (typed.approximate(), saved.approximate());
    typed == saved || f64::from(typed as f32) == saved
}
