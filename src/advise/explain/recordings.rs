//! How each recording of a signal fares by itself, and what it alone would need.

use rayon::prelude::*;

use super::trial::Trial;
use crate::advise::trials::News;
use crate::base::error::Result;
use crate::search::{Finding, Limits, Search};

pub struct Recording {
    pub label: String,
    pub search: Search,
    pub finding: Finding,
    /// If it fails and was asked for one, and one was found.
    pub remedy: Option<Trial>,
}

impl Search {
    /// The worst first. A lone recording needs no such table.
    pub(super) fn by_recording(&self, has_remedies: bool, limits: &Limits, news: News<'_>) -> Result<Vec<Recording>> {
        if !has_remedies && (self.the_task().signal().is_none() || self.recordings().len() == 1 || self.end().is_none())
        {
            return Ok(Vec::new());
        }
        // One that ends before `--min` is not judged.
        let each = self.each_recording().unwrap_or_default();
        let judge = |(label, search): (String, Self)| {
            let finding = search.find(&limits.start(news.reached))?;
            let remedy = match finding.first_failure().filter(|_| has_remedies) {
                Some(_) => {
                    search.advise(&finding, None, limits, news)?.and_then(|advice| advice.cheapest(&search).cloned())
                }
                None => None,
            };
            Ok(Recording { label, search, finding, remedy })
        };
        let mut recordings: Vec<Recording> = each.into_par_iter().with_max_len(1).map(judge).collect::<Result<_>>()?;
        recordings.sort_by_cached_key(|recording| recording.search.merit(&recording.finding));
        Ok(recordings)
    }
}
