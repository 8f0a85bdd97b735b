//! The recordings of one signal, which are alike in all but their samples and their lengths.

use std::sync::Arc;

use itertools::Itertools;

use super::range::Bound;
use super::recording::Recording;
use crate::base::digest::{Digest, Hasher};
use crate::base::error::{Result, bail};
use crate::base::text::count;

#[derive(Debug)]
pub struct Signal {
    /// Each with the name by which a witness knows it.
    recordings: Vec<(String, Arc<Recording>)>,
    /// The first that is not generated, if any is.
    typical: Arc<Recording>,
    /// Of the longest.
    pub steps: u64,
    pub digest: Option<Digest>,
}

impl Signal {
    /// Of one recording or more.
    pub fn new(recordings: Vec<(String, Arc<Recording>)>, are_columns_chosen: bool) -> Result<Self> {
        let all = || recordings.iter().map(|named| &named.1);
        let mut files = all().filter(|recording| !recording.is_generated());
        let typical = files.next().unwrap_or(&recordings[0].1).clone();
        files.try_for_each(|other| admit_together(typical.uncut(), other.uncut(), are_columns_chosen))?;
        for (first, other) in all().filter(|recording| recording.rate().is_some()).tuple_windows() {
            first.admit_rate(other)?;
        }
        let digest = match recordings.as_slice() {
            [(_, only)] => only.digest,
            _ => {
                let mut hasher = Hasher::default();
                all().for_each(|recording| _ = hasher.add(&recording.steps).add(&recording.digest));
                Some(hasher.finish())
            }
        };
        let steps = all().map(|recording| recording.steps).max().unwrap_or_default();
        Ok(Self { recordings, typical, steps, digest })
    }

    /// The same signal, with its noise folded into `bounds`. A file that is not within them is refused.
    pub fn bounded(&self, bounds: &[Bound]) -> Result<Self> {
        let recordings = self.recordings.iter().map(|(name, recording)| (name.clone(), recording.folded(bounds)));
        let signal = Self { recordings: recordings.collect(), typical: self.typical.folded(bounds), ..*self };
        signal.admit_bounds(bounds)?;
        Ok(signal)
    }

    pub fn admit_bounds(&self, bounds: &[Bound]) -> Result<()> {
        if bounds.is_empty() {
            return Ok(());
        }
        self.recordings.iter().try_for_each(|named| named.1.admit_bounds(bounds))
    }

    /// How many recordings it has.
    pub fn count(&self) -> usize {
        self.recordings.len()
    }

    pub fn recording(&self, index: usize) -> &Recording {
        &self.recordings[index].1
    }

    /// By which a witness knows a recording.
    pub fn name(&self, index: usize) -> &str {
        &self.recordings[index].0
    }

    /// Whether some recording has a value for this param.
    pub fn brings(&self, param: &str) -> bool {
        self.recordings.iter().flat_map(|named| &named.1.constants).any(|constant| constant.0 == param)
    }

    /// The name of a recording, if there are others to tell it from.
    pub fn label(&self, index: usize) -> Option<&str> {
        (self.count() > 1).then(|| self.name(index))
    }

    /// One whose columns are those of all.
    pub fn typical(&self) -> &Recording {
        &self.typical
    }

    /// The recording of a signal for a command that takes just one.
    pub fn only(&self, command: &str) -> Result<&Recording> {
        if let Some(first) = self.label(0) {
            bail!("`{command}` takes one recording, not {}; name one, such as `{first}`", self.count());
        }
        Ok(self.recording(0))
    }

    /// Whether its samples depend on the seed of a run.
    pub fn takes_seed(&self) -> bool {
        self.recordings.iter().any(|named| named.1.takes_seed())
    }
}

fn admit_together(first: &Recording, other: &Recording, are_columns_chosen: bool) -> Result<()> {
    let (name, other_name) = (first.name(), other.name());
    if other.columns.len() != first.columns.len() {
        bail!(
            "`{other_name}` has {} but `{name}` has {}; the recordings of a signal must be equally wide",
            count(other.columns.len(), "column"),
            first.columns.len()
        );
    }
    if other.widths != first.widths {
        bail!("`{other_name}` and `{name}` differ in the widths of their named inputs; the model needs them equal");
    }
    // A row records the columns by number.
    if are_columns_chosen && other.columns != first.columns {
        bail!("`{other_name}` has the chosen columns in other places than `{name}`; save them in one order");
    }
    if let Some((own, theirs)) = first.column_names().zip(other.column_names())
        && own != theirs
        && own.iter().sorted().eq(theirs.iter().sorted())
    {
        bail!("`{other_name}` has the columns of `{name}` in another order; save them in one order");
    }
    Ok(())
}
