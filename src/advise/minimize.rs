//! Finds the formats of fewest bits that hold up to a row's last size.
//!
//! More bits are not always better, so no format is taken to fail because another did.

use clap::ValueEnum;
use itertools::Itertools;

use super::headroom::Headroom;
use super::part::Part;
use crate::base::error::Result;
use crate::number::Precision;
use crate::search::{Budget, Finding, Outcome, Search, Stop};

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

/// The row at one precision, and how it fared.
#[derive(Clone)]
pub struct Candidate {
    pub search: Search,
    pub finding: Finding,
    /// It is looked into only if the row holds.
    pub headroom: Headroom,
}

impl Candidate {
    /// Tests the headroom that the row asks for, if it holds.
    pub fn new(search: Search, finding: Finding, budget: &Budget<'_>) -> Result<Self> {
        let headroom = match (&finding.outcome, search.options.headroom) {
            (Outcome::Holds(_), Some(bits)) => search.headroom(bits, budget)?,
            _ => Headroom::Enough,
        };
        Ok(Self { search, finding, headroom })
    }

    /// Whether it holds, and with the headroom that was asked for.
    pub fn holds(&self) -> bool {
        matches!(self.finding.outcome, Outcome::Holds(_)) && self.headroom == Headroom::Enough
    }

    /// Why it has no verdict, if it has none.
    pub fn stop(&self) -> Option<Stop> {
        match (&self.finding.outcome, &self.headroom) {
            (Outcome::Stopped { reason, .. }, _) | (_, Headroom::Unknown(reason)) => Some(*reason),
            _ => None,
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
}

/// The formats to try. There is at least one.
pub struct Formats {
    pub families: Vec<Family>,
    /// In rising order.
    pub widths: Vec<u32>,
}

impl Formats {
    fn rows(&self, row: &Search, width: u32, precision: impl Fn(&str) -> Result<Precision>) -> Result<Vec<Search>> {
        let formats = self.families.iter().flat_map(|family| family.formats(width));
        formats.map(|format| row.at(precision(&format)?).checked()).try_collect()
    }

    /// Tries `row` in each format of up to `max_bits`, which must allow one.
    pub fn uniform(&self, row: &Search, max_bits: u32, bench: &mut impl Bench) -> Result<Minimum> {
        let widths = self.widths.iter().take_while(|&&width| width <= max_bits);
        let minimum = first_to_hold(widths.map(|&width| self.rows(row, width, str::parse)), bench)?;
        Ok(minimum.expect("there is a format to try"))
    }

    /// Narrows one variable of a row that holds, or its weights, at a time, until none can be. `None` if none could.
    pub fn mixed(&self, row: &Search, bench: &mut impl Bench) -> Result<Option<Candidate>> {
        let is_free = |part: &Part<'_>| {
            matches!(part, Part::Input(_) | Part::Variable(_) | Part::Weights) && !part.is_pinned(row)
        };
        let parts = row.parts().into_iter().filter(is_free).collect_vec();
        let mut narrowed: Option<Candidate> = None;
        let mut settled = 0;
        // Narrowing one part can free another, so they go round until each has been tried beside all the others.
        for &part in parts.iter().cycle() {
            if settled == parts.len() {
                break;
            }
            match self.narrow(narrowed.as_ref().map_or(row, |narrowed| &narrowed.search), part, bench)? {
                Some(row) => (narrowed, settled) = (Some(row), 1),
                None => settled += 1,
            }
        }
        Ok(narrowed)
    }

    fn narrow(&self, row: &Search, part: Part<'_>, bench: &mut impl Bench) -> Result<Option<Candidate>> {
        let present = part.format(row).width().unwrap_or(0);
        // While a tape has them, the rounded weights are shared by all the rows that are tried.
        let _tape = row.own_tape()?;
        for &width in self.widths.iter().take_while(|&&width| width < present) {
            let rows = self.rows(row, width, |format| row.precision.with(part.name(), format))?;
            if let Some(candidate) = bench.try_all(rows)?.into_iter().find(Candidate::holds) {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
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

/// Whether `row` gives some part fewer bits than `other` does.
pub fn has_narrower_part(row: &Search, other: &Search) -> bool {
    row.parts().into_iter().any(|part| part.format(row).width() < part.format(other).width())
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
    }
    Ok(best.map(|best| Minimum::Best(Box::new(best))))
}
