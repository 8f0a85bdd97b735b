//! Says why a witness fails, by running it again.

mod again;
mod mishap;

use self::mishap::Mishaps;
use super::effort::MOST_OPERATIONS;
use super::finding::{Failure, Finding, Leaving};
use super::patterns::{Cycle, Orbits};
use super::proof::{self, Orbit};
use super::{Budget, Cause, Search, Size, Stop};
use crate::base::error::Result;
use crate::exec::{self, Arithmetic, Job, Program};
use crate::judge::{Criterion, Departed, Rung, Tolerance};
use crate::number::{Family, Format, Precision, Role};
use crate::tape::Tape;
use crate::task::Pattern;

/// The most operations for which rationals, and not floats, stand for "any precision".
const SHORT_RUN: usize = 200_000;

/// A cause, and a line about it for people.
type Diagnosis = (Cause, String);

fn too_long() -> Diagnosis {
    (Cause::Unknown, "the input is too long to run again".to_owned())
}

/// One witness, as its cause is sought.
struct Inquest<'a> {
    search: &'a Search,
    failure: &'a Failure,
    departed: Option<Departed>,
    budget: &'a Budget<'a>,
}

impl Search {
    /// Adds the cause to a `finding` that fails. On a signal, this is a search of the one recording that does.
    pub(super) fn diagnose(&self, mut finding: Finding, failure: &Failure, budget: &Budget<'_>) -> Result<Finding> {
        let budget = &budget.with_grace();
        let is_signal = self.the_task().signal().is_some();
        if self.the_task().is_random() && failure.word.len() != failure.size {
            let (cause, detail) = too_long();
            return Ok(Finding { cause: Some(cause), detail, ..finding });
        }
        let judges_steps = self.criterion.compares() || !self.model.0.graph.assertions.is_empty();
        let departed = match &failure.departed {
            None if judges_steps && !is_signal => self.judge_again(failure, budget)?.1,
            known => known.clone(),
        };
        if departed.is_some() || is_signal {
            let element = departed.as_ref().and_then(|departed| departed.element.clone());
            finding.leaving = Some(Leaving {
                recording: if is_signal { self.recordings().start } else { 0 },
                step: departed.as_ref().map_or(failure.size.clone(), |departed| departed.step.clone()),
                element: element.map(|(variable, element, _)| (variable, element)),
                expected: departed.as_ref().and_then(|departed| departed.expected.clone()),
                text: departed.as_ref().map(|departed| departed.text.clone()).unwrap_or_default(),
            });
        }
        let inquest = Inquest { search: self, failure, departed, budget };
        let (cause, mut detail) = inquest.cause()?;
        if let Some(Departed { has_zero_reference: true, element: Some((variable, ..)), .. }) = inquest.departed
            && cause == Cause::Rounding
        {
            let way_out = match self.watched_without(&variable).as_slice() {
                [] => "give `--tolerance` as a distance".to_owned(),
                others => format!("try `--watch {}`", others.join(",")),
            };
            detail +=
                &format!("; the reference of {variable} is 0 so far, and a share of 0 allows no error: {way_out}");
            finding.zero_reference = Some(variable);
        }
        Ok(Finding { cause: Some(cause), detail, ..finding })
    }

    /// The watched variables other than this one.
    pub(crate) fn watched_without(&self, variable: &str) -> Vec<&str> {
        self.watched().into_iter().filter(|name| *name != variable).collect()
    }

    /// How the state collapses, if it does by the size after the failure. `watched` is the register to name.
    fn collapse(
        &self,
        tape: &Tape,
        failure: &Failure,
        watched: Option<usize>,
        budget: &Budget<'_>,
    ) -> Result<Option<String>, Stop> {
        let mut search = self.clone().criterion(Criterion::Collapse).max(Size(failure.size.clone() + 1));
        (search.options.min, search.options.tolerance, search.cleared) = (None, None, 0);
        let Some(words) = search.words().filter(|_| !tape.is_stochastic()) else { return Ok(None) };
        let known = (self.criterion == Criterion::Collapse).then(|| failure.clone());
        let describe = |cycle: Option<Cycle>| {
            cycle.map_or("the state repeats but for the sign of a zero".to_owned(), |cycle| {
                cycle.describe(&tape.runs[0], watched)
            })
        };
        if failure.size > proof::SHORT && proof::is_possible(tape) {
            let last = failure.size.clone() + 1;
            let proved = || {
                let found = known.clone().map_or_else(
                    || proof::first_repeat(tape, words, (1, Some(&last)), budget),
                    |known| Ok(Some(known)),
                );
                let Some(member) = found?.and_then(|found| found.pattern) else { return Ok(None) };
                Orbit::follow(tape, &words.patterns[member], Some(&last), budget).map(|orbit| orbit.cycle())
            };
            if let Ok(cycle) = proved() {
                return Ok(cycle.map(|cycle| describe(Some(cycle))));
            }
        }
        if failure.word.len().max(failure.size.clone()) * tape.cost() > MOST_OPERATIONS {
            return Err(Stop::OutOfReach);
        }
        let search_again = || search.reach(budget).map_or(Err(Stop::TooLarge), |reach| reach.failure);
        let found = known.map_or_else(search_again, |known| Ok(Some(known)))?.filter(|found| !found.is_invalid);
        let Some((member, size)) = found.and_then(|found| found.pattern.zip(found.size.to_u64())) else {
            return Ok(None);
        };
        let job = Describe { members: words.patterns, member, size, budget };
        exec::run(tape, self.settings(budget), job).map(describe).map(Some)
    }
}

impl Inquest<'_> {
    /// The first cause that applies.
    fn cause(&self) -> Result<Diagnosis> {
        let Self { search, failure, budget, .. } = *self;
        let own = search.own_tape()?;
        let cannot_hold = |what: String| format!("the format cannot hold {what}");
        if let Some(weights) = own.runs[0].overflowed_weight_names()
            && self.passes_with(Format::without_overflow)? != Some(false)
        {
            return Ok((Cause::Weights, cannot_hold(weights)));
        }
        let mishaps = match search.the_task().signal() {
            Some(_) => search.signal_mishaps(
                &own,
                search.samples(search.recordings().start, failure.size.to_u64_wrapping()),
                budget,
            )?,
            None => search.mishaps(&own, &failure.word, MOST_OPERATIONS / own.cost(), budget),
        };
        let elsewhere = "the readout or the reference has a result that its format cannot hold";
        let nan = mishaps.nan.clone().or(failure.is_invalid.then(|| elsewhere.to_owned()));
        if self.may_lack_reference()
            && let Some((Cause::Model, detail)) = self.model_or_rounding()?
        {
            return Ok((
                Cause::Model,
                nan.filter(|_| failure.is_invalid).map_or(detail.clone(), |nan| format!("{nan}; {detail}")),
            ));
        }
        if let Some(nan) = nan {
            return Ok((Cause::Nan, nan));
        }
        let has_overflowed = mishaps.state_overflow.is_some();
        let range = self.blame_range(own.runs[0].overflowed_literal_names().map(cannot_hold), mishaps)?;
        if let Some(diagnosis @ (Cause::Overflow | Cause::Underflow, _)) = range {
            return Ok(diagnosis);
        }
        if search.the_task().signal().is_none() {
            let states = search.model.0.tape_of_states(&search.params, &search.precision)?;
            let watched = self.departed.as_ref().and_then(|departed| Some(departed.element.as_ref()?.2));
            let watched = watched.filter(|&register| register < states.state.len);
            match search.collapse(&states, failure, watched, budget) {
                Ok(Some(collapse)) if !has_overflowed || self.collapses_without_overflow()? => {
                    return Ok((Cause::Collapse, collapse));
                }
                Err(_) if search.criterion == Criterion::Collapse => return Ok((Cause::Collapse, String::new())),
                Err(Stop::Timeout | Stop::OutOfReach) => return Ok(too_long()),
                _ => {}
            }
        }
        match range {
            Some(unknown) => Ok(unknown),
            None => Ok(self.model_or_rounding()?.unwrap_or_else(too_long)),
        }
    }

    /// `overflow` or `underflow`, if the witness passes without that; or `unknown`. `literals` tells of any that overflow.
    fn blame_range(&self, literals: Option<String>, mishaps: Mishaps) -> Result<Option<Diagnosis>> {
        // A start value or a gate's argument often saturates and does no harm, so what a state has met comes first.
        let seen = mishaps.state_overflow.or(literals).or(mishaps.any_overflow);
        let overflow = seen.or((!mishaps.is_complete).then(|| "a result overflows its format".to_owned()));
        let mut unknown = None;
        if let Some(overflow) = &overflow {
            match self.passes_with(Format::without_overflow)? {
                Some(true) => return Ok(Some((Cause::Overflow, overflow.clone()))),
                Some(false) => {}
                None => unknown = Some(too_long()),
            }
        }
        let precision = self.search.pinned();
        if !precision.formats().any(|format| matches!(format.family, Family::Float(_))) {
            return Ok(unknown);
        }
        // If lower exponents change anything, something has underflowed.
        if self.passes_with(Format::without_underflow)? == Some(true) {
            return Ok(Some((Cause::Underflow, self.after_departure("it passes with lower exponents"))));
        }
        Ok(match overflow {
            Some(overflow)
                if self.passes_with(|format| format.without_overflow().without_underflow())? == Some(true) =>
            {
                Some((Cause::Overflow, format!("{overflow}, and other results underflow")))
            }
            _ => unknown,
        })
    }

    /// An overflow that is not to blame may be all that stops a state from changing.
    fn collapses_without_overflow(&self) -> Result<bool> {
        let search = self.search.at(self.search.pinned().with_each_format(Format::without_overflow));
        let states = search.model.0.tape_of_states(&search.params, &search.precision)?;
        Ok(!matches!(search.collapse(&states, self.failure, None, self.budget), Ok(None)))
    }

    /// Whether the true values may be NaN too.
    fn may_lack_reference(&self) -> bool {
        let is_invalid = self.failure.is_invalid && self.search.criterion.watches();
        is_invalid || self.departed.as_ref().is_some_and(|departed| departed.has_no_reference)
    }

    /// `None` if the witness is too long to tell which.
    fn model_or_rounding(&self) -> Result<Option<Diagnosis>> {
        let search = self.search;
        let rounding = || Some((Cause::Rounding, self.after_departure("")));
        let is_recorded = search.against.as_ref().is_some_and(|against| against.recorded().is_some());
        if is_recorded
            && search.criterion == Criterion::Drift
            && search.options.tolerance.as_ref().is_some_and(Tolerance::is_zero)
        {
            // No precision but the device's own can be expected to give its bits.
            let hint = "the device rounds elsewhere, or its file has too few digits";
            return Ok(Some((Cause::Rounding, self.after_departure(hint))));
        }
        let is_own_yardstick = search.against.is_none() && search.model.0.graph.reference.is_none();
        let breaks_assertion = self.departed.as_ref().is_some_and(|departed| departed.element.is_none());
        if search.criterion.compares() && is_own_yardstick && !breaks_assertion && !self.may_lack_reference() {
            return Ok(rounding());
        }
        let wide = self.wide_precision();
        let passes = search.passes_in(wide.clone(), self.failure, self.budget)?;
        // A precision may overrule any pin, so what passes without them fails by their rounding. But a table is the model's.
        let has_pins = wide.role == Role::Given && !search.model.0.pins.settings.is_empty();
        if passes == Some(false)
            && has_pins
            && search.model.0.graph.table_indices(&search.pinned()).is_empty()
            && search.passes_in(wide.clone().in_role(Role::Final), self.failure, self.budget)? == Some(true)
        {
            return Ok(rounding());
        }
        let wide = if wide.format.stand_in.is_some() { "real arithmetic".to_owned() } else { wide.to_string() };
        let judges_words = self.departed.is_none() && !search.criterion.judges_steps();
        Ok(match passes {
            Some(true) if judges_words => Some((Cause::Rounding, format!("{wide} gets this word right"))),
            Some(false) if judges_words => Some((Cause::Model, format!("{wide} gets this word wrong too"))),
            None if judges_words => Some((Cause::Unknown, format!("the word is too long to run in {wide}"))),
            Some(true) => rounding(),
            Some(false) => Some((Cause::Model, self.after_departure(&format!("{wide} fails too")))),
            None => None,
        })
    }

    /// What stands for "any precision". A step is judged in the model's own equations, and a word in those of its reference.
    fn wide_precision(&self) -> Precision {
        let (search, graph) = (self.search, &self.search.model.0.graph);
        let steps = self.failure.word.len().max(self.failure.size.clone());
        let may_jump = graph.has_jumps() && steps * graph.operations() <= SHORT_RUN;
        let wide = search.on_rung(if may_jump { Rung::Rational(0) } else { Rung::Wide }).reference();
        // What an integer kernel approximates is part of how it rounds, and no fault of the network.
        let is_own = (self.departed.is_some() || search.criterion.judges_steps()) && !search.is_quantised();
        if is_own { wide.in_role(Role::Given) } else { wide }
    }

    /// Whether the witness passes after a `change` to each format. `None` if it is too long to tell.
    fn passes_with(&self, change: impl Fn(Format) -> Format) -> Result<Option<bool>> {
        self.search.passes_in(self.search.pinned().with_each_format(change), self.failure, self.budget)
    }

    fn after_departure(&self, remark: &str) -> String {
        let departure = self.departed.as_ref().map(|departed| departed.text.as_str());
        departure.into_iter().chain(Some(remark).filter(|remark| !remark.is_empty())).collect::<Vec<_>>().join("; ")
    }
}

struct Describe<'a> {
    members: &'a [Pattern],
    member: usize,
    size: u64,
    budget: &'a Budget<'a>,
}

impl Job for Describe<'_> {
    type Output = Result<Option<Cycle>, Stop>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        Orbits { program, members: self.members, budget: self.budget }.cycle(self.member, self.size)
    }
}
