//! Reads the files of `--resume`, and says which of their rows cannot be taken as they are.

use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;

use crate::api::monitor::Monitor;
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::report::{Destination, Matched, Saved, SavedRow};
use crate::search::Grid;

/// The rows of `files` that `grid` has too, by their place in it, but for those whose model or task has changed.
pub fn read(
    files: &[PathBuf],
    grid: &Grid,
    output: Option<&Destination>,
    monitor: &mut dyn Monitor,
) -> Result<BTreeMap<usize, SavedRow>> {
    let mut saved = Saved::default();
    let mut at_risk = Vec::new();
    for file in files {
        match output.is_some_and(|output| output.is_at(file)) {
            // The same command serves for the first run and for each later one.
            true if !file.exists() => {}
            true => at_risk = saved.add(file)?,
            false => _ = saved.add(file)?,
        }
    }
    let Matched { rows, changed, strays } = saved.match_with(grid);
    if let Some((identity, origin)) = at_risk.iter().find_map(|identity| strays.get_key_value(identity)) {
        let row = shorten(&identity.join(", "), 100);
        bail!(
            "{origin}: this command has no such row ({row}), so it would be lost; give the same flags, or another `-o`"
        );
    }
    if let Some(first) = strays.values().min() {
        monitor.warning(&format!(
            "left out {} that this command does not have, such as {first}",
            count(strays.len(), "row")
        ));
    }
    let counts = changed.iter().counts_by(|row| &row.change);
    for first in changed.iter().unique_by(|row| &row.change) {
        monitor.note(&format!(
            "{}: {}; running {} again",
            first.origin,
            first.change,
            count(counts[&first.change], "row")
        ));
    }
    Ok(rows)
}

/// A row without a digest may be of other files than today's. It is taken on trust, but never to meet a requirement.
pub fn sift_undigested(rows: &mut BTreeMap<usize, SavedRow>, has_requirement: bool, monitor: &mut dyn Monitor) {
    let undigested = rows.values().filter(|row| !row.has_digest()).collect_vec();
    let Some(first) = undigested.first() else { return };
    let doubt = format!("{}: without a digest, a change of the model or the task cannot be seen", first.origin);
    let how_many = count(undigested.len(), "row");
    if has_requirement {
        monitor.note(&format!("{doubt}; running {how_many} again for `--require`"));
        rows.retain(|_, row| row.has_digest());
    } else {
        monitor.warning(&format!("{doubt}; reusing {how_many} on trust, which `tarpit check` can test"));
    }
}
