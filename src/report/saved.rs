//! The rows that earlier runs of a sweep have written.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::changed::{changed, digest};
use super::csv_writer::header;
use super::older::{Given, Older};
use super::records::{COLUMNS, Record, checked_verdict, records, whole};
use super::rows;
use crate::base::error::{Result, bail};
use crate::base::text::shorten;
use crate::base::text_file;
use crate::judge::Rung;
use crate::search::{Cause, Finding, Outcome, Search, Searches, Size, Stop};

/// The cells that say which row it is, as [`rows::identity`] gives them.
type Identity = [String; 7];

/// For each identity, the row that got furthest under each digest.
#[derive(Default)]
pub struct Saved(FxHashMap<Identity, Vec<SavedRow>>);

pub struct SavedRow {
    /// The file and the line.
    pub origin: String,
    pub finding: Finding,
    /// Empty in a row of the first release.
    pub digest: String,
}

/// A saved row that may not be true of the model and the task as they are now.
pub struct Changed {
    pub origin: String,
    /// Why, as a clause.
    pub change: String,
}

/// The saved rows, sorted by what a command can do with them. Each map goes by the place among its own rows.
#[derive(Default)]
pub struct Matched {
    /// Those that it can use.
    pub rows: BTreeMap<usize, SavedRow>,
    /// Those that it must run again.
    pub changed: Vec<Changed>,
    /// Those among them that differ from its own in nothing but their digest.
    pub stale: BTreeMap<usize, SavedRow>,
    /// Its own rows that an earlier release has written with other defaults, which they keep.
    pub older: BTreeMap<usize, Older>,
    /// The origin of each that it does not have.
    pub strays: FxHashMap<Identity, String>,
}

/// Cells lose the space around them as they are read, and `-e` may have some. A result depends on the values of the
/// params, and not on which were set.
fn key(identity: Identity) -> Identity {
    without_option(&identity.map(|cell| cell.trim().to_owned()), "set=")
}

fn without_option(identity: &Identity, name: &str) -> Identity {
    let [model, params, task, criterion, options, precision, seed] = identity.clone();
    let mut others = options.split(' ').filter(|option| !option.starts_with(name) && *option != "none").peekable();
    let options = if others.peek().is_some() { others.join(" ") } else { "none".to_owned() };
    [model, params, task, criterion, options, precision, seed]
}

/// The key of a row as it is written today, and as an earlier release wrote it.
fn keys(search: &Search, given: Given<'_>) -> [Identity; 2] {
    [&search.options, &given.older_options(search)].map(|options| key(rows::identity(search, options)))
}

fn without_params(identity: &Identity) -> Identity {
    let [model, _, task, criterion, options, precision, seed] = identity.clone();
    [model, String::new(), task, criterion, options, precision, seed]
}

/// `--require` sets `max`, so a command that adds it asks the same of a model, to another size.
fn without_params_or_max(identity: &Identity) -> Identity {
    without_option(&without_params(identity), "max=")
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

fn finding(record: &Record) -> Result<Finding> {
    let [.., status, first_failure, holds_to, witness, method, cause, _, _, detail] =
        COLUMNS.map(|column| record.cell(column));
    let [status, first_failure, holds_to, witness] = checked_verdict([status, first_failure, holds_to, witness], None)?;
    let size = |cell: &str| cell.parse().ok().map(Size);
    let reason = match cause.as_str() {
        "memory" => Stop::Memory,
        "ended" => Stop::Ended,
        "reference" => Stop::Reference,
        _ => Stop::Timeout,
    };
    let outcome = match (status.as_str(), size(&first_failure), size(&holds_to)) {
        ("fails", Some(size), _) => Outcome::Fails { size, witness },
        ("stopped", _, Some(holds_to)) => Outcome::Stopped { holds_to, reason },
        (.., holds_to) => Outcome::Holds(holds_to),
    };
    let known = Cause::ALL.into_iter().find(|known| known.to_string() == cause);
    if status == "fails" && known.is_none() {
        bail!("unknown cause `{}`; restore it, or remove the row", shorten(&cause, 40));
    }
    let [largest, rms, snr_db] = ["max_error", "rms_error", "snr_db"].map(|column| record.number(column));
    Ok(Finding {
        outcome,
        longest_run: size(&holds_to),
        proved: method == "proved",
        cause: known,
        errors: largest.zip(rms).map(Into::into),
        snr_db,
        growth_db: record.number("growth_db"),
        flips: whole("flips", &record.cell("flips")).ok().and_then(|flips| flips.to_u64()),
        rung: Rung::Double,
        leaving: None,
        detail,
        zero_reference: None,
    })
}

impl Saved {
    /// Adds the whole rows of a file, which may have been cut off anywhere. Gives what each row is of.
    pub fn add(&mut self, path: &Path) -> Result<Vec<Identity>> {
        text_file::require_file("result", path)?;
        let (content, mut identities) = (text_file::read_torn(path)?, Vec::new());
        if header(rows::SWEEP).starts_with(content.trim_end_matches('\0').as_bytes()) {
            return Ok(identities);
        }
        for record in records(path, whole_rows(&content), &COLUMNS)? {
            let identity = key(std::array::from_fn(|position| record.cell(COLUMNS[position])));
            let finding = finding(&record).map_err(|error| error.within(&record.origin))?;
            self.insert(identity.clone(), SavedRow { digest: record.cell("digest"), origin: record.origin, finding })?;
            identities.push(identity);
        }
        Ok(identities)
    }

    fn insert(&mut self, identity: Identity, row: SavedRow) -> Result<()> {
        let versions = self.0.entry(identity).or_default();
        let Some(known) = versions.iter_mut().find(|known| known.digest == row.digest) else {
            versions.push(row);
            return Ok(());
        };
        let (old, new) = (&known.finding, &row.finding);
        if !old.is_stopped() && !new.is_stopped() && old.outcome != new.outcome {
            bail!("{} and {} are the same row with two results; remove the wrong one", known.origin, row.origin);
        }
        if new.progress() >= old.progress() {
            *known = row;
        }
        Ok(())
    }

    /// Finds each saved row among `searches`, in one walk over them.
    pub fn match_with(mut self, searches: &impl Searches, given: Given<'_>) -> Result<Matched> {
        let mut matched = Matched::default();
        let mut unsaved = Vec::new();
        for index in 0..searches.count() {
            if self.0.is_empty() {
                break;
            }
            let search = searches.get(index);
            let [identity, older] = keys(&search, given);
            let (mut versions, search) = if let Some(versions) = self.0.remove(&identity) {
                (versions, &search)
            } else if let Some(versions) = self.0.remove(&older) {
                (versions, &matched.older.entry(index).or_insert(given.older(&search)?).search)
            } else {
                unsaved.push(index);
                continue;
            };
            let current = digest(search);
            versions.sort_by_key(|row| (row.digest != current, row.digest.is_empty()));
            let best = versions.swap_remove(0);
            if best.digest == current {
                matched.rows.insert(index, best);
                continue;
            }
            let unseen = || "without a digest, a change of the model or the task cannot be seen".to_owned();
            let change = changed(&best.digest, search).unwrap_or_else(unseen);
            matched.changed.push(Changed { origin: best.origin.clone(), change });
            matched.stale.insert(index, best);
        }
        for likeness in [without_params, without_params_or_max] {
            unsaved = self.take_replaced(unsaved, searches, given, likeness, &mut matched)?;
        }
        matched.strays = self.0.into_iter().map(|(identity, mut rows)| (identity, rows.remove(0).origin)).collect();
        Ok(matched)
    }

    /// An edit of a param in the model file changes the `params` of its rows too. So each of the `unsaved` searches
    /// replaces one changed row of the same `likeness`. Gives those that replace none.
    fn take_replaced(
        &mut self,
        unsaved: Vec<usize>,
        searches: &impl Searches,
        given: Given<'_>,
        likeness: fn(&Identity) -> Identity,
        matched: &mut Matched,
    ) -> Result<Vec<usize>> {
        if self.0.is_empty() {
            return Ok(unsaved);
        }
        let mut candidates: FxHashMap<Identity, Vec<Identity>> = FxHashMap::default();
        for identity in self.0.keys().sorted() {
            candidates.entry(likeness(identity)).or_default().push(identity.clone());
        }
        let mut take_alike = |identity: &Identity| candidates.get_mut(&likeness(identity)).and_then(Vec::pop);
        let mut left = Vec::new();
        for index in unsaved {
            let search = searches.get(index);
            let [identity, older] = keys(&search, given);
            let (identity, older) = if let Some(alike) = take_alike(&identity) {
                (alike, None)
            } else if let Some(alike) = take_alike(&older) {
                (alike, Some(given.older(&search)?))
            } else {
                left.push(index);
                continue;
            };
            let (versions, search) = (&self.0[&identity], older.as_ref().map_or(&search, |older| &older.search));
            let changes: Option<Vec<String>> = versions.iter().map(|row| changed(&row.digest, search)).collect();
            let Some(mut changes) = changes else {
                left.push(index);
                continue;
            };
            matched.changed.push(Changed { origin: versions[0].origin.clone(), change: changes.remove(0) });
            matched.older.extend(older.map(|older| (index, older)));
            self.0.remove(&identity);
        }
        Ok(left)
    }
}
