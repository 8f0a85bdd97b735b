//! A model's params under `--set`, and what rounding does to its constants.

use itertools::Itertools;

use super::monitor::Monitor;
use crate::base::error::{Result, bail};
use crate::base::text::{shorten, suggest};
use crate::model::{Model, Param, Params, parse_setting};
use crate::number::Precision;
use crate::tape::Tape;

/// The values of each `--set`. Each must name a param of one of `models`.
pub fn parse_settings(settings: &[String], models: &[Model]) -> Result<Vec<Vec<Param>>> {
    let lists = settings
        .iter()
        .map(|setting| parse_setting(setting))
        .collect::<Result<Vec<_>>>()
        .map_err(|error| error.within("`--set`"))?;
    let known = || models.iter().flat_map(|model| model.0.params.names());
    let names = || lists.iter().map(|list| list[0].name.as_str());
    if let Some(name) = names().find(|name| !known().contains(name)) {
        bail!("`--set`: unknown param `{}`; {}", shorten(name, 40), suggest(name, known()));
    }
    if let Some(name) = names().duplicates().next() {
        bail!("`--set` names `{name}` twice; list its values together, as in `{name}=1,2`");
    }
    Ok(lists)
}

/// The lists of `settings` that name a param of `model`.
pub fn settings_of<'a>(model: &'a Model, settings: &'a [Vec<Param>]) -> impl Iterator<Item = &'a Vec<Param>> {
    settings.iter().filter(|list| model.0.params.names().contains(list[0].name.as_str()))
}

/// The model's params under every combination of `settings`, the last varying fastest.
pub fn combinations(model: &Model, settings: &[Vec<Param>]) -> Result<Vec<Params>> {
    let combine = |chosen: Vec<&Param>| {
        let mut params = model.0.params.clone();
        chosen.into_iter().try_for_each(|param| params.set(param.clone()))?;
        model.0.constants(&params).map(|_| params)
    };
    settings_of(model, settings).multi_cartesian_product().map(combine).collect()
}

/// Warns once of each model that stands for a runtime, but not in all of `precisions`.
pub fn warn_of_unchecked<'a>(
    models: impl IntoIterator<Item = &'a Model>,
    precisions: &[Precision],
    monitor: &mut dyn Monitor,
) {
    let warnings = models.into_iter().filter_map(|model| precisions.iter().find_map(|each| model.0.unchecked(each)));
    warnings.for_each(|warning| monitor.warning(&warning));
}

/// What to tell the user if rounding the weights or the literals overflowed.
pub fn overflow_warning(tape: &Tape, model: &Model, precision: &Precision) -> Option<String> {
    let run = &tape.runs[0];
    let weights = run
        .overflowed_weight_names()
        .map(|names| format!("weights overflow their format ({names}); `+weights=F` gives them their own"));
    let literals = run
        .overflowed_literal_names()
        .map(|names| format!("literals overflow the format of their equation ({names}); give it more integer bits"));
    let faults = weights.into_iter().chain(literals).join("; and ");
    (!faults.is_empty()).then(|| format!("`{}` in `{precision}`: {faults}", shorten(&model.0.name, 60)))
}
