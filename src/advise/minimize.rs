//! Finds the formats of fewest bits that hold up to a row's last size.
//!
//! More bits are not always better, so no format is taken to fail because another did.

use clap::ValueEnum;
use itertools::Itertools;

use super::part::Part;
use crate::base::error::Result;
use crate::number::Precision;
use crate::search::{Criterion, Finding, Outcome, Search};

/// The formats that `minimize` tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Family {
    /// eXmY
    Float,
    /// qI.F
    Fixed,
}

/// The widest format for which `fp64` can stand in for the true result.
const NARROW: u32 = 32;

impl Family {
    /// Its formats of `width` bits, by rising significant bits.
    fn formats(self, width: u32) -> Vec<String> {
        match self {
            Self::Float => {
                let exponents = (2..=20).rev().filter(|exponent| exponent + 1 < width);
                exponents.map(|exponent| format!("e{exponent}m{}", width - 1 - exponent)).collect()
            }
            Self::Fixed => (0..width).map(|fraction| format!("q{}.{fraction}", width - 1 - fraction)).collect(),
        }
    }
}

pub enum Minimum {
    /// The rows of fewest bits that hold, cheapest first.
    Holds(Vec<Search>),
    /// Nothing holds. This is the cheapest of those that get furthest.
    Best(Box<Search>),
}

pub struct Minimizer<'a, F> {
    pub families: &'a [Family],
    /// Finds the outcome of each of some rows.
    pub run: F,
}

fn holds(finding: &Finding) -> bool {
    matches!(finding.outcome, Outcome::Holds(_))
}

impl<F: FnMut(Vec<Search>) -> Result<Vec<Finding>>> Minimizer<'_, F> {
    /// Tries `row` in each format of up to `max_bits`, which must allow one.
    pub fn uniform(&mut self, row: &Search, max_bits: u32) -> Result<Minimum> {
        if row.criterion != Criterion::Drift || row.options.reference.is_some() {
            return self.ascend(row, max_bits);
        }
        // All formats face one reference. MPFR is slow, so it is used, for all of them anew, only if it must be.
        let against = |reference: &str| {
            let mut row = row.clone();
            row.options.reference = Some(reference.parse()?);
            Ok(row)
        };
        match self.ascend(&against("fp64")?, max_bits.min(NARROW))? {
            Minimum::Best(_) if max_bits > NARROW => {
                self.ascend(&against(&format!("mpfr{}", (2 * max_bits + 64).max(256)))?, max_bits)
            }
            minimum => Ok(minimum),
        }
    }

    fn ascend(&mut self, row: &Search, max_bits: u32) -> Result<Minimum> {
        let mut best = (None, row.clone());
        for width in 1..=max_bits {
            let tried = self.try_width(row, width, str::parse)?;
            if tried.iter().any(|tried| holds(&tried.1)) {
                return Ok(Minimum::Holds(
                    tried.into_iter().filter(|tried| holds(&tried.1)).map(|tried| tried.0).collect(),
                ));
            }
            for (search, finding) in tried {
                if finding.holds_to() > best.0 {
                    best = (finding.holds_to(), search);
                }
            }
        }
        Ok(Minimum::Best(Box::new(best.1)))
    }

    /// Narrows one variable of a row that holds, or its weights, at a time, until none can be. `None` if none could.
    pub fn mixed(&mut self, row: &Search) -> Result<Option<Search>> {
        let parts =
            row.parts().into_iter().filter(|part| matches!(part, Part::Input(_) | Part::Variable(_) | Part::Weights));
        let (parts, mut narrowed, mut settled) = (parts.collect_vec(), None, 0);
        // Narrowing one part can free another, so they go round until each has been tried beside all the others.
        for &part in parts.iter().cycle() {
            if settled == parts.len() {
                break;
            }
            match self.narrow(narrowed.as_ref().unwrap_or(row), part)? {
                Some(row) => (narrowed, settled) = (Some(row), 1),
                None => settled += 1,
            }
        }
        Ok(narrowed)
    }

    fn narrow(&mut self, row: &Search, part: Part<'_>) -> Result<Option<Search>> {
        for width in 1..part.format(row).width().unwrap_or(0) {
            let tried = self.try_width(row, width, |format| row.precision.with(part.name(), format))?;
            if let Some((search, _)) = tried.into_iter().find(|tried| holds(&tried.1)) {
                return Ok(Some(search));
            }
        }
        Ok(None)
    }

    fn try_width(
        &mut self,
        row: &Search,
        width: u32,
        precision: impl Fn(&str) -> Result<Precision>,
    ) -> Result<Vec<(Search, Finding)>> {
        let formats = self.families.iter().flat_map(|family| family.formats(width));
        let rows: Vec<Search> = formats.map(|format| row.at(precision(&format)?).checked()).try_collect()?;
        let findings = (self.run)(rows.clone())?;
        Ok(rows.into_iter().zip(findings).collect())
    }
}
