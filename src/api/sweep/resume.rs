//! Reads the files of `--resume`, and says which of their rows cannot be taken as they are.

use std::path::PathBuf;

use itertools::Itertools;

use crate::api::monitor::Monitor;
use crate::api::question::Question;
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::report::{Destination, Given, Matched, Saved};
use crate::search::Grid;

/// The rows of `files` that `grid`, which is that of `question`, has too.
pub fn read(
    files: &[PathBuf],
    question: &Question,
    grid: &Grid,
    output: Option<&Destination>,
    monitor: &mut dyn Monitor,
) -> Result<Matched> {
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
    let given = Given {
        has_tolerance: question.tolerance.is_some(),
        has_watch: !question.watch.is_empty(),
        against: question.against.as_ref(),
    };
    let matched = saved.match_with(grid, given)?;
    let Matched { changed, strays, .. } = &matched;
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
    Ok(matched)
}
