//! The symbols that a network reads and predicts, which no file records: `--alphabet`, `--logits` and `--threshold`.

use super::options::Options;
use crate::base::alphabet::{Alphabet, END};
use crate::base::document::Document;
use crate::base::error::{Place, Result, bail};
use crate::base::text::count;
use crate::model::blueprint::{Blueprint, Entry};
use crate::model::predictor;

fn list(symbols: &[String]) -> Entry {
    symbols.iter().map(String::as_str).collect()
}

fn alphabet(options: &Options) -> Result<Alphabet> {
    let place = Place::new("--alphabet", format!("alphabet = {}", list(&options.alphabet)));
    Alphabet::read(&Document::parse(&place, &["alphabet"])?.root().require("alphabet", "")?)
}

pub fn write_inputs(file: &mut Blueprint, options: &Options, inputs: usize) -> Result<()> {
    if options.alphabet.is_empty() {
        file.set("inputs", Entry::number(inputs));
        return Ok(());
    }
    if options.alphabet.len() != inputs {
        let (given, needed) = (count(options.alphabet.len(), "symbol"), count(inputs, "input"));
        bail!("`--alphabet` lists {given} but the network has {needed}; list one symbol for each, in order");
    }
    alphabet(options)?;
    file.set("alphabet", list(&options.alphabet));
    Ok(())
}

pub fn write_logits(file: &mut Blueprint, options: &Options, outputs: usize) -> Result<()> {
    if options.logits.is_empty() {
        return Ok(());
    }
    let mut keys = vec![("logits", list(&options.logits))];
    if let Some(threshold) = options.threshold {
        keys.push(("threshold", Entry::number(format!("{threshold:?}").to_lowercase())));
    }
    // They are checked as those of a model file are.
    let lines: String = keys.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    let place = Place::new("--logits and --threshold", lines);
    predictor(&Document::parse(&place, &["logits", "threshold"])?.root(), &alphabet(options)?, Some(outputs))?;
    for (key, value) in keys {
        file.set(key, value);
    }
    Ok(())
}

/// A language model has an output for each symbol, give or take a mark for the start or the end. Without an alphabet
/// no word is judged, so nothing needs settling.
pub fn require_kind(options: &Options, outputs: usize) -> Result<()> {
    let symbols = options.alphabet.len();
    let is_settled = symbols == 0 || options.classifier || !options.logits.is_empty();
    if !is_settled && outputs >= 2 && outputs.abs_diff(symbols) <= 1 {
        bail!(
            "with {outputs} outputs for {} this looks like a language model. If it is, name the symbol of each output \
             with `--logits`, as in `a,b,{END}`. If it accepts a word when every output is above 0, add `--classifier`",
            count(symbols, "symbol")
        );
    }
    Ok(())
}
