//! The `.nam` files of Neural Amp Modeler: an architecture, its sizes, and all its weights in one list.

mod lstm;
mod wavenet;
mod weights;

use super::builder::{Builder, Outputs};
use super::message::{Note, quoted};
use super::model_file::Imported;
use super::options::Options;
use super::settings::{Settings, unread};
use crate::base::error::{Result, bail};
use weights::Weights;

pub const SIGN: &str = "architecture";

/// Those in which the weights have the order that is read here.
const VERSIONS: [&str; 3] = ["0.5.", "0.6.", "0.7."];

pub fn is_likely(file: &Settings) -> bool {
    file.peek(SIGN).is_string()
        && file.peek("weights").as_array().is_some_and(|all| !all.iter().any(|one| one.is_object()))
}

pub fn read(mut file: Settings, options: &Options) -> Result<Imported> {
    options.require_none_for("a Neural Amp Modeler file")?;
    let version: String = file.take("version")?;
    if !VERSIONS.iter().any(|known| version.starts_with(known)) {
        bail!("version {} of the format is not read; export the model in one from 0.5 to 0.7", quoted(&version));
    }
    let architecture: String = file.take(SIGN)?;
    let build = match architecture.as_str() {
        "LSTM" => lstm::build,
        "WaveNet" => wavenet::build,
        _ => return Err(unread(&format!("the architecture {}, which is no LSTM or WaveNet,", quoted(&architecture)))),
    };
    let (mut builder, mut notes) = (Builder::new(options), Vec::new());
    let mut weights = Weights::new(file.take("weights")?)?;
    builder.admit(&[weights.len()])?;
    let y = build(file.take("config")?, &mut weights, &mut builder, &mut notes)?;
    weights.finish()?;
    if let Some(rate) = file.optional::<f64>("sample_rate")?.filter(|rate| *rate > 0.0) {
        notes.push(Note::Remark(format!("the model was trained on signals of {rate} samples a second")));
    }
    file.finish(&["metadata"])?;
    builder.finish(Outputs { y, others: Vec::new() }, &architecture, notes)
}
