//! What happens on the way to a failure: the counters, the departure, and what is to blame for it.

use super::blame::{self, Blames};
use super::departure::{self, Departure};
use super::mismatch::{Against, OtherEquation};
use super::replay::Replay;
use super::stride::{Counter, Strides};
use crate::base::error::Result;
use crate::exec::Abort;
use crate::search::{Budget, Cause, Finding, Stop};

pub struct Story {
    pub replay: Replay,
    pub counters: Vec<Counter>,
    pub departure: Option<Departure>,
    pub blames: Blames,
    pub other_equation: Option<OtherEquation>,
    pub against: Option<Against>,
}

impl Story {
    pub(super) fn unless_stopped(replay: Replay, finding: &Finding, budget: &Budget<'_>) -> Result<Option<Self>> {
        match Self::new(replay, finding, budget) {
            Ok(story) => Ok(Some(story)),
            Err(abort) => Stop::of(abort).map(|_| None),
        }
    }

    fn new(replay: Replay, finding: &Finding, budget: &Budget<'_>) -> Result<Self, Abort> {
        // Strides go by the symbol. On a signal, the census finds what grows.
        let strides = if replay.input.word().is_some() { Strides::of(&replay)? } else { Strides::default() };
        // Where the reference is wrong too, the distance from it explains nothing.
        let cause = finding.cause.filter(|cause| *cause != Cause::Model || replay.search.criterion.watches());
        let found = cause.map(|cause| departure::find(&replay, &strides, cause)).transpose()?.flatten();
        let (counters, blames) = (strides.counters, Blames::default());
        let mut story = Self { replay, counters, departure: None, blames, other_equation: None, against: None };
        if let Some((cause, (departure, steps))) = cause.zip(found) {
            let replay = &story.replay;
            story.against = Against::find(replay, finding, &departure, budget)?;
            if story.against.as_ref().is_none_or(|against| against.is_own_fault) {
                story.blames = blame::assign(replay, &departure, &steps, cause)?;
            }
            if cause == Cause::Model {
                story.other_equation = OtherEquation::find(replay, &steps)?;
            }
            story.departure = Some(departure);
        }
        Ok(story)
    }
}
