//! `sweep --each`

use rustc_hash::FxHashSet;

use crate::api::monitor::Monitor;
use crate::api::output::Outputs;
use crate::api::params::overflow_warning;
use crate::api::results::Results;
use crate::api::workers::{Assignment, Workers, label};
use crate::base::error::Result;
use crate::report::{Destination, plot, rows};
use crate::search::{Grid, Search, Searches, Tally};

enum Tallied {
    Warning(String),
    Size(Tally),
}

fn tally(row: Assignment<'_, Tallied>) -> Result<()> {
    let Assignment { search, send, .. } = &row;
    let budget = row.budget();
    let tape = search.tape()?;
    if let Some(warning) = overflow_warning(&tape, &search.model, &search.precision) {
        send(Tallied::Warning(warning));
    }
    if let Some(stop) = search.each(&budget, &mut |tally| send(Tallied::Size(tally)))? {
        send(Tallied::Warning(format!("{} stopped short: {}", label(search), stop.advice())));
    }
    Ok(())
}

pub fn run(
    grid: &Grid,
    mut workers: Workers,
    [csv, svg]: [Option<Destination>; 2],
    outputs: &Outputs,
    monitor: &mut dyn Monitor,
) -> Result<()> {
    let mut results = Results::begin(rows::EACH, csv, monitor);
    let mut accuracy = plot::Accuracy::default();
    let mut current: Option<(usize, Search)> = None;
    let mut warned = FxHashSet::default();
    // Each row has many results, and those of a later row would have to wait in memory.
    workers.most_rows = 1;
    let ran = workers.run(grid, monitor, tally, |index, tallied, monitor| {
        let tally = match tallied {
            Tallied::Warning(warning) => {
                if warned.insert(warning.clone()) {
                    monitor.warning(&warning);
                }
                return Ok(());
            }
            Tallied::Size(tally) => tally,
        };
        current.take_if(|current| current.0 != index);
        let (_, search) = current.get_or_insert_with(|| {
            let search = grid.get(index);
            if svg.is_some() {
                accuracy.begin(&search);
            }
            (index, search)
        });
        accuracy.push(&tally);
        results.push(rows::each(search, tally), monitor)
    });
    if let Err(error) = ran {
        if !error.is_interrupted() {
            results.abandon(monitor);
        }
        return Err(error);
    }
    results.finish(monitor)?;
    svg.map_or(Ok(()), |svg| svg.write(outputs.titled(accuracy.figure())))
}
