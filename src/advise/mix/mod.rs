//! The search for the mix of formats with the fewest bits that holds. `explain` and `minimize` differ in its [`Scope`].
//!
//! 1. The [survey](super::survey) foretells the error of any mix. For each rate of bits to error one mix is the best, and
//!    runs find the cheapest of those that holds.
//! 2. Mixes with more bits everywhere are run too, since the survey knows nothing of stalls, or of wrapping by design.
//! 3. Layers, and then the parts within them, are narrowed for as long as a run holds and the budget lasts.
//!
//! Among the countless mixes of a network, some hold on one signal by luck. So there, step 3 takes no mix that is foretold
//! to be worse than that of step 1.

mod menu;
mod shortlist;
mod space;
mod spelling;

use std::cell::OnceCell;

use itertools::Itertools;
use rayon::prelude::*;

use self::menu::Choice;
pub use self::menu::{Scope, widened};
pub use self::space::Written;
use self::space::{Mix, Space};
use super::layer::Layer;
use super::part::Part;
use super::survey::Survey;
use super::trials::{Candidate, Trials};
use crate::base::error::Result;
use crate::judge::Tolerance;
use crate::number::Precision;

/// The decibels at which to start, under a tolerance of another kind.
const USUAL_DECIBELS: f64 = 45.0;
/// The rates that are tried, as powers of the square root of two beside the one that is foretold to hold.
const RATES: std::ops::RangeInclusive<i32> = -24..=100;
/// How many formats of the next width a layer is tried in, in each round but the last, which tries all.
const BREADTHS: [usize; 3] = [2, 4, usize::MAX];
/// How many times the noise that is allowed is not worth a run.
const HOPELESS: f64 = 10.0;
/// A mix for a network spends bits on signals that it has not seen, to cut its noise by up to so much: half of those
/// that it saves, or this share of its own if that is more.
const RESERVE_GAIN: f64 = 10.0;
const RESERVE: f64 = 0.1;
/// A model of up to so many numbers is no network. With so few parts too, so many mixes are tried for a trade.
const FEW_ELEMENTS: usize = 64;
const FEW_PARTS: usize = 8;
const SHORTLIST: usize = 200;
/// A remedy with more is no longer read at a glance.
const FEW_CHANGES: usize = 4;

/// A mix that has been run, and holds.
#[derive(Clone)]
pub struct Held {
    pub written: Written,
    pub candidate: Candidate,
}

pub struct Mixer<'a> {
    trials: &'a Trials<'a>,
    space: Space,
    frontier: OnceCell<Vec<Mix>>,
    /// The squared error that is allowed, as a share of the output's squares.
    allowed_noise: f64,
    /// No mix is narrowed to more.
    most_noise: f64,
    /// Each is cheaper than the one before.
    held: Vec<Held>,
}

impl<'a> Mixer<'a> {
    /// Of the mixes that differ from `base` in their formats alone.
    pub fn new(trials: &'a Trials<'a>, base: &Precision, survey: &Survey, scope: Scope<'_>) -> Result<Self> {
        let decibels = trials.row.options.tolerance.as_ref().and_then(Tolerance::decibels).unwrap_or(USUAL_DECIBELS);
        let space = Space::new(&trials.row.at(base.clone()), survey, scope)?;
        Ok(Self {
            trials,
            space,
            frontier: OnceCell::new(),
            allowed_noise: 10f64.powf(-decibels / 10.0),
            most_noise: f64::INFINITY,
            held: Vec::new(),
        })
    }

    fn elements(&self) -> usize {
        self.space.parts.iter().map(|part| part.shape.len()).sum()
    }

    fn may_be_lucky(&self) -> bool {
        let row = &self.trials.row;
        row.the_task().signal().is_some() && row.criterion.watches() && self.elements() > FEW_ELEMENTS
    }

    fn cost(&self) -> f64 {
        self.held.last().map_or(f64::INFINITY, |held| held.written.cost)
    }

    pub fn parts(&self) -> &[Part] {
        &self.space.parts
    }

    /// What is foretold of some parts, beyond the least that they could have.
    pub fn noise_as_given(&self, parts: &[usize]) -> f64 {
        parts.iter().map(|part| self.space.noise_of(*part, self.space.menu.given[*part])).sum()
    }

    /// With those of `parts` that may be in the next usual format. `None` if none may.
    pub fn with_widened(&self, parts: &[usize]) -> Result<Option<Written>> {
        let (menu, mut mix) = (&self.space.menu, self.space.menu.given.clone());
        for &part in parts {
            // To see its share of the error, a tensor may be wider than its kernel would take.
            let is_tensor = self.space.parts[part].choices.as_ref().is_some_and(|choices| !choices.is_empty());
            let wider = menu.widened(mix[part], [8; 2]).filter(|choice| is_tensor || menu.allows(part, *choice));
            mix[part] = wider.unwrap_or(mix[part]);
        }
        if mix == menu.given { Ok(None) } else { self.space.write(mix) }
    }

    /// Whether runs are dear, and even the best mix is foretold to be far from holding.
    pub fn is_hopeless(&self) -> bool {
        !self.trials.is_quick() && self.space.least_noise > HOPELESS * self.allowed_noise
    }

    /// Takes a precision that has been run, if it holds.
    pub fn start_from(&mut self, candidate: &Candidate) -> Result<()> {
        let Some(mix) = self.space.mix_of(&candidate.search.pinned()).filter(|_| candidate.holds()) else {
            return Ok(());
        };
        if let Some(written) = self.space.write(mix)? {
            self.keep(Held { written, candidate: candidate.clone() })?;
        }
        Ok(())
    }

    /// The best mix at each rate, by rising bits.
    fn frontier(&self) -> &[Mix] {
        // At the best mix each element has an equal share of the noise, and one more bit leaves a quarter of that.
        let rate = self.elements() as f64 / self.allowed_noise;
        let (space, trials) = (&self.space, self.trials);
        self.frontier.get_or_init(|| {
            let steps = RATES.into_par_iter().filter(|_| !trials.is_out_of_time());
            let mixes: Vec<Mix> =
                steps.filter_map(|step| space.best_at(rate * (f64::from(step) / 2.0).exp2())).collect();
            mixes.into_iter().dedup().collect()
        })
    }

    /// The bits of the cheapest mix that is foretold to hold.
    pub fn foretold_bits(&self) -> Option<f64> {
        self.frontier().iter().find(|mix| self.space.noise(mix) <= self.allowed_noise).map(|mix| self.space.bits(mix))
    }

    /// Runs those of `mixes` that are cheaper than the best so far. Tells of each whether it holds or is too dear.
    fn run(&mut self, mixes: impl IntoIterator<Item = Mix>) -> Result<Vec<bool>> {
        let written: Vec<Option<Written>> = mixes.into_iter().map(|mix| self.space.write(mix)).try_collect()?;
        let bound = self.cost();
        let cheaper = written.iter().flatten().filter(|written| written.cost < bound);
        let mut candidates =
            self.trials.run_all(&cheaper.map(|written| written.precision.clone()).collect_vec())?.into_iter();
        let mut verdicts = Vec::new();
        for written in written {
            let is_written = written.is_some();
            let candidate = written.as_ref().filter(|written| written.cost < bound).and_then(|_| candidates.next());
            verdicts.push(match written.zip(candidate) {
                Some((written, candidate)) => self.keep(Held { written, candidate })?,
                None => is_written,
            });
        }
        Ok(verdicts)
    }

    /// Tells whether it holds. Where runs are dear, its overflows are looked into only if it is the best at the end.
    fn keep(&mut self, held: Held) -> Result<bool> {
        let is_better = held.candidate.holds() && held.written.cost < self.cost();
        if !is_better {
            return Ok(held.candidate.holds());
        }
        if self.trials.is_quick() && self.trials.overflow_matters(&held.candidate)? {
            return Ok(false);
        }
        self.trials.tell(&held.candidate);
        self.held.push(held);
        Ok(true)
    }

    /// Runs `mixes` in turn, until one is the best so far.
    fn improve(&mut self, mixes: impl IntoIterator<Item = Mix>) -> Result<bool> {
        let before = self.held.len();
        for pair in &mixes.into_iter().chunks(2) {
            if self.held.len() > before || self.trials.is_spent() {
                break;
            }
            self.run(pair)?;
        }
        Ok(self.held.len() > before)
    }

    /// Goes out from the mix that is foretold to hold in ever longer strides, and then closes in.
    pub fn follow_survey(&mut self) -> Result<()> {
        let frontier =
            self.frontier().iter().filter(|mix| self.trials.can_afford(self.widest(mix))).cloned().collect_vec();
        let foretold = frontier.iter().position(|mix| self.space.noise(mix) <= self.allowed_noise);
        let start = foretold.unwrap_or(frontier.len().saturating_sub(1));
        // All before `low` are taken to fail, and all from `high` on to hold.
        let is_foretold = self.trials.row.options.tolerance.as_ref().is_some_and(|of| of.decibels().is_some());
        let least = foretold.filter(|_| is_foretold && self.may_be_lucky()).unwrap_or(0);
        let (mut low, mut high, mut stride) = (least, frontier.len(), 1);
        while low < high && !self.trials.is_spent() {
            let probes = match (low > least, high < frontier.len()) {
                (false, false) => [start.saturating_sub(stride), start + stride],
                (true, false) => [low + stride / 2, low + 2 * stride],
                (false, true) => [high.saturating_sub(2 * stride), high.saturating_sub(1 + stride / 2)],
                (true, true) => [low + (high - low) / 3, low + 2 * (high - low) / 3],
            };
            let probes = probes.map(|probe| probe.clamp(low, high - 1)).into_iter().dedup().collect_vec();
            let verdicts = self.run(probes.iter().map(|probe| frontier[*probe].clone()))?;
            high = probes.iter().zip(&verdicts).find(|probe| *probe.1).map_or(high, |probe| *probe.0);
            low = probes.iter().rfind(|probe| **probe < high).map_or(low, |probe| probe + 1);
            stride *= 3;
        }
        if let Some(mix) = frontier.get(high).filter(|_| self.may_be_lucky()) {
            self.most_noise = 1.1 * self.space.noise(mix);
        }
        Ok(())
    }

    fn widest(&self, mix: &Mix) -> u32 {
        let changed = mix.iter().zip(&self.space.menu.given).filter(|(choice, given)| choice != given);
        changed.map(|(choice, _)| self.space.menu.width(*choice)).max().unwrap_or(0)
    }

    /// Tries each given format in each other of its width, for all the parts that have it.
    pub fn swap_formats(&mut self) -> Result<()> {
        let given = self.space.menu.given.clone();
        let groups = (0..given.len()).into_group_map_by(|part| given[*part]).into_values().sorted().collect_vec();
        let swaps = groups.iter().flat_map(|group| {
            let width = self.space.menu.width(given[group[0]]);
            self.moves(&given, group, width..=width).into_iter().take(if self.trials.is_quick() {
                usize::MAX
            } else {
                2
            })
        });
        self.improve(swaps.collect_vec()).map(drop)
    }

    /// Widens all parts together, until that holds. Gives the widest that was run.
    pub fn climb(&mut self) -> Result<Option<(Written, Candidate)>> {
        let mut widest = None;
        for mix in self.space.menu.ladder() {
            if !self.trials.can_afford(self.widest(&mix)) {
                break;
            }
            let Some(written) = self.space.write(mix.clone())?.filter(|written| written.cost < self.cost()) else {
                continue;
            };
            let candidate = self.trials.run(&written.precision)?;
            let is_stopped = candidate.stop().is_some();
            widest = Some((written, candidate));
            if self.run([mix])?[0] || is_stopped {
                break;
            }
        }
        Ok(widest)
    }

    /// `mix` with those of `group` that may be in another format of one of `widths`: the narrowest first, and then the
    /// one of least noise.
    fn moves(&self, mix: &Mix, group: &[usize], widths: std::ops::RangeInclusive<u32>) -> Vec<Mix> {
        let menu = &self.space.menu;
        let group = group.iter().copied().filter(|part| menu.allowed[*part].len() > 1).collect_vec();
        let Some(&first) = group.first() else { return Vec::new() };
        let is_open = |choice: &&Choice| {
            **choice != mix[first]
                && widths.contains(&menu.width(**choice))
                && group.iter().all(|part| menu.allows(*part, **choice))
        };
        let noise = |choice: Choice| group.iter().map(|part| self.space.noise_of(*part, choice)).sum::<f64>();
        let choices =
            menu.allowed[first].iter().filter(is_open).map(|choice| (menu.width(*choice), noise(*choice), *choice));
        let with = |(_, _, choice): (u32, f64, Choice)| {
            let mut mix = mix.clone();
            group.iter().for_each(|part| mix[*part] = choice);
            mix
        };
        choices.sorted_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(with).collect()
    }

    /// Narrows the parts of one format in a layer together. A layer comes before those within it.
    pub fn descend(&mut self, least_gain: f64) -> Result<()> {
        let layers =
            self.space.layers.walk().into_iter().map(|layer: &Layer| layer.parts.clone()).unique().collect_vec();
        for breadth in BREADTHS {
            while let Some(Held { written: Written { mix, .. }, .. }) = self.held.last() {
                let of_layer = |parts: &Vec<usize>| {
                    parts.iter().copied().into_group_map_by(|part| mix[*part]).into_values().sorted()
                };
                let elements =
                    |group: &Vec<usize>| group.iter().map(|part| self.space.parts[*part].shape.len()).sum::<usize>();
                let groups = layers
                    .iter()
                    .flat_map(of_layer)
                    .unique()
                    .sorted_by_cached_key(|group| std::cmp::Reverse(elements(group)));
                let mut has_moved = false;
                for group in groups.collect_vec() {
                    while !self.trials.is_spent() && self.narrow(&group, breadth, least_gain)? {
                        has_moved = true;
                    }
                }
                if !has_moved || self.trials.is_spent() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Where parts are few, tries those with fewer bits that are foretold to be the best, for as long as one holds.
    pub fn trade(&mut self) -> Result<()> {
        let is_small = self.space.parts.len() <= FEW_PARTS && self.elements() <= FEW_ELEMENTS;
        while let Some(best) = self.held.last().filter(|_| is_small && !self.trials.is_spent()) {
            if !self.improve(shortlist::shortlist(&self.space, &best.written.mix).into_iter().take(SHORTLIST))? {
                break;
            }
        }
        Ok(())
    }

    fn narrow(&mut self, group: &[usize], breadth: usize, least_gain: f64) -> Result<bool> {
        let (menu, best) = (&self.space.menu, &self.held[self.held.len() - 1].written);
        if !group.iter().map(|part| best.mix[*part]).all_equal() {
            return Ok(false);
        }
        let width = menu.width(best.mix[group[0]]);
        let narrower =
            menu.allowed[group[0]].iter().map(|choice| menu.width(*choice)).filter(|other| *other < width).max();
        let mut mixes = match narrower {
            Some(next) if breadth < usize::MAX => self.moves(&best.mix, group, next..=next),
            Some(next) => self.moves(&best.mix, group, 0..=next),
            None => Vec::new(),
        };
        mixes.truncate(breadth);
        // What a part was given needs no option.
        let mut back = best.mix.clone();
        group.iter().for_each(|part| back[*part] = menu.given[*part]);
        mixes.splice(..0, Some(back).filter(|back| *back != best.mix && self.space.bits(back).is_finite()));
        let bits = self.space.bits(&best.mix);
        mixes.retain(|mix| self.space.bits(mix) <= bits - least_gain * self.space.option_price);
        mixes.retain(|mix| self.space.noise(mix) <= self.most_noise);
        self.improve(mixes)
    }

    /// `held` with more bits where they are foretold to do the most good, if it may have been lucky.
    /// It has fewer than the `rival`, if there is one.
    pub fn with_reserve(&self, held: &Held, rival: Option<u64>) -> Result<Option<Held>> {
        if !self.may_be_lucky() {
            return Ok(None);
        }
        let (bits, rival) = (self.space.bits(&held.written.mix), rival.map(|rival| rival as f64 - 1.0));
        let most_bits = bits * (1.0 + RESERVE);
        let most_bits = rival.map_or(most_bits, |rival| most_bits.max(bits.midpoint(rival)).min(rival));
        let noise = self.space.noise(&held.written.mix).min(self.most_noise);
        let mut mixes =
            self.frontier().iter().cloned().take_while(|mix| self.space.bits(mix) <= most_bits).collect_vec();
        mixes.truncate(
            mixes
                .iter()
                .position(|mix| self.space.noise(mix) * RESERVE_GAIN <= noise)
                .map_or(usize::MAX, |enough| enough + 1),
        );
        let Some(mix) = mixes.pop() else { return Ok(None) };
        let is_sturdier = self.space.noise(&mix) < self.space.noise(&held.written.mix);
        let Some(written) = self.space.write(mix)?.filter(|_| is_sturdier) else { return Ok(None) };
        let candidate = self.trials.run(&written.precision)?;
        Ok(candidate.holds().then_some(Held { written, candidate }))
    }

    /// `held`, or if that only just holds, a sturdier mix with no more bits that is still short.
    pub fn sturdier(&self, held: Held) -> Result<Held> {
        if self.space.noise(&held.written.mix) * RESERVE_GAIN <= self.allowed_noise {
            return Ok(held);
        }
        let sturdier = self.with_reserve(&held, Some(self.space.bits(&held.written.mix) as u64 + 1))?;
        Ok(sturdier.filter(|sturdier| sturdier.written.changes.len() <= FEW_CHANGES).unwrap_or(held))
    }

    /// `held` with each tensor that it rescales as near to its given scale as still holds. Then each change is needed,
    /// and tells what is wrong with that tensor.
    pub fn nearest(&self, mut held: Held) -> Result<Held> {
        let menu = &self.space.menu;
        for (part, &given) in menu.given.iter().enumerate() {
            let binades =
                |choice: Choice| Some((menu.formats[choice].1.step()? / menu.formats[given].1.step()?).log2());
            let Some(moved) = binades(held.written.mix[part]) else { continue };
            let is_nearer = |choice: &Choice| binades(*choice).is_some_and(|own| (0.0..1.0).contains(&(own / moved)));
            let nearer = menu.allowed[part].iter().copied().filter(is_nearer);
            for choice in nearer.sorted_by_key(|choice| binades(*choice).map(|own| own.abs() as u64)) {
                let mut mix = held.written.mix.clone();
                mix[part] = choice;
                let Some(written) = self.space.write(mix)?.filter(|_| !self.trials.is_spent()) else { continue };
                let candidate = self.trials.run(&written.precision)?;
                if candidate.holds() && !self.trials.overflow_matters(&candidate)? {
                    held = Held { written, candidate };
                    break;
                }
            }
        }
        Ok(held)
    }

    /// The cheapest that has held and leaves no overflow that matters.
    pub fn best(&self) -> Result<Option<Held>> {
        for held in self.held.iter().rev() {
            if self.trials.is_quick() || !self.trials.overflow_matters(&held.candidate)? {
                return Ok(Some(held.clone()));
            }
        }
        Ok(None)
    }
}
