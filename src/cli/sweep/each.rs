//! `tarpit sweep --each`

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::base::error::Result;
use crate::cli::model::overflow_warning;
use crate::cli::output::Outputs;
use crate::cli::rows::{Channel, label, run_rows};
use crate::cli::warn;
use crate::report::{Destination, Table, plot, rows};
use crate::search::{Grid, Limits, Rows, Search, Tally};

enum News {
    Warning(String),
    Tally(Tally),
}

pub fn run(grid: Grid, limits: Limits, [csv, svg]: [Option<Destination>; 2], outputs: &Outputs) -> Result<()> {
    let work = move |_, search: &Search, Channel { send, reached }: Channel<'_, News>| {
        let (budget, tape) = (limits.start(reached), search.tape()?);
        overflow_warning(&tape, &search.model, &search.precision).map(News::Warning).map(send);
        let stop = search.each(&tape, &budget, &mut |tally| send(News::Tally(tally)))?;
        stop.map(|stop| News::Warning(format!("{} stopped short: {}", label(search), stop.advice()))).map(send);
        Ok(())
    };
    let (grid, mut table, mut accuracy) = (Arc::new(grid), Table::new(&rows::EACH, csv), plot::Accuracy::default());
    let mut current: Option<(usize, Search)> = None;
    let mut warned = FxHashSet::default();
    // One row at a time: each has many results, and those of a later row would have to wait in memory.
    run_rows(&grid, 1, work, |index, news| {
        let tally = match news {
            News::Warning(warning) => {
                if warned.insert(warning.clone()) {
                    warn(&warning);
                }
                return Ok(());
            }
            News::Tally(tally) => tally,
        };
        current.take_if(|current| current.0 != index);
        let (_, search) = current.get_or_insert_with(|| {
            let search = grid.get(index);
            svg.iter().for_each(|_| accuracy.begin(&search));
            (index, search)
        });
        accuracy.push(&tally);
        table.push(rows::each(search, &tally))
    })?;
    table.finish()?;
    svg.map_or(Ok(()), |svg| svg.write(outputs.titled(accuracy.figure())))
}
