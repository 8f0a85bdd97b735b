//! The rows that earlier runs of a sweep have written.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::records::{COLUMNS, checked_verdict, records};
use super::rows;
use crate::error::{Result, bail};
use crate::search::{Cause, Finding, Outcome, Search, Size, Stop};
use crate::text::{self, shorten};

#[derive(Default)]
pub struct Saved(FxHashMap<[String; 7], Entry>);

pub struct Entry {
    /// The file and the line.
    pub origin: String,
    pub finding: Finding,
}

/// Cells lose the space around them as they are read, and `-e` may have some.
fn key(identity: [String; 7]) -> [String; 7] {
    identity.map(|cell| cell.trim().to_owned())
}

/// `content` up to the end of its last whole row. A quoted cell may have line ends of its own.
fn whole_rows(content: &str) -> &str {
    let mut is_quoted = false;
    let ends = content.bytes().enumerate().filter(|&(_, byte)| {
        is_quoted ^= byte == b'"';
        byte == b'\n' && !is_quoted
    });
    &content[..ends.fold(0, |_, (at, _)| at + 1)]
}

fn finding(cells: [String; 9]) -> Result<Finding> {
    let [status, first_failure, holds_to, witness, method, cause, max_error, rms_error, detail] = cells;
    let [status, first_failure, holds_to, witness] = checked_verdict([status, first_failure, holds_to, witness], None)?;
    let size = |cell: &str| cell.parse().ok().map(Size);
    let reason = if cause == "memory" { Stop::Memory } else { Stop::Timeout };
    let outcome = match (status.as_str(), size(&first_failure), size(&holds_to)) {
        ("fails", Some(size), _) => Outcome::Fails { size, witness },
        ("stopped", _, Some(holds_to)) => Outcome::Stopped { holds_to, reason },
        (.., holds_to) => Outcome::Holds(holds_to),
    };
    let known = Cause::ALL.into_iter().find(|known| known.to_string() == cause);
    if status == "fails" && known.is_none() {
        bail!("unknown cause `{}`; restore it, or remove the row", shorten(&cause, 40));
    }
    let [largest, rms] = [max_error, rms_error].map(|error| error.replace(',', ".").parse().ok());
    Ok(Finding {
        outcome,
        proved: method == "proved",
        cause: known,
        errors: largest.zip(rms).map(Into::into),
        detail,
        zero_reference: None,
    })
}

impl Saved {
    /// Adds the whole rows of a file, which may have been cut off anywhere. Gives what each row is of.
    pub fn add(&mut self, path: &Path) -> Result<Vec<[String; 7]>> {
        text::require_file("result", path)?;
        let (content, mut identities) = (text::read_torn(path)?, Vec::new());
        if rows::SWEEP.header().starts_with(content.trim_end_matches('\0').as_bytes()) {
            return Ok(identities);
        }
        for (origin, cells) in records(path, whole_rows(&content), COLUMNS)? {
            let [model, params, task, criterion, options, precision, seed, found @ ..] = cells;
            let identity = key([model, params, task, criterion, options, precision, seed]);
            let finding = finding(found).map_err(|error| error.within(&origin))?;
            let progress = |finding: &Finding| (!finding.is_stopped(), finding.holds_to());
            match self.0.get(&identity) {
                Some(known)
                    if !known.finding.is_stopped()
                        && !finding.is_stopped()
                        && known.finding.outcome != finding.outcome =>
                {
                    bail!(
                        "{} and {origin} are the same row with two results; was the model changed between?",
                        known.origin
                    )
                }
                Some(known) if progress(&known.finding) >= progress(&finding) => {}
                _ => _ = self.0.insert(identity.clone(), Entry { origin, finding }),
            }
            identities.push(identity);
        }
        Ok(identities)
    }

    pub fn get(&self, search: &Search) -> Option<&Finding> {
        (!self.0.is_empty()).then(|| self.0.get(&key(rows::identity(search)))).flatten().map(|entry| &entry.finding)
    }

    /// The rows that are none of `searches`.
    pub fn strays(&self, searches: impl Iterator<Item = Search>) -> FxHashMap<&[String; 7], &Entry> {
        let mut strays: FxHashMap<_, _> = self.0.iter().collect();
        searches.take_while(|_| !self.0.is_empty()).for_each(|search| _ = strays.remove(&key(rows::identity(&search))));
        strays
    }
}
