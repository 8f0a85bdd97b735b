//! `minimize --input-range`: the cheapest formats that are proved to hold on any signal.

use itertools::Itertools;

use super::Minimize;
use crate::advise::minimize::Formats;
use crate::api::flags::refuse_idle_options;
use crate::api::monitor::{Monitor, Progress, Status};
use crate::api::output::Outputs;
use crate::api::question::files_of;
use crate::api::results::{Results, excuse_closed_pipe};
use crate::api::workers::{Assignment, Workers};
use crate::base::error::{Error, Result, bail};
use crate::base::text::{count, shorten};
use crate::number::{Interval, Precision};
use crate::report::bounds;
use crate::search::Search;
use crate::search::bound::{Bounds, Query};

/// After so many batches in which nothing was refuted or proved, wider formats are not likely to be proved either.
const MOST_OPEN_BATCHES: usize = 24;

enum Verdict {
    Refuted,
    /// Neither proved nor refuted: why, and its error bound if that is all that it lacks.
    Open(String, f64),
    Proved(Vec<Bounds>),
}

fn judge(row: &Assignment<'_, Verdict>, tolerance: f64) -> Result<Verdict> {
    let (query, budget) = (Query::new(&row.search)?, row.budget());
    if query.is_refuted(tolerance, &budget)? {
        return Ok(Verdict::Refuted);
    }
    let proved = query.prove(&budget.deadline)?;
    let error = proved.iter().map(|bounds| bounds.proved[1]).fold(0.0, f64::max);
    Ok(match &proved[0] {
        Bounds { obstacle: Some(obstacle), .. } => Verdict::Open(obstacle.clone(), f64::INFINITY),
        Bounds { never_overflows: false, .. } => {
            Verdict::Open("an overflow cannot be ruled out".to_owned(), f64::INFINITY)
        }
        _ if error > tolerance => Verdict::Open(format!("the error bound is {}", bounds::rounded_up(error)), error),
        _ => Verdict::Proved(query.with_found(proved, &budget)?),
    })
}

impl Minimize {
    /// The distance that each error must keep to.
    fn distance(&self) -> Result<f64> {
        let question = &self.question;
        let others = [
            ("signal", question.signal.is_some()),
            ("task", question.task.is_some()),
            ("words", question.words.is_some()),
            ("against", question.against.is_some()),
            ("criterion", question.criterion.is_some()),
            ("assert", !question.assert.is_empty()),
            ("reference", question.reference.is_some()),
            ("min", question.min.is_some()),
            ("repeat", question.repeat),
            ("each-recording", question.each_recording),
            ("mixed", self.mixed),
            ("headroom", self.headroom.is_some()),
            ("plot", self.plot.is_some()),
        ];
        if let Some((flag, _)) = others.into_iter().find(|flag| flag.1) {
            bail!(
                "`--{flag}` cannot be used with `--input-range`, which asks for a proof on every signal; leave one out"
            );
        }
        match question.tolerance.as_ref().and_then(|tolerance| tolerance.distance()) {
            Some(distance) => Ok(Interval::of(distance).low),
            None => bail!(
                "`--input-range` needs a `--tolerance` that is a distance, such as 0.001, since a signal may be silent"
            ),
        }
    }

    /// Gives the rows of `bound` for the cheapest precisions that never overflow, and whose error bounds meet the tolerance.
    pub(super) fn run_proved(
        &self,
        formats: &Formats,
        among: &[Precision],
        monitor: &mut dyn Monitor,
    ) -> Result<Status> {
        let (question, tolerance) = (&self.question, self.distance()?);
        let [row] = &question.bound_rows(&["fp64".parse()?], &self.input_range, monitor)?[..] else {
            bail!("`minimize` takes one model, one seed and one value for each param; `bound` takes lists");
        };
        refuse_idle_options([&row.model], among)?;
        let outputs = Outputs { output: self.output.clone(), plot: None, title: self.title.clone() };
        let [csv, _] = outputs.claim(files_of([row]).into_iter())?;
        let mut workers = Workers::new(question.threads, question.limits(), Progress::new(None, "formats"), monitor)?;

        let batches: Vec<Vec<Search>> = if among.is_empty() {
            let of_width = |width: &u32| formats.names(*width).map(|format| Ok(row.at(format.parse()?))).collect();
            formats.widths.iter().map(of_width).collect::<Result<_>>()?
        } else {
            let by_cost =
                among.iter().map(|precision| row.at(precision.clone())).into_group_map_by(|row| row.footprint().cost());
            by_cost.into_iter().sorted_by_key(|batch| batch.0).map(|batch| batch.1).collect()
        };
        let (mut rows, mut open, mut open_batches) = (Vec::new(), Vec::new(), 0);
        for batch in &batches {
            let cheaper = open.len();
            let work = |row: Assignment<'_, Verdict>| judge(&row, tolerance).map(row.send);
            workers.run(batch.as_slice(), monitor, work, |index, verdict, _| {
                match verdict {
                    Verdict::Refuted => {}
                    Verdict::Open(why, error) => {
                        open.push((shorten(&batch[index].precision.to_string(), 60), why, error))
                    }
                    Verdict::Proved(all) => {
                        rows.extend(all.iter().map(|each| bounds::row(&batch[index], each, Default::default())))
                    }
                }
                Ok(())
            })?;
            open_batches += usize::from(open.len() > cheaper);
            if !rows.is_empty() {
                open.truncate(cheaper);
            }
            if !rows.is_empty() || (among.is_empty() && open_batches == MOST_OPEN_BATCHES) {
                break;
            }
        }
        if workers.is_cancelled() {
            return Err(Error::interrupted());
        }

        let status = if rows.is_empty() { Status::NotMet } else { Status::Met };
        Results::give(bounds::COLUMNS, rows, csv.filter(|_| status == Status::Met), monitor)
            .or_else(excuse_closed_pipe)?;
        monitor.note(&match (status, open.iter().rev().min_by(|a, b| a.2.total_cmp(&b.2))) {
            (Status::Met, None) => "every cheaper precision fails on a signal that was found".to_owned(),
            (Status::Met, Some((name, why, _))) => {
                format!(
                    "{} may hold too, but could not be proved to; in `{name}`, {why}",
                    count(open.len(), "cheaper precision")
                )
            }
            (_, None) => "every precision fails on a signal that was found; `tarpit bound` shows how".to_owned(),
            (_, Some((name, why, _))) => format!("no precision was proved to hold; in `{name}`, {why}"),
        });
        Ok(status)
    }
}
