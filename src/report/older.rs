//! What the rows of earlier releases meant by what they left unsaid.

use std::path::Path;

use crate::base::error::Result;
use crate::judge::Criterion;
use crate::model::Model;
use crate::search::{Against, Options, Search};

/// The default tolerance of `drift` in those releases.
const TOLERANCE: &str = "1%";

/// The options that a row with these `recorded` ones was judged by.
pub fn as_judged(recorded: &Options, criterion: Criterion, model: &Model) -> Options {
    let (mut options, graph) = (recorded.clone(), &model.0.graph);
    if criterion.watches() && options.watch.is_empty() {
        options.watch = match graph.readout {
            Some(_) => vec![crate::graph::READOUT.to_owned()],
            None => graph.states.iter().map(|state| state.name.clone()).collect(),
        };
    }
    options
}

/// The flags of a command that tell what an earlier release made of it.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub has_tolerance: bool,
    pub has_watch: bool,
    pub against: Option<&'a Against>,
}

/// A row as an earlier release ran it, and the options that it wrote.
pub struct Older {
    pub search: Search,
    pub options: Options,
}

impl Given<'_> {
    /// What such a release wrote for the row `search` of this command.
    pub(super) fn older_options(self, search: &Search) -> Options {
        let mut options = search.options.clone();
        if !self.has_tolerance && search.criterion == Criterion::Drift {
            options.tolerance = Some(TOLERANCE.parse().expect("it is a tolerance"));
        }
        if !self.has_watch {
            options.watch.clear();
        }
        options
    }

    pub(super) fn older(self, search: &Search) -> Result<Older> {
        let (options, mut older) = (self.older_options(search), search.clone());
        older.options = as_judged(&options, search.criterion, &search.model);
        // A device's file may have an array for each variable.
        if let Some(against) = self.against
            && older.watched()[0] != search.watched()[0]
        {
            older = older.with_against(against, Path::new(""))?.0;
        }
        Ok(Older { search: older.checked()?, options })
    }
}
