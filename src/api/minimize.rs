//! `minimize`

use std::ops::RangeInclusive;
use std::path::PathBuf;

use itertools::Itertools;

use super::monitor::{Monitor, Progress, Status};
use super::output::{claim_csv, named_file};
use super::question::{Question, files_of};
use super::results::{Results, excuse_closed_pipe};
use super::workers::{Assignment, Workers};
use crate::advise::minimize::{Family, Minimizer, Minimum};
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::exec::Engine;
use crate::report::{Destination, rows};
use crate::search::{Finding, Outcome, Search, Size};

const MAX_BITS: RangeInclusive<u32> = 4..=256;

/// Finds the formats of fewest bits that hold up to a size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minimize {
    /// The formats to try; by default, both families.
    pub family: Option<Family>,
    /// Whether to go on to narrow each variable and the weights.
    pub mixed: bool,
    /// The widest format to try, from 4 to 256. The default is 64.
    pub max_bits: u32,
    /// Its `max` is `--holds-to`. It has one model, one seed, and one value for each param.
    pub question: Question,
    /// For the rows, as CSV.
    pub output: Option<PathBuf>,
}

impl Default for Minimize {
    fn default() -> Self {
        Self { family: None, mixed: false, max_bits: 64, question: Question::default(), output: None }
    }
}

impl Minimize {
    /// The rows are those of a sweep, cheapest first. If nothing holds, the one row is that which gets furthest.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<Status> {
        let question = &self.question;
        if !MAX_BITS.contains(&self.max_bits) {
            bail!("`--max-bits` must be from {} to {}", MAX_BITS.start(), MAX_BITS.end());
        }
        if question.engine == Engine::Softfloat {
            bail!("`--engine softfloat` runs four formats only, and `minimize` tries them all; choose another engine");
        }
        // Each candidate takes the place of this precision.
        let row = question.search("minimize", &["fp64".parse()?], monitor)?;
        let goal = goal(&row)?;
        let csv = named_file(self.output.as_deref()).map(|path| claim_csv(path, files_of([&row]))).transpose()?;
        let mut workers = Workers::new(question.threads, question.limits(), Progress::new(None, "formats"), monitor)?;

        let families = self.family.map_or(vec![Family::Float, Family::Fixed], |family| vec![family]);
        let run = |candidates: Vec<Search>| try_candidates(&candidates, &mut workers, monitor);
        let mut minimizer = Minimizer { families: &families, run };
        let (found, status, note) = match minimizer.uniform(&row, self.max_bits)? {
            Minimum::Best(best) => {
                let bits = self.max_bits;
                let note =
                    format!("no format of up to {bits} bits was shown to hold to {goal}; this one gets furthest");
                (vec![*best], Status::NotMet, Some(note))
            }
            Minimum::Holds(uniform) if self.mixed => {
                let mixed = minimizer.mixed(&uniform[0])?;
                let note = match mixed {
                    Some(_) => "the first row is only locally minimal: another mix of formats may be cheaper",
                    None => "no one part can be narrowed; that is only locally minimal, and a mix may be cheaper",
                };
                (mixed.into_iter().chain(uniform).collect(), Status::Met, Some(note.to_owned()))
            }
            Minimum::Holds(uniform) => (uniform, Status::Met, None),
        };
        let bar = if families.contains(&Family::Float) { bar_to_floats(&found, &mut workers, monitor)? } else { None };
        give_rows(&found, csv, workers, monitor)?;
        if let Some(bar) = bar {
            monitor.warning(&format!("floats may be ruled out for no good reason, since {bar}"));
        }
        if !row.model.0.pins.is_empty() {
            monitor.note("every row keeps the `[formats]` that the model pins, and `bits` does not count them");
        }
        if let Some(note) = note {
            monitor.note(&note);
        }
        Ok(status)
    }
}

/// The size that a format must hold to.
fn goal(row: &Search) -> Result<Size> {
    let Some(end) = row.end() else {
        bail!("`minimize` needs a size to hold up to; add one such as `--holds-to 1000`");
    };
    if let Some(max) = row.options.max.as_ref().filter(|max| **max > end) {
        let name = &row.the_task().name;
        let or = if row.the_task().signal().is_some() { ", or add `--repeat`" } else { "" };
        bail!("`--holds-to {max}` is past the end of `{name}`, whose last size is {end}; leave it out{or}");
    }
    Ok(end)
}

/// The outcome of each candidate of one width.
fn try_candidates(candidates: &[Search], workers: &mut Workers, monitor: &mut dyn Monitor) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let work = |row: Assignment<'_, Finding>| row.search.outcome(&row.search.tape()?, &row.budget()).map(row.send);
    workers.run(candidates, monitor, work, |_, finding, _| {
        findings.push(finding);
        Ok(())
    })?;

    let stopped = candidates.iter().zip(&findings).filter(|row| row.1.is_stopped()).collect_vec();
    if let Some(Outcome::Stopped { reason, .. }) = stopped.first().map(|first| &first.1.outcome) {
        let names = shorten(&stopped.iter().map(|row| &row.0.precision).join(", "), 60);
        let (formats, reason) = (count(stopped.len(), "format"), reason.reason());
        monitor.warning(&format!("the result may not be minimal: {formats} got no verdict ({names}): {reason}"));
    }
    Ok(findings)
}

/// Asks it of the last row, which has one format throughout.
fn bar_to_floats(found: &[Search], workers: &mut Workers, monitor: &mut dyn Monitor) -> Result<Option<String>> {
    let mut bar = None;
    let work = |row: Assignment<'_, Option<String>>| row.search.bar_to_floats(&row.budget()).map(row.send);
    workers.run(&found[found.len() - 1..], monitor, work, |_, reason, _| {
        bar = reason;
        Ok(())
    })?;
    Ok(bar)
}

/// Searches the chosen rows in full, and warns of any reason to distrust them.
fn give_rows(
    found: &[Search],
    csv: Option<Destination>,
    mut workers: Workers,
    monitor: &mut dyn Monitor,
) -> Result<()> {
    let work = |row: Assignment<'_, (Finding, Vec<String>)>| {
        let finding = row.search.find(&row.search.tape()?, &row.budget())?;
        let holds = matches!(finding.outcome, Outcome::Holds(_));
        let caveats = if holds { row.search.caveats(&row.budget())? } else { Vec::new() };
        (row.send)((finding, caveats));
        Ok(())
    };
    let mut warnings = Vec::new();
    let mut results = Results::begin(rows::SWEEP, csv, monitor);
    workers.progress = Progress::new(Some(found.len() as u64), "rows");
    let given = workers.run(found, monitor, work, |index, (finding, caveats), monitor| {
        warnings.extend(caveats.iter().map(|caveat| format!("`{}` {caveat}", found[index].precision)));
        results.push(rows::sweep(&found[index], &finding), monitor)
    });
    given.and_then(|()| results.finish(monitor)).or_else(excuse_closed_pipe)?;
    warnings.iter().for_each(|warning| monitor.warning(warning));
    Ok(())
}
