//! The mixes of formats that a search may try: what each costs, how it is written, and how much error is foretold of it.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::menu::{Choice, Menu, Scope};
use super::spelling::Speller;
use crate::advise::layer::Layer;
use crate::advise::part::{Kind, Part};
use crate::advise::survey::{Surroundings, Survey};
use crate::base::error::Result;
use crate::judge::Criterion;
use crate::number::{Family, Precision};
use crate::search::Search;

/// What an element in `exact` is taken to cost.
const EXACT_BITS: u64 = 1 << 20;
/// An option must save or buy this share of all the bits: in a remedy, which is read, and in a mix, which is pasted.
const REMEDY_PRICE: f64 = 0.01;
const MIX_PRICE: f64 = 0.0025;

/// A format for each part.
pub type Mix = Vec<Choice>;

pub struct Space {
    base: Precision,
    pub parts: Vec<Part>,
    pub layers: Layer,
    pub menu: Menu,
    /// For each part and choice: its bits, and its noise above the least that it can have. Infinite if not allowed.
    table: Vec<Vec<[f32; 2]>>,
    /// The sum of the least that each part can have.
    pub least_noise: f64,
    /// In bits.
    pub option_price: f64,
}

/// A mix as it is written.
#[derive(Clone)]
pub struct Written {
    pub mix: Mix,
    pub precision: Precision,
    /// Each NAME that gets another format, and that format. FORMAT has no name.
    pub changes: Vec<(Option<String>, String)>,
    /// Its bits, and the price of its options.
    pub cost: f64,
}

impl Space {
    pub fn new(row: &Search, survey: &Survey, scope: Scope<'_>) -> Result<Self> {
        let (parts, precision) = (row.parts_that_matter(), row.pinned());
        let menu = Menu::new(&parts, &precision, scope, row.criterion == Criterion::Exact)?;
        let accumulators: FxHashSet<&str> =
            parts.iter().filter(|part| part.kind == Kind::Accumulator).map(|part| part.name.as_str()).collect();
        let of_part = |(part, allowed): (&Part, &Vec<Choice>)| {
            let has_accumulator = accumulators.contains(part.name.as_str());
            let may_float = matches!(scope, Scope::Any(_))
                && allowed.iter().any(|choice| matches!(menu.formats[*choice].1.element().family, Family::Float(_)));
            let surroundings = Surroundings { is_fused: precision.fused, has_accumulator, may_float };
            let noise = |choice: &Choice| survey.noise(part, menu.formats[*choice].1, surroundings);
            let noises = allowed.iter().map(noise).collect_vec();
            let least = noises.iter().copied().fold(f64::INFINITY, f64::min);
            let mut row = vec![[f32::INFINITY; 2]; menu.formats.len()];
            for (choice, noise) in allowed.iter().zip(noises) {
                let bits =
                    part.bits(menu.formats[*choice].1, &precision).unwrap_or(EXACT_BITS * part.shape.len() as u64);
                row[*choice] = [bits as f32, (noise - least) as f32];
            }
            (row, least)
        };
        let (table, floors): (Vec<_>, Vec<f64>) = parts.par_iter().zip(&menu.allowed).map(of_part).unzip();
        let elements = parts.iter().map(|part| part.shape.len()).sum::<usize>() as f64;
        let option_price = match scope {
            Scope::Any(_) => MIX_PRICE * 8.0 * elements,
            _ => REMEDY_PRICE * 16.0 * elements.max(25.0),
        };
        let (base, layers) = (row.precision.clone(), Layer::of(&parts));
        Ok(Self { base, layers, parts, menu, table, least_noise: floors.iter().sum(), option_price })
    }

    pub fn bits_of(&self, part: usize, choice: Choice) -> f64 {
        self.table[part][choice][0].into()
    }

    pub fn noise_of(&self, part: usize, choice: Choice) -> f64 {
        self.table[part][choice][1].into()
    }

    pub fn bits(&self, mix: &Mix) -> f64 {
        mix.iter().enumerate().map(|(part, choice)| self.bits_of(part, *choice)).sum()
    }

    /// The foretold squared error, as a share of the output's squares.
    pub fn noise(&self, mix: &Mix) -> f64 {
        self.least_noise + mix.iter().enumerate().map(|(part, choice)| self.noise_of(part, *choice)).sum::<f64>()
    }

    /// The mix that is cheapest if noise costs `rate` bits.
    pub fn best_at(&self, rate: f64) -> Option<Mix> {
        let cost = |part: usize, choice: Choice| self.bits_of(part, choice) + rate * self.noise_of(part, choice);
        let choices = (0..self.menu.formats.len()).collect_vec();
        let speller = Speller { menu: &self.menu, choices: &choices, option_price: self.option_price, cost: &cost };
        Some(speller.best(&self.layers)?.mix)
    }

    /// The mix that `precision` is, if it is one of these.
    pub fn mix_of(&self, precision: &Precision) -> Option<Mix> {
        let choice = |(position, part): (usize, &Part)| {
            self.menu.find(part.storage(precision)).filter(|choice| self.menu.allows(position, *choice))
        };
        self.parts.iter().enumerate().map(choice).collect()
    }

    /// With the fewest options. `None` if no precision says it.
    pub fn write(&self, mix: Mix) -> Result<Option<Written>> {
        let choices = [self.menu.format].into_iter().chain(mix.iter().copied()).unique().collect_vec();
        let cost = |part: usize, choice: Choice| if choice == mix[part] { 0.0 } else { f64::INFINITY };
        let speller = Speller { menu: &self.menu, choices: &choices, option_price: 1.0, cost: &cost };
        let Some(spelling) = speller.best(&self.layers) else { return Ok(None) };
        let name = |choice: Choice| self.menu.formats[choice].0.as_str();
        let options = spelling.options.iter().map(|(key, choice)| (*key, name(*choice))).collect_vec();
        let precision = self.base.based_on(name(spelling.format))?.with_all(&options)?;
        let format = (spelling.format != self.menu.format).then(|| (None, name(spelling.format).to_owned()));
        let cost = self.bits(&mix) + self.option_price * (options.len() + format.iter().len()) as f64;
        let named = |(key, format): (&str, &str)| (Some(key.to_owned()), format.to_owned());
        let mut changes = format.into_iter().chain(options.into_iter().map(named)).collect_vec();
        // An option that keeps a part as it was would read as a change.
        if changes.len() > 1
            && spelling.format != self.menu.format
            && spelling.options.iter().any(|option| option.1 == self.menu.format)
        {
            let changed = (0..mix.len()).filter(|part| mix[*part] != self.menu.given[*part]);
            let key = |part: &'_ Part| part.kind.keyword().map_or(part.name.clone(), str::to_owned);
            changes = changed.map(|part| named((&key(&self.parts[part]), name(mix[part])))).unique().collect();
        }
        Ok(Some(Written { mix, precision, changes, cost }))
    }
}
