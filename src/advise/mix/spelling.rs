//! Chooses a format for each part so that the sum of some costs is least, at a price for each option that says so.
//!
//! A layer either inherits a format or has an option of its own. So the best choice for a layer, given what it would
//! inherit, follows from those for the layers within it.

use itertools::Itertools;

use super::menu::{Choice, Menu};
use crate::advise::layer::Layer;
use crate::number::Storage;

/// FORMAT, and the options after it, of which a later one wins.
pub struct Spelling<'a> {
    pub format: Choice,
    pub options: Vec<(&'a str, Choice)>,
    /// What they give each part.
    pub mix: Vec<Choice>,
}

pub struct Speller<'a> {
    pub menu: &'a Menu,
    /// Those that are considered. FORMAT as it is given must be among them.
    pub choices: &'a [Choice],
    pub option_price: f64,
    /// Of a part in a format. It is infinite if that may not be.
    pub cost: &'a dyn Fn(usize, Choice) -> f64,
}

/// What a layer does with each thing that it can inherit: first each choice as an option, and then each as FORMAT.
struct Plan<'a> {
    layer: &'a Layer,
    /// The best option of its own, and where that beats inheriting.
    own: usize,
    takes_own: Vec<bool>,
    inner: Vec<Plan<'a>>,
}

impl Speller<'_> {
    /// `None` if every choice costs too much.
    pub fn best<'l>(&self, all: &'l Layer) -> Option<Spelling<'l>> {
        let (plan, costs) = self.plan(all);
        let price = |choice: Choice| match self.menu.formats[choice].1 {
            Storage::Scaled(_) => f64::INFINITY,
            _ if choice == self.menu.format => 0.0,
            // It reads better than an option that says the same.
            _ => 0.99 * self.option_price,
        };
        let costs = costs[self.choices.len()..].iter().zip(self.choices).map(|(cost, choice)| cost + price(*choice));
        let (position, _) = costs.enumerate().filter(|cost| cost.1.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let mut spelling =
            Spelling { format: self.choices[position], options: Vec::new(), mix: self.menu.given.clone() };
        self.write(&plan, self.choices.len() + position, &mut spelling);
        Some(spelling)
    }

    /// FORMAT does not reach a part that has an option already.
    fn format_of(&self, part: usize, inherited: usize) -> Choice {
        let is_shielded = inherited >= self.choices.len() && !self.menu.follows_format[part];
        if is_shielded { self.menu.given[part] } else { self.choices[inherited % self.choices.len()] }
    }

    /// With the least cost for each thing that it can inherit.
    fn plan<'l>(&self, layer: &'l Layer) -> (Plan<'l>, Vec<f64>) {
        let count = self.choices.len();
        let mut costs = vec![0.0; 2 * count];
        let mut inner = Vec::new();
        if let ([], &[part]) = (layer.layers.as_slice(), layer.parts.as_slice()) {
            costs = self.choices.iter().map(|choice| (self.cost)(part, *choice)).collect();
            match self.menu.follows_format[part] {
                true => costs.extend_from_within(..),
                false => costs.resize(2 * count, (self.cost)(part, self.menu.given[part])),
            }
        }
        for layer in &layer.layers {
            let (plan, of_layer) = self.plan(layer);
            costs.iter_mut().zip(of_layer).for_each(|(cost, more)| *cost += more);
            inner.push(plan);
        }
        let own = costs[..count].iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
        let own_cost = if layer.key.is_some() { costs[own] + self.option_price } else { f64::INFINITY };
        // Of two options that say the same, the one for a layer reads better than one for all that is in it.
        let is_better = |cost: f64| own_cost < cost || (own_cost == cost && own_cost.is_finite() && !inner.is_empty());
        let takes_own = costs.iter().map(|cost| is_better(*cost)).collect();
        costs.iter_mut().for_each(|cost| *cost = cost.min(own_cost));
        (Plan { layer, own, takes_own, inner }, costs)
    }

    fn write<'l>(&self, plan: &Plan<'l>, mut inherited: usize, spelling: &mut Spelling<'l>) {
        if let Some(key) = plan.layer.key.as_deref().filter(|_| plan.takes_own[inherited]) {
            inherited = plan.own;
            spelling.options.push((key, self.choices[plan.own]));
        }
        if let ([], &[part]) = (plan.inner.as_slice(), plan.layer.parts.as_slice()) {
            spelling.mix[part] = self.format_of(part, inherited);
        }
        plan.inner.iter().for_each(|inner| self.write(inner, inherited, spelling));
    }
}
