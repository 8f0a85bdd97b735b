//! Shows how much of the error is each part's own: in a small model by widening it alone, and in a network by widening
//! all but one layer. The errors of the other layers would drown the change.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::trial::{Trial, Unit, units};
use crate::advise::layer::Layer;
use crate::advise::mix::{Mixer, widened};
use crate::advise::part::{Kind, Part};
use crate::advise::trials::{Candidate, Trials};
use crate::base::error::Result;
use crate::number::{Format, Precision};
use crate::search::Search;

/// A model with more variables is a network if it has layers, and with many more even if it has none.
const FEW_VARIABLES: usize = 12;
const MANY_VARIABLES: usize = 32;
/// So many layers are run: those that are foretold to have the most error, and last the others together.
const MOST_LAYERS: usize = 8;

#[derive(Default)]
pub struct Alone {
    pub are_layers: bool,
    /// That of a layer has its name for `widened`, though it is all else that is. The one with the most error comes first.
    pub trials: Vec<Trial>,
}

/// Each with the weights that it is the first to use, if the model is a network.
fn layers(parts: &[Part]) -> Option<Vec<Unit>> {
    let is_named = |part: &usize| parts[*part].kind.keyword().is_none();
    let layers = Layer::of(parts).layers.into_iter().filter(|layer| layer.parts.iter().all(is_named)).collect_vec();
    let variables: usize = layers.iter().map(|layer| layer.parts.len()).sum();
    let has_layers = layers.iter().filter(|layer| layer.parts.len() > 1).count() > 1;
    let with_weights = |layer: Layer| {
        let names: FxHashSet<&str> = layer.parts.iter().map(|part| parts[*part].name.as_str()).collect();
        Some((layer.key?, parts.iter().positions(|part| names.contains(part.variable.as_str())).collect()))
    };
    let is_network = variables > if has_layers { FEW_VARIABLES } else { MANY_VARIABLES };
    is_network.then(|| layers.into_iter().filter_map(with_weights).collect())
}

impl Search {
    pub(super) fn is_network(&self) -> bool {
        layers(&self.parts_that_matter()).is_some()
    }

    /// The row with an accumulator that is wider than FORMAT, if it has sums and no accumulator yet.
    pub(super) fn with_accumulator(&self) -> Option<Precision> {
        let (graph, precision) = (&self.model.0.graph, self.pinned());
        let parts = self.parts_that_matter();
        let matters: FxHashSet<&str> = parts.iter().map(|part| part.name.as_str()).collect();
        let adds_up =
            graph.all_equations().any(|sum| matters.contains(sum.variable.as_str()) && graph.accumulates(sum));
        if !adds_up || precision.fused || self.is_quantised() || parts.iter().any(|part| part.kind == Kind::Accumulator)
        {
            return None;
        }
        // No machine adds up in a float of 16 bits to gain precision.
        let formats =
            std::iter::successors(Some(precision.name_of(precision.format)?.to_owned()), |name| widened(name, [8; 2]));
        let is_usual =
            |name: &String| name.parse().is_ok_and(|format: Format| !format.has_nan() || format.width() >= Some(32));
        self.precision.with("acc", &formats.skip(1).find(is_usual)?).ok()
    }
}

impl Alone {
    /// `wider` starts from any part that is a cure.
    pub fn find(row: &Search, trials: &Trials<'_>, wider: &mut Mixer<'_>) -> Result<Self> {
        let parts = wider.parts();
        let (are_layers, mut units) = layers(parts).map_or_else(|| (false, units(parts)), |layers| (true, layers));
        if are_layers {
            units.sort_by(|a, b| wider.noise_as_given(&b.1).total_cmp(&wider.noise_as_given(&a.1)));
            if units.len() > MOST_LAYERS {
                let others = units.drain(MOST_LAYERS - 1..).flat_map(|unit| unit.1).collect();
                units.push(("the others".to_owned(), others));
            }
            for (_, unit) in &mut units {
                let own: FxHashSet<usize> = unit.drain(..).collect();
                unit.extend((0..parts.len()).filter(|part| !own.contains(part)));
            }
        }
        let mut precisions = Vec::new();
        for (name, unit) in units {
            precisions.extend(wider.with_widened(&unit)?.map(|written| (name, written.changes, written.precision)));
        }
        if let Some(precision) = row.with_accumulator().filter(|_| !are_layers) {
            let format = precision.to_string().rsplit('=').next().unwrap_or_default().to_owned();
            let before = precisions.iter().position(|each| each.0 == "store").unwrap_or(precisions.len());
            precisions.insert(before, ("acc".to_owned(), vec![(Some("acc".to_owned()), format)], precision));
        }

        let is_measured = are_layers && row.the_task().signal().is_some();
        let run = |(name, changes, precision): (String, _, Precision)| {
            let candidate = match trials.at(&precision) {
                search if is_measured => {
                    Candidate::new(search.clone(), search.find(&trials.budget())?, &trials.budget())?
                }
                _ => trials.run(&precision)?,
            };
            let trial = Trial { widened: vec![name], changes, precision, finding: candidate.finding.clone() };
            Ok((trial.looked_on(row, trials)?, candidate))
        };
        let found: Vec<_> = precisions.into_par_iter().with_max_len(1).map(run).collect::<Result<_>>()?;
        for (_, candidate) in found.iter().filter(|found| found.1.holds() && !are_layers) {
            wider.start_from(candidate)?;
        }
        let mut trials = found.into_iter().map(|found| found.0).collect_vec();
        let snr = |trial: &Trial| trial.finding.snr_db.filter(|snr| !snr.is_nan()).unwrap_or(f64::NEG_INFINITY);
        trials.sort_by(|a, b| snr(a).total_cmp(&snr(b)));
        Ok(Self { are_layers, trials })
    }
}
