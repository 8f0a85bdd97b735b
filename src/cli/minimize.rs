//! `tarpit minimize`

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgMatches, Args};
use itertools::Itertools;

use super::output::{claim_csv, named_file};
use super::progress::Progress;
use super::question::{Question, files_of, singular};
use super::rows::{Channel, label, run_more_rows, run_rows};
use super::{Met, excuse_closed_pipe, say, warn};
use crate::advise::minimize::{Family, Minimizer, Minimum};
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::exec::Engine;
use crate::report::{Table, rows};
use crate::search::{Finding, Limits, Outcome, Search, Size};

/// Find the formats of fewest bits that hold up to a size
#[derive(Args)]
#[command(mut_args(singular), mut_arg("max", |max| {
    max.long("holds-to").alias("max")
        .help("The size to hold up to, such as 1000, 1e6 or 2^24 [default: the end of --signal or --words]")
}), after_help = "\
Examples:
  tarpit minimize lstm-counter --holds-to 1000 --family float
  tarpit minimize lstm-counter --holds-to 100 --mixed -o cheapest.csv
  tarpit minimize -e 'state t; t = t + 0.1' --holds-to 500 --tolerance 1%")]
pub struct Minimize {
    /// The formats to try [default: both families]
    #[arg(long, value_enum, ignore_case = true)]
    family: Option<Family>,

    /// Go on to narrow each variable and the weights
    #[arg(long)]
    mixed: bool,

    /// The widest format to try
    #[arg(long, value_name = "BITS", default_value_t = 64, value_parser = clap::value_parser!(u32).range(4..=256))]
    max_bits: u32,

    #[command(flatten)]
    question: Question,

    /// Write the CSV to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Minimize {
    pub fn run(self, matches: &ArgMatches) -> Result<Met> {
        if self.question.engine == Engine::Softfloat {
            bail!("`--engine softfloat` runs four formats only, and `minimize` tries them all; choose another engine");
        }
        // Each candidate takes the place of this precision.
        let row = self.question.search("minimize", matches, &["fp64".parse()?])?;
        let goal = goal(&row)?;
        let output = named_file(self.output.as_deref());
        let csv = output.map(|path| claim_csv(path, files_of(std::slice::from_ref(&row)))).transpose()?;
        let (threads, limits) = (self.question.threads.start()?, self.question.limits());

        let mut trials = Trials { threads, limits: limits.clone(), progress: Progress::endless("formats"), done: 0 };
        let families = self.family.map_or(vec![Family::Float, Family::Fixed], |family| vec![family]);
        let mut minimizer = Minimizer { families: &families, run: move |rows| trials.run(rows) };
        let (found, met, note) = match minimizer.uniform(&row, self.max_bits)? {
            Minimum::Best(best) => {
                let bits = self.max_bits;
                let note =
                    format!("no format of up to {bits} bits was shown to hold to {goal}; this one gets furthest");
                (vec![*best], Met::No, Some(note))
            }
            Minimum::Holds(uniform) if self.mixed => {
                let mixed = minimizer.mixed(&uniform[0])?;
                let note = match mixed {
                    Some(_) => "the first row is only locally minimal: another mix of formats may be cheaper",
                    None => "no one part can be narrowed; that is only locally minimal, and a mix may be cheaper",
                };
                (mixed.into_iter().chain(uniform).collect(), Met::Yes, Some(note.to_owned()))
            }
            Minimum::Holds(uniform) => (uniform, Met::Yes, None),
        };
        drop(minimizer);

        let work = move |_, search: &Search, channel: Channel<'_, (Finding, Vec<String>)>| {
            let finding = search.find(&search.tape()?, &limits.start(channel.reached))?;
            let holds = matches!(finding.outcome, Outcome::Holds(_));
            let caveats = if holds { search.caveats(&limits.start(channel.reached))? } else { Vec::new() };
            (channel.send)((finding, caveats));
            Ok(())
        };
        let mut warnings = Vec::new();
        let (found, mut table): (Arc<[Search]>, _) = (found.into(), Table::new(&rows::SWEEP, csv));
        run_rows(&found, threads, work, |index, (finding, caveats)| {
            warnings.extend(caveats.iter().map(|caveat| format!("`{}` {caveat}", found[index].precision)));
            table.push(rows::sweep(&found[index], &finding))
        })
        .and_then(|()| table.finish())
        .or_else(excuse_closed_pipe)?;
        warnings.iter().for_each(|warning| warn(warning));
        note.inspect(|note| say(note));
        Ok(met)
    }
}

/// The size that a format must hold to.
fn goal(row: &Search) -> Result<Size> {
    let Some(end) = row.end() else {
        bail!("`minimize` needs a size to hold up to; add one such as `--holds-to 1000`");
    };
    if let Some(max) = row.options.max.as_ref().filter(|max| **max > end) {
        let (name, or) =
            (&row.the_task().name, if row.the_task().signal().is_some() { ", or add `--repeat`" } else { "" });
        bail!("`--holds-to {max}` is past the end of `{name}`, whose last size is {end}; leave it out{or}");
    }
    Ok(end)
}

/// Runs candidates, a width at a time, under one progress bar.
struct Trials {
    threads: usize,
    limits: Limits,
    progress: Progress,
    done: u64,
}

impl Trials {
    fn run(&mut self, rows: Vec<Search>) -> Result<Vec<Finding>> {
        let (rows, limits, mut findings): (Arc<[Search]>, _, _) = (rows.into(), self.limits.clone(), Vec::new());
        rows.first().inspect(|first| self.progress.show(self.done, &label(first)));
        let work = move |_, search: &Search, channel: Channel<'_, Finding>| {
            search.outcome(&search.tape()?, &limits.start(channel.reached)).map(channel.send)
        };
        run_more_rows((&mut self.progress, self.done), &rows, self.threads, work, |_, finding| {
            findings.push(finding);
            Ok(())
        })?;
        self.done += rows.len() as u64;

        let stopped = rows.iter().zip(&findings).filter(|row| row.1.is_stopped()).collect_vec();
        if let Some(Outcome::Stopped { reason, .. }) = stopped.first().map(|first| &first.1.outcome) {
            let names = shorten(&stopped.iter().map(|row| &row.0.precision).join(", "), 60);
            let (formats, reason) = (count(stopped.len(), "format"), reason.reason());
            let warning = format!("the result may not be minimal: {formats} got no verdict ({names}): {reason}");
            self.progress.suspend(|| warn(&warning));
        }
        Ok(findings)
    }
}
