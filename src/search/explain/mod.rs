//! Why a row fails, and what would mend it.

mod blame;
mod census;
mod departure;
mod growth;
mod ladder;

mod remedy;
mod replay;
mod source;
mod stride;
mod trend;
mod trial;

use std::sync::atomic::AtomicU64;

pub use blame::Blame;
pub use census::{Census, Summary};
pub use departure::{Departure, Sign};
pub use growth::{Estimate, Growth, Limit};
pub use remedy::{Advice, Unwatched};
pub use replay::{Element, Input, Replay};
pub use source::{Origin, Rounded};
pub use stride::Counter;
pub use trend::Pace;
pub use trial::Trial;

use super::{Cause, Finding, Limits, Outcome, Search};
use crate::error::{Place, Result};
use crate::task::{Signal, Word};
use stride::Strides;

/// The largest size of the word that is shown for a row with no witness.
const SAMPLE: u64 = 1000;

pub struct Explanation {
    pub search: Search,
    pub finding: Finding,
    /// The run on the witness, or else on a member that passes. `None` if it is too long to follow.
    pub story: Option<Story>,
    /// For a signal, whether the row fails or not.
    pub census: Option<Census>,
    /// For a row that fails.
    pub advice: Option<Advice>,
}

pub struct Story {
    pub replay: Replay,
    pub counters: Vec<Counter>,
    pub departure: Option<Departure>,
    /// The roundings that did most to bring the departure about, the worst first.
    pub blames: Vec<Blame>,
}

impl Search {
    pub(crate) fn explain(&self, limits: Limits, reached: &AtomicU64) -> Result<Explanation> {
        if let Some(signal) = self.the_task().signal() {
            return self.explain_signal(signal, limits, reached);
        }
        let finding = self.diagnosed(&self.tape()?, &limits.start(reached))?;
        let replay = self.word_of(&finding)?.map(|word| Replay::new(self, word, limits)).transpose()?;
        let story = replay.flatten().map(|replay| Story::new(replay, finding.cause)).transpose()?;
        let advice = self.advise(&finding, limits, reached)?;
        Ok(Explanation { search: self.clone(), finding, story, census: None, advice })
    }

    fn explain_signal(&self, signal: &Signal, limits: Limits, reached: &AtomicU64) -> Result<Explanation> {
        let tape = self.tape()?;
        let finding = self.diagnosed(&tape, &limits.start(reached))?;
        let searched = finding.first_failure().cloned().or(finding.holds_to()).map_or(0, |size| size.saturated());
        let mut story = Story::new(Replay::of_signal(self, tape, searched), finding.cause)?;

        // A signal that repeats for ever is followed as far as the search went, and at least once through.
        let steps = self.end().map_or(searched.max(signal.steps), |end| end.saturated());

        let census = Census::take(&story.replay, self.samples(signal, steps), &limits.start(reached))?;

        story.replay.input = Input::Signal(census.steps.max(searched));
        let advice = self.advise(&finding, limits, reached)?;
        Ok(Explanation { search: self.clone(), finding, story: Some(story), census: Some(census), advice })
    }

    fn word_of(&self, finding: &Finding) -> Result<Option<Word>> {
        if let Outcome::Fails { size, witness } = &finding.outcome {
            let alphabet = &self.model.0.alphabet;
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

impl Story {
    fn new(replay: Replay, cause: Option<Cause>) -> Result<Self> {
        // Strides go by the symbol. On a signal, the census finds what grows.
        let strides = replay.input.word().map(|_| Strides::of(&replay)).unwrap_or_default();
        // Where the reference is wrong too, the distance from it explains nothing.
        let found =
            cause.filter(|cause| *cause != Cause::Model).and_then(|cause| departure::find(&replay, &strides, cause));
        let blames = found.as_ref().map(|(departure, steps)| blame::assign(&replay, departure, steps)).transpose()?;
        let (departure, blames) = (found.map(|found| found.0), blames.unwrap_or_default());
        replay.check()?;
        Ok(Self { replay, counters: strides.counters, departure, blames })
    }
}
