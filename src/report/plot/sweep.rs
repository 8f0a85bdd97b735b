//! The plot of a sweep: thresholds, errors, and on a signal the error against time. Seeds give a median and a range.

use itertools::Itertools;

use super::allowance::{allowed, guide, tolerance_of};
use super::axis::{Axis, Scale};
use super::figure::{Figure, MOST_COLOURS, MOST_NAMED, Panel, Series, Style};
use super::labels::{differences, parts};
use super::placement::Placement;
use crate::base::text::count;
use crate::judge::ErrorCurve;
use crate::report::rows;
use crate::report::summary::{SNR, Summary, Threshold};
use crate::search::{Finding, Search};

/// One row of a sweep.
pub struct Run {
    pub search: Search,
    pub finding: Finding,
    pub curve: ErrorCurve,
}

/// The runs that differ only in their seed.
type Group<'a> = &'a [Run];

pub fn sweep(runs: &[Run]) -> Figure {
    let unseeded = |run: &Run| rows::identity(&run.search.clone().seed(0), &run.search.options);
    let groups = runs.chunk_by(|a, b| a.search.seed != b.search.seed && unseeded(a) == unseeded(b)).collect_vec();
    let has_seeds = groups.len() < runs.len();
    let searches = groups.iter().map(|group| &group[0].search).collect_vec();
    let mut identities = searches.iter().map(|search| parts(search)).collect_vec();
    if has_seeds {
        identities.iter_mut().for_each(|parts| parts[3].clear());
    }
    let has_curve = runs.iter().any(|run| run.curve.stretch(0).is_some());
    let placement = Placement::new(&searches, &identities, has_curve);

    let mut panels = vec![thresholds(&groups, &placement)];
    let has_bounds = panels[0].series.iter().any(|series| !series.lower_bounds.is_empty());
    if has_seeds || has_curve {
        let snr = || {
            let mut panel = measure(&groups, &placement, SNR, "SNR (dB)", Scale::Linear)?;
            panel.series.extend(required_snr(searches[0], &panel));
            Some(panel)
        };
        panels
            .extend(snr().or_else(|| measure(&groups, &placement, "rms_error", "RMS error (log scale)", Scale::Log10)));
    }
    let is_gap = |point: &(f64, f64)| !point.1.is_finite();
    if has_curve {
        panels.push(error_over_time(&groups, &identities, &placement));
    }
    let has_gaps = panels.iter().flat_map(|panel| &panel.series).flat_map(|series| &series.points).any(is_gap);

    let seeds = groups.iter().map(|group| group.len()).minmax().into_option().filter(|_| has_seeds);
    let seeds =
        seeds.map(|(fewest, most)| if fewest < most { format!("{fewest} to {most}") } else { most.to_string() });
    let unplaced = groups.iter().zip(&placement.places).filter(|(_, place)| place.is_none());
    let unplaced: usize = unplaced.map(|(group, _)| group.len()).sum();
    let notes = [
        seeds.map(|seeds| format!("median and range of {seeds} seeds")),
        has_bounds.then(|| "triangle: holds at least this far".to_owned()),
        (has_curve && tolerance_of(searches[0]).is_some_and(|tolerance| tolerance.decibels().is_none()))
            .then(|| "single errors fail before their RMS does".to_owned()),
        has_gaps.then(|| "gap: error 0, infinite or NaN".to_owned()),
        (unplaced > 0).then(|| format!("not shown: {} without an x", count(unplaced, "row"))),
    ];
    let tasks = searches.iter().map(|search| &search.the_task().name).unique().join(", ");
    let criteria = searches.iter().map(|search| search.criterion.to_string()).unique().join(", ");
    let tolerance = searches.first().and_then(|search| search.options.tolerance.as_ref());
    let tolerance = tolerance.map(|tolerance| format!("tolerance {tolerance}")).unwrap_or_default();
    let subtitle = [placement.shared.clone(), format!("task {tasks}"), format!("criterion {criteria}"), tolerance];
    Figure {
        title: match (has_curve, placement.axis.categories.is_empty()) {
            (true, _) => "Where it first fails, and how the error grows".to_owned(),
            (false, true) => format!("Where it first fails, against {}", placement.axis.label),
            (false, false) => {
                format!("Where it first fails, at each {}", placement.axis.label.split(':').next().unwrap_or_default())
            }
        },
        subtitle: subtitle.iter().filter(|part| !part.is_empty()).join("; "),
        x_label: String::new(),
        columns: 1,
        panels,
        notes: notes.into_iter().flatten().collect(),
    }
}

/// A panel on the axis of `placement`. `add` puts a group into its series, at its x.
fn placed(groups: &[Group<'_>], placement: &Placement, add: impl Fn(Group<'_>, f64, &mut Series)) -> Panel {
    let mut series = placement.series.clone();
    let places = groups.iter().zip(&placement.places).filter_map(|(group, place)| Some((group, (*place)?)));
    for (group, (index, x)) in places.sorted_by(|a, b| a.1.1.total_cmp(&b.1.1)) {
        add(group, x, &mut series[index]);
    }
    Panel { series, x_axis: Some(placement.axis.clone()), ..Panel::default() }
}

fn thresholds(groups: &[Group<'_>], placement: &Placement) -> Panel {
    let reached = groups.iter().copied().flatten().filter_map(|run| run.finding.holds_to());
    let top = reached.map(|size| size.log2()).fold(3.0, f64::max) + 1.0;
    let height = |threshold: &Threshold| match threshold {
        Threshold::At { whole, has_half: true } if let Some(small) = whole.to_u64() => pxfm::f_log2(small as f64 + 0.5),
        Threshold::At { whole, .. } => whole.log2(),
        Threshold::Beyond(size) => size.log2().max(0.0),
        Threshold::Never => top,
    };
    let panel = placed(groups, placement, |group, x, series| {
        let findings = group.iter().map(|run| &run.finding).collect_vec();
        let Some(Summary { least, median, greatest }) = Summary::of_thresholds(&findings) else { return };
        let is_known = |threshold: &Threshold| matches!(threshold, Threshold::At { .. });
        if is_known(&median) {
            series.points.push((x, height(&median)));
        }
        let bounds = [&median, &greatest].into_iter().dedup().filter(|threshold| !is_known(threshold));
        series.lower_bounds.extend(bounds.map(|bound| (x, height(bound))));
        if least != greatest {
            series.ranges.push((x, height(&least), height(&greatest)));
        }
    });
    Panel { y_label: "first failing size n (log scale)".to_owned(), scale: Scale::Log2, ..panel }
}

/// The numbers in a column of the rows, unless there is none to draw.
fn measure(groups: &[Group<'_>], placement: &Placement, column: &str, label: &str, scale: Scale) -> Option<Panel> {
    let panel = placed(groups, placement, |group, x, series| {
        let rows = group.iter().map(|run| rows::sweep(&run.search, &run.search.options, &run.finding)).collect_vec();
        if let Some(summary) = Summary::of_column(&rows, column) {
            add(series, x, if scale == Scale::Log10 { summary.map(pxfm::f_log10) } else { summary });
        }
    });
    let has_points = panel.series.iter().flat_map(|series| &series.points).any(|point| point.1.is_finite());
    has_points.then(|| Panel { y_label: label.to_owned(), scale, ..panel })
}

/// A line across `panel`, under a tolerance in decibels.
fn required_snr(search: &Search, panel: &Panel) -> Option<Series> {
    let tolerance = tolerance_of(search)?;
    let (level, (first, last)) = (tolerance.decibels()?, panel.extent().map(|point| point.0).minmax().into_option()?);
    let margin =
        if first == last || panel.x_axis.as_ref().is_some_and(|axis| !axis.categories.is_empty()) { 0.5 } else { 0.0 };
    Some(guide(tolerance, vec![(first - margin, level), (last + margin, level)]))
}

/// A line for each model, params and recording, since each has its own reference. Of many, only the lowest.
fn allowances(groups: &[Group<'_>], identities: &[Vec<String>]) -> Vec<Series> {
    const MOST_LINES: usize = 3;
    let runs = groups.iter().zip(identities).map(|(group, parts)| (&group[0], &parts[..2]));
    let longest = runs.sorted_by_key(|(run, _)| std::cmp::Reverse(run.curve.references().len())).unique_by(|run| run.1);
    let line = |(run, _): (&Run, _)| {
        let tolerance = tolerance_of(&run.search).filter(|tolerance| !tolerance.is_zero())?;
        let stretches = run.curve.references().map(|(step, spread)| (pxfm::f_log10(step as f64), spread)).collect_vec();
        let points = allowed(tolerance, &stretches).into_iter().map(|(x, error)| (x, pxfm::f_log10(error)));
        Some(guide(tolerance, points.filter(|point| point.1.is_finite()).collect()))
    };
    let lines = longest.filter_map(line).collect_vec();
    if lines.len() <= MOST_LINES {
        return lines;
    }
    let of = lines.len();
    let lowest = lines.into_iter().min_by(|a, b| height(a).total_cmp(&height(b)));
    Vec::from_iter(lowest.map(|line| Series { label: format!("{}, the lowest of {of}", line.label), ..line }))
}

/// Where a line ends.
fn height(line: &Series) -> f64 {
    line.points.iter().map(|point| point.1).rfind(|y| y.is_finite()).unwrap_or(f64::MIN)
}

/// Of more lines than there are colours, only a few stay named, evenly spread from the highest to the lowest.
fn thin_out(lines: &mut [Series], first_colour: usize) {
    if lines.len() <= MOST_COLOURS {
        return;
    }
    lines.sort_by(|a, b| height(b).total_cmp(&height(a)));
    let drawn = lines.iter().filter(|line| height(line) > f64::MIN).count();
    let named = (0..MOST_NAMED).map(|nth| nth * drawn.saturating_sub(1) / (MOST_NAMED - 1)).dedup().collect_vec();
    let others = format!("{} others", lines.len() - named.len());
    for (rank, line) in lines.iter_mut().enumerate() {
        match named.iter().position(|named| *named == rank) {
            Some(nth) => line.style.colour = first_colour + nth,
            None => (line.label, line.style, line.ranges) = (others.clone(), Style::FAINT, Vec::new()),
        }
    }
    lines.sort_by_key(|line| line.style == Style::FAINT);
}

fn add(series: &mut Series, x: f64, Summary { least, median, greatest }: Summary<f64>) {
    series.points.push((x, median));
    series.ranges.push((x, least, greatest));
}

/// A line ends with the shortest run of its group, since the median of the rest would flatter it.
fn error_over_time(groups: &[Group<'_>], identities: &[Vec<String>], placement: &Placement) -> Panel {
    let (labels, _) = differences(identities);
    let line = |(index, (group, label)): (usize, (&Group<'_>, String))| {
        let label = if label.is_empty() { identities[index][2].clone() } else { label };
        let style = Style { colour: placement.first_line_colour + index, marker: None };
        let mut series = Series { label, style, ..Series::default() };
        let stretch = |index| group.iter().map(|run| run.curve.stretch(index)).collect::<Option<Vec<_>>>();
        for stretches in (0..).map_while(stretch) {
            let step = stretches.iter().map(|stretch| stretch.0).min();
            if let Some((step, errors)) = step.zip(Summary::of_errors(stretches.iter().map(|stretch| stretch.1))) {
                add(&mut series, pxfm::f_log10(step as f64), errors.map(pxfm::f_log10));
            }
        }
        series
    };
    let mut series = groups.iter().zip(labels).enumerate().map(line).collect_vec();
    thin_out(&mut series, placement.first_line_colour);
    series.extend(allowances(groups, identities));
    Panel {
        y_label: "RMS error at that step (log scale)".to_owned(),
        scale: Scale::Log10,
        series,
        x_axis: Some(Axis { label: "step (log scale)".to_owned(), scale: Scale::Log10, categories: Vec::new() }),
        ..Panel::default()
    }
}
