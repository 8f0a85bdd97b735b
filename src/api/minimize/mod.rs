//! `minimize`

mod bench;
mod proved;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use itertools::Itertools;

use self::bench::Runner;
use super::flags::{at_most_one, names, precisions, refuse_idle_options};
use super::monitor::{Monitor, Progress, Status};
use super::output::Outputs;
use super::params::warn_of_unchecked;
use super::question::{Question, files_of};
use super::results::{Results, excuse_closed_pipe};
use super::workers::Workers;
use crate::advise::headroom::Headroom;
use crate::advise::minimize::{self, Bench, Family, Formats, Minimum, Mixed};
use crate::advise::trials::Candidate;
use crate::base::error::{Result, bail};
use crate::base::text::{count, shorten};
use crate::exec::Engine;
use crate::number::{self, Precision};
use crate::report::{plot, rows};
use crate::search::{Cause, Search, Size, Stop};

const MAX_BITS: RangeInclusive<u32> = 4..=256;
const DEFAULT_MAX_BITS: u32 = 64;
const WIDTHS: RangeInclusive<u32> = 1..=*MAX_BITS.end();

/// Finds the formats of fewest bits that hold up to a size.
#[derive(Clone, Debug, clap::Args)]
#[command(mut_arg("max", |max| {
    max.long("holds-to").alias("max")
        .help("The size to hold up to, such as 1000, 1e6 or 2^24 [default: the end of --signal or --words]")
}))]
#[non_exhaustive]
pub struct Minimize {
    /// The formats to try [default: both families]
    #[arg(long, value_enum, ignore_case = true)]
    pub family: Option<Family>,
    /// Go on to give each layer, variable and weight a format of its own
    #[arg(long)]
    pub mixed: bool,
    /// The widest format to try, from 4 to 256
    #[arg(long, value_name = "BITS", default_value_t = DEFAULT_MAX_BITS)]
    pub max_bits: u32,
    /// Try these precisions in place of every format, the cheapest in weights and state first; lists as for `sweep -p`
    #[arg(long, value_name = "PRECISIONS", conflicts_with = "max_bits")]
    pub among: Vec<String>,
    /// Try only formats of these widths, such as 8,16,32, in `--mixed` too
    #[arg(long, value_name = "BITS", conflicts_with = "max_bits")]
    pub widths: Vec<String>,
    /// Refuse a precision unless no result overflows with this many bits of range to spare
    #[arg(long, value_name = "BITS")]
    pub headroom: Option<u32>,
    /// Take only what is proved, as by `bound`, never to overflow and to keep to `--tolerance` on any signal within this range, such as `-1..1`
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)]
    pub input_range: Vec<String>,
    /// Its `max` is `--holds-to`. It has one model, one seed, and one value for each param.
    #[command(flatten)]
    pub question: Question,
    /// Write the CSV to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Draw quality against bits to this SVG file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// The title of the plot
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
}

impl Default for Minimize {
    fn default() -> Self {
        Self {
            family: None,
            mixed: false,
            max_bits: DEFAULT_MAX_BITS,
            among: Vec::new(),
            widths: Vec::new(),
            headroom: None,
            input_range: Vec::new(),
            question: Question::default(),
            output: None,
            plot: None,
            title: None,
        }
    }
}

/// What the command gives.
struct Answer {
    rows: Vec<Candidate>,
    /// All that were tried before `--mixed`.
    unmixed: Vec<Candidate>,
    status: Status,
    warnings: Vec<String>,
    /// The last says what the rows are.
    notes: Vec<String>,
}

impl Minimize {
    /// The rows are those of a sweep with the bits of the weights and the state, cheapest first. If nothing holds, the
    /// one row is that which gets furthest. If it is cancelled, the row is the best so far. The status is not
    /// met either if a cheaper format got no verdict.
    pub fn run(&self, monitor: &mut dyn Monitor) -> Result<Status> {
        let question = &self.question;
        self.check_flags()?;
        let formats = self.formats()?;
        let among = if self.among.is_empty() { Vec::new() } else { precisions(&self.among, question.engine)? };
        if !self.input_range.is_empty() {
            return self.run_proved(&formats, &among, monitor);
        }
        // Each candidate takes the place of this precision.
        let mut row = question.search("minimize", &["fp64".parse()?], monitor)?;
        row.options.headroom = self.headroom;
        row.admit_headroom()?;
        refuse_idle_options([&row.model], &among)?;
        let goal = goal(&row)?;
        let outputs = Outputs { output: self.output.clone(), plot: self.plot.clone(), title: self.title.clone() };
        let [csv, svg] = outputs.claim(files_of([&row]).into_iter())?;
        let workers = Workers::new(question.threads, question.limits(), Progress::new(None, "formats"), monitor)?;

        let mut runner = Runner::new(workers, monitor);
        let answer = match question.each_recording {
            true => self.answer_each(&row, &formats, &among, &mut runner),
            false => self.answer(&row, &goal, &formats, &among, &mut runner),
        };
        let answer = match answer {
            Err(error) if error.is_interrupted() => best_so_far(runner.best.take(), &goal),
            answer => answer?,
        };
        let monitor = runner.monitor;

        let rows = answer.rows.iter().map(|row| rows::minimize(row, &row.search.options)).collect();
        // An earlier file is worth more than one without a verdict.
        let csv = csv.filter(|_| answer.status != Status::Interrupted || !answer.rows.is_empty());
        Results::give(rows::SWEEP, rows, csv, monitor).or_else(excuse_closed_pipe)?;
        if let Some(svg) = svg.filter(|_| answer.status != Status::Interrupted) {
            let chosen = answer.rows.first().filter(|first| first.holds());
            svg.write(outputs.titled(plot::quality(&row, &answer.unmixed, chosen, !among.is_empty())))?;
        }
        answer.warnings.iter().for_each(|warning| monitor.warning(warning));
        let chosen = answer.rows.iter().map(|row| row.search.precision.clone()).collect_vec();
        warn_of_unchecked([&row.model], &chosen, monitor);
        if !row.model.0.pins.is_empty() {
            monitor.note("every row keeps the `[formats]` that the model pins, and `bits` does not count them");
        }
        answer.notes.iter().for_each(|note| monitor.note(note));
        Ok(answer.status)
    }

    fn check_flags(&self) -> Result<()> {
        if !MAX_BITS.contains(&self.max_bits) {
            bail!("`--max-bits` must be from {} to {}", MAX_BITS.start(), MAX_BITS.end());
        }
        at_most_one(&[("each-recording", self.question.each_recording), ("plot", self.plot.is_some())])?;
        let has_list = !self.among.is_empty();
        let widths = ("widths", !self.widths.is_empty());
        let max_bits = ("max-bits", self.max_bits != DEFAULT_MAX_BITS);
        at_most_one(&[("among", has_list), max_bits])?;
        at_most_one(&[widths, max_bits])?;
        let makes_formats = !has_list || self.mixed;
        for (flag, is_given) in [("family", self.family.is_some()), widths] {
            if is_given && !makes_formats {
                bail!("beside `--among`, `--{flag}` bounds only `--mixed`; add that, or leave `--{flag}` out");
            }
        }
        if makes_formats && self.question.engine == Engine::Softfloat {
            bail!("`--engine softfloat` runs four formats only, and `minimize` tries them all; choose another engine");
        }
        Ok(())
    }

    fn formats(&self) -> Result<Formats> {
        let families = self.family.map_or(vec![Family::Float, Family::Fixed], |family| vec![family]);
        if self.widths.is_empty() {
            return Ok(Formats { families, widths: (1..=self.max_bits).collect() });
        }
        let mut widths = Vec::new();
        for text in names(&self.widths) {
            let Some(width) = text.parse().ok().filter(|width| WIDTHS.contains(width)) else {
                let (text, most) = (shorten(&text, 40), WIDTHS.end());
                bail!("`--widths` takes whole numbers from 1 to {most}, such as `8,16,32`, not `{text}`");
            };
            if families.iter().all(|family| family.formats(width).is_empty()) {
                bail!("no float has {}; leave that out of `--widths`", count(width as usize, "bit"));
            }
            widths.push(width);
        }
        Ok(Formats { families, widths: widths.into_iter().sorted().dedup().collect() })
    }

    /// The first row of the answer for each recording, from the one that needs the most.
    fn answer_each(
        &self,
        row: &Search,
        formats: &Formats,
        among: &[Precision],
        runner: &mut Runner<'_>,
    ) -> Result<Answer> {
        let mut all = Answer {
            rows: Vec::new(),
            unmixed: Vec::new(),
            status: Status::Met,
            warnings: Vec::new(),
            notes: Vec::new(),
        };
        for (label, row) in row.each_recording()? {
            runner.best = None;
            let Answer { rows, status, warnings, notes, .. } =
                self.answer(&row, &row.end().expect("the whole has an end"), formats, among, runner)?;
            let is_looped = rows[0].search.options.repeat != row.options.repeat;
            let labelled = |text: String| format!("{label}: {text}");
            all.notes.extend(notes.into_iter().filter(|_| status != Status::Met || is_looped).map(labelled));
            all.warnings.extend(warnings.into_iter().take(1).map(labelled));
            all.rows.extend(rows.into_iter().next());
            if status != Status::Met {
                all.status = status;
            }
        }
        all.rows.sort_by_cached_key(|row| {
            (row.holds(), std::cmp::Reverse(row.search.footprint().total().unwrap_or(u64::MAX)))
        });
        Ok(all)
    }

    fn answer(
        &self,
        row: &Search,
        goal: &Size,
        formats: &Formats,
        among: &[Precision],
        runner: &mut Runner<'_>,
    ) -> Result<Answer> {
        runner.measures = self.plot.is_some() && row.criterion.watches();
        runner.begin_stage(among.is_empty());
        let minimum = match among {
            [] => formats.uniform(row, runner)?,
            list => minimize::among(row, list, self.plot.is_some(), runner)?,
        };
        runner.measures = false;
        let unmixed = std::mem::take(&mut runner.tried);
        let is_cut_short = runner.is_out_of_time();

        let (mut chosen, mut status, mut summary) = match minimum {
            Minimum::Holds(held) => (held, Status::Met, None),
            Minimum::Best(best) => (vec![*best], Status::NotMet, Some(self.nothing_holds(goal, is_cut_short))),
        };
        let first = chosen[0].search.clone();
        let cost = first.footprint().cost();
        let cheaper = unmixed.iter().filter(|tried| status != Status::Met || tried.search.footprint().cost() <= cost);
        let mut refused = cheaper.filter(|tried| lack(tried).is_some()).cloned().collect_vec();
        // Formats go by their width, and a list by its cost.
        let rank = |row: &Search| match among {
            [] => row.precision.format.width().map_or(0, u64::from),
            _ => row.footprint().cost(),
        };
        let is_open = |tried: &&Candidate| tried.stop().is_some() && rank(&tried.search) < rank(&first);
        let mut open = unmixed.iter().filter(is_open).cloned().collect_vec();

        if self.mixed {
            runner.begin_stage(true);
            let (mixed, tried) = runner.mixed(formats, &chosen[0])?;
            let bits = |row: &Candidate| row.search.footprint().total().unwrap_or(u64::MAX);
            let least = bits(mixed.as_ref().map_or(&chosen[0], |mixed| &mixed.candidate));
            refused.extend(tried.iter().filter(|tried| lack(tried).is_some() && bits(tried) < least).cloned());
            open.extend(tried.into_iter().filter(|tried| tried.stop() == Some(Stop::Timeout) && bits(tried) < least));
            let cut = if runner.is_out_of_time() { "; the search for one ran out of time" } else { "" };
            match (mixed, status) {
                (Some(mixed), Status::Met) => {
                    summary = Some(saving(&mixed, least, &chosen[0]));
                    chosen.insert(0, mixed.candidate);
                }
                (Some(mixed), _) => {
                    (chosen, status) = (vec![mixed.candidate], Status::Met);
                    summary = Some("no one format holds, but this mix does; another mix may be cheaper".to_owned());
                }
                (None, Status::Met) => summary = Some(format!("no cheaper mix of formats was found{cut}")),
                (None, _) => summary = summary.map(|summary| format!("{summary}, and no mix was found to hold{cut}")),
            }
        }
        runner.begin_stage(false);

        let tries_floats = among.is_empty() && formats.families.contains(&Family::Float);
        let bar = if tries_floats { runner.bar_to_floats(&first)? } else { None };
        let is_fixed = |row: &Candidate| matches!(row.search.precision.format.family, number::Family::Fixed(_));
        if let Some(bar) = &bar
            && status == Status::Met
            && chosen.iter().all(is_fixed)
        {
            bail!("floats cannot be compared with fixed point, since {bar}; or add `--family fixed`");
        }
        let (mut rows, mut warnings) = (Vec::new(), Vec::new());
        for (row, caveats) in runner.complete(&chosen)? {
            warnings.extend(
                caveats.iter().map(|caveat| format!("`{}` {caveat}", shorten(&row.search.precision.to_string(), 60))),
            );
            rows.push(row);
        }
        let mut notes = Vec::new();
        if let Some((looped, fails)) = runner.failure_when_looped(&rows[0])? {
            let end = looped.end().expect("a loop has an end");
            runner.best = None;
            let mut answer = self.answer(&looped.at(row.precision.clone()), &end, formats, among, runner)?;
            if answer.rows[0].holds() {
                let alone = format!("`--holds-to {goal}` asks about the signal alone");
                answer.notes.insert(0, format!("{fails}, so these rows are for {end} steps of the loop; {alone}"));
                return Ok(answer);
            }
            warnings.push(format!("{fails}, and nothing was found to hold for {end} steps of the loop"));
            status = Status::NotMet;
        } else {
            for other in rows.split_off(1) {
                match runner.failure_when_looped(&other)? {
                    Some((_, fails)) => notes.push(format!("{fails}, so it is left out")),
                    None => rows.push(other),
                }
            }
        }
        warnings.extend(bar.map(|bar| format!("floats may be ruled out for no good reason, since {bar}")));
        notes.extend(self.refusals(&refused).into_iter().chain(summary));
        if status == Status::Met
            && let Some(doubt) = not_shown_minimal(&open)
        {
            notes.push(doubt);
            status = Status::NotMet;
        }
        Ok(Answer { rows, unmixed, status, warnings, notes })
    }

    fn nothing_holds(&self, goal: &Size, is_cut_short: bool) -> String {
        let nothing = match (self.among.is_empty(), self.widths.is_empty()) {
            (false, _) => "no precision of `--among`".to_owned(),
            (true, false) => "no format of those `--widths`".to_owned(),
            (true, true) => format!("no format of up to {} bits", self.max_bits),
        };
        let spare = self.headroom.map(|bits| format!(" with {} to spare", count(bits as usize, "bit")));
        let time = if is_cut_short { " before `--timeout`" } else { "" };
        format!("{nothing} was shown to hold to {goal}{}{time}; this one gets furthest", spare.unwrap_or_default())
    }

    /// A note on candidates that would have been chosen but for `--headroom`.
    fn refusals(&self, refused: &[Candidate]) -> Option<String> {
        let first = refused.first()?;
        let names = refused.iter().map(|candidate| candidate.search.precision.to_string()).unique();
        Some(format!(
            "`--headroom {}` refused {} that would hold, such as `{}` (with so much less range, {})",
            self.headroom?,
            count(names.count(), "precision"),
            first.search.precision,
            lack(first)?
        ))
    }
}

fn saving(mixed: &Mixed, bits: u64, uniform: &Candidate) -> String {
    let reserve = if mixed.has_reserve { ", with a reserve for other signals" } else { "" };
    let name = shorten(&uniform.search.precision.to_string(), 60);
    let fewer = |all: u64| format!(", which is {:.0}% fewer than `{name}`", 100.0 * (1.0 - bits as f64 / all as f64));
    let fewer = uniform.search.footprint().total().map(fewer).unwrap_or_default();
    format!("the first row takes {bits} bits in all{reserve}{fewer}; another mix may be cheaper")
}

/// What overflows, if the candidate was refused for its headroom.
fn lack(candidate: &Candidate) -> Option<&str> {
    if let Headroom::Lacking(overflow) = &candidate.headroom { Some(overflow) } else { None }
}

/// A note on the cheaper candidates that got no verdict, if there are any.
fn not_shown_minimal(open: &[Candidate]) -> Option<String> {
    let first = open.first()?;
    Some(format!(
        "this holds, but may not be minimal: {} got no verdict, such as `{}`: {}",
        count(open.len(), "cheaper precision"),
        first.search.precision,
        first.stop()?.reason()
    ))
}

fn best_so_far(best: Option<Candidate>, goal: &Size) -> Answer {
    let note = match &best {
        None => "interrupted before any precision had a verdict".to_owned(),
        Some(best) if best.holds() => "interrupted; this is the cheapest so far that holds".to_owned(),
        Some(_) => format!("interrupted; nothing so far meets the goal of {goal}, and this one gets furthest"),
    };
    let mut rows = Vec::from_iter(best);
    for Candidate { finding, .. } in &mut rows {
        if finding.first_failure().is_some() && finding.cause.is_none() {
            finding.cause = Some(Cause::Unknown);
            finding.detail = "interrupted before the cause was sought".to_owned();
        }
    }
    Answer { rows, unmixed: Vec::new(), status: Status::Interrupted, warnings: Vec::new(), notes: vec![note] }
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
