//! Remedies that change how a format rounds or is scaled, and so take fewer bits than widening does.

use itertools::Itertools;

use super::trial::Trial;
use crate::advise::footprint::Footprint;
use crate::advise::trials::Trials;
use crate::base::error::Result;
use crate::number::{Family, Format, Overflow, Precision, Rounding, stochastic_name};
use crate::search::Search;

const SCALED_STORES: [&str; 5] = ["int8/row", "int8:sr/row", "int8/32", "int8:sr/32", "int16/row"];

/// `precision` with every store that it names rounding stochastically.
fn with_stochastic_store(precision: &Precision) -> Result<Precision> {
    let is_store = |key: &str| key.split('.').next().is_some_and(|head| head.trim().eq_ignore_ascii_case("store"));
    let option = |option: &str| match option.split_once('=') {
        Some((key, format)) if is_store(key) => format!("{key}={}", stochastic_name(format.trim())),
        _ => option.to_owned(),
    };
    precision.to_string().split('+').map(option).join("+").parse()
}

impl Search {
    fn footprint_at(&self, precision: &Precision) -> Footprint {
        self.at(precision.clone()).footprint()
    }

    pub(super) fn other_rounding(&self, trials: &Trials<'_>) -> Result<Option<Trial>> {
        let old = &self.precision;
        if old.format.rounding == Rounding::NearestEven && old.format.overflow != Overflow::Wrap {
            return Ok(None);
        }
        let base = old.name_of(old.format).and_then(|name| name.split(':').next()).unwrap_or_default();
        // `ap_fixed` has other defaults, which modifiers override.
        let is_plain =
            |format: Format| format == Format::of(format.family) || !matches!(format.family, Family::Fixed(_));
        let format = if is_plain(base.parse()?) { base.to_owned() } else { format!("{base}:rne:sat") };
        let precision = old.based_on(&format)?;
        let finding = trials.run(&precision)?.finding;
        Trial::plain(precision, finding).looked_on(self, trials).map(Some)
    }

    /// The row with `sr` in its store, and then in FORMAT.
    pub(super) fn stochastic(&self, remedy: Option<&Trial>, trials: &Trials<'_>) -> Result<Option<Trial>> {
        let old = &self.precision;
        let cost = self.footprint().cost();
        let bound = remedy.map_or(u64::MAX, |remedy| self.footprint_at(&remedy.precision).cost());
        let format = stochastic_name(old.name_of(old.format).unwrap_or_default());
        let in_store = with_stochastic_store(old).ok().filter(|_| cost < bound);
        // At the same cost in memory, this still spares the wider arithmetic.
        let spares = cost <= bound && remedy.is_none_or(|remedy| !remedy.widened.is_empty());
        let in_format = old.based_on(&format).ok().filter(|_| spares && !old.format.is_stochastic());
        self.first_to_hold(in_store.into_iter().chain(in_format).filter(Precision::is_stochastic).collect(), trials)
    }

    /// The cheapest scaled store that holds, on top of the remedy or else of the row.
    pub(super) fn scaled(&self, remedy: Option<&Trial>, trials: &Trials<'_>) -> Result<Option<Trial>> {
        let base = remedy.map_or(&self.precision, |remedy| &remedy.precision);
        let bits = |precision: &Precision| self.footprint_at(precision).state_bits.unwrap_or(u64::MAX);
        // The scales of a small state can take more bits than the fp32 that they are computed in.
        let bound = bits(&base.with("store", "fp32")?).min(remedy.map_or(u64::MAX, |_| bits(base)));
        let mut stores = Vec::new();
        for store in SCALED_STORES {
            let precision = base.with("store", store)?;
            stores.push((bits(&precision), precision, store));
        }
        let total = |precision: &Precision| self.footprint_at(precision).total();
        stores.retain(|(cost, precision, _)| *cost < bound && (remedy.is_none() || total(precision) < total(base)));
        stores.sort_by_key(|(cost, ..)| *cost);
        // Where no row is longer than a group, the two are the same.
        let stores = stores.into_iter().unique_by(|(cost, _, store)| (*cost, store.split('/').next()));
        let widened = remedy.map(|remedy| remedy.widened.clone()).unwrap_or_default();
        Ok(self.first_to_hold(stores.map(|store| store.1).collect(), trials)?.map(|trial| Trial { widened, ..trial }))
    }

    fn first_to_hold(&self, precisions: Vec<Precision>, trials: &Trials<'_>) -> Result<Option<Trial>> {
        for precision in precisions {
            // `collapse` refuses `sr`.
            if precision.to_string() == self.precision.to_string() || trials.at(&precision).checked().is_err() {
                continue;
            }
            let candidate = trials.run(&precision)?;
            if candidate.holds() {
                return Ok(Some(Trial::plain(precision, candidate.finding)));
            }
        }
        Ok(None)
    }
}
