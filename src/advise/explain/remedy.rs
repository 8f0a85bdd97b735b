//! Seeks the cheapest precision in which a row that fails does not.

use itertools::Itertools;

use super::alone::Alone;
use super::fault::Fault;
use super::story::Story;
use super::trial::{Trial, Unwatched};
use crate::advise::lasting::Looped;
use crate::advise::mix::{Held, Mixer, Scope};
use crate::advise::survey::Survey;
use crate::advise::trials::{News, Trials};
use crate::base::error::Result;
use crate::search::effort::GLANCE;
use crate::search::{Cause, Finding, Limits, Search, Size};

/// With no `--max` and no end to the input, a remedy must hold to this many times the threshold.
const GAIN: u32 = 4;

#[derive(Default)]
pub struct Advice {
    /// The size to which a remedy should hold.
    pub goal: Size,
    pub faults: Vec<Fault>,
    /// Whether those take the place of any remedy that is not proved for every size.
    pub is_for_equations: bool,
    pub alone: Alone,
    /// The cheapest that holds to the goal, or if none does, that gets nearly as far as any.
    pub remedy: Option<Trial>,
    /// How that fares on the signal looped, if its error still grows at the end.
    pub looped: Option<Looped>,
    /// If the remedy takes no more bits: the cheapest part that holds when it is widened alone.
    pub wider: Option<Trial>,
    /// If no remedy reaches the goal: every part widened, as far as was tried.
    pub widest: Option<Trial>,
    /// FORMAT rounding to nearest and saturating, if it did not and that holds to the goal or passes the threshold.
    pub rounding: Option<Trial>,
    /// The row with `sr`, if that holds to the goal on several seeds and is no dearer than the remedy.
    pub stochastic: Option<Trial>,
    /// The remedy, or else the row, with a scaled store, if that holds to the goal and is cheaper.
    pub scaled: Option<Trial>,
    /// If the row fails only for watching a variable whose reference is 0. Nothing is widened then.
    pub unwatched: Option<Unwatched>,
    /// Whether `--timeout` has cut the search short.
    pub is_out_of_time: bool,
}

impl Advice {
    /// Of all that hold to the goal.
    pub(super) fn cheapest(&self, row: &Search) -> Option<&Trial> {
        let remedies = [&self.remedy, &self.rounding, &self.stochastic, &self.scaled].into_iter().flatten();
        remedies.filter(|trial| trial.reaches(&self.goal)).min_by_key(|trial| trial.bits(row))
    }
}

impl Search {
    /// `None` unless the row fails.
    pub(super) fn advise(
        &self,
        finding: &Finding,
        story: Option<&Story>,
        limits: &Limits,
        news: News<'_>,
    ) -> Result<Option<Advice>> {
        let Some(threshold) = finding.first_failure() else { return Ok(None) };
        let once = Size::from(self.largest_size().unwrap_or(0));
        let goal = self.end().unwrap_or(Size(threshold.0.clone().max(2.into()) * GAIN).max(once));
        let bounded = |size: &Size| {
            if self.end().as_ref() == Some(size) { self.clone() } else { self.bounded(Some(size.clone())) }
        };
        let trials = Trials::new(bounded(&goal), limits, news)?;
        let mut advice = Advice { goal: goal.clone(), ..Advice::default() };
        advice.unwatched = self.unwatched(finding, &trials)?.filter(|other| other.finding.reaches(threshold.clone()));
        if advice.unwatched.is_some() {
            return Ok(Some(advice));
        }
        advice.faults = Fault::find(self, finding, story, &trials.budget())?;
        advice.is_for_equations = advice.faults.iter().any(|fault| fault.rules_out_widening(self));
        if advice.is_for_equations && advice.faults.iter().any(|fault| matches!(fault, Fault::Grows(..))) {
            return Ok(Some(advice));
        }

        let survey = Survey::take(&trials.row, &trials.budget())?;
        let mut wider = Mixer::new(&trials, &self.precision, &survey, Scope::Wider)?;
        advice.alone = Alone::find(self, &trials, &mut wider)?;
        let is_wrong = finding.cause == Some(Cause::Model);
        (advice.remedy, advice.widest) = self.cheapest(&trials, &survey, wider, is_wrong)?;
        let cures = advice.alone.trials.iter().filter(|trial| trial.reaches(&goal) && !advice.alone.are_layers);
        let mut cure = None;
        for trial in cures.sorted_by_cached_key(|trial| trial.bits(self)) {
            if !trials.overflow_matters(&trials.run(&trial.precision)?)? {
                cure = Some(trial.clone());
                break;
            }
        }
        match &advice.remedy {
            None => advice.remedy = cure,
            Some(remedy) if remedy.widened.is_empty() => {
                advice.wider = cure.filter(|cure| cure.precision.to_string() != remedy.precision.to_string());
            }
            Some(_) => {}
        }

        // Short of the goal, a small gain and the last few sizes before the model's own limit are luck, and not worth any bits.
        let furthest = trials
            .tried()
            .iter()
            .filter(|tried| tried.stop().is_none())
            .filter_map(|tried| tried.finding.holds_to())
            .max();
        if let Some(furthest) =
            furthest.filter(|furthest| advice.remedy.is_none() && furthest.0 >= threshold.0.clone() * 2)
        {
            let aim = Size(furthest.0 * 9 / 10).max(threshold.clone());
            advice.remedy = self.remedy_for(bounded(&aim), limits, news)?;
        } else if let Some(remedy) = &advice.remedy {
            advice.looped = self.at(remedy.precision.clone()).looped(&trials.budget())?;
        }
        if let Some(Looped { search, .. }) =
            advice.looped.as_ref().filter(|looped| looped.finding.first_failure().is_some())
            && let Some(lasting) = self.remedy_for(search.at(self.precision.clone()), limits, news)?
            && let as_given = trials.run(&lasting.precision)?
            && as_given.holds()
        {
            advice.looped =
                Some(Looped { search: search.at(lasting.precision.clone()), finding: lasting.finding.clone() });
            (advice.remedy, advice.wider) = (Some(Trial { finding: as_given.finding, ..lasting }), None);
        }
        advice.remedy = advice.remedy.map(|remedy| remedy.looked_on(self, &trials)).transpose()?;
        let remedy = advice.remedy.as_ref().filter(|remedy| remedy.reaches(&goal));
        // A remedy of the same width leaves these nothing to save, and in a network they take long.
        if remedy.is_none_or(|remedy| !remedy.widened.is_empty()) || trials.is_quick() {
            let enough = if remedy.is_some() { &goal } else { threshold };
            advice.rounding = self.other_rounding(&trials)?.filter(|trial| trial.reaches(enough));
            (advice.stochastic, advice.scaled) = (self.stochastic(remedy, &trials)?, self.scaled(remedy, &trials)?);
        }
        for remedy in
            [&mut advice.remedy, &mut advice.wider, &mut advice.rounding, &mut advice.stochastic, &mut advice.scaled]
        {
            remedy.take_if(|remedy| advice.is_for_equations && remedy.finding.holds_to().is_some());
        }
        advice.is_out_of_time = trials.is_out_of_time();
        Ok(Some(advice))
    }

    /// For the same row with another end.
    fn remedy_for(&self, row: Search, limits: &Limits, news: News<'_>) -> Result<Option<Trial>> {
        let trials = Trials::new(row, limits, news)?;
        let survey = Survey::take(&trials.row, &trials.budget())?;
        let wider = Mixer::new(&trials, &self.precision, &survey, Scope::Wider)?;
        Ok(self.cheapest(&trials, &survey, wider, false)?.0)
    }

    /// A remedy with no more bits, or else with the fewest. If there is none, the widest precision that was run.
    /// If the model `is_wrong`, rounding less is not likely to help, and little is tried.
    fn cheapest(
        &self,
        trials: &Trials<'_>,
        survey: &Survey,
        mut wider: Mixer<'_>,
        is_wrong: bool,
    ) -> Result<(Option<Trial>, Option<Trial>)> {
        let remedy = |held: Held| Some(Trial::of(self, held.written, held.candidate.finding));
        let bases = [Some(self.precision.clone()), self.with_accumulator(), self.fused()];
        for (position, base) in bases.into_iter().enumerate().filter(|_| !is_wrong) {
            let Some(base) = base else { continue };
            let mut same = Mixer::new(trials, &base, survey, Scope::SameWidth)?;
            if position > 0 && !same.is_hopeless() && !trials.is_spent() {
                same.start_from(&trials.run(&base)?)?;
            }
            if position == 0 || !same.is_hopeless() {
                same.swap_formats()?;
                same.follow_survey()?;
            }
            same.descend(0.0)?;
            if let Some(held) = same.best()? {
                let held = if self.is_quantised() { same.nearest(held)? } else { same.sturdier(held)? };
                return Ok((remedy(held), None));
            }
        }
        trials.renew();
        if !is_wrong {
            wider.follow_survey()?;
        }
        let widest = wider.climb()?;
        wider.descend(0.0)?;
        Ok(match wider.best()? {
            Some(held) => (remedy(held), None),
            None => (None, widest.map(|(written, candidate)| Trial::of(self, written, candidate.finding))),
        })
    }

    fn unwatched(&self, finding: &Finding, trials: &Trials<'_>) -> Result<Option<Unwatched>> {
        let others = finding.zero_reference.iter().flat_map(|variable| self.watched_without(variable));
        let watch = others.map(str::to_owned).collect_vec();
        if watch.is_empty() {
            return Ok(None);
        }
        let mut search = self.clone();
        search.options.watch.clone_from(&watch);
        let budget = if self.end().is_some() { trials.budget() } else { trials.budget().with_work(GLANCE) };
        Ok(Some(Unwatched { watch, finding: search.outcome(&budget)? }))
    }
}
