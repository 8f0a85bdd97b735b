//! Finds the formats of fewest bits that hold up to a row's last size.
//!
//! More bits are not always better, so no format is taken to fail because another did.

use clap::ValueEnum;
use itertools::Itertools;

use super::mix::{Held, Mixer, Scope};
use super::survey::Survey;
use super::trials::{Candidate, Trials};
use crate::base::error::Result;
use crate::number::{Precision, stochastic_name};
use crate::search::Search;

/// `+fused` is taken if it saves this share of the bits.
const WORTH_FUSING: f64 = 0.1;
/// A mix gives up on a saving of less than this share of the price of an option.
const LEAST_GAIN: f64 = 0.25;

/// The formats that `minimize` tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Family {
    /// eXmY
    Float,
    /// qI.F
    Fixed,
}

impl Family {
    /// Its formats of `width` bits, by rising significant bits.
    pub(crate) fn formats(self, width: u32) -> Vec<String> {
        match self {
            Self::Float => {
                let exponents = (2..=20).rev().filter(|exponent| exponent + 1 < width);
                exponents.map(|exponent| format!("e{exponent}m{}", width - 1 - exponent)).collect()
            }
            Self::Fixed => (0..width).map(|fraction| format!("q{}.{fraction}", width - 1 - fraction)).collect(),
        }
    }
}

/// The first of those that get furthest.
pub fn furthest(candidates: impl IntoIterator<Item = Candidate>) -> Option<Candidate> {
    candidates
        .into_iter()
        .reduce(|best, next| if next.finding.holds_to() > best.finding.holds_to() { next } else { best })
}

pub enum Minimum {
    /// The rows of fewest bits that hold, cheapest first.
    Holds(Vec<Candidate>),
    /// Nothing holds. This is the cheapest of those that get furthest.
    Best(Box<Candidate>),
}

/// Tries rows.
pub trait Bench {
    fn try_all(&mut self, rows: Vec<Search>) -> Result<Vec<Candidate>>;

    fn is_out_of_time(&self) -> bool;
}

/// The formats to try. There is at least one.
pub struct Formats {
    pub families: Vec<Family>,
    /// In rising order.
    pub widths: Vec<u32>,
}

/// What `--mixed` has found.
pub struct Mixed {
    pub candidate: Candidate,
    /// Whether it has some more bits than the cheapest that held, for signals that it has not seen.
    pub has_reserve: bool,
}

impl Formats {
    pub fn names(&self, width: u32) -> impl Iterator<Item = String> {
        self.families.iter().flat_map(move |family| family.formats(width))
    }

    /// Tries `row` in each format.
    pub fn uniform(&self, row: &Search, bench: &mut impl Bench) -> Result<Minimum> {
        let rows = |width: &u32| self.names(*width).map(|format| row.at(format.parse()?).checked()).try_collect();
        Ok(first_to_hold(self.widths.iter().map(rows), bench)?.expect("there is a format to try"))
    }

    /// The cheapest mix of these formats that is found to hold, unless that is `start`, whose modes it has.
    pub fn mixed(&self, start: &Candidate, trials: &Trials<'_>) -> Result<Option<Mixed>> {
        let survey = Survey::take(&trials.row, &trials.budget())?;
        if trials.is_out_of_time() {
            return Ok(None);
        }
        // A mix that needs far wider formats than one that holds would be slow to run, and no gain.
        let widest =
            start.search.precision.format.width().filter(|_| start.holds()).map_or(u32::MAX, |width| 2 * width + 8);
        let names =
            self.widths.iter().filter(|width| **width <= widest).flat_map(|width| self.names(*width)).collect_vec();
        let bits = |candidate: &Candidate| candidate.search.footprint().total().unwrap_or(u64::MAX);
        let rival = start.holds().then(|| bits(start));
        let mixer = |base: &Precision| Mixer::new(trials, base, &survey, Scope::Any(&names));
        let search = |mut mixer: Mixer<'_>, start: Option<&Candidate>| -> Result<Option<(Held, Option<Held>)>> {
            trials.renew();
            start.map(|start| mixer.start_from(start)).transpose()?;
            mixer.follow_survey()?;
            mixer.descend(LEAST_GAIN)?;
            mixer.trade()?;
            let Some(best) = mixer.best()? else { return Ok(None) };
            let reserved = mixer.with_reserve(&best, rival)?;
            Ok(Some((best, reserved)))
        };

        let base = &start.search.precision;
        let plain = mixer(base)?;
        let foretold = plain.foretold_bits().unwrap_or(f64::INFINITY);
        let mut found = search(plain, Some(start))?;
        if let Some(fused) =
            start.search.fused().filter(|_| !trials.is_out_of_time()).as_ref().map(mixer).transpose()?
        {
            let is_promising = fused.foretold_bits().is_some_and(|bits| bits < (1.0 - WORTH_FUSING) * foretold);
            if found.is_none() || (is_promising && trials.row.the_task().signal().is_some()) {
                let bound = found.as_ref().map_or(f64::INFINITY, |found| (1.0 - WORTH_FUSING) * found.0.written.cost);
                found = search(fused, None)?.filter(|fused| fused.0.written.cost < bound).or(found);
            }
        }
        let stochastic = base.based_on(&stochastic_name(base.name_of(base.format).unwrap_or_default()));
        if let Some(base) = stochastic
            .ok()
            .filter(|base| found.is_none() && !trials.is_out_of_time() && trials.at(base).checked().is_ok())
        {
            found = search(mixer(&base)?, None)?;
        }

        let is_gain = |held: &Held| rival.is_none_or(|rival| bits(&held.candidate) < rival);
        Ok(found.filter(|found| is_gain(&found.0)).map(|(best, reserved)| match reserved {
            Some(reserved) => Mixed { candidate: reserved.candidate, has_reserve: true },
            None => Mixed { candidate: best.candidate, has_reserve: false },
        }))
    }
}

/// Tries `row` at each of `precisions`, the cheapest first. With `tries_all` it goes on past those that hold.
pub fn among(row: &Search, precisions: &[Precision], tries_all: bool, bench: &mut impl Bench) -> Result<Minimum> {
    let cost = |row: &Search| row.footprint().cost();
    let mut rows: Vec<Search> = precisions.iter().map(|precision| row.at(precision.clone()).checked()).try_collect()?;
    rows.sort_by_cached_key(cost);
    let batches = rows.chunk_by(|a, b| tries_all || cost(a) == cost(b));
    let mut minimum = first_to_hold(batches.map(|batch| Ok(batch.to_vec())), bench)?.expect("the list has a precision");
    if let Minimum::Holds(held) = &mut minimum {
        let least = cost(&held[0].search);
        held.retain(|candidate| cost(&candidate.search) == least);
    }
    Ok(minimum)
}

/// Tries batch after batch, until one has a row that holds. `None` if there are no rows.
fn first_to_hold(
    batches: impl Iterator<Item = Result<Vec<Search>>>,
    bench: &mut impl Bench,
) -> Result<Option<Minimum>> {
    let mut best = None;
    for batch in batches {
        let (held, others): (Vec<_>, Vec<_>) = bench.try_all(batch?)?.into_iter().partition(Candidate::holds);
        if !held.is_empty() {
            return Ok(Some(Minimum::Holds(held)));
        }
        best = furthest(best.into_iter().chain(others));
        if bench.is_out_of_time() && best.is_some() {
            break;
        }
    }
    Ok(best.map(|best| Minimum::Best(Box::new(best))))
}
