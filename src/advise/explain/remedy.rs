//! Seeks the cheapest precision in which a row that fails does not.

use std::sync::atomic::AtomicU64;

use itertools::Itertools;
use rayon::prelude::*;

use super::ladder::{Rung, ladder};
use super::trial::{Extent, Trial, Trials};
use crate::advise::part::Part;
use crate::base::error::Result;
use crate::number::{Family, Format, Overflow, Precision, Rounding};
use crate::search::{Cause, Finding, Limits, Outcome, Search, Size};

/// With no `--max` and no end to the input, a remedy must hold to this many times the threshold.
const GAIN: u32 = 4;
/// The furthest that a binary point is moved.
const MOST_PLACES: i64 = 64;

#[derive(Default)]
pub struct Advice {
    /// The size to which a remedy should hold.
    pub goal: Size,
    /// After an overflow in fixed point: the same widths with more integer bits, if that holds to the goal.
    pub moved_point: Option<Trial>,
    /// What still overflows in that, though it holds.
    pub still_overflows: Option<String>,
    /// Each part widened alone.
    pub alone: Vec<Trial>,
    /// If no remedy reaches the goal: every part widened, as far as was tried.
    pub widest: Option<Trial>,
    /// The cheapest that holds to the goal, or if none does, that gets nearly as far as any. It passes the threshold.
    pub remedy: Option<Trial>,
    /// FORMAT rounding to nearest and saturating, if it did not and that passes the threshold.
    pub rounding: Option<Trial>,
    /// The row with `sr`, if that holds to the goal on several seeds and is no dearer than the remedy.
    pub stochastic: Option<Trial>,
    /// The remedy, or else the row, with a scaled store, if that holds to the goal and is cheaper.
    pub scaled: Option<Trial>,
    /// If the row fails only for watching a variable whose reference is 0. Nothing is widened then.
    pub unwatched: Option<Unwatched>,
}

/// The row with one variable no longer watched.
pub struct Unwatched {
    pub watch: Vec<String>,
    pub finding: Finding,
}

fn reaches(trial: &Trial, size: &Size) -> bool {
    trial.finding.reaches(size.clone())
}

fn nearly(size: &Size) -> Size {
    Size(size.0.clone() * 9 / 10)
}

/// Some parts, and the trial with all of them widened to one format.
struct Climbed<'a> {
    rung: &'a Rung,
    parts: Vec<Part<'a>>,
    trial: Trial,
}

impl Search {
    /// `None` unless the row fails.
    pub(super) fn advise(&self, finding: &Finding, limits: &Limits, reached: &AtomicU64) -> Result<Option<Advice>> {
        let Some(threshold) = finding.first_failure() else { return Ok(None) };
        let modest = Size(threshold.0.clone().max(2.into()) * GAIN);
        let once = Size::from(self.the_task().largest_size().unwrap_or(0));
        let goal = self.end().unwrap_or(modest.clone().max(once));
        let trials = Trials::new(self, &goal, limits, reached)?;
        if let Some(unwatched) = trials.unwatched(finding)?.filter(|other| other.finding.reaches(threshold.clone())) {
            return Ok(Some(Advice { goal, unwatched: Some(unwatched), ..Advice::default() }));
        }
        let overflows = matches!(finding.cause, Some(Cause::Overflow | Cause::Weights));
        let moved_point = if overflows { trials.move_point(&goal)? } else { None };

        let overflow_in = |trial: &Trial| {
            let moved = self.at(trial.precision.clone()).bounded(Some(goal.clone()));
            moved.overflow_on_data(&*moved.own_tape()?, &limits.start(reached))
        };
        let still_overflows = moved_point.as_ref().map(overflow_in).transpose()?.flatten();
        let (parts, rungs) = (self.parts(), ladder(self)?);
        let alone = trials.widen_each(&rungs, &parts, &goal)?;
        let mut climbed = trials.climb(&rungs, &parts, &alone, &goal)?;
        // How far a search that ran out of time got depends on the clock, so it sets no aim beyond the modest one.
        let aim_of = |trial: &Trial| match &trial.finding.outcome {
            Outcome::Stopped { holds_to, .. } if *holds_to < goal => holds_to.clone().min(modest.clone()),
            _ => trial.finding.holds_to().map_or(goal.clone(), |size| size.min(goal.clone())),
        };
        let aim = climbed.iter().map(|climbed| &climbed.trial).chain(&alone).map(aim_of).max();
        // Short of the goal, the last few sizes before the model's own limit are luck, and not worth any bits.
        let aim = aim
            .filter(|aim| aim >= threshold)
            .map(|aim| if aim < goal { nearly(&aim).max(threshold.clone()) } else { aim });
        let remedy = aim.map(|aim| trials.cheapest(&climbed, &aim)).transpose()?.flatten();
        let remedy = remedy.map(|remedy| trials.look_on(remedy)).transpose()?;
        let rounding = trials.other_rounding(&goal)?.filter(|trial| reaches(trial, threshold));
        let widest = climbed.pop().map(|climbed| climbed.trial);
        let widened = remedy.as_ref().filter(|remedy| reaches(remedy, &goal));
        let stochastic = trials.stochastic(widened.map(|remedy| &remedy.precision), &goal)?;
        let scaled = trials.scaled(widened.map(|remedy| &remedy.precision), &goal)?;
        let parts = widened.map(|remedy| remedy.widened.clone()).unwrap_or_default();
        let scaled = scaled.map(|trial| Trial { widened: parts, ..trial });
        Ok(Some(Advice {
            goal,
            moved_point,
            still_overflows,
            alone,
            widest,
            remedy,
            rounding,
            stochastic,
            scaled,
            unwatched: None,
        }))
    }
}

impl Trials<'_> {
    fn unwatched(&self, finding: &Finding) -> Result<Option<Unwatched>> {
        let others = finding.zero_reference.iter().flat_map(|variable| self.row.watched_without(variable));
        let watch = others.map(str::to_owned).collect_vec();
        if watch.is_empty() {
            return Ok(None);
        }
        let mut search = self.row.clone();
        search.options.watch.clone_from(&watch);
        let finding = self.run(search, self.row.end().map_or(Extent::Glance(None), Extent::To))?;
        Ok(Some(Unwatched { watch, finding }))
    }

    /// A trial that widens nothing.
    fn reshape(&self, precision: Precision, goal: &Size) -> Result<Trial> {
        let finding = self.search(&precision, Extent::To(goal.clone()))?;
        let format = precision.name_of(precision.format).unwrap_or_default().to_owned();
        Ok(Trial { widened: Vec::new(), format, precision, finding })
    }

    /// Trades as few fraction bits for integer bits as will reach the goal.
    fn move_point(&self, goal: &Size) -> Result<Option<Trial>> {
        let old = &self.row.precision;
        for places in 1..=MOST_PLACES {
            let precision = old.with_point_moved(places)?;
            if precision.to_string() == old.to_string() {
                break;
            }
            let trial = self.reshape(precision, goal)?;
            if reaches(&trial, goal) {
                return self.look_on(trial).map(Some);
            }
        }
        Ok(None)
    }

    fn widen(&self, rung: &Rung, parts: &[Part<'_>], extent: Extent) -> Result<Trial> {
        let precision = rung.widen(self.row, parts)?;
        let finding = self.search(&precision, extent)?;
        let widened = parts.iter().map(|part| part.name().to_owned()).collect();
        Ok(Trial { widened, format: rung.name.clone(), precision, finding })
    }

    fn widen_to(&self, rung: &Rung, parts: &[Part<'_>], goal: &Size) -> Result<Trial> {
        self.widen(rung, parts, Extent::To(goal.clone()))
    }

    /// Each part alone, in the first format that is wider than its own.
    fn widen_each(&self, rungs: &[Rung], parts: &[Part<'_>], goal: &Size) -> Result<Vec<Trial>> {
        let row = self.row;
        let rung_of = |&part| Some((rungs.iter().find(|rung| rung.widens(part, row))?, part));
        let singles = parts.iter().filter_map(rung_of).collect_vec();
        let widen = |&(rung, part): &(&Rung, Part<'_>)| {
            let trial = self.widen(rung, &[part], Extent::To(goal.clone()))?;
            self.look_on(trial)
        };
        // A search of words has all the threads to itself. One of a signal can use only one.
        match row.the_task().signal() {
            Some(_) => singles.par_iter().with_max_len(1).map(widen).collect(),
            None => singles.iter().map(widen).collect(),
        }
    }

    /// Widens every part, rung by rung, until that reaches the goal or gets no verdict.
    fn climb<'p>(
        &self,
        rungs: &'p [Rung],
        parts: &[Part<'p>],
        alone: &[Trial],
        goal: &Size,
    ) -> Result<Vec<Climbed<'p>>> {
        let mut climbed = Vec::<Climbed<'_>>::new();
        for rung in rungs {
            let parts = parts.iter().copied().filter(|&part| rung.widens(part, self.row)).collect_vec();
            if parts.is_empty() {
                continue;
            }
            // If one part will do, all of them need not be tried, which may take far longer.
            let cure = alone.iter().find(|trial| trial.format == rung.name && reaches(trial, goal));
            if let Some(&part) = cure.and_then(|cure| parts.iter().find(|part| cure.widened == [part.name()])) {
                let trial = self.widen_to(rung, &[part], goal)?;
                if reaches(&trial, goal) {
                    climbed.push(Climbed { rung, parts: vec![part], trial });
                    break;
                }
            }
            // Once more bits have gained next to nothing, the limit is most likely the model's own.
            let is_level = matches!(climbed.as_slice(), [.., lower, upper]
                if upper.trial.finding.holds_to().is_some_and(|size| reaches(&lower.trial, &nearly(&size))));
            let extent = if is_level { Extent::Glance(Some(goal.clone())) } else { Extent::To(goal.clone()) };
            let trial = self.widen(rung, &parts, extent)?;
            let is_stopped = trial.finding.is_stopped();
            let is_enough = reaches(&trial, goal);
            if !(is_stopped && is_level) {
                climbed.push(Climbed { rung, parts, trial });
            }
            if is_stopped || is_enough {
                break;
            }
        }
        Ok(climbed)
    }

    /// At the lowest rung where any parts reach `aim`, as few as can be found that do.
    fn cheapest(&self, climbed: &[Climbed<'_>], aim: &Size) -> Result<Option<Trial>> {
        for all in climbed {
            // One part may do where all do not: a narrow gate can round to exactly 1.
            for &part in &all.parts {
                let trial = self.widen_to(all.rung, &[part], aim)?;
                if reaches(&trial, aim) {
                    return Ok(Some(trial));
                }
            }
            if reaches(&all.trial, aim) {
                let forward = self.prune(all, all.parts.iter(), aim)?;
                let backward = self.prune(all, all.parts.iter().rev(), aim)?;
                return Ok([backward, forward].into_iter().min_by_key(|trial| trial.widened.len()));
            }
        }
        Ok(None)
    }

    /// Drops each part, in `order`, that the rest can do without.
    fn prune<'p>(&self, all: &Climbed<'p>, order: impl Iterator<Item = &'p Part<'p>>, aim: &Size) -> Result<Trial> {
        let mut kept = all.parts.clone();
        let mut best = all.trial.clone();
        for dropped in order {
            let rest = kept.iter().copied().filter(|part| part != dropped).collect_vec();
            if rest.len() > 1 {
                let trial = self.widen_to(all.rung, &rest, aim)?;
                if reaches(&trial, aim) {
                    kept = rest;
                    best = trial;
                }
            }
        }
        Ok(best)
    }

    fn other_rounding(&self, goal: &Size) -> Result<Option<Trial>> {
        let old = &self.row.precision;
        if old.format.rounding == Rounding::NearestEven && old.format.overflow != Overflow::Wrap {
            return Ok(None);
        }
        let base = old.name_of(old.format).and_then(|name| name.split(':').next()).unwrap_or_default();
        // `ap_fixed` has other defaults, which modifiers override.
        let is_plain =
            |format: Format| format == Format::of(format.family) || !matches!(format.family, Family::Fixed(_));
        let format = if is_plain(base.parse()?) { base.to_owned() } else { format!("{base}:rne:sat") };
        self.look_on(self.reshape(old.based_on(&format)?, goal)?).map(Some)
    }
}
