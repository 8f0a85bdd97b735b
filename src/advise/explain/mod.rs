//! Why a row fails, and what would mend it.

mod alone;
mod blame;
mod census;
mod departure;
mod fault;
mod flip;
mod growth;
mod ideal;
mod mismatch;
mod ranges;
mod recordings;
mod remedy;
mod replay;
mod source;
mod stall;
mod story;
mod stride;
mod thrift;
mod trial;

pub use blame::{Blame, Blames, Cancellation};
pub use census::{Census, Summary};
pub use departure::{Departure, Sign};
pub use fault::Fault;
pub use flip::Flip;
pub use growth::{Estimate, Growth, Limit};
pub use mismatch::{Against, OtherEquation};
pub use ranges::{Intermediate, Kind, Ranges};
pub use recordings::Recording;
pub use remedy::Advice;
pub use replay::{Element, Input, Replay};
pub use source::{Origin, Rounded};
pub use stall::{Stall, Stretch};
pub use story::Story;
pub use stride::Counter;
pub use trial::{Trial, Unwatched};

use super::filter::Filter;
use super::lasting::Looped;
pub use super::trend::Pace;
use super::trials::News;

use crate::base::error::{Error, Place, Result};
use crate::exec::{self, Deadline};
use crate::judge::Rung;
use crate::number::Family;
use crate::search::{Budget, Cause, Finding, Limits, Outcome, Search, Size, Stop};
use crate::task::Word;
use crate::task::random::RandomWord;

/// The largest size of the word that is shown for a row with no witness.
const SAMPLE: u64 = 1000;

pub struct Explanation {
    pub search: Search,
    pub finding: Finding,
    /// The end of the signal, if the row holds to that, and it is the signal looped that fails and is explained.
    pub held_to: Option<Size>,
    /// If it holds on the signal looped too.
    pub looped: Option<Looped>,
    pub is_network: bool,
    /// On a signal, if the equations are linear.
    pub filter: Option<Filter>,
    /// If there are several.
    pub recordings: Vec<Recording>,
    /// The run on the witness, or else on a member that passes. `None` if it is too long to follow.
    pub story: Option<Story>,
    /// For a signal, whether the row fails or not.
    pub census: Option<Census>,
    /// On a signal or a witness that is short enough, if anything overflows or comes near it.
    pub ranges: Option<Ranges>,
    /// For a row that fails.
    pub advice: Option<Advice>,
}

impl Search {
    /// With `each_recording`, each that fails gets a remedy of its own too.
    pub(crate) fn explain(&self, each_recording: bool, limits: &Limits, news: News<'_>) -> Result<Explanation> {
        if each_recording {
            self.each_recording()?;
        }
        let budget = limits.start(news.reached);
        let is_signal = self.the_task().signal().is_some();
        let finding = if is_signal { self.find(&budget)? } else { self.diagnosed(&budget)? };
        let looped = self.looped_after(&finding, &limits.start(news.reached))?;
        if let Some(looped) = looped.as_ref().filter(|looped| looped.finding.first_failure().is_some()) {
            return Ok(Explanation { held_to: self.end(), ..looped.search.explain(each_recording, limits, news)? });
        }
        // What is told comes from the reference that settled the verdict. A proof has had rationals.
        let is_proved = finding.proved && finding.first_failure().is_some() && self.criterion.compares();
        let least = if is_proved { Rung::Rational(0) } else { Rung::Wide };
        let explanation = self.on_rung(finding.rung.max(least)).explain_finding(finding, limits, news)?;
        let has_remedies = each_recording && !explanation.advice.as_ref().is_some_and(|advice| advice.is_for_equations);
        Ok(Explanation {
            looped,
            recordings: self.by_recording(has_remedies, &limits.for_stage(), news)?,
            ..explanation
        })
    }

    fn explain_finding(&self, finding: Finding, limits: &Limits, news: News<'_>) -> Result<Explanation> {
        let (limits, reached) = (&limits.for_stage(), news.reached);
        // Of recordings that bring other params than the witness does, nothing is told.
        let recording = finding.leaving.as_ref().map_or(0, |leaving| leaving.recording);
        let stretches = if self.the_task().signal().is_some() { self.by_params() } else { Vec::new() };
        let alike = stretches.iter().find(|search| search.recordings().contains(&recording));
        let is_network = self.is_network();
        let tell = || -> Result<_> {
            let story = match alike {
                Some(alike) => alike.follow_signal(recording, &finding, limits)?,
                None => self.follow_word(&finding, limits)?,
            };
            Ok((self.advise(&finding, story.as_ref(), &limits.for_stage(), news)?, story))
        };
        let measure = || -> Result<_> {
            let census = alike
                .filter(|_| finding.stop() != Some(Stop::Timeout))
                .map(|alike| Census::take(alike, alike.steps_to_follow(&finding), &limits.start(reached)));
            let census = census.transpose()?;
            // Of a network in floats, the blame says enough.
            let is_fixed = self.pinned().formats().any(|format| matches!(format.family, Family::Fixed(_)));
            if is_network && !is_fixed {
                return Ok((None, census));
            }
            Ok((alike.unwrap_or(self).survey(&finding, census.as_ref(), &limits.start(reached))?, census))
        };
        let (told, measured) = rayon::join(tell, measure);
        let ((advice, mut story), (ranges, census)) = (told?, measured?);
        if let Some((story, census)) = story.as_mut().zip(census.as_ref()) {
            let steps = census.last.min(census.steps).max(story.replay.input.steps().to_u64_wrapping());
            story.replay.input = Input::Signal(self.steps_of(recording, steps));
        }
        // A search that is cancelled ends as one that is out of time does, which would mislead here.
        Deadline::new(None, limits.cancel.clone()).check().map_err(|_| Error::interrupted())?;
        let filter =
            alike.map(|alike| alike.on_recording(recording).filter(&limits.start(reached))).transpose()?.flatten();
        let search = self.clone();
        Ok(Explanation {
            search,
            held_to: None,
            looped: None,
            recordings: Vec::new(),
            filter,
            is_network,
            finding,
            story,
            census,
            ranges,
            advice,
        })
    }

    /// The ranges over as much of a signal as the census followed, or over the witness.
    fn survey(&self, finding: &Finding, census: Option<&Census>, budget: &Budget<'_>) -> Result<Option<Ranges>> {
        let has_overflowed = matches!(finding.cause, Some(Cause::Weights | Cause::Overflow | Cause::Nan));
        if let Some(census) = census {
            let has_overflowed = has_overflowed || census.variables.iter().any(|summary| summary.overflows > 0);
            let inputs = self.all_samples(census.last).map(exec::Input::Signal).collect();
            return self.ranges(inputs, has_overflowed, budget);
        }
        match self.word_of(finding)? {
            Some(word) if finding.witness().is_some() && self.can_survey(&word)? => {
                self.ranges(vec![exec::Input::Word(&word)], has_overflowed, budget)
            }
            _ => Ok(None),
        }
    }

    fn follow_word(&self, finding: &Finding, limits: &Limits) -> Result<Option<Story>> {
        let Some(word) = self.word_of(finding)? else { return Ok(None) };
        let Some(replay) = Replay::new(self, word, finding.leaving.clone(), limits)? else { return Ok(None) };
        Story::unless_stopped(replay, finding, &limits.start_quietly())
    }

    /// A signal that repeats for ever is followed as far as the search went, and at least once through.
    fn steps_to_follow(&self, finding: &Finding) -> u64 {
        self.end().map_or(searched(finding).max(self.the_signal().steps), |end| end.saturated())
    }

    fn follow_signal(&self, recording: usize, finding: &Finding, limits: &Limits) -> Result<Option<Story>> {
        let replay =
            Replay::of_signal(&self.on_recording(recording), searched(finding), finding.leaving.clone(), limits)?;
        Story::unless_stopped(replay, finding, &limits.start_quietly())
    }

    fn word_of(&self, finding: &Finding) -> Result<Option<Word>> {
        if let Outcome::Fails { size, witness } = &finding.outcome {
            let alphabet = &self.model.0.alphabet;
            if let Some((automaton, symbols)) = self.the_task().machine().filter(|_| self.the_task().is_random()) {
                let (_, word) = RandomWord::parse(witness)?;
                return word.fits_in_memory().then(|| word.write_out(automaton, symbols)).transpose();
            }
            let Some(words) = self.words() else {
                return Word::parse(&Place::new("witness", witness), alphabet).map(Some);
            };
            // A proof's witness can have counts beyond any that may be typed.
            let patterns = words.patterns.iter().filter(|pattern| pattern.least_size() <= size.saturated());
            return Ok(patterns.map(|pattern| pattern.at(&size.0)).find(|word| word.spell(alphabet) == *witness));
        }
        let size = finding.holds_to().map_or(SAMPLE, |size| size.saturated().min(SAMPLE));
        let member = self.words().and_then(|words| words.patterns.first());
        Ok(member.filter(|member| member.least_size().max(1) <= size).map(|member| member.at(&size.into())))
    }
}

fn searched(finding: &Finding) -> u64 {
    finding.first_failure().cloned().or(finding.holds_to()).map_or(0, |size| size.saturated())
}
